//! Linear classifiers and regressors.

use super::scores::{Classes, Transform};
use super::{expect_len, matrix, model, samples};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    model("LinearClassifier", 1, classify).outputs(2),
    model("LinearRegressor", 1, |node| {
        Transform::read(node)?.apply(scores(node, node.positive("targets", Some(1))?)?).done()
    }),
];

fn scores<'a>(node: &Decomposition<'a>, columns: usize) -> Result<Wire<'a>> {
    let intercepts = Some(node.list::<f32>("intercepts")?).filter(|list| !list.is_empty());
    let intercepts = intercepts.map(|list| expect_len("intercepts", list, columns)).transpose()?;
    let (x, coefficients) = (samples(node.input(0))?.cast(DType::F32), matrix(node, "coefficients", columns)?);
    Ok(call!(Gemm(x, coefficients, intercepts.map(|list| node.body.list(&list))), transB = true))
}

fn classify<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    // It tells how the model was trained. The transform already follows from that.
    node.ignore(&["multi_class"]);
    let (classes, transform) = (Classes::read(node, "classlabels_ints")?, Transform::read(node)?);
    if classes.count == 2 && node.list::<f32>("intercepts")?.len() == 1 {
        let second = scores(node, 1)?;
        return Ok(vec![classes.either(second, 0.0), transform.apply_to_pair(second, true)]);
    }
    let scores = scores(node, classes.count)?;
    Ok(vec![classes.best(scores), transform.apply(scores)])
}
