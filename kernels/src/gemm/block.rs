//! One task of a product: some rows by some panels, a block of depth at a time.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::ending::Ending;
use super::tile::Tile;
use super::widen::widen;
use super::{FETCH_BOUND_ROWS, Format, Product, ROW_BLOCK, SEGMENT_BLOCK};
use crate::activation::{Activation, Block};
#[cfg(target_arch = "x86_64")]
use crate::isa::Level;
use crate::isa::{Isa, with_token};
#[cfg(target_arch = "x86_64")]
use crate::simd::multiplier::Avx512Vnni;
use crate::simd::multiplier::{Floats, Quads, with_pairs};
use crate::threads::ParallelContext;

/// The weights that are widened at a time. They lie on the stack, and stay in the first-level cache.
const WIDENED: usize = 8192;

#[repr(align(64))]
struct Widened {
    _weights: [f32; WIDENED],
}

impl Product<'_> {
    /// # Safety
    /// The sizes must be as [`gemm`](super::gemm) checks them, and nothing else may use this part of the output.
    pub(super) unsafe fn block(&self, parallel: ParallelContext, rows: Range<usize>, panels: Range<usize>) {
        let Product { left, right, .. } = *self;
        let (mut row_starts, mut segment_starts) = ([0; ROW_BLOCK], [0; SEGMENT_BLOCK]);
        let row_starts = &mut row_starts[..rows.len()];
        left.rows.fill(rows.start, row_starts);
        let words = |depth: usize| if right.format.is_widened() { right.format.words(depth) } else { depth };

        let (mut done, mut check) = (0, parallel.cancellation_check());
        for (first_segment, count, part) in left.depth_blocks() {
            let segments = &mut segment_starts[..count];
            left.segments.fill(first_segment, segments);
            let depths = done..done + count * part.len();
            let cost = (rows.len() * depths.len() * right.width) >> right.lanes.trailing_zeros();
            for panel in panels.clone() {
                if !check.should_continue(cost) {
                    return;
                }
                let next = if panel + 1 < panels.end {
                    right.address(panel + 1, words(done))
                } else if depths.end < left.depth() {
                    right.address(panels.start, words(depths.end))
                } else if right.continues && panels.end == right.panels() {
                    right.data.as_ptr_range().end
                } else if rows.len() > FETCH_BOUND_ROWS {
                    right.address(panels.end % right.panels(), 0)
                } else {
                    right.address(panel, words(done))
                };
                let tile = Tile {
                    left: left.data.as_ptr().wrapping_add(part.start),
                    segments,
                    run: part.len(),
                    panel: right.address(panel, words(done)),
                    large: self.integers.map_or(&[], |integers| &integers.large[panel * left.depth() + done..]),
                    next: (next, words(depths.len()) * right.width_of(panel) * size_of::<f32>()),
                    columns: right.columns_of(panel).1,
                    ending: self.ending(rows.start, panel, &depths),
                };
                // SAFETY: the caller's promise covers every address that the tiles reach.
                unsafe {
                    if right.format.is_widened() && !depths.is_empty() {
                        self.widen_and_run(&tile, rows.start, row_starts, panel, depths.clone());
                    } else {
                        run(right.isa, right.format, &tile, row_starts);
                    }
                    if let Some(activation) = self.epilogue.activation.split().1.filter(|_| depths.end == left.depth())
                    {
                        let Ending { output, stride, .. } = tile.ending;
                        let strip =
                            Block { source: output, target: output, rows: rows.len(), columns: tile.columns, stride };
                        activation.map_block(right.isa, strip);
                    }
                }
            }
            done = depths.end;
        }
    }

    /// What follows the sums over `depths`, for the rows from `row` on.
    fn ending(&self, row: usize, panel: usize, depths: &Range<usize>) -> Ending {
        let (column, last) = (panel * self.right.width, depths.end == self.left.depth());
        let (at, integers) = (row * self.stride + column, self.integers.filter(|_| last));
        let epilogue = if last { *self.epilogue } else { Default::default() };
        Ending {
            output: self.output.as_ptr().wrapping_add(at),
            stride: self.stride,
            accumulate: depths.start > 0,
            offsets: integers.map(|integers| integers.offsets[column..].as_ptr()),
            corrections: integers
                .and_then(|integers| integers.corrections)
                .map(|(of_rows, of_columns)| (of_rows[row..].as_ptr(), of_columns[column..].as_ptr())),
            factors: integers.and_then(|integers| integers.factors).map(|factors| factors[column..].as_ptr()),
            bias: epilogue.bias.map(|bias| bias[column..].as_ptr()),
            residual: epilogue.residual.map(|residual| residual[at..].as_ptr()),
            bounds: if let Activation::Clamp(low, high) = epilogue.activation { Some((low, high)) } else { None },
        }
    }

    /// Runs `whole` in pieces, each on weights that were just made `f32`.
    ///
    /// # Safety
    /// As for [`Tile::run_down`]; `depths` are those of the tile, which has one segment.
    #[inline(never)]
    unsafe fn widen_and_run(&self, whole: &Tile, row: usize, starts: &[usize], panel: usize, depths: Range<usize>) {
        let (right, mut storage) = (self.right, MaybeUninit::<Widened>::uninit());
        let (weights, len, width) = (storage.as_mut_ptr().cast::<f32>(), WIDENED / right.width, right.width_of(panel));
        for offset in (0..depths.len()).step_by(len) {
            let piece = depths.start + offset..depths.end.min(depths.start + offset + len);
            let tile = Tile {
                left: whole.left.wrapping_add(offset),
                run: piece.len(),
                panel: weights,
                next: (
                    whole.next.0.wrapping_add(right.format.words(offset) * width),
                    right.format.words(piece.len()) * width * size_of::<f32>(),
                ),
                ending: self.ending(row, panel, &piece),
                ..*whole
            };
            // SAFETY: the caller's promise; blocks of depth start on a step, and the storage holds `len` rows.
            unsafe {
                widen(right, panel, piece, weights);
                run(right.isa, Format::F32, &tile, starts);
            }
        }
    }
}

/// # Safety
/// As for [`Tile::run_down`].
unsafe fn run(isa: Isa, format: Format, tile: &Tile, starts: &[usize]) {
    // SAFETY: the caller's promise.
    unsafe {
        match (format, isa.0) {
            (Format::Bf16Products, _) => with_pairs!(isa, |m| tile.run_down(m, starts)),
            #[cfg(target_arch = "x86_64")]
            (Format::Bytes, Level::Avx512(base)) => match Avx512Vnni::detect(base) {
                Some(vnni) => tile.run_down(vnni, starts),
                None => tile.run_down(Quads(base), starts),
            },
            (Format::Bytes, _) => with_token!(isa, |s| tile.run_down(Quads(s), starts)),
            _ => with_token!(isa, |s| tile.run_down(Floats(s), starts)),
        }
    }
}
