//! `Pack` and `Unpack`: bit-packing of quantized values of any radix along an axis.

use crate::ops::prelude::*;

const WORDS: Types = Types::of(&[DType::U8, DType::U32]);

pub const SCHEMAS: &[Schema] = &[
    Schema::native("Pack", 29, Pack::read).role(Role::Converts).types(Types::of(&[DType::U8])),
    Schema::native("Unpack", 29, |reader| built(Unpack(Grouping::read(reader)?)))
        .role(Role::Converts)
        .types(WORDS)
        .inputs(2, 2)
        .same_type_inputs(1),
];

/// Each group of `digits` values is combined into one base-`radix` number, which is stored in `width` bits.
struct Grouping {
    axis: i64,
    radix: u64,
    digits: usize,
    width: usize,
}

impl Grouping {
    fn read(reader: &AttributeReader) -> Result<Self> {
        let (radix, digits) = match [reader.get::<i64>("bits")?, reader.get("radix")?, reader.get("group_size")?] {
            [Some(bits @ 1..=8), None, None] => (1 << bits, 1),
            [None, Some(radix @ 2..=256), Some(digits @ 1..=63)] => (radix, digits as u32),
            _ => bail!(InvalidModel, "it needs bits from 1 to 8, or else a radix from 2 to 256 and a group_size"),
        };
        let Some(numbers) = i64::checked_pow(radix, digits) else {
            bail!(InvalidModel, "a group of {digits} codes of radix {radix} does not fit 63 bits")
        };
        let width = (numbers - 1).ilog2() as usize + 1;
        Ok(Grouping { axis: reader.get_or("axis", -1)?, radix: radix as u64, digits: digits as usize, width })
    }

    /// The number of words that this many values pack into.
    fn words(&self, quantized: &Dim, word: DType) -> Dim {
        (quantized.div_ceil(self.digits as i64) * self.width).div_ceil(word.bits() as i64)
    }

    /// Calls `visit` for each row along the axis, with the offsets of its elements in each of the two tensors.
    fn for_each_row(&self, cx: &Context, dims: [&[usize]; 2], mut visit: impl FnMut([Offsets; 2])) -> Result<()> {
        let axis = resolve_axis(self.axis, dims[0].len())?;
        let [outer, _, inner] = split_at_axis(dims[0], axis);
        (0..outer * inner).try_for_each(|row| {
            let offsets = |len: usize| (row / inner * len * inner + row % inner..usize::MAX).step_by(inner).take(len);
            visit(dims.map(|dims| offsets(dims[axis])));
            cx.resources.check_cancellation()
        })
    }
}

type Offsets = std::iter::Take<std::iter::StepBy<std::ops::Range<usize>>>;

struct Pack {
    grouping: Grouping,
    word: DType,
}

impl Pack {
    fn read(reader: &AttributeReader) -> Built {
        let word = reader.get_or("output_type", DType::U8)?;
        ensure!(WORDS.has(word), InvalidModel, "its output_type is {word}, not one of: {WORDS}");
        built(Pack { grouping: Grouping::read(reader)?, word })
    }

    fn write<T: Number>(&self, cx: &mut Context) -> Result<()> {
        let (Grouping { radix, digits, width, .. }, bits) = (&self.grouping, self.word.bits());
        let (quantized, output) = (cx.values::<u8>(0)?, cx.output(0)?);
        if let Some(value) = quantized.iter().find(|&&value| u64::from(value) >= *radix) {
            bail!(InvalidValue, "the code {value} is not under the radix {radix}");
        }
        let (dims, words) = ([cx.dims(0), output.dims], output.values::<T>()?);
        self.grouping.for_each_row(cx, dims, |[mut from, to]| {
            let (mut pending, mut filled) = (0u128, 0);
            for word_offset in to {
                while filled < bits {
                    let terms = from
                        .by_ref()
                        .take(*digits)
                        .zip(0..)
                        .map(|(offset, power)| u64::from(quantized[offset]) * radix.pow(power));
                    (pending, filled) = (pending | u128::from(terms.sum::<u64>()) << filled, filled + width);
                }
                words[word_offset] = T::from_u64(pending as u64);
                (pending, filled) = (pending >> bits, filled - bits);
            }
        })
    }
}

impl Operator for Pack {
    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(self.word.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let mut dims = inputs.own_dims(0)?;
        let axis = resolve_axis(self.grouping.axis, dims.len())?;
        dims[axis] = self.grouping.words(&dims[axis], self.word);
        output_dims(dims)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        with_type!(self.word, T in [u8, u32] => self.write::<T>(cx))
    }
}

struct Unpack(Grouping);

impl Unpack {
    fn write<T: Number>(&self, cx: &mut Context) -> Result<()> {
        let (Grouping { radix, digits, width, .. }, words, output) = (&self.0, cx.values::<T>(0)?, cx.output(0)?);
        let (dims, quantized, mut largest) = ([cx.dims(0), output.dims], output.values::<u8>()?, 0);
        self.0.for_each_row(cx, dims, |[from, mut to]| {
            let (mut pending, mut filled) = (0u128, 0);
            for word_offset in from {
                (pending, filled) =
                    (pending | (words[word_offset].to_i64() as u128) << filled, filled + T::DTYPE.bits());
                while filled >= *width && to.len() > 0 {
                    let mut number = pending as u64 & ((1 << width) - 1);
                    (largest, pending, filled) = (largest.max(number), pending >> width, filled - width);
                    for offset in to.by_ref().take(*digits) {
                        (quantized[offset], number) = ((number % radix) as u8, number / radix);
                    }
                }
            }
        })?;
        ensure!(
            largest < radix.pow(*digits as u32),
            InvalidValue,
            "{largest} is no group of {digits} codes of radix {radix}"
        );
        Ok(())
    }
}

impl Operator for Unpack {
    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(DType::U8.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let (mut dims, count) = (inputs.own_dims(0)?, inputs.count(1)?);
        let axis = resolve_axis(self.0.axis, dims.len())?;
        ensure!(count.fixed().is_none_or(|count| count >= 0), InvalidValue, "its count is {count}");
        let needed = self.0.words(&count, inputs.dtype(0));
        ensure!(!dims[axis].differs(&needed), ShapeMismatch, "{count} codes take {needed} words, not {}", dims[axis]);
        dims[axis] = count;
        output_dims(dims)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        with_type!(cx.dtype(0), T in [u8, u32] => self.write::<T>(cx))
    }
}
