//! The best int8 microkernel of each instruction set.

/// Evaluates `$body` with that microkernel as `$kernel`. The choice is the same for packing and for running.
macro_rules! with_int8_kernel {
    ($isa:expr, |$kernel:ident| $body:expr) => {
        'selected: {
            use $crate::gemm::microkernel::{self, Int8Kernel};
            #[cfg(target_arch = "x86_64")]
            if let $crate::simd::Level::Avx512(base) = $isa.0
                && let Some(dot) = microkernel::Avx512Vnni::detect(base)
            {
                let $kernel = Int8Kernel(dot);
                break 'selected $body;
            }
            $crate::simd::with_token!($isa, |s| {
                let $kernel = Int8Kernel(microkernel::BaselineDot(s));
                $body
            })
        }
    };
}
pub(super) use with_int8_kernel;
