//! The portable SIMD fallback: plain arrays, which the compiler vectorizes for the baseline target.

use std::array::from_fn;

use super::bytes::Bytes;
use super::traits::{Integers, Simd};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Portable<const N: usize>;

/// Defines methods of [`Simd`] that apply one expression to each lane.
macro_rules! lanewise {
    ($($name:ident($($argument:ident),*) = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($argument: [f32; N]),*) -> [f32; N] {
            from_fn(|lane| {
                $(let $argument = $argument[lane];)*
                $body
            })
        }
    )*};
}

#[inline(always)]
fn power_of_two(n: i32) -> f32 {
    f32::from_bits(((n + 127) as u32) << 23)
}

impl<const N: usize> Simd for Portable<N> {
    const LANES: usize = N;
    const TILE_VECTORS: usize = if N == 16 { 4 } else { 2 };

    type F32 = [f32; N];
    type Mask = [bool; N];

    #[inline(never)]
    fn vectorize<R>(self, kernel: impl FnOnce() -> R) -> R {
        kernel()
    }

    #[inline(always)]
    fn splat(self, value: f32) -> [f32; N] {
        [value; N]
    }

    #[inline(always)]
    unsafe fn load(self, source: *const f32) -> [f32; N] {
        // SAFETY: the caller's promise.
        unsafe { source.cast::<[f32; N]>().read() }
    }

    #[inline(always)]
    unsafe fn load_first(self, source: *const f32, count: usize) -> [f32; N] {
        let mut lanes = [0.0; N];
        // SAFETY: the caller's promise.
        unsafe { source.copy_to_nonoverlapping(lanes.as_mut_ptr(), count) };
        lanes
    }

    #[inline(always)]
    unsafe fn store(self, target: *mut f32, value: [f32; N]) {
        // SAFETY: the caller's promise.
        unsafe { target.cast::<[f32; N]>().write(value) }
    }

    #[inline(always)]
    unsafe fn store_first(self, target: *mut f32, count: usize, value: [f32; N]) {
        // SAFETY: the caller's promise.
        unsafe { target.copy_from_nonoverlapping(value.as_ptr(), count) }
    }

    #[inline(always)]
    unsafe fn load_f16(self, source: *const u16) -> [f32; N] {
        // SAFETY: the caller's promise.
        unsafe { source.cast::<[u16; N]>().read() }.map(|bits| half::f16::from_bits(bits).to_f32())
    }

    #[inline(always)]
    fn prefetch(self, _address: *const u8) {}

    lanewise! {
        add(a, b) = a + b;
        sub(a, b) = a - b;
        mul(a, b) = a * b;
        div(a, b) = a / b;
        mul_add(a, b, c) = a * b + c;
        max(a, b) = if a > b { a } else { b };
        min(a, b) = if a < b { a } else { b };
        sqrt(a) = a.sqrt();
        abs(a) = a.abs();
        // Computed as 2a × 2ⁿ⁻¹, since 2¹²⁸ overflows `f32`.
        ldexp(a, n) = (a + a) * power_of_two(n as i32 - 1);
        ldexp_subnormal(a, n) = a * power_of_two(n as i32 >> 1) * power_of_two(n as i32 - (n as i32 >> 1));
    }

    #[inline(always)]
    fn mantissa_and_exponent(self, a: [f32; N]) -> [[f32; N]; 2] {
        let bits = a.map(f32::to_bits);
        [
            bits.map(|bits| f32::from_bits(bits & 0x7f_ffff | 1f32.to_bits())),
            bits.map(|bits| (bits >> 23) as f32 - 127.0),
        ]
    }

    #[inline(always)]
    fn equal(self, a: [f32; N], b: [f32; N]) -> [bool; N] {
        from_fn(|lane| a[lane] == b[lane])
    }

    #[inline(always)]
    fn less(self, a: [f32; N], b: [f32; N]) -> [bool; N] {
        from_fn(|lane| a[lane] < b[lane])
    }

    #[inline(always)]
    fn select(self, mask: [bool; N], set: [f32; N], clear: [f32; N]) -> [f32; N] {
        from_fn(|lane| if mask[lane] { set[lane] } else { clear[lane] })
    }

    #[inline(always)]
    fn sum_of_lanes(self, a: [f32; N]) -> f32 {
        a.into_iter().sum()
    }

    #[inline(always)]
    fn max_of_lanes(self, a: [f32; N]) -> f32 {
        a.into_iter().fold(f32::NEG_INFINITY, f32::max)
    }

    #[inline(always)]
    fn transpose(self, rows: &mut [[f32; N]; 16]) {
        let columns: [[f32; N]; N] = from_fn(|column| from_fn(|row| rows[row][column]));
        rows[..N].copy_from_slice(&columns);
    }
}

impl<const N: usize> Bytes for Portable<N> {}

impl<const N: usize> Integers for Portable<N> {
    // The 16 lanes stand in for AVX-512 in the tests.
    const DOT_SATURATES: bool = N == 16;

    type I32 = [i32; N];

    #[inline(always)]
    fn bits_of(self, a: [f32; N]) -> [i32; N] {
        a.map(|lane| lane.to_bits() as i32)
    }

    #[inline(always)]
    fn bits_as_f32(self, a: [i32; N]) -> [f32; N] {
        a.map(|lane| f32::from_bits(lane as u32))
    }

    #[inline(always)]
    fn i32_to_f32(self, a: [i32; N]) -> [f32; N] {
        a.map(|lane| lane as f32)
    }

    #[inline(always)]
    fn add_i32(self, a: [i32; N], b: [i32; N]) -> [i32; N] {
        from_fn(|lane| a[lane].wrapping_add(b[lane]))
    }

    #[inline(always)]
    fn mul_i32(self, a: [i32; N], b: [i32; N]) -> [i32; N] {
        from_fn(|lane| a[lane].wrapping_mul(b[lane]))
    }

    #[inline(always)]
    fn and_i32(self, a: [i32; N], mask: u32) -> [i32; N] {
        a.map(|lane| lane & mask as i32)
    }

    #[inline(always)]
    fn shift_left_i32(self, a: [i32; N], bits: usize) -> [i32; N] {
        a.map(|lane| lane << bits)
    }

    #[inline(always)]
    fn xor_i32(self, a: [i32; N], mask: u32) -> [i32; N] {
        a.map(|lane| lane ^ mask as i32)
    }

    #[inline(always)]
    fn shift_right_i32(self, a: [i32; N], bits: usize) -> [i32; N] {
        a.map(|lane| (lane as u32 >> bits) as i32)
    }

    #[inline(always)]
    fn centred_field(self, a: [i32; N], bits: usize, field_index: usize) -> [f32; N] {
        a.map(|lane| ((lane >> (bits * field_index) & ((1 << bits) - 1)) - (1 << (bits - 1))) as f32)
    }

    #[inline]
    fn dot_u8_i8(self, unsigned: [i32; N], signed: [i32; N], sums: [i32; N]) -> [i32; N] {
        from_fn(|lane| {
            let (a, b) = (unsigned[lane].to_le_bytes(), signed[lane].to_le_bytes());
            let product = |i: usize| i32::from(a[i]) * i32::from(b[i] as i8);
            let saturate =
                |sum: i32| if Self::DOT_SATURATES { sum.clamp(i16::MIN.into(), i16::MAX.into()) } else { sum };
            sums[lane].wrapping_add(saturate(product(0) + product(1)) + saturate(product(2) + product(3)))
        })
    }
}
