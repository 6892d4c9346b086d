//! Support vector machines, with their parameters laid out as in LIBSVM.

use std::ops::Range;

use super::scores::{Classes, Transform};
use super::{expect_len, list_of, matrix, model, samples};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    model("SVMClassifier", 1, classify).outputs(2),
    model("SVMRegressor", 1, regress),
    Schema::native("OneAgainstOne", 1, OneAgainstOne::read).within(PRIVATE).of(Types::F32).outputs(2),
];

#[derive(Clone, Copy)]
enum Similarity {
    Linear,
    Polynomial,
    Radial,
    Sigmoid,
}

/// The kernel's value for each sample and support vector. Without any, the samples themselves.
fn similarities<'a>(node: &Decomposition<'a>, vectors: usize) -> Result<Wire<'a>> {
    use Similarity::*;
    let x = samples(node.input(0))?.cast(DType::F32);
    let kind =
        node.choice("kernel_type", &[("LINEAR", Linear), ("POLY", Polynomial), ("RBF", Radial), ("SIGMOID", Sigmoid)])?;
    let parameters = Some(node.list::<f32>("kernel_params")?).filter(|list| !list.is_empty());
    let parameters = expect_len("kernel_params", parameters.unwrap_or(vec![0.0; 3]), 3)?;
    let [gamma, term, degree] = [0, 1, 2].map(|at| f64::from(parameters[at]));
    if vectors == 0 {
        node.ignore(&["support_vectors"]);
        return Ok(x);
    }
    let vectors = matrix(node, "support_vectors", vectors)?;
    let products = || call!(Gemm(x, vectors), transB = true);
    Ok(match kind {
        Linear => products(),
        Polynomial => call!(Pow(products() * gamma + term, x.like(degree))),
        Radial => call!(Exp(call!(SquaredDistances(x, vectors)) * -gamma)),
        Sigmoid => call!(Tanh(products() * gamma + term)),
    })
}

fn weighted_sums<'a>(node: &Decomposition<'a>, terms: Wire<'a>, columns: usize) -> Result<Wire<'a>> {
    let Some(&rho) = node.list::<f32>("rho")?.first() else { bail!(InvalidModel, "the attribute \"rho\" is missing") };
    Ok(call!(Gemm(terms, matrix(node, "coefficients", columns)?, node.body.scalar(rho)), transB = true))
}

fn regress<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let mut scores = weighted_sums(node, similarities(node, node.get_or("n_supports", 0)?)?, 1)?;
    if node.get_or("one_class", false)? {
        scores = call!(Where(call!(Greater(scores, scores.like(0.0))), scores.like(1.0), scores.like(-1.0)));
    }
    Transform::read(node)?.apply(scores).done()
}

fn classify<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let (classes, transform) = (Classes::read(node, "classlabels_ints")?, Transform::read(node)?);
    let (spans, calibrated) = (spans_of_classes(node)?, !node.list::<f32>("prob_a")?.is_empty());
    let vectors = spans.last().map_or(0, |span| span.end);
    let terms = similarities(node, vectors)?;
    if vectors == 0 {
        ensure!(!calibrated, Unsupported, "probabilities are supported only with support vectors");
        node.ignore(&["prob_b"]);
        let scores = weighted_sums(node, terms, classes.count)?;
        return Ok(vec![classes.best(scores), transform.apply(scores)]);
    }
    expect_len("vectors_per_class", spans, classes.count)?;
    let attributes = node.take_unread().with("vectors_per_class", node.list::<i64>("vectors_per_class")?);
    let attributes = node.raw("prob_a").into_iter().fold(attributes, |all, list| all.with("prob_a", list.clone()));
    let outputs = node.body.nodes(OpType::OneAgainstOne, &[Some(terms)], attributes, 2);
    let paired = classes.count == 2 && !calibrated;
    let scores = if paired { transform.apply_to_pair(outputs[1], false) } else { transform.apply(outputs[1]) };
    Ok(vec![classes.at(outputs[0]), scores])
}

/// Which support vectors belong to each class.
fn spans_of_classes(reader: &AttributeReader) -> Result<Vec<Range<usize>>> {
    let mut end = 0;
    let span = |count: i64| {
        let count = u32::try_from(count).map_err(|_| error!(InvalidModel, "a class cannot have {count} vectors"))?;
        end += count as usize;
        Ok(end - count as usize..end)
    };
    reader.list("vectors_per_class")?.into_iter().map(span).collect()
}

/// Decides between each pair of classes. It gives the class with the most wins, and the
/// probability of each class or else the margin of each pair.
struct OneAgainstOne {
    spans: Vec<Range<usize>>,
    vectors: usize,
    /// For each vector, a column with its weight against each other class.
    coefficients: Vec<f32>,
    rho: Vec<f32>,
    /// The factor and the term of each pair's sigmoid, if there are probabilities.
    sigmoids: Vec<(f32, f32)>,
}

impl OneAgainstOne {
    fn read(reader: &AttributeReader) -> Built {
        let (spans, factors) = (spans_of_classes(reader)?, reader.list::<f32>("prob_a")?);
        let classes = spans.len();
        ensure!(classes >= 2, InvalidModel, "it needs two classes or more");
        let (vectors, pairs) = (spans[classes - 1].end, classes * (classes - 1) / 2);
        let calibrated = if factors.is_empty() { 0 } else { pairs };
        let terms = list_of::<f32>(reader, "prob_b", calibrated)?;
        built(OneAgainstOne {
            coefficients: list_of(reader, "coefficients", vectors.saturating_mul(classes - 1))?,
            rho: list_of(reader, "rho", pairs)?,
            sigmoids: expect_len("prob_a", factors, calibrated)?.into_iter().zip(terms).collect(),
            spans,
            vectors,
        })
    }

    fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        let classes = self.spans.len();
        (0..classes).flat_map(move |first| (first + 1..classes).map(move |second| (first, second)))
    }

    fn columns(&self) -> usize {
        if self.sigmoids.is_empty() { self.rho.len() } else { self.spans.len() }
    }

    /// Gives the class with the most wins; of several, the first.
    fn vote(&self, similarities: &[f32], margins: &mut [f32], wins: &mut [usize]) -> usize {
        let support = |class: usize, row: usize| -> f64 {
            let (weights, span) = (&self.coefficients[row * self.vectors..], self.spans[class].clone());
            weights[span.clone()].iter().zip(&similarities[span]).map(|(weight, x)| f64::from(weight * x)).sum()
        };
        wins.fill(0);
        for (((first, second), margin), &rho) in self.pairs().zip(margins).zip(&self.rho) {
            *margin = (support(first, second - 1) + support(second, first) + f64::from(rho)) as f32;
            wins[if *margin > 0.0 { first } else { second }] += 1;
        }
        (0..wins.len()).rev().max_by_key(|&class| wins[class]).unwrap_or(0)
    }

    /// The second method of Wu, Lin and Weng: the probabilities `p` that make `pQp` least, found
    /// one coordinate at a time. It stops where LIBSVM does, well short of convergence.
    fn couple(&self, margins: &[f32], p: &mut [f32], q: &mut [f32]) {
        const MAX_SWEEPS: usize = 100;
        let classes = p.len();
        q.fill(0.0);
        for (((first, second), margin), (factor, term)) in self.pairs().zip(margins).zip(&self.sigmoids) {
            let wins = (1.0 / (1.0 + (margin * factor + term).exp())).clamp(1e-7, 1.0 - 1e-7);
            for (class, other, loses) in [(first, second, 1.0 - wins), (second, first, wins)] {
                q[class * classes + class] += loses * loses;
                q[class * classes + other] = -wins * (1.0 - wins);
            }
        }
        let slope = |class: usize, p: &[f32]| q[class * classes..].iter().zip(p).map(|(q, p)| q * p).sum::<f32>();
        p.fill(1.0 / classes as f32);
        for _ in 0..MAX_SWEEPS {
            let mut level: f32 = (0..classes).map(|class| p[class] * slope(class, p)).sum();
            if (0..classes).all(|class| (slope(class, p) - level).abs() < 0.005 / classes as f32) {
                break;
            }
            for class in 0..classes {
                let (slope, curvature) = (slope(class, p), q[class * classes + class]);
                let step = (level - slope) / curvature;
                level = (level + step * (step * curvature + 2.0 * slope)) / (1.0 + step).powi(2);
                p[class] += step;
                p.iter_mut().for_each(|p| *p /= 1.0 + step);
            }
        }
    }
}

impl Operator for OneAgainstOne {
    fn output_type(&self, output: usize, _inputs: &Facts) -> Result<Type> {
        Ok([DType::I64, DType::F32][output].into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let [rows, _] = inputs.ranked(0)?;
        inputs.expect_dims(0, &[rows.clone(), self.vectors.into()])?;
        Ok(smallvec![Some(smallvec![rows.clone()]), Some(smallvec![rows, self.columns().into()])])
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (classes, pairs) = (self.spans.len(), self.rho.len());
        let (similarities, winners, scores) = (cx.values::<f32>(0)?, cx.results::<i64>(0)?, cx.results::<f32>(1)?);
        let (margins, matrix) = cx.scratch::<f32>(pairs + classes * classes)?.split_at_mut(pairs);
        let mut wins = cx.budget().vector(classes, 0)?;
        for (row, (winner, scores)) in winners.iter_mut().zip(scores.chunks_mut(self.columns())).enumerate() {
            cx.resources.check_cancellation()?;
            *winner = self.vote(&similarities[row * self.vectors..], margins, &mut wins) as i64;
            if self.sigmoids.is_empty() {
                scores.copy_from_slice(margins)
            } else {
                self.couple(margins, scores, matrix)
            }
        }
        Ok(())
    }
}
