//! Gated activations, and ONNX Runtime's small fused operators. They are decomposed, so that Cameo's own fusions apply.

use crate::ops::domains::MICROSOFT;
use crate::ops::layout::expect;
use crate::ops::prelude::*;

const fn contrib_schema(
    name: &'static str,
    decompose: for<'a> fn(&Decomposition<'a>) -> Result<Vec<Wire<'a>>>,
) -> Schema {
    Schema::decomposed(name, 1, decompose).domain(MICROSOFT)
}

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("SwiGLU", 28, |node| gated(node, OpType::Swish)).inputs(2, 2),
    Schema::decomposed("GeGLU", 29, |node| gated(node, OpType::Gelu)).inputs(2, 2),
    contrib_schema("Gelu", |node| call!(Gelu(node.input(0))).done()),
    contrib_schema("BiasGelu", |node| call!(Gelu(node.input(0) + node.input(1))).done()).inputs(2, 2),
    contrib_schema("FastGelu", |node| call!(Gelu(node.input(0).plus(node.optional(1))), approximate = "tanh").done())
        .inputs(1, 2),
    contrib_schema("QuickGelu", |node| call!(Swish(node.input(0)), alpha = node.get_or("alpha", 1.702f32)?).done()),
    contrib_schema("FusedMatMul", fused_matmul).inputs(2, 2),
    contrib_schema("TransposeMatMul", fused_matmul).inputs(2, 2),
    contrib_schema("FusedGemm", fused_gemm).inputs(2, 3),
    contrib_schema("FusedConv", fused_conv).inputs(2, 4),
];

fn gated<'a>(node: &Decomposition<'a>, activation: OpType) -> Result<Vec<Wire<'a>>> {
    let [gate, value] = node.first();
    (node.body.node(activation, &[Some(gate)], node.take_unread()) * expect(value, "B", &[gate.shape()])).done()
}

fn fused_matmul<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let operand = |x: Wire<'a>, trans: &str, trans_batch: &str| {
        let (trans, trans_batch) = (node.get_or(trans, false)?, node.get_or(trans_batch, false)?);
        if !(trans || trans_batch) || x.rank()? < 2 {
            return Ok(x);
        }
        let rank = x.rank()?;
        let mut order: Vec<i64> = (0..rank as i64).collect();
        if trans_batch {
            order[..rank - 1].rotate_left(1);
        }
        if trans {
            order.swap(rank - 2, rank - 1);
        }
        Result::Ok(x.transpose(order))
    };
    let (a, b) = (operand(node.input(0), "transA", "transBatchA")?, operand(node.input(1), "transB", "transBatchB")?);
    let (result, alpha) = (call!(MatMul(a, b)), node.number("alpha", 1.0)?);
    if alpha == 1.0 { result } else { result * alpha }.done()
}

/// The activations that may be fused, and the names of their parameters.
const ACTIVATIONS: &[(OpType, &[&str])] = &[
    (OpType::Identity, &[]),
    (OpType::Clip, &["min", "max"]),
    (OpType::Elu, &["alpha"]),
    (OpType::HardSigmoid, &["alpha", "beta"]),
    (OpType::HardSwish, &[]),
    (OpType::LeakyRelu, &["alpha"]),
    (OpType::Relu, &[]),
    (OpType::Selu, &["alpha", "gamma"]),
    (OpType::Sigmoid, &[]),
    (OpType::Softplus, &[]),
    (OpType::Softsign, &[]),
    (OpType::Tanh, &[]),
    (OpType::ThresholdedRelu, &["alpha"]),
];

fn activation(node: &Decomposition) -> Result<(OpType, &'static [&'static str])> {
    node.choice("activation", &ACTIVATIONS.iter().map(|&entry| (entry.0.name(), entry)).collect::<Vec<_>>())
}

fn fused_gemm<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let (activation, names) = activation(node)?;
    let mut parameters = Attributes::default();
    for name in names {
        if let Some(value) = node.get::<f32>(&format!("activation_{name}"))? {
            parameters = parameters.with(name, value);
        }
    }
    let gemm = node.body.node(OpType::Gemm, &node.inputs, node.take_unread());
    node.body.node(activation, &[Some(gemm)], parameters).done()
}

fn fused_conv<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let (activation, names) = activation(node)?;
    let values = node.list::<f32>("activation_params")?;
    ensure!(values.len() == names.len(), InvalidModel, "{activation:?} takes {} activation_params", names.len());
    let parameters = names.iter().zip(values).fold(Attributes::default(), |all, (name, value)| all.with(name, value));
    let conv = node.body.node(OpType::Conv, &[0, 1, 2].map(|input| node.optional(input)), node.take_unread());
    let sum = conv.plus(node.optional(3));
    node.body.node(activation, &[Some(sum)], parameters).done()
}
