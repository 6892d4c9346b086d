//! What an embedder and a reranker share: their options, and taking any number of texts through the model in order.

use std::cmp::Reverse;

use cameo_kernels::threads::{ParallelContext, ThreadPool};

use super::queue::Queue;
use crate::error::{Error, Reason, Result, ensure};
use crate::limits::MAX_CONTEXT_TOKENS;
use crate::model::{EncoderModel, Head, ModelData, Options};
use crate::runtime::RunOptions;
use crate::setting::Setting;
use crate::tasks::folder::{Folder, first_count};
use crate::tensor::{Budget, DType, Tensor};
use crate::text::{Overflow, Tokenizer, Windows};

const KEYS: [&str; 6] = ["threads", "precision", "memory_limit", "optimize", "max_length", "overflow"];
/// The texts that are tokenized and sorted together, and their bytes. This bounds the memory of a call.
const CHUNK_TEXTS: usize = 4096;
const CHUNK_BYTES: usize = 4 << 20;
/// The bytes of text that make one more thread worth waking.
const THREAD_BYTES: usize = 8 << 10;
/// Their positions start after the id of the padding token.
const OFFSET_POSITIONS: [&str; 5] = ["roberta", "xlm-roberta", "xlm-roberta-xl", "camembert", "mpnet"];

/// What an [`Embedder`](crate::Embedder) or a [`Reranker`](crate::Reranker) gives, in the order of the texts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TextResults {
    /// Float32: vectors of `[texts, width]`, or scores of `[texts]`.
    pub values: Tensor,
    /// The tokens of each whole text, with its prompt or query and its special tokens.
    pub token_counts: Vec<usize>,
    /// How many of those were cut off, because the text is longer than the model takes.
    pub truncated_counts: Vec<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct EncoderOptions {
    model: Options,
    max_len: Option<usize>,
    overflow: Overflow,
}

impl EncoderOptions {
    /// `own_keys` are the caller's, for the error.
    pub fn set(&mut self, setting: Setting, own_keys: &[&'static str]) -> Result<()> {
        match setting.key {
            "max_length" => self.max_len = Some(setting.up_to(MAX_CONTEXT_TOKENS)?).filter(|&len| len > 0),
            "overflow" => {
                self.overflow = setting.one_of(&[
                    ("truncate", Overflow::Truncate),
                    ("error", Overflow::Refuse),
                    ("windows", Overflow::Windows),
                ])?
            }
            key if KEYS.contains(&key) => self.model.set(key, setting.value)?,
            _ => return Err(setting.unknown(KEYS.iter().chain(own_keys).copied())),
        }
        Ok(())
    }
}

pub struct Encoder {
    tokenizer: Tokenizer,
    /// For tokenizing.
    pool: Option<ThreadPool>,
    queue: Queue,
    overflow: Overflow,
    round_tokens: usize,
    pub width: usize,
    pub max_len: usize,
}

/// One call's texts, and how their rows are made and joined.
pub struct Call<'a> {
    pub count: usize,
    pub texts: &'a (dyn Fn(usize) -> (&'a [u8], Option<&'a [u8]>) + Sync),
    pub prompt: &'a str,
    pub pools_prompt: bool,
    /// Adds the vector of a window to that of its text, given the window's share of the tokens and whether it is the first.
    pub join: fn(&mut [f32], &[f32], f32, bool),
}

impl Encoder {
    pub fn new(folder: &Folder, options: &EncoderOptions, head: &Head, run: &RunOptions) -> Result<Encoder> {
        let [sentence, tokens, config] =
            ["sentence_bert_config.json", "tokenizer_config.json", "config.json"].map(|name| folder.config(name));
        let (sentence, tokens, config, tokenizer) = (&sentence?, &tokens?, &config?, folder.tokenizer()?);
        let is_offset = config.string("/model_type")?.is_some_and(|name| OFFSET_POSITIONS.contains(&name));
        let first_position =
            if is_offset { config.ids("/pad_token_id")?.first().map_or(2, |&id| id as usize + 1) } else { 0 };
        let positions = first_count(&[(config, "/max_position_embeddings"), (config, "/n_positions")])?
            .map(|count| count.saturating_sub(first_position));

        let path = folder.model_path()?;
        let model = EncoderModel::new(&ModelData::open_with(&path, run)?, &options.model, head, first_position, run)
            .map_err(|error| error.in_file(&path))?;
        let limit = positions.into_iter().chain(model.fixed_len()).min().unwrap_or(usize::MAX);
        let named = first_count(&[(sentence, "/max_seq_length"), (tokens, "/model_max_length")])?;
        let max_len = options.max_len.unwrap_or(named.unwrap_or(limit).min(limit));
        ensure!(
            max_len <= limit,
            InvalidOptionValue,
            "the option \"max_length\" is {max_len}, and the model takes {limit} tokens"
        );
        if !(1..=MAX_CONTEXT_TOKENS).contains(&max_len) {
            return Err(folder.lacks(
                Reason::InvalidFolder,
                "length limit, in config.json or tokenizer_config.json; set the option \"max_length\"",
            ));
        }
        let tokenizer =
            if sentence.flag("/do_lower_case")? == Some(true) { tokenizer.lowercasing()? } else { tokenizer };
        let (width, round_tokens, pool) =
            (model.width(), model.round_tokens(), ThreadPool::new(options.model.threads()).ok());
        Ok(Encoder {
            tokenizer,
            pool,
            queue: Queue::new(model),
            overflow: options.overflow,
            round_tokens,
            width,
            max_len,
        })
    }

    /// `finish` gets the vector of each text.
    pub fn run(&self, call: Call, options: &RunOptions, finish: impl Fn(&mut [f32])) -> Result<TextResults> {
        let (stop, values) =
            (options.start(), Tensor::zeros(DType::F32, &[call.count, self.width], &Budget::default())?);
        let (mut results, mut start) =
            (TextResults { values, token_counts: Vec::new(), truncated_counts: Vec::new() }, 0);
        while start < call.count {
            let outcome = self.tokenize(&call, start, &|| stop.is_met()).and_then(|texts| {
                results.token_counts.extend(texts.iter().map(|text| text.token_count));
                results.truncated_counts.extend(texts.iter().map(|text| text.truncated));
                let vectors =
                    &mut results.values.dense_mut().stored::<f32>()[start * self.width..][..texts.len() * self.width];
                start += texts.len();
                self.run_chunk(&call, texts, vectors, &|| stop.is_met())
                    .map(|()| vectors.chunks_mut(self.width).for_each(&finish))
            });
            if stop.is_met() {
                return Err(stop.error("call"));
            }
            outcome?;
        }
        Ok(results)
    }

    /// The next chunk of texts.
    fn tokenize(&self, call: &Call, start: usize, should_stop: &(dyn Fn() -> bool + Sync)) -> Result<Vec<Windows>> {
        let (mut bytes, mut texts) = (0, Vec::new());
        for (first, second) in (start..call.count).take(CHUNK_TEXTS).map(call.texts) {
            bytes += first.len() + second.map_or(0, <[u8]>::len);
            texts.push(Ok(Windows::default()));
            if bytes >= CHUNK_BYTES {
                break;
            }
        }
        let pool = self.pool.as_ref().filter(|pool| !pool.is_orphaned());
        let (parallel, _awake) = (pool.map(ParallelContext::new).unwrap_or_default(), pool.map(ThreadPool::keep_awake));
        parallel.sized_to(bytes, THREAD_BYTES).with_cancellation(should_stop).for_each_chunk(
            &mut texts,
            1,
            &|at, text| {
                let windows =
                    self.tokenizer.windows(call.prompt, (call.texts)(start + at), self.max_len, self.overflow);
                text[0] = windows.map_err(|error: Error| error.context(format_args!("text {}", start + at)));
            },
        );
        texts.into_iter().collect()
    }

    /// Runs rows of similar lengths a round at a time, so that other calls get their turns.
    fn run_chunk(
        &self,
        call: &Call,
        texts: Vec<Windows>,
        vectors: &mut [f32],
        should_stop: &(dyn Fn() -> bool + Sync),
    ) -> Result<()> {
        let (mut rows, mut has_started) = (Vec::new(), vec![false; texts.len()]);
        for (text, windows) in texts.into_iter().enumerate() {
            let total = windows.rows.iter().map(|row| row.tokens.len()).sum::<usize>().max(1);
            for mut row in windows.rows {
                row.unpooled *= usize::from(!call.pools_prompt);
                rows.push(((text, row.tokens.len() as f32 / total as f32), row));
            }
        }
        rows.sort_by_key(|(_, row)| Reverse(row.tokens.len()));
        let mut rows = rows.into_iter().peekable();
        while rows.peek().is_some() {
            let mut tokens = 0;
            let round = std::iter::from_fn(|| {
                rows.next_if(|_| tokens < self.round_tokens).inspect(|(_, row)| tokens += row.tokens.len())
            });
            let (shares, round): (Vec<_>, Vec<_>) = round.unzip();
            for ((text, share), vector) in
                shares.into_iter().zip(self.queue.run(round, should_stop)?.chunks(self.width))
            {
                (call.join)(
                    &mut vectors[text * self.width..][..self.width],
                    vector,
                    share,
                    !std::mem::replace(&mut has_started[text], true),
                );
            }
        }
        Ok(())
    }
}
