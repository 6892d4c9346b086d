//! `QuantizeLinear` and `DequantizeLinear`.

use cameo_kernels::quantize::linear::{self as quantize, ROUNDER, rounded};
use cameo_kernels::threads::ParallelContext;
use half::{bf16, f16};

use super::granularity::{Granularity, Parameters};
use super::{BYTES, Codes, SIGNED_FLOAT8, is_single, scalar};
use crate::ops::domains::MICROSOFT;
use crate::ops::prelude::*;
use crate::tensor::{Data, DataMut, Overflow, convert, convert_with};

const QUANTIZED: Types = BYTES.and(Types::of(&[DType::U16, DType::I16])).and(SIGNED_FLOAT8).and(Types::PACKED);
const PRECISE: Types = Types::F32.and(Types::HALVES);
const INT32: Types = Types::of(&[DType::I32]);

const fn conversion(schema: Schema, types: Types) -> Schema {
    schema.role(Role::Converts).of(types).inputs(2, 3).alike(1)
}

pub const SCHEMAS: &[Schema] = &[
    conversion(Schema::decomposed("QuantizeLinear", 10, quantize), PRECISE.and(INT32)),
    conversion(Schema::decomposed("DequantizeLinear", 10, dequantize), QUANTIZED.and(INT32)),
    conversion(Schema::decomposed("QuantizeLinear", 1, quantize), PRECISE).within(MICROSOFT),
    conversion(Schema::decomposed("DequantizeLinear", 1, dequantize), QUANTIZED.and(INT32)).within(MICROSOFT),
    conversion(Schema::native("QuantizePerAxis", 1, Quantize::read), Types::F32).within(PRIVATE),
    conversion(Schema::native("DequantizePerAxis", 1, Dequantize::read), Types::ALL).within(PRIVATE),
    // With one scale they know no axis, so transpositions can pass through them.
    conversion(Schema::native("Quantize", 1, Quantize::read), Types::F32).within(PRIVATE).elementwise(),
    conversion(Schema::native("Dequantize", 1, Dequantize::read), Types::ALL).within(PRIVATE).elementwise(),
];

/// The elements that pass through the stack at a time. A multiple of 8, so that packed ones start on a byte.
const STAGE: usize = 1024;

/// Adds the private operator for one scale, or the one for several.
fn apply<'a>(
    node: &Decomposition<'a>,
    [for_one, for_several]: [OpType; 2],
    x: Wire<'a>,
    attributes: Attributes,
) -> Wire<'a> {
    let parameters = [1, 2].map(|input| node.optional(input).map(|parameter| parameter.cast(DType::F32)));
    let uniform = parameters.into_iter().flatten().all(is_single);
    let [scale, zero] = if uniform { parameters.map(|parameter| parameter.map(scalar)) } else { parameters };
    node.body.node(if uniform { for_one } else { for_several }, &[Some(x), scale, zero], attributes)
}

fn quantize<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let ([x, scale], of_zero) = (node.first(), node.optional(2).map(Wire::dtype));
    let to = node.dtype("output_dtype")?.or(of_zero).unwrap_or(DType::U8);
    ensure!(of_zero.is_none_or(|dtype| dtype == to), TypeMismatch, "its zero point is not of its output_dtype, {to}");
    ensure!(QUANTIZED.has(to), Unsupported, "nothing can be quantized to {to}");
    // Older opsets do not say how precise the division is.
    let of_scale = Some(scale.dtype()).filter(|&dtype| node.opset >= 23 && PRECISE.has(dtype));
    let precision = node.dtype("precision")?.or(of_scale).unwrap_or(DType::F32);
    ensure!(PRECISE.has(precision), Unsupported, "it cannot divide with the precision of {precision}");
    let attributes = node.take_unread().with("to", to).with("precision", precision);
    apply(node, [OpType::Quantize, OpType::QuantizePerAxis], x.cast(DType::F32), attributes).done()
}

fn dequantize<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let x = Codes::new(node.input(0), node.optional(2), Types::ALL)?.values;
    let of_scale = Some(node.input(1).dtype()).filter(|&dtype| dtype != DType::F8E8M0);
    let to = node.dtype("output_dtype")?.or(of_scale).unwrap_or(DType::F32);
    ensure!(PRECISE.has(to), Unsupported, "nothing can be dequantized to {to}");
    apply(node, [OpType::Dequantize, OpType::DequantizePerAxis], x, node.take_unread()).cast(to).done()
}

/// The least and the greatest value of an integer type.
fn limits(dtype: DType) -> Option<[f32; 2]> {
    let count = (1u64 << dtype.bits()) as f32;
    match dtype {
        DType::U2 | DType::U4 | DType::U8 | DType::U16 => Some([0.0, count - 1.0]),
        DType::I2 | DType::I4 | DType::I8 | DType::I16 => Some([-count / 2.0, count / 2.0 - 1.0]),
        _ => None,
    }
}

pub fn quantize_to_bytes(resources: Resources, parameters: &Parameters, values: &[f32], output: TensorMut) {
    let limits = limits(output.dtype).expect("bytes are integers");
    resources.parallel.for_each_chunk(output.stored::<u8>(), TASK, &|start, bytes| match parameters.single() {
        Some(single) => quantize::quantize(resources.isa, &values[start..], single, limits, bytes),
        None => parameters
            .map(start, &values[start..], bytes, |x, scale, zero| rounded(x / scale, zero, limits).to_bits() as u8),
    });
}

struct Quantize {
    granularity: Granularity,
    to: DType,
    precision: DType,
    saturate: bool,
}

impl Quantize {
    fn read(reader: &AttributeReader) -> Built {
        built(Quantize {
            granularity: Granularity::read(reader)?,
            to: reader.required("to")?,
            precision: reader.required("precision")?,
            saturate: reader.get_or("saturate", true)?,
        })
    }

    fn quotient(&self, x: f32, scale: f32) -> f32 {
        match self.precision {
            DType::F16 => (f16::from_f32(x) / f16::from_f32(scale)).to_f32(),
            DType::BF16 => (bf16::from_f32(x) / bf16::from_f32(scale)).to_f32(),
            _ => x / scale,
        }
    }
}

impl Operator for Quantize {
    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(self.to.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        self.granularity.infer(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (values, parameters, output) = (cx.values::<f32>(0)?, self.granularity.parameters(cx)?, cx.output(0)?);
        if BYTES.has(self.to) && self.precision == DType::F32 {
            quantize_to_bytes(cx.resources, &parameters, values, output);
            return Ok(());
        }
        let (limits, overflow) = (limits(self.to), Overflow { saturate: self.saturate, ..Overflow::default() });
        let stages = output.stored::<u8>().chunks_mut(self.to.bytes_for(STAGE)).zip(values.chunks(STAGE));
        for ((bytes, values), start) in stages.zip((0..).step_by(STAGE)) {
            cx.resources.check_cancellation()?;
            let (stage, dims) = (&mut [0.0; STAGE][..values.len()], &[values.len()]);
            parameters.map(start, values, stage, |x, scale, zero| match limits {
                Some(limits) => rounded(self.quotient(x, scale), zero, limits) - ROUNDER,
                // Adding 0 would lose the sign of -0.
                None if zero == 0.0 => self.quotient(x, scale),
                None => self.quotient(x, scale) + zero,
            });
            let target = TensorMut { dtype: self.to, dims, data: DataMut::Bytes(bytes) };
            convert_with(TensorRef::of(dims, stage), target, overflow)?;
        }
        Ok(())
    }
}

/// Its schema is element-wise if it has one scale for the whole tensor.
pub struct Dequantize(Granularity);

impl Dequantize {
    /// Whether its scales, if there are several, are one for each slice along `axis` of a tensor of this rank.
    pub fn scales_along(&self, axis: usize, rank: usize) -> bool {
        self.0.block == 0 && axis_within(self.0.axis, rank).is_ok_and(|own| own == axis)
    }

    fn read(reader: &AttributeReader) -> Built {
        built(Dequantize(Granularity::read(reader)?))
    }
}

fn dequantize_from<T: Copy + Sync + Into<f32>>(
    parallel: ParallelContext,
    parameters: &Parameters,
    codes: &[T],
    output: &mut [f32],
) {
    parallel.for_each_chunk(output, TASK, &|start, results| {
        parameters.map(start, &codes[start..], results, |code, scale, zero| (code.into() - zero) * scale);
    });
}

impl Operator for Dequantize {
    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(DType::F32.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        self.0.infer(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (input, parameters, output) = (cx.input(0), self.0.parameters(cx)?, cx.results::<f32>(0)?);
        if BYTES.has(input.dtype) {
            with_type!(input.dtype, T in [u8, i8] => dequantize_from(cx.parallel(), &parameters, input.stored::<T>(), output));
            return Ok(());
        }
        let stages = input.stored::<u8>().chunks(input.dtype.bytes_for(STAGE)).zip(output.chunks_mut(STAGE));
        for ((bytes, results), start) in stages.zip((0..).step_by(STAGE)) {
            cx.resources.check_cancellation()?;
            let (stage, dims) = (&mut [0f32; STAGE][..results.len()], &[results.len()]);
            convert(TensorRef { dtype: input.dtype, dims, data: Data::Bytes(bytes) }, TensorMut::of(dims, stage))?;
            parameters.map(start, stage, results, |code, scale, zero| (code - zero) * scale);
        }
        Ok(())
    }
}
