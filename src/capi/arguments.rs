//! Validates pointer arguments from C, and converts them to Rust types.

use std::ffi::{CStr, CString, c_char};
use std::path::Path;

use crate::error::{Error, Result, ensure, error};
use crate::limits::MAX_DIMS;

fn null(name: &str) -> Error {
    error!(NullArgument, "the argument `{name}` is NULL")
}

pub unsafe fn shared<'a, T>(pointer: *const T, name: &str) -> Result<&'a T> {
    pointer.as_ref().ok_or_else(|| null(name))
}

pub unsafe fn exclusive<'a, T>(pointer: *mut T, name: &str) -> Result<&'a mut T> {
    pointer.as_mut().ok_or_else(|| null(name))
}

pub unsafe fn array<'a, T>(pointer: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    ensure!(count <= isize::MAX as usize / size_of::<T>(), InvalidArgument, "`{name}` cannot have a length of {count}");
    if pointer.is_null() { Err(null(name)) } else { Ok(std::slice::from_raw_parts(pointer, count)) }
}

/// An array with one item for each dim.
pub unsafe fn per_dim<'a, T>(pointer: *const T, rank: usize, name: &str) -> Result<&'a [T]> {
    ensure!(rank <= MAX_DIMS, InvalidArgument, "a rank of {rank} is over the limit of {MAX_DIMS}");
    array(pointer, rank, name)
}

/// Reads dims, where -1 means dynamic.
pub unsafe fn dynamic_dims(dims: *const i64, rank: usize) -> Result<Vec<Option<usize>>> {
    let size = |&dim: &i64| match dim {
        -1 => Ok(None),
        _ => usize::try_from(dim).map(Some).map_err(|_| error!(InvalidArgument, "a dim cannot be {dim}")),
    };
    per_dim(dims, rank, "dims")?.iter().map(size).collect()
}

pub unsafe fn c_string<'a>(pointer: *const c_char, name: &str) -> Result<&'a CStr> {
    if pointer.is_null() { Err(null(name)) } else { Ok(CStr::from_ptr(pointer)) }
}

pub unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    let string = c_string(pointer, name)?;
    string.to_str().map_err(|_| error!(InvalidArgument, "the argument `{name}` is not UTF-8: {string:?}"))
}

pub unsafe fn texts<'a>(pointer: *const *const c_char, count: usize, name: &str) -> Result<Vec<&'a str>> {
    array(pointer, count, name)?.iter().map(|&item| text(item, &format!("{name}[i]"))).collect()
}

/// Reads strings that may hold any bytes. If `lengths` is NULL, each is NUL-terminated.
pub unsafe fn byte_strings<'a>(
    strings: *const *const c_char,
    lengths: *const usize,
    count: usize,
    name: &str,
) -> Result<Vec<&'a [u8]>> {
    let item_name = format!("{name}[i]");
    let bytes = |(index, &string): (usize, &*const c_char)| match lengths.is_null() {
        true => c_string(string, &item_name).map(CStr::to_bytes),
        false => array(string.cast(), *lengths.add(index), &item_name),
    };
    let strings = array(strings, count, name)?;
    crate::tensor::check_headroom(count.saturating_mul(2 * size_of::<&[u8]>()))?;
    strings.iter().enumerate().map(bytes).collect()
}

pub unsafe fn file_path<'a>(pointer: *const c_char, name: &str) -> Result<&'a Path> {
    #[cfg(unix)]
    return Ok(Path::new(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(
        c_string(pointer, name)?.to_bytes(),
    )));
    #[cfg(not(unix))]
    return Ok(Path::new(text(pointer, name)?));
}

/// A non-NULL out parameter. Write it last, once nothing can fail.
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub fn new(pointer: *mut T, name: &str) -> Result<Self> {
        if pointer.is_null() { Err(null(name)) } else { Ok(Out(pointer)) }
    }

    pub unsafe fn set(self, value: T) -> Result<()> {
        self.0.write(value);
        Ok(())
    }
}

impl<T> Out<*mut T> {
    /// Boxes a new handle, and transfers its ownership to the caller.
    pub unsafe fn give(self, handle: T) -> Result<()> {
        self.set(Box::into_raw(Box::new(handle)))
    }
}

/// Writes an array's address and length to two out parameters, or writes neither.
pub unsafe fn write_array<T, P>(
    items: &[T],
    (pointer, pointer_name): (*mut *const P, &str),
    (len, len_name): (*mut usize, &str),
) -> Result<()> {
    let (pointer, len) = (Out::new(pointer, pointer_name)?, Out::new(len, len_name)?);
    pointer.set(items.as_ptr().cast()).and(len.set(items.len()))
}

pub fn item<'a, T>(items: &'a [T], index: usize, what: &str) -> Result<&'a T> {
    items.get(index).ok_or_else(|| error!(IndexOutOfRange, "there is no {what} {index}: there are {}", items.len()))
}

/// Frees a handle, which may be NULL.
pub unsafe fn delete<T>(handle: *mut T) {
    if !handle.is_null() {
        // A delete function has no way to report a failure.
        _ = crate::panic::catch(|| {
            drop(Box::from_raw(handle));
            Ok(())
        });
    }
}

/// Converts text to a C string. An embedded NUL, which would end it early, becomes U+FFFD.
pub fn to_c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default()
}
