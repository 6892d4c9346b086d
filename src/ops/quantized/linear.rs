//! `QuantizeLinear` and `DequantizeLinear`.

use cameo_kernels::quantize::linear::{self as quantize, Quantization, ROUNDING_MAGIC, round_and_clamp};
use cameo_kernels::threads::ParallelContext;
use half::{bf16, f16};

use super::granularity::{Granularity, QuantParams};
use super::{INT8_TYPES, QuantizedTensor, SIGNED_FLOAT8, is_single_element, scalar};
use crate::ops::domains::MICROSOFT;
use crate::ops::prelude::*;
use crate::tensor::{Data, DataMut, Overflow, convert, convert_with};

const QUANTIZED_TYPES: Types =
    INT8_TYPES.and(Types::of(&[DType::U16, DType::I16])).and(SIGNED_FLOAT8).and(Types::PACKED);
const FLOAT_TYPES: Types = Types::F32.and(Types::HALVES);
const INT32: Types = Types::of(&[DType::I32]);

const fn conversion(schema: Schema, types: Types) -> Schema {
    schema.role(Role::Converts).types(types).inputs(2, 3).same_type_inputs(1)
}

pub const SCHEMAS: &[Schema] = &[
    conversion(Schema::decomposed("QuantizeLinear", 10, quantize), FLOAT_TYPES.and(INT32)),
    conversion(Schema::decomposed("DequantizeLinear", 10, dequantize), QUANTIZED_TYPES.and(INT32)),
    conversion(Schema::decomposed("QuantizeLinear", 1, quantize), FLOAT_TYPES).domain(MICROSOFT),
    conversion(Schema::decomposed("DequantizeLinear", 1, dequantize), QUANTIZED_TYPES.and(INT32)).domain(MICROSOFT),
    conversion(Schema::native("QuantizePerAxis", 1, Quantize::read), Types::F32).domain(PRIVATE),
    conversion(Schema::native("DequantizePerAxis", 1, Dequantize::read), Types::ALL).domain(PRIVATE),
    // The per-tensor forms have no axis, so the optimizer can move transposes through them.
    conversion(Schema::native("Quantize", 1, Quantize::read), Types::F32).domain(PRIVATE).elementwise(),
    conversion(Schema::native("Dequantize", 1, Dequantize::read), Types::ALL).domain(PRIVATE).elementwise(),
];

/// The number of elements that are converted at a time, in a buffer on the stack. It is a multiple of 8, so that chunks
/// of sub-byte types start on a byte.
const CHUNK: usize = 1024;

/// Adds the private operator: the per-tensor one if there is a single scale, and otherwise the per-axis one.
fn apply<'a>(
    node: &Decomposition<'a>,
    [per_tensor, per_axis]: [OpType; 2],
    x: Wire<'a>,
    attributes: Attributes,
) -> Wire<'a> {
    let parameters = [1, 2].map(|input| node.optional(input).map(|parameter| parameter.cast(DType::F32)));
    let is_per_tensor = parameters.into_iter().flatten().all(is_single_element);
    let [scale, zero] = if is_per_tensor { parameters.map(|parameter| parameter.map(scalar)) } else { parameters };
    node.body.node(if is_per_tensor { per_tensor } else { per_axis }, &[Some(x), scale, zero], attributes)
}

fn quantize<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let ([x, scale], zero_point_type) = (node.first(), node.optional(2).map(Wire::dtype));
    let to = node.dtype("output_dtype")?.or(zero_point_type).unwrap_or(DType::U8);
    ensure!(
        zero_point_type.is_none_or(|dtype| dtype == to),
        TypeMismatch,
        "its zero point is not of its output_dtype, {to}"
    );
    ensure!(QUANTIZED_TYPES.has(to), Unsupported, "nothing can be quantized to {to}");
    // Before opset 23, the precision of the division is unspecified.
    let scale_type = Some(scale.dtype()).filter(|&dtype| node.opset >= 23 && FLOAT_TYPES.has(dtype));
    let precision = node.dtype("precision")?.or(scale_type).unwrap_or(DType::F32);
    ensure!(FLOAT_TYPES.has(precision), Unsupported, "it cannot divide with the precision of {precision}");
    let attributes = node.take_unread().with("to", to).with("precision", precision);
    apply(node, [OpType::Quantize, OpType::QuantizePerAxis], x.cast(DType::F32), attributes).done()
}

fn dequantize<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let x = QuantizedTensor::new(node.input(0), node.optional(2), Types::ALL)?.values;
    let scale_type = Some(node.input(1).dtype()).filter(|&dtype| dtype != DType::F8E8M0);
    let to = node.dtype("output_dtype")?.or(scale_type).unwrap_or(DType::F32);
    ensure!(FLOAT_TYPES.has(to), Unsupported, "nothing can be dequantized to {to}");
    apply(node, [OpType::Dequantize, OpType::DequantizePerAxis], x, node.take_unread()).cast(to).done()
}

/// The minimum and maximum of an integer type.
fn limits(dtype: DType) -> Option<[f32; 2]> {
    let count = (1u64 << dtype.bits()) as f32;
    match dtype {
        DType::U2 | DType::U4 | DType::U8 | DType::U16 => Some([0.0, count - 1.0]),
        DType::I2 | DType::I4 | DType::I8 | DType::I16 => Some([-count / 2.0, count / 2.0 - 1.0]),
        _ => None,
    }
}

pub fn quantize_to_int8(resources: Resources, parameters: &QuantParams, values: &[f32], output: TensorMut) {
    let limits = limits(output.dtype).expect("bytes are integers");
    resources.parallel.for_each_chunk(output.stored::<u8>(), TASK_ELEMENTS, &|start, bytes| match parameters
        .as_per_tensor()
    {
        Some(scale_and_zero) => quantize::quantize(resources.isa, &values[start..], scale_and_zero, limits, bytes),
        None => parameters.map(start, &values[start..], bytes, |x, scale, zero| {
            round_and_clamp(x / scale, zero, limits).to_bits() as u8
        }),
    });
}

/// The private form of `QuantizeLinear`. Its schema is element-wise if the scale is per-tensor.
pub struct Quantize {
    granularity: Granularity,
    to: DType,
    precision: DType,
    saturate: bool,
}

impl Quantize {
    pub fn divides_in_f32(&self) -> bool {
        self.precision == DType::F32
    }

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
        if INT8_TYPES.has(self.to) && self.precision == DType::F32 {
            quantize_to_int8(cx.resources, &parameters, values, output);
            return Ok(());
        }
        let (limits, overflow) = (limits(self.to), Overflow { saturate: self.saturate, ..Overflow::default() });
        let chunks = output.stored::<u8>().chunks_mut(self.to.bytes_for(CHUNK)).zip(values.chunks(CHUNK));
        for ((bytes, values), start) in chunks.zip((0..).step_by(CHUNK)) {
            cx.resources.check_cancellation()?;
            let (buffer, dims) = (&mut [0.0; CHUNK][..values.len()], &[values.len()]);
            parameters.map(start, values, buffer, |x, scale, zero| match limits {
                Some(limits) => round_and_clamp(self.quotient(x, scale), zero, limits) - ROUNDING_MAGIC,
                // Adding 0 would lose the sign of -0.
                None if zero == 0.0 => self.quotient(x, scale),
                None => self.quotient(x, scale) + zero,
            });
            let target = TensorMut { dtype: self.to, dims, data: DataMut::Bytes(bytes) };
            convert_with(TensorRef::of(dims, buffer), target, overflow)?;
        }
        Ok(())
    }
}

/// The private form of `DequantizeLinear`. Its schema is element-wise if the scale is per-tensor.
pub struct Dequantize(Granularity);

impl Dequantize {
    /// Whether the scales, if there are several, are per-axis along `axis` of a tensor of this rank.
    pub fn scales_along(&self, axis: usize, rank: usize) -> bool {
        self.0.block == 0 && resolve_axis(self.0.axis, rank).is_ok_and(|own| own == axis)
    }

    fn read(reader: &AttributeReader) -> Built {
        built(Dequantize(Granularity::read(reader)?))
    }
}

fn dequantize_from<T: Copy + Sync + Into<f32>>(
    parallel: ParallelContext,
    parameters: &QuantParams,
    quantized: &[T],
    output: &mut [f32],
) {
    parallel.for_each_chunk(output, TASK_ELEMENTS, &|start, results| {
        parameters.map(start, &quantized[start..], results, |value, scale, zero| (value.into() - zero) * scale);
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
        let (input, parameters, output) = (cx.input(0), self.0.parameters(cx)?, cx.output_values::<f32>(0)?);
        if let Some([scale, zero]) = parameters.as_per_tensor().filter(|_| INT8_TYPES.has(input.dtype)) {
            let (isa, from) = (cx.isa(), Quantization { scale, zero: zero as i32, signed: input.dtype == DType::I8 });
            cx.parallel().for_each_chunk(output, TASK_ELEMENTS, &|start, floats| {
                from.dequantize(isa, &input.stored()[start..], floats)
            });
            return Ok(());
        }
        if INT8_TYPES.has(input.dtype) {
            with_type!(input.dtype, T in [u8, i8] => dequantize_from(cx.parallel(), &parameters, input.stored::<T>(), output));
            return Ok(());
        }
        let chunks = input.stored::<u8>().chunks(input.dtype.bytes_for(CHUNK)).zip(output.chunks_mut(CHUNK));
        for ((bytes, results), start) in chunks.zip((0..).step_by(CHUNK)) {
            cx.resources.check_cancellation()?;
            let (buffer, dims) = (&mut [0f32; CHUNK][..results.len()], &[results.len()]);
            convert(TensorRef { dtype: input.dtype, dims, data: Data::Bytes(bytes) }, TensorMut::of(dims, buffer))?;
            parameters.map(start, buffer, results, |value, scale, zero| (value - zero) * scale);
        }
        Ok(())
    }
}
