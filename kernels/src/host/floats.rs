//! Guards against the floating-point mode of the host application, which may flush subnormals, round differently or
//! trap.

use std::marker::PhantomData;

/// A guard that puts this thread in the default IEEE 754 mode. Dropping it restores the previous mode and exception
/// flags.
pub struct StandardFloats {
    saved: register::State,
    not_send: PhantomData<*const ()>,
}

impl StandardFloats {
    /// Writes the control register only if needed, since a write is much slower than a read.
    #[inline]
    pub fn enter() -> Self {
        let saved = register::read();
        if register::standard(saved) != saved {
            register::write(register::standard(saved));
        }
        StandardFloats { saved, not_send: PhantomData }
    }
}

impl Drop for StandardFloats {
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
    pub fn standard(state: State) -> State {
        const FLAGS: State = 0x3f;
        const NO_TRAPS: State = 0x1f80;
        state & FLAGS | NO_TRAPS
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
        // SAFETY: this sets either the mode that Rust expects, or the host's mode on the way back to the host.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const state, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    /// FPCR (the mode) and FPSR (the exception flags).
    pub type State = (u64, u64);

    #[inline]
    pub fn standard((_, flags): State) -> State {
        (0, flags)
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
        // SAFETY: this sets either the mode that Rust expects, or the host's mode on the way back to the host.
        unsafe { asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) mode, in(reg) flags, options(nostack)) };
    }
}

/// On other architectures the host's mode is left unchanged.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod register {
    pub type State = u32;

    pub fn standard(state: State) -> State {
        state
    }

    pub fn read() -> State {
        0
    }

    pub fn write(_state: State) {}
}
