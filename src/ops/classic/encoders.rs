//! Turning categories into other labels, or into columns.

use super::{FEATURES, model, typed_list};
use crate::ops::prelude::*;

const LABELS: Types = Types::of(&[DType::String, DType::I64]);

pub const SCHEMAS: &[Schema] = &[
    model("CategoryMapper", 1, |e| {
        either_way(e, Tensor::list(&e.list::<Text>("cats_strings")?)?, Tensor::list(&e.list::<i64>("cats_int64s")?)?)
    })
    .of(LABELS),
    model("LabelEncoder", 1, |e| {
        let classes = e.list::<Text>("classes_strings")?;
        either_way(e, Tensor::list(&classes)?, Tensor::list(&Vec::from_iter(0..classes.len() as i64))?)
    })
    .of(LABELS),
    model("LabelEncoder", 2, |e| {
        let list = |role: &str| {
            let names = ["strings", "int64s", "floats", "tensor"].map(|kind| format!("{role}_{kind}"));
            typed_list(e, &names.each_ref().map(String::as_str))
        };
        translate(e, list("keys")?, list("values")?)
    })
    .of(FEATURES.and(Types::of(&[DType::String, DType::I16]))),
    model("OneHotEncoder", 1, one_hot).of(FEATURES.and(Types::STRING)),
];

fn either_way<'a>(e: &Expansion<'a>, strings: Tensor, integers: Tensor) -> Result<Vec<Wire<'a>>> {
    if e.input(0).dtype() == DType::String { translate(e, strings, integers) } else { translate(e, integers, strings) }
}

fn translate<'a>(e: &Expansion<'a>, keys: Tensor, values: Tensor) -> Result<Vec<Wire<'a>>> {
    ensure!(keys.len() == values.len(), InvalidModel, "it has {} keys and {} values", keys.len(), values.len());
    let default = e.body.tensor(default_value(e, values.dtype()));
    let choices = e.body.concat(&[e.body.tensor(Ok(values)), default], 0);
    call!(Gather(choices, call!(Lookup(e.input(0)), keys = keys))).done()
}

/// A list of one. Exporters write defaults of the other types too, which mean nothing.
fn default_value(settings: &Settings, dtype: DType) -> Result<Tensor> {
    settings.ignore(&["default_string", "default_int64", "default_float"]);
    match settings.tensor("default_tensor")? {
        Some(tensor) => {
            let fits = tensor.len() == 1 && tensor.dtype() == dtype;
            ensure!(fits, InvalidModel, "the attribute \"default_tensor\" must be one {dtype}, not {tensor:?}");
            Ok(tensor.reshaped(&[1]))
        }
        None if dtype == DType::String => Tensor::list(&[settings.or("default_string", Text::from("_Unused"))?]),
        None if Types::FLOATS.has(dtype) => Tensor::list(&[settings.or("default_float", -0.0f32)?])?.cast(dtype),
        None => Tensor::list(&[settings.or("default_int64", -1i64)?])?.cast(dtype),
    }
}

fn one_hot<'a>(e: &Expansion<'a>) -> Result<Vec<Wire<'a>>> {
    let (x, categories) = (e.input(0), typed_list(e, &["cats_strings", "cats_int64s"])?);
    let columns = Vec::from_iter(0..categories.len() as i64);
    let x = if Types::FLOATS.has(x.dtype()) { x.cast(DType::I64) } else { x };
    let places = call!(Lookup(x), keys = categories, strict = !e.or("zeros", true)?);
    call!(Equal(places.unsqueeze([-1]), columns)).cast(DType::F32).done()
}
