//! Host integration: CPU affinity, signals, `fork` and the floating-point mode.

mod floats;
pub mod fork;
mod processors;

pub use floats::FloatMode;
pub use processors::processors;

/// A thread's CPU affinity mask. All zeros if it is unknown.
#[derive(Clone, PartialEq)]
pub(crate) struct Affinity([u64; 16]);

impl Affinity {
    pub(crate) fn of_this_thread() -> Self {
        #[cfg_attr(not(target_os = "linux"), expect(unused_mut))]
        let mut bits = [0; 16];
        #[cfg(target_os = "linux")]
        // SAFETY: the call writes no more than the size that it is given.
        unsafe {
            libc::sched_getaffinity(0, size_of_val(&bits), bits.as_mut_ptr().cast())
        };
        Affinity(bits)
    }
}

/// Calls `start` with signals blocked, so that threads it spawns never receive a signal meant for the host.
#[cfg(unix)]
pub(crate) fn without_signals<T>(start: impl FnOnce() -> T) -> T {
    /// These signals are directed at a specific thread, and the host's crash handler or profiler must see them.
    const THREAD_SIGNALS: [libc::c_int; 7] =
        [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP, libc::SIGSYS, libc::SIGPROF];
    // SAFETY: zeros are a valid set of signals, and the calls touch nothing but the sets and this thread's mask.
    unsafe {
        let [mut blocked, mut previous]: [libc::sigset_t; 2] = std::mem::zeroed();
        libc::sigfillset(&mut blocked);
        THREAD_SIGNALS.into_iter().for_each(|signal| _ = libc::sigdelset(&mut blocked, signal));
        libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, &mut previous);
        let started = start();
        libc::pthread_sigmask(libc::SIG_SETMASK, &previous, std::ptr::null_mut());
        started
    }
}

#[cfg(not(unix))]
pub(crate) fn without_signals<T>(start: impl FnOnce() -> T) -> T {
    start()
}
