//! One block of tiles: transformed, multiplied, and transformed back.

use std::ops::Range;

use super::transforms::{Points, Small, on_both_axes};
use super::{Winograd, for_vectors, plane_len};
use crate::activation::{Block, clamp};
use crate::gemm::{self, Epilogue, Left, Packed};
use crate::isa::dispatch;
use crate::simd::Simd;
use crate::threads::{Disjoint, Team};
use crate::window::Window;

pub(super) struct Work<'a> {
    pub conv: Winograd,
    pub window: &'a Window,
    pub input: &'a [f32],
    pub packed: &'a [f32],
    pub epilogue: Epilogue<'a>,
    pub output: Disjoint<'a, f32>,
}

impl Work<'_> {
    pub fn block<const N: usize>(&self, team: Team, tiles: Range<usize>, scratch: &mut [f32])
    where
        Small: Points<N>,
    {
        let Winograd { isa, inputs, outputs, .. } = self.conv;
        let (count, matrix_len) = (tiles.len(), self.conv.matrix_len());
        let [input_plane, output_plane] = [inputs, outputs].map(|channels| plane_len(count, channels));
        let (transformed, products) = scratch[..self.conv.block_scratch_len(count)].split_at_mut(N * N * input_plane);

        let rows = Disjoint::new(transformed);
        // SAFETY: each tile has its own row in each of the planes, which `transformed` holds.
        team.for_each(count, &|row, _| unsafe {
            self.transform_input::<N>(tiles.start + row, rows.as_ptr().add(row * inputs), input_plane)
        });
        team.for_each_chunk(products, output_plane, &|start, product| {
            let plane = start / output_plane;
            let weights = Packed::new(isa, inputs, outputs, &self.packed[plane * matrix_len..][..matrix_len]);
            let left = Left::new(&transformed[plane * input_plane..], count, inputs, inputs);
            gemm::gemm(team.alone(), &left, &weights.continued(), &Epilogue::default(), product, outputs);
        });
        // SAFETY: likewise for `products`, and no two tiles share a pixel of the output.
        team.for_each(count, &|row, _| unsafe {
            self.transform_output::<N>(tiles.start + row, products.as_ptr().add(row * outputs), output_plane)
        });
    }

    /// The image of a tile, and its first row and column of outputs.
    fn place(&self, tile: usize) -> [usize; 3] {
        let [down, across] = self.conv.tiles(self.window);
        [tile / across / down, tile / across % down * self.conv.tile, tile % across * self.conv.tile]
    }

    /// # Safety
    /// A row of input channels must be writable at `row` in each of the planes, which are `plane_len` apart.
    unsafe fn transform_input<const N: usize>(&self, tile: usize, row: *mut f32, plane_len: usize)
    where
        Small: Points<N>,
    {
        const ZEROS: &[f32] = &[0.0; 16];
        let ([_, height, width], [image, top, left], channels) =
            (&self.window.axes, self.place(tile), self.conv.inputs);
        // Each pixel's address, and a mask for its channel's offset that keeps the padding on the zeros.
        let pixels: [[(*const f32, usize); N]; N] = std::array::from_fn(|y| {
            std::array::from_fn(|x| {
                match ((top + y).wrapping_sub(height.pad_before), (left + x).wrapping_sub(width.pad_before)) {
                    (y, x) if y < height.input && x < width.input => {
                        (self.input[((image * height.input + y) * width.input + x) * channels..].as_ptr(), !0)
                    }
                    _ => (ZEROS.as_ptr(), 0),
                }
            })
        });
        dispatch!(self.conv.isa, |s| for_vectors(
            s,
            channels,
            #[inline(always)]
            |channel, count| {
                // SAFETY: `count` channels remain of each pixel and each row.
                unsafe {
                    on_both_axes(
                        s,
                        #[inline(always)]
                        |values| Small::input(s, values),
                        #[inline(always)]
                        |y, x| s.load_some(pixels[y][x].0.add(channel & pixels[y][x].1), count),
                        N,
                        #[inline(always)]
                        |y, values: [_; N]| {
                            for (x, value) in values.into_iter().enumerate() {
                                s.store_some(row.add((y * N + x) * plane_len + channel), count, value);
                            }
                        },
                    );
                }
            }
        ));
    }

    /// # Safety
    /// A row of output channels must be readable at `row` in each plane, and nothing else may use the tile's outputs.
    unsafe fn transform_output<const N: usize>(&self, tile: usize, row: *const f32, plane_len: usize)
    where
        Small: Points<N>,
    {
        let ([_, height, width], [image, top, left], channels) =
            (&self.window.axes, self.place(tile), self.conv.outputs);
        let (rows, columns) = ((height.output - top).min(N - 2), (width.output - left).min(N - 2));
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
