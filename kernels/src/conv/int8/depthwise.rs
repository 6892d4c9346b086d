//! Depthwise convolution. The bytes under four taps are interleaved, so that one dot product sums them for each channel.
//!
//! Taps are read through a table of pointers, in which those in the padding point at one pixel of zero points. So the input
//! is not copied, and every window size, stride and border runs the same code.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::parameters::{Int8Convolution, Int8Operands};
use crate::conv::window::{Axis, Window};
use crate::gemm::int8::{Finisher, Int8Output, STAGE_ROWS, Stage, Staged};
use crate::quantize::linear::{Int8Slice, in_each_byte};
use crate::simd::{Bytes, I32, Int8Dot, Integers, MAX_BYTES, Simd, could_saturate, dispatch, with_int8_dot};
use crate::threads::ParallelContext;

/// The pointers of a table.
pub(super) const MAX_TAPS: usize = 512;
/// The products that a task sums, about.
const TASK_PRODUCTS: usize = 1 << 18;

/// The bytes of the weights. For each vector of channels and each four taps, they are four interleaved vectors.
fn weight_bytes(conv: &Int8Convolution) -> usize {
    conv.groups.next_multiple_of(4 * conv.isa.lanes()) * conv.taps.next_multiple_of(4)
}

/// The weights, the sum of each channel's, and a word that tells whether they could saturate.
pub(super) fn packed_bytes(conv: &Int8Convolution) -> usize {
    weight_bytes(conv) + 4 * (conv.groups + 1)
}

pub(super) fn pack(conv: &Int8Convolution, weights: Int8Slice, packed: &mut [u8]) {
    #[inline(always)]
    fn interleave<S: Bytes>(s: S, taps: usize, weight: impl Fn(usize, usize) -> u8, packed: &mut [u8]) {
        for (index, target) in packed.chunks_exact_mut(4 * S::BYTES).enumerate() {
            let (channel, tap) = (index / taps.div_ceil(4) * S::BYTES, index % taps.div_ceil(4) * 4);
            let mut vectors = [s.splat_i32(0); 4];
            for (vector, tap) in vectors.iter_mut().zip(tap..taps) {
                let bytes: [u8; MAX_BYTES] = std::array::from_fn(|at| weight(channel + at, tap));
                // SAFETY: no vector is longer.
                *vector = unsafe { s.load_bytes(bytes.as_ptr(), S::BYTES) };
            }
            for (target, vector) in target.chunks_exact_mut(S::BYTES).zip(s.interleave(vectors)) {
                // SAFETY: that is the length of the chunk.
                unsafe { s.store_bytes(target.as_mut_ptr(), S::BYTES, vector) }
            }
        }
    }
    let (taps, flip) = (conv.taps, weights.flip_to(true));
    let weight = |channel: usize, tap: usize| weights.bits.get(channel * taps + tap).map_or(0, |weight| weight ^ flip);
    let (packed, rest) = packed.split_at_mut(weight_bytes(conv));
    dispatch!(conv.isa, |s| interleave(s, taps, weight, packed));
    let (mark, sums) = cast_slice_mut::<_, i32>(rest).split_last_mut().expect("the size has room for it");
    *mark = could_saturate(cast_slice(packed)).into();
    for (channel, sum) in sums.iter_mut().enumerate() {
        *sum = (0..taps).map(|tap| i32::from(weight(channel, tap) as i8)).sum();
    }
}

#[derive(Clone, Copy)]
struct Depthwise<'a> {
    window: &'a Window,
    channels: usize,
    taps: usize,
    input: Int8Slice<'a>,
    /// A pixel of the input's zero point.
    padding: &'a [u8],
    weights: &'a [u8],
    finisher: &'a Finisher<'a>,
}

pub(super) fn run(
    conv: &Int8Convolution,
    parallel: ParallelContext,
    window: &Window,
    operands: &Int8Operands,
    (scratch, padding): (&mut [i32], &mut [u8]),
    output: Int8Output,
) {
    let (Int8Convolution { isa, groups: channels, taps, .. }, input) = (*conv, operands.input);
    let (weights, rest) = operands.packed.split_at(weight_bytes(conv));
    let (&mark, sums) = cast_slice::<_, i32>(rest).split_last().expect("the size has room for it");
    let (pixels, padding) = (window.output_pixels(), &mut padding[..channels]);
    padding.fill(operands.terms.lhs_zero);
    let finisher = &Finisher::new(isa, [pixels, taps], (input, &operands.terms), sums, output, scratch);
    let depthwise = Depthwise { window, channels, taps, input, padding, weights, finisher };
    let is_plain = !input.signed && finisher.negated_zeros.is_none() && (mark == 0 || !isa.int8_saturates());

    let tasks = (pixels * channels).saturating_mul(taps).div_ceil(TASK_PRODUCTS);
    let tasks = if tasks > 1 { tasks.next_multiple_of(parallel.threads()).min(pixels) } else { 1 };
    let task_pixels = pixels.div_ceil(tasks);
    parallel.for_each(pixels.div_ceil(task_pixels), &|task, _| {
        let own = task * task_pixels..pixels.min((task + 1) * task_pixels);
        with_int8_dot!(isa, |dot| match is_plain {
            true => dot.vectorize(
                #[inline(always)]
                || depthwise.run_task::<_, true>(dot, own)
            ),
            false => dot.vectorize(
                #[inline(always)]
                || depthwise.run_task::<_, false>(dot, own)
            ),
        })
    });
}

impl Depthwise<'_> {
    /// Without `PLAIN`, the input may be signed, and the weights may saturate and have zero points.
    #[inline(always)]
    fn run_task<D: Int8Dot, const PLAIN: bool>(&self, dot: D, pixels: Range<usize>) {
        let (lanes, bytes) = (D::Simd::LANES, D::Simd::BYTES);
        let (mut table, mut stage) = ([std::ptr::null(); MAX_TAPS], Stage::new());
        let most = STAGE_ROWS.min(MAX_TAPS / self.taps);
        let batch = pixels.len().div_ceil(pixels.len().div_ceil(most));
        for row in pixels.clone().step_by(batch) {
            let rows = batch.min(pixels.end - row);
            self.fill_table(row..row + rows, &mut table[..self.taps * rows]);
            for column in (0..self.channels).step_by(bytes) {
                let columns = bytes.min(self.channels - column);
                let block = Staged {
                    sums: stage.as_mut_ptr(),
                    width: columns.next_multiple_of(lanes),
                    row,
                    rows,
                    column,
                    columns,
                };
                let table = &table[..self.taps * rows];
                // SAFETY: the table points at whole pixels, and the block lies within the output. Its pixels are this
                // task's alone.
                unsafe {
                    // With constants, the loop over the taps is unrolled and no load is masked.
                    match (PLAIN, self.taps, columns == bytes) {
                        (true, 9, true) => self.sum_block::<D, PLAIN>(dot, 9, table, block, bytes),
                        (true, 9, false) => self.sum_block::<D, PLAIN>(dot, 9, table, block, columns),
                        _ => self.sum_block::<D, PLAIN>(dot, self.taps, table, block, columns),
                    }
                    self.finisher.finish(block);
                }
            }
        }
    }

    /// # Safety
    /// As for [`Depthwise::sums`], for each pixel of the block.
    #[inline(always)]
    unsafe fn sum_block<D: Int8Dot, const PLAIN: bool>(
        &self,
        dot: D,
        taps: usize,
        table: &[*const u8],
        block: Staged,
        columns: usize,
    ) {
        let (s, lanes, own) = (dot.simd(), D::Simd::LANES, *self);
        for pixel in 0..block.rows {
            // SAFETY: the caller's promise. A row's vectors past its width are written over by the next row, and the stage
            // has room for four after each.
            unsafe {
                let sums =
                    own.sums::<D, PLAIN>(dot, taps, (table.get_unchecked(pixel..), block.rows), block.column, columns);
                for (vector, sums) in sums.into_iter().enumerate() {
                    s.store_i32(block.sums.add(pixel * block.width + vector * lanes), lanes, sums);
                }
            }
        }
    }

    /// The sums of `count` channels from `first` on, for the pixel whose tap `i` is at `table[i × stride]`.
    ///
    /// # Safety
    /// The table must have those pointers, and the pixels those channels, which are at most a vector of bytes.
    #[inline(always)]
    unsafe fn sums<D: Int8Dot, const PLAIN: bool>(
        &self,
        dot: D,
        taps: usize,
        (table, stride): (&[*const u8], usize),
        first: usize,
        count: usize,
    ) -> [I32<D>; 4] {
        let (s, lanes) = (dot.simd(), D::Simd::LANES);
        let flip = if PLAIN { 0 } else { in_each_byte(self.input.flip_to(false)) };
        let negated_zeros = self.finisher.negated_zeros.filter(|_| !PLAIN);
        let (mut sums, mut input_sums) = ([s.splat_i32(0); 4], [s.splat_i32(D::UNSIGNED_OFFSET * taps as i32); 4]);
        // SAFETY: the caller's promise; the weights are padded to whole vectors and to four taps.
        unsafe {
            let mut weights = self.weights.as_ptr().add(first * taps.next_multiple_of(4)).cast::<i32>();
            for quad in 0..taps.div_ceil(4) {
                let (tap, mut values) = (4 * quad, [s.splat_i32(0); 4]);
                for (at, values) in values.iter_mut().enumerate() {
                    // Taps past the last have weights of 0, so any values will do.
                    let pixel = table.get_unchecked((tap + at).min(taps - 1) * stride);
                    *values = s.xor_i32(s.load_bytes(pixel.add(first), count), flip);
                }
                let ones = s.splat_i32(0x0101_0101 >> (8 * (4 - (taps - tap).min(4))));
                for (vector, values) in s.interleave(values).into_iter().enumerate() {
                    let own = s.load_i32(weights.add(vector * lanes), lanes);
                    sums[vector] = if PLAIN {
                        dot.dot(values, own, sums[vector])
                    } else {
                        dot.exact_dot(values, own, sums[vector])
                    };
                    if negated_zeros.is_some() {
                        input_sums[vector] = dot.dot(values, ones, input_sums[vector]);
                    }
                }
                weights = weights.add(4 * lanes);
            }
            let mut sums = s.sort_interleaved(sums);
            if let Some(factors) = negated_zeros {
                for (vector, input_sums) in s.sort_interleaved(input_sums).into_iter().enumerate() {
                    let factors = s.load_i32(factors.as_ptr().add(first + vector * lanes), lanes);
                    sums[vector] = s.add_i32(sums[vector], s.mul_i32(input_sums, factors));
                }
            }
            sums
        }
    }

    /// Sets `table[tap × pixels.len() + i]` to the input pixel under that tap of the window of output pixel `i`.
    #[inline(always)]
    fn fill_table(&self, pixels: Range<usize>, table: &mut [*const u8]) {
        let [depth, height, width] = &self.window.axes;
        let input_index = |axis: &Axis, position: usize, tap: usize| {
            (position * axis.stride + tap * axis.dilation)
                .checked_sub(axis.pad_before)
                .filter(|&index| index < axis.input)
        };
        let (padding, mut done) = (self.padding.as_ptr(), 0);
        while done < pixels.len() {
            let (line, x) = ((pixels.start + done) / width.output, (pixels.start + done) % width.output);
            let (plane, y, count) =
                (line / height.output, line % height.output, (width.output - x).min(pixels.len() - done));
            let (image, z) = (plane / depth.output, plane % depth.output);
            let mut entries = table.chunks_exact_mut(pixels.len());
            for tap_z in 0..depth.kernel {
                for tap_y in 0..height.kernel {
                    let line = input_index(depth, z, tap_z).zip(input_index(height, y, tap_y));
                    let first = line.map_or(0, |(z, y)| ((image * depth.input + z) * height.input + y) * width.input);
                    let (start, len) =
                        (self.input.bits[first * self.channels..].as_ptr(), line.map_or(0, |_| width.input));
                    for (tap_x, entries) in entries.by_ref().take(width.kernel).enumerate() {
                        // In the padding before the line, it wraps around and so is too large too.
                        let mut index = (x * width.stride + tap_x * width.dilation).wrapping_sub(width.pad_before);
                        let mut pixel = start.wrapping_add(index.wrapping_mul(self.channels));
                        for entry in &mut entries[done..][..count] {
                            *entry = if index < len { pixel } else { padding };
                            index = index.wrapping_add(width.stride);
                            pixel = pixel.wrapping_add(width.stride.wrapping_mul(self.channels));
                        }
                    }
                }
            }
            done += count;
        }
    }
}
