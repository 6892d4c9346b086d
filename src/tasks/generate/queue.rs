//! Hands the scheduler from caller to caller, and each request's tokens to its own.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::scheduler::Scheduler;
use super::sequence::{Sequence, Token};
use crate::error::{Result, error};
use crate::runtime::{ABORT_INTERVAL, RunOptions};
use crate::tasks::monitor::Monitor;

/// A request pauses once this many of its tokens have not been taken.
const MAX_UNTAKEN: usize = 16;

pub struct Queue(Monitor<State>);

struct State {
    /// `None` while a caller runs a step.
    scheduler: Option<Box<Scheduler>>,
    arrivals: Vec<Sequence>,
    /// A request that has none has been abandoned.
    outboxes: HashMap<u64, Outbox>,
    last_id: u64,
}

#[derive(Default)]
struct Outbox {
    tokens: VecDeque<Token>,
    outcome: Option<Result<()>>,
}

impl State {
    /// Admits the new requests, delivers tokens, and removes the requests that have ended or been abandoned.
    fn exchange(&mut self) {
        let Some(scheduler) = &mut self.scheduler else { return };
        scheduler.sequences.append(&mut self.arrivals);
        scheduler.remove(|Sequence { id, progress, .. }| {
            let Some(outbox) = self.outboxes.get_mut(id) else { return true };
            outbox.tokens.extend(progress.ready.drain(..));
            (outbox.outcome, progress.is_paused) = (progress.outcome.take(), outbox.tokens.len() >= MAX_UNTAKEN);
            outbox.outcome.is_some()
        });
    }
}

impl Queue {
    pub fn new(scheduler: Scheduler) -> Self {
        let state =
            State { scheduler: Some(scheduler.into()), arrivals: Vec::new(), outboxes: HashMap::new(), last_id: 0 };
        Queue(Monitor::new(state, |state| state.scheduler.is_some()))
    }

    pub fn add(self: &Arc<Self>, mut sequence: Sequence, timeout: Option<Duration>) -> Result<Generation> {
        let (mut state, prompt_len) = (self.0.lock()?, sequence.tokens.len());
        state.last_id += 1;
        sequence.id = state.last_id;
        let generation = Generation {
            queue: self.clone(),
            id: sequence.id,
            prompt_len,
            start: Instant::now(),
            last_asked: Instant::now(),
            timeout,
            has_ended: false,
        };
        let outcome = (sequence.max_len == prompt_len).then_some(Ok(()));
        state.outboxes.insert(sequence.id, Outbox { outcome: outcome.clone(), ..Outbox::default() });
        state.arrivals.extend(outcome.is_none().then_some(sequence));
        Ok(generation)
    }

    /// `None` at the request's end, or once `should_stop` holds.
    fn next(&self, id: u64, should_stop: &(dyn Fn() -> bool + Sync)) -> Result<Option<Token>> {
        // It may call into the host, and so is never asked under the lock.
        while !should_stop() {
            let mut state = self.0.lock()?;
            let outbox = state.outboxes.get_mut(&id).expect("the request has not been removed");
            match (outbox.tokens.pop_front(), &outbox.outcome) {
                (Some(token), _) => return Ok(Some(token)),
                (None, Some(outcome)) => return outcome.clone().map(|()| None),
                (None, None) => state.exchange(),
            }
            let Some(mut scheduler) = state.scheduler.take() else {
                self.0.wait(state);
                continue;
            };
            drop(state);
            let outcome = crate::panic::catch(|| {
                scheduler.step(id, should_stop);
                Ok(())
            });
            if let Err(error) = outcome {
                for sequence in &mut scheduler.sequences {
                    (sequence.progress.cache, sequence.progress.outcome) =
                        (Default::default(), Some(Err(error.clone())));
                }
            }
            self.0.end_step(|state| {
                state.scheduler = Some(scheduler);
                state.exchange();
            });
        }
        Ok(None)
    }

    fn remove(&self, id: u64) {
        if let Ok(mut state) = self.0.lock() {
            state.outboxes.remove(&id);
            state.exchange();
        }
    }
}

/// A request that has been started, as an iterator of its tokens. Dropping it abandons the request.
pub struct Generation {
    queue: Arc<Queue>,
    id: u64,
    prompt_len: usize,
    start: Instant,
    /// When an abort callback was last asked between two tokens.
    last_asked: Instant,
    timeout: Option<Duration>,
    has_ended: bool,
}

impl Generation {
    /// The number of tokens in the prompt.
    pub fn prompt_len(&self) -> usize {
        self.prompt_len
    }

    /// The next token, or `None` after the last. An error ends the request, and so does a cancellation or a timeout from
    /// `options`.
    pub fn next_with(&mut self, options: &RunOptions) -> Result<Option<Token>> {
        if self.has_ended {
            return Ok(None);
        }
        let (stop, is_late) = (options.start(), || self.timeout.is_some_and(|timeout| self.start.elapsed() >= timeout));
        let is_due = self.last_asked.elapsed() >= ABORT_INTERVAL;
        let (is_aborted, last_asked) =
            (is_due && options.should_abort(), if is_due { Instant::now() } else { self.last_asked });
        let next = match self.queue.next(self.id, &|| is_aborted || stop.is_met() || is_late()) {
            _ if is_aborted => Err(error!(Cancelled, "the request was cancelled")),
            Ok(Some(token)) => Ok(Some(token)),
            _ if stop.is_met() => Err(stop.error("request")),
            _ if is_late() => {
                Err(error!(Timeout, "the request passed its timeout of {:?}", self.timeout.unwrap_or_default()))
            }
            other => other,
        };
        self.last_asked = last_asked;
        self.has_ended = !matches!(next, Ok(Some(Token { finish_reason: None, .. })));
        if self.has_ended {
            self.queue.remove(self.id);
        }
        next
    }
}

impl Iterator for Generation {
    type Item = Result<Token>;

    fn next(&mut self) -> Option<Result<Token>> {
        self.next_with(&RunOptions::default()).transpose()
    }
}

impl Drop for Generation {
    fn drop(&mut self) {
        self.queue.remove(self.id);
    }
}
