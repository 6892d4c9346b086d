//! Run options. Any thread may set their terminate flag while runs use them.

use std::ffi::{CStr, c_char};
use std::sync::{Arc, Mutex};

use ort_sys::OrtRunOptions;

use crate::boundary::{Out, handles, lock};
use crate::engine;
use crate::logging::{LogSettings, Logger};
use crate::pairs::Pairs;
use crate::status::Result;

pub struct RunOptions(Mutex<State>);

handles!(RunOptions: OrtRunOptions);

struct State {
    /// Cameo's cancel is permanent, so unsetting the flag puts new options here.
    interrupt: Arc<engine::RunOptions>,
    is_terminated: bool,
    log: LogSettings,
    entries: Pairs,
}

impl State {
    /// The entry lists devices, as in "cpu:0;gpu:0".
    fn shrinks_arena(&self) -> bool {
        let devices = self.entries.get(c"memory.enable_memory_arena_shrinkage").map_or(&[][..], CStr::to_bytes);
        devices.split(|&byte| byte == b';').any(|device| device.starts_with(b"cpu"))
    }
}

/// What one run takes from its options when it is asked for.
pub(super) struct Controls {
    pub interrupt: Option<Arc<engine::RunOptions>>,
    /// `None` unless the run is to be logged.
    pub logger: Option<Logger>,
    /// Whether the run gives its working memory back.
    pub shrinks_arena: bool,
}

impl Controls {
    pub fn new(options: Option<&RunOptions>, logger: &Logger) -> Self {
        match options.map(|options| lock(&options.0)) {
            Some(state) => Controls {
                interrupt: Some(state.interrupt.clone()),
                logger: logger.verbose_with(&state.log),
                shrinks_arena: state.shrinks_arena(),
            },
            None => {
                Controls { interrupt: None, logger: logger.verbose_with(&LogSettings::default()), shrinks_arena: false }
            }
        }
    }
}

pub fn create(out: Out<*mut OrtRunOptions>) -> Result {
    let interrupt = engine::RunOptions::new()?.into();
    let state = State { interrupt, is_terminated: false, log: LogSettings::default(), entries: Pairs::default() };
    out.give(RunOptions(state.into()))
}

pub fn terminate(options: &RunOptions) -> Result {
    let mut state = lock(&options.0);
    state.is_terminated = true;
    state.interrupt.cancel()
}

pub fn unset_terminate(options: &RunOptions) -> Result {
    let mut state = lock(&options.0);
    // Otherwise runs are still using these, and a later terminate must reach them.
    if state.is_terminated {
        (state.interrupt, state.is_terminated) = (engine::RunOptions::new()?.into(), false);
    }
    Ok(())
}

pub fn set_tag(options: &RunOptions, tag: &CStr) -> Result {
    lock(&options.0).log.id = tag.into();
    Ok(())
}

pub fn tag(options: &RunOptions, out: Out<*const c_char>) -> Result {
    out.set(lock(&options.0).log.id.as_ptr())
}

pub fn set_log_level(options: &RunOptions, level: i32) -> Result {
    lock(&options.0).log.level = level;
    Ok(())
}

pub fn log_level(options: &RunOptions, out: Out<i32>) -> Result {
    out.set(lock(&options.0).log.level)
}

pub fn set_log_verbosity(options: &RunOptions, verbosity: i32) -> Result {
    lock(&options.0).log.verbosity = verbosity;
    Ok(())
}

pub fn log_verbosity(options: &RunOptions, out: Out<i32>) -> Result {
    out.set(lock(&options.0).log.verbosity)
}

pub fn add_entry(options: &RunOptions, key: &CStr, value: &CStr) -> Result {
    lock(&options.0).entries.configure(key, value)
}

pub fn entry(options: &RunOptions, key: &CStr) -> *const c_char {
    lock(&options.0).entries.get_or_null(key)
}
