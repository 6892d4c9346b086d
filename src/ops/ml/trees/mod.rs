//! Tree ensembles. All three ONNX operators decompose into the private `Forest` operator.

mod builder;
mod forest;
mod keyed;
mod read;
mod sweep;

use super::scores::{Classes, PostTransform};
use super::{as_float, as_sample_matrix, ml_op};
use crate::ops::prelude::*;
use forest::Aggregate;

pub const SCHEMAS: &[Schema] = &[
    ml_op("TreeEnsembleClassifier", 1, classify).outputs(2),
    ml_op("TreeEnsembleRegressor", 1, regress),
    ml_op("TreeEnsemble", 5, ensemble).types(Types::FLOATS),
    Schema::native("Forest", 1, read_forest).domain(PRIVATE),
];

fn read_forest(reader: &AttributeReader) -> Built {
    use Aggregate::*;
    // These are only hints for the memory layout.
    reader.ignore(&["nodes_hitrates", "nodes_hitrates_as_tensor"]);
    let targets = reader.positive("n_targets", None)?;
    let (builder, aggregate) = if let Some(prefix) = reader.get::<String>("leaf_prefix")? {
        let names = [("SUM", Sum), ("AVERAGE", Average), ("MIN", Min), ("MAX", Max)];
        (read::from_node_ids(reader, &prefix, targets)?, reader.choice("aggregate_function", &names)?)
    } else {
        let number = reader.get_or("aggregate_function", 1)?;
        (
            read::from_node_indices(reader, targets)?,
            read::choice_by_number("aggregate_function", number, &[Average, Sum, Min, Max])?,
        )
    };
    if reader.required("doubles")? {
        built(builder.finish::<f64>(aggregate, |bound| bound)?)
    } else {
        let round_down =
            |bound: f64| if f64::from(bound as f32) > bound { (bound as f32).next_down() } else { bound as f32 };
        sweep::SweptForest::build_or_fall_back(builder.finish::<f32>(aggregate, round_down)?)
    }
}

fn forest<'a>(node: &Decomposition<'a>, attributes: Attributes) -> Result<Wire<'a>> {
    let x = as_float(as_sample_matrix(node.input(0))?);
    Ok(node.body.node(OpType::Forest, &[Some(x)], attributes.with("doubles", x.dtype() == DType::F64)))
}

/// Adds the base values. `base` may cover only the first columns.
fn with_base<'a>(scores: Wire<'a>, base: &[f64], columns: usize) -> Wire<'a> {
    let padded = || call!(Pad(scores.body.list(base), [0, columns as i64 - base.len() as i64])).cast(scores.dtype());
    scores.plus((!base.is_empty()).then(padded))
}

fn ensemble<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let (_, transform) =
        read::choice_by_number("post_transform", node.get_or("post_transform", 0)?, &PostTransform::NAMES)?;
    transform.apply(forest(node, node.take_unread())?).done()
}

fn regress<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let transform = PostTransform::read(node)?;
    let base = read::float_list(node, "base_values")?;
    let targets = node.positive("n_targets", Some(1))?;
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
    let (classes, transform) = (Classes::read(node, "classlabels_int64s")?, PostTransform::read(node)?);
    let (base, count) = (read::float_list(node, "base_values")?, classes.count);
    let fits = base.len() == count || base.is_empty() || (base.len(), count) == (1, 2);
    ensure!(fits, InvalidModel, "it has {} base values for {count} classes", base.len());
    let attributes = node.take_unread().with("leaf_prefix", "class");
    let ids = node.list::<i64>("class_ids")?;
    let scores =
        |columns: usize| Result::Ok(with_base(forest(node, attributes.with("n_targets", columns))?, &base, columns));

    // For two classes, exporters store only the second class's score, and usually under the first class's ID. ONNX
    // Runtime treats it as a probability if no weight is negative, and as a margin otherwise.
    let scores_only = |class: i64| count == 2 && ids.iter().all(|&id| id == class);
    let is_probability = read::float_list(node, "class_weights")?.iter().all(|&weight| weight >= 0.0);
    let threshold = if is_probability { 0.5 } else { 0.0 };
    let (labels, scores) = if scores_only(0) {
        let second = scores(1)?;
        (classes.by_threshold(second, threshold), transform.apply_to_pair(second, is_probability))
    } else {
        let scores = scores(count)?;
        let labels = if scores_only(1) {
            classes.by_threshold(scores.slice(1, [1], [2]), threshold)
        } else {
            classes.by_max_score(scores)
        };
        (labels, transform.apply(scores))
    };
    Ok(vec![labels, scores.cast(DType::F32)])
}
