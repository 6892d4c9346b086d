//! One block of tiles of a 2D Winograd convolution: the input transform, the GEMMs, and the output transform.

use std::ops::Range;

use super::fallback::DirectFallback;
use super::outliers::{ACCURATE, TileStatus, add_energy, classify_tile, is_within_error_bound};
use super::planes::{for_each_vector, plane_len};
use super::tiling::{MAX_BLOCK_TILES, TAPS, Winograd2d};
use super::transforms::{ThreeTaps, Transforms, transform_2d};
use crate::conv::window::Window;
use crate::elementwise::activation::{Block, clamp};
use crate::gemm::{self, Epilogue, Lhs, Packed};
use crate::simd::Simd;
use crate::simd::dispatch;
use crate::threads::{Disjoint, ParallelContext};

pub(super) struct BlockRunner<'a> {
    pub conv: Winograd2d,
    pub window: &'a Window,
    pub input: &'a [f32],
    pub packed: &'a [f32],
    pub gains: &'a [f32],
    pub epilogue: Epilogue<'a>,
    pub output: Disjoint<'a, f32>,
}

impl BlockRunner<'_> {
    /// Computes the outputs of `tiles`. `N` is the side of an input tile.
    pub fn block<const N: usize>(&self, parallel: ParallelContext, tiles: Range<usize>, scratch: &mut [f32])
    where
        ThreeTaps: Transforms<N>,
    {
        let Winograd2d { isa, inputs, outputs, .. } = self.conv;
        let (count, matrix_len) = (tiles.len(), self.conv.matrix_len());
        let [input_plane, output_plane] = [inputs, outputs].map(|channels| plane_len(count, channels));
        let (transformed, gemm_outputs) =
            scratch[..self.conv.block_scratch_len(count)].split_at_mut(N * N * input_plane);

        let (rows, statuses) = (Disjoint::new(transformed), &mut [ACCURATE; MAX_BLOCK_TILES][..count]);
        let shared_statuses = Disjoint::new(statuses);
        // SAFETY: each tile has its own status, and its own row in each plane of `transformed`.
        parallel.for_each(count, &|row, _| unsafe {
            let status = self.transform_input::<N>(tiles.start + row, rows.as_ptr().add(row * inputs), input_plane);
            // Writing every status would cause false sharing between the threads.
            if status != ACCURATE {
                shared_statuses.slice(row, 1)[0] = status;
            }
        });
        parallel.for_each_chunk(gemm_outputs, output_plane, &|start, gemm_output| {
            let plane = start / output_plane;
            let weights = Packed::new(isa, inputs, outputs, &self.packed[plane * matrix_len..][..matrix_len]);
            let lhs = Lhs::new(&transformed[plane * input_plane..], count, inputs, inputs);
            gemm::gemm(parallel.serial(), &lhs, &weights.continued(), &Epilogue::default(), gemm_output, outputs);
        });
        // SAFETY: each tile has its own row in each plane of `gemm_outputs`, and no two tiles share an output pixel.
        parallel.for_each(count, &|row, _| unsafe {
            self.transform_output::<N>(tiles.start + row, gemm_outputs.as_ptr().add(row * outputs), output_plane)
        });

        let side = N - 2;
        let tap_matrices = self.conv.tap_matrices();
        let [_, height, width] = &self.window.axes;
        let fallback = DirectFallback {
            isa,
            channels: [inputs, outputs],
            taps: TAPS,
            statuses,
            tile_len: side * side,
            pixel: &|row, index| {
                let [image, top, left] = self.origin(tiles.start + row);
                let (y, x) = (top + index / side, left + index % side);
                (y < height.output && x < width.output).then(|| (image * height.output + y) * width.output + x)
            },
            source: &|pixel, tap| {
                let (image_row, x) = (pixel / width.output, pixel % width.output);
                self.input_pixel([image_row / height.output, image_row % height.output + tap / 3, x + tap % 3])
            },
            weights: &|tap| &self.packed[tap_matrices[tap] * matrix_len..][..matrix_len],
            epilogue: self.epilogue,
            output: &self.output,
        };
        // SAFETY: the pixels are those of this block's tiles.
        unsafe { fallback.run(parallel, transformed, gemm_outputs) }
    }

    /// The channels at a row and a column of a padded image; `None` in the padding.
    fn input_pixel(&self, [image, y, x]: [usize; 3]) -> Option<&[f32]> {
        let ([_, height, width], channels) = (&self.window.axes, self.conv.inputs);
        let (y, x) = (y.wrapping_sub(height.pad_before), x.wrapping_sub(width.pad_before));
        (y < height.input && x < width.input)
            .then(|| &self.input[((image * height.input + y) * width.input + x) * channels..][..channels])
    }

    /// The number of a tile's output rows and columns that lie inside the image.
    fn extent(&self, [_, top, left]: [usize; 3]) -> [usize; 2] {
        let [_, height, width] = &self.window.axes;
        [(height.output - top).min(self.conv.tile), (width.output - left).min(self.conv.tile)]
    }

    #[cold]
    fn classify_tile(&self, origin @ [image, top, left]: [usize; 3]) -> TileStatus {
        let ([rows, columns], side) = (self.extent(origin), self.conv.tile);
        // The bit mask of a rectangle of the tile's outputs.
        let outputs = |rows: Range<usize>, columns: Range<usize>| {
            rows.fold(0, |set, row| set | ((1 << columns.end) - (1 << columns.start)) << (row * side))
        };
        let readers = |offset: usize| offset.saturating_sub(2)..side.min(offset + 1);
        let pixels = (0..side + 2).flat_map(|y| (0..side + 2).map(move |x| (y, x))).filter_map(|(y, x)| {
            Some((self.input_pixel([image, top + y, left + x])?, outputs(readers(y), readers(x))))
        });
        classify_tile(self.conv.isa, self.gains, pixels, outputs(0..rows, 0..columns))
    }

    /// A tile's image index, first output row and first output column.
    fn origin(&self, tile: usize) -> [usize; 3] {
        let [down, across] = self.conv.tiles(self.window);
        [tile / across / down, tile / across % down * self.conv.tile, tile % across * self.conv.tile]
    }

    /// # Safety
    /// A row of input channels must be writable at `row` in each of the planes, which are `plane_len` apart.
    unsafe fn transform_input<const N: usize>(&self, tile: usize, row: *mut f32, plane_len: usize) -> TileStatus
    where
        ThreeTaps: Transforms<N>,
    {
        const ZEROS: &[f32] = &[0.0; 16];
        let [_, height, width] = &self.window.axes;
        let origin @ [image, top, left] = self.origin(tile);
        let channels = self.conv.inputs;
        let (top, left) = (top.wrapping_sub(height.pad_before), left.wrapping_sub(width.pad_before));
        let inside = |first: usize, step: usize, len: usize| first.wrapping_add(step) < len;
        let corner = (image * height.input).wrapping_add(top).wrapping_mul(width.input).wrapping_add(left);
        let corner = self.input.as_ptr().wrapping_add(corner.wrapping_mul(channels));
        // Each pixel's address, and a mask for the channel offset. Padding pixels have a mask of 0, so they always read
        // `ZEROS`.
        let mut pixels = [[(ZEROS.as_ptr(), 0); N]; N];
        for y in (0..N).filter(|&y| inside(top, y, height.input)) {
            for (x, pixel) in pixels[y].iter_mut().enumerate() {
                if inside(left, x, width.input) {
                    *pixel = (corner.wrapping_add((y * width.input + x) * channels), !0);
                }
            }
        }
        // The probes: every window contains one of the four central pixels. For a partial tile they move to avoid the
        // padding.
        let [[high, low], [first, last]] = self.extent(origin).map(|len| [len.min(N / 2 - 1), len.min(N / 2)]);
        let probes = [pixels[high][first], pixels[high][last], pixels[low][first], pixels[low][last]];
        let is_accurate = dispatch!(self.conv.isa, |s| {
            let (mut energy, mut probed) = (s.splat(0.0), [s.splat(0.0); 4]);
            for_each_vector(
                s,
                channels,
                #[inline(always)]
                |channel, count| {
                    let mut squares = [s.splat(0.0); 2];
                    // SAFETY: `count` channels remain of each pixel, of each row and of the gains.
                    unsafe {
                        transform_2d(
                            s,
                            #[inline(always)]
                            |values| ThreeTaps::input(s, values),
                            #[inline(always)]
                            |y, x| {
                                let values = s.load_some(pixels[y][x].0.add(channel & pixels[y][x].1), count);
                                squares[y % 2] = s.mul_add(values, values, squares[y % 2]);
                                values
                            },
                            N,
                            #[inline(always)]
                            |y, values: [_; N]| {
                                for (x, value) in values.into_iter().enumerate() {
                                    s.store_some(row.add((y * N + x) * plane_len + channel), count, value);
                                }
                            },
                        );
                        let gains = s.load_some(self.gains.as_ptr().add(channel), count);
                        energy = s.mul_add(s.add(squares[0], squares[1]), gains, energy);
                        for (energy, (address, mask)) in probed.iter_mut().zip(probes) {
                            *energy = add_energy(s, *energy, s.load_some(address.add(channel & mask), count), gains);
                        }
                    }
                },
            );
            let mut min_probe = f32::INFINITY;
            for energy in probed {
                min_probe = min_probe.min(s.sum_of_lanes(energy));
            }
            is_within_error_bound(s.sum_of_lanes(energy), min_probe)
        });
        if is_accurate { ACCURATE } else { self.classify_tile(origin) }
    }

    /// # Safety
    /// A row of output channels must be readable at `row` in each plane, and nothing else may use the tile's outputs.
    unsafe fn transform_output<const N: usize>(&self, tile: usize, row: *const f32, plane_len: usize)
    where
        ThreeTaps: Transforms<N>,
    {
        let [_, height, width] = &self.window.axes;
        let [image, top, left] = self.origin(tile);
        let channels = self.conv.outputs;
        let [rows, columns] = self.extent([image, top, left]);
        let first = ((image * height.output + top) * width.output + left) * channels;
        let stride = width.output * channels;
        let Epilogue { bias, residual, activation } = self.epilogue;
        let output = self.output.as_ptr();
        let (bounds, remaining_activation) = activation.split();
        dispatch!(self.conv.isa, |s| for_each_vector(
            s,
            channels,
            #[inline(always)]
            |channel, count| {
                let bias = match bias {
                    Some(bias) => s.read(&bias[channel..]),
                    None => s.splat(0.0),
                };
                // SAFETY: `count` channels remain of each row, and of each pixel that lies in the output.
                unsafe {
                    transform_2d(
                        s,
                        #[inline(always)]
                        |values| ThreeTaps::output(s, values),
                        #[inline(always)]
                        |y, x| s.load_some(row.add((y * N + x) * plane_len + channel), count),
                        N - 2,
                        #[inline(always)]
                        |y, sums: [_; N]| {
                            for (x, sum) in sums.into_iter().enumerate().take(N - 2) {
                                if y < rows && x < columns {
                                    let (offset, mut sum) =
                                        (first + y * stride + x * channels + channel, s.add(sum, bias));
                                    if let Some(residual) = residual {
                                        sum = s.add(sum, s.load_some(residual.as_ptr().add(offset), count));
                                    }
                                    s.store_some(output.add(offset), count, clamp(s, sum, bounds));
                                }
                            }
                        },
                    );
                }
            }
        ));
        if let Some(activation) = remaining_activation {
            let target = output.wrapping_add(first);
            // SAFETY: the block is what was just written.
            unsafe {
                activation.map_block(
                    self.conv.isa,
                    Block { source: target, target, rows, columns: columns * channels, stride },
                )
            }
        }
    }
}
