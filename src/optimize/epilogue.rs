//! Moving scales, biases, residuals and activations into the product or convolution before them.

use cameo_kernels::window::MAX_AXES;

use super::magnitude::Inspector;
use super::rewrite::{Rewriter, either_way, int_attribute};
use crate::graph::{Attributes, VariableId};
use crate::infer::{Action, TypedNode};
use crate::ops::{Dim, Facts, FusedEpilogue, Wire, call};
use crate::tensor::DType;

const WEIGHTS: usize = 1;
const BIAS: usize = FusedEpilogue::BIAS;
const RESIDUAL: usize = FusedEpilogue::RESIDUAL;

pub fn fuse_epilogue(graph: &mut Rewriter, node: &TypedNode, inspector: &mut Inspector) -> Option<VariableId> {
    match (node.schema.name, &node.action) {
        ("Mul", _) => either_way(node).find_map(|(result, factor)| scale(graph, result, factor, inspector)),
        ("Add", _) => {
            // Into the later of two products, so that the earlier need not be put off.
            let mut orders: Vec<_> = either_way(node).collect();
            orders.sort_by_key(|&(result, _)| std::cmp::Reverse(result));
            orders.into_iter().find_map(|(result, term)| add(graph, result, term, inspector))
        }
        (_, Action::Operator(operator)) => {
            let activation = operator.activation(&Facts::new(&graph.facts_of(&node.inputs), 1))?;
            let product = open_product(graph, node.input(0)?)?;
            rebuild(graph, &product, product.attributes.clone().with("activation", activation), |_| ())
        }
        _ => None,
    }
}

/// The node that gives `id`, if it can still take more steps.
fn open_product(graph: &Rewriter, id: VariableId) -> Option<TypedNode> {
    let node = graph.producer(id)?;
    let has_kernel = match node.schema.name {
        "Linear" | "QuantizedGemm" | "PackedMatMulNBits" => true,
        "ChannelsLastConv" => graph.fact(id).rank()? <= 2 + MAX_AXES,
        _ => false,
    };
    let open = graph.fact(id).dtype() == DType::F32 && has_kernel && node.attributes.get("activation").is_none();
    (open && graph.is_read_once(id)).then(|| node.clone())
}

fn rebuild(
    graph: &mut Rewriter,
    product: &TypedNode,
    attributes: Attributes,
    change: impl FnOnce(&mut [Option<Wire>]),
) -> Option<VariableId> {
    graph.build(product, |body| {
        let inputs = 0..product.inputs.len().max(RESIDUAL + 1);
        let mut inputs: Vec<_> = inputs.map(|input| product.input(input).map(|id| body.wire(id))).collect();
        change(&mut inputs);
        body.node(product.schema.name, &inputs, attributes).id
    })
}

/// The number of columns of `result`, if `constant` has a value for each, or one for all.
fn columns_of(graph: &Rewriter, result: VariableId, constant: VariableId) -> Option<i64> {
    let dims = graph.dims(result)?;
    dims.last()?.fixed().filter(|_| (0..2).any(|trailing| graph.is_constant_along(constant, dims, trailing)))
}

fn scale(
    graph: &mut Rewriter,
    result: VariableId,
    factor: VariableId,
    inspector: &mut Inspector,
) -> Option<VariableId> {
    let product = open_product(graph, result).filter(|product| product.input(RESIDUAL).is_none())?;
    let weights = graph.fact(product.input(WEIGHTS)?).constant().filter(|weights| weights.dtype() == DType::F32)?;
    columns_of(graph, result, factor)?;
    let factors = graph.fact(factor).constant()?;
    let mut scales = |id: VariableId| graph.fact(id).constant().is_some_and(|own| inspector.can_scale(own, factors));
    if ![WEIGHTS, BIAS].into_iter().all(|input| product.input(input).is_none_or(&mut scales)) {
        return None;
    }
    let mut dims = vec![1; weights.dims().len()];
    dims[usize::from(product.is("Linear") && int_attribute(&product, "transposed", 0) == 0)] = -1;
    rebuild(graph, &product, product.attributes.clone(), |inputs| {
        inputs[WEIGHTS] = inputs[WEIGHTS].map(|weights| weights * weights.body.wire(factor).reshape(dims));
        inputs[BIAS] = inputs[BIAS].map(|bias| bias * bias.body.wire(factor).reshape([-1]));
    })
}

fn add(graph: &mut Rewriter, result: VariableId, term: VariableId, inspector: &mut Inspector) -> Option<VariableId> {
    let product = open_product(graph, result)?;
    if let Some(columns) = columns_of(graph, result, term) {
        // A bias is added before the residual, and some kernels start their sums from it.
        inspector.are_moderate_terms(graph.fact(term).constant()?).then_some(())?;
        return rebuild(graph, &product, product.attributes.clone(), |inputs| {
            let term = inputs[0].map(|input| input.body.wire(term).reshape([-1]));
            inputs[BIAS] = term.map(|term| call!(Expand(term, [columns])).plus(inputs[BIAS]));
        });
    }
    // A term that turns out to broadcast is still added rightly, but slowly.
    let (dims, term_dims) = (graph.dims(result)?, graph.dims(term)?);
    let padded = |dims: &[Dim], from_end: usize| dims.iter().rev().nth(from_end).is_none_or(|dim| dim.is(1));
    let may_match =
        (0..dims.len().max(term_dims.len())).all(|from_end| padded(dims, from_end) == padded(term_dims, from_end));
    if !may_match || product.input(RESIDUAL).is_some() {
        return None;
    }
    rebuild(graph, &product, product.attributes.clone(), |inputs| {
        inputs[RESIDUAL] = inputs[0].map(|input| input.body.wire(term))
    })
}
