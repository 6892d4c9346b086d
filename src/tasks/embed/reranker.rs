//! The reranker and its builder.

use std::path::Path;
use std::sync::Arc;

use super::encoder::{Call, Encoder, EncoderOptions, TextResults};
use crate::error::{Result, ensure};
use crate::model::Head;
use crate::runtime::RunOptions;
use crate::setting::Setting;
use crate::tasks::folder::Folder;

/// The options that a [`Reranker`] is loaded with.
#[derive(Clone, Debug, Default)]
pub struct RerankerBuilder {
    encoder: EncoderOptions,
    has_sigmoid: Option<bool>,
}

/// As in sentence-transformers, a score is a probability unless the folder says otherwise.
fn has_sigmoid(folder: &Folder) -> Result<bool> {
    let (settings, config) = (&folder.config("config_sentence_transformers.json")?, &folder.config("config.json")?);
    for (config, key) in [
        (settings, "/activation_fn"),
        (config, "/sentence_transformers/activation_fn"),
        (config, "/sbert_ce_default_activation_function"),
    ] {
        match config.string(key)?.and_then(|name| name.rsplit('.').next()) {
            None => {}
            Some(name @ ("Sigmoid" | "Identity")) => return Ok(name == "Sigmoid"),
            Some(_) => return Err(config.refuse(key, "Sigmoid or Identity, unless the option \"activation\" is set")),
        }
    }
    Ok(true)
}

impl RerankerBuilder {
    /// Sets one of the options that `docs/embedding.md` lists.
    pub fn set_option(&mut self, key: &str, value: &str) -> Result<&mut Self> {
        let setting = Setting { key, value };
        match key {
            "activation" => self.has_sigmoid = Some(setting.one_of(&[("sigmoid", true), ("identity", false)])?),
            _ => self.encoder.set(setting, &["activation"])?,
        }
        Ok(self)
    }

    /// Loads the model in a folder. `path` may also be one of its ONNX files.
    pub fn build(&self, path: impl AsRef<Path>) -> Result<Reranker> {
        self.build_with(path, &RunOptions::default())
    }

    /// Like [`RerankerBuilder::build`], with cancellation and a timeout from `options`.
    pub fn build_with(&self, path: impl AsRef<Path>, options: &RunOptions) -> Result<Reranker> {
        let folder = Folder::open(path.as_ref())?;
        let has_sigmoid = self.has_sigmoid.map_or_else(|| has_sigmoid(&folder), Ok)?;
        let encoder = Encoder::new(&folder, &self.encoder, &Head::Logits, options)?;
        ensure!(
            encoder.width == 1,
            Unsupported,
            "the model gives {} logits for a pair of texts, and a reranker gives one",
            encoder.width
        );
        Ok(Reranker { encoder: encoder.into(), has_sigmoid })
    }
}

/// A cross-encoder, which scores how well passages answer a query. Threads may share it, and their pairs run as the same
/// batches. Clones are cheap.
#[derive(Clone)]
pub struct Reranker {
    encoder: Arc<Encoder>,
    has_sigmoid: bool,
}

impl Reranker {
    /// Loads the model in a folder, with the default options.
    pub fn open(path: impl AsRef<Path>) -> Result<Reranker> {
        RerankerBuilder::default().build(path)
    }

    /// The most tokens of a query and a passage that the model sees at once.
    pub fn max_length(&self) -> usize {
        self.encoder.max_len
    }

    /// Scores any number of passages. Higher is better.
    pub fn score(&self, query: impl AsRef<[u8]>, passages: &[impl AsRef<[u8]> + Sync]) -> Result<TextResults> {
        self.score_with(query, passages, &RunOptions::default())
    }

    /// Like [`Reranker::score`], with cancellation and a timeout from `options`.
    pub fn score_with(
        &self,
        query: impl AsRef<[u8]>,
        passages: &[impl AsRef<[u8]> + Sync],
        options: &RunOptions,
    ) -> Result<TextResults> {
        let query = query.as_ref();
        let call = Call {
            count: passages.len(),
            // As in `transformers`, an empty second text in a batch is still a pair.
            texts: &|at| (query, Some(passages[at].as_ref())),
            prompt: "",
            pools_prompt: true,
            join: |best, score, _, is_first| best[0] = if is_first { score[0] } else { best[0].max(score[0]) },
        };
        let sigmoid = |score: &mut [f32]| score[0] = 1.0 / (1.0 + (-score[0]).exp());
        let results = self.encoder.run(call, options, if self.has_sigmoid { sigmoid } else { |_: &mut [f32]| () })?;
        Ok(TextResults { values: results.values.reshaped(&[passages.len()]), ..results })
    }
}
