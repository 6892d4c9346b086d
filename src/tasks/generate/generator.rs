//! The generator and its builder.

use std::path::Path;
use std::sync::Arc;

use super::chat::Chat;
use super::queue::{Generation, Queue};
use super::request::{Prompt, Request};
use super::sampler::Sampler;
use super::scheduler::Scheduler;
use super::sequence::{FinishReason, Progress, Sequence};
use super::settings::Settings;
use super::text_stream::TextStream;
use crate::error::{Result, ensure, error};
use crate::limits::MAX_CONTEXT_TOKENS;
use crate::model::{CacheSettings, LanguageModel, ModelData, Options};
use crate::runtime::RunOptions;
use crate::setting::Setting;
use crate::tasks::folder::Folder;
use crate::text::Tokenizer;

const KEYS: [&str; 8] = [
    "threads",
    "precision",
    "memory_limit",
    "optimize",
    "context_length",
    "cache_type",
    "cache_limit",
    "chat_template",
];
/// The last tokens of a prompt that are enough to tell how the text after them starts.
const DECODED_CONTEXT: usize = 8;

/// The options that a [`Generator`] is loaded with.
#[derive(Clone, Debug, Default)]
pub struct GeneratorBuilder {
    options: Options,
    context_len: Option<usize>,
    is_f16: Option<bool>,
    cache_limit: Option<usize>,
    chat_template: Option<String>,
}

impl GeneratorBuilder {
    /// Sets one of the options that `docs/generation.md` lists.
    pub fn set_option(&mut self, key: &str, value: &str) -> Result<&mut Self> {
        let setting = Setting { key, value };
        match key {
            "context_length" => self.context_len = Some(setting.up_to(MAX_CONTEXT_TOKENS)?).filter(|&len| len > 0),
            "cache_type" => {
                self.is_f16 = setting.one_of(&[("model", None), ("f32", Some(false)), ("f16", Some(true))])?
            }
            "cache_limit" => self.cache_limit = setting.byte_limit()?,
            "chat_template" => self.chat_template = Some(value.into()),
            _ if KEYS.contains(&key) => self.options.set(key, value)?,
            _ => return Err(setting.unknown(KEYS)),
        }
        Ok(self)
    }

    /// Loads the model in a folder. `path` may also be one of its ONNX files.
    pub fn build(&self, path: impl AsRef<Path>) -> Result<Generator> {
        self.build_with(path, &RunOptions::default())
    }

    /// Like [`GeneratorBuilder::build`], with cancellation and a timeout from `options`.
    pub fn build_with(&self, path: impl AsRef<Path>, options: &RunOptions) -> Result<Generator> {
        let folder = Folder::open(path.as_ref())?;
        let tokenizer = folder.tokenizer()?;
        let mut settings = Settings::read(&folder, &tokenizer)?;
        settings.context_len = self.context_len.unwrap_or(settings.context_len);
        let Settings { context_len, head_size, .. } = settings;
        let cache = CacheSettings { context_len, head_size, is_f16: self.is_f16, limit: self.cache_limit };
        let data = ModelData::open_with(&settings.model, options)?;
        let model =
            LanguageModel::new(&data, &self.options, cache, options).map_err(|error| error.in_file(&settings.model))?;
        let (chat, vocabulary) = (Chat::new(&folder, self.chat_template.as_deref()), model.vocabulary());
        let queue = Arc::new(Queue::new(Scheduler::new(model, context_len)));
        Ok(Generator(Arc::new(Shared { tokenizer, settings, vocabulary, chat, queue })))
    }
}

/// A language model that generates text. Threads may share it, and their requests run as one batch. Clones are cheap.
///
/// ```no_run
/// let generator = cameo::Generator::open("SmolLM2-135M-Instruct")?;
/// let mut request = generator.request();
/// request.add_message("user", "Why is the sky blue?").set_option("max_tokens", "200")?;
/// for token in generator.generate(&request)? {
///     print!("{}", token?.text);
/// }
/// # Ok::<(), cameo::Error>(())
/// ```
#[derive(Clone)]
pub struct Generator(Arc<Shared>);

struct Shared {
    tokenizer: Tokenizer,
    settings: Settings,
    /// The number of logits.
    vocabulary: usize,
    chat: Chat,
    queue: Arc<Queue>,
}

impl Generator {
    /// Loads the model in a folder, with the default options.
    pub fn open(path: impl AsRef<Path>) -> Result<Generator> {
        GeneratorBuilder::default().build(path)
    }

    /// A request with an empty prompt, and the folder's settings as its options.
    pub fn request(&self) -> Request {
        self.0.settings.defaults.clone()
    }

    /// The most tokens of a prompt and its answer together.
    pub fn context_length(&self) -> usize {
        self.0.settings.context_len
    }

    /// The ids that a request starts from.
    pub fn encode(&self, request: &Request) -> Result<Vec<i64>> {
        Ok(self.prompt_ids(request)?.into_iter().map(i64::from).collect())
    }

    fn prompt_ids(&self, request: &Request) -> Result<Vec<u32>> {
        let Shared { tokenizer, settings, chat, .. } = &*self.0;
        match &request.prompt {
            Prompt::Ids(ids) => ids.iter().map(|&id| self.checked_id(id)).collect(),
            Prompt::Messages(messages) => chat.encode(tokenizer, messages, request),
            Prompt::Text(text) => {
                let mut tokenizer = tokenizer.clone();
                tokenizer.set_option("literal_special_tokens", &request.literal_special_tokens.to_string())?;
                let ids = Vec::from_iter(tokenizer.encode(text)?.row(0).map(|(id, _)| id));
                Ok(if ids.is_empty() { Vec::from_iter(settings.bos) } else { ids })
            }
        }
    }

    fn checked_id(&self, id: i64) -> Result<u32> {
        let last = self.0.vocabulary - 1;
        let checked = u32::try_from(id).ok().filter(|&id| id as usize <= last);
        checked.ok_or_else(|| error!(IndexOutOfRange, "the id {id} is out of range: the model's ids are 0 to {last}"))
    }

    /// Starts a request. Its tokens are computed as they are taken.
    pub fn generate(&self, request: &Request) -> Result<Generation> {
        let Shared { tokenizer, settings, vocabulary, chat, queue } = &*self.0;
        let (tokens, context_len) = (self.prompt_ids(request)?, settings.context_len);
        ensure!(!tokens.is_empty(), InvalidArgument, "the prompt is empty");
        let len = tokens.len();
        ensure!(
            len < context_len,
            TooLong,
            "the prompt has {len} tokens, and the context holds {context_len} with the answer"
        );
        let biased = request.sampling.logit_bias.iter().map(|(id, _)| id);
        tokens
            .iter()
            .chain(biased)
            .chain(&request.stop_tokens)
            .try_for_each(|&id| self.checked_id(id.into()).map(drop))?;

        let constraint =
            request.grammar.as_ref().map(|grammar| chat.constraint(tokenizer, (*vocabulary, &settings.eos), grammar));
        let mut decoder = tokenizer.decoder()?;
        // A decoder drops the space at the start of a text, which suits only an answer.
        if constraint.is_some() || !matches!(request.prompt, Prompt::Messages(_)) {
            decoder.push(&Vec::from_iter(
                tokens[tokens.len().saturating_sub(DECODED_CONTEXT)..].iter().map(|&id| i64::from(id)),
            ))?;
        }
        let ends = settings.eos.iter().filter(|_| !request.ignore_eos).map(|&id| (id, FinishReason::End));
        let sequence = Sequence {
            id: 0,
            max_len: request
                .max_tokens
                .map_or(context_len, |count| tokens.len().saturating_add(count).min(context_len)),
            tokens,
            draft_tokens: request.draft_tokens,
            logprobs: request.logprobs,
            stop_tokens: request.stop_tokens.iter().map(|&id| (id, FinishReason::Stop)).chain(ends).collect(),
            sampler: Sampler::new(request.sampling.clone()),
            text: TextStream::new(decoder, request.stops.clone()),
            constraint: constraint.transpose()?,
            progress: Progress::default(),
        };
        queue.add(sequence, request.timeout)
    }
}
