//! Profiles: the time of each step of each run, as JSON in the form that ONNX Runtime's tools read.

use std::ffi::{CStr, CString, OsStr, c_char};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use super::Session;
use crate::allocator::Allocator;
use crate::boundary::{Out, lock};
use crate::engine::{Model, RunOptions, Step};
use crate::status::{Error, Result, c_string, error};

pub(super) struct Profiler {
    path: CString,
    start: Instant,
    start_since_epoch: Duration,
    /// `None` once the profile has ended.
    file: Mutex<Option<BufWriter<File>>>,
}

fn quoted(text: &CStr) -> String {
    let escape = |letter: char| match letter {
        '"' | '\\' | ..' ' => format!("\\u{:04x}", u32::from(letter)),
        _ => letter.into(),
    };
    text.to_string_lossy().chars().map(escape).collect()
}

fn event(category: &str, name: &str, start: Duration, time: Duration, arguments: &str) -> String {
    let (process, start, time) = (std::process::id(), start.as_micros(), time.as_micros());
    format!(
        r#"{{"cat":"{category}","name":"{name}","ph":"X","pid":{process},"tid":0,"ts":{start},"dur":{time},"args":{{{arguments}}}}}"#
    )
}

fn unwritable(path: &CStr, cause: std::io::Error) -> Error {
    error!(ORT_FAIL, "the profile {path:?} cannot be written: {cause}")
}

impl Profiler {
    pub fn start(prefix: &CStr) -> Result<Self> {
        let start_since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let path = c_string([prefix.to_bytes(), format!("_{}.json", start_since_epoch.as_nanos()).as_bytes()].concat());
        let create = || {
            // SAFETY: any bytes are a name on Unix, and on Windows these are UTF-8, as those of every `Path`.
            let name = unsafe { OsStr::from_encoded_bytes_unchecked(path.to_bytes()) };
            let mut file = BufWriter::new(File::create(name)?);
            write!(file, "[{}", event("Session", "profiling_start", Duration::ZERO, Duration::ZERO, ""))?;
            Ok(Mutex::new(Some(file)))
        };
        let file = create().map_err(|cause| unwritable(&path, cause))?;
        Ok(Profiler { path, start: Instant::now(), start_since_epoch, file })
    }

    pub fn run(&self, model: &mut Model, options: Option<&RunOptions>) -> Result {
        if lock(&self.file).is_none() {
            return model.run(options);
        }
        let mut start = self.start.elapsed();
        let steps = model.run_timed(options)?;
        let mut events = vec![event("Session", "model_run", start, self.start.elapsed() - start, "")];
        for Step { node, op_type, time } in steps {
            let arguments = format!(r#""op_name":"{}","provider":"CPUExecutionProvider""#, quoted(&op_type));
            events.push(event("Node", &format!("{}_kernel_time", quoted(&node)), start, time, &arguments));
            start += time;
        }
        let written = lock(&self.file).as_mut().map_or(Ok(()), |file| write!(file, ",\n{}", events.join(",\n")));
        written.map_err(|cause| unwritable(&self.path, cause))
    }

    /// The file's name; empty if the profile had already ended.
    fn end(&self) -> Result<&CStr> {
        let Some(mut file) = lock(&self.file).take() else { return Ok(c"") };
        writeln!(file, "]").and_then(|()| file.flush()).map_err(|cause| unwritable(&self.path, cause))?;
        Ok(&self.path)
    }
}

impl Drop for Profiler {
    fn drop(&mut self) {
        let _ = self.end();
    }
}

pub fn end(session: &Session, allocator: Allocator, out: Out<*mut c_char>) -> Result {
    allocator.give_text(session.core.profiler.as_ref().map_or(Ok(c""), Profiler::end)?, out)
}

pub fn start_time(session: &Session, out: Out<u64>) -> Result {
    out.set(session.core.profiler.as_ref().map_or(0, |profiler| profiler.start_since_epoch.as_nanos() as u64))
}
