//! A thread's floating-point mode, which a host may have changed: to flush subnormals, to round otherwise, or to trap.

use std::marker::PhantomData;

/// While it lives, this thread has the default mode of IEEE 754. Then it has its own again, and the
/// exception flags that it had.
pub struct StandardFloats {
    found: register::State,
    this_thread: PhantomData<*const ()>,
}

impl StandardFloats {
    /// Writing the register is slow beside reading it, and is seldom needed.
    #[inline]
    pub fn enter() -> Self {
        let found = register::read();
        if register::standard(found) != found {
            register::write(register::standard(found));
        }
        StandardFloats { found, this_thread: PhantomData }
    }
}

impl Drop for StandardFloats {
    #[inline]
    fn drop(&mut self) {
        if register::read() != self.found {
            register::write(self.found);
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
        // SAFETY: it is the mode that Rust expects, or else the host's as the host is returned to.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const state, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    /// FPCR, which has the mode, and FPSR, which has the flags.
    pub type State = (u64, u64);

    #[inline]
    pub fn standard((_, flags): State) -> State {
        (0, flags)
    }

    #[inline]
    pub fn read() -> State {
        let (mode, flags);
        // SAFETY: it only reads them.
        unsafe {
            asm!("mrs {}, fpcr", "mrs {}, fpsr", out(reg) mode, out(reg) flags, options(nostack, preserves_flags))
        };
        (mode, flags)
    }

    #[inline]
    pub fn write((mode, flags): State) {
        // SAFETY: it is the mode that Rust expects, or else the host's as the host is returned to.
        unsafe { asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) mode, in(reg) flags, options(nostack)) };
    }
}

/// On other processors the mode stays the host's.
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
