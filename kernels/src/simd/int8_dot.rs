//! The instructions that add four products of uint8 and int8 to each 32-bit lane.

use super::bytes::Bytes;
use super::traits::{Integers, Simd};

pub(crate) type I32<D> = <<D as Int8Dot>::Simd as Integers>::I32;

/// A value of the type proves that the processor has the instruction.
pub(crate) trait Int8Dot: Copy + Sync {
    type Simd: Bytes;
    /// See [`Integers::DOT_SATURATES`].
    const SATURATES: bool = false;
    /// What the instruction takes off each unsigned value: 128 if it multiplies only signed ones.
    const UNSIGNED_OFFSET: i32 = 0;
    /// The rows of a GEMM tile: as many as leave registers for the instruction's operands.
    const TILE_ROWS: usize = 6;

    fn simd(self) -> Self::Simd;

    /// As [`Simd::vectorize`], with the instruction's processor feature.
    fn vectorize<R>(self, kernel: impl FnOnce() -> R) -> R;

    /// As [`Integers::dot_u8_i8`].
    fn dot(self, unsigned: I32<Self>, signed: I32<Self>, sums: I32<Self>) -> I32<Self>;

    /// As [`Simd::schedule_barrier`].
    #[inline(always)]
    fn schedule_barrier(self, sums: I32<Self>) {
        self.simd().schedule_barrier(self.simd().bits_as_f32(sums));
    }

    /// Like [`Int8Dot::dot`], and exact even where that saturates, since one product alone always fits.
    #[inline(always)]
    fn exact_dot(self, unsigned: I32<Self>, signed: I32<Self>, sums: I32<Self>) -> I32<Self> {
        if !Self::SATURATES {
            return self.dot(unsigned, signed, sums);
        }
        let sums = self.dot(unsigned, self.simd().and_i32(signed, 0x00ff_00ff), sums);
        self.dot(unsigned, self.simd().and_i32(signed, 0xff00_ff00), sums)
    }
}

/// Two weights of one sign whose sizes add up to more than this can take a sum of two products past 16 bits.
pub(crate) const MAX_SAFE_PAIR: i32 = i16::MAX as i32 / u8::MAX as i32;

/// Whether an instruction that saturates could do so with any of these groups of four signed weights.
#[inline(always)]
pub(crate) fn could_saturate(quads: &[u32]) -> bool {
    let mut largest = 0;
    for &quad in quads {
        let weight = |place: u32| (quad << (24 - 8 * place)) as i32 >> 24;
        largest = largest.max((weight(0) + weight(1)).abs()).max((weight(2) + weight(3)).abs());
    }
    largest > MAX_SAFE_PAIR
}

/// What an instruction set can do without an extension for int8.
#[derive(Clone, Copy)]
pub(crate) struct BaselineDot<S>(pub S);

impl<S: Bytes> Int8Dot for BaselineDot<S> {
    type Simd = S;
    const SATURATES: bool = S::DOT_SATURATES;
    // With 16 registers, its temporaries leave room for only five.
    const TILE_ROWS: usize = if S::TILE_VECTORS == 2 { 5 } else { 6 };

    #[inline(always)]
    fn simd(self) -> S {
        self.0
    }

    #[inline(always)]
    fn vectorize<R>(self, kernel: impl FnOnce() -> R) -> R {
        self.0.vectorize(kernel)
    }

    #[inline(always)]
    fn dot(self, unsigned: S::I32, signed: S::I32, sums: S::I32) -> S::I32 {
        self.0.dot_u8_i8(unsigned, signed, sums)
    }
}

/// Defines an [`Int8Dot`] for an extension of the instruction set `$base`. `$dot` is its instruction.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! int8_extension {
    (
        $name:ident of $base:ty, $vector:ty, if $is_detected:expr, enable $features:literal, offset $offset:literal,
        |$unsigned:ident, $signed:ident, $sums:ident| $dot:expr
    ) => {
        #[derive(Clone, Copy)]
        pub(crate) struct $name($base);

        impl $name {
            pub(crate) fn detect(base: $base) -> Option<Self> {
                $is_detected.then_some($name(base))
            }
        }

        impl $crate::simd::int8_dot::Int8Dot for $name {
            type Simd = $base;
            const UNSIGNED_OFFSET: i32 = $offset;

            #[inline(always)]
            fn simd(self) -> $base {
                self.0
            }

            #[inline(always)]
            fn vectorize<R>(self, kernel: impl FnOnce() -> R) -> R {
                #[inline(never)]
                #[target_feature(enable = $features)]
                fn with_extension<R>(kernel: impl FnOnce() -> R) -> R {
                    kernel()
                }
                // SAFETY: `self` exists only where the processor has these features.
                unsafe { with_extension(kernel) }
            }

            #[inline(always)]
            fn dot(self, $unsigned: $vector, $signed: $vector, $sums: $vector) -> $vector {
                // SAFETY: `self` exists only where the processor has the instruction.
                unsafe { $dot }
            }
        }
    };
}
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(super) use int8_extension;
