//! Packed int8 weights: what the microkernel packs, and then the sum of each column.

use super::select::with_int8_kernel;
use crate::gemm::microkernel::{Int8Slice, Microkernel};
use crate::simd::{Isa, dispatch};
use crate::threads::ParallelContext;

const CACHE_LINE: usize = 64;
/// The columns that a task sums.
const TASK_COLUMNS: usize = 512;

/// Everything that fixes the bytes of packed int8 weights.
#[derive(Clone, Copy)]
pub struct Int8Layout {
    /// The instruction set to pack for and run on.
    pub isa: Isa,
    /// Their rows.
    pub k: usize,
    /// Their columns.
    pub n: usize,
}

impl Int8Layout {
    fn kernel_bytes(&self) -> usize {
        with_int8_kernel!(self.isa, |kernel| kernel.packed_bytes(self.k, self.n))
    }

    fn sums_start(&self) -> usize {
        self.kernel_bytes().div_ceil(CACHE_LINE).saturating_mul(CACHE_LINE)
    }

    /// What [`Int8Layout::pack`] fills, which is whole cache lines; `usize::MAX` where that overflows.
    pub fn packed_bytes(&self) -> usize {
        self.sums_start().saturating_add(self.n.div_ceil(CACHE_LINE / size_of::<i32>()).saturating_mul(CACHE_LINE))
    }

    /// The microkernel's part, and the sums of the columns.
    pub(super) fn split<'a>(&self, packed: &'a [u8]) -> (&'a [u8], &'a [i32]) {
        assert_eq!(packed.len(), self.packed_bytes());
        (&packed[..self.kernel_bytes()], &bytemuck::cast_slice(&packed[self.sums_start()..])[..self.n])
    }

    /// Packs a row-major matrix, as signed values. `packed` must be aligned as an `i32`.
    pub fn pack(&self, parallel: ParallelContext, weights: Int8Slice, packed: &mut [u8]) {
        let (Int8Layout { isa, k, n }, flip) = (*self, weights.flip_to(true));
        assert_eq!(packed.len(), self.packed_bytes());
        with_int8_kernel!(isa, |kernel| kernel.pack(parallel, weights, [k, n], &mut packed[..self.kernel_bytes()]));
        let sums = &mut bytemuck::cast_slice_mut::<_, i32>(&mut packed[self.sums_start()..])[..n];
        parallel.for_each_chunk(sums, TASK_COLUMNS, &|first, sums| {
            sums.fill(0);
            dispatch!(isa, |_s| for row in weights.bits.chunks_exact(n) {
                for (sum, weight) in sums.iter_mut().zip(&row[first..]) {
                    *sum = sum.wrapping_add(((weight ^ flip) as i8).into());
                }
            });
        });
    }
}
