//! Sequences and maps. Their tensors are copied on the way in and on the way out.

use std::ops::Deref;

use ort_sys::ONNXType::{ONNX_TYPE_MAP, ONNX_TYPE_SEQUENCE};
use ort_sys::OrtValue;

use super::Value;
use super::tensor::Tensor;
use crate::allocator::Allocator;
use crate::boundary::{Array, Out};
use crate::engine::{self, raw};
use crate::status::{Result, ensure, error, item};

fn container(value: &Value) -> Result<&engine::Value> {
    match value {
        Value::Container(container) => Ok(container),
        Value::Tensor(_) => Err(error!(ORT_INVALID_ARGUMENT, "the value is a tensor, not a sequence or a map")),
    }
}

fn sequence(items: &[&Value]) -> Result<engine::Value> {
    let mixed = |error: crate::status::Error| error.within("a sequence holds only tensors, or only maps");
    match item(items, 0, "item")? {
        Value::Tensor(first) => {
            let tensors = items.iter().map(|item| item.tensor().map_err(mixed)?.for_engine());
            let tensors = tensors.collect::<Result<Vec<_>>>()?;
            engine::Value::sequence(first.dtype, &tensors.iter().map(Deref::deref).collect::<Vec<_>>())
        }
        Value::Container(first) => {
            let maps = items.iter().map(|item| container(item).map_err(mixed)).collect::<Result<Vec<_>>>()?;
            engine::Value::map_sequence(first.key_dtype().map_err(mixed)?, first.dtype()?, &maps)
        }
    }
}

fn map(items: &[&Value]) -> Result<engine::Value> {
    ensure!(items.len() == 2, "a map is made of two tensors, not {}", items.len());
    let (keys, values) = (items[0].tensor()?, items[1].tensor()?);
    let has_keys = [raw::CAMEO_INT64, raw::CAMEO_STRING].contains(&keys.dtype.for_engine());
    ensure!(has_keys, "a map's keys are int64 or strings, not {}", keys.dtype);
    ensure!(values.dtype.bits().is_multiple_of(8), "a map's values cannot be {}", values.dtype);
    engine::Value::map(&*keys.for_engine()?, &*values.for_engine()?)
}

/// The places of a map's entries as ONNX Runtime has them, which programs rely on: by key, and each key once.
fn key_order(keys: &engine::Tensor) -> Result<Vec<usize>> {
    fn sorted<T: Ord>(keys: &[T]) -> Vec<usize> {
        let mut order: Vec<_> = (0..keys.len()).collect();
        order.sort_by_key(|&index| &keys[index]);
        order.dedup_by_key(|index| &keys[*index]);
        order
    }
    if keys.dtype()?.is_string() {
        return Ok(sorted(&keys.strings()?));
    }
    Ok(sorted(&keys.bytes()?.as_chunks().0.iter().copied().map(i64::from_ne_bytes).collect::<Vec<_>>()))
}

fn gather(list: &engine::Tensor, order: &[usize]) -> Result<engine::Tensor> {
    let (dtype, dims) = (list.dtype()?, [order.len() as i64]);
    if dtype.is_string() {
        let strings = list.strings()?;
        return engine::Tensor::from_strings(&dims, &order.iter().map(|&at| strings[at].into()).collect::<Vec<_>>());
    }
    let (bytes, size) = (list.bytes()?, dtype.bits() / 8);
    let gathered: Vec<u8> = order.iter().flat_map(|at| &bytes[at * size..][..size]).copied().collect();
    engine::Tensor::from_bytes(dtype, &dims, &gathered)
}

pub fn create(items: Array<*const OrtValue>, count: usize, kind: i32, out: Out<*mut OrtValue>) -> Result {
    let items = items.handles(count)?;
    let is_map = kind == ONNX_TYPE_MAP as i32;
    ensure!(is_map || kind == ONNX_TYPE_SEQUENCE as i32, "only a sequence or a map is made of other values");
    out.give(Value::from(if is_map { map(&items) } else { sequence(&items) }?))
}

/// A map has two parts: its keys, and its values.
pub fn part_count(value: &Value, out: Out<usize>) -> Result {
    let container = container(value)?;
    out.set(if container.kind()? == raw::CAMEO_KIND_MAP { 2 } else { container.item_count()? })
}

pub fn part(value: &Value, index: i32, allocator: Allocator, out: Out<*mut OrtValue>) -> Result {
    let container = container(value)?;
    let index = usize::try_from(index).map_err(|_| error!(ORT_INVALID_ARGUMENT, "there is no part {index}"))?;
    let tensor = match container.kind()? {
        raw::CAMEO_KIND_MAP_SEQUENCE => return out.give(Value::from(container.item(index)?)),
        raw::CAMEO_KIND_MAP => {
            let parts = container.keys_and_values()?;
            gather(item(&parts, index, "part")?, &key_order(&parts[0])?)?
        }
        _ => container.item(index)?.tensor()?,
    };
    out.give(Value::from(Tensor::copy_of(&tensor, allocator)?))
}
