//! 1D Winograd convolution, F(4, 5), as used for audio: eight multiplications give four outputs of a five-tap filter.
//!
//! The signal is viewed as rows of `dilation` pixels, so that consecutive taps read consecutive rows of one column. A
//! longer filter is split into *parts*, each four taps after the previous one. Part `p` of a tile can therefore reuse
//! the transformed input of the tile `p` further on.

use super::fallback::DirectFallback;
use super::outliers::{self, ACCURATE, TileStatus, add_energy, classify_tile, is_within_error_bound};
use super::planes::{PLANE_GAP, for_each_vector, plane_len};
use super::transforms::five_taps;
use crate::conv::parameters::Operands;
use crate::conv::window::{Axis, Window};
use crate::elementwise::activation::{Activation, clamp};
use crate::gemm::{self, Epilogue, Lhs, Packed, Strides};
use crate::simd::Simd;
use crate::simd::lanes;
use crate::simd::{Isa, dispatch};
use crate::threads::{Disjoint, ParallelContext};

/// The output rows per tile.
const TILE: usize = 4;
/// The input rows per tile, each of which gives one plane.
const PLANES: usize = 8;
/// The target size of a block: its GEMM rows times the sum of the input and output channels.
const BLOCK_VALUES: usize = 6144;
const MIN_BLOCK_ROWS: usize = 48;
const MAX_BLOCK_ROWS: usize = 96;

/// How a run is split into blocks of tiles.
struct Blocking {
    block_tiles: usize,
    blocks_per_signal: usize,
    /// Whether each thread runs whole blocks, rather than all threads sharing each block.
    block_per_thread: bool,
}

/// The lengths of one block's scratch buffers.
struct ScratchLens {
    padded_input: usize,
    /// One plane of the transformed input.
    input_plane: usize,
    /// One plane of the GEMM outputs.
    output_plane: usize,
    /// The tiles' statuses and energies.
    outlier_data: usize,
}

/// A 1D Winograd convolution, with one group and a stride of 1.
///
/// Its error is below 1e-5 of the outputs' magnitude. Up to rounding, each output depends only on its own window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Winograd1d {
    /// The instruction set to pack for and run on.
    pub isa: Isa,
    /// The input channels.
    pub inputs: usize,
    /// The output channels.
    pub outputs: usize,
    /// The taps of the window, at least two.
    pub taps: usize,
    /// The activation that is applied to the input first.
    pub input_activation: Activation,
}

impl Winograd1d {
    /// The tile size, or `None` if direct convolution is faster. `len` is the output length, if known.
    pub fn tile_for(inputs: usize, outputs: usize, [taps, dilation]: [usize; 2], len: Option<usize>) -> Option<usize> {
        /// With fewer channels, the transforms cost more than they save.
        const MIN_CHANNELS: usize = 32;
        /// With a larger dilation, a block no longer fits in the cache, and a short signal leaves its tiles mostly
        /// empty.
        const MAX_DILATION: usize = 32;
        /// With fewer outputs, loading the weights dominates, and the transformed weights are up to three times as
        /// large.
        const MIN_OUTPUTS: usize = 96;
        let is_eligible = inputs.min(outputs) >= MIN_CHANNELS && dilation <= MAX_DILATION && taps >= 3;
        // Three taps gain too little to risk on a signal of unknown length, which may be short.
        (is_eligible && len.map_or(taps > 3, |len| len >= MIN_OUTPUTS.max(4 * TILE * dilation))).then_some(TILE)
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

    /// The offset of a tap's untransformed weights, which follow the planes. The input channels' gains follow the last
    /// tap.
    fn tap_start(&self, tap: usize) -> usize {
        self.matrix_len().saturating_mul(PLANES).saturating_add(self.tap_len().saturating_mul(tap))
    }

    /// The length of the packed weights; `usize::MAX` on overflow.
    pub fn packed_len(&self) -> usize {
        self.tap_start(self.taps).saturating_add(self.inputs)
    }

    /// Transforms and packs `weights`, which are `[outputs, inputs, taps]`.
    pub fn pack(&self, parallel: ParallelContext, weights: &[f32], packed: &mut [f32]) {
        assert_eq!((weights.len(), packed.len()), (self.outputs * self.inputs * self.taps, self.packed_len()));
        let (packed, gains) = packed.split_at_mut(self.tap_start(self.taps));
        outliers::set_gains(self.isa, weights, self.taps, gains);
        let full_width = gemm::panel_width(self.isa);
        let matrix_len = self.matrix_len();
        let packed = Disjoint::new(packed);
        let k = self.parts() * self.inputs;
        let (taps_start, tap_len) = (self.tap_start(0), self.tap_len());
        parallel.for_each(self.outputs.div_ceil(full_width), &|panel, _| {
            let first = panel * full_width;
            dispatch!(self.isa, |s| {
                let width = full_width.min(self.outputs - first).next_multiple_of(lanes(s));
                for row in 0..k {
                    // Adjacent parts overlap by one tap, which the later part leaves out.
                    let (part, input) = (row / self.inputs, row % self.inputs);
                    let skipped = usize::from(part > 0);
                    for column in (0..width).step_by(lanes(s)) {
                        let mut taps = [[0.0; 16]; TILE + 1];
                        for (lane, output) in (first + column..self.outputs).take(lanes(s)).enumerate() {
                            let filter = &weights[(output * self.inputs + input) * self.taps..][..self.taps];
                            let pairs = taps.iter_mut().zip(&filter[part * TILE..]).skip(skipped);
                            pairs.for_each(|(tap, &weight)| tap[lane] = weight);
                        }
                        for (values, tap) in taps.iter().zip(part * TILE..self.taps).skip(skipped) {
                            let offset = taps_start + tap * tap_len + first * self.inputs + input * width + column;
                            // SAFETY: the vector lies in this task's panel of one of the matrices.
                            s.write(unsafe { packed.slice(offset, lanes(s)) }, s.read(values));
                        }
                        let [a, b, c, d, e] = &taps;
                        let planes = five_taps::weights(s, [s.read(a), s.read(b), s.read(c), s.read(d), s.read(e)]);
                        for (plane, value) in planes.into_iter().enumerate() {
                            let offset = plane * matrix_len + first * k + row * width + column;
                            // SAFETY: the vector lies in this task's panel of one of the matrices.
                            s.write(unsafe { packed.slice(offset, lanes(s)) }, value);
                        }
                    }
                }
            });
        });
    }

    fn blocking(&self, window: &Window, threads: usize) -> Blocking {
        let Axis { output, dilation, .. } = window.axes[2];
        let rows = (BLOCK_VALUES / (self.inputs + self.outputs).max(1)).clamp(MIN_BLOCK_ROWS, MAX_BLOCK_ROWS);
        let tiles = output.div_ceil(TILE * dilation);
        let blocks = tiles.div_ceil((rows / dilation).max(2 * self.parts())).max(1);
        let block_tiles = tiles.div_ceil(blocks).max(1);
        Blocking {
            block_tiles,
            blocks_per_signal: tiles.div_ceil(block_tiles),
            block_per_thread: window.batch * blocks >= 4 * threads,
        }
    }

    fn scratch_lens(&self, tiles: usize, dilation: usize) -> ScratchLens {
        ScratchLens {
            padded_input: (TILE * (tiles + self.parts()) * dilation * self.inputs).next_multiple_of(PLANE_GAP),
            input_plane: plane_len((tiles + self.parts() - 1) * dilation, self.inputs),
            output_plane: plane_len(tiles * dilation, self.outputs),
            outlier_data: (3 * (tiles + self.parts()) * dilation).next_multiple_of(PLANE_GAP),
        }
    }

    /// The scratch length for a run on this many threads.
    pub fn scratch_len(&self, window: &Window, threads: usize) -> usize {
        let blocking = self.blocking(window, threads);
        let lens = self.scratch_lens(blocking.block_tiles, window.axes[2].dilation);
        let block_len = lens.padded_input + PLANES * (lens.input_plane + lens.output_plane) + lens.outlier_data;
        block_len * if blocking.block_per_thread { threads } else { 1 }
    }

    /// Runs the convolution.
    pub fn run(&self, parallel: ParallelContext, window: &Window, operands: Operands) {
        let Operands { input, packed, epilogue, scratch, output } = operands;
        let [_, _, axis] = window.axes;
        assert!(window.axes[..2] == [Axis::UNIT; 2] && (axis.kernel, axis.stride) == (self.taps, 1));
        let (input_len, output_len) = (axis.input * self.inputs, axis.output * self.outputs);
        assert_eq!((input.len(), output.len()), (window.batch * input_len, window.batch * output_len));
        assert_eq!(packed.len(), self.packed_len());

        let Blocking { block_tiles, blocks_per_signal: blocks, block_per_thread } =
            self.blocking(window, parallel.threads());
        let (scratch, output) = (&mut scratch[..self.scratch_len(window, parallel.threads())], Disjoint::new(output));
        let block = |parallel: ParallelContext, index: usize, scratch: &mut [f32]| {
            let (signal, first) = (index / blocks, index % blocks * block_tiles * TILE * axis.dilation);
            let pixels = (block_tiles * TILE * axis.dilation).min(axis.output - first);
            let (start, len) = (signal * output_len + first * self.outputs, pixels * self.outputs);
            let residual = epilogue.residual.map(|residual| &residual[start..][..len]);
            // SAFETY: no two blocks share an output.
            let output = unsafe { output.slice(start, len) };
            let (input, epilogue) = (&input[signal * input_len..][..input_len], Epilogue { residual, ..epilogue });
            self.block(parallel, axis, first, Operands { input, packed, epilogue, scratch, output });
        };
        if block_per_thread {
            parallel.for_each_chunk_with(&mut vec![(); window.batch * blocks], 1, scratch, &|index, _, scratch| {
                block(parallel.serial(), index, scratch)
            });
        } else {
            (0..window.batch * blocks).for_each(|index| block(parallel, index, scratch));
        }
    }

    /// Computes one block of a signal's outputs, starting at pixel `first`.
    fn block(&self, parallel: ParallelContext, axis: Axis, first: usize, operands: Operands) {
        let Operands { input, packed, epilogue, scratch, output } = operands;
        let Winograd1d { isa, inputs, outputs, .. } = *self;
        let (dilation, parts) = (axis.dilation, self.parts());
        let (input_row, output_row) = (dilation * inputs, dilation * outputs);
        let tiles = output.len().div_ceil(TILE * output_row);
        let ScratchLens { padded_input: padded_len, input_plane, output_plane, .. } =
            self.scratch_lens(tiles, dilation);
        let (padded, rest) = scratch.split_at_mut(padded_len);
        let (transformed, rest) = rest.split_at_mut(PLANES * input_plane);
        let (gemm_outputs, rest) = rest.split_at_mut(PLANES * output_plane);
        let (statuses, rest) = rest.split_at_mut(tiles * dilation);
        let statuses = bytemuck::cast_slice_mut(statuses);
        let energies = &mut rest.as_chunks_mut().0[..(tiles + parts - 1) * dilation];

        let before = padded_len.min(axis.pad_before.saturating_sub(first).saturating_mul(inputs));
        let source = &input[input.len().min(first.saturating_sub(axis.pad_before) * inputs)..];
        let copied = source.len().min(padded_len - before);
        padded[..before].fill(0.0);
        self.input_activation.map(isa, &source[..copied], &mut padded[before..][..copied]);
        padded[before + copied..].fill(0.0);

        let (gains, pixels) = (&packed[self.tap_start(self.taps)..], output.len() / outputs.max(1));
        self.transform_inputs(padded, dilation, gains, transformed, energies);
        self.find_outliers(padded, dilation, gains, energies, statuses);
        parallel.for_each_chunk(gemm_outputs, output_plane, &|start, gemm_output| {
            let (plane, matrix_len) = (start / output_plane, self.matrix_len());
            let weights = Packed::new(isa, parts * inputs, outputs, &packed[plane * matrix_len..][..matrix_len]);
            let (segments, run) = if dilation == 1 { (1, parts * inputs) } else { (parts, inputs) };
            let (rows, segments) =
                (Strides::new(&[(tiles * dilation, inputs)]), Strides::new(&[(segments, input_row)]));
            let lhs = Lhs { data: &transformed[plane * input_plane..], rows, segments, run };
            let bias =
                Epilogue { bias: epilogue.bias.filter(|_| plane == five_taps::BIAS_PLANE), ..Default::default() };
            gemm::gemm(parallel.serial(), &lhs, &weights.continued(), &bias, gemm_output, outputs);
        });
        transform_outputs(isa, gemm_outputs, output_row, &epilogue, output);

        let fallback = DirectFallback {
            isa,
            channels: [inputs, outputs],
            taps: self.taps,
            statuses,
            tile_len: TILE,
            pixel: &|tile, row| Some(first_pixel(tile, dilation) + row * dilation).filter(|&pixel| pixel < pixels),
            source: &|pixel, tap| Some(&padded[(pixel + tap * dilation) * inputs..][..inputs]),
            weights: &|tap| &packed[self.tap_start(tap)..self.tap_start(tap + 1)],
            epilogue,
            output: &Disjoint::new(output),
        };
        // SAFETY: this block has exclusive access to `output`, which has `pixels` pixels.
        unsafe { fallback.run(parallel, transformed, gemm_outputs) }
    }

    /// Applies the input transform. For each column of each tile, also sets its energy and a lower bound on the energy
    /// of either of its two probes.
    fn transform_inputs(
        &self,
        padded: &[f32],
        dilation: usize,
        gains: &[f32],
        planes: &mut [f32],
        energies: &mut [[f32; 2]],
    ) {
        let (plane_len, tiles, channels) = (planes.len() / PLANES, energies.len() / dilation, self.inputs);
        // Every window contains either row `probe` of its tile or the fourth row.
        let (row, probe) = (dilation * channels, (self.taps - 1).min(2));
        assert!(TILE * (tiles + 1) * row <= padded.len() && tiles * row <= plane_len && gains.len() == channels);
        let (padded, planes) = (padded.as_ptr(), planes.as_mut_ptr());
        dispatch!(self.isa, |s| for (tile, energies) in energies.chunks_exact_mut(dilation).enumerate() {
            for (column, energies) in energies.iter_mut().enumerate() {
                let [mut energy, mut upper, mut lower] = [s.splat(0.0); 3];
                for_each_vector(
                    s,
                    channels,
                    #[inline(always)]
                    |channel, count| {
                        let offset = column * channels + channel;
                        let (mut values, mut squares) = ([s.splat(0.0); PLANES], s.splat(0.0));
                        // SAFETY: the row and the gains have `count` more values; the assertion covers each tile.
                        unsafe {
                            let source = padded.add(TILE * tile * row + offset);
                            for (y, value) in values.iter_mut().enumerate() {
                                *value = s.load_some(source.add(y * row), count);
                                squares = s.mul_add(*value, *value, squares);
                            }
                            let gains = s.load_some(gains.as_ptr().add(channel), count);
                            energy = s.mul_add(squares, gains, energy);
                            upper = add_energy(s, upper, s.load_some(source.add(probe * row), count), gains);
                            lower = add_energy(s, lower, values[TILE - 1], gains);
                            for (plane, value) in five_taps::input(s, values).into_iter().enumerate() {
                                s.store_some(planes.add(plane * plane_len + tile * row + offset), count, value);
                            }
                        }
                    },
                );
                *energies = [s.sum_of_lanes(energy), s.sum_of_lanes(s.min(upper, lower))];
            }
        })
    }

    /// Sets the status of each column of each tile. A tile reads the inputs of one tile per part, so their energies are
    /// summed.
    fn find_outliers(
        &self,
        padded: &[f32],
        dilation: usize,
        gains: &[f32],
        energies: &[[f32; 2]],
        statuses: &mut [TileStatus],
    ) {
        let (parts, probed_parts) = (self.parts(), (self.taps / TILE).max(1));
        for (tile, status) in statuses.iter_mut().enumerate() {
            let (mut energy, mut probed) = (0.0, 0.0);
            for part in 0..parts {
                let [part_energy, probe_energy] = energies[tile + part * dilation];
                energy += part_energy;
                if part < probed_parts {
                    probed += probe_energy;
                }
            }
            *status = if is_within_error_bound(energy, probed) {
                ACCURATE
            } else {
                self.classify_tile(padded, dilation, gains, tile)
            };
        }
    }

    #[cold]
    fn classify_tile(&self, padded: &[f32], dilation: usize, gains: &[f32], tile: usize) -> TileStatus {
        let pixels = (0..TILE * (self.parts() + 1)).map(|row| {
            let readers = ((row + 1).saturating_sub(self.taps)..TILE.min(row + 1)).fold(0, |set, y| set | 1 << y);
            (&padded[(first_pixel(tile, dilation) + row * dilation) * self.inputs..][..self.inputs], readers)
        });
        classify_tile(self.isa, gains, pixels, (1 << TILE) - 1)
    }
}

/// The first pixel of a tile's column, within its block. Columns are numbered across all tiles.
fn first_pixel(column: usize, dilation: usize) -> usize {
    column / dilation * TILE * dilation + column % dilation
}

/// Applies the output transform and the epilogue, except for the bias, which the GEMM has added. `output` may end
/// within a row.
fn transform_outputs(isa: Isa, planes: &[f32], row: usize, epilogue: &Epilogue, output: &mut [f32]) {
    let (plane_len, len, tiles) = (planes.len() / PLANES, output.len(), output.len().div_ceil(TILE * row));
    assert!(tiles * row <= plane_len && epilogue.residual.is_none_or(|residual| residual.len() == len));
    let (planes, target) = (planes.as_ptr(), output.as_mut_ptr());
    let (bounds, remaining_activation) = epilogue.activation.split();
    dispatch!(isa, |s| for tile in 0..tiles {
        for_each_vector(
            s,
            row,
            #[inline(always)]
            |offset, count| {
                let mut gemm_outputs = [s.splat(0.0); PLANES];
                for (plane, gemm_output) in gemm_outputs.iter_mut().enumerate() {
                    // SAFETY: `count` values remain of the row, and each tile's row was checked above.
                    *gemm_output = unsafe { s.load_some(planes.add(plane * plane_len + tile * row + offset), count) };
                }
                for (y, mut sum) in five_taps::output(s, gemm_outputs).into_iter().enumerate() {
                    let offset = (TILE * tile + y) * row + offset;
                    if offset < len {
                        let count = count.min(len - offset);
                        // SAFETY: `count` values remain of the output, and of the residual.
                        unsafe {
                            if let Some(residual) = epilogue.residual {
                                sum = s.add(sum, s.load_some(residual.as_ptr().add(offset), count));
                            }
                            s.store_some(target.add(offset), count, clamp(s, sum, bounds));
                        }
                    }
                }
            },
        )
    });
    if let Some(activation) = remaining_activation {
        activation.apply(isa, output);
    }
}
