//! Ensembles of decision trees. All three operators become one `Forest`.

mod draft;
mod forest;
mod keyed;
mod read;
mod sweep;

use super::scores::{Classes, Transform};
use super::{model, real, samples};
use crate::ops::prelude::*;
use forest::Aggregate;

pub const SCHEMAS: &[Schema] = &[
    model("TreeEnsembleClassifier", 1, classify).outputs(2),
    model("TreeEnsembleRegressor", 1, regress),
    model("TreeEnsemble", 5, ensemble).of(Types::FLOATS),
    Schema::native("Forest", 1, read_forest).within(PRIVATE),
];

fn read_forest(reader: &AttributeReader) -> Built {
    use Aggregate::*;
    // They are hints for the layout.
    reader.ignore(&["nodes_hitrates", "nodes_hitrates_as_tensor"]);
    let targets = reader.positive("n_targets", None)?;
    let (draft, aggregate) = if let Some(prefix) = reader.get::<String>("leaf_prefix")? {
        let names = [("SUM", Sum), ("AVERAGE", Average), ("MIN", Least), ("MAX", Greatest)];
        (read::by_ids(reader, &prefix, targets)?, reader.choice("aggregate_function", &names)?)
    } else {
        let number = reader.get_or("aggregate_function", 1)?;
        (
            read::by_places(reader, targets)?,
            read::numbered("aggregate_function", number, &[Average, Sum, Least, Greatest])?,
        )
    };
    if reader.required("doubles")? {
        built(draft.finish::<f64>(aggregate, |bound| bound)?)
    } else {
        let rounded_down =
            |bound: f64| if f64::from(bound as f32) > bound { (bound as f32).next_down() } else { bound as f32 };
        sweep::Swept::or_walked(draft.finish::<f32>(aggregate, rounded_down)?)
    }
}

fn forest<'a>(node: &Decomposition<'a>, attributes: Attributes) -> Result<Wire<'a>> {
    let x = real(samples(node.input(0))?);
    Ok(node.body.node(OpType::Forest, &[Some(x)], attributes.with("doubles", x.dtype() == DType::F64)))
}

/// `base` may have a value for each of the first columns only.
fn with_base<'a>(scores: Wire<'a>, base: &[f64], columns: usize) -> Wire<'a> {
    let padded = || call!(Pad(scores.body.list(base), [0, columns as i64 - base.len() as i64])).cast(scores.dtype());
    scores.plus((!base.is_empty()).then(padded))
}

fn ensemble<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let (_, transform) = read::numbered("post_transform", node.get_or("post_transform", 0)?, &Transform::NAMES)?;
    transform.apply(forest(node, node.take_unread())?).done()
}

fn regress<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let (transform, base, targets) =
        (Transform::read(node)?, read::reals(node, "base_values")?, node.positive("n_targets", Some(1))?);
    ensure!(
        [0, targets].contains(&base.len()),
        InvalidModel,
        "it has {} base values for {targets} targets",
        base.len()
    );
    let scores = forest(node, node.take_unread().with("leaf_prefix", "target").with("n_targets", targets))?;
    transform.apply(with_base(scores, &base, targets)).cast(DType::F32).done()
}

fn classify<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let (classes, transform) = (Classes::read(node, "classlabels_int64s")?, Transform::read(node)?);
    let (base, count) = (read::reals(node, "base_values")?, classes.count);
    let fits = base.len() == count || base.is_empty() || (base.len(), count) == (1, 2);
    ensure!(fits, InvalidModel, "it has {} base values for {count} classes", base.len());
    let (attributes, ids) = (node.take_unread().with("leaf_prefix", "class"), node.list::<i64>("class_ids")?);
    let scores =
        |columns: usize| Result::Ok(with_base(forest(node, attributes.with("n_targets", columns))?, &base, columns));

    // Exporters give two classes one score, the second's, and mostly file it under the first.
    // ONNX Runtime takes it for a probability if no weight is negative, and else for a margin.
    let only = |class: i64| count == 2 && ids.iter().all(|&id| id == class);
    let probability = read::reals(node, "class_weights")?.iter().all(|&weight| weight >= 0.0);
    let threshold = if probability { 0.5 } else { 0.0 };
    let (labels, scores) = if only(0) {
        let second = scores(1)?;
        (classes.either(second, threshold), transform.apply_to_pair(second, probability))
    } else {
        let scores = scores(count)?;
        let labels = if only(1) { classes.either(scores.slice(1, [1], [2]), threshold) } else { classes.best(scores) };
        (labels, transform.apply(scores))
    };
    Ok(vec![labels, scores.cast(DType::F32)])
}
