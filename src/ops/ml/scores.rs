//! From a model's raw scores to its outputs.

use std::f64::consts::{FRAC_2_PI, SQRT_2};

use super::typed_list;
use crate::ops::prelude::*;

/// The attribute `post_transform`.
#[derive(Clone, Copy, PartialEq)]
pub enum Transform {
    None,
    Softmax,
    Logistic,
    SoftmaxZero,
    Probit,
}

impl Transform {
    /// In the order of their numbers.
    pub const NAMES: [(&str, Transform); 5] = [
        ("NONE", Transform::None),
        ("SOFTMAX", Transform::Softmax),
        ("LOGISTIC", Transform::Logistic),
        ("SOFTMAX_ZERO", Transform::SoftmaxZero),
        ("PROBIT", Transform::Probit),
    ];

    pub fn read(reader: &AttributeReader) -> Result<Transform> {
        reader.choice("post_transform", &Transform::NAMES)
    }

    pub fn apply(self, scores: Wire) -> Wire {
        match self {
            Transform::None => scores,
            Transform::Softmax => call!(Softmax(scores)),
            Transform::Logistic => call!(Sigmoid(scores)),
            Transform::SoftmaxZero => softmax_without_zeros(scores),
            Transform::Probit => probit(scores.cast(DType::F64)).cast(scores.dtype()),
        }
    }

    /// The scores of two classes, from that of the second. Unless the transform says which it is,
    /// that is a probability if `probability`, and else a margin.
    pub fn apply_to_pair(self, second: Wire, probability: bool) -> Wire {
        let complement = self == Transform::Probit || (self == Transform::None && probability);
        let first = if complement { second.like(1.0) - second } else { -second };
        self.apply(second.body.concat(&[first, second], 1))
    }
}

/// A row of zeros alone gives NaN.
fn softmax_without_zeros(scores: Wire) -> Wire {
    let zero = call!(LessOrEqual(call!(Abs(scores)), scores.like(1e-7)));
    let kept = call!(Where(zero, scores.like(f64::NEG_INFINITY), scores));
    let powers = call!(Exp(kept - call!(ReduceMax(kept, [1]))));
    powers / call!(ReduceSum(powers, [1]))
}

/// By Winitzki's approximation of the inverse error function, which the standard's evaluator uses.
fn probit(probabilities: Wire) -> Wire {
    const A: f64 = 0.147;
    let x = probabilities * 2.0 - 1.0;
    let log = call!(Log(x.like(1.0) - x * x));
    let middle = log * 0.5 + FRAC_2_PI / A;
    call!(Sign(x)) * call!(Sqrt(call!(Sqrt(middle * middle - log / A)) - middle)) * SQRT_2
}

/// The labels of a classifier's classes.
pub struct Classes<'a> {
    pub count: usize,
    labels: Wire<'a>,
}

impl<'a> Classes<'a> {
    /// `integers` names the attribute that has them unless they are strings.
    pub fn read(node: &Decomposition<'a>, integers: &str) -> Result<Self> {
        let labels = typed_list(node, &["classlabels_strings", integers])?;
        ensure!(!labels.is_empty(), InvalidModel, "it has no class labels");
        Ok(Classes { count: labels.len(), labels: node.body.tensor(Ok(labels)) })
    }

    pub fn at(&self, places: Wire<'a>) -> Wire<'a> {
        call!(Gather(self.labels, places))
    }

    /// The label of each row's highest score.
    pub fn best(&self, scores: Wire<'a>) -> Wire<'a> {
        self.at(call!(ArgMax(scores), axis = 1, keepdims = false))
    }

    /// The second label where a column of scores is over `threshold`, and else the first.
    pub fn either(&self, scores: Wire<'a>, threshold: f64) -> Wire<'a> {
        self.at(call!(Greater(call!(Squeeze(scores, [1])), scores.like(threshold))).cast(DType::I64))
    }
}
