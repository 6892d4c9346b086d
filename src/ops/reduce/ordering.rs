//! A total order on values that may be NaN, and integer sort keys that follow it.

use std::cmp::Ordering;

/// A total order in which NaN is greater than everything else, as in NumPy.
pub fn ascending<T: PartialOrd>(a: &T, b: &T) -> Ordering {
    let is_nan = |x: &T| x.partial_cmp(x).is_none();
    a.partial_cmp(b).unwrap_or_else(|| is_nan(a).cmp(&is_nan(b)))
}

/// An integer that sorts as [`ascending`] does. It is `u32::MAX` only for NaN, and never 0.
#[inline]
pub fn integer_key(value: f32) -> u32 {
    // Adding zero turns -0 into 0, so that they compare equal.
    let bits = (value + 0.0).to_bits();
    if value.is_nan() { u32::MAX } else { bits ^ ((bits as i32 >> 31) as u32 | 1 << 31) }
}

/// A key that sorts by value, as [`ascending`] does or in reverse, and then by index. The index is in the low 32 bits.
pub fn sort_key(value: f32, descending: bool, index: u32) -> u64 {
    let rank = integer_key(value);
    u64::from(if descending { !rank } else { rank }) << 32 | u64::from(index)
}
