//! How `MatMulNBits` stores its weights: in blocks along K, each with a scale and a zero point.

use crate::ops::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub struct Blocks {
    pub depth: usize,
    pub outputs: usize,
    pub bits: usize,
    pub block: usize,
}

impl Blocks {
    pub fn read(reader: &AttributeReader) -> Result<Self> {
        let (bits, block) = (reader.get_or("bits", 4)?, reader.positive("block_size", None)?);
        ensure!((2..=8).contains(&bits), Unsupported, "its weights have {bits} bits, and may have 2 to 8");
        ensure!(
            block.is_power_of_two() && block >= 16,
            InvalidModel,
            "its block_size {block} is not a power of 2 from 16 on"
        );
        Ok(Blocks { depth: reader.positive("K", None)?, outputs: reader.positive("N", None)?, bits, block })
    }

    pub fn blocks(&self) -> usize {
        self.depth.div_ceil(self.block)
    }

    /// The depth, in whole blocks.
    pub fn width(&self) -> usize {
        self.blocks() * self.block
    }

    fn zero_bytes(&self) -> usize {
        (self.blocks() * self.bits).div_ceil(8)
    }

    /// The name, the types and the elements of the weights, the scales and the zero points.
    pub fn parts(&self, zeros_packed: bool) -> [(&'static str, &'static [DType], usize); 3] {
        let zeros = if zeros_packed { self.zero_bytes() } else { self.blocks() };
        [
            ("weights", &[DType::U8][..], self.width() / 8 * self.bits),
            ("scales", &[DType::F32], self.blocks()),
            ("zero points", &[DType::U8, DType::F32], zeros),
        ]
        .map(|(name, types, in_row)| (name, types, in_row.saturating_mul(self.outputs)))
    }

    /// Checks the depth of the input, and the inputs of these numbers.
    pub fn check(&self, inputs: &Facts, depth: &Dim, numbers @ [codes, _, zeros]: [usize; 3]) -> Result<()> {
        ensure!(!depth.differs(self.depth), ShapeMismatch, "its input has a depth of {depth}, but K is {}", self.depth);
        let zeros_packed = inputs.has(zeros) && inputs.dtype(zeros) == DType::U8;
        for (input, (name, types, needed)) in numbers.into_iter().zip(self.parts(zeros_packed)) {
            inputs.expect_type(input, Types::of(types))?;
            // Empty weights stand for zeros.
            let found = count(inputs, input);
            let fits = !found.differs(needed) || !count(inputs, codes).differs(0);
            ensure!(fits, ShapeMismatch, "its {name} have {found} elements, not {needed}");
        }
        Ok(())
    }

    pub fn read_zeros(&self, stored: Option<TensorRef>, row: usize, zeros: &mut [f32]) {
        match stored {
            None => zeros.fill((1 << (self.bits - 1)) as f32),
            Some(packed) if packed.dtype == DType::U8 => {
                let bytes = &packed.stored::<u8>()[row * self.zero_bytes()..];
                for (zero, bit) in zeros.iter_mut().zip((0..).step_by(self.bits)) {
                    let pair = u16::from_le_bytes([bytes[bit / 8], bytes[(bit + self.bits - 1) / 8]]);
                    *zero = (pair >> (bit % 8) & ((1 << self.bits) - 1)).into();
                }
            }
            Some(floats) => zeros.copy_from_slice(&floats.stored()[row * zeros.len()..][..zeros.len()]),
        }
    }
}

/// The elements of an input, if it is present and they are known.
pub fn count(inputs: &Facts, input: usize) -> Dim {
    inputs.has(input).then(|| inputs.dims(input).ok()).flatten().map_or(Dim::Unknown, product)
}
