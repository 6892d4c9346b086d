//! The ways to multiply words that the tile of a product is compiled for.

use half::bf16;

use super::{Simd, Words};

pub(crate) type Vector<M> = <<M as Multiplier>::Simd as Simd>::F32;

pub(crate) trait Multiplier: Copy {
    type Simd: Words;
    /// Whether its sums are integers.
    const INTEGER: bool = false;
    /// As [`Words::SATURATES`].
    const SATURATES: bool = false;
    /// Whether a word is two bf16.
    const PAIRED: bool = false;

    fn simd(self) -> Self::Simd;

    /// As [`Simd::vectorize`], with whatever else it needs.
    #[inline(always)]
    fn vectorize<R>(self, kernel: impl FnOnce() -> R) -> R {
        self.simd().vectorize(kernel)
    }

    /// Adds to each lane of `sums` the products of the numbers in that lane.
    fn add_products(self, left: Vector<Self>, right: Vector<Self>, sums: Vector<Self>) -> Vector<Self>;

    /// Rounds the lanes of `low` and then those of `high` to bf16, two neighbours to a word.
    #[inline(always)]
    fn pair_neighbours(self, low: Vector<Self>, high: Vector<Self>) -> Vector<Self> {
        pair_lanes(self.simd(), [low, high], |lane| [2 * lane, 2 * lane + 1])
    }

    /// Rounds each lane of `first` and of `second` to bf16, into the word of that lane.
    #[inline(always)]
    fn pair_across(self, first: Vector<Self>, second: Vector<Self>) -> Vector<Self> {
        pair_lanes(self.simd(), [first, second], |lane| [lane, Self::Simd::LANES + lane])
    }

    /// Rounds a row to words of two bf16. One of an odd length ends in a zero.
    #[inline(always)]
    fn pair_row(self, row: &[f32], words: &mut [f32]) {
        let (s, lanes) = (self.simd(), Self::Simd::LANES);
        for (words, values) in words.chunks_mut(lanes).zip(row.chunks(2 * lanes)) {
            s.write(words, self.pair_neighbours(s.read(values), s.read(&values[lanes.min(values.len())..])));
        }
    }
}

/// The word of the two nearest bf16.
#[inline(always)]
pub(crate) fn pair(first: f32, second: f32) -> f32 {
    f32::from_bits(u32::from(bf16::from_f32(first).to_bits()) | u32::from(bf16::from_f32(second).to_bits()) << 16)
}

/// `sources` gives the two lanes of each word, counted through both vectors.
#[inline(always)]
fn pair_lanes<S: Simd>(s: S, vectors: [S::F32; 2], sources: impl Fn(usize) -> [usize; 2]) -> S::F32 {
    let (mut lanes, mut words) = ([0.0; 32], [0.0; 16]);
    s.write(&mut lanes, vectors[0]);
    s.write(&mut lanes[S::LANES..], vectors[1]);
    for (lane, word) in words[..S::LANES].iter_mut().enumerate() {
        let [first, second] = sources(lane);
        *word = pair(lanes[first], lanes[second]);
    }
    s.read(&words)
}

/// Evaluates `$body` with the instruction set's multiplier of bf16 as `$multiplier`, or with one that imitates it.
macro_rules! with_pairs {
    ($isa:expr, |$multiplier:ident| $body:expr) => {{
        use $crate::isa::Level;
        use $crate::simd::{Portable, multiplier};
        match $isa.0 {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(base) if $isa.has_bf16() => {
                let $multiplier = multiplier::Avx512Bf16::detect(base).expect("the guard checked this");
                $body
            }
            #[cfg(test)]
            Level::Wide => {
                let $multiplier = multiplier::Pairs(Portable::<16>);
                $body
            }
            level => {
                assert_eq!(level, Level::ScalarBf16, "this instruction set has no products of bf16");
                let $multiplier = multiplier::Pairs(Portable::<4>);
                $body
            }
        }
    }};
}
pub(crate) use with_pairs;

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
    const PAIRED: bool = true;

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

    /// Defines the token of an extension of AVX-512 that has instructions for a multiplier.
    macro_rules! extension {
        ($(#[$doc:meta])* $name:ident, $feature:tt, $kind:ident, $($primitives:tt)*) => {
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
                const $kind: bool = true;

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

                intrinsics! { $($primitives)* }
            }
        };
    }

    extension! {
        /// As [`Pairs`](super::Pairs). Subnormal numbers count as zero.
        Avx512Bf16, "avx512bf16", PAIRED,
        add_products(left: __m512, right: __m512, sums: __m512) -> __m512 =
            _mm512_dpbf16_ps(sums, transmute::<__m512, __m512bh>(left), transmute::<__m512, __m512bh>(right));
        pair_neighbours(low: __m512, high: __m512) -> __m512 =
            transmute::<__m512bh, __m512>(_mm512_cvtne2ps_pbh(high, low));
        pair_across(first: __m512, second: __m512) -> __m512 = {
            let halves = transmute::<__m512bh, __m512i>(_mm512_cvtne2ps_pbh(second, first));
            let lanes = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
            let sources = _mm512_or_si512(lanes, _mm512_slli_epi32::<16>(_mm512_add_epi32(lanes, _mm512_set1_epi32(16))));
            _mm512_castsi512_ps(_mm512_permutexvar_epi16(sources, halves))
        };
    }

    extension! {
        /// As [`Quads`](super::Quads).
        Avx512Vnni, "avx512vnni", INTEGER,
        add_products(left: __m512, right: __m512, sums: __m512) -> __m512 = {
            let (left, right) = (_mm512_castps_si512(left), _mm512_castps_si512(right));
            _mm512_castsi512_ps(_mm512_dpbusd_epi32(_mm512_castps_si512(sums), left, right))
        };
    }
}
