//! The layout of `MatMulNBits` weights: blocks along K, each with a scale and a zero point.

use crate::ops::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub struct BlockLayout {
    pub k: usize,
    pub n: usize,
    pub bits: usize,
    pub block_size: usize,
    /// Whether `accuracy_level` lets the activations be rounded to int8.
    pub allows_int8: bool,
}

/// The allowed types and the number of elements of one input.
pub struct ExpectedInput {
    pub name: &'static str,
    pub types: &'static [DType],
    pub len: usize,
}

impl BlockLayout {
    pub fn read(reader: &AttributeReader) -> Result<Self> {
        let (bits, block_size) = (reader.get_or("bits", 4)?, reader.positive("block_size", None)?);
        ensure!((2..=8).contains(&bits), Unsupported, "its weights have {bits} bits, and may have 2 to 8");
        ensure!(
            block_size.is_power_of_two() && block_size >= 16,
            InvalidModel,
            "its block_size {block_size} is not a power of 2 from 16 on"
        );
        let allows_int8 = reader.get_or("accuracy_level", 0i64)? == 4;
        Ok(BlockLayout {
            k: reader.positive("K", None)?,
            n: reader.positive("N", None)?,
            bits,
            block_size,
            allows_int8,
        })
    }

    pub fn block_count(&self) -> usize {
        self.k.div_ceil(self.block_size)
    }

    /// K, rounded up to a whole number of blocks.
    pub fn padded_k(&self) -> usize {
        self.block_count() * self.block_size
    }

    fn packed_zero_point_bytes(&self) -> usize {
        (self.block_count() * self.bits).div_ceil(8)
    }

    /// The requirements on the weights, the scales and the zero points, in that order.
    pub fn expected_inputs(&self, zeros_packed: bool) -> [ExpectedInput; 3] {
        let input = |name, types, row_len: usize| ExpectedInput { name, types, len: row_len.saturating_mul(self.n) };
        let zeros = if zeros_packed { self.packed_zero_point_bytes() } else { self.block_count() };
        [
            input("weights", &[DType::U8][..], self.padded_k() / 8 * self.bits),
            input("scales", &[DType::F32][..], self.block_count()),
            input("zero points", &[DType::U8, DType::F32][..], zeros),
        ]
    }

    /// Checks the K of the activations, and the weights, scales and zero points, whose input indices are `indices`.
    pub fn check(&self, inputs: &Facts, k: &Dim, indices @ [weights, _, zeros]: [usize; 3]) -> Result<()> {
        ensure!(!k.differs(self.k), ShapeMismatch, "its input's last dim is {k}, but K is {}", self.k);
        let zeros_packed = inputs.has(zeros) && inputs.dtype(zeros) == DType::U8;
        for (input, ExpectedInput { name, types, len: needed }) in
            indices.into_iter().zip(self.expected_inputs(zeros_packed))
        {
            inputs.check_type(input, Types::of(types))?;
            // Empty weights mean all zeros.
            let found = element_count(inputs, input);
            let fits = !found.differs(needed) || !element_count(inputs, weights).differs(0);
            ensure!(fits, ShapeMismatch, "its {name} have {found} elements, not {needed}");
        }
        Ok(())
    }

    /// Reads one row of zero points, which may be bit-packed or floats. They default to the midpoint of the range.
    pub fn read_zero_points(&self, stored: Option<TensorRef>, row: usize, zeros: &mut [f32]) {
        match stored {
            None => zeros.fill((1 << (self.bits - 1)) as f32),
            Some(packed) if packed.dtype == DType::U8 => {
                let bytes = &packed.stored::<u8>()[row * self.packed_zero_point_bytes()..];
                for (zero, bit) in zeros.iter_mut().zip((0..).step_by(self.bits)) {
                    let pair = u16::from_le_bytes([bytes[bit / 8], bytes[(bit + self.bits - 1) / 8]]);
                    *zero = (pair >> (bit % 8) & ((1 << self.bits) - 1)).into();
                }
            }
            Some(floats) => zeros.copy_from_slice(&floats.stored()[row * zeros.len()..][..zeros.len()]),
        }
    }
}

/// The number of elements of an input; unknown if it is absent.
pub fn element_count(inputs: &Facts, input: usize) -> Dim {
    inputs.has(input).then(|| inputs.dims(input).ok()).flatten().map_or(Dim::Unknown, product)
}
