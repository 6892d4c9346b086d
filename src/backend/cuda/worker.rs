//! The worker threads that make all CUDA calls.
//!
//! tract-cuda gives each calling thread a stream, cuBLAS and cuDNN handles and a current context, and keeps a run's
//! descriptors in thread-local storage. The application may have many threads, some with their own CUDA contexts, so
//! its threads never call CUDA directly.

use std::sync::mpsc::{Sender, channel};
use std::sync::{Mutex, OnceLock, PoisonError};

use super::GpuResources;
use crate::error::{Result, ensure, error};

/// Large, because NVRTC compiles kernels on this stack.
const STACK_BYTES: usize = 16 << 20;

type Job<'a> = Box<dyn FnOnce(&mut GpuResources) + Send + 'a>;

/// Worker threads that no model is using. They never exit: cudarc panics if it cannot destroy a handle, as after a GPU
/// fault, and a panic in a thread-local destructor aborts the process.
static IDLE: Mutex<Vec<Sender<Job<'static>>>> = Mutex::new(Vec::new());

/// A handle to the thread that owns one model's GPU resources.
pub struct Worker(Sender<Job<'static>>);

impl Worker {
    pub fn new() -> Result<Worker> {
        check_same_process()?;
        if let Some(jobs) = IDLE.lock().unwrap_or_else(PoisonError::into_inner).pop() {
            return Ok(Worker(jobs));
        }
        let (jobs, queue) = channel::<Job>();
        let serve = move || {
            let mut gpu = GpuResources::default();
            queue.into_iter().for_each(|job| job(&mut gpu));
        };
        let thread = std::thread::Builder::new().name("cameo-cuda".into()).stack_size(STACK_BYTES);
        thread.spawn(serve).map_err(|cause| error!(OutOfMemory, "the system refused a thread: {cause}"))?;
        Ok(Worker(jobs))
    }

    /// Queues `work` on the thread and waits for its result.
    pub fn call<T: Send>(&self, work: impl FnOnce(&mut GpuResources) -> Result<T> + Send) -> Result<T> {
        check_same_process()?;
        let (finished, end) = channel::<()>();
        let mut outcome = None;
        let slot = &mut outcome;
        let job: Job = Box::new(move |gpu| {
            *slot = Some(crate::panic::catch(|| work(gpu)));
            drop(finished);
        });
        // SAFETY: only the lifetime changes. This call does not return until `finished` is dropped, and by then the job
        // no longer uses anything that it borrows.
        _ = self.0.send(unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(job) });
        _ = end.recv();
        outcome.unwrap_or_else(|| Err(error!(Panic, "a bug in Cameo, please report it: the GPU's thread has ended")))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let emptied = self.call(|gpu| {
            *gpu = GpuResources::default();
            // Freed memory returns to the driver at the next stream synchronization.
            _ = crate::panic::intercept(super::plan::wait_for_gpu);
            Ok(())
        });
        if emptied.is_ok() {
            IDLE.lock().unwrap_or_else(PoisonError::into_inner).push(self.0.clone());
        }
    }
}

/// A forked child has neither the worker threads nor a working CUDA.
fn check_same_process() -> Result<()> {
    static FIRST: OnceLock<u32> = OnceLock::new();
    let process = std::process::id();
    ensure!(
        *FIRST.get_or_init(|| process) == process,
        BackendUnavailable,
        "CUDA was started before this process forked"
    );
    Ok(())
}
