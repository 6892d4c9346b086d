//! Support vector machines, with their parameters laid out as in LIBSVM.

use std::ops::Range;

use super::scores::{Classes, PostTransform};
use super::{as_sample_matrix, expect_len, list_with_len, matrix_attribute, ml_op};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    ml_op("SVMClassifier", 1, classify).outputs(2),
    ml_op("SVMRegressor", 1, regress),
    Schema::native("OneVsOne", 1, OneVsOne::read).domain(PRIVATE).types(Types::F32).outputs(2),
];

#[derive(Clone, Copy)]
enum KernelType {
    Linear,
    Polynomial,
    Rbf,
    Sigmoid,
}

/// The kernel function of each sample and support vector. Without support vectors, returns the samples themselves.
fn kernel_values<'a>(node: &Decomposition<'a>, vectors: usize) -> Result<Wire<'a>> {
    use KernelType::*;
    let x = as_sample_matrix(node.input(0))?.cast(DType::F32);
    let kind =
        node.choice("kernel_type", &[("LINEAR", Linear), ("POLY", Polynomial), ("RBF", Rbf), ("SIGMOID", Sigmoid)])?;
    let parameters = Some(node.list::<f32>("kernel_params")?).filter(|list| !list.is_empty());
    let parameters = expect_len("kernel_params", parameters.unwrap_or(vec![0.0; 3]), 3)?;
    let [gamma, coef0, degree] = [0, 1, 2].map(|i| f64::from(parameters[i]));
    if vectors == 0 {
        node.ignore(&["support_vectors"]);
        return Ok(x);
    }
    let vectors = matrix_attribute(node, "support_vectors", vectors)?;
    let dot_products = || call!(Gemm(x, vectors), transB = true);
    Ok(match kind {
        Linear => dot_products(),
        Polynomial => call!(Pow(dot_products() * gamma + coef0, x.like(degree))),
        Rbf => call!(Exp(call!(SquaredDistances(x, vectors)) * -gamma)),
        Sigmoid => call!(Tanh(dot_products() * gamma + coef0)),
    })
}

fn weighted_sums<'a>(node: &Decomposition<'a>, terms: Wire<'a>, columns: usize) -> Result<Wire<'a>> {
    let Some(&rho) = node.list::<f32>("rho")?.first() else { bail!(InvalidModel, "the attribute \"rho\" is missing") };
    Ok(call!(Gemm(terms, matrix_attribute(node, "coefficients", columns)?, node.body.scalar(rho)), transB = true))
}

fn regress<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let mut scores = weighted_sums(node, kernel_values(node, node.get_or("n_supports", 0)?)?, 1)?;
    if node.get_or("one_class", false)? {
        scores = call!(Where(call!(Greater(scores, scores.like(0.0))), scores.like(1.0), scores.like(-1.0)));
    }
    PostTransform::read(node)?.apply(scores).done()
}

fn classify<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let (classes, transform) = (Classes::read(node, "classlabels_ints")?, PostTransform::read(node)?);
    let (class_vectors, calibrated) = (class_ranges(node)?, !node.list::<f32>("prob_a")?.is_empty());
    let vectors = class_vectors.last().map_or(0, |range| range.end);
    let terms = kernel_values(node, vectors)?;
    if vectors == 0 {
        ensure!(!calibrated, Unsupported, "probabilities are supported only with support vectors");
        node.ignore(&["prob_b"]);
        let scores = weighted_sums(node, terms, classes.count)?;
        return Ok(vec![classes.by_max_score(scores), transform.apply(scores)]);
    }
    expect_len("vectors_per_class", class_vectors, classes.count)?;
    let attributes = node.take_unread().with("vectors_per_class", node.list::<i64>("vectors_per_class")?);
    let attributes = node.raw("prob_a").into_iter().fold(attributes, |all, list| all.with("prob_a", list.clone()));
    let outputs = node.body.nodes(OpType::OneVsOne, &[Some(terms)], attributes, 2);
    let paired = classes.count == 2 && !calibrated;
    let scores = if paired { transform.apply_to_pair(outputs[1], false) } else { transform.apply(outputs[1]) };
    Ok(vec![classes.labels_at(outputs[0]), scores])
}

/// The range of support vectors that belongs to each class.
fn class_ranges(reader: &AttributeReader) -> Result<Vec<Range<usize>>> {
    let mut end = 0;
    let range = |count: i64| {
        let count = u32::try_from(count).map_err(|_| error!(InvalidModel, "a class cannot have {count} vectors"))?;
        end += count as usize;
        Ok(end - count as usize..end)
    };
    reader.list("vectors_per_class")?.into_iter().map(range).collect()
}

/// One-vs-one voting between all pairs of classes. Outputs the class with the most wins, and either the probability of
/// each class or the margin of each pair.
struct OneVsOne {
    class_vectors: Vec<Range<usize>>,
    vectors: usize,
    /// A `[classes - 1, vectors]` matrix: each support vector's weight against each of the other classes.
    coefficients: Vec<f32>,
    rho: Vec<f32>,
    /// The Platt scaling parameters `prob_a` and `prob_b` of each pair. Empty if the model gives no probabilities.
    sigmoids: Vec<(f32, f32)>,
}

impl OneVsOne {
    fn read(reader: &AttributeReader) -> Built {
        let (class_vectors, prob_a) = (class_ranges(reader)?, reader.list::<f32>("prob_a")?);
        let classes = class_vectors.len();
        ensure!(classes >= 2, InvalidModel, "it needs two classes or more");
        let (vectors, pairs) = (class_vectors[classes - 1].end, classes * (classes - 1) / 2);
        let calibrated = if prob_a.is_empty() { 0 } else { pairs };
        let prob_b = list_with_len::<f32>(reader, "prob_b", calibrated)?;
        built(OneVsOne {
            coefficients: list_with_len(reader, "coefficients", vectors.saturating_mul(classes - 1))?,
            rho: list_with_len(reader, "rho", pairs)?,
            sigmoids: expect_len("prob_a", prob_a, calibrated)?.into_iter().zip(prob_b).collect(),
            class_vectors,
            vectors,
        })
    }

    fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        let classes = self.class_vectors.len();
        (0..classes).flat_map(move |first| (first + 1..classes).map(move |second| (first, second)))
    }

    fn columns(&self) -> usize {
        if self.sigmoids.is_empty() { self.rho.len() } else { self.class_vectors.len() }
    }

    /// Computes the margins, and returns the class with the most wins. Ties go to the first class.
    fn vote(&self, kernel_values: &[f32], margins: &mut [f32], wins: &mut [usize]) -> usize {
        let support = |class: usize, row: usize| -> f64 {
            let (weights, range) = (&self.coefficients[row * self.vectors..], self.class_vectors[class].clone());
            weights[range.clone()].iter().zip(&kernel_values[range]).map(|(weight, x)| f64::from(weight * x)).sum()
        };
        wins.fill(0);
        for (((first, second), margin), &rho) in self.pairs().zip(margins).zip(&self.rho) {
            *margin = (support(first, second - 1) + support(second, first) + f64::from(rho)) as f32;
            wins[if *margin > 0.0 { first } else { second }] += 1;
        }
        (0..wins.len()).rev().max_by_key(|&class| wins[class]).unwrap_or(0)
    }

    /// Pairwise coupling by the second method of Wu, Lin and Weng: finds the probabilities `p` that minimize `pᵀQp` by
    /// coordinate descent. It stops where LIBSVM does, well short of convergence.
    fn couple_probabilities(&self, margins: &[f32], p: &mut [f32], q: &mut [f32]) {
        const MAX_ITERATIONS: usize = 100;
        let classes = p.len();
        q.fill(0.0);
        for (((first, second), margin), (a, b)) in self.pairs().zip(margins).zip(&self.sigmoids) {
            let wins = (1.0 / (1.0 + (margin * a + b).exp())).clamp(1e-7, 1.0 - 1e-7);
            for (class, other, loses) in [(first, second, 1.0 - wins), (second, first, wins)] {
                q[class * classes + class] += loses * loses;
                q[class * classes + other] = -wins * (1.0 - wins);
            }
        }
        let gradient = |class: usize, p: &[f32]| q[class * classes..].iter().zip(p).map(|(q, p)| q * p).sum::<f32>();
        p.fill(1.0 / classes as f32);
        for _ in 0..MAX_ITERATIONS {
            let mut objective: f32 = (0..classes).map(|class| p[class] * gradient(class, p)).sum();
            if (0..classes).all(|class| (gradient(class, p) - objective).abs() < 0.005 / classes as f32) {
                break;
            }
            for class in 0..classes {
                let (gradient, curvature) = (gradient(class, p), q[class * classes + class]);
                let step = (objective - gradient) / curvature;
                objective = (objective + step * (step * curvature + 2.0 * gradient)) / (1.0 + step).powi(2);
                p[class] += step;
                p.iter_mut().for_each(|p| *p /= 1.0 + step);
            }
        }
    }
}

impl Operator for OneVsOne {
    fn output_type(&self, output: usize, _inputs: &Facts) -> Result<Type> {
        Ok([DType::I64, DType::F32][output].into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let [rows, _] = inputs.ranked(0)?;
        inputs.expect_dims(0, &[rows.clone(), self.vectors.into()])?;
        Ok(smallvec![Some(smallvec![rows.clone()]), Some(smallvec![rows, self.columns().into()])])
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (classes, pairs) = (self.class_vectors.len(), self.rho.len());
        let (kernel_values, winners, scores) =
            (cx.values::<f32>(0)?, cx.output_values::<i64>(0)?, cx.output_values::<f32>(1)?);
        let (margins, matrix) = cx.scratch::<f32>(pairs + classes * classes)?.split_at_mut(pairs);
        let mut wins = cx.budget().vector(classes, 0)?;
        for (row, (winner, scores)) in winners.iter_mut().zip(scores.chunks_mut(self.columns())).enumerate() {
            cx.resources.check_cancellation()?;
            *winner = self.vote(&kernel_values[row * self.vectors..], margins, &mut wins) as i64;
            if self.sigmoids.is_empty() {
                scores.copy_from_slice(margins)
            } else {
                self.couple_probabilities(margins, scores, matrix)
            }
        }
        Ok(())
    }
}
