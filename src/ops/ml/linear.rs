//! Linear classifiers and regressors.

use super::scores::{Classes, PostTransform};
use super::{as_sample_matrix, expect_len, matrix_attribute, ml_op};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    ml_op("LinearClassifier", 1, classify).outputs(2),
    ml_op("LinearRegressor", 1, |node| {
        PostTransform::read(node)?.apply(scores(node, node.positive("targets", Some(1))?)?).done()
    }),
];

fn scores<'a>(node: &Decomposition<'a>, columns: usize) -> Result<Wire<'a>> {
    let intercepts = Some(node.list::<f32>("intercepts")?).filter(|list| !list.is_empty());
    let intercepts = intercepts.map(|list| expect_len("intercepts", list, columns)).transpose()?;
    let x = as_sample_matrix(node.input(0))?.cast(DType::F32);
    let coefficients = matrix_attribute(node, "coefficients", columns)?;
    Ok(call!(Gemm(x, coefficients, intercepts.map(|list| node.body.list(&list))), transB = true))
}

fn classify<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    // This only records how the model was trained; `post_transform` already reflects it.
    node.ignore(&["multi_class"]);
    let (classes, transform) = (Classes::read(node, "classlabels_ints")?, PostTransform::read(node)?);
    if classes.count == 2 && node.list::<f32>("intercepts")?.len() == 1 {
        let second = scores(node, 1)?;
        return Ok(vec![classes.by_threshold(second, 0.0), transform.apply_to_pair(second, true)]);
    }
    let scores = scores(node, classes.count)?;
    Ok(vec![classes.by_max_score(scores), transform.apply(scores)])
}
