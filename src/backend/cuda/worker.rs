//! The threads on which CUDA is called.
//!
//! tract-cuda gives each thread that calls it a stream, handles of cuBLAS and cuDNN, and a current context, and
//! keeps a run's descriptors there. A host's threads are many, and may have contexts of their own, so they are kept out.

use std::sync::mpsc::{Sender, channel};
use std::sync::{Mutex, OnceLock, PoisonError};

use super::Resident;
use crate::error::{Result, ensure, error};

/// NVRTC compiles on it.
const STACK_BYTES: usize = 16 << 20;

type Job<'a> = Box<dyn FnOnce(&mut Resident) + Send + 'a>;

/// The threads that no model has. They never end: cudarc panics if a handle cannot be destroyed, as
/// after a fault of the GPU, and in a thread's destructor that aborts the process.
static IDLE: Mutex<Vec<Sender<Job<'static>>>> = Mutex::new(Vec::new());

/// A thread, and what one model has on the GPU.
pub struct Worker(Sender<Job<'static>>);

impl Worker {
    pub fn new() -> Result<Worker> {
        expect_same_process()?;
        if let Some(jobs) = IDLE.lock().unwrap_or_else(PoisonError::into_inner).pop() {
            return Ok(Worker(jobs));
        }
        let (jobs, queue) = channel::<Job>();
        let serve = move || {
            let mut resident = Resident::default();
            queue.into_iter().for_each(|job| job(&mut resident));
        };
        let thread = std::thread::Builder::new().name("cameo-cuda".into()).stack_size(STACK_BYTES);
        thread.spawn(serve).map_err(|cause| error!(OutOfMemory, "the system refused a thread: {cause}"))?;
        Ok(Worker(jobs))
    }

    /// Has the thread do `work`, after that of earlier callers, and waits for it.
    pub fn call<T: Send>(&self, work: impl FnOnce(&mut Resident) -> Result<T> + Send) -> Result<T> {
        expect_same_process()?;
        let (finished, end) = channel::<()>();
        let mut outcome = None;
        let slot = &mut outcome;
        let job: Job = Box::new(move |resident| {
            *slot = Some(crate::panic::catch(|| work(resident)));
            drop(finished);
        });
        // SAFETY: only the lifetime changes. This call does not return until `finished` is dropped,
        // which is when the job has no more use for what it borrows.
        _ = self.0.send(unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(job) });
        _ = end.recv();
        outcome.unwrap_or_else(|| Err(error!(Panic, "a bug in Cameo, please report it: the GPU's thread has ended")))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let emptied = self.call(|resident| {
            *resident = Resident::default();
            // Freed memory goes back to the driver when the stream is next waited for.
            _ = crate::panic::intercept(super::plan::wait_for_gpu);
            Ok(())
        });
        if emptied.is_ok() {
            IDLE.lock().unwrap_or_else(PoisonError::into_inner).push(self.0.clone());
        }
    }
}

/// The child of a `fork` has neither the threads nor a working CUDA.
fn expect_same_process() -> Result<()> {
    static FIRST: OnceLock<u32> = OnceLock::new();
    let process = std::process::id();
    ensure!(
        *FIRST.get_or_init(|| process) == process,
        BackendUnavailable,
        "CUDA was started before this process forked"
    );
    Ok(())
}
