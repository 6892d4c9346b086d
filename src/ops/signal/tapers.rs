//! The windows that are sums of cosines.

use std::f64::consts::TAU;

use crate::ops::layout::up_to;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::expanded("BlackmanWindow", 17, |e| cosine_sum(e, [0.42, 0.5, 0.08])).of(Types::INTEGERS),
    Schema::expanded("HammingWindow", 17, |e| {
        let (alpha, beta) = if e.opset < 29 { (25.0 / 46.0, 21.0 / 46.0) } else { (0.54, 0.46) };
        cosine_sum(e, [e.number("alpha", alpha)?, e.number("beta", beta)?, 0.0])
    })
    .of(Types::INTEGERS),
    Schema::expanded("HannWindow", 17, |e| cosine_sum(e, [0.5, 0.5, 0.0])).of(Types::INTEGERS),
];

fn cosine_sum<'a>(e: &Expansion<'a>, [constant, first, second]: [f64; 3]) -> Result<Vec<Wire<'a>>> {
    let size = e.input(0).reshape([]);
    let period = size.cast(DType::F64) - if e.or("periodic", true)? { 0.0 } else { 1.0 };
    let angles = up_to(size).cast(DType::F64) * TAU / period;
    (call!(Cos(angles * 2.0)) * second - call!(Cos(angles)) * first + constant)
        .cast(e.or("output_datatype", DType::F32)?)
        .done()
}
