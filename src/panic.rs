//! Catching panics and turning them into errors, without printing them.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use cameo_kernels::host::fork;
use cameo_kernels::threads::WORKER_NAME;

use crate::error::{Result, error};

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
}

/// Calls `body`, and reports a panic in it as an internal error.
pub fn catch<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    intercept(body).unwrap_or_else(|text| Err(error!(Panic, "a bug in Cameo, please report it: {text}")))
}

/// Calls `body`, and returns the panic's message if it panics.
pub fn intercept<T>(body: impl FnOnce() -> T) -> Result<T, String> {
    silence_caught_panics();
    let was_catching = CATCHING.replace(true);
    // Handles stay usable after a panic: a run marks its results valid only at its end.
    let outcome = panic::catch_unwind(AssertUnwindSafe(body));
    CATCHING.set(was_catching);
    outcome.map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message").into()
    })
}

/// Installs a panic hook that stays silent for the panics that Cameo catches. A Rust host's own panics still reach its
/// previous hook.
fn silence_caught_panics() {
    static INSTALLED: Once = Once::new();
    if INSTALLED.is_completed() || std::thread::panicking() {
        return;
    }
    let _no_fork = fork::delay();
    INSTALLED.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !CATCHING.get() && std::thread::current().name() != Some(WORKER_NAME) {
                previous(info);
            }
        }));
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Code;

    #[test]
    fn a_panic_becomes_an_internal_error_with_its_message() {
        let error = catch::<()>(|| panic!("lost at {}", 7)).unwrap_err();
        assert_eq!(error.code(), Code::Internal);
        assert!(error.message().ends_with("lost at 7"));
        assert_eq!(catch(|| Ok(1)).unwrap(), 1);
    }
}
