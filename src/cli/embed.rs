//! `cameo embed` and `cameo rerank`.

use super::Result;
use super::loading::Loading;
use super::records::Records;
use super::results::Results;
use crate::{EmbedderBuilder, RerankerBuilder, RunOptions};

/// Turn each line of text into a vector
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cameo embed all-MiniLM-L6-v2 passages.txt --output vectors.npy")]
pub struct Embed {
    #[command(flatten)]
    loading: Loading,
    #[command(flatten)]
    records: Records,
    /// The prompt to put before each text: query, document, or one of the folder's
    #[arg(long, value_name = "NAME")]
    prompt_name: Option<String>,
}

impl Embed {
    pub fn execute(self) -> Result<()> {
        let mut builder = EmbedderBuilder::default();
        self.loading.settings().try_for_each(|setting| builder.set_option(&setting.key, &setting.value).map(drop))?;
        let embedder = self.loading.load(|folder| builder.build(folder))?;
        let embed = |texts: &[&str]| embedder.embed_with(texts, self.prompt_name.as_deref(), &RunOptions::default());
        embed(&[])?;
        self.records.process(
            Results::new(self.records.output(), Some(embedder.width()), None)?,
            embedder.width(),
            embed,
        )
    }
}

/// Score how well each line of text answers a query
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cameo rerank ms-marco-MiniLM-L6-v2 'What is a cameo?' passages.txt --top 5")]
pub struct Rerank {
    #[command(flatten)]
    loading: Loading,
    query: String,
    #[command(flatten)]
    records: Records,
    /// Give only the N best, the best first
    #[arg(long, value_name = "N")]
    top: Option<usize>,
}

impl Rerank {
    pub fn execute(self) -> Result<()> {
        let mut builder = RerankerBuilder::default();
        self.loading.settings().try_for_each(|setting| builder.set_option(&setting.key, &setting.value).map(drop))?;
        let reranker = self.loading.load(|folder| builder.build(folder))?;
        self.records.process(Results::new(self.records.output(), None, self.top)?, 1, |texts| {
            reranker.score(&self.query, texts)
        })
    }
}
