//! Reads the declared types and shapes of graph inputs and outputs.

use prost::bytes::Bytes;

use super::proto;
use crate::error::Result;
use crate::graph::Port;
use crate::tensor::{DType, Kind, Type, checked_count};

pub fn port(info: &proto::ValueInfo) -> Result<Port> {
    let mut port = Port { name: proto::text(&info.name), ..Port::default() };
    let Some(ty) = &info.ty else { return Ok(port) };
    (port.ty, port.optional) = (type_of(ty), ty.optional.is_some());
    if let Some(shape) = shape(info) {
        // Some exporters write -1 for a dynamic dim.
        let dims: Vec<_> = shape.dim.iter().map(|dim| usize::try_from(dim.value?).ok()).collect();
        checked_count(&dims.iter().map(|dim| dim.unwrap_or(1)).collect::<Vec<_>>())
            .map_err(|error| error.context(format_args!("{:?}", port.name)))?;
        *(if contents(ty).tensor.is_some() { &mut port.dims } else { &mut port.item_dims }) = Some(dims);
        port.dim_names = shape.dim.iter().map(|dim| proto::text(&dim.name)).collect();
    }
    Ok(port)
}

/// The type itself, or that of an optional's value.
fn contents(ty: &proto::Type) -> &proto::Type {
    ty.optional.as_ref().and_then(|optional| optional.item.as_deref()).unwrap_or(ty)
}

/// The shape of a tensor, or of a sequence's tensors.
fn shape(info: &proto::ValueInfo) -> Option<&proto::TensorShape> {
    let ty = contents(info.ty.as_ref()?);
    let ty = ty.sequence.as_ref().and_then(|sequence| sequence.item.as_deref()).unwrap_or(ty);
    ty.tensor.as_ref()?.shape.as_ref()
}

/// The value's name, followed by the name of each dim.
pub fn names(info: &proto::ValueInfo) -> impl Iterator<Item = &Bytes> {
    [&info.name].into_iter().chain(shape(info).into_iter().flat_map(|shape| &shape.dim).map(|dim| &dim.name))
}

/// An optional has the type of its value.
pub fn type_of(ty: &proto::Type) -> Option<Type> {
    let dtype = |number: i32| DType::from_number(number.into()).ok();
    match ty {
        proto::Type { tensor: Some(tensor), .. } => dtype(tensor.elem_type).map(Type::from),
        proto::Type { sequence: Some(sequence), .. } => type_of(sequence.item.as_ref()?)?.sequence().ok(),
        proto::Type { optional: Some(optional), .. } => type_of(optional.item.as_ref()?),
        proto::Type { map: Some(map), .. } => {
            let values = type_of(map.value.as_ref()?).filter(|values| values.kind == Kind::Tensor)?;
            Some(Type { kind: Kind::Map(dtype(map.key_type)?), dtype: values.dtype })
        }
        _ => None,
    }
}
