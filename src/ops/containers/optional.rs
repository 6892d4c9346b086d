//! Optionals. An optional that has a value is represented by the value itself.

use super::{container, scalar};
use crate::ops::prelude::*;
use crate::tensor::Value;

pub const SCHEMAS: &[Schema] = &[
    container("Optional", 15, |reader| built(Optional(reader.get("type")?))).inputs(0, 1),
    container("OptionalGetElement", 15, |_| plain(same_dims, get_element)),
    container("OptionalHasElement", 15, |_| plain_giving(DType::Bool, scalar, has_element)).inputs(0, 1),
];

/// Holds the `type` attribute, which gives the type of an empty optional.
struct Optional(Option<Type>);

impl Operator for Optional {
    fn output_type(&self, _output: usize, inputs: &Facts) -> Result<Type> {
        let given = inputs.has(0).then(|| inputs.ty(0));
        given.or(self.0).ok_or_else(|| error!(InvalidModel, "it has neither an input nor the attribute \"type\""))
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        inputs.common_dims(0..inputs.len())
    }

    fn gives_empty_container(&self, inputs: &Facts) -> bool {
        !inputs.has(0)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        cx.set(0, cx.value(0).clone());
        Ok(())
    }
}

fn get_element(cx: &mut Context) -> Result<()> {
    ensure!(!matches!(cx.value(0), Value::None), InvalidValue, "the optional is empty");
    cx.set(0, cx.value(0).clone());
    Ok(())
}

fn has_element(cx: &mut Context) -> Result<()> {
    cx.set(0, Tensor::scalar(Bool::from(!matches!(cx.value(0), Value::None)))?);
    Ok(())
}
