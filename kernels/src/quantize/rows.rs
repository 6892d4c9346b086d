//! Dynamic quantization of activations. Each row is cut into blocks with their own scales, so that an outlier coarsens
//! only its own block, and a row's result does not depend on the other rows.
//!
//! A block is stored as its values and then two floats: its scale, and a term that the GEMM needs for zero points.

use crate::simd::{Bytes, Isa, dispatch};
use crate::threads::ParallelContext;

/// Block lengths are multiples of this.
pub(crate) const BLOCK_ALIGNMENT: usize = 16;
/// The longest block.
pub const MAX_BLOCK: usize = 128;
/// The bytes after each block's values.
pub(crate) const TRAILER_BYTES: usize = 8;
/// A block whose values are all smaller than this counts as zeros, since its scale's reciprocal could overflow.
const NEGLIGIBLE: f32 = 1e-30;
/// The values that a task quantizes, about.
const TASK_VALUES: usize = 1 << 14;

/// How rows of floats are quantized.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowFormat {
    /// The floats of a row.
    pub k: usize,
    /// The values of a block. The last block of a row is filled up with zeros.
    pub block: usize,
    /// Signed values are symmetric about 0, and the term is their negated sum. Unsigned values span the range of their
    /// block, and the term is the negated zero point.
    pub signed: bool,
}

impl RowFormat {
    /// Unsigned, in the fewest blocks of at most `max_block`.
    pub fn unsigned(k: usize, max_block: usize) -> Self {
        let block = k.div_ceil(k.div_ceil(max_block).max(1)).max(1).next_multiple_of(BLOCK_ALIGNMENT);
        RowFormat { k, block, signed: false }
    }

    /// The blocks of a row.
    pub fn blocks(self) -> usize {
        self.k.div_ceil(self.block)
    }

    pub(crate) fn block_bytes(self) -> usize {
        self.block + TRAILER_BYTES
    }

    /// The bytes of a quantized row.
    pub fn row_bytes(self) -> usize {
        self.blocks() * self.block_bytes()
    }

    /// Quantizes whole rows. A block that has a NaN or an infinity gets a scale that makes its results NaN.
    pub fn quantize(self, isa: Isa, parallel: ParallelContext, values: &[f32], output: &mut [u8]) {
        let (RowFormat { k, block, signed }, row_bytes) = (self, self.row_bytes());
        assert!(k > 0 && block.is_multiple_of(BLOCK_ALIGNMENT) && values.len() / k * row_bytes == output.len());
        parallel.for_each_chunk(output, TASK_VALUES.div_ceil(k) * row_bytes, &|start, rows| {
            let rows = rows.chunks_exact_mut(row_bytes).zip(values[start / row_bytes * k..].chunks_exact(k));
            dispatch!(isa, |s| for (row, values) in rows {
                for (target, values) in row.chunks_exact_mut(self.block_bytes()).zip(values.chunks(block)) {
                    // With constant lengths, the loops are unrolled.
                    match (signed, values.len(), block) {
                        (true, 32, 32) => {
                            quantize_block::<_, true>(s, &values[..32], &mut target[..32 + TRAILER_BYTES])
                        }
                        (true, ..) => quantize_block::<_, true>(s, values, target),
                        (false, 64, 64) => {
                            quantize_block::<_, false>(s, &values[..64], &mut target[..64 + TRAILER_BYTES])
                        }
                        (false, 128, 128) => {
                            quantize_block::<_, false>(s, &values[..128], &mut target[..128 + TRAILER_BYTES]);
                        }
                        (false, ..) => quantize_block::<_, false>(s, values, target),
                    }
                }
            })
        });
    }
}

#[inline(always)]
fn quantize_block<S: Bytes, const SIGNED: bool>(s: S, values: &[f32], target: &mut [u8]) {
    let [below, above] = extents::<S, SIGNED>(s, values);
    let scale = if SIGNED { above * (1.0 / 127.0) } else { above * (1.0 / 255.0) + below * (1.0 / 255.0) };
    let (bytes, trailer) = target.split_at_mut(target.len() - TRAILER_BYTES);
    if !(NEGLIGIBLE..f32::INFINITY).contains(&scale) {
        bytes.fill(0);
        let scale = if scale < NEGLIGIBLE { 0.0 } else { f32::NAN };
        return trailer.copy_from_slice(bytemuck::cast_slice(&[scale, 0.0]));
    }
    let inverse = 1.0 / scale;
    let zero = if SIGNED { 128 } else { (below * inverse + 0.5) as u8 };
    let (mut sums, rounded_len) = (s.splat_i32(0), bytes.len().next_multiple_of(S::BYTES));
    for (index, bytes) in bytes.chunks_mut(S::BYTES).enumerate() {
        let mut scaled = [s.splat(0.0); 4];
        for (vector, scaled) in scaled.iter_mut().enumerate().take(bytes.len().div_ceil(S::LANES)) {
            *scaled =
                s.mul(s.read(values.get((4 * index + vector) * S::LANES..).unwrap_or_default()), s.splat(inverse));
        }
        let unsigned = s.round_to_u8(scaled, zero);
        sums = s.dot_u8_i8(unsigned, s.splat_i32(0x0101_0101), sums);
        // SAFETY: that is the length of the chunk.
        unsafe {
            s.store_bytes(bytes.as_mut_ptr(), bytes.len(), s.xor_i32(unsigned, if SIGNED { 0x8080_8080 } else { 0 }))
        }
    }
    let term = if SIGNED { (128 * rounded_len) as f32 - s.sum_of_lanes(s.i32_to_f32(sums)) } else { -f32::from(zero) };
    trailer.copy_from_slice(bytemuck::cast_slice(&[scale, term]));
}

/// How far the values reach below and above 0; or if `SIGNED`, 0 and the larger of those. Infinite if any is not finite.
#[inline(always)]
fn extents<S: Bytes, const SIGNED: bool>(s: S, values: &[f32]) -> [f32; 2] {
    let zeros = s.splat(0.0);
    let (mut least, mut most, mut nan_unless_finite) = (zeros, zeros, zeros);
    for vector in values.chunks(S::LANES) {
        let vector = s.read(vector);
        (least, most) = (s.min(least, vector), s.max(most, if SIGNED { s.abs(vector) } else { vector }));
        nan_unless_finite = s.mul_add(vector, zeros, nan_unless_finite);
    }
    let most = s.select(s.equal(nan_unless_finite, zeros), most, s.splat(f32::INFINITY));
    [if SIGNED { 0.0 } else { s.max_of_lanes(s.abs(least)) }, s.max_of_lanes(most)]
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use crate::testing::{on_every_isa, random_floats};

    /// The floats that quantized rows stand for.
    pub fn dequantized(format: RowFormat, rows: &[u8]) -> Vec<f64> {
        let of_block = |block: &[u8]| {
            let [scale, term]: [f32; 2] = bytemuck::pod_read_unaligned(&block[format.block..]);
            let value = |&byte: &u8| if format.signed { f32::from(byte as i8) } else { f32::from(byte) + term };
            let values = Vec::from_iter(block[..format.block].iter().map(value));
            assert!(!format.signed || term == -values.iter().sum::<f32>());
            values.into_iter().map(move |value| f64::from(value) * f64::from(scale))
        };
        let of_row = |row: &[u8]| Vec::from_iter(row.chunks(format.block_bytes()).flat_map(of_block).take(format.k));
        rows.chunks(format.row_bytes()).flat_map(of_row).collect()
    }

    fn round_trip(isa: Isa, format: RowFormat, values: &[f32]) -> Vec<f64> {
        let mut rows = vec![7; values.len() / format.k * format.row_bytes()];
        format.quantize(isa, ParallelContext::default(), values, &mut rows);
        dequantized(format, &rows)
    }

    #[test]
    fn each_value_is_within_half_a_step_of_its_block() {
        let sizes = [(1, 16), (32, 32), (45, 16), (100, 48), (128, 64), (300, 128)];
        for (isa, (k, block)) in on_every_isa(sizes.into_iter()) {
            for (signed, size) in [(true, 1.0), (false, 1.0), (true, 3e38), (false, 3e38), (false, 1e-20)] {
                let values = Vec::from_iter(random_floats(3 * k, 1).into_iter().map(|value| value * size));
                let found = round_trip(isa, RowFormat { k, block, signed }, &values);
                let error = |(found, value): (&f64, &f32)| (found - f64::from(*value)).abs() / f64::from(size);
                assert!(found.iter().zip(&values).map(error).all(|error| error <= 0.5 / 126.9), "{isa:?} {k} {signed}");
            }
        }
    }

    #[test]
    fn a_value_that_is_not_finite_spoils_only_its_own_block() {
        for (isa, bad) in on_every_isa([f32::NAN, f32::INFINITY, f32::NEG_INFINITY].into_iter()) {
            for (signed, at) in [(true, 0), (true, 31), (false, 0), (false, 31)] {
                let mut values = [0.0; 64];
                values[at] = bad;
                let found = round_trip(isa, RowFormat { k: 64, block: 32, signed }, &values);
                assert!(found[..32].iter().all(|value| value.is_nan()) && found[32..] == [0.0; 32], "{isa:?}");
            }
        }
    }
}
