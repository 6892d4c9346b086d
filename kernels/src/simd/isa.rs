//! Runtime detection of the instruction set, and dispatch to it.

use std::sync::OnceLock;

#[cfg(target_arch = "x86_64")]
use super::{avx2::Avx2, avx512::Avx512, avx512_bf16::Avx512Bf16};

/// An instruction set that this processor is known to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(pub(crate) Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    /// `Scalar` with an emulated bf16 dot product, so that any machine can test models in bf16.
    ScalarBf16,
    Scalar,
    /// 16 lanes on plain arrays, so that any machine can test the AVX-512 tile sizes.
    #[cfg(test)]
    Wide,
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(Avx512),
    #[cfg(target_arch = "aarch64")]
    Neon,
}

impl Isa {
    /// The best instruction set that the processor has, capped by `CAMEO_ISA`.
    pub fn best() -> Isa {
        static BEST: OnceLock<Isa> = OnceLock::new();
        BEST.get().copied().unwrap_or_else(|| {
            let _fork_delay = crate::host::fork::delay();
            *BEST.get_or_init(|| Isa::best_up_to(&std::env::var("CAMEO_ISA").unwrap_or_default()))
        })
    }

    fn best_up_to(cap: &str) -> Isa {
        let available = Isa::available();
        let capped = available.iter().find(|isa| isa.name().eq_ignore_ascii_case(cap));
        *capped.unwrap_or(&available[available.len() - 1])
    }

    /// Every instruction set that the processor has, the slowest first.
    pub fn available() -> Vec<Isa> {
        let levels = [
            Some(Level::ScalarBf16),
            Some(Level::Scalar),
            #[cfg(test)]
            Some(Level::Wide),
            #[cfg(target_arch = "x86_64")]
            Avx2::detect().map(Level::Avx2),
            #[cfg(target_arch = "x86_64")]
            Avx512::detect().map(Level::Avx512),
            #[cfg(target_arch = "aarch64")]
            Some(Level::Neon),
        ];
        levels.into_iter().flatten().map(Isa).collect()
    }

    /// Whether this instruction set has a bf16 dot product.
    pub fn has_bf16(self) -> bool {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(base) => Avx512Bf16::detect(base).is_some(),
            #[cfg(test)]
            Level::Wide => true,
            level => level == Level::ScalarBf16,
        }
    }

    /// The number of `f32` lanes in a vector.
    #[inline]
    pub(crate) fn lanes(self) -> usize {
        with_token!(self, |s| super::traits::lanes(s))
    }

    /// The name that `CAMEO_ISA` uses.
    pub fn name(self) -> &'static str {
        match self.0 {
            Level::ScalarBf16 => "scalar-bf16",
            Level::Scalar => "scalar",
            #[cfg(test)]
            Level::Wide => "wide",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) => "avx512",
            #[cfg(target_arch = "aarch64")]
            Level::Neon => "neon",
        }
    }
}

/// Evaluates `$body` with the instruction set's token as `$simd`, without enabling its target features.
macro_rules! with_token {
    ($isa:expr, |$simd:ident| $body:expr) => {{
        use $crate::simd::Level;
        match $isa.0 {
            Level::Scalar | Level::ScalarBf16 => {
                let $simd = $crate::simd::Portable::<4>;
                $body
            }
            #[cfg(test)]
            Level::Wide => {
                let $simd = $crate::simd::Portable::<16>;
                $body
            }
            #[cfg(target_arch = "x86_64")]
            Level::Avx2($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            Level::Avx512($simd) => $body,
            #[cfg(target_arch = "aarch64")]
            Level::Neon => {
                let $simd = $crate::simd::Neon;
                $body
            }
        }
    }};
}
pub(crate) use with_token;

/// Compiles `$body` once for each instruction set, with `$simd` as its token, and runs one.
///
/// Whatever `$body` calls with the token must be `#[inline(always)]`, closures included:
/// anything else is compiled for the baseline processor.
macro_rules! dispatch {
    ($isa:expr, |$simd:ident| $body:expr) => {
        $crate::simd::with_token!($isa, |$simd| $crate::simd::Simd::vectorize(
            $simd,
            #[inline(always)]
            || $body
        ))
    };
}
pub(crate) use dispatch;

/// Evaluates `$body` with the instruction set's dot product of bf16 as `$dot`. It must [have one](Isa::has_bf16).
macro_rules! with_bf16_dot {
    ($isa:expr, |$dot:ident| $body:expr) => {{
        use $crate::simd::{EmulatedBf16, Level, Portable};
        match $isa.0 {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(base) => {
                let $dot = $crate::simd::Avx512Bf16::detect(base).expect("this processor has no bf16");
                $body
            }
            #[cfg(test)]
            Level::Wide => {
                let $dot = EmulatedBf16(Portable::<16>);
                $body
            }
            level => {
                assert_eq!(level, Level::ScalarBf16, "this instruction set has no bf16");
                let $dot = EmulatedBf16(Portable::<4>);
                $body
            }
        }
    }};
}
pub(crate) use with_bf16_dot;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cap_lowers_the_choice_and_never_raises_it() {
        let best = Isa::available().pop().unwrap();
        assert_eq!(Isa::best_up_to("scalar").name(), "scalar");
        assert_eq!(Isa::best_up_to(""), best);
        assert_eq!(Isa::best_up_to("avx512"), best);
        assert_ne!(Isa::best_up_to("AVX2").name(), "avx512");
        assert_eq!(Isa::best_up_to("neon").name() == "neon", cfg!(target_arch = "aarch64"));
    }
}
