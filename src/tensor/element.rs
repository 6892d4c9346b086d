//! The Rust types of elements, and the macros that dispatch on a [`DType`].

use bytemuck::{Pod, Zeroable};
use half::{bf16, f16};
use num_complex::Complex;

use super::{DType, Text};

/// The elements of a tensor, without their type.
#[derive(Clone, Copy)]
pub enum Data<'a> {
    Bytes(&'a [u8]),
    Texts(&'a [Text]),
}

pub enum DataMut<'a> {
    Bytes(&'a mut [u8]),
    Texts(&'a mut [Text]),
}

/// A type that a tensor's memory can be read as.
pub trait Stored: Clone + Default + PartialEq + Send + Sync + 'static {
    #[doc(hidden)]
    fn from_data(data: Data<'_>) -> &[Self];
    #[doc(hidden)]
    fn from_data_mut(data: DataMut<'_>) -> &mut [Self];
}

/// The Rust type of one [`DType`].
pub trait Element: Stored {
    /// The element type that this Rust type represents.
    const DTYPE: DType;
}

macro_rules! stored_as_bytes {
    ($($type:ty $(= $dtype:ident)?),*) => {$(
        impl Stored for $type {
            fn from_data(data: Data<'_>) -> &[Self] {
                match data {
                    // The address of an empty slice need not be aligned.
                    Data::Bytes([]) | Data::Texts(_) => &[],
                    Data::Bytes(bytes) => bytemuck::cast_slice(bytes),
                }
            }

            fn from_data_mut(data: DataMut<'_>) -> &mut [Self] {
                match data {
                    DataMut::Bytes([]) | DataMut::Texts(_) => &mut [],
                    DataMut::Bytes(bytes) => bytemuck::cast_slice_mut(bytes),
                }
            }
        }

        $(impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        })?
    )*};
}

stored_as_bytes!(f32 = F32, f64 = F64, f16 = F16, bf16 = BF16, Bool = Bool);
stored_as_bytes!(i8 = I8, i16 = I16, i32 = I32, i64 = I64, u8 = U8, u16 = U16, u32 = U32, u64 = U64);
stored_as_bytes!(Complex<f32> = Complex64, Complex<f64> = Complex128, [u8; 8], [u8; 16]);

/// A byte that is true unless it is zero. Rust's `bool` would not do, as callers may pass any byte.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(transparent)]
pub struct Bool(u8);

impl Bool {
    /// The value as a `bool`.
    pub fn get(self) -> bool {
        self.0 != 0
    }
}

impl From<bool> for Bool {
    fn from(value: bool) -> Self {
        Bool(value.into())
    }
}

impl PartialEq for Bool {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

impl Stored for Text {
    fn from_data(data: Data<'_>) -> &[Self] {
        if let Data::Texts(texts) = data { texts } else { &[] }
    }

    fn from_data_mut(data: DataMut<'_>) -> &mut [Self] {
        if let DataMut::Texts(texts) = data { texts } else { &mut [] }
    }
}

impl Element for Text {
    const DTYPE: DType = DType::String;
}

/// Evaluates `$body` with `$T` bound to the Rust type of `$dtype`. Returns an error if that type is not in the list.
macro_rules! with_type {
    ($dtype:expr, $T:ident in [$($type:ty),*] => $body:expr) => {
        match $dtype {
            $(<$type as $crate::tensor::Element>::DTYPE => {
                type $T = $type;
                $body
            })*
            other => $crate::error::bail!(Unsupported, "the element type {other} is not supported here"),
        }
    };
    ($dtype:expr, $T:ident in floats $(, $more:ty)* => $body:expr) => {
        $crate::tensor::with_type!($dtype, $T in [f32, f64 $(, $more)*] => $body)
    };
    ($dtype:expr, $T:ident in integers $(, $more:ty)* => $body:expr) => {
        $crate::tensor::with_type!($dtype, $T in [i64, i32, i16, i8, u64, u32, u16, u8 $(, $more)*] => $body)
    };
    ($dtype:expr, $T:ident in numbers $(, $more:ty)* => $body:expr) => {
        $crate::tensor::with_type!($dtype, $T in integers, f32, f64 $(, $more)* => $body)
    };
}

/// Evaluates `$body` with `$T` as a type of the size of `$dtype`, for code that only moves elements.
macro_rules! with_stored {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::tensor::with_stored!($dtype, $T, $body, 32 u32, 64 [u8; 8], 8 u8, 16 u16, 128 [u8; 16], 0 $crate::tensor::Text)
    };
    ($dtype:expr, $T:ident, $body:expr, $($bits:literal $type:ty),*) => {
        match $dtype.bits() {
            $($bits => {
                type $T = $type;
                $body
            })*
            _ => $crate::error::bail!(Unsupported, "the element type {} is not supported here", $dtype),
        }
    };
}

pub(crate) use {with_stored, with_type};
