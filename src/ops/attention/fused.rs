//! Gated activations, and the small fusions of ONNX Runtime's optimizer, taken apart again for ours.

use crate::ops::layout::expect;
use crate::ops::prelude::*;
use crate::ops::registry::MICROSOFT;

const fn microsofts(name: &'static str, expand: for<'a> fn(&Expansion<'a>) -> Result<Vec<Wire<'a>>>) -> Schema {
    Schema::expanded(name, 1, expand).within(MICROSOFT)
}

pub const SCHEMAS: &[Schema] = &[
    Schema::expanded("SwiGLU", 28, |e| gated(e, "Swish")).inputs(2, 2),
    Schema::expanded("GeGLU", 29, |e| gated(e, "Gelu")).inputs(2, 2),
    microsofts("Gelu", |e| call!(Gelu(e.input(0))).done()),
    microsofts("BiasGelu", |e| call!(Gelu(e.input(0) + e.input(1))).done()).inputs(2, 2),
    microsofts("FastGelu", |e| call!(Gelu(e.input(0).plus(e.optional(1))), approximate = "tanh").done()).inputs(1, 2),
    microsofts("QuickGelu", |e| call!(Swish(e.input(0)), alpha = e.or("alpha", 1.702f32)?).done()),
    microsofts("FusedMatMul", fused_matmul).inputs(2, 2),
    microsofts("TransposeMatMul", fused_matmul).inputs(2, 2),
    microsofts("FusedGemm", fused_gemm).inputs(2, 3),
    microsofts("FusedConv", fused_conv).inputs(2, 4),
];

fn gated<'a>(e: &Expansion<'a>, activation: &str) -> Result<Vec<Wire<'a>>> {
    let [gate, value] = e.first();
    (e.body.node(activation, &[Some(gate)], e.rest()) * expect(value, "B", &[gate.shape()])).done()
}

fn fused_matmul<'a>(e: &Expansion<'a>) -> Result<Vec<Wire<'a>>> {
    let factor = |x: Wire<'a>, matrix: &str, batch: &str| {
        let (matrix, batch) = (e.or(matrix, false)?, e.or(batch, false)?);
        if !(matrix || batch) || x.rank()? < 2 {
            return Ok(x);
        }
        let rank = x.rank()?;
        let mut order: Vec<i64> = (0..rank as i64).collect();
        if batch {
            order[..rank - 1].rotate_left(1);
        }
        if matrix {
            order.swap(rank - 2, rank - 1);
        }
        Result::Ok(x.transpose(order))
    };
    let (a, b) = (factor(e.input(0), "transA", "transBatchA")?, factor(e.input(1), "transB", "transBatchB")?);
    let (product, alpha) = (call!(MatMul(a, b)), e.number("alpha", 1.0)?);
    if alpha == 1.0 { product } else { product * alpha }.done()
}

/// The activations that may be fused, and the names of their parameters.
const ACTIVATIONS: &[(&str, &[&str])] = &[
    ("Identity", &[]),
    ("Clip", &["min", "max"]),
    ("Elu", &["alpha"]),
    ("HardSigmoid", &["alpha", "beta"]),
    ("HardSwish", &[]),
    ("LeakyRelu", &["alpha"]),
    ("Relu", &[]),
    ("Selu", &["alpha", "gamma"]),
    ("Sigmoid", &[]),
    ("Softplus", &[]),
    ("Softsign", &[]),
    ("Tanh", &[]),
    ("ThresholdedRelu", &["alpha"]),
];

fn activation(e: &Expansion) -> Result<(&'static str, &'static [&'static str])> {
    e.choice("activation", &ACTIVATIONS.iter().map(|&entry| (entry.0, entry)).collect::<Vec<_>>())
}

fn fused_gemm<'a>(e: &Expansion<'a>) -> Result<Vec<Wire<'a>>> {
    let ((activation, names), mut parameters) = (activation(e)?, Attributes::default());
    for name in names {
        if let Some(value) = e.get::<f32>(&format!("activation_{name}"))? {
            parameters = parameters.with(name, value);
        }
    }
    e.body.node(activation, &[Some(e.body.node("Gemm", &e.inputs, e.rest()))], parameters).done()
}

fn fused_conv<'a>(e: &Expansion<'a>) -> Result<Vec<Wire<'a>>> {
    let ((activation, names), values) = (activation(e)?, e.list::<f32>("activation_params")?);
    ensure!(values.len() == names.len(), InvalidModel, "{activation} takes {} activation_params", names.len());
    let parameters = names.iter().zip(values).fold(Attributes::default(), |all, (name, value)| all.with(name, value));
    let sum = e.body.node("Conv", &[0, 1, 2].map(|input| e.optional(input)), e.rest()).plus(e.optional(3));
    e.body.node(activation, &[Some(sum)], parameters).done()
}
