//! Merges the rows of concurrent calls, so that they run as the same batches.

use std::collections::HashMap;

use crate::error::{Result, error};
use crate::model::{EncoderModel, TokenRow};
use crate::tasks::monitor::Monitor;

pub struct Queue(Monitor<State>);

struct State {
    /// `None` while a caller runs it.
    model: Option<Box<EncoderModel>>,
    waiting: Vec<(u64, Vec<TokenRow>)>,
    /// A call that has no entry has been given up.
    outcomes: HashMap<u64, Option<Result<Vec<f32>>>>,
    last_id: u64,
}

impl Queue {
    pub fn new(model: EncoderModel) -> Self {
        let state = State { model: Some(model.into()), waiting: Vec::new(), outcomes: HashMap::new(), last_id: 0 };
        Queue(Monitor::new(state, |state| state.model.is_some()))
    }

    /// The vector of each row in turn.
    pub fn run(&self, rows: Vec<TokenRow>, should_stop: &(dyn Fn() -> bool + Sync)) -> Result<Vec<f32>> {
        let mut state = self.0.lock()?;
        state.last_id += 1;
        let id = state.last_id;
        state.waiting.push((id, rows));
        state.outcomes.insert(id, None);
        drop(state);
        loop {
            // It may call into the host, and so is never asked under the lock.
            let (is_stopped, mut state) = (should_stop(), self.0.lock()?);
            if is_stopped || state.outcomes[&id].is_some() {
                state.waiting.retain(|(other, _)| *other != id);
                return state
                    .outcomes
                    .remove(&id)
                    .flatten()
                    .unwrap_or_else(|| Err(error!(Cancelled, "the call was cancelled")));
            }
            let Some(mut model) = state.model.take() else {
                self.0.wait(state);
                continue;
            };
            let calls = std::mem::take(&mut state.waiting);
            drop(state);
            let outcomes = step(&mut model, &calls, should_stop);
            self.0.end_step(|state| {
                state.model = Some(model);
                for ((id, _), outcome) in calls.iter().zip(outcomes) {
                    state.outcomes.entry(*id).and_modify(|slot| *slot = Some(outcome));
                }
            });
        }
    }
}

/// `should_stop` interrupts it only if there is one call, which is then the caller's.
fn step(
    model: &mut EncoderModel,
    calls: &[(u64, Vec<TokenRow>)],
    should_stop: &(dyn Fn() -> bool + Sync),
) -> Vec<Result<Vec<f32>>> {
    let (width, rows) = (model.width(), Vec::from_iter(calls.iter().flat_map(|(_, rows)| rows)));
    match crate::panic::catch(|| model.run(&rows, if calls.len() == 1 { should_stop } else { &|| false })) {
        Ok(vectors) => {
            let mut vectors = vectors.into_iter();
            calls.iter().map(|(_, rows)| Ok(vectors.by_ref().take(rows.len() * width).collect())).collect()
        }
        Err(error) if calls.len() == 1 => vec![Err(error)],
        // Each is tried alone, so that only those that cause the failure have it.
        Err(_) => calls.chunks(1).flat_map(|call| step(model, call, &|| false)).collect(),
    }
}
