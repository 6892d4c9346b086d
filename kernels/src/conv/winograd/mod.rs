//! 3×3 convolution by Winograd's method, with a quarter or four ninths of the multiplications.
//!
//! The image is cut into overlapping tiles. Each place of a transformed tile makes a *plane*, with a
//! row for each tile, and each plane is multiplied by its own matrix of transformed weights.
//! A tile with an outlier, which would spread over all its outputs, is then computed again directly.

mod block;
mod line;
mod outliers;
mod repair;
mod transforms;

use super::Operands;
use crate::arithmetic::lanes;
use crate::gemm;
use crate::isa::{Isa, dispatch};
use crate::simd::Simd;
use crate::threads::{Disjoint, ParallelContext};
use crate::window::Window;
use block::Work;
pub use line::WinogradLine;
use transforms::{Points, Small, on_both_axes};

/// The tiles, times their input and output channels, that a thread takes through all steps on its own
/// where the weights stay in its cache; and the fewest such tiles.
const OWN_VALUES: usize = 3072;
const OWN_TILES: usize = 24;
/// The bytes of weights up to which they do.
const CACHED_WEIGHTS: usize = 3 << 18;
/// The most tiles that the threads take through each step together, reading the weights once.
const SHARED_TILES: usize = 112;
/// The gap between planes, without which they would all fall on the same sets of the cache.
const PLANE_GAP: usize = 16;
const TAPS: usize = 9;

/// A 3×3 convolution of two dims and one group, with strides and dilations of 1.
///
/// Its error is under 1e-5 of the size of the outputs, and each depends only on its own window, to rounding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Winograd {
    /// The instruction set to pack for and run on.
    pub isa: Isa,
    /// The input channels.
    pub inputs: usize,
    /// The output channels.
    pub outputs: usize,
    /// The outputs along each side of a tile: 2 or 4.
    pub tile: usize,
}

impl Winograd {
    /// The tile that is fastest for outputs of `[batch, height, width]`, if any beats direct convolution,
    /// which alone can multiply in `bf16`.
    pub fn best_tile(inputs: usize, outputs: usize, [batch, height, width]: [usize; 3], bf16: bool) -> Option<usize> {
        /// Fetching a weight from memory takes as long as multiplying this many rows by it.
        const FETCH_ROWS: usize = 24;
        /// With fewer channels, the transforms cost more than they save.
        const MIN_CHANNELS: usize = 16;
        let rows = |tile: usize| batch.saturating_mul(height.div_ceil(tile)).saturating_mul(width.div_ceil(tile));
        let speed = |tile: usize| if bf16 && tile == 1 { 2 } else { 1 };
        let cost = |&tile: &usize| rows(tile).max(FETCH_ROWS).saturating_mul((tile + 2).pow(2)) / speed(tile);
        [1, 2, 4].into_iter().min_by_key(cost).filter(|&tile| tile > 1 && inputs.min(outputs) >= MIN_CHANNELS)
    }

    fn planes(&self) -> usize {
        (self.tile + 2).pow(2)
    }

    fn matrix_len(&self) -> usize {
        gemm::packed_len(self.isa, self.inputs, self.outputs)
    }

    /// The number of the matrix that has each tap's own weights. These follow the planes, but for the
    /// corners of the small tile, whose transform leaves them as they are.
    fn tap_matrices(&self) -> [usize; TAPS] {
        if self.tile == 2 { [0, 16, 3, 17, 18, 19, 12, 20, 15] } else { std::array::from_fn(|tap| 36 + tap) }
    }

    /// Where the gains of the input channels start, after all matrices.
    fn gains_start(&self) -> usize {
        self.matrix_len().saturating_mul(1 + self.tap_matrices().into_iter().fold(0, usize::max))
    }

    /// The length of the packed weights; `usize::MAX` where that overflows.
    pub fn packed_len(&self) -> usize {
        self.gains_start().saturating_add(self.inputs)
    }

    /// Transforms and packs `weights`, which are `[outputs, inputs, 3, 3]`.
    pub fn pack(&self, parallel: ParallelContext, weights: &[f32], packed: &mut [f32]) {
        assert_eq!((weights.len(), packed.len()), (self.outputs * self.inputs * TAPS, self.packed_len()));
        let (packed, gains) = packed.split_at_mut(self.gains_start());
        outliers::set_gains(self.isa, weights, TAPS, gains);
        if self.tile == 2 {
            self.pack_as::<4>(parallel, weights, packed)
        } else {
            self.pack_as::<6>(parallel, weights, packed)
        }
    }

    fn pack_as<const N: usize>(&self, parallel: ParallelContext, weights: &[f32], packed: &mut [f32])
    where
        Small: Points<N>,
    {
        let (full_width, matrix_len, packed) = (gemm::panel_width(self.isa), self.matrix_len(), Disjoint::new(packed));
        let tap_matrices = self.tap_matrices();
        parallel.for_each(self.outputs.div_ceil(full_width), &|panel, _| {
            let first = panel * full_width;
            dispatch!(self.isa, |s| {
                let width = full_width.min(self.outputs - first).next_multiple_of(lanes(s));
                for input in 0..self.inputs {
                    for column in (0..width).step_by(lanes(s)) {
                        let mut taps = [[0.0; 16]; TAPS];
                        for (lane, output) in (first + column..self.outputs).take(lanes(s)).enumerate() {
                            taps.iter_mut()
                                .zip(&weights[(output * self.inputs + input) * TAPS..])
                                .for_each(|(tap, &weight)| tap[lane] = weight);
                        }
                        let at = first * self.inputs + input * width + column;
                        // SAFETY: the vector lies in this task's panel of one of the matrices.
                        let vector = |matrix: usize| unsafe { packed.slice(matrix * matrix_len + at, lanes(s)) };
                        for (tap, matrix) in taps.iter().zip(tap_matrices) {
                            s.write(vector(matrix), s.read(tap));
                        }
                        on_both_axes(
                            s,
                            #[inline(always)]
                            |taps| Small::weights(s, taps),
                            #[inline(always)]
                            |y, x| s.read(&taps[y * 3 + x]),
                            N,
                            #[inline(always)]
                            |y, row: [_; N]| {
                                for (x, value) in row.into_iter().enumerate() {
                                    s.write(vector(y * N + x), value);
                                }
                            },
                        );
                    }
                }
            });
        });
    }

    /// The tiles down and across one image.
    fn tiles(&self, window: &Window) -> [usize; 2] {
        [1, 2].map(|axis| window.axes[axis].output.div_ceil(self.tile))
    }

    /// The tiles of a block, and whether each thread takes blocks of its own.
    fn blocking(&self, window: &Window, threads: usize) -> (usize, bool) {
        let tiles = window.batch * self.tiles(window).iter().product::<usize>();
        let cached = self.matrix_len().saturating_mul(self.planes()) <= CACHED_WEIGHTS / size_of::<f32>();
        let most = if cached {
            (OWN_VALUES / (self.inputs + self.outputs).max(1)).clamp(OWN_TILES, SHARED_TILES)
        } else {
            SHARED_TILES
        };
        let blocks = tiles.div_ceil(most).max(1);
        (tiles.div_ceil(blocks).max(1), blocks >= 4 * threads)
    }

    fn block_scratch_len(&self, tiles: usize) -> usize {
        self.planes() * (plane_len(tiles, self.inputs) + plane_len(tiles, self.outputs))
    }

    /// The scratch memory that a run on a team of this size needs.
    pub fn scratch_len(&self, window: &Window, threads: usize) -> usize {
        let (tiles, apart) = self.blocking(window, threads);
        self.block_scratch_len(tiles) * if apart { threads } else { 1 }
    }

    /// Convolves.
    pub fn run(&self, parallel: ParallelContext, window: &Window, operands: Operands) {
        let Operands { input, packed, epilogue, scratch, output } = operands;
        let [depth, plane @ ..] = window.axes;
        assert!(
            matches!(self.tile, 2 | 4) && (depth.input, depth.output, depth.kernel, depth.pad_before) == (1, 1, 1, 0)
        );
        assert!(plane.iter().all(|axis| (axis.kernel, axis.stride, axis.dilation) == (3, 1, 1)));
        assert_eq!(
            (input.len(), output.len()),
            (window.input_pixels() * self.inputs, window.output_pixels() * self.outputs)
        );
        assert!(packed.len() == self.packed_len() && epilogue.bias.is_none_or(|bias| bias.len() >= self.outputs));
        assert!(epilogue.residual.is_none_or(|residual| residual.len() >= output.len()));

        let (size, apart) = self.blocking(window, parallel.threads());
        let (count, scratch) = (
            window.batch * self.tiles(window).iter().product::<usize>(),
            &mut scratch[..self.scratch_len(window, parallel.threads())],
        );
        let (packed, gains) = packed.split_at(self.gains_start());
        let work = Work { conv: *self, window, input, packed, gains, epilogue, output: Disjoint::new(output) };
        let block = |parallel: ParallelContext, index: usize, scratch: &mut [f32]| {
            let tiles = index * size..count.min((index + 1) * size);
            if self.tile == 2 {
                work.block::<4>(parallel, tiles, scratch)
            } else {
                work.block::<6>(parallel, tiles, scratch)
            }
        };
        if apart {
            parallel.for_each_chunk_with(&mut vec![(); count.div_ceil(size)], 1, scratch, &|index, _, scratch| {
                block(parallel.serial(), index, scratch)
            });
        } else {
            (0..count.div_ceil(size)).for_each(|index| block(parallel, index, scratch));
        }
    }
}

/// The distance between the planes of a block of tiles.
fn plane_len(tiles: usize, channels: usize) -> usize {
    (tiles * channels).next_multiple_of(PLANE_GAP) + PLANE_GAP
}

/// Calls `step(first, count)` for each vector of `len` values. Whole ones get code of their own.
#[inline(always)]
fn for_vectors<S: Simd>(_: S, len: usize, mut step: impl FnMut(usize, usize)) {
    let whole = len - len % S::LANES;
    for first in (0..whole).step_by(S::LANES) {
        step(first, S::LANES);
    }
    if whole < len {
        step(whole, len - whole);
    }
}
