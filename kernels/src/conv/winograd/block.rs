//! One block of tiles: transformed, multiplied, and transformed back.

use std::ops::Range;

use super::outliers::{SOUND, Verdict, add_energy, is_even, judge};
use super::planes::{for_vectors, plane_len};
use super::repair::Repair;
use super::tiling::{SHARED_TILES, TAPS, Winograd};
use super::transforms::{Points, Small, on_both_axes};
use crate::conv::window::Window;
use crate::elementwise::activation::{Block, clamp};
use crate::gemm::{self, Epilogue, Lhs, Packed};
use crate::simd::Simd;
use crate::simd::dispatch;
use crate::threads::{Disjoint, ParallelContext};

pub(super) struct Work<'a> {
    pub conv: Winograd,
    pub window: &'a Window,
    pub input: &'a [f32],
    pub packed: &'a [f32],
    pub gains: &'a [f32],
    pub epilogue: Epilogue<'a>,
    pub output: Disjoint<'a, f32>,
}

impl Work<'_> {
    pub fn block<const N: usize>(&self, parallel: ParallelContext, tiles: Range<usize>, scratch: &mut [f32])
    where
        Small: Points<N>,
    {
        let Winograd { isa, inputs, outputs, .. } = self.conv;
        let (count, matrix_len) = (tiles.len(), self.conv.matrix_len());
        let [input_plane, output_plane] = [inputs, outputs].map(|channels| plane_len(count, channels));
        let (transformed, products) = scratch[..self.conv.block_scratch_len(count)].split_at_mut(N * N * input_plane);

        let (rows, verdicts) = (Disjoint::new(transformed), &mut [SOUND; SHARED_TILES][..count]);
        let found = Disjoint::new(verdicts);
        // SAFETY: each tile has its own verdict, and its own row in each of the planes, which `transformed` holds.
        parallel.for_each(count, &|row, _| unsafe {
            let verdict = self.transform_input::<N>(tiles.start + row, rows.as_ptr().add(row * inputs), input_plane);
            // Threads that wrote every verdict would pass their cache line to and fro.
            if verdict != SOUND {
                found.slice(row, 1)[0] = verdict;
            }
        });
        parallel.for_each_chunk(products, output_plane, &|start, product| {
            let plane = start / output_plane;
            let weights = Packed::new(isa, inputs, outputs, &self.packed[plane * matrix_len..][..matrix_len]);
            let lhs = Lhs::new(&transformed[plane * input_plane..], count, inputs, inputs);
            gemm::gemm(parallel.serial(), &lhs, &weights.continued(), &Epilogue::default(), product, outputs);
        });
        // SAFETY: likewise for `products`, and no two tiles share a pixel of the output.
        parallel.for_each(count, &|row, _| unsafe {
            self.transform_output::<N>(tiles.start + row, products.as_ptr().add(row * outputs), output_plane)
        });

        let (side, tap_matrices, [_, height, width]) = (N - 2, self.conv.tap_matrices(), &self.window.axes);
        let repair = Repair {
            isa,
            channels: [inputs, outputs],
            taps: TAPS,
            verdicts,
            tile_len: side * side,
            pixel: &|row, place| {
                let [image, top, left] = self.place(tiles.start + row);
                let (y, x) = (top + place / side, left + place % side);
                (y < height.output && x < width.output).then(|| (image * height.output + y) * width.output + x)
            },
            source: &|pixel, tap| {
                let (line, x) = (pixel / width.output, pixel % width.output);
                self.input_pixel([line / height.output, line % height.output + tap / 3, x + tap % 3])
            },
            weights: &|tap| &self.packed[tap_matrices[tap] * matrix_len..][..matrix_len],
            epilogue: self.epilogue,
            output: &self.output,
        };
        // SAFETY: the pixels are those of this block's tiles.
        unsafe { repair.run(parallel, transformed, products) }
    }

    /// The channels at a row and a column of a padded image; `None` in the padding.
    fn input_pixel(&self, [image, y, x]: [usize; 3]) -> Option<&[f32]> {
        let ([_, height, width], channels) = (&self.window.axes, self.conv.inputs);
        let (y, x) = (y.wrapping_sub(height.pad_before), x.wrapping_sub(width.pad_before));
        (y < height.input && x < width.input)
            .then(|| &self.input[((image * height.input + y) * width.input + x) * channels..][..channels])
    }

    /// The rows and columns of a tile's outputs that lie in the image.
    fn extent(&self, [_, top, left]: [usize; 3]) -> [usize; 2] {
        let [_, height, width] = &self.window.axes;
        [(height.output - top).min(self.conv.tile), (width.output - left).min(self.conv.tile)]
    }

    #[cold]
    fn judge(&self, place @ [image, top, left]: [usize; 3]) -> Verdict {
        let ([rows, columns], side) = (self.extent(place), self.conv.tile);
        // A bit for each output in some rows and columns.
        let outputs = |rows: Range<usize>, columns: Range<usize>| {
            rows.fold(0, |set, row| set | ((1 << columns.end) - (1 << columns.start)) << (row * side))
        };
        let readers = |at: usize| at.saturating_sub(2)..side.min(at + 1);
        let pixels = (0..side + 2).flat_map(|y| (0..side + 2).map(move |x| (y, x))).filter_map(|(y, x)| {
            Some((self.input_pixel([image, top + y, left + x])?, outputs(readers(y), readers(x))))
        });
        judge(self.conv.isa, self.gains, pixels, outputs(0..rows, 0..columns))
    }

    /// The image of a tile, and its first row and column of outputs.
    fn place(&self, tile: usize) -> [usize; 3] {
        let [down, across] = self.conv.tiles(self.window);
        [tile / across / down, tile / across % down * self.conv.tile, tile % across * self.conv.tile]
    }

    /// # Safety
    /// A row of input channels must be writable at `row` in each of the planes, which are `plane_len` apart.
    unsafe fn transform_input<const N: usize>(&self, tile: usize, row: *mut f32, plane_len: usize) -> Verdict
    where
        Small: Points<N>,
    {
        const ZEROS: &[f32] = &[0.0; 16];
        let ([_, height, width], place @ [image, top, left], channels) =
            (&self.window.axes, self.place(tile), self.conv.inputs);
        let (top, left) = (top.wrapping_sub(height.pad_before), left.wrapping_sub(width.pad_before));
        let inside = |first: usize, step: usize, len: usize| first.wrapping_add(step) < len;
        let corner = (image * height.input).wrapping_add(top).wrapping_mul(width.input).wrapping_add(left);
        let corner = self.input.as_ptr().wrapping_add(corner.wrapping_mul(channels));
        // Each pixel's address, and a mask for its channel's offset that keeps the padding on the zeros.
        let mut pixels = [[(ZEROS.as_ptr(), 0); N]; N];
        for y in (0..N).filter(|&y| inside(top, y, height.input)) {
            for (x, pixel) in pixels[y].iter_mut().enumerate() {
                if inside(left, x, width.input) {
                    *pixel = (corner.wrapping_add((y * width.input + x) * channels), !0);
                }
            }
        }
        // Every window has one of the four pixels in the middle. Those of a tile that is cut short keep off the padding.
        let [[high, low], [first, last]] = self.extent(place).map(|len| [len.min(N / 2 - 1), len.min(N / 2)]);
        let probes = [pixels[high][first], pixels[high][last], pixels[low][first], pixels[low][last]];
        let is_sound = dispatch!(self.conv.isa, |s| {
            let (mut energy, mut probed) = (s.splat(0.0), [s.splat(0.0); 4]);
            for_vectors(
                s,
                channels,
                #[inline(always)]
                |channel, count| {
                    let mut squares = [s.splat(0.0); 2];
                    // SAFETY: `count` channels remain of each pixel, of each row and of the gains.
                    unsafe {
                        on_both_axes(
                            s,
                            #[inline(always)]
                            |values| Small::input(s, values),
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
            let mut least = f32::INFINITY;
            for energy in probed {
                least = least.min(s.sum_of_lanes(energy));
            }
            is_even(s.sum_of_lanes(energy), least)
        });
        if is_sound { SOUND } else { self.judge(place) }
    }

    /// # Safety
    /// A row of output channels must be readable at `row` in each plane, and nothing else may use the tile's outputs.
    unsafe fn transform_output<const N: usize>(&self, tile: usize, row: *const f32, plane_len: usize)
    where
        Small: Points<N>,
    {
        let ([_, height, width], [image, top, left], channels) =
            (&self.window.axes, self.place(tile), self.conv.outputs);
        let [rows, columns] = self.extent([image, top, left]);
        let (first, stride) =
            (((image * height.output + top) * width.output + left) * channels, width.output * channels);
        let (Epilogue { bias, residual, activation }, output) = (self.epilogue, self.output.as_ptr());
        let (bounds, afterwards) = activation.split();
        dispatch!(self.conv.isa, |s| for_vectors(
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
                    on_both_axes(
                        s,
                        #[inline(always)]
                        |values| Small::output(s, values),
                        #[inline(always)]
                        |y, x| s.load_some(row.add((y * N + x) * plane_len + channel), count),
                        N - 2,
                        #[inline(always)]
                        |y, sums: [_; N]| {
                            for (x, sum) in sums.into_iter().enumerate().take(N - 2) {
                                if y < rows && x < columns {
                                    let (at, mut sum) = (first + y * stride + x * channels + channel, s.add(sum, bias));
                                    if let Some(residual) = residual {
                                        sum = s.add(sum, s.load_some(residual.as_ptr().add(at), count));
                                    }
                                    s.store_some(output.add(at), count, clamp(s, sum, bounds));
                                }
                            }
                        },
                    );
                }
            }
        ));
        if let Some(activation) = afterwards {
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
