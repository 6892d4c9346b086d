//! Where a pool posts its parallel loops, and its workers watch for them.
//!
//! A run is hundreds of loops of a few microseconds each. Posting one writes a single cache line, allocates nothing, and
//! makes no system call while the workers are awake. The caller never waits for a worker to start: it steals what is
//! not taken, and waits only for tasks that are running.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::padded::Padded;
use super::prefetch::Prefetcher;
use super::shards::{Shape, Shards, part};

/// How long a worker spins for the next loop of a run before it sleeps.
const SPIN_TIMEOUT: Duration = Duration::from_micros(500);
/// The spins between two `yield_now` calls. Yielding matters on an oversubscribed machine.
const SPINS: u32 = 200;
/// The workers that share a count of finished units.
const GROUP: usize = 8;

/// Runs a range of tasks on a thread.
pub(super) type Work<'a> = dyn Fn(std::ops::Range<usize>, usize) + Sync + 'a;

/// One parallel loop. It lives on the caller's stack.
struct Job<'a> {
    work: &'a Work<'a>,
    tasks: usize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

#[derive(Default)]
struct Notice {
    epoch: AtomicU64,
    shape: AtomicU64,
    job: AtomicPtr<()>,
    /// Whether more loops are about to come.
    is_awake: AtomicBool,
    /// The address and length of the weights that a later loop will read.
    next_weights: [AtomicUsize; 2],
}

#[derive(Default)]
struct Caller {
    /// Whether a loop is running.
    is_busy: AtomicBool,
    /// The threads, from the caller on, that are known to be watching or on their way.
    watching: AtomicUsize,
    /// The sum of [`Board::finished`] after the last loop.
    finished: AtomicUsize,
}

pub(super) struct Board {
    notice: Padded<Notice>,
    caller: Padded<Caller>,
    shards: Shards,
    /// The units that each group of workers has ever finished.
    finished: Box<[Padded<AtomicUsize>]>,
    /// Those of threads 1 and on.
    mailboxes: Vec<Arc<Mailbox>>,
}

/// How a worker is called to a board.
#[derive(Default)]
pub(super) struct Mailbox {
    /// The address of the board that has the worker, or 0.
    owner: Padded<AtomicUsize>,
    call: Mutex<Option<Call>>,
    pub thread: OnceLock<Thread>,
}

struct Call {
    board: Weak<Board>,
    thread: usize,
    /// How many the loop wants.
    threads: usize,
}

impl Board {
    pub fn new(mailboxes: Vec<Arc<Mailbox>>) -> Self {
        let threads = mailboxes.len() + 1;
        let finished = (0..threads.div_ceil(GROUP)).map(|_| Padded::default()).collect();
        Board {
            notice: Padded::default(),
            caller: Padded::default(),
            shards: Shards::new(threads),
            finished,
            mailboxes,
        }
    }

    /// Runs `tasks` on up to `threads`, which are no more than those. While another loop runs, it uses only this thread.
    pub fn run(self: &Arc<Self>, tasks: usize, threads: usize, work: &Work) -> thread::Result<()> {
        let (Notice { epoch, shape: posted, job: address, is_awake, .. }, caller) = (&*self.notice, &*self.caller);
        if caller.is_busy.swap(true, Acquire) {
            work(0..tasks, 0);
            return Ok(());
        }
        let (job, shape) =
            (Job { work, tasks, panic: Mutex::new(None) }, Shape::new(epoch.load(Relaxed) + 1, threads, tasks));
        address.store((&raw const job).cast_mut().cast(), Relaxed);
        posted.store(shape.to_bits(), Relaxed);
        is_awake.store(true, Relaxed);
        epoch.store(shape.epoch, SeqCst);
        // A worker that another board has is asked again before each unit.
        let call_workers = || {
            if caller.watching.load(SeqCst) < threads {
                caller.watching.store(threads, SeqCst);
                self.call_children(0, threads);
            }
        };
        let finished = || self.finished.iter().fold(0usize, |sum, group| sum.wrapping_add(group.load(Acquire)));
        let mut expected = caller.finished.load(Relaxed).wrapping_add(shape.units);
        for owner in 0..threads {
            expected = expected.wrapping_sub(self.drain(shape, owner, 0, call_workers));
            if finished() == expected {
                break;
            }
        }
        while !spin_until(|| finished() == expected, std::hint::spin_loop) {}
        caller.finished.store(expected, Relaxed);
        caller.is_busy.store(false, Release);
        job.panic.into_inner().unwrap_or_else(PoisonError::into_inner).map_or(Ok(()), Err)
    }

    /// Runs units of `owner`'s range on `thread` until none is left, and returns how many.
    fn drain(&self, shape: Shape, owner: usize, thread: usize, before_each: impl Fn()) -> usize {
        let run = |unit: usize| {
            before_each();
            // SAFETY: the loop does not end, so its job stays alive and posted, until this unit is counted as finished.
            let job = unsafe { &*self.notice.job.load(Relaxed).cast::<Job>() };
            if let Err(panic) =
                catch_unwind(AssertUnwindSafe(|| (job.work)(part(job.tasks, shape.units, unit), thread)))
            {
                *job.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
            }
        };
        std::iter::from_fn(|| self.shards.claim(shape, owner, owner == thread).map(run)).count()
    }

    /// Workers wake each other as a binary tree, since waking one takes microseconds.
    fn call_children(self: &Arc<Self>, parent: usize, threads: usize) {
        for thread in (2 * parent + 1..2 * parent + 3).filter(|&thread| thread < threads) {
            let mailbox = &self.mailboxes[thread - 1];
            match mailbox.take_for(self) {
                Ok(()) => {
                    *mailbox.call() = Some(Call { board: Arc::downgrade(self), thread, threads });
                    mailbox.thread.get().into_iter().for_each(Thread::unpark);
                }
                Err(owner) => {
                    if owner != Arc::as_ptr(self).addr() {
                        self.caller.watching.store(0, SeqCst);
                    }
                    self.call_children(thread, threads);
                }
            }
        }
    }

    /// Helps with the loops after `seen`, until the run ends or has had none for this thread for a while.
    fn watch(&self, thread: usize, seen: &mut u64) {
        let (notice, mut idle_since, mut prefetcher) = (&*self.notice, None, Prefetcher::default());
        loop {
            let epoch = notice.epoch.load(Acquire);
            if std::mem::replace(seen, epoch) != epoch
                && let Some(shape) =
                    Shape::from_bits(epoch, notice.shape.load(Relaxed)).filter(|shape| thread < shape.threads)
            {
                let owners =
                    (thread..shape.threads).chain(0..thread).take_while(|_| notice.epoch.load(Relaxed) == epoch);
                for count in owners.map(|owner| self.drain(shape, owner, thread, || ())).filter(|&count| count > 0) {
                    self.finished[thread / GROUP].fetch_add(count, Release);
                }
                idle_since = None;
            }
            let next_weights = || notice.next_weights.each_ref().map(|field| field.load(Relaxed));
            let idle = || prefetcher.advance(next_weights(), thread, self.mailboxes.len() + 1);
            let has_news = spin_until(|| notice.epoch.load(Relaxed) != epoch || !notice.is_awake.load(Relaxed), idle);
            let is_late = !has_news && idle_since.get_or_insert_with(Instant::now).elapsed() >= SPIN_TIMEOUT;
            if is_late || !notice.is_awake.load(Relaxed) {
                return;
            }
        }
    }

    pub fn allow_sleep(&self) {
        self.notice.is_awake.store(false, Relaxed);
    }

    pub fn set_next_weights(&self, weights: &[u8]) {
        let [address, len] = &self.notice.next_weights;
        address.store(weights.as_ptr().addr(), Relaxed);
        len.store(weights.len(), Relaxed);
    }
}

impl Mailbox {
    fn call(&self) -> std::sync::MutexGuard<'_, Option<Call>> {
        self.call.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Fails with the address of the board that has the worker.
    fn take_for(&self, board: &Arc<Board>) -> Result<(), usize> {
        self.owner.fetch_update(SeqCst, SeqCst, |owner| (owner == 0).then(|| Arc::as_ptr(board).addr())).map(drop)
    }

    /// Works at the board that has called, if any has.
    pub fn answer(&self) {
        // The call keeps the board's address from being reused while `owner` has it.
        let Some(call) = self.call().take() else { return };
        let (Some(board), mut seen) = (call.board.upgrade(), 0) else { return self.owner.store(0, SeqCst) };
        board.call_children(call.thread, call.threads);
        loop {
            board.watch(call.thread, &mut seen);
            self.owner.store(0, SeqCst);
            board.caller.watching.store(0, SeqCst);
            // A loop that was posted meanwhile may have counted on this worker.
            if board.notice.epoch.load(SeqCst) == seen || self.take_for(&board).is_err() {
                return;
            }
        }
    }
}

/// Spins for some microseconds until `condition` holds; if it never does, yields the core.
fn spin_until(condition: impl Fn() -> bool, mut idle: impl FnMut()) -> bool {
    for _ in 0..SPINS {
        if condition() {
            return true;
        }
        idle();
    }
    thread::yield_now();
    false
}
