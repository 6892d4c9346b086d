//! `DequantizePacked`: GGUF's block formats, except those that need a large codebook.

use half::f16;

use crate::ops::prelude::*;
use crate::tensor::shape_from_signed;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("DequantizePacked", 29, |node| {
        let to = node.get_or("output_dtype", DType::F32)?;
        ensure!(Types::FLOATS.has(to), InvalidModel, "its output_dtype is {to}, which is not a float");
        node.body.node(OpType::DecodeBlocks, &node.inputs, node.take_unread()).cast(to).done()
    })
    .types(Types::of(&[DType::U8])),
    Schema::native("DecodeBlocks", 1, DecodeBlocks::read).linear_time().types(Types::of(&[DType::U8])).domain(PRIVATE),
];

/// A block format: its elements per block, its bytes per block, and a function that decodes one element of a block.
type Format = (usize, usize, fn(&[u8], usize) -> f32);

const FORMATS: &[(&str, Format)] = &[
    ("gguf:q1_0", (128, 18, |b, i| read_f16(b) * (2 * field::<1, 1>(&b[2..], i) - 1) as f32)),
    ("gguf:q2_0", (64, 18, |b, i| read_f16(b) * (field::<2, 1>(&b[2..], i) - 1) as f32)),
    ("gguf:q4_0", (32, 18, |b, i| read_f16(b) * (field::<4, 16>(&b[2..], i) - 8) as f32)),
    ("gguf:q4_1", (32, 20, |b, i| read_f16(b) * field::<4, 16>(&b[4..], i) as f32 + read_f16(&b[2..]))),
    ("gguf:q5_0", (32, 22, |b, i| read_f16(b) * (five_bits(&b[2..], i) - 16) as f32)),
    ("gguf:q5_1", (32, 24, |b, i| read_f16(b) * five_bits(&b[4..], i) as f32 + read_f16(&b[2..]))),
    ("gguf:q8_0", (32, 34, |b, i| read_f16(b) * signed(b[2 + i]))),
    ("gguf:q8_1", (32, 36, |b, i| read_f16(b) * signed(b[4 + i]))),
    ("gguf:q2_k", (256, 84, q2_k)),
    ("gguf:q3_k", (256, 110, q3_k)),
    ("gguf:q4_k", (256, 144, |b, i| k_quant_with_min(b, i, field::<4, 32>(&b[16..], i)))),
    (
        "gguf:q5_k",
        (256, 176, |b, i| k_quant_with_min(b, i, field::<4, 32>(&b[48..], i) | field::<1, 32>(&b[16..], i) << 4)),
    ),
    ("gguf:q6_k", (256, 210, q6_k)),
    ("gguf:q8_k", (256, 292, |b, i| f32::from_le_bytes([b[0], b[1], b[2], b[3]]) * signed(b[4 + i]))),
    ("gguf:iq4_nl", (32, 18, |b, i| read_f16(b) * iq4_value(field::<4, 16>(&b[2..], i)))),
    ("gguf:iq4_xs", (256, 136, iq4_xs)),
    ("gguf:tq1_0", (256, 54, tq1_0)),
    ("gguf:tq2_0", (256, 66, |b, i| read_f16(&b[64..]) * (field::<2, 32>(b, i) - 1) as f32)),
    ("gguf:mxfp4", (32, 17, |b, i| power_of_two(i32::from(b[0]) - 128) * doubled_float4(field::<4, 16>(&b[1..], i)))),
    ("gguf:nvfp4", (64, 36, nvfp4)),
];

fn read_f16(bytes: &[u8]) -> f32 {
    f16::from_le_bytes([bytes[0], bytes[1]]).to_f32()
}

fn signed(byte: u8) -> f32 {
    (byte as i8).into()
}

fn power_of_two(exponent: i32) -> f32 {
    f64::from_bits(((1023 + exponent) as u64) << 52) as f32
}

/// Extracts a field of `BITS` bits. Within each run of `RUN` bytes, the lowest fields of all bytes come first, then the
/// next lowest.
fn field<const BITS: usize, const RUN: usize>(bytes: &[u8], index: usize) -> i32 {
    let (run, level) = (index / RUN / (8 / BITS), index / RUN % (8 / BITS));
    i32::from(bytes[run * RUN + index % RUN]) >> (level * BITS) & ((1 << BITS) - 1)
}

fn five_bits(bytes: &[u8], index: usize) -> i32 {
    field::<1, 1>(bytes, index) << 4 | field::<4, 16>(&bytes[4..], index)
}

/// The non-linear codebook of the `iq4` formats.
fn iq4_value(quant: i32) -> f32 {
    [-127i8, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113][quant as usize].into()
}

/// Twice the value of an FP4 (E2M1) number, which is always an integer.
fn doubled_float4(quant: i32) -> f32 {
    ([0, 1, 2, 3, 4, 6, 8, 12][quant as usize % 8] * if quant < 8 { 1 } else { -1 }) as f32
}

fn q2_k(block: &[u8], index: usize) -> f32 {
    let (pair, quant) = (block[index / 16], field::<2, 32>(&block[16..], index));
    read_f16(&block[80..]) * f32::from(pair & 15) * quant as f32 - read_f16(&block[82..]) * f32::from(pair >> 4)
}

fn q3_k(block: &[u8], index: usize) -> f32 {
    let scale = field::<4, 8>(&block[96..], index / 16) | field::<2, 4>(&block[104..], index / 16) << 4;
    let quant = field::<2, 32>(&block[32..], index) | field::<1, 32>(block, index) << 2;
    read_f16(&block[108..]) * (scale - 32) as f32 * (quant - 4) as f32
}

/// Decodes the K-quants whose eight sub-blocks each have a 6-bit scale and a 6-bit minimum.
fn k_quant_with_min(block: &[u8], index: usize, quant: i32) -> f32 {
    let [scale, minimum, rest] = [4, 8, 12].map(|start| block[start + index / 32 % 4]);
    let [scale, minimum] = if index < 128 {
        [scale & 63, minimum & 63]
    } else {
        [scale >> 6 << 4 | rest & 15, minimum >> 6 << 4 | rest >> 4]
    };
    read_f16(block) * f32::from(scale) * quant as f32 - read_f16(&block[2..]) * f32::from(minimum)
}

fn q6_k(block: &[u8], index: usize) -> f32 {
    let quant = field::<4, 64>(block, index) | field::<2, 32>(&block[128..], index) << 4;
    read_f16(&block[208..]) * signed(block[192 + index / 16]) * (quant - 32) as f32
}

fn iq4_xs(block: &[u8], index: usize) -> f32 {
    let scale = field::<4, 1>(&block[4..], index / 32) | field::<2, 1>(&block[2..], index / 32) << 4;
    read_f16(block) * (scale - 32) as f32 * iq4_value(field::<4, 16>(&block[8..], index))
}

/// Each byte is a fixed-point fraction whose base-3 digits are the quantized values.
fn tq1_0(block: &[u8], index: usize) -> f32 {
    let (start, run, index) = match index {
        ..160 => (0, 32, index),
        160..240 => (32, 16, index - 160),
        _ => (48, 4, index - 240),
    };
    let fraction = block[start + index % run].wrapping_mul(3u8.pow((index / run) as u32));
    read_f16(&block[52..]) * (i32::from(fraction) * 3 / 256 - 1) as f32
}

fn nvfp4(block: &[u8], index: usize) -> f32 {
    let byte = i32::from(block[index / 16]);
    let halved_scale = match (byte >> 3 & 15, byte & 7) {
        _ if byte == 127 => 0.0,
        (0, mantissa) => mantissa as f32 * power_of_two(-10),
        (exponent, mantissa) => (8 + mantissa) as f32 * power_of_two(exponent - 11),
    };
    halved_scale * doubled_float4(field::<4, 8>(&block[4..], index))
}

struct DecodeBlocks {
    format: Format,
    dims: Shape,
}

impl DecodeBlocks {
    fn read(reader: &AttributeReader) -> Built {
        let (name, shape) = (reader.required::<String>("format")?, reader.required::<Vec<i64>>("shape")?);
        let Some(&(_, format)) = FORMATS.iter().find(|(known, _)| *known == name) else {
            let known = crate::error::list_names(FORMATS.iter().map(|&(known, _)| known));
            bail!(Unsupported, "the format {name:?} is not supported, only: {known}")
        };
        let valid = shape.iter().all(|&dim| dim >= 0) && shape.last().is_some_and(|last| last % format.0 as i64 == 0);
        ensure!(valid, InvalidModel, "its shape {shape:?} is not one of whole blocks of {}", format.0);
        built(DecodeBlocks { format, dims: shape_from_signed(&shape)? })
    }
}

impl Operator for DecodeBlocks {
    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(DType::F32.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let (elements, bytes, _) = self.format;
        inputs.expect_dims(0, &[(self.dims.iter().product::<usize>() / elements * bytes).into()])?;
        output_dims(dims_of(&self.dims))
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let ((elements, bytes, element), input) = (self.format, cx.values::<u8>(0)?);
        cx.parallel().for_each_chunk(
            cx.output_values::<f32>(0)?,
            TASK_ELEMENTS.next_multiple_of(elements),
            &|start, results| {
                for (results, block) in
                    results.chunks_mut(elements).zip(input[start / elements * bytes..].chunks(bytes))
                {
                    results.iter_mut().enumerate().for_each(|(index, result)| *result = element(block, index));
                }
            },
        );
        Ok(())
    }
}
