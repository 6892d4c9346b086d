//! Runs that return at once, and call back when they end.

use std::ffi::{CString, c_char, c_void};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, JoinHandle};

use ort_sys::{OrtStatusPtr, OrtValue, RunAsyncCallbackFn};

use super::run::named;
use super::run_options::{Controls, RunOptions};
use super::{Core, Session};
use crate::boundary::{Array, ArrayMut, Reply, guard, lock};
use crate::status::{Result, error};
use crate::value::Value;

/// As much as a program's own threads usually have.
const STACK_BYTES: usize = 8 << 20;

/// A thread, started by a session's first such run, that takes them in turn. Each has the session's whole pool.
#[derive(Default)]
pub(super) struct Worker(Mutex<Option<(mpsc::Sender<Job>, JoinHandle<()>)>>);

struct Job {
    core: Arc<Core>,
    controls: Controls,
    inputs: Vec<(CString, Value)>,
    fetches: Vec<(CString, Option<Value>)>,
    outputs: ArrayMut<*mut OrtValue>,
    callback: unsafe extern "C" fn(*mut c_void, *mut *mut OrtValue, usize, OrtStatusPtr),
    context: *mut c_void,
}

// SAFETY: the API has the client keep its array and its context for the callback, which any thread may call.
unsafe impl Send for Job {}

impl Job {
    fn finish(self) {
        let Job { core, controls, inputs, fetches, mut outputs, callback, context } = self;
        let (array, count) = (outputs.as_ptr(), fetches.len());
        // The closure lets go of the client's values and session before the client hears that it may.
        let outcome = guard(move || {
            let inputs: Vec<_> = inputs.iter().map(|(name, value)| (&**name, value)).collect();
            let fetches: Vec<_> = fetches.iter().map(|(name, value)| (&**name, value.as_ref())).collect();
            core.run(&controls, &inputs, &fetches).map(|results| outputs.update(results))
        });
        let count = if outcome.is_ok() { count } else { 0 };
        // SAFETY: the client gave the function and its context together. The status becomes the client's.
        unsafe { callback(context, array, count, OrtStatusPtr::reply(Ok(outcome))) }
    }
}

impl Worker {
    fn send(&self, job: Job) -> Result {
        let mut running = lock(&self.0);
        let (queue, _) = match &mut *running {
            Some(running) => running,
            none => {
                let (queue, jobs) = mpsc::channel();
                let builder = thread::Builder::new().name("cameo-run".into()).stack_size(STACK_BYTES);
                let thread = builder.spawn(|| jobs.into_iter().for_each(Job::finish));
                none.insert((queue, thread.map_err(|cause| error!(ORT_FAIL, "a thread could not start: {cause}"))?))
            }
        };
        queue.send(job).map_err(|_| error!(ORT_FAIL, "the session's thread has ended"))
    }
}

/// Waits for the runs that were asked for, unless it is a callback that releases the session.
impl Drop for Worker {
    fn drop(&mut self) {
        let Some((queue, thread)) = lock(&self.0).take() else { return };
        drop(queue);
        if thread.thread().id() != thread::current().id() {
            let _ = thread.join();
        }
    }
}

#[expect(clippy::too_many_arguments, reason = "the entry has them")]
pub fn run(
    session: &Session,
    options: Option<&RunOptions>,
    input_names: Array<*const c_char>,
    inputs: Array<*const OrtValue>,
    input_count: usize,
    output_names: Array<*const c_char>,
    output_count: usize,
    outputs: ArrayMut<*mut OrtValue>,
    callback: RunAsyncCallbackFn,
    context: *mut c_void,
) -> Result {
    let callback = callback.ok_or_else(|| error!(ORT_INVALID_ARGUMENT, "RunAsync: the callback is NULL"))?;
    let inputs = named(&input_names, inputs.handles::<Value>(input_count)?)?;
    let inputs = inputs.into_iter().map(|(name, value)| (name.into(), value.clone())).collect();
    let fetches = named(&output_names, outputs.handles::<Value>(output_count)?)?;
    let fetches = fetches.into_iter().map(|(name, value)| (name.into(), value.cloned())).collect();
    let (core, controls) = (session.core.clone(), Controls::new(options, &session.core.logger));
    session.worker.send(Job { core, controls, inputs, fetches, outputs, callback, context })
}
