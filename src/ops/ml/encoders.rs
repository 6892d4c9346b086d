//! Categorical encoders: CategoryMapper, LabelEncoder and OneHotEncoder.

use super::{FEATURES, ml_op, typed_list};
use crate::ops::prelude::*;

const LABELS: Types = Types::of(&[DType::String, DType::I64]);

pub const SCHEMAS: &[Schema] = &[
    ml_op("CategoryMapper", 1, |node| {
        map_strings_or_integers(
            node,
            Tensor::list(&node.list::<Text>("cats_strings")?)?,
            Tensor::list(&node.list::<i64>("cats_int64s")?)?,
        )
    })
    .types(LABELS),
    ml_op("LabelEncoder", 1, |node| {
        let classes = node.list::<Text>("classes_strings")?;
        map_strings_or_integers(node, Tensor::list(&classes)?, Tensor::list(&Vec::from_iter(0..classes.len() as i64))?)
    })
    .types(LABELS),
    ml_op("LabelEncoder", 2, |node| {
        let list = |role: &str| {
            let names = ["strings", "int64s", "floats", "tensor"].map(|kind| format!("{role}_{kind}"));
            typed_list(node, &names.each_ref().map(String::as_str))
        };
        map_keys(node, list("keys")?, list("values")?)
    })
    .types(FEATURES.and(Types::of(&[DType::String, DType::I16]))),
    ml_op("OneHotEncoder", 1, one_hot).types(FEATURES.and(Types::STRING)),
];

/// Maps strings to integers or the reverse, depending on the input type.
fn map_strings_or_integers<'a>(node: &Decomposition<'a>, strings: Tensor, integers: Tensor) -> Result<Vec<Wire<'a>>> {
    if node.input(0).dtype() == DType::String {
        map_keys(node, strings, integers)
    } else {
        map_keys(node, integers, strings)
    }
}

fn map_keys<'a>(node: &Decomposition<'a>, keys: Tensor, values: Tensor) -> Result<Vec<Wire<'a>>> {
    ensure!(keys.len() == values.len(), InvalidModel, "it has {} keys and {} values", keys.len(), values.len());
    let default = node.body.tensor(default_value(node, values.dtype()));
    let choices = node.body.concat(&[node.body.tensor(Ok(values)), default], 0);
    call!(Gather(choices, call!(Lookup(node.input(0)), keys = keys))).done()
}

/// The value for unknown keys, as a one-element tensor. Exporters also write defaults for the other types, which are
/// ignored.
fn default_value(reader: &AttributeReader, dtype: DType) -> Result<Tensor> {
    reader.ignore(&["default_string", "default_int64", "default_float"]);
    match reader.tensor("default_tensor")? {
        Some(tensor) => {
            let fits = tensor.len() == 1 && tensor.dtype() == dtype;
            ensure!(fits, InvalidModel, "the attribute \"default_tensor\" must be one {dtype}, not {tensor:?}");
            Ok(tensor.reshaped(&[1]))
        }
        None if dtype == DType::String => Tensor::list(&[reader.get_or("default_string", Text::from("_Unused"))?]),
        None if Types::FLOATS.has(dtype) => Tensor::list(&[reader.get_or("default_float", -0.0f32)?])?.cast(dtype),
        None => Tensor::list(&[reader.get_or("default_int64", -1i64)?])?.cast(dtype),
    }
}

fn one_hot<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let (x, categories) = (node.input(0), typed_list(node, &["cats_strings", "cats_int64s"])?);
    let columns = Vec::from_iter(0..categories.len() as i64);
    let x = if Types::FLOATS.has(x.dtype()) { x.cast(DType::I64) } else { x };
    let indices = call!(Lookup(x), keys = categories, strict = !node.get_or("zeros", true)?);
    call!(Equal(indices.unsqueeze([-1]), columns)).cast(DType::F32).done()
}
