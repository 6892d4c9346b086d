//! One request while it is being generated.

use super::chat::Constraint;
use super::sampler::{Sampler, log_probability};
use super::text_stream::TextStream;
use crate::error::Result;
use crate::model::SequenceCache;

/// Why a request has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FinishReason {
    /// The model gave an end-of-sequence token, or the output's grammar is complete.
    End,
    /// One of the request's stop tokens or stop strings came.
    Stop,
    /// `max_tokens` or the context length was reached, so the text may be cut short.
    Length,
}

impl FinishReason {
    /// `"end"`, `"stop"` or `"length"`.
    pub fn name(self) -> &'static str {
        match self {
            FinishReason::End => "end",
            FinishReason::Stop => "stop",
            FinishReason::Length => "length",
        }
    }
}

/// A generated token.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Token {
    /// Its id.
    pub id: i64,
    /// The text that it completes, in whole characters. It may be empty, and leaves out special and stop tokens.
    pub text: String,
    /// The logarithm of the probability that the model gave it, with the option `logprobs`. 0 if a grammar forced it.
    pub logprob: Option<f32>,
    /// Set on the last token.
    pub finish_reason: Option<FinishReason>,
}

pub struct Sequence {
    pub id: u64,
    /// The prompt, and what has been generated. The last token is never in the cache.
    pub tokens: Vec<u32>,
    pub max_len: usize,
    pub draft_tokens: usize,
    pub logprobs: bool,
    pub stop_tokens: Vec<(u32, FinishReason)>,
    pub sampler: Sampler,
    pub text: TextStream,
    pub constraint: Option<Constraint>,
    pub progress: Progress,
}

#[derive(Default)]
pub struct Progress {
    pub cache: SequenceCache,
    /// Tokens that the caller has yet to be given.
    pub ready: Vec<Token>,
    /// Set once it has ended.
    pub outcome: Option<Result<()>>,
    /// Whether the caller has enough tokens to take for now.
    pub is_paused: bool,
    /// Whether it waits for others to free their caches.
    pub is_waiting: bool,
    /// The number of the last step that it took part in.
    pub last_step: u64,
}

impl Sequence {
    /// The tokens that have yet to be run.
    pub fn pending(&self) -> usize {
        self.tokens.len() - self.progress.cache.len()
    }

    pub fn cached_tokens(&self) -> &[u32] {
        &self.tokens[..self.progress.cache.len()]
    }

    /// Takes the logits after its last token and after each token of the draft. A drafted token counts only if it is what
    /// sampling gives, so drafting never changes the output. Returns how many did.
    pub fn advance<'a>(
        &mut self,
        draft: &[u32],
        rows: impl Iterator<Item = &'a [f32]>,
        scratch: &mut Vec<f32>,
    ) -> Result<usize> {
        for (accepted, logits) in rows.enumerate() {
            logits.clone_into(scratch);
            self.constraint.iter_mut().try_for_each(|constraint| constraint.mask(scratch))?;
            let (id, len) = (self.sampler.sample(scratch, &self.tokens)?, self.tokens.len());
            let forced = self.constraint.as_mut().map_or(Ok(Vec::new()), |constraint| constraint.accept(id))?;
            let logprob = self.logprobs.then(|| log_probability(logits, id));
            self.append(
                [(id, logprob)].into_iter().chain(forced.into_iter().map(|id| (id, logprob.and(Some(0.0))))).collect(),
            )?;
            if self.progress.outcome.is_some() || draft.get(accepted..accepted + 1) != Some(&self.tokens[len..]) {
                return Ok(accepted);
            }
        }
        unreachable!("there is a row after the last drafted token")
    }

    /// Appends tokens that the constraint has already taken, up to the first that ends the request.
    fn append(&mut self, tokens: Vec<(u32, Option<f32>)>) -> Result<()> {
        let is_complete = self.constraint.as_ref().is_some_and(Constraint::is_complete);
        for (index, &(id, logprob)) in tokens.iter().enumerate() {
            self.tokens.push(id);
            let by_token = self.stop_tokens.iter().find(|(stop, _)| *stop == id).map(|&(_, reason)| reason);
            let (mut text, has_stop_string) =
                if by_token.is_some() { Default::default() } else { self.text.push(id)? };
            let finish_reason = by_token
                .or(has_stop_string.then_some(FinishReason::Stop))
                .or((is_complete && index + 1 == tokens.len()).then_some(FinishReason::End))
                .or((self.tokens.len() >= self.max_len).then_some(FinishReason::Length));
            if finish_reason.is_some() && !has_stop_string {
                text += &self.text.finish()?;
            }
            self.progress.ready.push(Token { id: id.into(), text, logprob, finish_reason });
            if finish_reason.is_some() {
                self.progress.outcome = Some(Ok(()));
                break;
            }
        }
        Ok(())
    }
}
