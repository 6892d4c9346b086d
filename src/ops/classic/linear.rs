//! Linear classifiers and regressors.

use super::scores::{Classes, Transform};
use super::{expect_len, matrix, model, samples};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    model("LinearClassifier", 1, classify).outputs(2),
    model("LinearRegressor", 1, |e| Transform::read(e)?.apply(scores(e, e.positive("targets", Some(1))?)?).done()),
];

fn scores<'a>(e: &Expansion<'a>, columns: usize) -> Result<Wire<'a>> {
    let intercepts = Some(e.list::<f32>("intercepts")?).filter(|list| !list.is_empty());
    let intercepts = intercepts.map(|list| expect_len("intercepts", list, columns)).transpose()?;
    let (x, coefficients) = (samples(e.input(0))?.cast(DType::F32), matrix(e, "coefficients", columns)?);
    Ok(call!(Gemm(x, coefficients, intercepts.map(|list| e.body.list(&list))), transB = true))
}

fn classify<'a>(e: &Expansion<'a>) -> Result<Vec<Wire<'a>>> {
    // It tells how the model was trained. The transform already follows from that.
    e.ignore(&["multi_class"]);
    let (classes, transform) = (Classes::read(e, "classlabels_ints")?, Transform::read(e)?);
    if classes.count == 2 && e.list::<f32>("intercepts")?.len() == 1 {
        let second = scores(e, 1)?;
        return Ok(vec![classes.either(second, 0.0), transform.apply_to_pair(second, true)]);
    }
    let scores = scores(e, classes.count)?;
    Ok(vec![classes.best(scores), transform.apply(scores)])
}
