//! Descriptions of types and shapes.

use std::ffi::{CString, c_char};

use ort_sys::ONNXType::*;
use ort_sys::{
    ONNXTensorElementDataType, ONNXType, OrtMapTypeInfo, OrtOptionalTypeInfo, OrtSequenceTypeInfo,
    OrtTensorTypeAndShapeInfo, OrtTypeInfo,
};

use crate::boundary::{Array, ArrayMut, Out, handles};
use crate::dtype::DType;
use crate::engine::{Port, raw};
use crate::status::{Result, error};

#[derive(Clone)]
pub enum TypeInfo {
    Unknown,
    Tensor(TensorInfo),
    Sequence(Box<TypeInfo>),
    Map(Option<DType>, Box<TypeInfo>),
    Optional(Box<TypeInfo>),
}

#[derive(Clone, Default)]
pub struct TensorInfo {
    pub dtype: Option<DType>,
    /// `None` if even the rank is unknown.
    pub dims: Option<Vec<i64>>,
    /// There may be fewer than dims.
    pub dim_names: Vec<CString>,
}

handles!(TypeInfo: OrtTypeInfo, OrtSequenceTypeInfo, OrtMapTypeInfo, OrtOptionalTypeInfo);
handles!(TensorInfo: OrtTensorTypeAndShapeInfo);

impl TypeInfo {
    /// `tensor` describes the value itself, or those that it holds.
    pub fn new(kind: raw::cameo_kind, key_dtype: Option<DType>, tensor: TensorInfo) -> Self {
        let tensor = TypeInfo::Tensor(tensor);
        match kind {
            raw::CAMEO_KIND_TENSOR => tensor,
            raw::CAMEO_KIND_SEQUENCE => TypeInfo::Sequence(tensor.into()),
            raw::CAMEO_KIND_MAP => TypeInfo::Map(key_dtype, tensor.into()),
            raw::CAMEO_KIND_MAP_SEQUENCE => TypeInfo::Sequence(TypeInfo::Map(key_dtype, tensor.into()).into()),
            _ => TypeInfo::Unknown,
        }
    }

    pub fn of_port(port: &Port) -> Self {
        let tensor = TensorInfo { dtype: port.dtype, dims: port.dims.clone(), dim_names: port.dim_names.clone() };
        let info = port.kind.map_or(TypeInfo::Unknown, |kind| TypeInfo::new(kind, port.key_dtype, tensor));
        if port.is_optional { TypeInfo::Optional(info.into()) } else { info }
    }

    pub fn kind(&self) -> ONNXType {
        match self {
            TypeInfo::Unknown => ONNX_TYPE_UNKNOWN,
            TypeInfo::Tensor(_) => ONNX_TYPE_TENSOR,
            TypeInfo::Sequence(_) => ONNX_TYPE_SEQUENCE,
            TypeInfo::Map(..) => ONNX_TYPE_MAP,
            TypeInfo::Optional(_) => ONNX_TYPE_OPTIONAL,
        }
    }

    fn if_kind(&self, kind: ONNXType) -> Option<&Self> {
        Some(self).filter(|info| info.kind() == kind)
    }
}

impl TensorInfo {
    fn dims(&self) -> &[i64] {
        self.dims.as_deref().unwrap_or_default()
    }
}

/// 0 is the API's number for an undefined type.
fn number(dtype: Option<DType>) -> i32 {
    dtype.map_or(0, DType::for_client)
}

pub fn kind(info: &TypeInfo, out: Out<ONNXType>) -> Result {
    out.set(info.kind() as i32)
}

pub fn as_tensor(info: &TypeInfo, out: Out<*const OrtTensorTypeAndShapeInfo>) -> Result {
    out.lend(if let TypeInfo::Tensor(tensor) = info { Some(tensor) } else { None })
}

pub fn as_sequence(info: &TypeInfo, out: Out<*const OrtSequenceTypeInfo>) -> Result {
    out.lend(info.if_kind(ONNX_TYPE_SEQUENCE))
}

pub fn as_map(info: &TypeInfo, out: Out<*const OrtMapTypeInfo>) -> Result {
    out.lend(info.if_kind(ONNX_TYPE_MAP))
}

pub fn as_optional(info: &TypeInfo, out: Out<*const OrtOptionalTypeInfo>) -> Result {
    out.lend(info.if_kind(ONNX_TYPE_OPTIONAL))
}

pub fn contents(info: &TypeInfo, out: Out<*mut OrtTypeInfo>) -> Result {
    match info {
        TypeInfo::Sequence(inner) | TypeInfo::Map(_, inner) | TypeInfo::Optional(inner) => out.give((**inner).clone()),
        _ => Err(error!(ORT_INVALID_ARGUMENT, "the type holds no other")),
    }
}

pub fn key_dtype(info: &TypeInfo, out: Out<ONNXTensorElementDataType>) -> Result {
    let TypeInfo::Map(dtype, _) = info else { return Err(error!(ORT_INVALID_ARGUMENT, "the type is not a map")) };
    out.set(number(*dtype))
}

pub fn create(out: Out<*mut OrtTensorTypeAndShapeInfo>) -> Result {
    out.give(TensorInfo::default())
}

pub fn dtype(info: &TensorInfo, out: Out<ONNXTensorElementDataType>) -> Result {
    out.set(number(info.dtype))
}

pub fn set_dtype(info: &mut TensorInfo, dtype: i32) -> Result {
    info.dtype = (dtype != 0).then(|| DType::from_client(dtype)).transpose()?;
    Ok(())
}

pub fn has_shape(info: &TensorInfo) -> bool {
    info.dims.is_some()
}

pub fn rank(info: &TensorInfo, out: Out<usize>) -> Result {
    out.set(info.dims().len())
}

pub fn dims(info: &TensorInfo, dims: ArrayMut<i64>, count: usize) -> Result {
    dims.fill(count, info.dims().iter().copied())
}

pub fn set_dims(info: &mut TensorInfo, dims: Array<i64>, rank: usize) -> Result {
    info.dims = Some(dims.items(rank)?.into());
    Ok(())
}

pub fn dim_names(info: &TensorInfo, names: ArrayMut<*const c_char>, count: usize) -> Result {
    names.fill(count, (0..info.dims().len()).map(|axis| info.dim_names.get(axis).map_or(c"", |name| name).as_ptr()))
}

pub fn set_dim_names(info: &mut TensorInfo, names: ArrayMut<*const c_char>, count: usize) -> Result {
    info.dim_names = names.filled().texts(count)?.into_iter().map(Into::into).collect();
    let dims = info.dims.get_or_insert_default();
    dims.resize(dims.len().max(count), -1);
    Ok(())
}

/// -1 if any dim varies.
pub fn element_count(info: &TensorInfo, out: Out<usize>) -> Result {
    let varies = info.dims().iter().any(|&dim| dim < 0);
    out.set(if varies { usize::MAX } else { crate::value::tensor::element_count(info.dims())? })
}
