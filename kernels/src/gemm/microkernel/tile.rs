//! Cutting a strip into tiles, and calling the code that is compiled for each tile size.

use std::ops::Range;

use super::interface::{Microkernel, Strip};
use crate::simd::Simd;

/// The steps along K between two prefetches.
pub(super) const UNROLL: usize = 8;
pub(super) const CACHE_LINE: usize = 64;
/// The places that weights are fetched from at once, where they are needed faster than one can give them.
const STREAMS: usize = 8;
/// Under this K, stores do not hold a tile up as long as prefetching their lines would.
const SHORT_K: usize = 64;

/// A microkernel that is compiled for each tile size up to its own: at most eight rows of four vectors.
pub(super) trait TileKernel: Microkernel {
    /// As [`Simd::vectorize`].
    fn vectorize<R>(self, kernel: impl FnOnce() -> R) -> R;

    /// Computes and stores `ROWS` rows of the strip, from `first_row` on. It must be `#[inline(always)]`.
    ///
    /// # Safety
    /// As for [`Microkernel::run`]; the strip must have those rows, and be `VECTORS` wide.
    unsafe fn tile<const ROWS: usize, const VECTORS: usize>(
        self,
        strip: &Strip<Self::Lhs, Self::Rhs, Self::Acc>,
        params: Self::Params<'_>,
        first_row: usize,
        row_starts: &[usize; ROWS],
        prefetch: &mut Prefetch,
    );
}

/// # Safety
/// As for [`Microkernel::run`].
pub(super) unsafe fn run_tiles<M: TileKernel>(kernel: M, strip: &Strip<M::Lhs, M::Rhs, M::Acc>, params: M::Params<'_>) {
    let rows = strip.row_starts.len();
    let tiles = rows.div_ceil(M::TILE.rows);
    let mut prefetch =
        Prefetch::new(strip.next_rhs, strip.next_bytes, tiles * strip.segments.len() * (strip.run / UNROLL));
    // Tiles of nearly equal heights, since one of one or two rows cannot hide the latency of its multiply-adds.
    let (height, taller) = (rows / tiles, rows % tiles);
    let middle = taller * (height + 1);
    for (height, rows) in [(height + 1, 0..middle), (height, middle..rows)] {
        macro_rules! of_size {
            ($($vectors:literal)*) => {
                match strip.columns.div_ceil(M::TILE.lanes) {
                    _ if rows.is_empty() => {}
                    $($vectors if const { $vectors * M::TILE.lanes <= M::TILE.columns } => of_size!($vectors by 1 2 3 4 5 6 7 8),)*
                    _ => unreachable!("a strip is no wider than a tile"),
                }
            };
            ($vectors:literal by $($rows:literal)*) => {
                match height {
                    // SAFETY: the caller's promise.
                    $($rows if const { $rows <= M::TILE.rows } => prefetch = kernel.vectorize(#[inline(always)] || unsafe {
                        tiles_of_size::<M, $rows, $vectors>(kernel, strip, params, rows, prefetch)
                    }),)*
                    _ => unreachable!("no tile is higher than the microkernel's"),
                }
            };
        }
        of_size!(1 2 3 4);
    }
}

/// # Safety
/// As for [`TileKernel::tile`].
#[inline(always)]
unsafe fn tiles_of_size<M: TileKernel, const ROWS: usize, const VECTORS: usize>(
    kernel: M,
    strip: &Strip<M::Lhs, M::Rhs, M::Acc>,
    params: M::Params<'_>,
    rows: Range<usize>,
    mut prefetch: Prefetch,
) -> Prefetch {
    for (index, starts) in strip.row_starts[rows.clone()].as_chunks::<ROWS>().0.iter().enumerate() {
        // SAFETY: the caller's promise.
        unsafe { kernel.tile::<ROWS, VECTORS>(strip, params, rows.start + index * ROWS, starts, &mut prefetch) }
    }
    prefetch
}

impl<L, R, A> Strip<'_, L, R, A> {
    /// Where one segment of each of these rows starts.
    #[inline(always)]
    pub(super) fn lhs_rows<const ROWS: usize>(&self, row_starts: &[usize; ROWS], segment: usize) -> [*const L; ROWS] {
        let mut rows = [self.lhs; ROWS];
        for row in 0..ROWS {
            rows[row] = self.lhs.wrapping_add(row_starts[row] + segment);
        }
        rows
    }

    /// Prefetches a tile's output and residual, so that they arrive while its sums are made.
    #[inline(always)]
    pub(super) fn prefetch_output<S: Simd, const ROWS: usize, const VECTORS: usize>(&self, s: S, first_row: usize) {
        let output = (self.run * self.segments.len() >= SHORT_K).then_some(self.output.cast_const().cast::<u8>());
        let residual = self.epilogue.and_then(|epilogue| Some(epilogue.residual?.as_ptr().cast()));
        for matrix in [output, residual] {
            let Some(matrix) = matrix else { continue };
            for row in 0..ROWS {
                for line in 0..(VECTORS * S::LANES * size_of::<A>()).div_ceil(CACHE_LINE) {
                    s.prefetch(
                        matrix.wrapping_add((first_row + row) * self.stride * size_of::<A>() + line * CACHE_LINE),
                    );
                }
            }
        }
    }
}

/// A pointer that walks through the next weights at the rate that gets them there in time.
#[derive(Clone, Copy)]
pub(super) struct Prefetch {
    address: *const u8,
    step: usize,
    /// The lines to fetch from each stream at a time; 0 where there is only one stream.
    lines: usize,
    gap: usize,
}

impl Prefetch {
    fn new(address: *const u8, bytes: usize, turns: usize) -> Self {
        let each_turn = bytes.div_ceil(turns.max(1));
        if each_turn <= 2 * CACHE_LINE {
            return Prefetch { address, step: each_turn, lines: 0, gap: 0 };
        }
        let lines = each_turn.div_ceil(STREAMS * CACHE_LINE).min(4);
        Prefetch { address, step: each_turn.div_ceil(STREAMS * lines).min(CACHE_LINE), lines, gap: bytes / STREAMS }
    }

    #[inline(always)]
    pub(super) fn advance(&mut self, s: impl Simd) {
        if self.lines == 0 {
            s.prefetch(self.address);
            s.prefetch(self.address.wrapping_add(CACHE_LINE));
            self.address = self.address.wrapping_add(self.step);
        }
        for _ in 0..self.lines {
            for stream in 0..STREAMS {
                s.prefetch(self.address.wrapping_add(stream * self.gap));
            }
            self.address = self.address.wrapping_add(self.step);
        }
    }
}
