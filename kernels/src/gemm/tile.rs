//! The innermost loop: up to six rows by one panel, summed in registers.
//!
//! A full tile is 6×64 on AVX-512 (24 of 32 registers) and 6×16 on AVX2 (12 of 16).

use crate::activation::clamp;
use crate::simd::Simd;

/// The rows of a full tile.
pub(super) const ROWS: usize = 6;
const UNROLL: usize = 4;
const CACHE_LINE: usize = 64;

/// What follows the last block of depth.
#[derive(Clone, Copy)]
pub(super) struct Ending {
    pub bias: Option<*const f32>,
    pub residual: Option<*const f32>,
    pub bounds: (f32, f32),
}

/// One block of depth of one panel, and where its results go.
pub(super) struct Tile<'a> {
    pub left: *const f32,
    pub segments: &'a [usize],
    pub run: usize,
    pub panel: *const f32,
    /// Fetched into the cache meanwhile, since weights mostly come from memory.
    pub next_panel: *const u8,
    pub output: *mut f32,
    pub stride: usize,
    pub columns: usize,
    /// Whether the output holds the sums of earlier blocks.
    pub accumulate: bool,
    pub ending: Option<Ending>,
}

/// A pointer that walks through the next panel at the pace that gets it there in time.
struct Prefetch {
    address: *const u8,
    step: usize,
}

impl Tile<'_> {
    /// Computes the rows that start at `starts`, a tile at a time.
    ///
    /// # Safety
    /// Each row's runs and the panel must be readable, and the ending's terms for `columns`
    /// columns; the output likewise writable, with nothing else using it.
    #[inline(always)]
    pub(super) unsafe fn run_down<S: Simd>(&self, s: S, starts: &[usize]) {
        let tiles = starts.len().div_ceil(ROWS);
        let mut ahead =
            Prefetch { address: self.next_panel, step: (UNROLL * CACHE_LINE).div_ceil(tiles).min(CACHE_LINE) };
        let mut row = 0;
        for left in (1..=tiles).rev() {
            // Even heights, since a tile of one or two rows cannot keep the multipliers busy.
            let height = (starts.len() - row).div_ceil(left);
            macro_rules! of_size {
                ($($vectors:literal)*) => {
                    match self.columns.div_ceil(S::LANES) {
                        $($vectors if const { $vectors <= S::TILE_VECTORS } => of_size!($vectors by 1 2 3 4 5 6),)*
                        _ => unreachable!("a panel is no wider than a tile"),
                    }
                };
                ($vectors:literal by $($rows:literal)*) => {
                    match height {
                        // SAFETY: the caller's promise.
                        $($rows => s.vectorize(#[inline(always)] || unsafe {
                            self.compute::<S, $rows, $vectors>(s, row, &starts[row..], &mut ahead)
                        }),)*
                        _ => unreachable!("the height is at most `ROWS`"),
                    }
                };
            }
            of_size!(1 2 3 4);
            row += height;
        }
    }

    /// # Safety
    /// As for [`Tile::run_down`].
    #[inline(always)]
    unsafe fn compute<S: Simd, const HEIGHT: usize, const VECTORS: usize>(
        &self,
        s: S,
        first_row: usize,
        starts: &[usize],
        ahead: &mut Prefetch,
    ) {
        let mut sums = [[s.splat(0.0); VECTORS]; HEIGHT];
        let starts: [usize; HEIGHT] = std::array::from_fn(|row| starts[row]);
        let (mut panel, mut next, step) = (self.panel, ahead.address, ahead.step);
        let width = VECTORS * S::LANES;
        // The output's lines arrive while the sums are made.
        for row in first_row..first_row + HEIGHT {
            for column in (0..width).step_by(CACHE_LINE / size_of::<f32>()) {
                s.prefetch(self.output.wrapping_add(row * self.stride + column).cast());
                if let Some(Ending { residual: Some(residual), .. }) = self.ending {
                    s.prefetch(residual.wrapping_add(row * self.stride + column).cast());
                }
            }
        }
        // SAFETY: the caller's promise; `k` stays under `run`, and the panel has a row for each.
        unsafe {
            for &segment in self.segments {
                let rows: [*const f32; HEIGHT] =
                    std::array::from_fn(|row| self.left.wrapping_add(starts[row] + segment));
                let mut k = 0;
                while k + UNROLL <= self.run {
                    for ahead in 0..UNROLL {
                        if ahead < (width * size_of::<f32>()).div_ceil(CACHE_LINE) {
                            s.prefetch(next);
                            next = next.wrapping_add(step);
                        }
                        add_products(s, &mut sums, &rows, k + ahead, panel.add(ahead * width));
                    }
                    (k, panel) = (k + UNROLL, panel.add(UNROLL * width));
                }
                while k < self.run {
                    add_products(s, &mut sums, &rows, k, panel);
                    (k, panel) = (k + 1, panel.add(width));
                }
            }
            ahead.address = next;
            if self.columns == width {
                self.finish(s, sums, first_row, S::LANES);
            } else {
                self.finish(s, sums, first_row, self.columns % S::LANES);
            }
        }
    }

    /// Adds what is to be added, and stores. The last vector of a row has `tail` lanes.
    ///
    /// # Safety
    /// As for [`Tile::run_down`].
    #[inline(always)]
    unsafe fn finish<S: Simd, const HEIGHT: usize, const VECTORS: usize>(
        &self,
        s: S,
        mut sums: [[S::F32; VECTORS]; HEIGHT],
        first_row: usize,
        tail: usize,
    ) {
        let (stride, output) = (self.stride, self.output.wrapping_add(first_row * self.stride));
        // SAFETY: the caller's promise; only the first `columns` of each row are touched.
        unsafe {
            if self.accumulate {
                add_terms(s, &mut sums, output, stride, tail);
            }
            if let Some(Ending { bias, residual, bounds }) = self.ending {
                if let Some(bias) = bias {
                    add_terms(s, &mut sums, bias, 0, tail);
                }
                if let Some(residual) = residual {
                    add_terms(s, &mut sums, residual.add(first_row * stride), stride, tail);
                }
                for sum in sums.as_flattened_mut() {
                    *sum = clamp(s, *sum, bounds);
                }
            }
            for (row, sums) in sums.into_iter().enumerate() {
                for (vector, sum) in sums.into_iter().enumerate() {
                    let count = if vector + 1 == VECTORS { tail } else { S::LANES };
                    s.store_some(output.add(row * stride + vector * S::LANES), count, sum);
                }
            }
        }
    }
}

/// # Safety
/// Place `k` of each row must be readable, and `VECTORS` vectors at `weights`.
#[inline(always)]
unsafe fn add_products<S: Simd, const HEIGHT: usize, const VECTORS: usize>(
    s: S,
    sums: &mut [[S::F32; VECTORS]; HEIGHT],
    rows: &[*const f32; HEIGHT],
    k: usize,
    weights: *const f32,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let mut vectors = [s.splat(0.0); VECTORS];
        for (index, vector) in vectors.iter_mut().enumerate() {
            *vector = s.load(weights.add(index * S::LANES));
        }
        for (sums, row) in sums.iter_mut().zip(rows) {
            let value = s.splat(row.add(k).read());
            for (sum, &vector) in sums.iter_mut().zip(&vectors) {
                *sum = s.mul_add(value, vector, *sum);
            }
        }
    }
}

/// # Safety
/// `HEIGHT` rows must be readable at `terms`, `stride` apart, their last vector of `tail` lanes.
#[inline(always)]
unsafe fn add_terms<S: Simd, const HEIGHT: usize, const VECTORS: usize>(
    s: S,
    sums: &mut [[S::F32; VECTORS]; HEIGHT],
    terms: *const f32,
    stride: usize,
    tail: usize,
) {
    for (row, sums) in sums.iter_mut().enumerate() {
        for (vector, sum) in sums.iter_mut().enumerate() {
            let count = if vector + 1 == VECTORS { tail } else { S::LANES };
            // SAFETY: the caller's promise.
            *sum = s.add(*sum, unsafe { s.load_some(terms.add(row * stride + vector * S::LANES), count) });
        }
    }
}
