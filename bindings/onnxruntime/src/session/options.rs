//! Session options, and what they mean to Cameo.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_void};

use ort_sys::GraphOptimizationLevel::*;
use ort_sys::{ExecutionMode, OrtKeyValuePairs, OrtLoggingFunction, OrtSessionOptions};

use crate::boundary::{ArrayMut, Ignored, Out, Path, handles};
use crate::engine::{InputProfile, Port};
use crate::environment::Defaults;
use crate::logging::{LogSettings, Sink};
use crate::pairs::Pairs;
use crate::status::{Result, c_string, ensure, error};

/// A configuration entry under this prefix is one of Cameo's own options.
const OWN_PREFIX: &[u8] = b"cameo.";

#[derive(Clone, Default)]
pub struct SessionOptions {
    threads: i32,
    takes_threads_of_environment: bool,
    is_unoptimized: bool,
    fixed_dims: HashMap<CString, i64>,
    entries: Pairs,
    pub(super) lacks_arena: bool,
    pub(super) log: LogSettings,
    pub(super) profile_prefix: Option<CString>,
    // Hints, which are kept for their getters.
    execution_mode: i32,
    lacks_memory_pattern: bool,
}

handles!(SessionOptions: OrtSessionOptions);

impl SessionOptions {
    /// The options of Cameo's model builder. Of two with one key, the later counts.
    pub(super) fn for_engine(&self, defaults: &Defaults) -> Result<Vec<(CString, CString)>> {
        self.check_entries()?;
        let threads = match (self.takes_threads_of_environment, defaults.threading) {
            (false, _) => self.threads,
            (true, Some(threading)) => threading.threads,
            (true, None) => return Err(error!(ORT_FAIL, "neither the session nor its environment has threads")),
        };
        let option = |key: &CStr, value: &dyn ToString| (key.into(), c_string(value.to_string()));
        let mut options = vec![option(c"threads", &threads.max(0)), option(c"optimize", &!self.is_unoptimized)];
        let arena = defaults.arena.filter(|_| self.entries.get(c"session.use_env_allocators") == Some(c"1"));
        options.extend(arena.map(|arena| option(c"memory_limit", &arena.limit)));
        let flushes = self.entries.get(c"session.set_denormal_as_zero") == Some(c"1");
        options.extend(flushes.then(|| option(c"subnormals", &"flush")));
        let own =
            |(key, value): (&CStr, &CStr)| Some((c_string(key.to_bytes().strip_prefix(OWN_PREFIX)?), value.into()));
        options.extend(self.entries.iter().filter_map(own));
        Ok(options)
    }

    /// Refuses the entries that would change what a session does, and that Cameo cannot honour.
    fn check_entries(&self) -> Result {
        let refusal = |(key, value): (&CStr, &CStr)| {
            let why = match (key.to_bytes(), value.to_bytes()) {
                (b"session.intra_op_thread_affinities", [_, ..]) => {
                    "sessions share their workers; set the affinity of the thread that creates the session"
                }
                (b"session.load_model_format", b"ORT") => "use the .onnx file that the .ort one was made from",
                (b"ep.context_enable", b"1") => "Cameo writes no compiled model",
                _ => return None,
            };
            Some(error!(ORT_NOT_IMPLEMENTED, "the entry {key:?} cannot be {value:?}: {why}"))
        };
        self.entries.iter().find_map(refusal).map_or(Ok(()), Err)
    }

    /// Where the external data of a model in memory lies.
    pub(super) fn data_folder(&self) -> Option<&CStr> {
        self.entries.get(c"session.model_external_initializers_file_folder_path")
    }

    /// Gives an input the sizes that were chosen for its named dims, and says so if there are any.
    pub(super) fn fix_dims(&self, input: &mut Port) -> Option<InputProfile> {
        let chosen = |(&dim, name)| self.fixed_dims.get(name).copied().filter(|_| dim < 0).unwrap_or(dim);
        let dims: Vec<i64> = input.dims.as_ref()?.iter().zip(&input.dim_names).map(chosen).collect();
        let declared = input.dims.replace(dims.clone())?;
        super::forget_names_of_fixed_dims(input);
        (dims != declared).then_some(InputProfile { name: input.name.clone(), dtype: input.dtype?, dims })
    }
}

pub fn create(out: Out<*mut OrtSessionOptions>) -> Result {
    out.give(SessionOptions::default())
}

pub fn clone(options: &SessionOptions, out: Out<*mut OrtSessionOptions>) -> Result {
    out.give(options.clone())
}

/// For a setting that changes no result, and that Cameo decides for itself.
pub fn accept_hint_value(_: &SessionOptions, _value: Ignored) -> Result {
    Ok(())
}

/// Declares entries that cannot fail, and only store their arguments.
macro_rules! setters {
    ($($name:ident($($parameter:ident: $type:ty),*) => $($field:ident).+ = $value:expr;)+) => {$(
        pub fn $name(options: &mut SessionOptions, $($parameter: $type),*) -> Result {
            options.$($field).+ = $value;
            Ok(())
        }
    )+};
}

setters! {
    set_threads(threads: i32) => threads = threads;
    take_threads_of_environment() => takes_threads_of_environment = true;
    enable_profiling(prefix: Path) => profile_prefix = Some(prefix.0);
    disable_profiling() => profile_prefix = None;
    enable_arena() => lacks_arena = false;
    disable_arena() => lacks_arena = true;
    enable_memory_pattern() => lacks_memory_pattern = false;
    disable_memory_pattern() => lacks_memory_pattern = true;
    set_log_id(id: &CStr) => log.id = id.into();
    set_log_level(level: i32) => log.level = level;
    set_log_verbosity(verbosity: i32) => log.verbosity = verbosity;
    set_log_function(function: OrtLoggingFunction, context: *mut c_void) => log.sink = Some(Sink(function, context));
}

pub fn has_memory_pattern(options: &SessionOptions, out: Out<i32>) -> Result {
    out.set((!options.lacks_memory_pattern).into())
}

pub fn set_execution_mode(options: &mut SessionOptions, mode: i32) -> Result {
    ensure!((0..=ExecutionMode::ORT_PARALLEL as i32).contains(&mode), "there is no execution mode {mode}");
    options.execution_mode = mode;
    Ok(())
}

pub fn execution_mode(options: &SessionOptions, out: Out<ExecutionMode>) -> Result {
    out.set(options.execution_mode)
}

pub fn set_optimization(options: &mut SessionOptions, level: i32) -> Result {
    let levels = [ORT_DISABLE_ALL, ORT_ENABLE_BASIC, ORT_ENABLE_EXTENDED, ORT_ENABLE_LAYOUT, ORT_ENABLE_ALL];
    ensure!(levels.into_iter().any(|known| known as i32 == level), "there is no optimization level {level}");
    options.is_unoptimized = level == ORT_DISABLE_ALL as i32;
    Ok(())
}

pub fn fix_dim(options: &mut SessionOptions, name: &CStr, size: i64) -> Result {
    ensure!(!name.is_empty() && size >= 0, "the dim {name:?} cannot be given the size {size}");
    options.fixed_dims.insert(name.into(), size);
    Ok(())
}

pub fn add_entry(options: &mut SessionOptions, key: &CStr, value: &CStr) -> Result {
    options.entries.configure(key, value)
}

pub fn has_entry(options: &SessionOptions, key: &CStr, out: Out<i32>) -> Result {
    out.set(options.entries.get(key).is_some().into())
}

/// `size` comes as that of the buffer, which may be NULL, and goes back as that of the value with its NUL.
pub fn entry(options: &SessionOptions, key: &CStr, buffer: ArrayMut<c_char>, size: ArrayMut<usize>) -> Result {
    let missing = || error!(ORT_INVALID_ARGUMENT, "there is no configuration entry {key:?}");
    let value = options.entries.get(key).ok_or_else(missing)?.to_bytes_with_nul();
    if buffer.is_null() {
        return size.fill(1, [value.len()]);
    }
    let room = size.filled().items(1)?[0];
    size.fill(1, [value.len()])?;
    ensure!(value.len() <= room, "the entry {key:?} takes {} bytes, but the buffer has {room}", value.len());
    buffer.bytes().fill(room, value.iter().copied())
}

pub fn entries(options: &SessionOptions, out: Out<*mut OrtKeyValuePairs>) -> Result {
    out.give(options.entries.clone())
}
