//! Runs an encoder on rows of tokens, in batches of similar lengths.

use cameo_kernels::Isa;
use cameo_kernels::threads::ParallelContext;

use super::prepare::{Feed, Head, Signature, prepare};
use crate::backend::Session;
use crate::error::{Result, check_cancellation, ensure};
use crate::model::engine::Engine;
use crate::model::{ModelData, Options};
use crate::ops::Resources;
use crate::runtime::RunOptions;
use crate::tensor::{Tensor, Value};

/// The tokens of a batch, padding included. More would no longer fit a core's cache.
const BATCH_TOKENS: usize = 512;
/// The batches for each thread in one round.
const ROUND_BATCHES: usize = 6;

/// A text, a pair of texts, or a window of one, with its special tokens.
#[derive(Clone, Default)]
pub struct TokenRow {
    /// Each id, and its type.
    pub tokens: Vec<(u32, u32)>,
    /// How many of the first are not pooled.
    pub unpooled: usize,
}

pub struct EncoderModel {
    engine: Engine,
    signature: Signature,
    /// One for each thread, for when each has batches of its own.
    sessions: Vec<Box<dyn Session>>,
    first_position: usize,
}

struct Batch<'a> {
    /// The longest comes first. Each has the place for its vector.
    rows: &'a mut [(&'a TokenRow, &'a mut [f32])],
    outcome: Result<()>,
}

impl EncoderModel {
    pub fn new(
        data: &ModelData,
        options: &Options,
        head: &Head,
        first_position: usize,
        run: &RunOptions,
    ) -> Result<Self> {
        let (engine, signature) =
            Engine::new(data, options, run, |resources| prepare(&data.document, head, resources))?;
        let sessions = (0..engine.pool.size()).map(|_| engine.session.fork()).collect();
        Ok(EncoderModel { engine, signature, sessions, first_position })
    }

    pub fn width(&self) -> usize {
        self.signature.width
    }

    /// The length of a row, if the model fixes it.
    pub fn fixed_len(&self) -> Option<usize> {
        self.signature.fixed[1]
    }

    /// The tokens that keep all threads busy for a few batches.
    pub fn round_tokens(&self) -> usize {
        ROUND_BATCHES * BATCH_TOKENS * self.sessions.len()
    }

    /// The vector of each row in turn. A row without tokens gives zeros.
    pub fn run(&mut self, rows: &[&TokenRow], should_stop: &(dyn Fn() -> bool + Sync)) -> Result<Vec<f32>> {
        self.engine.restart_after_fork()?;
        let EncoderModel { engine: Engine { session, pool, budget }, signature, sessions, first_position } = self;
        let mut vectors = vec![0.0; rows.len() * signature.width];
        let mut sorted = Vec::from_iter(
            rows.iter().copied().zip(vectors.chunks_mut(signature.width)).filter(|(row, _)| !row.tokens.is_empty()),
        );
        sorted.sort_by_key(|(row, _)| std::cmp::Reverse(row.tokens.len()));
        let (mut batches, mut left) = (Vec::new(), &mut sorted[..]);
        while !left.is_empty() {
            let count = signature.batch_size(left.iter().map(|(row, _)| row.tokens.len()));
            batches.extend(left.split_off_mut(..count).map(|rows| Batch { rows, outcome: Ok(()) }));
        }

        let (parallel, _awake) = (ParallelContext::new(pool).with_cancellation(should_stop), pool.keep_awake());
        let run = |session: &mut dyn Session, parallel: ParallelContext, batch: &mut Batch| {
            let (inputs, mut outputs) = (signature.feeds(batch.rows, *first_position)?, Vec::new());
            session.run(
                &mut inputs.into_iter(),
                &[],
                Resources { isa: Isa::best(), parallel, budget },
                &mut outputs,
            )?;
            let (output, count) = (outputs[0].as_tensor()?, signature.fixed[0].unwrap_or(batch.rows.len()));
            ensure!(
                output.dims() == [count, signature.width],
                ShapeMismatch,
                "the model gives {output:?} for {count} texts"
            );
            let found = output.as_slice::<f32>()?.chunks(signature.width);
            batch.rows.iter_mut().zip(found).for_each(|((_, vector), found)| vector.copy_from_slice(found));
            Ok(())
        };
        // Threads that each have a batch need not wait for each other. They share those that are left over.
        let apart = if sessions.len() > 1 { batches.len() - batches.len() % sessions.len() } else { 0 };
        parallel.for_each_chunk_with(&mut batches[..apart], 1, sessions, &|_, batch, session| {
            batch[0].outcome = run(&mut *session[0], parallel.serial(), &mut batch[0]);
        });
        batches[apart..].iter_mut().for_each(|batch| batch.outcome = run(&mut **session, parallel, batch));
        check_cancellation(parallel)?;
        batches.into_iter().try_for_each(|batch| batch.outcome)?;
        Ok(vectors)
    }
}

impl Signature {
    /// How many rows of these lengths, which descend, make the next batch.
    fn batch_size(&self, mut lengths: impl Iterator<Item = usize>) -> usize {
        let (longest, has_mask) =
            (lengths.next().unwrap_or(1), self.inputs.iter().any(|&(feed, _)| feed == Feed::Mask));
        let max_rows = self.fixed[0].unwrap_or((BATCH_TOKENS + longest / 2) / self.fixed[1].unwrap_or(longest));
        1 + lengths.take(max_rows.saturating_sub(1)).take_while(|&len| has_mask || len == longest).count()
    }

    fn feeds(&self, rows: &[(&TokenRow, &mut [f32])], first_position: usize) -> Result<Vec<Value>> {
        let [count, len] = [self.fixed[0].unwrap_or(rows.len()), self.fixed[1].unwrap_or(rows[0].0.tokens.len())];
        let has_mask = self.inputs.iter().any(|&(feed, _)| feed == Feed::Mask);
        ensure!(
            has_mask || len == rows[0].0.tokens.len(),
            Unsupported,
            "the model takes exactly {len} tokens, and has no attention_mask"
        );
        let feed = |&(feed, dtype): &(Feed, _)| {
            if let Feed::Past([heads, size]) = feed {
                return Ok(Tensor::from_bytes(dtype, &[count, heads, 0, size], &[])?.into());
            }
            let mut tensor = Tensor::zeros(crate::DType::I64, &[count, len], &Default::default())?;
            for (values, (row, _)) in tensor.dense_mut().stored::<i64>().chunks_mut(len).zip(rows.iter().cycle()) {
                for (at, (value, &(id, type_id))) in values.iter_mut().zip(&row.tokens).enumerate() {
                    *value = match feed {
                        Feed::Ids => id.into(),
                        Feed::Types => type_id.into(),
                        Feed::Positions => (first_position + at) as i64,
                        Feed::Pooled => (at >= row.unpooled).into(),
                        Feed::Mask | Feed::Past(_) => 1,
                    };
                }
            }
            Ok(tensor.cast(dtype)?.into())
        };
        self.inputs.iter().map(feed).collect()
    }
}
