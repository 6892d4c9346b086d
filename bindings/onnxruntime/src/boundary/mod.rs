//! Turns a Rust function into an entry of the table.
//!
//! The entry checks each pointer as it converts it to the type that the function takes, lets no
//! panic out, and makes a status of the result. The compiler matches the function's parameters to
//! the signature in `ort-sys`.

mod arguments;

use std::mem::{MaybeUninit, transmute};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

use ort_sys::{OrtStatus, OrtStatusPtr};

pub(crate) use arguments::handles;
use arguments::{Argument, Wire};
pub use arguments::{Array, ArrayMut, Handle, Ignored, Out, Path, release};

use crate::status::{Error, Result, error};

/// The entry `$name`, served by `$function`.
macro_rules! entry {
    ($name:ident, $function:expr) => {{
        struct Name;
        impl $crate::boundary::Named for Name {
            const NAME: &str = stringify!($name);
        }
        $crate::boundary::serve::<Name, _, _, _>($function)
    }};
}

/// The entry `$name`, which does nothing and says so, as far as its signature allows.
macro_rules! refusal {
    ($name:ident, $why:expr) => {{
        struct Name;
        impl $crate::boundary::Named for Name {
            const NAME: &str = concat!(stringify!($name), " is not implemented by Cameo", $why);
        }
        $crate::boundary::Refusal::<Name>::POINTER
    }};
}

pub(crate) use {entry, refusal};

/// Carries text into a function that cannot capture any.
pub trait Named {
    const NAME: &str;
}

/// What an entry returns.
pub trait Reply: Wire {
    /// What the function behind it returns.
    type Body;

    fn reply(body: Result<Self::Body>) -> Self::Bits;
}

impl Reply for OrtStatusPtr {
    type Body = Result;

    fn reply(body: Result<Result>) -> OrtStatusPtr {
        OrtStatusPtr(body.flatten().map_or_else(Handle::<OrtStatus>::into_raw, |()| std::ptr::null_mut()))
    }
}

/// These have no room for an error, and give zero or NULL instead.
macro_rules! plain_replies {
    ($(impl$(<$parameter:ident>)? for $raw:ty;)+) => {$(
        impl$(<$parameter>)? Reply for $raw {
            type Body = Self::Bits;

            fn reply(body: Result<Self::Bits>) -> Self::Bits {
                body.unwrap_or_default()
            }
        }
    )+};
}

plain_replies! {
    impl for ();
    impl for bool;
    impl for u32;
    impl for i64;
    impl for usize;
    impl for ort_sys::OrtDeviceMemoryType;
    impl for ort_sys::OrtErrorCode;
    impl for ort_sys::OrtHardwareDeviceType;
    impl<T> for *const T;
    impl<T> for *mut T;
}

/// A function that can stand behind a C function of the type `Signature`.
pub trait Entry<Name, Signature, Arguments> {
    const POINTER: Signature;
}

/// The type of a C function.
pub trait Refusal<Name> {
    const POINTER: Self;
}

pub const fn serve<Name, Signature, Arguments, F: Entry<Name, Signature, Arguments> + Copy>(_: F) -> Signature {
    const { assert!(size_of::<F>() == 0, "the function must capture nothing") };
    F::POINTER
}

/// Makes an error of a panic.
pub fn guard<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(error!(ORT_RUNTIME_EXCEPTION, "a bug in Cameo: {}", text.unwrap_or("a panic")))
    })
}

/// A caught panic leaves every handle usable.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

macro_rules! signature {
    ($($position:literal $bits:ident $Raw:ident $Argument:ident)*) => {
        impl<Name: Named, F, R: Reply, $($Raw: Wire, $Argument: Argument<$Raw>),*>
            Entry<Name, unsafe extern "system" fn($($Raw),*) -> R, ($($Argument,)*)> for F
        where
            F: Fn($($Argument),*) -> R::Body + Copy,
        {
            const POINTER: unsafe extern "system" fn($($Raw),*) -> R = {
                unsafe extern "system" fn call<Name: Named, F, R: Reply, $($Raw: Wire, $Argument: Argument<$Raw>),*>(
                    $($bits: $Raw::Bits),*
                ) -> R::Bits
                where
                    F: Fn($($Argument),*) -> R::Body,
                {
                    // SAFETY: `serve` was given such a function, and checked that it has no contents.
                    let function: F = unsafe { std::mem::zeroed() };
                    R::reply(guard(|| {
                        $(
                            // SAFETY: the client keeps to the C API's contract.
                            let $bits = unsafe { $Argument::receive($bits) }.ok_or_else(|| {
                                error!(ORT_INVALID_ARGUMENT, "{}: argument {} is NULL", Name::NAME, $position)
                            })?;
                        )*
                        Ok(function($($bits),*))
                    }))
                }
                let call: unsafe extern "system" fn($($Raw::Bits),*) -> R::Bits =
                    call::<Name, F, R, $($Raw, $Argument),*>;
                // SAFETY: a type and its `Bits` are passed alike.
                unsafe { transmute(call) }
            };
        }

        impl<Name: Named, R: Reply, $($Raw),*> Refusal<Name> for unsafe extern "system" fn($($Raw),*) -> R {
            const POINTER: Self = {
                extern "system" fn refuse<Name: Named, R: Reply, $($Raw),*>($(_: MaybeUninit<$Raw>),*) -> R::Bits {
                    R::reply(Err(Error::new(ort_sys::OrtErrorCode::ORT_NOT_IMPLEMENTED, Name::NAME)))
                }
                let refuse: extern "system" fn($(MaybeUninit<$Raw>),*) -> R::Bits = refuse::<Name, R, $($Raw),*>;
                // SAFETY: a type, its `MaybeUninit` and its `Bits` are passed alike.
                unsafe { transmute(refuse) }
            };
        }
    };
}

/// Calls `signature` for each beginning of a list of parameters.
macro_rules! up_to {
    ([$($done:tt)*]) => {
        signature!($($done)*);
    };
    ([$($done:tt)*] $position:literal $bits:ident $Raw:ident $Argument:ident $($rest:tt)*) => {
        signature!($($done)*);
        up_to!([$($done)* $position $bits $Raw $Argument] $($rest)*);
    };
}

up_to!([] 1 a Ra Aa 2 b Rb Ab 3 c Rc Ac 4 d Rd Ad 5 e Re Ae 6 f Rf Af 7 g Rg Ag 8 h Rh Ah 9 i Ri Ai 10 j Rj Aj
    11 k Rk Ak 12 l Rl Al);
