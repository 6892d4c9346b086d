//! The exact GEMM of 8-bit integers.
//!
//! Processors multiply unsigned values by signed ones, so an operand of the other kind is moved by 128, and its zero point
//! with it. Zero points are taken off afterwards, through the sums of rows and of columns. Sums wrap around at 32 bits.

mod select;
#[cfg(test)]
mod tests;
mod weights;

use bytemuck::{cast_slice, cast_slice_mut};
use select::with_int8_kernel;
pub use weights::Int8Layout;

use super::driver::Gemm;
use super::epilogue::Epilogue;
use super::lhs::Lhs;
pub use super::microkernel::Int8Slice;
use super::microkernel::Int8Terms;
use crate::simd::dispatch;
use crate::threads::ParallelContext;

/// The groups of four LHS values that a task copies or sums, about.
const TASK_GROUPS: usize = 1 << 14;

/// `(lhs - lhs_zero) × (rhs - rhs_zeros) + bias`.
#[derive(Clone, Copy)]
pub struct Int8Gemm<'a> {
    /// The rows of `lhs`.
    pub m: usize,
    /// Row-major.
    pub lhs: Int8Slice<'a>,
    /// Signed if `lhs` is.
    pub lhs_zero: u8,
    /// The sizes of `rhs`.
    pub layout: Int8Layout,
    /// What [`Int8Layout::pack`] made.
    pub rhs: &'a [u8],
    /// One for each column, or one for all. Signed if the weights were.
    pub rhs_zeros: Int8Slice<'a>,
    /// One for each column, or one for all.
    pub bias: &'a [i32],
}

impl Int8Layout {
    /// The scratch memory that a GEMM of `m` rows takes.
    pub fn scratch_len(&self, m: usize) -> usize {
        m.saturating_mul(self.k.div_ceil(4) + 1).saturating_add(3 * self.n)
    }
}

impl Int8Gemm<'_> {
    /// Sets the row-major `output` to the integer sums.
    pub fn to_i32(&self, parallel: ParallelContext, scratch: &mut [i32], output: &mut [i32]) {
        self.run(parallel, None, &Epilogue::default(), scratch, output);
    }

    /// Sets it to `epilogue(sums × scales)`. There is a scale for each column, or one for all.
    pub fn to_f32(
        &self,
        parallel: ParallelContext,
        scales: &[f32],
        epilogue: &Epilogue,
        scratch: &mut [i32],
        output: &mut [f32],
    ) {
        // Until the last block of K, the output holds integer sums.
        self.run(parallel, Some(scales), epilogue, scratch, cast_slice_mut(output));
    }

    fn run(
        &self,
        parallel: ParallelContext,
        scales: Option<&[f32]>,
        epilogue: &Epilogue,
        scratch: &mut [i32],
        output: &mut [i32],
    ) {
        let (Int8Layout { isa, k, n }, m, groups) = (self.layout, self.m, self.layout.k.div_ceil(4));
        assert!(self.lhs.bits.len() == m * k && Some(output.len()) == m.checked_mul(n));
        let mut scratch = &mut scratch[..self.layout.scratch_len(m)];
        let [lhs_copy, row_sums, offsets, negated_zeros, all_scales] =
            [m * groups, m, n, n, n].map(|len| scratch.split_off_mut(..len).expect("the scratch is their sum"));
        let (lhs, (panels, column_sums)) =
            (self.unsigned_lhs(parallel, cast_slice_mut(lhs_copy)), self.layout.split(self.rhs));

        self.set_column_terms(column_sums, offsets, negated_zeros);
        broadcast(scales.unwrap_or(&[1.0]), cast_slice_mut(all_scales), |scale| scale);
        let has_rhs_zeros = self.rhs_zeros.bits.iter().any(|&zero| zero != self.rhs_zeros.flip_to(true));
        if has_rhs_zeros {
            self.sum_rows(parallel, lhs, row_sums);
        }
        let terms = Int8Terms {
            offsets,
            corrections: has_rhs_zeros.then_some((row_sums, negated_zeros)),
            scales: scales.map(|_| cast_slice(all_scales)),
        };
        let lhs = Lhs::new(lhs, m, groups, groups);
        if let Some(gemm) = Gemm::new(isa, parallel, &lhs, [k, n], epilogue, output, n) {
            // SAFETY: the terms were made for `m` rows and `n` columns, and an epilogue comes only with scales.
            with_int8_kernel!(isa, |kernel| unsafe { gemm.run(kernel, panels, &terms) });
        }
    }

    /// The LHS as unsigned groups of four: itself if it is that already, or else a copy.
    fn unsigned_lhs<'a>(&'a self, parallel: ParallelContext, copy: &'a mut [[u8; 4]]) -> &'a [[u8; 4]] {
        let (Int8Layout { isa, k, .. }, flip) = (self.layout, self.lhs.flip_to(false));
        if k.is_multiple_of(4) && flip == 0 {
            return self.lhs.bits.as_chunks().0;
        }
        let groups = k.div_ceil(4);
        parallel.for_each_chunk(copy, TASK_GROUPS.next_multiple_of(groups.max(1)), &|start, rows| {
            dispatch!(isa, |_s| for (row, at) in rows.chunks_exact_mut(groups).zip(start / groups..) {
                row[groups - 1] = [0; 4];
                row.as_flattened_mut()
                    .iter_mut()
                    .zip(&self.lhs.bits[at * k..][..k])
                    .for_each(|(to, byte)| *to = byte ^ flip);
            })
        });
        copy
    }

    /// Sets what is added to each column, and the factor of each row's sum.
    fn set_column_terms(&self, column_sums: &[i32], offsets: &mut [i32], negated_zeros: &mut [i32]) {
        let (lhs_zero, rhs_flip) = (i32::from(self.lhs_zero ^ self.lhs.flip_to(false)), self.rhs_zeros.flip_to(true));
        dispatch!(self.layout.isa, |_s| {
            broadcast(self.bias, offsets, |term| term);
            broadcast(self.rhs_zeros.bits, negated_zeros, |zero| -i32::from((zero ^ rhs_flip) as i8));
            for ((offset, sum), negated_zero) in offsets.iter_mut().zip(column_sums).zip(&*negated_zeros) {
                let centred_sum = sum.wrapping_add(negated_zero.wrapping_mul(self.layout.k as i32));
                *offset = offset.wrapping_sub(lhs_zero.wrapping_mul(centred_sum));
            }
        });
    }

    fn sum_rows(&self, parallel: ParallelContext, lhs: &[[u8; 4]], sums: &mut [i32]) {
        let groups = self.layout.k.div_ceil(4);
        parallel.for_each_chunk(sums, TASK_GROUPS / groups.max(1), &|start, sums| {
            dispatch!(self.layout.isa, |_s| for (sum, row) in sums.iter_mut().zip(start..) {
                *sum = lhs[row * groups..][..groups]
                    .as_flattened()
                    .iter()
                    .fold(0, |sum, &value| sum.wrapping_add(value.into()));
            })
        });
    }
}

/// Fills `values` from a list of one for each, or one for all.
#[inline(always)]
fn broadcast<T: Copy, U: Copy>(list: &[T], values: &mut [U], convert: impl Fn(T) -> U) {
    match *list {
        [only] => values.fill(convert(only)),
        _ => list[..values.len()].iter().zip(values).for_each(|(&item, value)| *value = convert(item)),
    }
}
