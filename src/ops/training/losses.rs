//! Classification losses: NegativeLogLikelihoodLoss and SoftmaxCrossEntropyLoss.

use crate::ops::layout::expect;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("NegativeLogLikelihoodLoss", 12, |node| loss(node, node.input(0))?.done())
        .inputs(2, 3)
        .same_type_inputs(1),
    Schema::decomposed("SoftmaxCrossEntropyLoss", 12, |node| {
        let log_probs = call!(LogSoftmax(node.input(0)), axis = 1);
        Ok(vec![loss(node, log_probs)?, log_probs])
    })
    .inputs(2, 3)
    .outputs(2)
    .same_type_inputs(1),
];

#[derive(Clone, Copy)]
enum Reduction {
    Mean,
    Sum,
    None,
}

fn loss<'a>(node: &Decomposition<'a>, log_probs: Wire<'a>) -> Result<Wire<'a>> {
    let dtype = node.input(1).dtype();
    ensure!(Types::INTEGERS.has(dtype), TypeMismatch, "its targets must be integers, not {dtype}");
    // Without these checks, the gathers below would accept too few targets or too many weights.
    let target_dims = node.body.concat(&[log_probs.dim(0), call!(Shape(log_probs), start = 2)], 0);
    let targets = expect(node.input(1), "the target", &[target_dims]).cast(DType::I64);
    let ignored = node.get::<i64>("ignore_index")?.map(|index| call!(Equal(targets, index)));
    let zero_ignored = |x: Wire<'a>| ignored.map_or(x, |ignored| call!(Where(ignored, x.like(0.0), x)));
    let classes = zero_ignored(targets);
    let picked = call!(Squeeze(call!(GatherElements(log_probs, classes.unsqueeze([1])), axis = 1), [1]));
    let weights = zero_ignored(match node.optional(2) {
        Some(weights) => {
            call!(Gather(expect(weights, "the weight", &[log_probs.dim(1)]), classes))
        }
        None => call!(Expand(picked.like(1.0), classes.shape())),
    });
    let losses = zero_ignored(-picked) * weights;
    let total = |terms| call!(ReduceSum(terms), keepdims = false);
    let reductions = [("mean", Reduction::Mean), ("sum", Reduction::Sum), ("none", Reduction::None)];
    Ok(match node.choice("reduction", &reductions)? {
        Reduction::Mean => total(losses) / total(weights),
        Reduction::Sum => total(losses),
        Reduction::None => losses,
    })
}
