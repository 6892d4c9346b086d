//! Runtime detection of the instruction set, and dispatch to it.

use std::sync::OnceLock;

use super::int8_dot::Int8Dot;
#[cfg(target_arch = "x86_64")]
use super::{Avx512Bf16, Avx512Vnni, AvxVnni, avx2::Avx2, avx512::Avx512};
#[cfg(target_arch = "aarch64")]
use super::{Neon, NeonDot, NeonI8mm};

/// An instruction set that this processor is known to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(pub(crate) Level, pub(crate) Int8Level);

/// The extension that multiplies int8 values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Int8Level {
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Vnni,
    #[cfg(target_arch = "aarch64")]
    DotProd,
    #[cfg(target_arch = "aarch64")]
    I8mm,
}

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
        let available = Isa::available_for_int8();
        let exact = available.iter().find(|isa| isa.cap().eq_ignore_ascii_case(cap));
        let capped = exact.or_else(|| available.iter().rfind(|isa| isa.name().eq_ignore_ascii_case(cap)));
        *capped.unwrap_or(&available[available.len() - 1])
    }

    /// Like [`Isa::available`], with each instruction set once for each way that it has to multiply int8 values.
    pub fn available_for_int8() -> Vec<Isa> {
        let with_extensions = |Isa(level, _)| int8_levels(level).into_iter().map(move |int8| Isa(level, int8));
        Isa::available().into_iter().flat_map(with_extensions).collect()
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
        levels.into_iter().flatten().map(|level| Isa(level, Int8Level::Baseline)).collect()
    }

    /// Whether it multiplies int8 values into sums of 16 bits, so that large pairs of them need twice the work.
    pub fn int8_saturates(self) -> bool {
        fn saturates<D: Int8Dot>(_: D) -> bool {
            D::SATURATES
        }
        with_int8_dot!(self, |dot| saturates(dot))
    }

    /// The name that `CAMEO_ISA` uses, which also tells the extension for int8.
    pub fn cap(self) -> &'static str {
        match (self.0, self.1) {
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2(_), Int8Level::Vnni) => "avx2-vnni",
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512(_), Int8Level::Baseline) => "avx512-base",
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512(_), Int8Level::Vnni) => "avx512-vnni",
            #[cfg(target_arch = "aarch64")]
            (Level::Neon, Int8Level::Baseline) => "neon-base",
            #[cfg(target_arch = "aarch64")]
            (Level::Neon, Int8Level::DotProd) => "neon-dotprod",
            #[cfg(target_arch = "aarch64")]
            (Level::Neon, Int8Level::I8mm) => "neon-i8mm",
            _ => self.name(),
        }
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

    /// Applies `function` to each value, in a loop that the compiler may vectorize with this instruction set. The
    /// function must be `#[inline(always)]`.
    pub fn map(self, values: &[f32], results: &mut [f32], function: impl Fn(f32) -> f32) {
        super::dispatch!(self, |_s| for (result, &value) in results.iter_mut().zip(values) {
            *result = function(value);
        })
    }

    /// The number of `f32` lanes in a vector.
    #[inline]
    pub(crate) fn lanes(self) -> usize {
        with_token!(self, |s| super::traits::lanes(s))
    }

    /// The name of the instruction set, without any extension.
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

/// Those that the processor has, the slowest first.
fn int8_levels(level: Level) -> Vec<Int8Level> {
    let extensions = match level {
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(base) => [AvxVnni::detect(base).map(|_| Int8Level::Vnni), None],
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(base) => [Avx512Vnni::detect(base).map(|_| Int8Level::Vnni), None],
        #[cfg(target_arch = "aarch64")]
        Level::Neon => {
            [NeonDot::detect(Neon).map(|_| Int8Level::DotProd), NeonI8mm::detect(Neon).map(|_| Int8Level::I8mm)]
        }
        _ => [None; 2],
    };
    [Int8Level::Baseline].into_iter().chain(extensions.into_iter().flatten()).collect()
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

/// Evaluates `$body` with the instruction set's [`Int8Dot`] as `$dot`.
macro_rules! with_int8_dot {
    ($isa:expr, |$dot:ident| $body:expr) => {{
        use $crate::simd::{self, Int8Level};
        let isa: $crate::simd::Isa = $isa;
        macro_rules! with {
            ($detected:expr) => {{
                let $dot = $detected.expect("an Isa has only what the processor has");
                $body
            }};
        }
        match (isa.0, isa.1) {
            #[cfg(target_arch = "x86_64")]
            (simd::Level::Avx2(base), Int8Level::Vnni) => with!(simd::AvxVnni::detect(base)),
            #[cfg(target_arch = "x86_64")]
            (simd::Level::Avx512(base), Int8Level::Vnni) => with!(simd::Avx512Vnni::detect(base)),
            #[cfg(target_arch = "aarch64")]
            (simd::Level::Neon, Int8Level::DotProd) => with!(simd::NeonDot::detect(simd::Neon)),
            #[cfg(target_arch = "aarch64")]
            (simd::Level::Neon, Int8Level::I8mm) => with!(simd::NeonI8mm::detect(simd::Neon)),
            (_, _) => $crate::simd::with_token!(isa, |s| {
                let $dot = simd::BaselineDot(s);
                $body
            }),
        }
    }};
}
pub(crate) use with_int8_dot;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cap_lowers_the_choice_and_never_raises_it() {
        let best = Isa::available_for_int8().pop().unwrap();
        assert_eq!(Isa::best_up_to("scalar").name(), "scalar");
        assert_eq!(Isa::best_up_to(""), best);
        assert_eq!(Isa::best_up_to("avx512"), best);
        assert!(Isa::available_for_int8().into_iter().all(|isa| Isa::best_up_to(isa.cap()) == isa));
        assert_ne!(Isa::best_up_to("AVX2").name(), "avx512");
        assert_eq!(Isa::best_up_to("neon").name() == "neon", cfg!(target_arch = "aarch64"));
    }
}
