//! Classical machine learning: the `ai.onnx.ml` domain.

mod distances;
mod encoders;
mod features;
mod index;
mod linear;
mod maps;
mod scores;
mod svm;
mod trees;

pub(super) use index::Index;

use super::domains::ML;
use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[
    distances::SCHEMAS,
    encoders::SCHEMAS,
    features::SCHEMAS,
    index::SCHEMAS,
    linear::SCHEMAS,
    maps::SCHEMAS,
    svm::SCHEMAS,
    trees::SCHEMAS,
];

const FEATURES: Types = Types::of(&[DType::F32, DType::F64, DType::I64, DType::I32]);

/// The schema of a decomposed `ai.onnx.ml` operator on numeric features.
const fn ml_op(
    name: &'static str,
    since: i64,
    decompose: for<'a> fn(&Decomposition<'a>) -> Result<Vec<Wire<'a>>>,
) -> Schema {
    Schema::decomposed(name, since, decompose).domain(ML).types(FEATURES)
}

/// Returns `x` as a `[samples, features]` matrix. A 1-D input is one sample.
fn as_sample_matrix(x: Wire) -> Result<Wire> {
    match x.fact().dims {
        Some(dims) if dims.len() == 2 => Ok(x),
        Some(dims) if dims.len() != 1 => {
            bail!(ShapeMismatch, "its input has the dims {}, and must have one or two", DisplayDims(&dims))
        }
        _ => Ok(call!(Flatten(x), axis = -1)),
    }
}

/// Keeps f64, and casts every other type to f32.
fn as_float(x: Wire) -> Wire {
    if x.dtype() == DType::F64 { x } else { x.cast(DType::F32) }
}

/// Reads the attribute `name` as a constant matrix with `rows` rows.
fn matrix_attribute<'a>(node: &Decomposition<'a>, name: &str, rows: usize) -> Result<Wire<'a>> {
    let values = node.list::<f32>(name)?;
    let fits = !values.is_empty() && values.len().is_multiple_of(rows);
    ensure!(fits, InvalidModel, "the attribute {name:?} has {} values, which do not make {rows} rows", values.len());
    Ok(node.body.tensor(Tensor::from_slice(&[rows, values.len() / rows], &values)))
}

/// Reads a list attribute that must have `len` items.
fn list_with_len<T>(reader: &AttributeReader, name: &str, len: usize) -> Result<Vec<T>>
where
    Vec<T>: FromAttribute,
{
    expect_len(name, reader.list(name)?, len)
}

fn expect_len<T>(name: &str, list: Vec<T>, len: usize) -> Result<Vec<T>> {
    ensure!(list.len() == len, InvalidModel, "the attribute {name:?} has {} values, not {len}", list.len());
    Ok(list)
}

/// Reads a list that can be given as any one of several attributes, each of a different type. Empty ones are ignored.
pub(super) fn typed_list(reader: &AttributeReader, names: &[&str]) -> Result<Tensor> {
    use crate::graph::Attribute;

    let mut lists = Vec::new();
    for &name in names {
        lists.extend(match reader.raw(name) {
            Some(Attribute::Ints(values)) => Some(Tensor::list(values)?),
            Some(Attribute::Floats(values)) => Some(Tensor::list(values)?),
            Some(Attribute::Texts(values)) => Some(Tensor::list(values)?),
            _ => reader.tensor(name)?.map(|tensor| tensor.reshaped(&[tensor.len()])),
        });
    }
    if lists.iter().any(|list| !list.is_empty()) {
        lists.retain(|list| !list.is_empty());
    }
    ensure!(lists.len() == 1, InvalidModel, "it needs exactly one of the attributes {}", names.join(", "));
    Ok(lists.remove(0))
}
