//! Arithmetic that means the same for every numeric element type, and never panics.

use super::Element;

/// An integer or a float of 32 or 64 bits. Integers wrap around, as they do in NumPy.
pub trait Number: Element + Copy + PartialOrd {
    const ZERO: Self;
    const ONE: Self;
    /// The minimum value; minus infinity for floats.
    const LOWEST: Self;
    const HIGHEST: Self;
    const IS_FLOAT: bool;

    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    /// Division. Integers round towards zero, and integer division by zero gives 0.
    fn over(self, other: Self) -> Self;
    /// The remainder, with the sign of `self`. An integer divisor of zero gives 0.
    fn remainder(self, other: Self) -> Self;
    fn to_f64(self) -> f64;
    fn to_i64(self) -> i64;
    fn from_f64(value: f64) -> Self;
    fn from_i64(value: i64) -> Self;
    fn from_u64(value: u64) -> Self;

    fn is_nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }

    /// The absolute value.
    fn magnitude(self) -> Self {
        // Adding zero turns -0 into 0.
        if self < Self::ZERO { Self::ZERO.minus(self) } else { self.plus(Self::ZERO) }
    }

    /// The maximum, or NaN if either value is NaN.
    fn larger(self, other: Self) -> Self {
        if self > other || self.is_nan() { self } else { other }
    }

    /// The minimum, or NaN if either value is NaN.
    fn smaller(self, other: Self) -> Self {
        if self < other || self.is_nan() { self } else { other }
    }
}

macro_rules! number {
    ($($type:ident),*: $($own:tt)*) => {
        number!(@each [$($type),*] {$($own)*});
    };
    (@each [$($type:ty),*] $own:tt) => {
        $(number!(@one $type $own);)*
    };
    (@one $type:ty {$($own:tt)*}) => {
        impl Number for $type {
            const ZERO: Self = 0 as Self;
            const ONE: Self = 1 as Self;
            $($own)*

            fn to_f64(self) -> f64 {
                self as f64
            }

            fn to_i64(self) -> i64 {
                self as i64
            }

            fn from_i64(value: i64) -> Self {
                value as Self
            }

            fn from_u64(value: u64) -> Self {
                value as Self
            }
        }
    };
}

number! { i8, i16, i32, i64, u8, u16, u32, u64:
    const LOWEST: Self = Self::MIN;
    const HIGHEST: Self = Self::MAX;
    const IS_FLOAT: bool = false;

    fn plus(self, other: Self) -> Self { self.wrapping_add(other) }
    fn minus(self, other: Self) -> Self { self.wrapping_sub(other) }
    fn times(self, other: Self) -> Self { self.wrapping_mul(other) }
    fn over(self, other: Self) -> Self { if other == 0 { 0 } else { self.wrapping_div(other) } }
    fn remainder(self, other: Self) -> Self { if other == 0 { 0 } else { self.wrapping_rem(other) } }
    fn from_f64(value: f64) -> Self {
        // Narrow types wrap, as they do when C casts through `int`.
        if Self::BITS == 64 && value >= 0.0 { value as Self } else { value as i64 as Self }
    }
}

number! { f32, f64:
    const LOWEST: Self = Self::NEG_INFINITY;
    const HIGHEST: Self = Self::INFINITY;
    const IS_FLOAT: bool = true;

    fn plus(self, other: Self) -> Self { self + other }
    fn minus(self, other: Self) -> Self { self - other }
    fn times(self, other: Self) -> Self { self * other }
    fn over(self, other: Self) -> Self { self / other }
    fn remainder(self, other: Self) -> Self { self % other }
    fn from_f64(value: f64) -> Self { value as Self }
}
