//! The elements of tensors of strings.

use std::ffi::{CStr, c_char, c_void};

use super::Value;
use crate::boundary::{Array, ArrayMut, Out};
use crate::status::{Result, ensure, error, item};

fn with_string<T>(value: &Value, index: usize, task: impl FnOnce(&mut Vec<u8>) -> Result<T>) -> Result<T> {
    let mut strings = value.tensor()?.strings()?;
    item(&strings, index, "string")?;
    task(&mut strings[index])
}

pub fn fill(value: &Value, texts: Array<*const c_char>, count: usize) -> Result {
    let mut strings = value.tensor()?.strings()?;
    ensure!(count == strings.len(), "the tensor has {} strings, but {count} were given", strings.len());
    *strings = texts.texts(count)?.into_iter().map(|text| text.to_bytes().into()).collect();
    Ok(())
}

pub fn set(value: &Value, text: &CStr, index: usize) -> Result {
    with_string(value, index, |string| {
        *string = text.to_bytes().into();
        Ok(())
    })
}

/// For the client to write a string in place. That may hold a NUL.
pub fn resize(value: &Value, index: usize, length: usize, out: Out<*mut c_char>) -> Result {
    with_string(value, index, |string| {
        // With room for the NUL that a `strcpy` would add.
        let more = length.saturating_add(1).saturating_sub(string.len());
        string.try_reserve_exact(more).map_err(|_| error!(ORT_FAIL, "there is no memory for {length} bytes"))?;
        string.resize(length, 0);
        out.set(string.as_mut_ptr().cast())
    })
}

pub fn length(value: &Value, index: usize, out: Out<usize>) -> Result {
    with_string(value, index, |string| out.set(string.len()))
}

pub fn read(value: &Value, size: usize, index: usize, buffer: ArrayMut<c_void>) -> Result {
    with_string(value, index, |string| {
        ensure!(string.len() <= size, "the string takes {} bytes, but the buffer has {size}", string.len());
        buffer.bytes().fill(size, string.iter().copied())
    })
}

pub fn total_length(value: &Value, out: Out<usize>) -> Result {
    out.set(value.tensor()?.strings()?.iter().map(Vec::len).sum())
}

pub fn read_all(
    value: &Value,
    buffer: ArrayMut<c_void>,
    size: usize,
    offsets: ArrayMut<usize>,
    count: usize,
) -> Result {
    let strings = value.tensor()?.strings()?;
    let total: usize = strings.iter().map(Vec::len).sum();
    ensure!(count == strings.len(), "the tensor has {} strings, but there is room for {count} offsets", strings.len());
    ensure!(total <= size, "the strings take {total} bytes, but the buffer has {size}");
    offsets.fill(count, strings.iter().scan(0, |end, string| Some(std::mem::replace(end, *end + string.len()))))?;
    buffer.bytes().fill(size, strings.iter().flatten().copied())
}
