//! Tensor views over the caller's memory, and queries for a tensor's layout.

use std::ffi::{c_char, c_void};

use super::arguments::{Out, c_string, item, per_dim, shared};
use super::dtype::cameo_dtype;
use super::error::{cameo_error, guard};
use super::tensor::{cameo_tensor, tensor_of};
use crate::error::{Result, ensure, error};
use crate::tensor::{DType, RawView, Tensor, shape_from_signed};

/// Tells the caller that the library no longer uses `context` or the memory that goes with it. It may be
/// called from any thread.
pub type cameo_release_callback = Option<unsafe extern "C" fn(context: *mut c_void)>;

/// A release callback with its context.
struct Release(unsafe extern "C" fn(*mut c_void), *mut c_void);

// SAFETY: the header says that the callback may be called from any thread.
unsafe impl Send for Release {}

impl Release {
    unsafe fn call(self) {
        (self.0)(self.1);
    }
}

/// The arguments that describe a view's type and layout.
struct Layout {
    dtype: cameo_dtype,
    dims: *const i64,
    strides: *const i64,
    dim_names: *const *const c_char,
    rank: usize,
}

/// The caller's memory behind a view.
struct Memory {
    data: *mut c_void,
    size: usize,
    writable: bool,
    release: Option<Release>,
}

unsafe fn make_view(layout: Layout, memory: Memory) -> Result<cameo_tensor> {
    let Layout { dtype, dims, strides, dim_names, rank } = layout;
    let Memory { data, size, writable, release } = memory;
    let unsigned =
        |&stride| usize::try_from(stride).map_err(|_| error!(InvalidArgument, "the stride {stride} is negative"));
    let strides: Option<Vec<usize>> = if strides.is_null() {
        None
    } else {
        Some(per_dim(strides, rank, "strides")?.iter().map(unsigned).collect::<Result<_>>()?)
    };
    let names = if dim_names.is_null() { &[] } else { per_dim(dim_names, rank, "dim_names")? };
    let view = RawView {
        taken: false,
        dtype: DType::from_number(dtype.into())?,
        dims: &shape_from_signed(per_dim(dims, rank, "dims")?)?,
        strides: strides.as_deref(),
        dim_names: names.iter().map(|&name| c_string(name, "dim_names[i]").map(Into::into)).collect::<Result<_>>()?,
        data: data.cast(),
        size,
        writable,
        release: release.map(|release| Box::new(move || release.call()) as _),
    };
    Tensor::from_raw_view(view).map(Into::into)
}

/// Creates a read-only view: a tensor over the `size` bytes at `data`, which are not copied. The
/// caller may write to them between runs.
///
/// `strides` are in bytes and must not be negative. NULL means row-major order, and `size` must then be
/// exact. `dim_names` are copied, and may be NULL. If `release` is not NULL, it is called once with
/// `context`, by the call that drops the last reference. It is not called if this call fails.
///
/// Errors: INVALID_ARGUMENT for strings, if the elements reach past `size`, or if `data` or a
/// stride is not aligned for them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_tensor_view(
    dtype: cameo_dtype,
    dims: *const i64,
    strides: *const i64,
    dim_names: *const *const c_char,
    rank: usize,
    data: *const c_void,
    size: usize,
    release: cameo_release_callback,
    context: *mut c_void,
    out: *mut *mut cameo_tensor,
) -> *mut cameo_error {
    let layout = Layout { dtype, dims, strides, dim_names, rank };
    let release = release.map(|release| Release(release, context));
    let memory = Memory { data: data.cast_mut(), size, writable: false, release };
    guard(|| Out::new(out, "out")?.give(make_view(layout, memory)?))
}

/// Like cameo_make_tensor_view, for a view that may also be bound to an output.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_writable_tensor_view(
    dtype: cameo_dtype,
    dims: *const i64,
    strides: *const i64,
    dim_names: *const *const c_char,
    rank: usize,
    data: *mut c_void,
    size: usize,
    release: cameo_release_callback,
    context: *mut c_void,
    out: *mut *mut cameo_tensor,
) -> *mut cameo_error {
    let layout = Layout { dtype, dims, strides, dim_names, rank };
    let release = release.map(|release| Release(release, context));
    let memory = Memory { data, size, writable: true, release };
    guard(|| Out::new(out, "out")?.give(make_view(layout, memory)?))
}

/// For a tensor in any layout, gets the address of its first element, the number of bytes from there to the
/// end of its last element, and each dim's stride in bytes. Packed types are row-major, and report strides of
/// 0.
///
/// Errors: INVALID_ARGUMENT for strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_tensor_get_strided_data(
    tensor: *const cameo_tensor,
    data: *mut *const c_void,
    size: *mut usize,
    strides: *mut *const i64,
) -> *mut cameo_error {
    guard(|| {
        let handle = shared(tensor, "tensor")?;
        let data = Out::new(data, "data")?;
        let size = Out::new(size, "size")?;
        let strides = Out::new(strides, "strides")?;
        ensure!(handle.tensor.dtype() != DType::String, TypeMismatch, "strings are not stored as plain bytes");
        let memory = handle.tensor.memory();
        data.set(memory.start.cast())
            .and(size.set(memory.end.addr() - memory.start.addr()))
            .and(strides.set(handle.strides.as_ptr()))
    })
}

/// Gets the name that a view was given for one of its dims; empty if it has none.
///
/// Errors: OUT_OF_RANGE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_tensor_get_dim_name(
    tensor: *const cameo_tensor,
    axis: usize,
    out: *mut *const c_char,
) -> *mut cameo_error {
    guard(|| {
        let tensor = tensor_of(tensor)?;
        item(tensor.dims(), axis, "axis")?;
        Out::new(out, "out")?.set(tensor.dim_name(axis).unwrap_or_default().as_ptr())
    })
}

/// Tells whether the tensor is contiguous with the last index varying fastest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_tensor_is_row_major(tensor: *const cameo_tensor, out: *mut bool) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(tensor_of(tensor)?.is_row_major()))
}

/// Tells whether the tensor is contiguous with the first index varying fastest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_tensor_is_column_major(tensor: *const cameo_tensor, out: *mut bool) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(tensor_of(tensor)?.is_column_major()))
}

/// Tells whether the tensor is row-major or column-major.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_tensor_is_contiguous(tensor: *const cameo_tensor, out: *mut bool) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(tensor_of(tensor)?.is_contiguous()))
}

/// Tells whether the tensor is a view that may be bound to an output.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_tensor_is_writable(tensor: *const cameo_tensor, out: *mut bool) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(tensor_of(tensor)?.is_writable()))
}
