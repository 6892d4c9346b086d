//! Preprocessing of numeric features.

use super::{FEATURES, as_float, as_sample_matrix, ml_op};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    ml_op("ArrayFeatureExtractor", 1, extract).types(FEATURES.and(Types::STRING)).inputs(2, 2).same_type_inputs(1),
    ml_op("Binarizer", 1, binarize),
    ml_op("FeatureVectorizer", 1, vectorize).inputs(1, MANY),
    ml_op("Imputer", 1, impute),
    ml_op("Normalizer", 1, normalize),
    ml_op("Scaler", 1, scale),
    Schema::native("ExpectFeatureCount", 1, |_| plain(check_feature_count, copy))
        .domain(PRIVATE)
        .types(FEATURES)
        .inputs(2, 2),
];

/// Makes a 1-D tensor a single row. Higher ranks are unchanged.
fn at_least_matrix(x: Wire) -> Wire {
    if x.fact().rank().is_some_and(|rank| rank >= 2) { x } else { call!(Expand(x, [1, 1])) }
}

/// A constant with one value per feature of `x`, or a single value for all features.
fn per_feature<'a, T: Element>(x: Wire<'a>, values: &[T]) -> Wire<'a> {
    let list = x.body.list(values).cast(x.dtype());
    match values.len() {
        1 => call!(Squeeze(list)),
        len if x.known_dim(-1).is(len as i64) => list,
        _ => call!(ExpectFeatureCount(list, x)),
    }
}

/// Checks that input 0 has one value per feature of input 1. Broadcasting alone would accept an input with a single
/// feature.
fn check_feature_count(inputs: &Facts) -> Inferred<Shapes> {
    let ([len], dims) = (inputs.ranked(0)?, inputs.dims(1)?);
    let fits = dims.last().is_some_and(|features| !features.differs(&len));
    ensure!(fits, ShapeMismatch, "it has {len} values for the features of an input of dims {}", DisplayDims(dims));
    output_dims([len])
}

fn copy(cx: &mut Context) -> Result<()> {
    cx.output(0).map(|output| output.copy_from(cx.input(0)))
}

fn extract<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [x, columns] = node.first();
    at_least_matrix(call!(Gather(x, columns.reshape([-1])), axis = -1)).done()
}

fn binarize<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let x = as_float(node.input(0));
    call!(Greater(x, x.like(node.number("threshold", 0.0)?))).cast(node.input(0).dtype()).done()
}

/// Concatenates the inputs, each truncated or zero-padded to its declared width.
fn vectorize<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let widths: Vec<i64> = super::list_with_len(node, "inputdimensions", node.inputs.len())?;
    ensure!(widths.iter().all(|&width| width >= 0), InvalidModel, "the attribute \"inputdimensions\" is negative");
    let resized = |(input, &width): (usize, &i64)| {
        let x = call!(Flatten(at_least_matrix(node.input(input).cast(DType::F32))));
        call!(Pad(x, node.body.concat(&[node.body.list(&[0i64; 3]), node.body.list(&[width]) - x.dim(1)], 0)))
    };
    node.body.concat(&widths.iter().enumerate().map(resized).collect::<Vec<_>>(), 1).done()
}

fn impute<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let x = node.input(0);
    let (floats, float) = (node.list::<f32>("imputed_value_floats")?, node.number("replaced_value_float", 0.0)?);
    let (integers, integer) = (node.list::<i64>("imputed_value_int64s")?, node.get_or("replaced_value_int64", 0i64)?);
    let is_float = Types::FLOATS.has(x.dtype());
    let fits = floats.is_empty() != is_float && integers.is_empty() == is_float;
    ensure!(fits, InvalidModel, "it needs imputed values of the kind of its input, {}, and no others", x.dtype());
    let (missing, imputed) = if is_float {
        let missing = if float.is_nan() { call!(IsNaN(x)) } else { call!(Equal(x, x.like(float))) };
        (missing, per_feature(x, &floats))
    } else {
        (call!(Equal(x.cast(DType::I64), integer)), per_feature(x, &integers))
    };
    call!(Where(missing, imputed, x)).done()
}

fn normalize<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    type Norm = fn(Wire) -> Wire;
    let norms: [(_, Norm); 3] = [
        ("MAX", |x| call!(ReduceMax(x, [1]))),
        ("L1", |x| call!(ReduceSum(call!(Abs(x)), [1]))),
        ("L2", |x| call!(Sqrt(call!(ReduceSumSquare(x, [1]))))),
    ];
    let x = as_float(as_sample_matrix(node.input(0))?);
    let norm = node.choice("norm", &norms)?(x);
    let divisor = call!(Where(call!(Equal(norm, x.like(0.0))), x.like(1.0), norm));
    (x / divisor).cast(DType::F32).reshape_to(&[node.input(0).shape()]).done()
}

fn scale<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let x = as_float(node.input(0));
    let list = |name, default: f32| node.get_or(name, vec![default]).map(|values| per_feature(x, &values));
    ((x - list("offset", 0.0)?) * list("scale", 1.0)?).cast(DType::F32).done()
}
