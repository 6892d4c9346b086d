//! The innermost loop: up to six rows by one panel, summed in registers.
//!
//! A full tile is 6×64 on AVX-512 and 6×16 on NEON (24 of 32 registers), and 6×16 on AVX2 (12 of 16).

use std::array::from_fn;
use std::ops::Range;

use super::ending::Ending;
use crate::simd::multiplier::{Multiplier, Vector};
use crate::simd::{Simd, Words};

/// The rows of a full tile.
pub(super) const ROWS: usize = 6;
const UNROLL: usize = 8;
const SHORT_DEPTH: usize = 64;
const CACHE_LINE: usize = 64;
/// The places that weights are fetched from at once, where they are needed faster than one can give them.
const STREAMS: usize = 8;

/// One block of depth of one panel, and where its results go. Depths count words.
pub(super) struct Tile<'a> {
    pub left: *const f32,
    pub segments: &'a [usize],
    pub run: usize,
    pub panel: *const f32,
    /// For each row of the panel, whether its bytes could saturate a multiplier.
    pub large: &'a [u8],
    /// The weights that are needed next and their bytes. They are fetched meanwhile, since weights mostly come from memory.
    pub next: (*const f32, usize),
    pub columns: usize,
    pub ending: Ending,
}

/// A pointer that walks through the next weights at the pace that gets them there in time.
#[derive(Clone, Copy)]
struct Prefetch {
    address: *const u8,
    step: usize,
    /// The lines to fetch from each stream at a time; 0 where there is only one stream.
    lines: usize,
    gap: usize,
}

impl Prefetch {
    fn new((address, bytes): (*const f32, usize), turns: usize) -> Self {
        let (address, each_turn) = (address.cast(), bytes.div_ceil(turns.max(1)));
        if each_turn <= 2 * CACHE_LINE {
            return Prefetch { address, step: each_turn, lines: 0, gap: 0 };
        }
        let lines = each_turn.div_ceil(STREAMS * CACHE_LINE).min(4);
        Prefetch { address, step: each_turn.div_ceil(STREAMS * lines).min(CACHE_LINE), lines, gap: bytes / STREAMS }
    }

    #[inline(always)]
    fn turn(&mut self, s: impl Simd) {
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

impl Tile<'_> {
    /// Computes the rows that start at `starts`, a tile at a time.
    ///
    /// # Safety
    /// Each row's runs and the panel must be readable, and the ending sound for these rows and `columns` columns.
    pub(super) unsafe fn run_down<M: Multiplier>(&self, m: M, starts: &[usize]) {
        let tiles = starts.len().div_ceil(ROWS);
        let mut ahead = Prefetch::new(self.next, tiles * self.segments.len() * (self.run / UNROLL));
        // Even heights, since a tile of one or two rows cannot keep the multipliers busy.
        let (height, taller) = (starts.len() / tiles, starts.len() % tiles);
        let middle = taller * (height + 1);
        for (height, rows) in [(height + 1, 0..middle), (height, middle..starts.len())] {
            macro_rules! of_size {
                ($($vectors:literal)*) => {
                    match self.columns.div_ceil(M::Simd::LANES) {
                        _ if rows.is_empty() => {}
                        $($vectors if const { $vectors <= M::Simd::TILE_VECTORS } => of_size!($vectors by 1 2 3 4 5 6),)*
                        _ => unreachable!("a panel is no wider than a tile"),
                    }
                };
                ($vectors:literal by $($rows:literal)*) => {
                    match height {
                        // SAFETY: the caller's promise.
                        $($rows => ahead = m.vectorize(#[inline(always)] || unsafe {
                            self.compute::<M, $rows, $vectors>(m, rows, starts, ahead)
                        }),)*
                        _ => unreachable!("the height is at most `ROWS`"),
                    }
                };
            }
            of_size!(1 2 3 4);
        }
    }

    /// # Safety
    /// As for [`Tile::run_down`].
    #[inline(always)]
    unsafe fn compute<M: Multiplier, const HEIGHT: usize, const VECTORS: usize>(
        &self,
        m: M,
        rows: Range<usize>,
        starts: &[usize],
        mut ahead: Prefetch,
    ) -> Prefetch {
        let (s, width, run) = (m.simd(), VECTORS * M::Simd::LANES, self.run);
        for (index, starts) in starts[rows.clone()].as_chunks::<HEIGHT>().0.iter().enumerate() {
            let first_row = rows.start + index * HEIGHT;
            let (mut sums, mut panel, mut large) = ([[s.splat(0.0); VECTORS]; HEIGHT], self.panel, self.large);
            // A narrow tile has too few sums to cover the multipliers' latency, so odd places get their own.
            let (narrow, mut odd_sums) = (const { 2 * VECTORS <= M::Simd::TILE_VECTORS && !M::INTEGER }, sums);
            self.ending.prefetch::<_, HEIGHT, VECTORS>(s, first_row, run * self.segments.len() < SHORT_DEPTH);
            // SAFETY: the caller's promise; `k` stays under `run`, and the panel has a row for each.
            unsafe {
                for &segment in self.segments {
                    let rows: [*const f32; HEIGHT] = from_fn(|row| self.left.wrapping_add(starts[row] + segment));
                    let mut k = 0;
                    while !M::SATURATES && k + UNROLL <= run {
                        ahead.turn(s);
                        macro_rules! unrolled {
                            ($($step:literal)*) => {
                                $(
                                    let set = if narrow && $step % 2 == 1 { &mut odd_sums } else { &mut sums };
                                    add_products(m, set, &rows, k + $step, panel.add($step * width), None);
                                )*
                            };
                        }
                        unrolled!(0 1 2 3 4 5 6 7);
                        (k, panel) = (k + UNROLL, panel.add(UNROLL * width));
                    }
                    while k < run {
                        if M::SATURATES && k % UNROLL == 0 {
                            ahead.turn(s);
                        }
                        if M::SATURATES && large[k] != 0 {
                            // One product alone always fits.
                            add_products(m, &mut sums, &rows, k, panel, Some(0x00ff_00ff));
                            add_products(m, &mut sums, &rows, k, panel, Some(0xff00_ff00));
                        } else {
                            add_products(m, &mut sums, &rows, k, panel, None);
                        }
                        (k, panel) = (k + 1, panel.add(width));
                    }
                    large = if M::SATURATES { &large[run..] } else { large };
                }
                if narrow {
                    for (sum, &odd) in sums.as_flattened_mut().iter_mut().zip(odd_sums.as_flattened()) {
                        *sum = s.add(*sum, odd);
                    }
                }
                if self.columns == width {
                    self.ending.finish(m, sums, first_row, M::Simd::LANES);
                } else {
                    self.ending.finish(m, sums, first_row, self.columns % M::Simd::LANES);
                }
            }
        }
        ahead
    }
}

/// # Safety
/// Place `k` of each row must be readable, and `VECTORS` vectors at `weights`.
#[inline(always)]
unsafe fn add_products<M: Multiplier, const HEIGHT: usize, const VECTORS: usize>(
    m: M,
    sums: &mut [[Vector<M>; VECTORS]; HEIGHT],
    rows: &[*const f32; HEIGHT],
    k: usize,
    weights: *const f32,
    mask: Option<u32>,
) {
    let s = m.simd();
    // SAFETY: the caller's promise.
    unsafe {
        let mut vectors = [s.splat(0.0); VECTORS];
        for (index, vector) in vectors.iter_mut().enumerate() {
            *vector = s.load(weights.add(index * M::Simd::LANES));
            if let Some(mask) = mask {
                *vector = s.and_words(*vector, mask);
            }
        }
        for (sums, row) in sums.iter_mut().zip(rows) {
            let value = s.splat(row.add(k).read());
            for (sum, &vector) in sums.iter_mut().zip(&vectors) {
                *sum = m.add_products(value, vector, *sum);
            }
            for &sum in &*sums {
                s.settle(sum);
            }
        }
    }
}
