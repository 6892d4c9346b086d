//! The environment, which holds what sessions take from it when they are made.

use std::ffi::{CStr, c_char, c_void};
use std::sync::{Arc, Mutex, Weak};

use ort_sys::{
    OrtArenaCfg, OrtEnv, OrtEnvCreationOptions, OrtLoggingFunction, OrtPrepackedWeightsContainer, OrtThreadingOptions,
};

use crate::boundary::{Array, Ignored, Out, handles, lock};
use crate::device::expect_provider;
use crate::logging::{Logger, Sink};
use crate::memory_info::MemoryInfo;
use crate::status::{Result, ensure};

pub struct Environment(Mutex<Defaults>);

/// A process has one at a time. Each handle to it is a strong reference.
static CURRENT: Mutex<Weak<Environment>> = Mutex::new(Weak::new());

#[derive(Clone)]
pub struct Defaults {
    pub logger: Logger,
    /// For sessions that have no thread pool of their own.
    pub threading: Option<Threading>,
    /// For sessions that use the environment's allocators.
    pub arena: Option<Arena>,
}

#[derive(Clone, Copy, Default)]
pub struct Threading {
    /// 0 is as many as the process may use.
    pub threads: i32,
}

#[derive(Clone, Copy, Default)]
pub struct Arena {
    /// In bytes; 0 is none.
    pub limit: usize,
}

/// It stays empty: sessions do not share their weights.
pub struct WeightsContainer;

handles!(Environment: OrtEnv);
handles!(Threading: OrtThreadingOptions);
handles!(Arena: OrtArenaCfg);
handles!(WeightsContainer: OrtPrepackedWeightsContainer);

impl Environment {
    /// A handle to the one that exists. As in ONNX Runtime, the arguments count only if there is none.
    fn acquire(level: i32, id: Option<&CStr>, sink: Option<Sink>, threading: Option<&Threading>) -> *mut OrtEnv {
        let mut current = lock(&CURRENT);
        let environment = current.upgrade().unwrap_or_else(|| {
            let logger = Logger { id: id.unwrap_or_default().into(), level, sink };
            Arc::new(Environment(Mutex::new(Defaults { logger, threading: threading.copied(), arena: None })))
        });
        *current = Arc::downgrade(&environment);
        Arc::into_raw(environment).cast_mut().cast()
    }

    pub fn defaults(&self) -> Defaults {
        lock(&self.0).clone()
    }
}

pub fn create(level: i32, id: Option<&CStr>, out: Out<*mut OrtEnv>) -> Result {
    out.set(Environment::acquire(level, id, None, None))
}

pub fn create_with_threads(
    level: i32,
    id: Option<&CStr>,
    threading: Option<&Threading>,
    out: Out<*mut OrtEnv>,
) -> Result {
    out.set(Environment::acquire(level, id, None, threading))
}

pub fn create_with_logger(
    function: OrtLoggingFunction,
    context: *mut c_void,
    level: i32,
    id: Option<&CStr>,
    out: Out<*mut OrtEnv>,
) -> Result {
    create_with_logger_and_threads(function, context, level, id, None, out)
}

pub fn create_with_logger_and_threads(
    function: OrtLoggingFunction,
    context: *mut c_void,
    level: i32,
    id: Option<&CStr>,
    threading: Option<&Threading>,
    out: Out<*mut OrtEnv>,
) -> Result {
    out.set(Environment::acquire(level, id, Some(Sink(function, context)), threading))
}

pub fn create_with_options(options: Array<OrtEnvCreationOptions>, out: Out<*mut OrtEnv>) -> Result {
    let options = &options.items(1)?[0];
    let sink = options.custom_logging_function.map(|function| Sink(function, options.custom_logging_param));
    // SAFETY: each is NULL, or valid during the call.
    let (id, threading) = unsafe {
        let id = (!options.log_id.is_null()).then(|| CStr::from_ptr(options.log_id));
        (id, options.threading_options.cast::<Threading>().as_ref())
    };
    out.set(Environment::acquire(options.logging_severity_level, id, sink, threading))
}

pub fn release(handle: *mut OrtEnv) {
    let current = lock(&CURRENT).upgrade();
    if let Some(current) = current.filter(|current| std::ptr::addr_eq(Arc::as_ptr(current), handle)) {
        // SAFETY: the client gives up its handle, which was one strong reference.
        unsafe { Arc::decrement_strong_count(Arc::as_ptr(&current)) };
    }
}

pub fn set_log_level(environment: &Environment, level: i32) -> Result {
    lock(&environment.0).logger.level = level;
    Ok(())
}

/// Cameo gathers nothing, so there is nothing to switch.
pub fn switch_telemetry(_: &Environment) -> Result {
    Ok(())
}

/// It only labels telemetry.
pub fn set_language(_: &Environment, _language: Ignored) -> Result {
    Ok(())
}

pub fn create_threading(out: Out<*mut OrtThreadingOptions>) -> Result {
    out.give(Threading::default())
}

pub fn set_threads(threading: &mut Threading, threads: i32) -> Result {
    threading.threads = threads;
    Ok(())
}

/// For a setting that changes no result, and that Cameo decides for itself.
pub fn accept_threading_hint(_: &Threading, _value: Ignored) -> Result {
    Ok(())
}

pub fn create_arena(
    limit: usize,
    _growth: Ignored,
    _first: Ignored,
    _slack: Ignored,
    out: Out<*mut OrtArenaCfg>,
) -> Result {
    out.give(Arena { limit })
}

pub fn create_arena_from_keys(
    keys: Array<*const c_char>,
    values: Array<usize>,
    count: usize,
    out: Out<*mut OrtArenaCfg>,
) -> Result {
    let limit = keys.texts(count)?.into_iter().zip(values.items(count)?).find(|(key, _)| *key == c"max_mem");
    out.give(Arena { limit: limit.map_or(0, |(_, &limit)| limit) })
}

pub fn register_arena(environment: &Environment, info: &MemoryInfo, arena: Option<&Arena>) -> Result {
    info.expect_host()?;
    lock(&environment.0).arena = Some(arena.copied().unwrap_or_default());
    Ok(())
}

pub fn register_arena_of_provider(
    environment: &Environment,
    provider: &CStr,
    info: &MemoryInfo,
    arena: Option<&Arena>,
    _keys: Ignored,
    _values: Ignored,
    _count: Ignored,
) -> Result {
    expect_provider(provider)?;
    register_arena(environment, info, arena)
}

pub fn unregister_arena(environment: &Environment, info: &MemoryInfo) -> Result {
    info.expect_host()?;
    ensure!(lock(&environment.0).arena.take().is_some(), "no allocator is registered");
    Ok(())
}

pub fn create_weights_container(out: Out<*mut OrtPrepackedWeightsContainer>) -> Result {
    out.give(WeightsContainer)
}
