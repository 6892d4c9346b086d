//! Creates and inspects tensors.

use std::ffi::{c_char, c_void};

use super::arguments::{Out, array, byte_strings, delete, item, per_dim, shared, write_array};
use super::dtype::cameo_dtype;
use super::error::{cameo_error, guard};
use crate::error::{Result, ensure};
use crate::tensor::{DType, List, Tensor, Text, check_bytes, shape_from_signed};

/// An array of elements of one type. Its memory is reference-counted, so a model that has the tensor as an
/// input keeps the memory alive. A tensor that the library created is row-major and immutable.
pub struct cameo_tensor {
    pub(super) tensor: Tensor,
    dims: List<i64>,
    pub(super) strides: List<i64>,
}

impl From<Tensor> for cameo_tensor {
    fn from(tensor: Tensor) -> Self {
        let signed = |sizes: &[usize]| sizes.iter().map(|&size| size as i64).collect();
        cameo_tensor { dims: signed(tensor.dims()), strides: signed(&tensor.byte_strides()), tensor }
    }
}

pub(super) unsafe fn tensor_of<'a>(tensor: *const cameo_tensor) -> Result<&'a Tensor> {
    shared(tensor, "tensor").map(|handle| &handle.tensor)
}

/// Creates a tensor from a copy of the `size` bytes at `data`, which are in row-major order.
///
/// Errors: INVALID_ARGUMENT if the type is unknown or strings, a dim is negative, or `size` is not
/// exactly that of the elements; RESOURCE_EXHAUSTED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_tensor(
    dtype: cameo_dtype,
    dims: *const i64,
    rank: usize,
    data: *const c_void,
    size: usize,
    out: *mut *mut cameo_tensor,
) -> *mut cameo_error {
    guard(|| {
        let (dtype, dims) = (DType::from_number(dtype.into())?, shape_from_signed(per_dim(dims, rank, "dims")?)?);
        check_bytes(dtype, &dims, size)?;
        Out::new(out, "out")?.give(Tensor::from_bytes(dtype, &dims, array(data.cast(), size, "data")?)?.into())
    })
}

/// Creates a tensor from copies of `count` strings, which may hold any bytes. If `lengths` is NULL, each
/// string is NUL-terminated.
///
/// Errors: INVALID_ARGUMENT if a dim is negative, or `count` is not the product of the dims;
/// RESOURCE_EXHAUSTED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_string_tensor(
    dims: *const i64,
    rank: usize,
    strings: *const *const c_char,
    lengths: *const usize,
    count: usize,
    out: *mut *mut cameo_tensor,
) -> *mut cameo_error {
    guard(|| {
        let dims = shape_from_signed(per_dim(dims, rank, "dims")?)?;
        let needed: usize = dims.iter().product();
        ensure!(count == needed, SizeMismatch, "dims {dims:?} take {needed} strings, not {count}");
        let strings = byte_strings(strings, lengths, count, "strings")?;
        Out::new(out, "out")?.give(Tensor::from_strings(&dims, &strings)?.into())
    })
}

/// Creates another handle to the same tensor. Nothing is copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_tensor_clone(
    tensor: *const cameo_tensor,
    out: *mut *mut cameo_tensor,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.give(tensor_of(tensor)?.clone().into()))
}

/// Gets the tensor's element type.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_tensor_get_dtype(
    tensor: *const cameo_tensor,
    out: *mut cameo_dtype,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(tensor_of(tensor)?.dtype() as i32))
}

/// Gets the tensor's dims. A scalar has rank 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_tensor_get_dims(
    tensor: *const cameo_tensor,
    dims: *mut *const i64,
    rank: *mut usize,
) -> *mut cameo_error {
    guard(|| write_array(&shared(tensor, "tensor")?.dims, (dims, "dims"), (rank, "rank")))
}

/// Gets the number of elements in the tensor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_tensor_get_element_count(
    tensor: *const cameo_tensor,
    out: *mut usize,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(tensor_of(tensor)?.len()))
}

/// Gets the tensor's elements, in row-major order, and their size in bytes.
///
/// Errors: FAILED_PRECONDITION for a view that is not row-major (see cameo_tensor_get_strided_data);
/// INVALID_ARGUMENT for strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_tensor_get_data(
    tensor: *const cameo_tensor,
    data: *mut *const c_void,
    size: *mut usize,
) -> *mut cameo_error {
    guard(|| write_array(tensor_of(tensor)?.as_bytes()?, (data, "data"), (size, "size")))
}

/// Gets the string at a row-major index. `length` excludes the terminating NUL.
///
/// Errors: INVALID_ARGUMENT if the tensor is not of strings; OUT_OF_RANGE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_tensor_get_string(
    tensor: *const cameo_tensor,
    index: usize,
    text: *mut *const c_char,
    length: *mut usize,
) -> *mut cameo_error {
    guard(|| {
        let string = item(tensor_of(tensor)?.as_slice::<Text>()?, index, "string")?;
        write_array(string.as_bytes(), (text, "text"), (length, "length"))
    })
}

/// Tells whether two tensors have the same type, dims and values, whatever their layout.
/// NaN equals nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_tensor_equals(
    tensor: *const cameo_tensor,
    other: *const cameo_tensor,
    out: *mut bool,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(tensor_of(tensor)?.equals(&shared(other, "other")?.tensor)?))
}

/// Frees a tensor handle. The memory is freed with the last reference to it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_delete_tensor(tensor: *mut cameo_tensor) {
    delete(tensor);
}
