//! Packing and running a 3×3 Winograd convolution.

use std::ops::Range;

use super::block::BlockRunner;
use super::outliers;
use super::tiling::{TAPS, Winograd2d};
use super::transforms::{ThreeTaps, Transforms, transform_2d};
use crate::conv::parameters::Operands;
use crate::conv::window::Window;
use crate::gemm;
use crate::simd::{Simd, dispatch, lanes};
use crate::threads::{Disjoint, ParallelContext};

/// A vector of weights: its channels, and its offset in each packed matrix.
struct Place {
    input: usize,
    outputs: Range<usize>,
    offset: usize,
}

/// Sets a lane of each tap for each output channel.
type ReadTaps<'a> = dyn Fn(Place, &mut [[f32; 16]; TAPS]) + Sync + 'a;

impl Winograd2d {
    /// Transforms and packs `weights`, which are `[outputs, inputs, 3, 3]`.
    pub fn pack(&self, parallel: ParallelContext, weights: &[f32], packed: &mut [f32]) {
        assert_eq!((weights.len(), packed.len()), (self.outputs * self.inputs * TAPS, self.packed_len()));
        let (packed, gains) = packed.split_at_mut(self.gains_start());
        outliers::set_gains(self.isa, weights, TAPS, gains);
        self.pack_taps(parallel, packed, &|Place { input, outputs, .. }, taps| {
            for (lane, output) in outputs.enumerate() {
                let own = &weights[(output * self.inputs + input) * TAPS..];
                taps.iter_mut().zip(own).for_each(|(tap, &weight)| tap[lane] = weight);
            }
        });
    }

    /// Like [`Winograd2d::pack`], from the weights as they are packed for another size of tile.
    pub fn repack(&self, parallel: ParallelContext, tile: usize, weights: &[f32], packed: &mut [f32]) {
        let source = Winograd2d { tile, ..*self };
        let (packed, gains) = packed.split_at_mut(self.gains_start());
        gains.copy_from_slice(&weights[source.gains_start()..]);
        let starts = source.tap_matrices().map(|matrix| matrix * self.matrix_len());
        self.pack_taps(parallel, packed, &|Place { outputs, offset, .. }, taps| {
            for (tap, start) in taps.iter_mut().zip(starts) {
                tap[..outputs.len()].copy_from_slice(&weights[start + offset..][..outputs.len()]);
            }
        });
    }

    fn pack_taps(&self, parallel: ParallelContext, packed: &mut [f32], read: &ReadTaps) {
        if self.tile == 2 {
            self.pack_as::<4>(parallel, packed, read)
        } else {
            self.pack_as::<6>(parallel, packed, read)
        }
    }

    fn pack_as<const N: usize>(&self, parallel: ParallelContext, packed: &mut [f32], read: &ReadTaps)
    where
        ThreeTaps: Transforms<N>,
    {
        let full_width = gemm::panel_width(self.isa);
        let matrix_len = self.matrix_len();
        let packed = Disjoint::new(packed);
        let tap_matrices = self.tap_matrices();
        parallel.for_each(self.outputs.div_ceil(full_width), &|panel, _| {
            let first = panel * full_width;
            dispatch!(self.isa, |s| {
                let width = full_width.min(self.outputs - first).next_multiple_of(lanes(s));
                for input in 0..self.inputs {
                    for column in (0..width).step_by(lanes(s)) {
                        let mut taps = [[0.0; 16]; TAPS];
                        let offset = first * self.inputs + input * width + column;
                        let outputs = first + column..self.outputs.min(first + column + lanes(s));
                        read(Place { input, outputs, offset }, &mut taps);
                        // SAFETY: the vector lies in this task's panel of one of the matrices.
                        let vector = |matrix: usize| unsafe { packed.slice(matrix * matrix_len + offset, lanes(s)) };
                        for (tap, matrix) in taps.iter().zip(tap_matrices) {
                            s.write(vector(matrix), s.read(tap));
                        }
                        transform_2d(
                            s,
                            #[inline(always)]
                            |taps| ThreeTaps::weights(s, taps),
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

    /// Runs the convolution.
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

        let (blocks, block_per_thread) = self.blocking(window, parallel.threads());
        let count = self.tile_count(window);
        let scratch = &mut scratch[..self.scratch_len(window, parallel.threads())];
        let (packed, gains) = packed.split_at(self.gains_start());
        let runner = BlockRunner { conv: *self, window, input, packed, gains, epilogue, output: Disjoint::new(output) };
        let block = |parallel: ParallelContext, index: usize, scratch: &mut [f32]| {
            let tiles = index * count / blocks..(index + 1) * count / blocks;
            if self.tile == 2 {
                runner.block::<4>(parallel, tiles, scratch)
            } else {
                runner.block::<6>(parallel, tiles, scratch)
            }
        };
        if block_per_thread {
            parallel.for_each_chunk_with(&mut vec![(); blocks], 1, scratch, &|index, _, scratch| {
                block(parallel.serial(), index, scratch)
            });
        } else {
            (0..blocks).for_each(|index| block(parallel, index, scratch));
        }
    }
}
