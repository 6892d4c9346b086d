//! `MatMul`, `Gemm`, `Einsum` and other linear algebra operators.

mod batched;
mod einsum;
mod elimination;
mod epilogue;
mod equation;
mod linear;

pub use batched::BatchedMatMul;
pub use epilogue::FusedEpilogue;
pub use linear::{Linear, packed_matrix};

use super::layout::Transpose;
use super::prelude::*;
use crate::graph::Constant;

pub const SCHEMAS: &[&[Schema]] = &[MATMUL_SCHEMAS, einsum::SCHEMAS, elimination::SCHEMAS];

const MATMUL_SCHEMAS: &[Schema] = &[
    Schema::decomposed("MatMul", 1, |node| multiply(node.input(0), node.input(1), false).done())
        .types(Types::NUMBERS)
        .inputs(2, 2),
    Schema::decomposed("Gemm", 7, gemm).types(Types::NUMBERS).inputs(2, 3),
    Schema::native("BatchedMatMul", 1, |_| built(batched::BatchedMatMul))
        .types(Types::NUMBERS)
        .inputs(2, 2)
        .domain(PRIVATE),
    Schema::private("Linear").types(Types::F32).inputs(2, 4),
];

/// `a × b`, or `a × bᵀ` for a `b` of two dims.
fn multiply<'a>(a: Wire<'a>, b: Wire<'a>, transposed: bool) -> Wire<'a> {
    if b.dtype() == DType::F32 && b.fact().rank() == Some(2) {
        // Packing accepts weights in either orientation, so a Transpose of constant weights is bypassed.
        let stored = b.fact().constant().and_then(untransposed);
        let (b, transposed) = stored.map_or((b, transposed), |b| (a.body.constant(b), !transposed));
        a.body.apply(Linear::new(transposed), &[Some(a), Some(b)])
    } else {
        call!(BatchedMatMul(a, if transposed { b.transpose([1, 0]) } else { b }))
    }
}

/// If `matrix` is a constant-folded Transpose, returns the input of that Transpose.
fn untransposed(matrix: &Constant) -> Option<Constant> {
    let node = FoldedNode::of(matrix)?;
    let swaps = node.downcast::<Transpose>()?.order(2).is_ok_and(|order| order[..] == [1, 0]);
    node.input(0).filter(|_| swaps).cloned()
}

/// Swaps the last two axes of `x`, if it has at least two.
fn swap_last_two_axes(x: Wire) -> Result<Wire> {
    let rank = x.rank()? as i64;
    Ok(if rank < 2 { x } else { x.transpose((0..rank - 2).chain([rank - 1, rank - 2]).collect::<Vec<_>>()) })
}

fn gemm<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let ([a, b], any_rank) = (node.first(), node.opset >= 29);
    let is_matrix = |operand: Wire| operand.fact().rank().is_none_or(|rank| rank == 2);
    ensure!(is_matrix(b) && (any_rank || is_matrix(a)), ShapeMismatch, "its inputs must have 2 dims");
    let a = match node.get_or("transA", false)? {
        false => a,
        true if any_rank => swap_last_two_axes(a)?,
        true => a.transpose([1, 0]),
    };
    let product = multiply(a, b, node.get_or("transB", false)?);
    let beta = node.number("beta", 1.0)?;
    let c = node.optional(2).map(|c| c.no_larger_than(product)).transpose()?;
    let alpha = node.number("alpha", 1.0)?;
    let c = c.filter(|_| beta != 0.0);
    // Integers are scaled in double precision, and rounded once.
    let unscaled = alpha == 1.0 && (c.is_none() || beta == 1.0);
    let compute_type = if Types::INTEGERS.has(a.dtype()) && !unscaled { DType::F64 } else { a.dtype() };
    let scaled =
        |x: Wire<'a>, factor: f64| if factor == 1.0 { x.cast(compute_type) } else { x.cast(compute_type) * factor };
    scaled(product, alpha).plus(c.map(|c| scaled(c, beta))).cast(a.dtype()).done()
}
