//! Errors, which clients hold as an `OrtStatus`.

use std::ffi::{CStr, CString, c_char};

use ort_sys::OrtErrorCode;

use crate::boundary::handles;

pub type Result<T = ()> = std::result::Result<T, Error>;

pub struct Error {
    /// An `OrtErrorCode`, or any number that a client chose.
    code: i32,
    message: CString,
    /// Cameo's name for the cause, if it has one.
    pub reason: &'static str,
}

handles!(Error: OrtStatus);

/// An error with the `OrtErrorCode` of this name, and a formatted message.
macro_rules! error {
    ($code:ident, $($message:tt)+) => {
        $crate::status::Error::new(ort_sys::OrtErrorCode::$code, format!($($message)+))
    };
}

/// Returns `ORT_INVALID_ARGUMENT` unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::status::error!(ORT_INVALID_ARGUMENT, $($message)+));
        }
    };
}

pub(crate) use {ensure, error};

/// Text for C, without any NUL that it holds.
pub fn c_string(text: impl Into<Vec<u8>>) -> CString {
    let mut bytes = text.into();
    bytes.retain(|&byte| byte != 0);
    CString::new(bytes).unwrap_or_default()
}

impl Error {
    pub fn new(code: OrtErrorCode, message: impl Into<Vec<u8>>) -> Self {
        Error { code: code as i32, message: c_string(message), reason: "" }
    }

    pub fn within(self, context: impl std::fmt::Display) -> Self {
        Error { message: c_string(format!("{context}: {}", self.message.to_string_lossy())), ..self }
    }

    /// Changes the code, if it is `from`. One cause has different codes in different calls.
    pub fn recoded(self, from: OrtErrorCode, to: OrtErrorCode) -> Self {
        if self.code == from as i32 { Error { code: to as i32, ..self } } else { self }
    }
}

/// One of a list's items, which `what` names.
pub fn item<'a, T>(items: &'a [T], index: usize, what: &str) -> Result<&'a T> {
    items.get(index).ok_or_else(|| error!(ORT_INVALID_ARGUMENT, "there is no {what} {index}, of {}", items.len()))
}

pub fn create(code: i32, message: Option<&CStr>) -> Result {
    Err(Error { code, message: message.unwrap_or_default().into(), reason: "" })
}

pub fn code(status: Option<&Error>) -> i32 {
    status.map_or(OrtErrorCode::ORT_OK as i32, |error| error.code)
}

pub fn message(status: Option<&Error>) -> *const c_char {
    status.map_or(c"", |error| &error.message).as_ptr()
}
