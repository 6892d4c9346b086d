//! Inputs and outputs, which clients hold as an `OrtValue`.

pub mod container;
pub mod strings;
pub mod tensor;

use std::ffi::CStr;
use std::sync::Arc;

use ort_sys::{ONNXType, OrtTypeInfo};

use crate::allocator::Allocator;
use crate::boundary::{Out, handles};
use crate::engine::{self, Model, Port, raw};
use crate::status::{Result, error};
use crate::type_info::{TensorInfo, TypeInfo};
use tensor::Tensor;

/// Clones share their elements, as an I/O binding and its client do.
#[derive(Clone)]
pub enum Value {
    Tensor(Arc<Tensor>),
    /// A sequence, a map, or an empty optional.
    Container(Arc<engine::Value>),
}

handles!(Value: OrtValue);

impl From<Tensor> for Value {
    fn from(tensor: Tensor) -> Self {
        Value::Tensor(tensor.into())
    }
}

impl From<engine::Value> for Value {
    fn from(container: engine::Value) -> Self {
        Value::Container(container.into())
    }
}

impl Value {
    pub fn tensor(&self) -> Result<&Tensor> {
        self.as_tensor().ok_or_else(|| error!(ORT_INVALID_ARGUMENT, "the value is not a tensor"))
    }

    pub fn as_tensor(&self) -> Option<&Tensor> {
        if let Value::Tensor(tensor) = self { Some(tensor) } else { None }
    }

    pub fn feed(&self, model: &mut Model, name: &CStr) -> Result {
        match self {
            Value::Tensor(tensor) => model.set_input(name, &*tensor.for_engine()?),
            Value::Container(container) => model.set_input_value(name, container),
        }
    }

    /// An output of the last run. Clients may write to its elements.
    pub fn fetch(model: &mut Model, port: &Port) -> Result<Value> {
        let is_of_strings = port.dtype.is_some_and(|dtype| dtype.is_string());
        if port.is_optional || is_of_strings || port.kind != Some(raw::CAMEO_KIND_TENSOR) {
            let value = model.output_value(&port.name)?;
            if value.kind()? != raw::CAMEO_KIND_TENSOR {
                return Ok(value.into());
            } else if is_of_strings {
                return Tensor::copy_of(&value.tensor()?, Allocator::own()).map(Into::into);
            }
        }
        Tensor::take(model, &port.name).map(Into::into)
    }

    fn type_info(&self) -> Result<TypeInfo> {
        Ok(match self {
            Value::Tensor(tensor) => TypeInfo::Tensor(tensor.info()),
            Value::Container(container) => {
                let kind = container.kind()?;
                let has_keys = [raw::CAMEO_KIND_MAP, raw::CAMEO_KIND_MAP_SEQUENCE].contains(&kind);
                let contents = TensorInfo { dtype: container.dtype().ok(), ..TensorInfo::default() };
                TypeInfo::new(kind, has_keys.then(|| container.key_dtype()).transpose()?, contents)
            }
        })
    }

    fn is_empty_optional(&self) -> Result<bool> {
        Ok(if let Value::Container(container) = self { container.kind()? == raw::CAMEO_KIND_NONE } else { false })
    }
}

pub fn is_tensor(value: &Value, out: Out<i32>) -> Result {
    out.set(value.as_tensor().is_some().into())
}

pub fn is_sparse(_: &Value, out: Out<i32>) -> Result {
    out.set(0)
}

pub fn has_value(value: &Value, out: Out<i32>) -> Result {
    out.set((!value.is_empty_optional()?).into())
}

pub fn kind(value: &Value, out: Out<ONNXType>) -> Result {
    out.set(value.type_info()?.kind() as i32)
}

pub fn type_info(value: &Value, out: Out<*mut OrtTypeInfo>) -> Result {
    if value.is_empty_optional()? { out.set(std::ptr::null_mut()) } else { out.give(value.type_info()?) }
}
