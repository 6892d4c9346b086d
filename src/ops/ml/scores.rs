//! Turns a model's raw scores into probabilities and class labels.

use std::f64::consts::{FRAC_2_PI, SQRT_2};

use super::typed_list;
use crate::ops::prelude::*;

/// The attribute `post_transform`.
#[derive(Clone, Copy, PartialEq)]
pub enum PostTransform {
    None,
    Softmax,
    Logistic,
    SoftmaxZero,
    Probit,
}

impl PostTransform {
    /// Ordered by the integer values that TreeEnsemble uses.
    pub const NAMES: [(&str, PostTransform); 5] = [
        ("NONE", PostTransform::None),
        ("SOFTMAX", PostTransform::Softmax),
        ("LOGISTIC", PostTransform::Logistic),
        ("SOFTMAX_ZERO", PostTransform::SoftmaxZero),
        ("PROBIT", PostTransform::Probit),
    ];

    pub fn read(reader: &AttributeReader) -> Result<PostTransform> {
        reader.choice("post_transform", &PostTransform::NAMES)
    }

    pub fn apply(self, scores: Wire) -> Wire {
        match self {
            PostTransform::None => scores,
            PostTransform::Softmax => call!(Softmax(scores)),
            PostTransform::Logistic => call!(Sigmoid(scores)),
            PostTransform::SoftmaxZero => softmax_zero(scores),
            PostTransform::Probit => probit(scores.cast(DType::F64)).cast(scores.dtype()),
        }
    }

    /// Computes the scores of both classes from the score of the second. If the transform does not imply the kind of
    /// score, `is_probability` says whether it is a probability or a margin.
    pub fn apply_to_pair(self, second: Wire, is_probability: bool) -> Wire {
        let complement = self == PostTransform::Probit || (self == PostTransform::None && is_probability);
        let first = if complement { second.like(1.0) - second } else { -second };
        self.apply(second.body.concat(&[first, second], 1))
    }
}

/// Softmax over the non-zero scores. A row of only zeros gives NaN.
fn softmax_zero(scores: Wire) -> Wire {
    let zero = call!(LessOrEqual(call!(Abs(scores)), scores.like(1e-7)));
    let kept = call!(Where(zero, scores.like(f64::NEG_INFINITY), scores));
    let exponentials = call!(Exp(kept - call!(ReduceMax(kept, [1]))));
    exponentials / call!(ReduceSum(exponentials, [1]))
}

/// Uses Winitzki's approximation of the inverse error function, as ONNX's reference evaluator does.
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
    /// `integers` is the name of the attribute that holds the labels when they are not strings.
    pub fn read(node: &Decomposition<'a>, integers: &str) -> Result<Self> {
        let labels = typed_list(node, &["classlabels_strings", integers])?;
        ensure!(!labels.is_empty(), InvalidModel, "it has no class labels");
        Ok(Classes { count: labels.len(), labels: node.body.tensor(Ok(labels)) })
    }

    pub fn labels_at(&self, indices: Wire<'a>) -> Wire<'a> {
        call!(Gather(self.labels, indices))
    }

    /// The label of each row's highest score.
    pub fn by_max_score(&self, scores: Wire<'a>) -> Wire<'a> {
        self.labels_at(call!(ArgMax(scores), axis = 1, keepdims = false))
    }

    /// The second label where the single column of `scores` exceeds `threshold`, and the first label elsewhere.
    pub fn by_threshold(&self, scores: Wire<'a>, threshold: f64) -> Wire<'a> {
        self.labels_at(call!(Greater(call!(Squeeze(scores, [1])), scores.like(threshold))).cast(DType::I64))
    }
}
