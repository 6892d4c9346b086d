//! Guards against the floating-point mode of the host application, which may flush subnormals, round differently or
//! trap.

use std::marker::PhantomData;

/// A guard that puts this thread in one of Cameo's two floating-point modes. Dropping it restores the previous mode and
/// exception flags.
pub struct FloatMode {
    saved: register::State,
    not_send: PhantomData<*const ()>,
}

impl FloatMode {
    /// The default mode of IEEE 754.
    #[inline]
    pub fn standard() -> Self {
        FloatMode::new(false)
    }

    /// With `flushes`, subnormal operands and results count as zero. Many processors take a hundred cycles for each.
    #[inline]
    pub fn new(flushes: bool) -> Self {
        let saved = register::read();
        let wanted = register::in_mode(saved, flushes);
        // A write is much slower than a read.
        if wanted != saved {
            register::write(wanted);
        }
        FloatMode { saved, not_send: PhantomData }
    }

    /// Whether this thread flushes subnormals.
    #[inline]
    pub(crate) fn flushes() -> bool {
        let state = register::read();
        register::in_mode(state, false) != state
    }
}

impl Drop for FloatMode {
    #[inline]
    fn drop(&mut self) {
        if register::read() != self.saved {
            register::write(self.saved);
        }
    }
}

// The instructions are not marked `nomem`, so that no load or store of the work in between moves past them.

#[cfg(target_arch = "x86_64")]
mod register {
    use std::arch::asm;

    /// MXCSR.
    pub type State = u32;

    #[inline]
    pub fn in_mode(state: State, flushes: bool) -> State {
        const FLAGS: State = 0x3f;
        const NO_TRAPS: State = 0x1f80;
        const FTZ_AND_DAZ: State = 0x8040;
        state & FLAGS | NO_TRAPS | if flushes { FTZ_AND_DAZ } else { 0 }
    }

    #[inline]
    pub fn read() -> State {
        let mut state = 0;
        // SAFETY: it only stores to `state`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut state, options(nostack, preserves_flags)) };
        state
    }

    #[inline]
    pub fn write(state: State) {
        // SAFETY: this sets a mode that only changes subnormal results, or the host's mode on the way back to the host.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const state, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    /// FPCR (the mode) and FPSR (the exception flags).
    pub type State = (u64, u64);

    #[inline]
    pub fn in_mode((_, flags): State, flushes: bool) -> State {
        const FZ: u64 = 1 << 24;
        (if flushes { FZ } else { 0 }, flags)
    }

    #[inline]
    pub fn read() -> State {
        let (mode, flags);
        // SAFETY: this only reads the two registers.
        unsafe {
            asm!("mrs {}, fpcr", "mrs {}, fpsr", out(reg) mode, out(reg) flags, options(nostack, preserves_flags))
        };
        (mode, flags)
    }

    #[inline]
    pub fn write((mode, flags): State) {
        // SAFETY: this sets a mode that only changes subnormal results, or the host's mode on the way back to the host.
        unsafe { asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) mode, in(reg) flags, options(nostack)) };
    }
}

/// On other architectures the host's mode is left unchanged.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod register {
    pub type State = u32;

    pub fn in_mode(state: State, _flushes: bool) -> State {
        state
    }

    pub fn read() -> State {
        0
    }

    pub fn write(_state: State) {}
}
