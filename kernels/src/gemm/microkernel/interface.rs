//! What the driver asks of a microkernel.

use bytemuck::Pod;

use super::pack::Source;
use crate::gemm::epilogue::Epilogue;
use crate::gemm::panels::{Panels, Tile};
use crate::threads::ParallelContext;

/// A value of the type proves that the processor has its instructions.
pub(in crate::gemm) trait Microkernel: Copy + Sync {
    /// What offsets into the LHS count.
    type Lhs: Pod + Sync;
    /// One item of the packed RHS.
    type Rhs: Pod + Sync;
    /// The sums, in registers and in the strip's output between two blocks of K.
    type Acc: Pod + Send;
    /// What it needs beside its operands, such as scales.
    type Params<'a>: Copy;

    const TILE: Tile;

    /// # Safety
    /// The strip's operands must be readable, and its output writable by this thread alone.
    unsafe fn run(self, strip: &Strip<Self::Lhs, Self::Rhs, Self::Acc>, params: Self::Params<'_>);
}

/// How a float microkernel wants its RHS. The int8 ones share their layouts.
pub(in crate::gemm) trait Packing: Microkernel {
    /// The elements that are neighbours along K in one item of the LHS.
    const LHS_GROUP: usize;

    /// The rows of a panel that hold `k` weights of each column.
    fn rhs_rows(k: usize) -> usize {
        k.div_ceil(Self::LHS_GROUP)
    }

    /// Packs `weights` into `storage`, which has [`Packing::packed_bytes`].
    fn pack(self, parallel: ParallelContext, weights: &Source, storage: &mut [u8]);

    /// `usize::MAX` where that overflows.
    #[inline]
    fn packed_bytes(self, k: usize, n: usize) -> usize {
        Self::TILE.padded(n).saturating_mul(Self::rhs_rows(k)).saturating_mul(size_of::<Self::Rhs>())
    }

    /// A view of what [`Packing::pack`] wrote.
    #[inline]
    fn panels(self, k: usize, n: usize, packed: &[u8]) -> Panels<'_, Self::Rhs> {
        assert_eq!(packed.len(), self.packed_bytes(k, n));
        let data = if packed.is_empty() { &[] } else { bytemuck::cast_slice(packed) };
        Panels { data, tile: Self::TILE, rows: Self::rhs_rows(k), n }
    }
}

/// One call of a microkernel: a column of tiles, over one block of K. Lengths along K count the steps of a tile.
#[derive(Clone, Copy)]
pub(in crate::gemm) struct Strip<'a, L, R, A> {
    /// A row's items are `run` from each of `lhs + row_start + segment`.
    pub lhs: *const L,
    pub row_starts: &'a [usize],
    pub segments: &'a [usize],
    pub run: usize,
    /// The first row of the panel that this block of K meets.
    pub rhs: *const R,
    /// The weights of the next strip. They are prefetched meanwhile, since weights mostly come from memory.
    pub next_rhs: *const u8,
    pub next_bytes: usize,
    /// Where the strip starts in the whole GEMM. After the first block of K, the output holds the sums so far.
    pub column: usize,
    pub k_start: usize,
    /// Of the whole GEMM.
    pub k: usize,
    /// No more than a tile has.
    pub columns: usize,
    pub output: *mut A,
    /// Between the rows of the output, and of the residual.
    pub stride: usize,
    /// From the strip's first element on. Only the last block of K has one.
    pub epilogue: Option<Epilogue<'a>>,
}
