//! Conversion between the real element types.
//!
//! Values are converted in short blocks, via whichever of `f32`, `f64`, `i64` and `u64` holds the source exactly. So
//! each value is rounded once, and the code grows linearly with the number of types rather than quadratically.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::minifloat::{self, Overflow};
use super::{
    Bool, Budget, DType, List, Number, Tensor, TensorMut, TensorRef, Types, pack_bits, unpack_bits, with_type,
};
use crate::error::{Result, ensure};

/// A multiple of 8, so that every block of packed elements starts on a byte.
const BLOCK: usize = 256;

impl TensorRef<'_> {
    /// The elements of a tensor of any real type, as `f64`.
    pub fn floats(self) -> Result<List<f64>> {
        self.check_headroom_for_list()?;
        let mut floats = smallvec::smallvec![0.0; self.len()];
        convert(self, TensorMut::of(self.dims, &mut floats[..]))?;
        Ok(floats)
    }

    /// The one element of a tensor of any real type.
    pub fn float(self) -> Result<f64> {
        Ok(self.single()?.floats()?[0])
    }

    /// A copy with elements of another real type.
    pub fn to_type(self, dtype: DType, budget: &Budget) -> Result<Tensor> {
        let mut copy = Tensor::zeros(dtype, self.dims, budget)?;
        convert(self, copy.dense_mut())?;
        Ok(copy)
    }
}

/// The types that have no Rust equivalent, and are handled as bit patterns.
const NARROW_TYPES: Types = Types::PACKED.and(Types::FLOAT8);

/// Converts as ONNX's `Cast` does by default.
pub fn convert(source: TensorRef, target: TensorMut) -> Result<()> {
    convert_with(source, target, Overflow::default())
}

pub fn convert_with(source: TensorRef, target: TensorMut, overflow: Overflow) -> Result<()> {
    let (from, to) = (source.dtype, target.dtype);
    let real = Types::ALL.without(Types::COMPLEX).without(Types::STRING);
    ensure!(from == to || real.has(from) && real.has(to), Unsupported, "{from} cannot be converted to {to}");
    match (from, to) {
        _ if from == to => target.copy_from(source),
        (DType::F16, DType::F32) => source.stored::<f16>().convert_to_f32_slice(target.stored()),
        (DType::F32, DType::F16) => target.stored::<f16>().convert_from_f32_slice(source.stored()),
        // Direct loops, which the compiler vectorizes, for the common casts of images, integer sums and masks.
        (DType::U8, DType::F32) => map_slice::<u8, f32>(source.stored(), target.stored(), f32::from),
        (DType::I8, DType::F32) => map_slice::<i8, f32>(source.stored(), target.stored(), f32::from),
        (DType::I32, DType::F32) => map_slice::<i32, f32>(source.stored(), target.stored(), |value| value as f32),
        (DType::Bool, DType::F32) => map_slice::<u8, f32>(source.stored(), target.stored(), |byte| byte.min(1).into()),
        (DType::F32, DType::I64) => truncate(source.stored(), target.stored()),
        (DType::F32, DType::Bool) => {
            map_slice::<f32, u8>(source.stored(), target.stored(), |value| (value != 0.0).into())
        }
        (DType::F64, _) => convert_via::<f64>(source, target, overflow)?,
        (DType::U64, _) => convert_via::<u64>(source, target, overflow)?,
        _ if Types::INTEGERS.has(from) => convert_via::<i64>(source, target, overflow)?,
        _ => convert_via::<f32>(source, target, overflow)?,
    }
    Ok(())
}

fn cast<A: Number, B: Number>(value: A) -> B {
    match A::DTYPE {
        _ if A::IS_FLOAT => B::from_f64(value.to_f64()),
        DType::U64 => B::from_u64(value.to_i64() as u64),
        _ => B::from_i64(value.to_i64()),
    }
}

/// Converts via the intermediate type `W`.
fn convert_via<W: Number>(source: TensorRef, target: TensorMut, overflow: Overflow) -> Result<()> {
    let count = source.len();
    let dtype = target.dtype;
    let bytes = target.stored::<u8>();
    let mut block = [W::ZERO; BLOCK];
    for start in (0..count).step_by(BLOCK) {
        let block = &mut block[..BLOCK.min(count - start)];
        let byte_range = |dtype: DType| dtype.bytes_for(start)..dtype.bytes_for(start + block.len());
        let (from, to) = (byte_range(source.dtype), byte_range(dtype));
        read_block(source.dtype, &source.stored::<u8>()[from], block)?;
        write_block(dtype, block, &mut bytes[to], overflow)?;
    }
    Ok(())
}

fn map_slice<A: Copy, B>(from: &[A], to: &mut [B], function: impl Fn(A) -> B) {
    to.iter_mut().zip(from).for_each(|(to, &from)| *to = function(from));
}

/// Goes through `i32` where the values fit, since only that conversion is vectorized.
fn truncate(floats: &[f32], integers: &mut [i64]) {
    for (floats, integers) in floats.chunks(BLOCK).zip(integers.chunks_mut(BLOCK)) {
        if floats.iter().fold(true, |all_fit, value| all_fit & (value.abs() < 2e9)) {
            // SAFETY: each value is finite and within the range of `i32`.
            map_slice(floats, integers, |value| unsafe { value.to_int_unchecked::<i32>() }.into());
        } else {
            map_slice(floats, integers, |value| value as i64);
        }
    }
}

fn read_block<W: Number>(dtype: DType, bytes: &[u8], block: &mut [W]) -> Result<()> {
    use bytemuck::cast_slice as typed;
    match dtype {
        DType::Bool => map_slice(bytes, block, |byte| cast(u8::from(byte != 0))),
        DType::F16 => map_slice(typed(bytes), block, |value: f16| cast(value.to_f32())),
        DType::BF16 => map_slice(typed(bytes), block, |value: bf16| cast(value.to_f32())),
        _ if NARROW_TYPES.has(dtype) => {
            let patterns = &mut [0; BLOCK][..block.len()];
            let unused_bits = 8 - dtype.bits();
            unpack_bits(dtype.bits(), bytes, patterns);
            match dtype {
                DType::U4 | DType::U2 => map_slice(patterns, block, cast),
                DType::I4 | DType::I2 => {
                    map_slice(patterns, block, |pattern| cast((pattern << unused_bits) as i8 >> unused_bits))
                }
                _ => map_slice(patterns, block, |pattern| cast(minifloat::decode(dtype, pattern))),
            }
        }
        _ => with_type!(dtype, T in numbers => map_slice(typed::<u8, T>(bytes), block, cast)),
    }
    Ok(())
}

fn write_block<W: Number>(dtype: DType, block: &[W], bytes: &mut [u8], overflow: Overflow) -> Result<()> {
    use bytemuck::cast_slice_mut as typed;
    match dtype {
        DType::Bool => map_slice(block, typed(bytes), |value| Bool::from(value != W::ZERO)),
        DType::F16 => map_slice(block, typed(bytes), |value| f16::from_f32(round_to_odd(value.to_f64()))),
        DType::BF16 => map_slice(block, typed(bytes), |value| bf16::from_f32(round_to_odd(value.to_f64()))),
        _ if NARROW_TYPES.has(dtype) => {
            let patterns = &mut [0; BLOCK][..block.len()];
            match dtype {
                DType::U4 | DType::I4 | DType::U2 | DType::I2 if W::IS_FLOAT => {
                    map_slice(block, patterns, |value| to_sub_byte_integer(dtype, value.to_f64()));
                }
                DType::U4 | DType::I4 | DType::U2 | DType::I2 => map_slice(block, patterns, cast),
                _ => map_slice(block, patterns, |value| minifloat::encode(dtype, value.to_f64(), overflow)),
            }
            pack_bits(dtype.bits(), patterns, bytes);
        }
        _ => with_type!(dtype, T in numbers => map_slice(block, typed::<u8, T>(bytes), cast)),
    }
    Ok(())
}

/// Rounds towards zero. The standard leaves a float out of range undefined, and its tests expect 0.
fn to_sub_byte_integer(dtype: DType, value: f64) -> u8 {
    let count = f64::from(1 << dtype.bits());
    let min = if matches!(dtype, DType::I4 | DType::I2) { -count / 2.0 } else { 0.0 };
    if (min..min + count).contains(&value.trunc()) { cast(value) } else { 0 }
}

/// Rounds to an `f32` that then rounds to 16 bits as `value` itself would. An inexact result gets an odd last bit, so
/// that it cannot be mistaken for a tie.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    match nearest.to_bits() {
        bits if bits & 1 == 1 || !nearest.is_finite() || f64::from(nearest) == value => nearest,
        bits if f64::from(nearest).abs() < value.abs() => f32::from_bits(bits + 1),
        bits => f32::from_bits(bits - 1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tensor::Tensor;

    #[test]
    fn small_whole_numbers_survive_every_type() {
        let values: Vec<f32> = (0..1001).map(|index| (index % 3 % 2) as f32).collect();
        let tensor = Tensor::list(&values).unwrap();
        let exact = Types::ALL.without(Types::COMPLEX).without(Types::of(&[DType::String, DType::F8E8M0]));
        for &dtype in DType::ALL.iter().filter(|&&dtype| exact.has(dtype)) {
            assert_eq!(
                tensor.cast(dtype).unwrap().cast(DType::F32).unwrap().as_slice::<f32>().unwrap(),
                values,
                "{dtype}"
            );
        }
    }

    #[test]
    fn wide_values_are_rounded_once() {
        let large = Tensor::list(&[u64::MAX - 1]).unwrap();
        assert_eq!(large.cast(DType::I64).unwrap().as_slice::<i64>().unwrap(), [-2]);
        assert_eq!(large.cast(DType::F32).unwrap().as_slice::<f32>().unwrap(), [1.8446744e19]);
        let past_a_tie = Tensor::list(&[1.0 + 2f64.powi(-11) + 2f64.powi(-40)]).unwrap();
        assert_eq!(past_a_tie.cast(DType::F16).unwrap().as_slice::<f16>().unwrap()[0].to_f64(), 1.0 + 2f64.powi(-10));
    }
}
