//! `GatherBlockQuantized`: picking from a table that stays quantized.

use super::{Codes, SIGNED_FLOAT8};
use crate::ops::domains::MICROSOFT;
use crate::ops::prelude::*;

const NIBBLES: Types = Types::of(&[DType::U4, DType::I4]);
const TABLES: Types = Types::of(&[DType::U8, DType::F4E2M1]).and(NIBBLES).and(SIGNED_FLOAT8);

pub const SCHEMAS: &[Schema] = &[Schema::decomposed("GatherBlockQuantized", 1, gather)
    .role(Role::Converts)
    .of(TABLES)
    .inputs(3, 4)
    .alike(1)
    .within(MICROSOFT)];

/// Unlike Gather, it gives zeros for an index that is out of range.
fn gather<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let ([table, indices], rank) = (node.first(), node.input(0).rank()?);
    ensure!(
        Types::INTEGERS.has(indices.dtype()),
        TypeMismatch,
        "the indices must be integers, not {}",
        indices.dtype()
    );
    let picked = axis_within(node.get_or("gather_axis", 0)?, rank)? as i64;
    let (indices, count) = (indices.cast(DType::I64), call!(Gather(table.shape(), picked)));
    let in_range = call!(And(call!(LessOrEqual(-count, indices)), call!(Less(indices, count))));
    let values = dequantized_slices(node, call!(Where(in_range, indices, 0)), picked)?;
    let in_range = in_range.unsqueeze((picked + 1 - rank as i64..0).collect::<Vec<_>>());
    call!(Where(in_range, values, values.like(0.0))).done()
}

/// The slices at `indices` along the axis `picked`.
fn dequantized_slices<'a>(node: &Decomposition<'a>, indices: Wire<'a>, picked: i64) -> Result<Wire<'a>> {
    let [table, _, scales] = node.first();
    let (zeros, rank) = (Codes::new(table, node.optional(3), TABLES)?.zero, table.rank()?);
    let blocked = axis_within(node.get_or("quantize_axis", 1)?, rank)? as i64;
    let (bits, in_bytes) = (node.get_or::<i64>("bits", 4)?, table.dtype() == DType::U8);
    let block = Some(node.get_or::<i64>("block_size", 128)?).filter(|&block| block != 0).unwrap_or(i64::MAX);
    let served = !in_bytes || [2, 4, 8].contains(&bits) && picked != blocked && blocked == rank as i64 - 1;
    ensure!(
        served,
        Unsupported,
        "bytes must hold codes of 2, 4 or 8 bits, in blocks along a last axis that is not gathered"
    );

    // Scales may be shared along the other axes.
    let dims =
        [table.shape().slice(0, [0], [blocked]), node.body.list(&[1i64]), call!(Shape(table), start = blocked + 1)];
    let scales = call!(Expand(scales, node.body.concat(&dims, 0)));
    let dequantize = |codes, scales, zeros: Option<Wire<'a>>, axis: i64| {
        call!(DequantizeLinear(codes, scales, zeros), axis = axis, block_size = block)
    };
    if picked == blocked {
        return Ok(call!(Gather(dequantize(table, scales, zeros, blocked), indices), axis = picked));
    }
    // `Gather` would widen packed types to floats.
    let narrow = if NIBBLES.has(table.dtype()) { DType::I8 } else { table.dtype() };
    let pick = |x: Wire<'a>| call!(Gather(x, indices), axis = picked);
    let (mut codes, scales, mut zeros) =
        (pick(table.cast(narrow)), pick(scales), zeros.map(|zeros| pick(zeros.cast(narrow))));
    if in_bytes {
        let middle = || call!(Expand(node.body.scalar(1u8 << (bits - 1)), scales.shape()));
        zeros = Some(zeros.map_or_else(middle, |zeros| call!(Unpack(zeros, scales.dim(-1)), bits = bits)));
        codes = call!(Unpack(codes, codes.dim(-1) * (8 / bits) as f64), bits = bits);
    }
    Ok(dequantize(codes, scales, zeros, if blocked < picked { blocked } else { blocked - rank as i64 }))
}
