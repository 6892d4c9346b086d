//! Element types, and sets of them.

use std::fmt;

use crate::error::{Result, error};

macro_rules! dtypes {
    ($($name:ident = $number:literal, $text:literal, $bits:literal;)*) => {
        /// The type of a tensor's elements, numbered as in ONNX's `TensorProto.DataType`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum DType {
            $(#[doc = concat!("`", $text, "`")] $name = $number,)*
        }

        impl DType {
            /// Every type, in the order of their numbers.
            pub const ALL: &[DType] = &[$(DType::$name),*];

            /// The type's name in messages, such as `float32`.
            pub fn name(self) -> &'static str {
                self.name_with_nul().trim_end_matches('\0')
            }

            pub(crate) fn name_with_nul(self) -> &'static str {
                match self {
                    $(DType::$name => concat!($text, "\0"),)*
                }
            }

            /// The size of one element in bits; 0 for strings. Sub-byte elements are packed, with the first in the
            /// lowest bits.
            pub fn bits(self) -> usize {
                match self {
                    $(DType::$name => $bits,)*
                }
            }
        }
    };
}

dtypes! {
    F32 = 1, "float32", 32;
    U8 = 2, "uint8", 8;
    I8 = 3, "int8", 8;
    U16 = 4, "uint16", 16;
    I16 = 5, "int16", 16;
    I32 = 6, "int32", 32;
    I64 = 7, "int64", 64;
    String = 8, "string", 0;
    Bool = 9, "bool", 8;
    F16 = 10, "float16", 16;
    F64 = 11, "float64", 64;
    U32 = 12, "uint32", 32;
    U64 = 13, "uint64", 64;
    Complex64 = 14, "complex64", 64;
    Complex128 = 15, "complex128", 128;
    BF16 = 16, "bfloat16", 16;
    F8E4M3FN = 17, "float8e4m3fn", 8;
    F8E4M3FNUZ = 18, "float8e4m3fnuz", 8;
    F8E5M2 = 19, "float8e5m2", 8;
    F8E5M2FNUZ = 20, "float8e5m2fnuz", 8;
    U4 = 21, "uint4", 4;
    I4 = 22, "int4", 4;
    F4E2M1 = 23, "float4e2m1", 4;
    F8E8M0 = 24, "float8e8m0", 8;
    U2 = 25, "uint2", 2;
    I2 = 26, "int2", 2;
    F6E2M3 = 27, "float6e2m3", 6;
    F6E3M2 = 28, "float6e3m2", 6;
}

impl DType {
    /// The type with this `TensorProto.DataType` number.
    pub(crate) fn from_number(number: i64) -> Result<DType> {
        let found = DType::ALL.iter().find(|&&dtype| dtype as i64 == number);
        found.copied().ok_or_else(|| error!(InvalidArgument, "{number} is not the number of an element type"))
    }

    /// The bytes that `count` elements take; 0 for strings.
    pub fn bytes_for(self, count: usize) -> usize {
        count.saturating_mul(self.bits()).div_ceil(8)
    }

    /// As [`DType::bytes_for`], but counts a string's handle.
    pub(crate) fn memory_for(self, count: usize) -> usize {
        if self == DType::String { count.saturating_mul(size_of::<super::Text>()) } else { self.bytes_for(count) }
    }

    /// The required alignment of an element, in bytes.
    pub fn alignment(self) -> usize {
        let parts = if Types::COMPLEX.has(self) { 2 } else { 1 };
        (self.bits() / 8 / parts).max(1)
    }

    /// Whether several elements share a byte.
    pub(crate) fn is_packed(self) -> bool {
        Types::PACKED.has(self)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A set of element types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Types(u64);

impl Types {
    pub const F32: Types = Types::of(&[DType::F32]);
    pub const BOOL: Types = Types::of(&[DType::Bool]);
    pub const STRING: Types = Types::of(&[DType::String]);
    pub const HALVES: Types = Types::of(&[DType::F16, DType::BF16]);
    pub const FLOATS: Types = Types::of(&[DType::F32, DType::F64]).and(Types::HALVES);
    pub const SIGNED: Types = Types::of(&[DType::I8, DType::I16, DType::I32, DType::I64]);
    pub const INTEGERS: Types = Types::of(&[DType::U8, DType::U16, DType::U32, DType::U64]).and(Types::SIGNED);
    pub const NUMBERS: Types = Types::FLOATS.and(Types::INTEGERS);
    pub const COMPLEX: Types = Types::of(&[DType::Complex64, DType::Complex128]);
    pub const FLOAT8: Types =
        Types::of(&[DType::F8E4M3FN, DType::F8E4M3FNUZ, DType::F8E5M2, DType::F8E5M2FNUZ, DType::F8E8M0]);
    pub const PACKED: Types =
        Types::of(&[DType::U4, DType::I4, DType::U2, DType::I2, DType::F4E2M1, DType::F6E2M3, DType::F6E3M2]);
    pub const ALL: Types = Types::of(DType::ALL);

    pub const fn of(dtypes: &[DType]) -> Types {
        match dtypes {
            [] => Types(0),
            [first, rest @ ..] => Types(1 << *first as u32).and(Types::of(rest)),
        }
    }

    /// The union of the two sets.
    pub const fn and(self, other: Types) -> Types {
        Types(self.0 | other.0)
    }

    pub const fn without(self, other: Types) -> Types {
        Types(self.0 & !other.0)
    }

    pub fn has(self, dtype: DType) -> bool {
        self.0 >> dtype as u32 & 1 == 1
    }
}

impl fmt::Display for Types {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let groups = [
            (Types::ALL, "all"),
            (Types::FLOATS, "floats"),
            (Types::INTEGERS, "integers"),
            (Types::SIGNED, "signed integers"),
            (Types::COMPLEX, "complex"),
            (Types::FLOAT8, "8-bit floats"),
            (Types::PACKED, "packed types"),
        ];
        let singles = DType::ALL.iter().map(|&dtype| (Types::of(&[dtype]), dtype.name()));
        let (mut rest, mut names) = (*self, Vec::new());
        for (group, name) in groups.into_iter().chain(singles) {
            if group.without(rest).0 == 0 {
                names.push(name);
                rest = rest.without(group);
            }
        }
        f.write_str(&names.join(", "))
    }
}
