//! The losses of classifiers.

use crate::ops::layout::expect;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("NegativeLogLikelihoodLoss", 12, |node| loss(node, node.input(0))?.done()).inputs(2, 3).alike(1),
    Schema::decomposed("SoftmaxCrossEntropyLoss", 12, |node| {
        let log_chances = call!(LogSoftmax(node.input(0)), axis = 1);
        Ok(vec![loss(node, log_chances)?, log_chances])
    })
    .inputs(2, 3)
    .outputs(2)
    .alike(1),
];

#[derive(Clone, Copy)]
enum Reduction {
    Mean,
    Sum,
    None,
}

fn loss<'a>(node: &Decomposition<'a>, log_chances: Wire<'a>) -> Result<Wire<'a>> {
    let dtype = node.input(1).dtype();
    ensure!(Types::INTEGERS.has(dtype), TypeMismatch, "its targets must be integers, not {dtype}");
    // Gathering alone would let too few targets, or too many weights, pass.
    let places = node.body.concat(&[log_chances.dim(0), call!(Shape(log_chances), start = 2)], 0);
    let targets = expect(node.input(1), "the target", &[places]).cast(DType::I64);
    let ignored = node.get::<i64>("ignore_index")?.map(|index| call!(Equal(targets, index)));
    let counted = |x: Wire<'a>| ignored.map_or(x, |ignored| call!(Where(ignored, x.like(0.0), x)));
    let classes = counted(targets);
    let picked = call!(Squeeze(call!(GatherElements(log_chances, classes.unsqueeze([1])), axis = 1), [1]));
    let weights = counted(match node.optional(2) {
        Some(weights) => {
            call!(Gather(expect(weights, "the weight", &[log_chances.dim(1)]), classes))
        }
        None => call!(Expand(picked.like(1.0), classes.shape())),
    });
    let (losses, total) = (counted(-picked) * weights, |terms| call!(ReduceSum(terms), keepdims = false));
    Ok(
        match node
            .choice("reduction", &[("mean", Reduction::Mean), ("sum", Reduction::Sum), ("none", Reduction::None)])?
        {
            Reduction::Mean => total(losses) / total(weights),
            Reduction::Sum => total(losses),
            Reduction::None => losses,
        },
    )
}
