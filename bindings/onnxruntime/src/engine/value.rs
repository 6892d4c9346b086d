//! Tensors, sequences and maps.

use std::ptr;

use super::raw::*;
use super::{call, lent, owners};
use crate::dtype::DType;
use crate::status::Result;

owners! {
    pub Tensor(cameo_tensor, cameo_delete_tensor);
    pub Value(cameo_value, cameo_delete_value);
}

impl Tensor {
    pub fn from_bytes(dtype: DType, dims: &[i64], bytes: &[u8]) -> Result<Self> {
        let (data, size) = (bytes.as_ptr().cast(), bytes.len());
        call!(cameo_make_tensor(dtype.for_engine(), dims.as_ptr(), dims.len(), data, size) => out).map(Tensor)
    }

    pub fn from_strings(dims: &[i64], strings: &[Vec<u8>]) -> Result<Self> {
        let (starts, lengths): (Vec<_>, Vec<_>) = strings.iter().map(|text| (text.as_ptr().cast(), text.len())).unzip();
        let (starts, lengths) = (starts.as_ptr(), lengths.as_ptr());
        call!(cameo_make_string_tensor(dims.as_ptr(), dims.len(), starts, lengths, strings.len()) => out).map(Tensor)
    }

    /// # Safety
    /// The `size` bytes at `data` must outlive the view, and each model's use of it.
    pub unsafe fn view(dtype: DType, dims: &[i64], data: *mut u8, size: usize) -> Result<Self> {
        let (dtype, strides, names, context) = (dtype.for_engine(), ptr::null(), ptr::null(), ptr::null_mut());
        call!(cameo_make_writable_tensor_view(
            dtype, dims.as_ptr(), strides, names, dims.len(), data.cast(), size, None, context
        ) => out)
        .map(Tensor)
    }

    pub fn dtype(&self) -> Result<DType> {
        DType::from_engine(call!(cameo_tensor_get_dtype(self.0) => out)?)
    }

    pub fn dims(&self) -> Result<&[i64]> {
        let dims = call!(cameo_tensor_get_dims(self.0) => dims, rank)?;
        // SAFETY: they live as long as the handle.
        Ok(unsafe { lent(dims) })
    }

    pub fn bytes(&self) -> Result<&[u8]> {
        let (data, size) = call!(cameo_tensor_get_data(self.0) => data, size)?;
        // SAFETY: they live as long as the handle.
        Ok(unsafe { lent((data.cast(), size)) })
    }

    pub fn strings(&self) -> Result<Vec<&[u8]>> {
        let string = |index| {
            let (text, length) = call!(cameo_tensor_get_string(self.0, index) => text, length)?;
            // SAFETY: it lives as long as the handle.
            Ok(unsafe { lent((text.cast(), length)) })
        };
        (0..call!(cameo_tensor_get_element_count(self.0) => out)?).map(string).collect()
    }
}

impl Value {
    pub fn sequence(dtype: DType, items: &[&Tensor]) -> Result<Self> {
        let items: Vec<_> = items.iter().map(|item| item.0.cast_const()).collect();
        call!(cameo_make_sequence_value(dtype.for_engine(), items.as_ptr(), items.len()) => out).map(Value)
    }

    pub fn none() -> Result<Self> {
        call!(cameo_make_none_value() => out).map(Value)
    }

    pub fn map(keys: &Tensor, values: &Tensor) -> Result<Self> {
        call!(cameo_make_map_value(keys.0, values.0) => out).map(Value)
    }

    pub fn map_sequence(key_dtype: DType, dtype: DType, items: &[&Value]) -> Result<Self> {
        let items: Vec<_> = items.iter().map(|item| item.0.cast_const()).collect();
        let (key_dtype, dtype) = (key_dtype.for_engine(), dtype.for_engine());
        call!(cameo_make_map_sequence_value(key_dtype, dtype, items.as_ptr(), items.len()) => out).map(Value)
    }

    pub fn kind(&self) -> Result<cameo_kind> {
        call!(cameo_value_get_kind(self.0) => out)
    }

    pub fn dtype(&self) -> Result<DType> {
        DType::from_engine(call!(cameo_value_get_dtype(self.0) => out)?)
    }

    pub fn key_dtype(&self) -> Result<DType> {
        DType::from_engine(call!(cameo_value_get_key_dtype(self.0) => out)?)
    }

    pub fn tensor(&self) -> Result<Tensor> {
        call!(cameo_value_get_tensor(self.0) => out).map(Tensor)
    }

    pub fn item_count(&self) -> Result<usize> {
        call!(cameo_value_get_item_count(self.0) => out)
    }

    pub fn item(&self, index: usize) -> Result<Value> {
        call!(cameo_value_get_item(self.0, index) => out).map(Value)
    }

    pub fn keys_and_values(&self) -> Result<[Tensor; 2]> {
        call!(cameo_value_get_map(self.0) => keys, values).map(|(keys, values)| [Tensor(keys), Tensor(values)])
    }
}
