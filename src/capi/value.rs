//! Values: tensors, sequences, maps and empty optionals.

use super::arguments::{Out, array, delete, item, shared};
use super::dtype::cameo_dtype;
use super::error::{cameo_error, guard};
use super::tensor::{cameo_tensor, tensor_of};
use crate::error::{Result, bail, error};
use crate::tensor::{DType, Kind, Map, Sequence, Type, Value};

/// The kind of a value: a tensor or a container.
pub type cameo_kind = i32;

/// An empty optional. An optional that has a value is represented as that value.
pub const CAMEO_KIND_NONE: cameo_kind = 0;
/// A tensor.
pub const CAMEO_KIND_TENSOR: cameo_kind = 1;
/// A sequence of tensors of one element type.
pub const CAMEO_KIND_SEQUENCE: cameo_kind = 2;
/// A map from integers or strings to scalars.
pub const CAMEO_KIND_MAP: cameo_kind = 3;
/// A sequence of maps of one type.
pub const CAMEO_KIND_MAP_SEQUENCE: cameo_kind = 4;

/// Any value that an input or output can have. It is immutable, and shares memory with the tensors that it
/// was created from. The caller still owns those tensors' handles.
pub struct cameo_value(pub(super) Value);

pub(super) fn kind_of(ty: Type) -> cameo_kind {
    match ty.kind {
        Kind::Tensor => CAMEO_KIND_TENSOR,
        Kind::Sequence => CAMEO_KIND_SEQUENCE,
        Kind::Map(_) => CAMEO_KIND_MAP,
        Kind::MapSequence(_) => CAMEO_KIND_MAP_SEQUENCE,
    }
}

pub(super) fn key_dtype_of(ty: Type) -> Result<cameo_dtype> {
    let (Kind::Map(keys) | Kind::MapSequence(keys)) = ty.kind else { bail!(TypeMismatch, "expected maps, found {ty}") };
    Ok(keys as i32)
}

pub(super) unsafe fn value_of<'a>(value: *const cameo_value) -> Result<&'a Value> {
    shared(value, "value").map(|handle| &handle.0)
}

unsafe fn type_of(value: *const cameo_value) -> Result<Type> {
    value_of(value)?.ty().ok_or_else(|| error!(TypeMismatch, "an empty optional has no type"))
}

/// Creates an empty optional.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_none_value(out: *mut *mut cameo_value) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.give(cameo_value(Value::None)))
}

/// Wraps a tensor as a value. A view stays a view.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_tensor_value(
    tensor: *const cameo_tensor,
    out: *mut *mut cameo_value,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.give(cameo_value(tensor_of(tensor)?.clone().into())))
}

/// Creates a sequence of `count` tensors, whose dims may differ. Views among them are copied.
///
/// Errors: INVALID_ARGUMENT if `dtype` is unknown, or not that of every item; RESOURCE_EXHAUSTED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_sequence_value(
    dtype: cameo_dtype,
    items: *const *const cameo_tensor,
    count: usize,
    out: *mut *mut cameo_value,
) -> *mut cameo_error {
    guard(|| {
        let tensor = |&item| shared(item, "items[i]").map(|item: &cameo_tensor| item.tensor.clone().into());
        let items = array(items, count, "items")?.iter().map(tensor);
        let item_type = DType::from_number(dtype.into())?.into();
        Out::new(out, "out")?.give(cameo_value(Sequence::collected(item_type, items, &Default::default())?.into()))
    })
}

/// Creates a map from a 1-D tensor of keys and a 1-D tensor of their values. Views are copied.
///
/// Errors: INVALID_ARGUMENT if the keys are not integers or strings, or the two are not lists of
/// one length; RESOURCE_EXHAUSTED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_map_value(
    keys: *const cameo_tensor,
    values: *const cameo_tensor,
    out: *mut *mut cameo_value,
) -> *mut cameo_error {
    guard(|| {
        let map = Map::new(&shared(keys, "keys")?.tensor, &shared(values, "values")?.tensor)?;
        Out::new(out, "out")?.give(cameo_value(map.into()))
    })
}

/// Creates a sequence of `count` maps from `key_dtype` to `dtype`.
///
/// Errors: INVALID_ARGUMENT if a type is unknown, or an item is not such a map.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_map_sequence_value(
    key_dtype: cameo_dtype,
    dtype: cameo_dtype,
    items: *const *const cameo_value,
    count: usize,
    out: *mut *mut cameo_value,
) -> *mut cameo_error {
    guard(|| {
        let kind = Kind::Map(DType::from_number(key_dtype.into())?);
        let map = |&item| shared(item, "items[i]").map(|item: &cameo_value| item.0.clone());
        let items = array(items, count, "items")?.iter().map(map).collect::<Result<Vec<_>>>()?;
        let sequence = Sequence::new(Type { kind, dtype: DType::from_number(dtype.into())? }, items)?;
        Out::new(out, "out")?.give(cameo_value(sequence.into()))
    })
}

/// Gets the value's kind.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_value_get_kind(value: *const cameo_value, out: *mut cameo_kind) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(value_of(value)?.ty().map_or(CAMEO_KIND_NONE, kind_of)))
}

/// Gets the element type of the value's tensors, or the value type of its maps.
///
/// Errors: INVALID_ARGUMENT for an empty optional.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_value_get_dtype(value: *const cameo_value, out: *mut cameo_dtype) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(type_of(value)?.dtype as i32))
}

/// Gets the key type of the value's maps.
///
/// Errors: INVALID_ARGUMENT unless it is a map or a sequence of maps.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_value_get_key_dtype(
    value: *const cameo_value,
    out: *mut cameo_dtype,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(key_dtype_of(type_of(value)?)?))
}

/// Gets the value as a tensor. The caller owns the new handle. Nothing is copied.
///
/// Errors: INVALID_ARGUMENT if it is not a tensor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_value_get_tensor(
    value: *const cameo_value,
    out: *mut *mut cameo_tensor,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.give(value_of(value)?.as_tensor()?.clone().into()))
}

/// Gets the number of items in a sequence of tensors or of maps.
///
/// Errors: INVALID_ARGUMENT if it is not a sequence.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_value_get_item_count(value: *const cameo_value, out: *mut usize) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(value_of(value)?.as_sequence()?.items().len()))
}

/// Gets the sequence item at `index`. The caller owns the new handle. Nothing is copied.
///
/// Errors: INVALID_ARGUMENT if it is not a sequence; OUT_OF_RANGE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_value_get_item(
    value: *const cameo_value,
    index: usize,
    out: *mut *mut cameo_value,
) -> *mut cameo_error {
    guard(|| {
        Out::new(out, "out")?.give(cameo_value(item(value_of(value)?.as_sequence()?.items(), index, "item")?.clone()))
    })
}

/// Gets a map's keys and values as two 1-D tensors. The caller owns both handles. Nothing is copied.
///
/// Errors: INVALID_ARGUMENT if it is not a map.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_value_get_map(
    value: *const cameo_value,
    keys: *mut *mut cameo_tensor,
    values: *mut *mut cameo_tensor,
) -> *mut cameo_error {
    guard(|| {
        let map = value_of(value)?.as_map()?;
        let (keys, values) = (Out::new(keys, "keys")?, Out::new(values, "values")?);
        keys.give(map.keys().clone().into()).and(values.give(map.values().clone().into()))
    })
}

/// Frees a handle to a value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_delete_value(value: *mut cameo_value) {
    delete(value);
}
