//! Max and average pooling of 8-bit images.

use crate::conv::window::Window;
use crate::quantize::linear::{Int8Slice, Quantization, in_each_byte};
use crate::simd::{Bytes, Isa, MAX_BYTES, dispatch};
use crate::threads::{CancellationCheck, ParallelContext};

/// The input values that a task reads, about.
const TASK_VALUES: usize = 1 << 17;
/// The taps that are summed as integers before the sum goes on in floats, so that it cannot overflow.
const INTEGER_TAPS: usize = 1 << 16;

/// Where the means go.
pub enum Means<'a> {
    /// As they are.
    Floats(&'a mut [f32]),
    /// Quantized.
    Quantized(Quantization, &'a mut [u8]),
}

/// Channels-last images, and the window that slides over them.
#[derive(Clone, Copy)]
pub struct Int8Pool<'a> {
    #[allow(missing_docs)]
    pub isa: Isa,
    #[allow(missing_docs)]
    pub window: &'a Window,
    #[allow(missing_docs)]
    pub channels: usize,
}

/// The taps of one window that fall on the input.
struct Taps {
    /// The offset of the first.
    first: usize,
    /// For each axis.
    counts: [usize; 3],
    strides: [usize; 3],
    /// With those in the padding.
    padded_count: usize,
}

impl Taps {
    /// Calls `visit` with the offset of each.
    #[inline(always)]
    fn for_each(&self, check: &mut CancellationCheck, mut visit: impl FnMut(usize)) {
        for z in 0..self.counts[0] {
            for y in 0..self.counts[1] {
                if !check.should_continue(self.counts[2] + 1) {
                    return;
                }
                for x in 0..self.counts[2] {
                    visit(self.first + z * self.strides[0] + y * self.strides[1] + x * self.strides[2]);
                }
            }
        }
    }
}

impl Int8Pool<'_> {
    /// The output has the input's type. A window that has only padding gives the least value.
    pub fn max(self, parallel: ParallelContext, input: Int8Slice, output: &mut [u8]) {
        let flip = in_each_byte(input.flip_to(false));
        self.for_each_line(parallel, input.bits, output, &|line, output| {
            let mut check = parallel.cancellation_check();
            dispatch!(self.isa, |s| self.for_each_pixel(
                line,
                output,
                #[inline(always)]
                |taps, pixel| { max_of_pixel(s, taps, &mut check, (input.bits, flip), pixel) }
            ))
        });
    }

    /// The mean of the dequantized input. With `counts_padding`, the padding counts as zeros.
    pub fn average(self, parallel: ParallelContext, input: (&[u8], Quantization), counts_padding: bool, output: Means) {
        match output {
            Means::Floats(output) => {
                self.average_into(parallel, input, counts_padding, output, |means, to| to.copy_from_slice(means))
            }
            Means::Quantized(to, output) => {
                self.average_into(parallel, input, counts_padding, output, |means, bytes| {
                    to.quantize(self.isa, means, bytes)
                });
            }
        }
    }

    fn average_into<T: Send>(
        self,
        parallel: ParallelContext,
        input: (&[u8], Quantization),
        counts_padding: bool,
        output: &mut [T],
        store: impl Fn(&[f32], &mut [T]) + Sync,
    ) {
        self.for_each_line(parallel, input.0, output, &|line, output| {
            let mut check = parallel.cancellation_check();
            dispatch!(self.isa, |s| self.for_each_pixel(
                line,
                output,
                #[inline(always)]
                |taps, pixel| {
                    let divisor = if counts_padding { taps.padded_count } else { taps.counts.iter().product() };
                    for (part, first) in pixel.chunks_mut(MAX_BYTES).zip((0..).step_by(MAX_BYTES)) {
                        let mut means = [0.0; MAX_BYTES];
                        let means = &mut means[..part.len()];
                        set_means(s, taps, &mut check, (&input.0[first.min(input.0.len())..], input.1), divisor, means);
                        store(means, part);
                    }
                }
            ))
        });
    }

    /// Calls `task(line, output)` for each line of the output.
    fn for_each_line<T: Send>(
        self,
        parallel: ParallelContext,
        input: &[u8],
        output: &mut [T],
        task: &(dyn Fn(usize, &mut [T]) + Sync),
    ) {
        assert_eq!(input.len(), self.window.input_pixels() * self.channels);
        assert_eq!(output.len(), self.window.output_pixels() * self.channels);
        let line_len = (self.window.axes[2].output * self.channels).max(1);
        let lines = TASK_VALUES.div_ceil(line_len.saturating_mul(self.window.taps()).max(1));
        parallel.for_each_chunk(output, lines * line_len, &|start, lines| {
            lines.chunks_exact_mut(line_len).zip(start / line_len..).for_each(|(output, line)| task(line, output));
        });
    }

    #[inline(always)]
    fn for_each_pixel<T>(self, line: usize, output: &mut [T], mut visit: impl FnMut(&Taps, &mut [T])) {
        let [depth, height, width] = &self.window.axes;
        let (plane, y) = (line / height.output, line % height.output);
        let (image, z) = (plane / depth.output, plane % depth.output);
        let (along_z, along_y) = (depth.taps_on_input(z), height.taps_on_input(y));
        let steps = [height.input * width.input * self.channels, width.input * self.channels, self.channels];
        let strides = [0, 1, 2].map(|axis| self.window.axes[axis].dilation.wrapping_mul(steps[axis]));
        let padded_lines = depth.taps_on_padded(z) * height.taps_on_padded(y);
        for (x, pixel) in output.chunks_exact_mut(self.channels).enumerate() {
            let along_x = width.taps_on_input(x);
            let mut taps =
                Taps { first: 0, counts: [0; 3], strides, padded_count: padded_lines * width.taps_on_padded(x) };
            if !(along_z.is_empty() || along_y.is_empty() || along_x.is_empty()) {
                taps.counts = [along_z.len(), along_y.len(), along_x.len()];
                taps.first = (image * depth.input + depth.input_index(z, along_z.start)) * steps[0]
                    + height.input_index(y, along_y.start) * steps[1]
                    + width.input_index(x, along_x.start) * steps[2];
            }
            visit(&taps, pixel);
        }
    }
}

#[inline(always)]
fn max_of_pixel<S: Bytes>(
    s: S,
    taps: &Taps,
    check: &mut CancellationCheck,
    (input, flip): (&[u8], u32),
    pixel: &mut [u8],
) {
    for (part, first) in pixel.chunks_mut(S::BYTES).zip((0..).step_by(S::BYTES)) {
        let mut max = s.splat_i32(0);
        // SAFETY: each tap is at a pixel of the input, which has these channels.
        unsafe {
            taps.for_each(
                check,
                #[inline(always)]
                |at| {
                    max = s.max_u8(max, s.xor_i32(s.load_bytes(input.as_ptr().add(at + first), part.len()), flip));
                },
            );
            s.store_bytes(part.as_mut_ptr(), part.len(), s.xor_i32(max, flip));
        }
    }
}

/// `input` starts at the first of the channels that `means` has.
#[inline(always)]
fn set_means<S: Bytes>(
    s: S,
    taps: &Taps,
    check: &mut CancellationCheck,
    (input, quantization): (&[u8], Quantization),
    divisor: usize,
    means: &mut [f32],
) {
    let (flip, zero) = (quantization.flip().into(), quantization.unsigned_zero());
    for (part, first) in means.chunks_mut(S::LANES).zip((0..).step_by(S::LANES)) {
        let (mut total, mut sum, mut count) = (s.splat(0.0), s.splat_i32(0), 0);
        let centred = std::convert::identity(
            #[inline(always)]
            |sum, count: usize| s.i32_to_f32(s.add_i32(sum, s.splat_i32(-zero * count as i32))),
        );
        taps.for_each(
            check,
            #[inline(always)]
            |at| {
                // SAFETY: each tap is at a pixel of the input, which has these channels.
                sum = s.add_i32(
                    sum,
                    s.xor_i32(unsafe { s.load_widened(input.as_ptr().add(at + first), part.len()) }, flip),
                );
                count += 1;
                if count == INTEGER_TAPS {
                    (total, sum, count) = (s.add(total, centred(sum, count)), s.splat_i32(0), 0);
                }
            },
        );
        let total = s.mul(s.add(total, centred(sum, count)), s.splat(quantization.scale));
        s.write(part, s.div(total, s.splat(divisor.max(1) as f32)));
    }
}
