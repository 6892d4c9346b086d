//! Fork safety. The child of a `fork` has only the thread that called it.
//!
//! A mutex held by any other thread would stay locked forever in the child. So `fork` waits while any thread holds a
//! [`Delay`], and state that is shared between handles is locked only while holding one.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The number of live [`Delay`] guards, plus the [`FORKING`] bit.
static GATE: AtomicUsize = AtomicUsize::new(0);
const FORKING: usize = 1 << (usize::BITS - 1);

static GENERATION: AtomicUsize = AtomicUsize::new(0);

/// A number that differs between a process and its children.
#[inline]
pub fn generation() -> usize {
    GENERATION.load(Relaxed)
}

/// A guard that blocks `fork` until it is dropped.
pub struct Delay(());

/// Blocks `fork` until the result is dropped. Until then, the thread must not take another [`Delay`] or call into the
/// host.
pub fn delay() -> Delay {
    add_to_gate(1);
    Delay(())
}

impl Drop for Delay {
    fn drop(&mut self) {
        GATE.fetch_sub(1, Release);
    }
}

/// Waits until no fork is in progress, and adds `added` to [`GATE`].
fn add_to_gate(added: usize) {
    while GATE.fetch_update(Acquire, Relaxed, |gate| (gate & FORKING == 0).then(|| gate + added)).is_err() {
        std::thread::yield_now();
    }
}

/// A mutex guard, and a [`Delay`] that is released after it.
pub struct Locked<'a, T> {
    guard: MutexGuard<'a, T>,
    _delay: Delay,
}

/// Locks a mutex so that no forked child inherits it locked. Poisoning is ignored, so the data must stay usable after a
/// panic.
pub fn lock<T>(mutex: &Mutex<T>) -> Locked<'_, T> {
    let _delay = delay();
    Locked { guard: mutex.lock().unwrap_or_else(PoisonError::into_inner), _delay }
}

impl<T> Deref for Locked<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.guard
    }
}

impl<T> DerefMut for Locked<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.guard
    }
}

/// Registers the fork handlers when the library is loaded. Registering any later could itself race with a fork.
#[cfg(unix)]
#[used]
#[cfg_attr(not(target_vendor = "apple"), unsafe(link_section = ".init_array"))]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func"))]
static REGISTER: extern "C" fn() = {
    extern "C" fn before() {
        add_to_gate(FORKING);
        while GATE.load(Acquire) != FORKING {
            std::thread::yield_now();
        }
    }
    extern "C" fn in_parent() {
        GATE.store(0, Release);
    }
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Relaxed);
        in_parent();
    }
    extern "C" fn register() {
        // SAFETY: the handlers use only atomics, which is allowed at any point of a fork.
        unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    }
    register
};

#[cfg(all(test, unix))]
mod tests {
    use std::sync::Barrier;
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_forked_child_inherits_no_held_lock_and_has_a_new_generation() {
        let (mutex, locked, parent) = (Mutex::new(()), Barrier::new(2), generation());
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let _guard = lock(&mutex);
                locked.wait();
                std::thread::sleep(Duration::from_millis(50));
            });
            locked.wait();
            let mut status = -1;
            // SAFETY: the child uses only atomics before it ends.
            unsafe {
                match libc::fork() {
                    0 => libc::_exit((mutex.try_lock().is_err() || generation() == parent).into()),
                    child => libc::waitpid(child, &mut status, 0),
                };
            }
            assert_eq!((status, generation()), (0, parent));
        });
    }
}
