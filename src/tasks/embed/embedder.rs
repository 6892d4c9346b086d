//! The embedder and its builder.

use std::path::Path;
use std::sync::Arc;

use super::encoder::{Call, Encoder, EncoderOptions, TextResults};
use super::modules::{Modules, POOLINGS};
use crate::error::{Error, Reason, Result};
use crate::model::TokenPooling;
use crate::runtime::RunOptions;
use crate::setting::Setting;
use crate::tasks::folder::Folder;
use crate::text::normalize;

/// Every model has these two prompts, if only as its default. Folders have other names for a document's.
const QUERY: [&str; 1] = ["query"];
const DOCUMENT: [&str; 3] = ["document", "passage", "corpus"];

/// The options that an [`Embedder`] is loaded with.
#[derive(Clone, Debug, Default)]
pub struct EmbedderBuilder {
    encoder: EncoderOptions,
    pooling: Option<TokenPooling>,
    normalizes: Option<bool>,
    prompts: Vec<(&'static str, String)>,
}

impl EmbedderBuilder {
    /// Sets one of the options that `docs/embedding.md` lists.
    pub fn set_option(&mut self, key: &str, value: &str) -> Result<&mut Self> {
        let setting = Setting { key, value };
        match key {
            "pooling" => self.pooling = Some(setting.one_of(&POOLINGS.map(|(name, _, mode)| (name, mode)))?),
            "normalize" => self.normalizes = Some(setting.flag()?),
            "query_prompt" => self.prompts.push((QUERY[0], value.into())),
            "document_prompt" => self.prompts.push((DOCUMENT[0], value.into())),
            _ => self.encoder.set(setting, &["pooling", "normalize", "query_prompt", "document_prompt"])?,
        }
        Ok(self)
    }

    /// Loads the model in a folder. `path` may also be one of its ONNX files.
    pub fn build(&self, path: impl AsRef<Path>) -> Result<Embedder> {
        self.build_with(path, &RunOptions::default())
    }

    /// Like [`EmbedderBuilder::build`], with cancellation and a timeout from `options`.
    pub fn build_with(&self, path: impl AsRef<Path>, options: &RunOptions) -> Result<Embedder> {
        let folder = Folder::open(path.as_ref())?;
        let mut modules = Modules::read(&folder, self.pooling)?;
        modules.normalizes = self.normalizes.unwrap_or(modules.normalizes);
        modules.prompts.extend(self.prompts.iter().map(|(name, text)| (name.to_string(), text.clone())));
        Ok(Embedder(Arc::new((Encoder::new(&folder, &self.encoder, &modules.head, options)?, modules))))
    }
}

/// A model that turns texts into vectors. Threads may share it, and their texts run as the same batches. Clones are cheap.
///
/// ```no_run
/// let embedder = cameo::Embedder::open("all-MiniLM-L6-v2")?;
/// let vectors = embedder.embed(&["A first text", "And another"])?.values;
/// assert_eq!(vectors.dims(), [2, embedder.width()]);
/// # Ok::<(), cameo::Error>(())
/// ```
#[derive(Clone)]
pub struct Embedder(Arc<(Encoder, Modules)>);

impl Embedder {
    /// Loads the model in a folder, with the default options.
    pub fn open(path: impl AsRef<Path>) -> Result<Embedder> {
        EmbedderBuilder::default().build(path)
    }

    /// The length of a vector.
    pub fn width(&self) -> usize {
        self.0.0.width
    }

    /// The most tokens of a text that the model sees at once.
    pub fn max_length(&self) -> usize {
        self.0.0.max_len
    }

    /// Embeds any number of texts, with the folder's default prompt if it has one.
    pub fn embed(&self, texts: &[impl AsRef<[u8]> + Sync]) -> Result<TextResults> {
        self.embed_with(texts, None, &RunOptions::default())
    }

    /// Like [`Embedder::embed`], with the prompt named `"query"`, `"document"` or as the folder says, and with cancellation
    /// and a timeout from `options`.
    pub fn embed_with(
        &self,
        texts: &[impl AsRef<[u8]> + Sync],
        prompt_name: Option<&str>,
        options: &RunOptions,
    ) -> Result<TextResults> {
        let (encoder, modules) = &*self.0;
        let call = Call {
            count: texts.len(),
            texts: &|at| (texts[at].as_ref(), None),
            prompt: self.prompt(prompt_name)?,
            pools_prompt: modules.pools_prompt,
            join: |sums, vector, share, _| sums.iter_mut().zip(vector).for_each(|(sum, value)| *sum += share * value),
        };
        encoder.run(call, options, if modules.normalizes { normalize } else { |_: &mut [f32]| () })
    }

    fn prompt(&self, name: Option<&str>) -> Result<&str> {
        let Modules { prompts, default_prompt, .. } = &self.0.1;
        let default = default_prompt.as_deref().unwrap_or_default();
        let Some(name) = name else { return Ok(default) };
        match [&QUERY[..], &DOCUMENT].into_iter().find(|names| names[0] == name) {
            Some(names) => Ok(names.iter().find_map(|&name| prompts.get(name)).map_or(default, String::as_str)),
            None => prompts.get(name).map(String::as_str).ok_or_else(|| {
                let others = prompts.keys().map(String::as_str).filter(|name| ![QUERY[0], DOCUMENT[0]].contains(name));
                Error::no_such(
                    Reason::InvalidArgument,
                    "prompt",
                    name,
                    [QUERY[0], DOCUMENT[0]].into_iter().chain(others),
                )
            }),
        }
    }
}
