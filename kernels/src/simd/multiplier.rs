//! The ways to multiply words that the tile of a product is compiled for.

use super::Words;

pub(crate) type Vector<M> = <<M as Multiplier>::Simd as super::Simd>::F32;

pub(crate) trait Multiplier: Copy {
    type Simd: Words;
    /// Whether its sums are integers.
    const INTEGER: bool = false;
    /// As [`Words::SATURATES`].
    const SATURATES: bool = false;

    fn simd(self) -> Self::Simd;

    /// As [`Simd::vectorize`](super::Simd::vectorize), with whatever else it needs.
    #[inline(always)]
    fn vectorize<R>(self, kernel: impl FnOnce() -> R) -> R {
        super::Simd::vectorize(self.simd(), kernel)
    }

    /// Adds to each lane of `sums` the products of the numbers in that lane.
    fn add_products(self, left: Vector<Self>, right: Vector<Self>, sums: Vector<Self>) -> Vector<Self>;
}

/// A word is one `f32`.
#[derive(Clone, Copy)]
pub(crate) struct Floats<S>(pub S);

impl<S: Words> Multiplier for Floats<S> {
    type Simd = S;

    #[inline(always)]
    fn simd(self) -> S {
        self.0
    }

    #[inline(always)]
    fn add_products(self, left: S::F32, right: S::F32, sums: S::F32) -> S::F32 {
        self.0.mul_add(left, right, sums)
    }
}

/// A word is two bf16, multiplied without an instruction for that. It lets any machine test such products.
#[derive(Clone, Copy)]
pub(crate) struct Pairs<S>(pub S);

impl<S: Words> Multiplier for Pairs<S> {
    type Simd = S;

    #[inline(always)]
    fn simd(self) -> S {
        self.0
    }

    #[inline(always)]
    fn add_products(self, left: S::F32, right: S::F32, sums: S::F32) -> S::F32 {
        let s = self.0;
        let second = s.mul_add(s.bf16_of_pair(left, 1), s.bf16_of_pair(right, 1), sums);
        s.mul_add(s.bf16_of_pair(left, 0), s.bf16_of_pair(right, 0), second)
    }
}

/// A word is four bytes: unsigned on the left, and signed on the right.
#[derive(Clone, Copy)]
pub(crate) struct Quads<S>(pub S);

impl<S: Words> Multiplier for Quads<S> {
    type Simd = S;
    const INTEGER: bool = true;
    const SATURATES: bool = S::SATURATES;

    #[inline(always)]
    fn simd(self) -> S {
        self.0
    }

    #[inline(always)]
    fn add_products(self, left: S::F32, right: S::F32, sums: S::F32) -> S::F32 {
        self.0.add_byte_products(left, right, sums)
    }
}

#[cfg(target_arch = "x86_64")]
pub(crate) use x86::{Avx512Bf16, Avx512Vnni};

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use super::super::{Avx512, intrinsics};
    use super::Multiplier;

    /// Defines the token of an extension of AVX-512 that has one instruction for a multiplier.
    macro_rules! extension {
        ($(#[$doc:meta])* $name:ident, $feature:tt, $integer:literal, |$left:ident, $right:ident, $sums:ident| $body:expr) => {
            $(#[$doc])*
            #[derive(Clone, Copy)]
            pub(crate) struct $name(Avx512);

            impl $name {
                pub(crate) fn detect(base: Avx512) -> Option<Self> {
                    is_x86_feature_detected!($feature).then_some($name(base))
                }
            }

            impl Multiplier for $name {
                type Simd = Avx512;
                const INTEGER: bool = $integer;

                #[inline(always)]
                fn simd(self) -> Avx512 {
                    self.0
                }

                #[inline(always)]
                fn vectorize<R>(self, kernel: impl FnOnce() -> R) -> R {
                    #[inline(never)]
                    #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl", enable = $feature)]
                    fn extended<R>(kernel: impl FnOnce() -> R) -> R {
                        kernel()
                    }
                    // SAFETY: `self` exists only where the processor has these features.
                    unsafe { extended(kernel) }
                }

                intrinsics! {
                    add_products($left: __m512, $right: __m512, $sums: __m512) -> __m512 = $body;
                }
            }
        };
    }

    extension! {
        /// As [`Pairs`](super::Pairs). Subnormal numbers count as zero.
        Avx512Bf16, "avx512bf16", false, |left, right, sums| {
            _mm512_dpbf16_ps(sums, transmute::<__m512, __m512bh>(left), transmute::<__m512, __m512bh>(right))
        }
    }

    extension! {
        /// As [`Quads`](super::Quads).
        Avx512Vnni, "avx512vnni", true, |left, right, sums| {
            let (left, right) = (_mm512_castps_si512(left), _mm512_castps_si512(right));
            _mm512_castsi512_ps(_mm512_dpbusd_epi32(_mm512_castps_si512(sums), left, right))
        }
    }
}
