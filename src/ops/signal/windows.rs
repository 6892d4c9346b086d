//! The cosine-sum window functions: Blackman, Hamming and Hann.

use std::f64::consts::TAU;

use crate::ops::layout::up_to;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("BlackmanWindow", 17, |node| cosine_sum(node, [0.42, 0.5, 0.08])).types(Types::INTEGERS),
    Schema::decomposed("HammingWindow", 17, |node| {
        let (alpha, beta) = if node.opset < 29 { (25.0 / 46.0, 21.0 / 46.0) } else { (0.54, 0.46) };
        cosine_sum(node, [node.number("alpha", alpha)?, node.number("beta", beta)?, 0.0])
    })
    .types(Types::INTEGERS),
    Schema::decomposed("HannWindow", 17, |node| cosine_sum(node, [0.5, 0.5, 0.0])).types(Types::INTEGERS),
];

fn cosine_sum<'a>(node: &Decomposition<'a>, [constant, first, second]: [f64; 3]) -> Result<Vec<Wire<'a>>> {
    let size = node.input(0).reshape([]);
    let period = size.cast(DType::F64) - if node.get_or("periodic", true)? { 0.0 } else { 1.0 };
    let angles = up_to(size).cast(DType::F64) * TAU / period;
    (call!(Cos(angles * 2.0)) * second - call!(Cos(angles)) * first + constant)
        .cast(node.get_or("output_datatype", DType::F32)?)
        .done()
}
