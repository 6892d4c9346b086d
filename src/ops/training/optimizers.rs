//! Adagrad, Adam and Momentum: one optimizer step for any number of tensors.

use crate::ops::domains::TRAINING;
use crate::ops::prelude::*;

const fn optimizer(schema: Schema) -> Schema {
    schema.inputs(2, MANY).outputs(MANY).same_type_inputs(1).domain(TRAINING)
}

pub const SCHEMAS: &[Schema] = &[
    optimizer(Schema::decomposed("Adagrad", 1, adagrad)),
    optimizer(Schema::decomposed("Adam", 1, adam)),
    optimizer(Schema::decomposed("Momentum", 1, momentum)),
];

/// The learning rate, and the number of steps so far.
fn rate_and_count<'a>(node: &Decomposition<'a>) -> [Wire<'a>; 2] {
    node.first().map(|scalar| scalar.cast(DType::F64).reshape([]))
}

/// Returns 1 in the first step, and `later` in all later steps.
fn after_first<'a>(count: Wire<'a>, later: Wire<'a>) -> Wire<'a> {
    call!(Where(call!(Greater(count, count.like(0.0))), later, later.like(1.0)))
}

/// Applies `step` to each tensor. After the first two inputs come all the tensors, then all the gradients, then each
/// kind of accumulator. `step` takes a tensor with its accumulators, and its regularized gradient.
fn update_each<'a, const N: usize>(
    node: &Decomposition<'a>,
    step: impl Fn([Wire<'a>; N], Wire<'a>) -> [Wire<'a>; N],
) -> Result<Vec<Wire<'a>>> {
    let inputs: Vec<_> = node.inputs[2..].iter().flatten().copied().collect();
    let (count, norm) = (inputs.len() / (N + 1), node.number("norm_coefficient", 0.0)?);
    let complete = count > 0 && node.inputs.len() == 2 + count * (N + 1);
    ensure!(complete, InvalidModel, "it must have {} inputs for each tensor, after the first two", N + 1);
    let update = |tensor: usize| {
        let state = std::array::from_fn(|kind| inputs[tensor + if kind == 0 { 0 } else { (kind + 1) * count }]);
        step(state, inputs[tensor] * norm + inputs[count + tensor])
    };
    let updated: Vec<_> = (0..count).map(update).collect();
    Ok((0..N).flat_map(|kind| updated.iter().map(move |results| results[kind])).collect())
}

fn adagrad<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let ([rate, count], epsilon) = (rate_and_count(node), node.number("epsilon", 1e-6)?);
    let rate = rate / (count * node.number("decay_factor", 0.0)? + 1.0);
    update_each(node, |[x, squares], gradient| {
        let squares = squares + gradient * gradient;
        [x - rate.cast(x.dtype()) * gradient / (call!(Sqrt(squares)) + epsilon), squares]
    })
}

fn adam<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [rate, count] = rate_and_count(node);
    let (alpha, beta) = (node.number("alpha", 0.9)?, node.number("beta", 0.999)?);
    let epsilon = node.number("epsilon", 1e-6)?;
    let shrink = 1.0 - node.number("norm_coefficient_post", 0.0)?;
    let bias_correction = |decay: f64| count.like(1.0) - call!(Pow(count.like(decay), count));
    let rate = rate * after_first(count, call!(Sqrt(bias_correction(beta))) / bias_correction(alpha));
    update_each(node, |[x, mean, squares], gradient| {
        let mean = mean * alpha + gradient * (1.0 - alpha);
        let squares = squares * beta + gradient * gradient * (1.0 - beta);
        [(x - rate.cast(x.dtype()) * mean / (call!(Sqrt(squares)) + epsilon)) * shrink, mean, squares]
    })
}

fn momentum<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let ([rate, count], alpha) = (rate_and_count(node), f64::from(node.required::<f32>("alpha")?));
    let beta = after_first(count, count.like(node.required::<f32>("beta")?.into()));
    let nesterov = node.choice("mode", &[("standard", false), ("nesterov", true)])?;
    update_each(node, |[x, velocity], gradient| {
        let velocity = velocity * alpha + beta.cast(x.dtype()) * gradient;
        [x - rate.cast(x.dtype()) * if nesterov { gradient + velocity * alpha } else { velocity }, velocity]
    })
}
