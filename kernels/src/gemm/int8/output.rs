//! What becomes of exact integer sums: zero points are taken off, and they are stored as integers, floats or 8-bit values.
//!
//! Processors multiply unsigned values by signed ones, so an operand of the other kind is moved by 128, and its zero point
//! with it. Zero points are taken off afterwards, through the sums of rows and of columns. Sums wrap around at 32 bits.

use bytemuck::cast_slice_mut;

use super::requantize::{Requantization, Requantizer};
use super::stage::Staged;
use crate::gemm::epilogue::Epilogue;
use crate::quantize::linear::Int8Slice;
use crate::simd::{Bytes, Int8Dot, Isa, MAX_BYTES, dispatch, with_int8_dot};
use crate::threads::Disjoint;

/// The rest of `(lhs - lhs_zero) × (rhs - rhs_zeros) + bias`.
#[derive(Clone, Copy)]
pub struct Int8Terms<'a> {
    /// Signed if the LHS is.
    pub lhs_zero: u8,
    /// One for each column, or one for all. Signed if the weights were.
    pub rhs_zeros: Int8Slice<'a>,
    /// One for each column, or one for all.
    pub bias: &'a [i32],
}

impl Int8Terms<'_> {
    /// Whether the weights' zero points are all 0, once the weights are signed.
    pub fn is_symmetric(&self) -> bool {
        self.rhs_zeros.bits.iter().fold(0, |any, zero| any | zero ^ self.rhs_zeros.flip_to(true)) == 0
    }
}

/// The row-major output. There is a scale for each column, or one for all.
pub enum Int8Output<'a> {
    /// The sums.
    Sums(&'a mut [i32]),
    /// `epilogue(sums × scales)`.
    #[allow(missing_docs)]
    Floats { scales: &'a [f32], epilogue: Epilogue<'a>, output: &'a mut [f32] },
    /// The same, quantized.
    #[allow(missing_docs)]
    Quantized { scales: &'a [f32], epilogue: Epilogue<'a>, requantization: Requantization<'a>, output: &'a mut [u8] },
}

impl Int8Output<'_> {
    /// The scratch memory that `n` columns take, in `i32`s.
    pub fn scratch_len(n: usize) -> usize {
        n.saturating_add(MAX_BYTES).saturating_mul(4)
    }
}

/// Turns blocks of sums into the output. Each list has a term for each column, and can be read in whole vectors.
pub(crate) struct Finisher<'a> {
    isa: Isa,
    n: usize,
    offsets: &'a [i32],
    /// The factors of the sums of the LHS rows, unless they are all 0.
    pub negated_zeros: Option<&'a [i32]>,
    scales: &'a [f32],
    bias: &'a [f32],
    target: Target<'a>,
}

enum Target<'a> {
    Sums(Disjoint<'a, i32>),
    Floats(Epilogue<'a>, Disjoint<'a, f32>),
    /// In one pass: the scales and the bias have been divided by the output's scale.
    Quantized(Requantizer<'a>, Disjoint<'a, u8>),
    /// In two passes, for an epilogue that needs the floats themselves. Their scale's reciprocal comes third.
    FloatsQuantized(Epilogue<'a>, Requantizer<'a>, f32, Disjoint<'a, u8>),
}

impl<'a> Finisher<'a> {
    /// For `m` rows of sums of `k` products. There is a sum of the signed weights for each column.
    pub fn new(
        isa: Isa,
        [m, k]: [usize; 2],
        (lhs, terms): (Int8Slice, &Int8Terms),
        column_sums: &[i32],
        output: Int8Output<'a>,
        scratch: &'a mut [i32],
    ) -> Self {
        let (n, len) = (column_sums.len(), m * column_sums.len());
        let mut lists = scratch[..Int8Output::scratch_len(n)].chunks_exact_mut(n + MAX_BYTES);
        let [offsets, negated_zeros, scales, bias] = std::array::from_fn(|_| lists.next().expect("there are four"));
        let (scales, bias): (&mut [f32], &mut [f32]) = (cast_slice_mut(scales), cast_slice_mut(bias));
        // Lanes past the last column are never stored, but must not be slow subnormals.
        scales[n..].fill(0.0);
        bias[n..].fill(0.0);
        let lhs_zero = i32::from(terms.lhs_zero ^ lhs.flip_to(false));
        set_offsets(isa, k, (lhs_zero, terms), column_sums, &mut offsets[..n], &mut negated_zeros[..n]);
        let set = |list: &mut [f32], values: &[f32], factor: f32| {
            dispatch!(isa, |_s| broadcast(values, &mut list[..n], |value| value * factor));
        };
        let target = match output {
            Int8Output::Sums(output) => {
                assert_eq!(output.len(), len);
                Target::Sums(Disjoint::new(output))
            }
            Int8Output::Floats { scales: given, epilogue, output } => {
                assert!(output.len() == len && epilogue.covers(n, len));
                set(scales, given, 1.0);
                Target::Floats(epilogue, Disjoint::new(output))
            }
            Int8Output::Quantized { scales: given, epilogue, requantization, output } => {
                assert!(output.len() == len && epilogue.covers(n, len));
                assert!(requantization.addend.is_none_or(|(_, values)| values.len() == len));
                let ((bounds, function), inverse) = (epilogue.activation.split(), 1.0 / requantization.to.scale);
                let (requantizer, output) = (Requantizer::new(requantization, bounds), Disjoint::new(output));
                if function.is_some() || epilogue.residual.is_some() {
                    set(scales, given, 1.0);
                    Target::FloatsQuantized(epilogue, requantizer, inverse, output)
                } else {
                    set(scales, given, inverse);
                    set(bias, epilogue.bias.unwrap_or(&[0.0]), inverse);
                    Target::Quantized(requantizer, output)
                }
            }
        };
        let negated_zeros = (!terms.is_symmetric()).then_some(&*negated_zeros);
        Finisher { isa, n, offsets, negated_zeros, scales, bias, target }
    }

    /// Takes off the weights' zero points, given the sum of each LHS row of the block.
    ///
    /// # Safety
    /// The block's sums must be integers, and its columns lie within the output.
    pub unsafe fn correct(&self, block: Staged, row_sums: &[i32]) {
        let Some(factors) = self.negated_zeros else { return };
        // SAFETY: the caller's promise.
        let sums = unsafe { std::slice::from_raw_parts_mut(block.sums, block.rows * block.width) };
        dispatch!(self.isa, |_s| for (sums, row_sum) in sums.chunks_exact_mut(block.width).zip(row_sums) {
            for (sum, factor) in sums.iter_mut().zip(&factors[block.column..]) {
                *sum = sum.wrapping_add(row_sum.wrapping_mul(*factor));
            }
        })
    }

    /// # Safety
    /// The block's sums must be integers. It must lie within the output, and nothing else may use that part.
    pub unsafe fn finish(&self, block: Staged) {
        // SAFETY: the caller's promise.
        dispatch!(self.isa, |s| unsafe { self.finish_with(s, block) })
    }

    /// # Safety
    /// As for [`Finisher::finish`].
    #[inline(always)]
    unsafe fn finish_with<S: Bytes>(&self, s: S, block: Staged) {
        let (isa, n, lanes) = (self.isa, self.n, S::LANES);
        let (offsets, scales, bias) = (self.offsets.as_ptr(), self.scales.as_ptr(), self.bias.as_ptr());
        let first = block.row * n + block.column;
        // SAFETY: the caller's promise; the lists are padded, and the output's size was checked.
        unsafe {
            let floats = match &self.target {
                Target::Floats(epilogue, output) => Some((epilogue, (output.as_ptr().add(first), n))),
                Target::FloatsQuantized(epilogue, ..) => Some((epilogue, (block.sums.cast(), block.width))),
                Target::Sums(_) | Target::Quantized(..) => None,
            };
            if let Some((epilogue, target)) = floats {
                block.store_floats(
                    s,
                    isa,
                    (epilogue, n),
                    target,
                    #[inline(always)]
                    |sums, column| {
                        let sums = s.add_i32(s.load_i32(sums, lanes), s.load_i32(offsets.add(column), lanes));
                        s.mul(s.i32_to_f32(sums), s.load(scales.add(column)))
                    },
                );
            }
            match &self.target {
                Target::Floats(..) => {}
                Target::Sums(output) => {
                    for row in 0..block.rows {
                        for column in (0..block.columns).step_by(lanes) {
                            let sums = s.load_i32(block.sums.add(row * block.width + column), lanes);
                            let sums = s.add_i32(sums, s.load_i32(offsets.add(block.column + column), lanes));
                            s.store_i32(
                                output.as_ptr().add(first + row * n + column),
                                lanes.min(block.columns - column),
                                sums,
                            );
                        }
                    }
                }
                Target::Quantized(requantizer, output) => {
                    requantizer.store(
                        s,
                        block,
                        (output.as_ptr(), n),
                        #[inline(always)]
                        |column| {
                            let offset = s.load_i32(offsets.add(column), lanes);
                            let (scale, bias) = (s.load(scales.add(column)), s.load(bias.add(column)));
                            #[inline(always)]
                            move |sums| s.mul_add(s.i32_to_f32(s.add_i32(s.load_i32(sums, lanes), offset)), scale, bias)
                        },
                    );
                }
                &Target::FloatsQuantized(_, ref requantizer, inverse, ref output) => {
                    requantizer.store(
                        s,
                        block,
                        (output.as_ptr(), n),
                        #[inline(always)]
                        |_| {
                            #[inline(always)]
                            move |floats: *const i32| s.mul(s.load(floats.cast()), s.splat(inverse))
                        },
                    );
                }
            }
        }
    }
}

/// Sets what is added to each column, and the factor of each row's sum. `lhs_zero` is unsigned.
fn set_offsets(
    isa: Isa,
    k: usize,
    (lhs_zero, terms): (i32, &Int8Terms),
    column_sums: &[i32],
    offsets: &mut [i32],
    negated_zeros: &mut [i32],
) {
    fn unsigned_offset<D: Int8Dot>(_: D) -> i32 {
        D::UNSIGNED_OFFSET
    }
    let (rhs_flip, zero_as_multiplied) =
        (terms.rhs_zeros.flip_to(true), lhs_zero - with_int8_dot!(isa, |dot| unsigned_offset(dot)));
    dispatch!(isa, |_s| {
        broadcast(terms.bias, offsets, |term| term);
        broadcast(terms.rhs_zeros.bits, negated_zeros, |zero| -i32::from((zero ^ rhs_flip) as i8));
        for ((offset, sum), negated_zero) in offsets.iter_mut().zip(column_sums).zip(&*negated_zeros) {
            let of_both_zeros = negated_zero.wrapping_mul(lhs_zero.wrapping_mul(k as i32));
            *offset = offset.wrapping_sub(zero_as_multiplied.wrapping_mul(*sum)).wrapping_sub(of_both_zeros);
        }
    });
}

/// Fills `values` from a list of one for each, or one for all.
#[inline(always)]
fn broadcast<T: Copy, U: Copy>(list: &[T], values: &mut [U], convert: impl Fn(T) -> U) {
    match *list {
        [only] => values.fill(convert(only)),
        _ => list[..values.len()].iter().zip(values).for_each(|(&item, value)| *value = convert(item)),
    }
}
