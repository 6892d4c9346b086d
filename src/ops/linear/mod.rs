//! Products of matrices.

mod batched;
mod dense;
mod einsum;
mod elimination;
mod ending;
mod equation;

pub use ending::Ending;

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[PRODUCTS, einsum::SCHEMAS, elimination::SCHEMAS];

const PRODUCTS: &[Schema] = &[
    Schema::expanded("MatMul", 1, |e| multiply(e.input(0), e.input(1), false).done()).of(Types::NUMBERS).inputs(2, 2),
    Schema::expanded("Gemm", 7, gemm).of(Types::NUMBERS).inputs(2, 3),
    Schema::native("BatchedMatMul", 1, |_| plain(batched::product_dims, batched::run))
        .of(Types::NUMBERS)
        .inputs(2, 2)
        .within(PRIVATE),
    Schema::native("Linear", 1, dense::Linear::read).of(Types::F32).inputs(2, 4).within(PRIVATE),
];

/// `a` times `b`, or times the transposition of a `b` of two dims.
fn multiply<'a>(a: Wire<'a>, b: Wire<'a>, transposed: bool) -> Wire<'a> {
    if b.dtype() == DType::F32 && b.fact().rank() == Some(2) {
        call!(Linear(a, b), transposed = transposed)
    } else {
        call!(BatchedMatMul(a, if transposed { b.transpose([1, 0]) } else { b }))
    }
}

/// Integers are scaled in double precision.
fn scaled(x: Wire, factor: f64) -> Wire {
    match factor {
        1.0 => x,
        _ if Types::INTEGERS.has(x.dtype()) => (x.cast(DType::F64) * factor).cast(x.dtype()),
        _ => x * factor,
    }
}

fn gemm<'a>(e: &Expansion<'a>) -> Result<Vec<Wire<'a>>> {
    let [a, b] = e.first();
    ensure!(
        [a, b].iter().all(|matrix| matrix.fact().rank().is_none_or(|rank| rank == 2)),
        ShapeMismatch,
        "its factors must have 2 dims"
    );
    let a = if e.or("transA", false)? { a.transpose([1, 0]) } else { a };
    let (product, beta) = (multiply(a, b, e.or("transB", false)?), e.number("beta", 1.0)?);
    scaled(product, e.number("alpha", 1.0)?)
        .plus(e.optional(2).filter(|_| beta != 0.0).map(|term| scaled(term, beta)))
        .done()
}
