//! What the functions behind the entries take in place of C's pointers.
//!
//! Only an entry makes these, from its client's arguments. So they may rely on the C API's contract:
//! a pointer that is not NULL is valid during the call, and an array is as long as the count beside it.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::NonNull;

use ort_sys::*;

use crate::allocator::Allocator;
use crate::status::{Result, ensure, error};

/// A type in one of `ort-sys`'s signatures.
pub trait Wire {
    /// A type that is passed alike, and has every value that C could pass, as an enum has not.
    type Bits;
}

impl<T> Wire for *const T {
    type Bits = Self;
}

impl<T> Wire for *mut T {
    type Bits = Self;
}

macro_rules! wires {
    ($bits:ty: $($raw:ty),+) => {$(
        impl Wire for $raw {
            type Bits = $bits;
        }
    )+};
}

wires!(Self: (), bool, i32, u32, i64, u64, usize, OrtStatusPtr, RunAsyncCallbackFn);
wires!(Option<Self>: OrtLoggingFunction);
wires!(i32: ExecutionMode, GraphOptimizationLevel, ONNXTensorElementDataType, ONNXType, OrtAllocatorType,
    OrtDeviceMemoryType, OrtErrorCode, OrtExecutionProviderDevicePolicy, OrtHardwareDeviceType, OrtLanguageProjection,
    OrtLoggingLevel, OrtMemType, OrtMemoryInfoDeviceType);

/// What clients know as a pointer to the opaque type `Raw`.
pub trait Handle<Raw>: Sized {
    /// For the client to release.
    fn into_raw(self) -> *mut Raw {
        Box::into_raw(Box::new(self)).cast()
    }

    fn as_raw(&self) -> *const Raw {
        std::ptr::from_ref(self).cast()
    }
}

macro_rules! handles {
    ($own:ty: $($raw:ident),+) => {$(
        impl $crate::boundary::Handle<ort_sys::$raw> for $own {}
    )+};
}

pub(crate) use handles;

/// Serves each `Release` entry.
pub fn release<T>(_handle: Option<Box<T>>) {}

/// A parameter that can be made from one of the type `Raw`.
pub trait Argument<Raw: Wire>: Sized {
    /// `None` for a NULL that is not allowed.
    ///
    /// # Safety
    /// `bits` must be as the C API demands, and the result must not outlive the call.
    unsafe fn receive(bits: Raw::Bits) -> Option<Self>;
}

macro_rules! arguments {
    ($(<$($parameter:ident $(: $bound:path)?),*> $raw:ty => $own:ty = |$bits:pat_param| $convert:expr;)+) => {$(
        impl<$($parameter $(: $bound)?),*> Argument<$raw> for $own {
            #[allow(unused_unsafe)]
            unsafe fn receive($bits: <$raw as Wire>::Bits) -> Option<Self> {
                // SAFETY: the caller's promise.
                unsafe { $convert }
            }
        }
    )+};
}

arguments! {
    <R: Wire> R => Ignored = |_| Some(Ignored);
    <R: Wire<Bits = i32>> R => i32 = |bits| Some(bits);
    <> u32 => u32 = |bits| Some(bits);
    <> i64 => i64 = |bits| Some(bits);
    <> usize => usize = |bits| Some(bits);
    <> *mut c_void => *mut c_void = |bits| Some(bits);
    <> *mut OrtEnv => *mut OrtEnv = |bits| Some(bits);
    <> OrtLoggingFunction => OrtLoggingFunction = |bits| bits;
    <> RunAsyncCallbackFn => RunAsyncCallbackFn = |bits| Some(bits);
    <> *const c_char => &CStr = |bits| text(bits);
    <> *const c_char => Option<&CStr> = |bits| Some(text(bits));
    <> *const os_char => Path = |bits| (!bits.is_null()).then(|| Path::new(bits));
    <> *const OrtAllocator => Allocator = |bits| NonNull::new(bits.cast_mut()).map(|raw| Allocator::new(raw));
    <> *mut OrtAllocator => Allocator = |bits| NonNull::new(bits).map(|raw| Allocator::new(raw));
    <R, T: Handle<R>> *const R => &T = |bits| bits.cast::<T>().as_ref();
    <R, T: Handle<R>> *mut R => &T = |bits| bits.cast::<T>().as_ref();
    <R, T: Handle<R>> *mut R => &mut T = |bits| bits.cast::<T>().as_mut();
    <R, T: Handle<R>> *const R => Option<&T> = |bits| Some(bits.cast::<T>().as_ref());
    <R, T: Handle<R>> *mut R => Option<Box<T>> = |bits| Some((!bits.is_null()).then(|| Box::from_raw(bits.cast())));
    <R: Wire> *mut R => Out<R> = |bits| NonNull::new(bits.cast()).map(Out);
    <T> *const T => Array<T> = |bits| Some(Array(bits));
    <T> *mut T => ArrayMut<T> = |bits| Some(ArrayMut(bits));
}

/// # Safety
/// `text` must be NULL, or end in NUL and outlive `'a`.
unsafe fn text<'a>(text: *const c_char) -> Option<&'a CStr> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })
}

/// A file's name as Cameo takes it: bytes, which on Windows are UTF-8. There, ONNX Runtime's is UTF-16.
pub struct Path(pub CString);

impl Path {
    /// # Safety
    /// `start` must end in NUL.
    unsafe fn new(start: *const os_char) -> Self {
        // SAFETY: the caller's promise.
        #[cfg(not(windows))]
        return Path(unsafe { CStr::from_ptr(start) }.into());
        // SAFETY: likewise.
        #[cfg(windows)]
        return Path(crate::status::c_string(String::from_utf16_lossy(unsafe {
            std::slice::from_raw_parts(start, libc::wcslen(start))
        })));
    }
}

pub struct Ignored;

/// Where a result goes.
pub struct Out<R: Wire>(NonNull<R::Bits>);

impl<R: Wire> Out<R> {
    pub fn set(self, bits: R::Bits) -> Result {
        // SAFETY: see the top of this file.
        unsafe { self.0.write(bits) };
        Ok(())
    }
}

impl<Raw> Out<*mut Raw> {
    /// The client owns the handle from now on.
    pub fn give(self, handle: impl Handle<Raw>) -> Result {
        self.set(handle.into_raw())
    }
}

impl<Raw> Out<*const Raw> {
    /// The handle stays ours; `None` is NULL.
    pub fn lend(self, handle: Option<&impl Handle<Raw>>) -> Result {
        self.set(handle.map_or(std::ptr::null(), Handle::as_raw))
    }
}

/// The start of an array of the client's. Its methods take the count that came with it.
pub struct Array<T>(*const T);

impl<T> Array<T> {
    pub fn items(&self, count: usize) -> Result<&[T]> {
        if count == 0 {
            return Ok(&[]);
        }
        ensure!(!self.0.is_null(), "an array of {count} items is NULL");
        // SAFETY: see the top of this file.
        Ok(unsafe { std::slice::from_raw_parts(self.0, count) })
    }

    pub fn bytes(self) -> Array<u8> {
        Array(self.0.cast())
    }
}

impl Array<*const c_char> {
    pub fn texts(&self, count: usize) -> Result<Vec<&CStr>> {
        // SAFETY: see the top of this file.
        self.each(count, "string", |&item| unsafe { text(item) })
    }
}

impl<Raw> Array<*const Raw> {
    pub fn handles<T: Handle<Raw>>(&self, count: usize) -> Result<Vec<&T>> {
        // SAFETY: see the top of this file.
        self.each(count, "handle", |item| unsafe { item.cast::<T>().as_ref() })
    }

    fn each<T>(&self, count: usize, what: &str, convert: impl Fn(&*const Raw) -> Option<T>) -> Result<Vec<T>> {
        let null = |index| error!(ORT_INVALID_ARGUMENT, "{what} {index} of an array is NULL");
        self.items(count)?.iter().enumerate().map(|(index, item)| convert(item).ok_or_else(|| null(index))).collect()
    }
}

/// As [`Array`], for one that may be written.
pub struct ArrayMut<T>(*mut T);

impl<T: Copy> ArrayMut<T> {
    /// The array as it is, if the client has filled it.
    pub fn filled(&self) -> Array<T> {
        Array(self.0)
    }

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// Writes as many of `items` as fit in `count`.
    pub fn fill(&self, count: usize, items: impl IntoIterator<Item = T>) -> Result {
        for (index, item) in items.into_iter().take(count).enumerate() {
            ensure!(!self.is_null(), "an array of {count} items is NULL");
            // SAFETY: see the top of this file.
            unsafe { self.0.add(index).write(item) };
        }
        Ok(())
    }
}

impl<T> ArrayMut<T> {
    pub fn bytes(self) -> ArrayMut<u8> {
        ArrayMut(self.0.cast())
    }
}

impl<Raw> ArrayMut<*mut Raw> {
    /// The handles in an array that may also hold NULL.
    pub fn handles<T: Handle<Raw>>(&self, count: usize) -> Result<Vec<Option<&T>>> {
        // SAFETY: see the top of this file.
        Ok(self.filled().items(count)?.iter().map(|item| unsafe { item.cast::<T>().as_ref() }).collect())
    }

    /// Puts new handles in place of the NULLs of such an array, and new contents in its other handles.
    pub fn update<T: Handle<Raw>>(&mut self, contents: impl IntoIterator<Item = Option<T>>) {
        for (index, content) in contents.into_iter().enumerate() {
            // SAFETY: see the top of this file. `handles` has checked for NULL, and its borrows have ended.
            unsafe {
                let slot = &mut *self.0.add(index);
                match content {
                    Some(content) if slot.is_null() => *slot = content.into_raw(),
                    Some(content) => *slot.cast::<T>() = content,
                    None => {}
                }
            }
        }
    }

    pub fn as_ptr(&self) -> *mut *mut Raw {
        self.0
    }
}
