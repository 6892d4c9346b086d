//! A right factor of bytes, packed: its panels, then the sums of its columns, then which rows are large.

use super::{Bytes, flip};
use crate::gemm::{Format, Layout, Packed, tile_shape};
use crate::isa::{Isa, dispatch};
use crate::threads::{Disjoint, ParallelContext};

/// Two weights of one sign whose sizes add up to more than this can take a sum of products past 16 bits.
const SAFE_PAIR: i32 = i16::MAX as i32 / u8::MAX as i32;

/// The sizes of a right factor.
#[derive(Clone, Copy)]
pub struct Weights {
    /// The instruction set to pack for and run on.
    pub isa: Isa,
    /// Its rows.
    pub depth: usize,
    /// Its columns.
    pub columns: usize,
}

impl Weights {
    fn layout(&self) -> Layout {
        Layout { isa: self.isa, format: Format::Bytes, depth: self.depth, columns: self.columns }
    }

    pub(super) fn words(&self) -> usize {
        Format::Bytes.words(self.depth)
    }

    /// The words that [`Weights::pack`] fills, which are whole cache lines; `usize::MAX` where that overflows.
    pub fn packed_len(&self) -> usize {
        let flags = self.columns.div_ceil(tile_shape(self.isa).1).saturating_mul(self.words());
        let len = self.layout().packed_len().saturating_add(self.columns).saturating_add(flags.div_ceil(4));
        len.div_ceil(16).saturating_mul(16)
    }

    /// The panels, the sums of the columns, and the flags of large rows.
    pub(super) fn parts<'a>(&self, packed: &'a [f32]) -> (Packed<'a>, &'a [i32], &'a [u8]) {
        assert_eq!(packed.len(), self.packed_len());
        let (panels, rest) = packed.split_at(self.layout().packed_len());
        let (sums, large) = rest.split_at(self.columns);
        (self.layout().of(panels), bytemuck::cast_slice(sums), bytemuck::cast_slice(large))
    }

    /// Packs a row-major matrix, as signed bytes.
    pub fn pack(&self, parallel: ParallelContext, right: Bytes, packed: &mut [f32]) {
        let (Weights { isa, depth, columns }, words, flip) = (*self, self.words(), flip(!right.signed));
        assert!(right.bits.len() == depth * columns && packed.len() == self.packed_len());
        let (panels, rest) = packed.split_at_mut(self.layout().packed_len());
        rest.fill(0.0);
        let ((sums, large), (lanes, full_width)) = (rest.split_at_mut(columns), tile_shape(isa));
        let sums = Disjoint::new(bytemuck::cast_slice_mut::<_, i32>(sums));
        let large = Disjoint::new(bytemuck::cast_slice_mut::<_, u8>(large));
        parallel.for_each_chunk(bytemuck::cast_slice_mut::<_, u32>(panels), words * full_width, &|start, panel| {
            let (first, count) = (start / words, full_width.min(columns - start / words));
            // SAFETY: each panel has its own sums and flags.
            let (sums, large) = unsafe { (sums.slice(first, count), large.slice(first / full_width * words, words)) };
            dispatch!(isa, |_s| for (at, quads) in panel.chunks_exact_mut(count.next_multiple_of(lanes)).enumerate() {
                quads.fill(0);
                for k in 4 * at..depth.min(4 * at + 4) {
                    for (quad, byte) in quads.iter_mut().zip(&right.bits[k * columns + first..][..count]) {
                        *quad |= u32::from(byte ^ flip) << (k % 4 * 8);
                    }
                }
                let mut largest = 0;
                for (sum, &quad) in sums.iter_mut().zip(&*quads) {
                    let byte = |place: u32| (quad << (24 - 8 * place)) as i32 >> 24;
                    let (low, high) = (byte(0) + byte(1), byte(2) + byte(3));
                    (*sum, largest) = (sum.wrapping_add(low + high), largest.max(low.abs()).max(high.abs()));
                }
                large[at] = (largest > SAFE_PAIR).into();
            });
        });
    }
}
