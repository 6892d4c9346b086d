//! What the driver asks of a microkernel.

use bytemuck::Pod;

use crate::gemm::epilogue::Epilogue;
use crate::gemm::panels::{Panels, Tile};
use crate::threads::ParallelContext;

/// A value of the type proves that the processor has its instructions.
pub(in crate::gemm) trait Microkernel: Copy + Sync {
    /// One item of the LHS: [`Microkernel::LHS_GROUP`] elements that are neighbours along K.
    type Lhs: Pod + Sync;
    /// One item of the packed RHS.
    type Rhs: Pod + Sync;
    /// The sums, in registers and in the output between two blocks of K.
    type Acc: Pod + Send;
    /// The RHS before it is packed.
    type Weights<'a>;
    /// What it needs beside its operands, such as scales.
    type Params<'a>: Copy + Sync;

    const TILE: Tile;
    const LHS_GROUP: usize;

    /// The rows of a panel that hold `k` weights of each column.
    fn rhs_rows(k: usize) -> usize {
        k.div_ceil(Self::LHS_GROUP)
    }

    /// The bytes that it packs after the panels.
    fn trailer_bytes(_k: usize, _n: usize) -> usize {
        0
    }

    /// Packs `[k, n]` weights into `storage`, which has [`Microkernel::packed_bytes`].
    fn pack(self, parallel: ParallelContext, weights: Self::Weights<'_>, sizes: [usize; 2], storage: &mut [u8]);

    /// # Safety
    /// The strip's operands must be readable, and its output writable by this thread alone.
    unsafe fn run(self, strip: &Strip<Self::Lhs, Self::Rhs, Self::Acc>, params: Self::Params<'_>);

    /// `usize::MAX` where that overflows.
    #[inline]
    fn packed_bytes(self, k: usize, n: usize) -> usize {
        let items = Self::TILE.padded(n).saturating_mul(Self::rhs_rows(k));
        items.saturating_mul(size_of::<Self::Rhs>()).saturating_add(Self::trailer_bytes(k, n))
    }

    /// A view of what [`Microkernel::pack`] wrote.
    #[inline]
    fn panels(self, k: usize, n: usize, packed: &[u8]) -> Panels<'_, Self::Rhs> {
        assert_eq!(packed.len(), self.packed_bytes(k, n));
        let (data, trailer) = packed.split_at(packed.len() - Self::trailer_bytes(k, n));
        let data = if data.is_empty() { &[] } else { bytemuck::cast_slice(data) };
        Panels { data, tile: Self::TILE, rows: Self::rhs_rows(k), n, trailer }
    }
}

/// One call of a microkernel: a column of tiles, over one block of K. Lengths along K count items of the LHS.
#[derive(Clone, Copy)]
pub(in crate::gemm) struct Strip<'a, L, R, A> {
    /// A row's items are `run` from each of `lhs + row_start + segment`.
    pub lhs: *const L,
    pub row_starts: &'a [usize],
    pub segments: &'a [usize],
    pub run: usize,
    /// The first row of the panel that this block of K meets.
    pub rhs: *const R,
    /// See [`Panels::trailer`].
    pub trailer: &'a [u8],
    /// The weights of the next strip. They are prefetched meanwhile, since weights mostly come from memory.
    pub next_rhs: *const u8,
    pub next_bytes: usize,
    /// Where the strip starts in the whole GEMM. After the first block of K, the output holds the sums so far.
    pub row: usize,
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
