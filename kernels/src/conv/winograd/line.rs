//! Winograd's method along one dim, as for sound: eight products give four outputs under five taps.
//!
//! The signal is read as rows of `dilation` pixels, down which the taps are adjacent. More taps make further
//! *parts*, each four rows on, and so each part of a tile reads the transformed inputs of the next tile.

use super::outliers::{self, SOUND, Verdict, add_energy, is_even, judge};
use super::planes::{PLANE_GAP, for_vectors, plane_len};
use super::repair::Repair;
use super::transforms::eight;
use crate::conv::parameters::Operands;
use crate::conv::window::{Axis, Window};
use crate::elementwise::activation::{Activation, clamp};
use crate::gemm::{self, Epilogue, Lhs, Packed, Strides};
use crate::simd::Simd;
use crate::simd::lanes;
use crate::simd::{Isa, dispatch};
use crate::threads::{Disjoint, ParallelContext};

/// The rows of outputs of a tile, and the rows that it reads.
const TILE: usize = 4;
const PLANES: usize = 8;
/// The rows of a block's products, times their input and output channels; and the fewest and the most such rows.
const BLOCK_VALUES: usize = 6144;
const BLOCK_ROWS: (usize, usize) = (48, 96);

/// A convolution of one dim and one group, with a stride of 1.
///
/// Its error is under 1e-5 of the size of the outputs, and each depends only on its own window, to rounding.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WinogradLine {
    /// The instruction set to pack for and run on.
    pub isa: Isa,
    /// The input channels.
    pub inputs: usize,
    /// The output channels.
    pub outputs: usize,
    /// The taps of the window, at least two.
    pub taps: usize,
    /// Applied to the input first.
    pub reading: Activation,
}

impl WinogradLine {
    /// Its tile, if it beats direct convolution for so many outputs, which may be unknown.
    pub fn tile_for(inputs: usize, outputs: usize, [taps, dilation]: [usize; 2], len: Option<usize>) -> Option<usize> {
        /// With fewer channels, the transforms cost more than they save.
        const MIN_CHANNELS: usize = 32;
        /// With more, a block leaves the cache, and a short signal fills little of its tiles.
        const MAX_DILATION: usize = 32;
        /// With fewer, the time goes to fetching the weights, which are up to three times as many.
        const MIN_OUTPUTS: usize = 96;
        let suits = inputs.min(outputs) >= MIN_CHANNELS && dilation <= MAX_DILATION && taps >= 3;
        // Three taps gain too little to risk a signal that proves short.
        (suits && len.map_or(taps > 3, |len| len >= MIN_OUTPUTS.max(4 * TILE * dilation))).then_some(TILE)
    }

    fn parts(&self) -> usize {
        (self.taps - 1).div_ceil(TILE)
    }

    fn matrix_len(&self) -> usize {
        gemm::packed_len(self.isa, self.parts() * self.inputs, self.outputs)
    }

    fn tap_len(&self) -> usize {
        gemm::packed_len(self.isa, self.inputs, self.outputs)
    }

    /// Where a tap's own weights start, after the planes. The gains of the input channels follow the last.
    fn tap_start(&self, tap: usize) -> usize {
        self.matrix_len().saturating_mul(PLANES).saturating_add(self.tap_len().saturating_mul(tap))
    }

    /// The length of the packed weights; `usize::MAX` where that overflows.
    pub fn packed_len(&self) -> usize {
        self.tap_start(self.taps).saturating_add(self.inputs)
    }

    /// Transforms and packs `weights`, which are `[outputs, inputs, taps]`.
    pub fn pack(&self, parallel: ParallelContext, weights: &[f32], packed: &mut [f32]) {
        assert_eq!((weights.len(), packed.len()), (self.outputs * self.inputs * self.taps, self.packed_len()));
        let (packed, gains) = packed.split_at_mut(self.tap_start(self.taps));
        outliers::set_gains(self.isa, weights, self.taps, gains);
        let (full_width, matrix_len, packed) = (gemm::panel_width(self.isa), self.matrix_len(), Disjoint::new(packed));
        let (depth, taps_start, tap_len) = (self.parts() * self.inputs, self.tap_start(0), self.tap_len());
        parallel.for_each(self.outputs.div_ceil(full_width), &|panel, _| {
            let first = panel * full_width;
            dispatch!(self.isa, |s| {
                let width = full_width.min(self.outputs - first).next_multiple_of(lanes(s));
                for row in 0..depth {
                    // The last tap of one part is the first of the next, which leaves it out.
                    let (part, input) = (row / self.inputs, row % self.inputs);
                    let skipped = usize::from(part > 0);
                    for column in (0..width).step_by(lanes(s)) {
                        let mut taps = [[0.0; 16]; TILE + 1];
                        for (lane, output) in (first + column..self.outputs).take(lanes(s)).enumerate() {
                            let own = &weights[(output * self.inputs + input) * self.taps..][..self.taps];
                            let pairs = taps.iter_mut().zip(&own[part * TILE..]).skip(skipped);
                            pairs.for_each(|(tap, &weight)| tap[lane] = weight);
                        }
                        for (values, tap) in taps.iter().zip(part * TILE..self.taps).skip(skipped) {
                            let at = taps_start + tap * tap_len + first * self.inputs + input * width + column;
                            // SAFETY: the vector lies in this task's panel of one of the matrices.
                            s.write(unsafe { packed.slice(at, lanes(s)) }, s.read(values));
                        }
                        let [a, b, c, d, e] = &taps;
                        let planes = eight::weights(s, [s.read(a), s.read(b), s.read(c), s.read(d), s.read(e)]);
                        for (plane, value) in planes.into_iter().enumerate() {
                            let at = plane * matrix_len + first * depth + row * width + column;
                            // SAFETY: the vector lies in this task's panel of one of the matrices.
                            s.write(unsafe { packed.slice(at, lanes(s)) }, value);
                        }
                    }
                }
            });
        });
    }

    /// The tiles of a block, the blocks of one signal, and whether each thread takes blocks of its own.
    fn blocking(&self, window: &Window, threads: usize) -> (usize, usize, bool) {
        let Axis { output, dilation, .. } = window.axes[2];
        let rows = (BLOCK_VALUES / (self.inputs + self.outputs).max(1)).clamp(BLOCK_ROWS.0, BLOCK_ROWS.1);
        let tiles = output.div_ceil(TILE * dilation);
        let blocks = tiles.div_ceil((rows / dilation).max(2 * self.parts())).max(1);
        let size = tiles.div_ceil(blocks).max(1);
        (size, tiles.div_ceil(size), window.batch * blocks >= 4 * threads)
    }

    /// For a block: its padded inputs, a plane of those transformed, a plane of products, and its energies and verdicts.
    fn lens(&self, tiles: usize, dilation: usize) -> [usize; 4] {
        [
            (TILE * (tiles + self.parts()) * dilation * self.inputs).next_multiple_of(PLANE_GAP),
            plane_len((tiles + self.parts() - 1) * dilation, self.inputs),
            plane_len(tiles * dilation, self.outputs),
            (3 * (tiles + self.parts()) * dilation).next_multiple_of(PLANE_GAP),
        ]
    }

    /// The scratch memory that a run on a team of this size needs.
    pub fn scratch_len(&self, window: &Window, threads: usize) -> usize {
        let (tiles, _, apart) = self.blocking(window, threads);
        let [padded, transformed, products, findings] = self.lens(tiles, window.axes[2].dilation);
        (padded + PLANES * (transformed + products) + findings) * if apart { threads } else { 1 }
    }

    /// Convolves.
    pub fn run(&self, parallel: ParallelContext, window: &Window, operands: Operands) {
        let Operands { input, packed, epilogue, scratch, output } = operands;
        let [_, _, axis] = window.axes;
        assert!(window.axes[..2] == [Axis::UNIT; 2] && (axis.kernel, axis.stride) == (self.taps, 1));
        let (input_len, output_len) = (axis.input * self.inputs, axis.output * self.outputs);
        assert_eq!((input.len(), output.len()), (window.batch * input_len, window.batch * output_len));
        assert_eq!(packed.len(), self.packed_len());

        let (size, blocks, apart) = self.blocking(window, parallel.threads());
        let (scratch, output) = (&mut scratch[..self.scratch_len(window, parallel.threads())], Disjoint::new(output));
        let block = |parallel: ParallelContext, index: usize, scratch: &mut [f32]| {
            let (signal, first) = (index / blocks, index % blocks * size * TILE * axis.dilation);
            let pixels = (size * TILE * axis.dilation).min(axis.output - first);
            let (start, len) = (signal * output_len + first * self.outputs, pixels * self.outputs);
            let residual = epilogue.residual.map(|residual| &residual[start..][..len]);
            // SAFETY: no two blocks share an output.
            let output = unsafe { output.slice(start, len) };
            let (input, epilogue) = (&input[signal * input_len..][..input_len], Epilogue { residual, ..epilogue });
            self.block(parallel, axis, first, Operands { input, packed, epilogue, scratch, output });
        };
        if apart {
            parallel.for_each_chunk_with(&mut vec![(); window.batch * blocks], 1, scratch, &|index, _, scratch| {
                block(parallel.serial(), index, scratch)
            });
        } else {
            (0..window.batch * blocks).for_each(|index| block(parallel, index, scratch));
        }
    }

    /// The outputs of one signal from the pixel `first` on.
    fn block(&self, parallel: ParallelContext, axis: Axis, first: usize, operands: Operands) {
        let Operands { input, packed, epilogue, scratch, output } = operands;
        let (WinogradLine { isa, inputs, outputs, .. }, dilation, parts) = (*self, axis.dilation, self.parts());
        let (input_row, output_row) = (dilation * inputs, dilation * outputs);
        let tiles = output.len().div_ceil(TILE * output_row);
        let [padded_len, input_plane, output_plane, _] = self.lens(tiles, dilation);
        let (padded, rest) = scratch.split_at_mut(padded_len);
        let (transformed, rest) = rest.split_at_mut(PLANES * input_plane);
        let (products, rest) = rest.split_at_mut(PLANES * output_plane);
        let (verdicts, rest) = rest.split_at_mut(tiles * dilation);
        let (verdicts, energies) =
            (bytemuck::cast_slice_mut(verdicts), &mut rest.as_chunks_mut().0[..(tiles + parts - 1) * dilation]);

        let before = padded_len.min(axis.pad_before.saturating_sub(first).saturating_mul(inputs));
        let source = &input[input.len().min(first.saturating_sub(axis.pad_before) * inputs)..];
        let copied = source.len().min(padded_len - before);
        padded[..before].fill(0.0);
        self.reading.map(isa, &source[..copied], &mut padded[before..][..copied]);
        padded[before + copied..].fill(0.0);

        let (gains, pixels) = (&packed[self.tap_start(self.taps)..], output.len() / outputs.max(1));
        self.transform_inputs(padded, dilation, gains, transformed, energies);
        self.find_outliers(padded, dilation, gains, energies, verdicts);
        parallel.for_each_chunk(products, output_plane, &|start, product| {
            let (plane, matrix_len) = (start / output_plane, self.matrix_len());
            let weights = Packed::new(isa, parts * inputs, outputs, &packed[plane * matrix_len..][..matrix_len]);
            let (segments, run) = if dilation == 1 { (1, parts * inputs) } else { (parts, inputs) };
            let (rows, segments) =
                (Strides::new(&[(tiles * dilation, inputs)]), Strides::new(&[(segments, input_row)]));
            let lhs = Lhs { data: &transformed[plane * input_plane..], rows, segments, run };
            let bias =
                Epilogue { bias: epilogue.bias.filter(|_| plane == eight::IN_EVERY_OUTPUT), ..Default::default() };
            gemm::gemm(parallel.serial(), &lhs, &weights.continued(), &bias, product, outputs);
        });
        transform_outputs(isa, products, output_row, &epilogue, output);

        let repair = Repair {
            isa,
            channels: [inputs, outputs],
            taps: self.taps,
            verdicts,
            tile_len: TILE,
            pixel: &|tile, row| Some(first_pixel(tile, dilation) + row * dilation).filter(|&pixel| pixel < pixels),
            source: &|pixel, tap| Some(&padded[(pixel + tap * dilation) * inputs..][..inputs]),
            weights: &|tap| &packed[self.tap_start(tap)..self.tap_start(tap + 1)],
            epilogue,
            output: &Disjoint::new(output),
        };
        // SAFETY: the output is this block's alone, and has so many pixels.
        unsafe { repair.run(parallel, transformed, products) }
    }

    /// Also sets, for each column of each tile, its energy and a lower bound of that of its two probes.
    fn transform_inputs(
        &self,
        padded: &[f32],
        dilation: usize,
        gains: &[f32],
        planes: &mut [f32],
        energies: &mut [[f32; 2]],
    ) {
        let (plane_len, tiles, channels) = (planes.len() / PLANES, energies.len() / dilation, self.inputs);
        // Every window has this row of its tile, or else the fourth.
        let (row, probe) = (dilation * channels, (self.taps - 1).min(2));
        assert!(TILE * (tiles + 1) * row <= padded.len() && tiles * row <= plane_len && gains.len() == channels);
        let (padded, planes) = (padded.as_ptr(), planes.as_mut_ptr());
        dispatch!(self.isa, |s| for (tile, energies) in energies.chunks_exact_mut(dilation).enumerate() {
            for (column, energies) in energies.iter_mut().enumerate() {
                let [mut energy, mut upper, mut lower] = [s.splat(0.0); 3];
                for_vectors(
                    s,
                    channels,
                    #[inline(always)]
                    |channel, count| {
                        let at = column * channels + channel;
                        let (mut values, mut squares) = ([s.splat(0.0); PLANES], s.splat(0.0));
                        // SAFETY: `count` values remain of the row and of the gains, and each tile's rows were checked above.
                        unsafe {
                            let source = padded.add(TILE * tile * row + at);
                            for (y, value) in values.iter_mut().enumerate() {
                                *value = s.load_some(source.add(y * row), count);
                                squares = s.mul_add(*value, *value, squares);
                            }
                            let gains = s.load_some(gains.as_ptr().add(channel), count);
                            energy = s.mul_add(squares, gains, energy);
                            upper = add_energy(s, upper, s.load_some(source.add(probe * row), count), gains);
                            lower = add_energy(s, lower, values[TILE - 1], gains);
                            for (plane, value) in eight::input(s, values).into_iter().enumerate() {
                                s.store_some(planes.add(plane * plane_len + tile * row + at), count, value);
                            }
                        }
                    },
                );
                *energies = [s.sum_of_lanes(energy), s.sum_of_lanes(s.min(upper, lower))];
            }
        })
    }

    /// Sets the verdict of each column of each tile, which reads those of as many tiles as there are parts.
    fn find_outliers(
        &self,
        padded: &[f32],
        dilation: usize,
        gains: &[f32],
        energies: &[[f32; 2]],
        verdicts: &mut [Verdict],
    ) {
        let (parts, probed_parts) = (self.parts(), (self.taps / TILE).max(1));
        for (tile, verdict) in verdicts.iter_mut().enumerate() {
            let (mut energy, mut probed) = (0.0, 0.0);
            for part in 0..parts {
                let [whole, probes] = energies[tile + part * dilation];
                (energy, probed) = (energy + whole, if part < probed_parts { probed + probes } else { probed });
            }
            *verdict = if is_even(energy, probed) { SOUND } else { self.judge(padded, dilation, gains, tile) };
        }
    }

    #[cold]
    fn judge(&self, padded: &[f32], dilation: usize, gains: &[f32], tile: usize) -> Verdict {
        let pixels = (0..TILE * (self.parts() + 1)).map(|row| {
            let readers = ((row + 1).saturating_sub(self.taps)..TILE.min(row + 1)).fold(0, |set, y| set | 1 << y);
            (&padded[(first_pixel(tile, dilation) + row * dilation) * self.inputs..][..self.inputs], readers)
        });
        judge(self.isa, gains, pixels, (1 << TILE) - 1)
    }
}

/// Where a column of a tile starts in its block. They are numbered through the tiles.
fn first_pixel(column: usize, dilation: usize) -> usize {
    column / dilation * TILE * dilation + column % dilation
}

/// The bias is among the products already. `output` may end within a row.
fn transform_outputs(isa: Isa, planes: &[f32], row: usize, epilogue: &Epilogue, output: &mut [f32]) {
    let (plane_len, len, tiles) = (planes.len() / PLANES, output.len(), output.len().div_ceil(TILE * row));
    assert!(tiles * row <= plane_len && epilogue.residual.is_none_or(|residual| residual.len() == len));
    let (planes, target, (bounds, afterwards)) = (planes.as_ptr(), output.as_mut_ptr(), epilogue.activation.split());
    dispatch!(isa, |s| for tile in 0..tiles {
        for_vectors(
            s,
            row,
            #[inline(always)]
            |at, count| {
                let mut products = [s.splat(0.0); PLANES];
                for (plane, product) in products.iter_mut().enumerate() {
                    // SAFETY: `count` values remain of the row, and each tile's row was checked above.
                    *product = unsafe { s.load_some(planes.add(plane * plane_len + tile * row + at), count) };
                }
                for (y, mut sum) in eight::output(s, products).into_iter().enumerate() {
                    let at = (TILE * tile + y) * row + at;
                    if at < len {
                        let count = count.min(len - at);
                        // SAFETY: `count` values remain of the output, and of the residual.
                        unsafe {
                            if let Some(residual) = epilogue.residual {
                                sum = s.add(sum, s.load_some(residual.as_ptr().add(at), count));
                            }
                            s.store_some(target.add(at), count, clamp(s, sum, bounds));
                        }
                    }
                }
            },
        )
    });
    if let Some(activation) = afterwards {
        activation.apply(isa, output);
    }
}
