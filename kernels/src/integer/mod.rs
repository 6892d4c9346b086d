//! Exact products of matrices of bytes, and weights of a few bits.
//!
//! The processor multiplies unsigned bytes by signed ones, so a factor of the other kind is moved by
//! 128, and its zero point with it. Zero points are taken off afterwards, by the sums of rows and
//! columns. Sums wrap around at 32 bits, and nothing saturates: without VNNI, the rare rows of
//! weights that could are multiplied in two halves.

pub mod blocks;
pub mod quantize;
mod weights;

pub use weights::Weights;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::gemm::{self, Epilogue, Integers, Left};
use crate::isa::dispatch;
use crate::threads::ParallelContext;

/// The words of the left factor that a task copies, about.
const COPY_TASK: usize = 1 << 14;

/// Bytes that are read as `u8` or as `i8`.
#[derive(Clone, Copy)]
pub struct Bytes<'a> {
    /// Their bits.
    pub bits: &'a [u8],
    /// Whether they are `i8`.
    pub signed: bool,
}

/// What turns a byte of one kind into one of the other.
fn flip(needed: bool) -> u8 {
    if needed { 0x80 } else { 0 }
}

impl Weights {
    /// The scratch memory that a product of so many rows takes.
    pub fn scratch_len(&self, rows: usize) -> usize {
        rows.saturating_mul(self.words() + 1).saturating_add(3 * self.columns)
    }
}

/// `(left - left_zero) × (right - right_zeros) + bias`.
#[derive(Clone, Copy)]
pub struct Product<'a> {
    /// Those of `left`.
    pub rows: usize,
    /// Row-major.
    pub left: Bytes<'a>,
    /// Of the kind of `left`.
    pub left_zero: u8,
    /// The sizes of `right`.
    pub weights: Weights,
    /// What [`Weights::pack`] made.
    pub right: &'a [f32],
    /// One for each column, or one for all; of the kind that was packed.
    pub right_zeros: Bytes<'a>,
    /// One for each column, or one for all.
    pub bias: &'a [i32],
}

/// Fills `values` from a list of one for each, or one for all.
#[inline(always)]
fn spread<T: Copy, U: Copy>(list: &[T], values: &mut [U], convert: impl Fn(T) -> U) {
    match *list {
        [only] => values.fill(convert(only)),
        _ => list[..values.len()].iter().zip(values).for_each(|(&item, value)| *value = convert(item)),
    }
}

impl Product<'_> {
    /// Sets the row-major `output` to the product.
    pub fn exact(&self, parallel: ParallelContext, scratch: &mut [i32], output: &mut [i32]) {
        self.run(parallel, None, &Epilogue::default(), scratch, cast_slice_mut(output));
    }

    /// Sets it to `epilogue(product × factors)`. There is a factor for each column, or one for all.
    pub fn scaled(
        &self,
        parallel: ParallelContext,
        factors: &[f32],
        epilogue: &Epilogue,
        scratch: &mut [i32],
        output: &mut [f32],
    ) {
        self.run(parallel, Some(factors), epilogue, scratch, output);
    }

    /// The left factor as words of unsigned bytes: itself if it is that already, or else a copy.
    fn left_words<'a>(&'a self, parallel: ParallelContext, copy: &'a mut [i32]) -> &'a [f32] {
        let (Weights { isa, depth, .. }, words, flip) = (self.weights, self.weights.words(), flip(self.left.signed));
        if let (Ok(words), 0, 0) = (bytemuck::try_cast_slice(self.left.bits), depth % 4, flip) {
            return words;
        }
        parallel.for_each_chunk(copy, COPY_TASK.next_multiple_of(words.max(1)), &|start, rows| {
            dispatch!(isa, |_s| for (row, at) in rows.chunks_exact_mut(words).zip(start / words..) {
                row[words - 1] = 0;
                let bytes = cast_slice_mut::<_, u8>(row).iter_mut();
                bytes.zip(&self.left.bits[at * depth..][..depth]).for_each(|(to, byte)| *to = byte ^ flip);
            })
        });
        cast_slice(copy)
    }

    fn run(
        &self,
        parallel: ParallelContext,
        factors: Option<&[f32]>,
        epilogue: &Epilogue,
        scratch: &mut [i32],
        output: &mut [f32],
    ) {
        let (Weights { isa, depth, columns }, rows, words) = (self.weights, self.rows, self.weights.words());
        assert!(self.left.bits.len() == rows * depth && Some(output.len()) == rows.checked_mul(columns));
        let (copy, rest) = scratch[..self.weights.scratch_len(rows)].split_at_mut(rows * words);
        let (row_sums, rest) = rest.split_at_mut(rows);
        let (offsets, rest) = rest.split_at_mut(columns);
        let (minus_zeros, all_factors) = rest.split_at_mut(columns);
        let (left, (right, column_sums, large)) = (self.left_words(parallel, copy), self.weights.parts(self.right));

        let (left_zero, right_flip) =
            (i32::from(self.left_zero ^ flip(self.left.signed)), flip(!self.right_zeros.signed));
        let corrected = self.right_zeros.bits.iter().any(|&zero| zero != right_flip);
        dispatch!(isa, |_s| {
            spread(self.bias, offsets, |term| term);
            spread(self.right_zeros.bits, minus_zeros, |zero| -i32::from((zero ^ right_flip) as i8));
            spread(factors.unwrap_or(&[1.0]), cast_slice_mut(all_factors), |factor| factor);
            for ((offset, sum), minus_zero) in offsets.iter_mut().zip(column_sums).zip(&*minus_zeros) {
                let centred_sum = sum.wrapping_add(minus_zero.wrapping_mul(depth as i32));
                *offset = offset.wrapping_sub(left_zero.wrapping_mul(centred_sum));
            }
        });
        if corrected {
            parallel.for_each_chunk(row_sums, COPY_TASK / words.max(1), &|start, sums| {
                dispatch!(isa, |_s| for (sum, row) in sums.iter_mut().zip(start..) {
                    let bytes = cast_slice::<_, u8>(&left[row * words..][..words]);
                    *sum = bytes.iter().fold(0, |sum, &byte| sum.wrapping_add(byte.into()));
                })
            });
        }
        let integers = Integers {
            large,
            offsets: cast_slice(offsets),
            corrections: corrected.then(|| (cast_slice(row_sums), cast_slice(minus_zeros))),
            factors: factors.map(|_| cast_slice(all_factors)),
        };
        gemm::multiply(
            parallel,
            (&Left::new(left, rows, words, words), &right),
            Some(&integers),
            epilogue,
            output,
            columns,
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::isa::Isa;
    use crate::testing::{bytes, noise};
    use crate::threads::ThreadPool;

    fn check(sizes @ [rows, depth, columns]: [usize; 3], [a, b, zeros]: [&[u8]; 3], a_zero: u8) {
        let (pool, bias): (_, Vec<i32>) = (ThreadPool::new(2).unwrap(), (-9..).take(columns).collect());
        for [a_signed, b_signed] in [[false, true], [false, false], [true, true], [true, false]] {
            let value = |byte: u8, signed| if signed { i64::from(byte as i8) } else { i64::from(byte) };
            let plain = |at: usize| {
                let (row, column) = (at / columns, at % columns);
                let left = |k: usize| value(a[row * depth + k], a_signed) - value(a_zero, a_signed);
                let right =
                    |k: usize| value(b[k * columns + column], b_signed) - value(zeros[column % zeros.len()], b_signed);
                (0..depth).fold(i64::from(bias[column]), |sum, k| sum + left(k) * right(k)) as i32
            };
            let expected: Vec<i32> = (0..rows * columns).map(plain).collect();
            let (left, right_zeros) = (Bytes { bits: a, signed: a_signed }, Bytes { bits: zeros, signed: b_signed });
            for isa in Isa::available() {
                let (parallel, weights) = (ParallelContext::new(&pool), Weights { isa, depth, columns });
                let mut right = vec![7.0; weights.packed_len()];
                weights.pack(parallel, Bytes { bits: b, signed: b_signed }, &mut right);
                let product =
                    Product { rows, left, left_zero: a_zero, weights, right: &right, right_zeros, bias: &bias };
                let (mut sums, mut floats) = (vec![7; expected.len()], vec![7.0; expected.len()]);
                let (mut scratch, terms) = (vec![7; weights.scratch_len(rows)], noise(columns, 4));
                product.exact(parallel, &mut scratch, &mut sums);
                assert!(sums == expected, "{isa:?} {sizes:?} {a_signed} {b_signed}");
                product.scaled(
                    parallel,
                    &[0.3],
                    &Epilogue { bias: Some(&terms), ..Epilogue::default() },
                    &mut scratch,
                    &mut floats,
                );
                assert!((0..sums.len()).all(|at| floats[at] == sums[at] as f32 * 0.3 + terms[at % columns]));
            }
        }
    }

    #[test]
    fn products_are_those_of_a_plain_loop() {
        let tails = (1..70).map(|columns| [1 + columns % 7, columns % 9, columns]);
        for sizes @ [rows, depth, columns] in tails.chain([[4, 8, 64], [7, 13, 65], [70, 67, 130], [200, 2052, 33]]) {
            for zeros in [1, columns] {
                check(sizes, [&bytes(rows * depth, 1), &bytes(depth * columns, 2), &bytes(zeros, 3)], 201);
            }
        }
    }

    #[test]
    fn pairs_on_either_side_of_saturation_are_exact() {
        for pair in [[64, 64], [64, 65], [-64, -64], [-65, -64], [-128, 127], [-128, -1], [127, 2]] {
            let mut weights = [1; 24];
            weights[14..16].copy_from_slice(&pair.map(|weight: i8| weight as u8));
            check([2, 24, 1], [&[0xff; 48], &weights, &[0]], 0);
        }
    }

    #[test]
    fn extremes_do_not_saturate_and_long_sums_wrap() {
        for (a, b) in [(0xff, 0x7f), (0xff, 0x80), (0x80, 0x80), (0xff, 0xff), (0x7f, 0x00)] {
            check([5, 9, 2], [&[a; 45], &[b; 18], &[!b]], !a);
        }
        check([1, 70_000, 1], [&[0xff; 70_000], &[0x80; 70_000], &[0]], 0);
    }
}
