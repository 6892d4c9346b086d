//! Fuses GELU, Swish and HardSwish, which exporters spell out as `x` times a function of `x`.
//!
//! The function's argument is compared as a polynomial in `x`, so that each way to write it matches.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use cameo_kernels::elementwise::activation::Activation;
use cameo_kernels::elementwise::arithmetic::Arithmetic;

use crate::graph::VariableId;
use crate::ops::Unary;
use crate::optimize::rewrite::magnitude::is_moderate_factor;
use crate::optimize::rewrite::pattern::{Match, Pattern, Var, any_unary, one_of, scalar, var};
use crate::optimize::rewrite::{Fusion, Rewriter};
use crate::tensor::DType;

pub const GELU: Fusion = Fusion { name: "GELU", pattern: gelu_pattern, replace: fuse_gelu };
pub const SWISH: Fusion = Fusion { name: "Swish", pattern: || var(X) * function(), replace: fuse_swish };

const X: Var = Var(0);
const FUNCTION: Var = Var(1);
const ARGUMENT: Var = Var(2);

/// How deep the nodes of an argument may lie.
const MAX_DEPTH: usize = 6;

/// Coefficients, from the constant one up.
type Cubic = [f64; 4];

fn function() -> Pattern {
    any_unary(var(ARGUMENT)).bind(FUNCTION)
}

fn gelu_pattern() -> Pattern {
    let (gate, half) = (|| function() + scalar(1.0), || scalar(0.5));
    one_of([var(X) * gate() * half(), var(X) * half() * gate(), var(X) * (gate() * half())])
}

fn fuse_gelu(graph: &mut Rewriter, found: &Match) -> Option<VariableId> {
    let root = FRAC_2_PI.sqrt();
    let (activation, expected) = match graph.activation_of(found.node(FUNCTION))? {
        Activation::Erf => (Activation::Gelu, [0.0, FRAC_1_SQRT_2, 0.0, 0.0]),
        Activation::Tanh => (Activation::GeluTanh, [0.0, root, 0.0, root * 0.044715]),
        _ => return None,
    };
    let argument = cubic(graph, found[ARGUMENT], found[X], MAX_DEPTH)?;
    let is_gelu = argument.into_iter().zip(expected).all(|(found, exact)| is_near(found, exact));
    graph.require(is_gelu, "its constants differ from GELU's by more than rounding")?;
    replace(graph, found, activation)
}

fn fuse_swish(graph: &mut Rewriter, found: &Match) -> Option<VariableId> {
    let function = graph.activation_of(found.node(FUNCTION))?;
    let activation = match (function, cubic(graph, found[ARGUMENT], found[X], MAX_DEPTH)?) {
        (Activation::Sigmoid, [0.0, alpha, 0.0, 0.0]) => Activation::Swish(alpha as f32),
        (Activation::HardSigmoid(alpha, 0.5), [0.0, 1.0, 0.0, 0.0]) if is_near(alpha.into(), 1.0 / 6.0) => {
            Activation::HardSwish
        }
        _ => return None,
    };
    replace(graph, found, activation)
}

fn replace(graph: &mut Rewriter, found: &Match, activation: Activation) -> Option<VariableId> {
    let (x, output) = (graph.fact(found[X]), graph.fact(found.output()));
    graph.require(output.dtype() == DType::F32, "it is not float32")?;
    let keeps_rank = output.rank().is_some() && x.rank() == output.rank();
    graph.require(keeps_rank, "its rank is unknown, or a constant adds dims to it")?;
    graph.build(found.root, |body| body.apply(Unary(activation), &[Some(body.wire(found[X]))]).id)
}

/// Whether a constant is this one, as exporters round it.
fn is_near(found: f64, exact: f64) -> bool {
    (found - exact).abs() <= 1e-6 * exact.abs()
}

/// `id` as a polynomial in `x`, unless its terms may cancel or its steps overflow.
fn cubic(graph: &Rewriter, id: VariableId, x: VariableId, depth: usize) -> Option<Cubic> {
    if let Some(number) = graph.fact(id).single() {
        return is_moderate_factor(number).then_some([number, 0.0, 0.0, 0.0]);
    }
    if id == x {
        return Some([0.0, 1.0, 0.0, 0.0]);
    }
    let node = graph.producer(id)?;
    let arithmetic = node.arithmetic()?;
    let operand = |input| cubic(graph, node.input(input)?, x, depth.checked_sub(1)?);
    let (a, b) = (operand(0)?, operand(1)?);
    let degree = |cubic: Cubic| cubic.iter().rposition(|&coefficient| coefficient != 0.0).unwrap_or(0);
    match arithmetic {
        Arithmetic::Add if (0..4).all(|power| a[power] == 0.0 || b[power] == 0.0) => {
            Some(std::array::from_fn(|power| a[power] + b[power]))
        }
        Arithmetic::Mul if degree(a) + degree(b) <= 3 => {
            Some(std::array::from_fn(|power| (0..=power).map(|at| a[at] * b[power - at]).sum()))
        }
        Arithmetic::Div if degree(b) == 0 => Some(a.map(|coefficient| coefficient / b[0])),
        _ => None,
    }
}
