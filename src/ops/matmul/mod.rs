//! Products of matrices.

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

pub const SCHEMAS: &[&[Schema]] = &[PRODUCTS, einsum::SCHEMAS, elimination::SCHEMAS];

const PRODUCTS: &[Schema] = &[
    Schema::decomposed("MatMul", 1, |node| multiply(node.input(0), node.input(1), false).done())
        .of(Types::NUMBERS)
        .inputs(2, 2),
    Schema::decomposed("Gemm", 7, gemm).of(Types::NUMBERS).inputs(2, 3),
    Schema::native("BatchedMatMul", 1, |_| built(batched::BatchedMatMul))
        .of(Types::NUMBERS)
        .inputs(2, 2)
        .within(PRIVATE),
    Schema::private("Linear").of(Types::F32).inputs(2, 4),
];

/// `a` times `b`, or times the transposition of a `b` of two dims.
fn multiply<'a>(a: Wire<'a>, b: Wire<'a>, transposed: bool) -> Wire<'a> {
    if b.dtype() == DType::F32 && b.fact().rank() == Some(2) {
        // Packing takes a weight either way round, so one that the graph transposes is read as it is stored.
        let stored = b.fact().constant().and_then(untransposed);
        let (b, transposed) = stored.map_or((b, transposed), |b| (a.body.constant(b), !transposed));
        a.body.apply(Linear::new(transposed), &[Some(a), Some(b)])
    } else {
        call!(BatchedMatMul(a, if transposed { b.transpose([1, 0]) } else { b }))
    }
}

/// The matrix that folding transposes to make this one.
fn untransposed(matrix: &Constant) -> Option<Constant> {
    let node = FoldedNode::of(matrix)?;
    let swaps = node.downcast::<Transpose>()?.order(2).is_ok_and(|order| order[..] == [1, 0]);
    node.input(0).filter(|_| swaps).cloned()
}

/// With its last two axes swapped, if it has two.
fn swapped(x: Wire) -> Result<Wire> {
    let rank = x.rank()? as i64;
    Ok(if rank < 2 { x } else { x.transpose((0..rank - 2).chain([rank - 1, rank - 2]).collect::<Vec<_>>()) })
}

fn gemm<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let ([a, b], any_rank) = (node.first(), node.opset >= 29);
    let is_matrix = |factor: Wire| factor.fact().rank().is_none_or(|rank| rank == 2);
    ensure!(is_matrix(b) && (any_rank || is_matrix(a)), ShapeMismatch, "its factors must have 2 dims");
    let a = match node.get_or("transA", false)? {
        false => a,
        true if any_rank => swapped(a)?,
        true => a.transpose([1, 0]),
    };
    let (product, beta) = (multiply(a, b, node.get_or("transB", false)?), node.number("beta", 1.0)?);
    let term = node.optional(2).map(|term| term.no_larger_than(product)).transpose()?;
    let (alpha, term) = (node.number("alpha", 1.0)?, term.filter(|_| beta != 0.0));
    // Integers are scaled in double precision, and rounded once.
    let unscaled = alpha == 1.0 && (term.is_none() || beta == 1.0);
    let wide = if Types::INTEGERS.has(a.dtype()) && !unscaled { DType::F64 } else { a.dtype() };
    let scaled = |x: Wire<'a>, factor: f64| if factor == 1.0 { x.cast(wide) } else { x.cast(wide) * factor };
    scaled(product, alpha).plus(term.map(|term| scaled(term, beta))).cast(a.dtype()).done()
}
