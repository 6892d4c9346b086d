//! `GatherBlockQuantized`: a Gather from a block-quantized table, which stays quantized in memory.

use super::{QuantizedTensor, SIGNED_FLOAT8};
use crate::ops::domains::MICROSOFT;
use crate::ops::prelude::*;

const INT4_TYPES: Types = Types::of(&[DType::U4, DType::I4]);
const TABLE_TYPES: Types = Types::of(&[DType::U8, DType::F4E2M1]).and(INT4_TYPES).and(SIGNED_FLOAT8);

pub const SCHEMAS: &[Schema] = &[Schema::decomposed("GatherBlockQuantized", 1, gather)
    .role(Role::Converts)
    .types(TABLE_TYPES)
    .inputs(3, 4)
    .same_type_inputs(1)
    .domain(MICROSOFT)];

/// Unlike Gather, this operator outputs zeros for an index that is out of range.
fn gather<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let ([table, indices], rank) = (node.first(), node.input(0).rank()?);
    ensure!(
        Types::INTEGERS.has(indices.dtype()),
        TypeMismatch,
        "the indices must be integers, not {}",
        indices.dtype()
    );
    let gather_axis = resolve_axis(node.get_or("gather_axis", 0)?, rank)? as i64;
    let (indices, count) = (indices.cast(DType::I64), call!(Gather(table.shape(), gather_axis)));
    let in_range = call!(And(call!(LessOrEqual(-count, indices)), call!(Less(indices, count))));
    let values = dequantized_slices(node, call!(Where(in_range, indices, 0)), gather_axis)?;
    let in_range = in_range.unsqueeze((gather_axis + 1 - rank as i64..0).collect::<Vec<_>>());
    call!(Where(in_range, values, values.like(0.0))).done()
}

/// Gathers the slices at `indices` along `gather_axis`, and dequantizes them.
fn dequantized_slices<'a>(node: &Decomposition<'a>, indices: Wire<'a>, gather_axis: i64) -> Result<Wire<'a>> {
    let [table, _, scales] = node.first();
    let (zero_points, rank) = (QuantizedTensor::new(table, node.optional(3), TABLE_TYPES)?.zero_point, table.rank()?);
    let quantize_axis = resolve_axis(node.get_or("quantize_axis", 1)?, rank)? as i64;
    let (bits, is_packed_u8) = (node.get_or::<i64>("bits", 4)?, table.dtype() == DType::U8);
    let block = Some(node.get_or::<i64>("block_size", 128)?).filter(|&block| block != 0).unwrap_or(i64::MAX);
    let is_supported =
        !is_packed_u8 || [2, 4, 8].contains(&bits) && gather_axis != quantize_axis && quantize_axis == rank as i64 - 1;
    ensure!(
        is_supported,
        Unsupported,
        "bytes must hold codes of 2, 4 or 8 bits, in blocks along a last axis that is not gathered"
    );

    // Scales may be shared along the other axes.
    let dims = [
        table.shape().slice(0, [0], [quantize_axis]),
        node.body.list(&[1i64]),
        call!(Shape(table), start = quantize_axis + 1),
    ];
    let scales = call!(Expand(scales, node.body.concat(&dims, 0)));
    let dequantize = |quantized, scales, zero_points: Option<Wire<'a>>, axis: i64| {
        call!(DequantizeLinear(quantized, scales, zero_points), axis = axis, block_size = block)
    };
    if gather_axis == quantize_axis {
        return Ok(call!(Gather(dequantize(table, scales, zero_points, quantize_axis), indices), axis = gather_axis));
    }
    // `Gather` would widen packed types to floats.
    let gather_type = if INT4_TYPES.has(table.dtype()) { DType::I8 } else { table.dtype() };
    let pick = |x: Wire<'a>| call!(Gather(x, indices), axis = gather_axis);
    let mut quantized = pick(table.cast(gather_type));
    let scales = pick(scales);
    let mut zero_points = zero_points.map(|zero_points| pick(zero_points.cast(gather_type)));
    if is_packed_u8 {
        let midpoint = || call!(Expand(node.body.scalar(1u8 << (bits - 1)), scales.shape()));
        zero_points = Some(
            zero_points.map_or_else(midpoint, |zero_points| call!(Unpack(zero_points, scales.dim(-1)), bits = bits)),
        );
        quantized = call!(Unpack(quantized, quantized.dim(-1) * (8 / bits) as f64), bits = bits);
    }
    Ok(dequantize(
        quantized,
        scales,
        zero_points,
        if quantize_axis < gather_axis { quantize_axis } else { quantize_axis - rank as i64 },
    ))
}
