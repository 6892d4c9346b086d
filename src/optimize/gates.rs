//! GELU, Swish and HardSwish, which exporters spell out as `x` times a gate that is a function of `x`.
//!
//! They are matched on meaning: the factors may come in any order, and the gate's argument is
//! compared as a polynomial in `x`.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use cameo_kernels::activation::Activation;

use super::magnitude::is_moderate_factor;
use super::rewrite::{Rewriter, either_way};
use crate::graph::VariableId;
use crate::infer::{Action, TypedNode};
use crate::ops::{Facts, call};
use crate::tensor::DType;

/// How deep the nodes of one spelling lie.
const DEPTH: usize = 6;

/// Coefficients, from the constant one up.
type Cubic = [f64; 4];

/// Whether a constant is this one, as exporters round it.
fn near(found: f64, exact: f64) -> bool {
    (found - exact).abs() <= 1e-6 * exact.abs()
}

pub fn fuse_gates(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let output = graph.fact(node.outputs[0]);
    if !node.is("Mul") || output.dtype() != DType::F32 {
        return None;
    }
    let inner = node.inputs.iter().flatten().filter_map(|&id| graph.made_by(id, "Mul")).flat_map(|inner| &inner.inputs);
    let mut candidates = node
        .inputs
        .iter()
        .chain(inner)
        .flatten()
        .filter(|&&x| output.rank().is_some() && graph.fact(x).rank() == output.rank());
    let (x, activation) = candidates.find_map(|&x| Some((x, gated(graph, node, x)?)))?;
    graph.build(node, |body| call!(Unary(body.wire(x)), activation = activation).id)
}

/// The function of `x` that `product` is.
fn gated(graph: &Rewriter, product: &TypedNode, x: VariableId) -> Option<Activation> {
    let (mut coefficient, mut others) = (1.0, Vec::new());
    let mut pending: Vec<_> = product.inputs.iter().flatten().map(|&id| (id, 0)).collect();
    while let Some((id, depth)) = pending.pop() {
        match (graph.fact(id).single(), graph.made_by(id, "Mul").filter(|_| id != x && depth == 0)) {
            (Some(number), _) => coefficient *= Some(number).filter(|&number| is_moderate_factor(number))?,
            (_, Some(inner)) => pending.extend(inner.inputs.iter().flatten().map(|&id| (id, depth + 1))),
            _ => others.push(id),
        }
    }
    let gate = match others[..] {
        [first, gate] | [gate, first] if first == x => graph.producer(gate)?,
        _ => return None,
    };
    // The function's node, whether one is added to it, and its argument.
    let plus_one = either_way(gate).find(|&(_, one)| gate.is("Add") && graph.fact(one).single() == Some(1.0));
    let function = plus_one.map_or(Some(gate), |(term, _)| graph.producer(term))?;
    let Action::Operator(operator) = &function.action else { return None };
    let activation = operator.activation(&Facts::new(&graph.facts_of(&function.inputs), 1))?;
    let root = FRAC_2_PI.sqrt();
    match (activation, plus_one.is_some(), coefficient, cubic(graph, function.input(0)?, x, DEPTH)?) {
        (Activation::Erf, true, 0.5, [0.0, linear, 0.0, 0.0]) if near(linear, FRAC_1_SQRT_2) => Some(Activation::Gelu),
        (Activation::Tanh, true, 0.5, [0.0, linear, 0.0, cube])
            if near(linear, root) && near(cube, root * 0.044715) =>
        {
            Some(Activation::GeluTanh)
        }
        (Activation::Sigmoid, false, 1.0, [0.0, alpha, 0.0, 0.0]) => Some(Activation::Swish(alpha as f32)),
        (Activation::HardSigmoid(alpha, 0.5), false, 1.0, [0.0, 1.0, 0.0, 0.0]) if near(alpha.into(), 1.0 / 6.0) => {
            Some(Activation::HardSwish)
        }
        _ => None,
    }
}

/// `id` as a polynomial in `x`, unless its terms may cancel or its steps overflow.
fn cubic(graph: &Rewriter, id: VariableId, x: VariableId, depth: usize) -> Option<Cubic> {
    if let Some(number) = graph.fact(id).single() {
        return is_moderate_factor(number).then_some([number, 0.0, 0.0, 0.0]);
    }
    if id == x {
        return Some([0.0, 1.0, 0.0, 0.0]);
    }
    let node = graph.producer(id).filter(|node| matches!(node.schema.name, "Add" | "Mul" | "Div"))?;
    let operand = |input| cubic(graph, node.input(input)?, x, depth.checked_sub(1)?);
    let (a, b) = (operand(0)?, operand(1)?);
    let degree = |cubic: Cubic| cubic.iter().rposition(|&coefficient| coefficient != 0.0).unwrap_or(0);
    match node.schema.name {
        "Add" if (0..4).all(|power| a[power] == 0.0 || b[power] == 0.0) => {
            Some(std::array::from_fn(|power| a[power] + b[power]))
        }
        "Mul" if degree(a) + degree(b) <= 3 => {
            Some(std::array::from_fn(|power| (0..=power).map(|at| a[at] * b[power - at]).sum()))
        }
        "Div" if degree(b) == 0 => Some(a.map(|coefficient| coefficient / b[0])),
        _ => None,
    }
}
