//! Packed int8 weights: the panels, the sum of each column, and for each row of a panel whether it could saturate.

use bytemuck::{cast_slice, cast_slice_mut};

use crate::gemm::panels::Tile;
use crate::quantize::linear::Int8Slice;
use crate::simd::{Int8Dot, Isa, could_saturate, dispatch, with_int8_dot};
use crate::threads::{Disjoint, ParallelContext};

const CACHE_LINE: usize = 64;

/// The tile of the microkernels for 8-bit weights.
pub(super) fn tile_of(isa: Isa) -> Tile {
    fn tile<D: Int8Dot>(_: D) -> Tile {
        Tile::of::<D::Simd>(D::TILE_ROWS)
    }
    with_int8_dot!(isa, |dot| tile(dot))
}

/// Everything that fixes the bytes of packed int8 weights.
#[derive(Clone, Copy)]
pub struct Int8Layout {
    pub(crate) isa: Isa,
    /// The matrices, which are packed one after the other.
    pub(crate) groups: usize,
    /// The rows of each are `segments` runs of `run`, each of which is filled up to whole steps with zeros.
    pub(crate) segments: usize,
    pub(crate) run: usize,
    /// The columns of each.
    pub(crate) n: usize,
}

/// A panel that is being packed. It starts as zeros.
pub(crate) struct PanelToFill<'a> {
    /// The first of its columns, among those of all groups.
    pub column: usize,
    pub columns: usize,
    /// Rows of `width` items, each four signed weights of its column.
    pub quads: &'a mut [u32],
    pub width: usize,
}

pub(super) struct PackedInt8<'a> {
    pub panels: &'a [u32],
    pub column_sums: &'a [i32],
    /// Empty where nothing saturates.
    pub marks: &'a [u8],
}

impl Int8Layout {
    /// For one matrix of `k` rows and `n` columns.
    pub fn matrix(isa: Isa, k: usize, n: usize) -> Self {
        Int8Layout { isa, groups: 1, segments: 1, run: k, n }
    }

    /// Of each segment.
    pub(crate) fn steps(&self) -> usize {
        self.run.div_ceil(4)
    }

    /// The bytes of the three parts.
    fn sizes(&self) -> [usize; 3] {
        let (tile, rows) = (tile_of(self.isa), self.segments.saturating_mul(self.steps()));
        let marks = if self.isa.int8_saturates() { tile.panel_count(self.n).saturating_mul(rows) } else { 0 };
        [tile.padded(self.n).saturating_mul(rows).saturating_mul(4), self.n.saturating_mul(4), marks]
            .map(|bytes| bytes.saturating_mul(self.groups))
    }

    /// What packing fills, which is whole cache lines; nearly `usize::MAX` where that overflows.
    pub fn packed_bytes(&self) -> usize {
        self.sizes().into_iter().fold(CACHE_LINE - 1, usize::saturating_add) / CACHE_LINE * CACHE_LINE
    }

    pub(super) fn split<'a>(&self, packed: &'a [u8]) -> PackedInt8<'a> {
        let [panels, sums, marks] = self.sizes();
        let packed = if packed.is_empty() { cast_slice::<u32, _>(&[]) } else { packed };
        let (panels, rest) = packed.split_at(panels);
        PackedInt8 { panels: cast_slice(panels), column_sums: cast_slice(&rest[..sums]), marks: &rest[sums..][..marks] }
    }

    /// Packs a row-major [matrix](Int8Layout::matrix), as signed values. `packed` must be aligned as an `i32`.
    pub fn pack(&self, parallel: ParallelContext, weights: Int8Slice, packed: &mut [u8]) {
        let (Int8Layout { isa, run: k, n, .. }, flip) = (*self, weights.flip_to(true));
        assert!(self.groups * self.segments == 1 && weights.bits.len() == k * n);
        self.pack_with(parallel, packed, &|PanelToFill { column, columns, quads, width }| {
            dispatch!(isa, |_s| for row in 0..k {
                for (quad, byte) in
                    quads[row / 4 * width..].iter_mut().zip(&weights.bits[row * n + column..][..columns])
                {
                    *quad |= u32::from(byte ^ flip) << (row % 4 * 8);
                }
            })
        });
    }

    /// Has `fill` write each panel, and works out the rest.
    pub(crate) fn pack_with(&self, parallel: ParallelContext, packed: &mut [u8], fill: &(dyn Fn(PanelToFill) + Sync)) {
        assert_eq!(packed.len(), self.packed_bytes());
        if packed.is_empty() {
            return;
        }
        let (tile, rows, [panel_bytes, sum_bytes, mark_bytes]) =
            (tile_of(self.isa), self.segments * self.steps(), self.sizes());
        let (panels, rest) = packed.split_at_mut(panel_bytes);
        let (sums, marks) = rest.split_at_mut(sum_bytes);
        let (panels, sums, marks) = (
            Disjoint::new(cast_slice_mut(panels)),
            Disjoint::new(cast_slice_mut::<_, i32>(sums)),
            Disjoint::new(marks),
        );
        let per_group = tile.panel_count(self.n);
        parallel.for_each(self.groups * per_group, &|number, _| {
            let (group, first) = (number / per_group, number % per_group * tile.columns);
            let (column, columns) = (group * self.n + first, tile.columns.min(self.n - first));
            let width = tile.padded(columns);
            // SAFETY: these are the parts that belong to this panel, and each panel has one task.
            let (quads, sums, marks) = unsafe {
                let quads = panels.slice((group * tile.padded(self.n) + first) * rows, width * rows);
                (
                    quads,
                    sums.slice(column, columns),
                    if mark_bytes > 0 { marks.slice(number * rows, rows) } else { &mut [] },
                )
            };
            quads.fill(0);
            fill(PanelToFill { column, columns, quads, width });
            sums.fill(0);
            dispatch!(self.isa, |_s| {
                for row in quads.chunks_exact(width) {
                    sums.iter_mut().zip(row).for_each(|(sum, &quad)| *sum = sum.wrapping_add(sum_of_quad(quad)));
                }
                marks
                    .iter_mut()
                    .zip(quads.chunks_exact(width))
                    .for_each(|(mark, row)| *mark = could_saturate(row).into());
            })
        });
    }
}

#[inline(always)]
fn sum_of_quad(quad: u32) -> i32 {
    (0..4).map(|place| (quad << (8 * place)) as i32 >> 24).sum()
}
