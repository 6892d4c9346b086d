//! What a model's folder says about generating: `genai_config.json`, `generation_config.json` and `config.json`.

use std::path::PathBuf;

use super::request::Request;
use crate::error::Result;
use crate::limits::MAX_CONTEXT_TOKENS;
use crate::tasks::folder::{Config, Folder, first_count};
use crate::text::Tokenizer;

/// For a model that does not say, such as one with ALiBi.
const DEFAULT_CONTEXT_TOKENS: usize = 2048;
const SAMPLING_KEYS: [&str; 5] = ["temperature", "top_k", "top_p", "min_p", "repetition_penalty"];

pub struct Settings {
    pub model: PathBuf,
    pub context_len: usize,
    pub head_size: Option<usize>,
    pub bos: Option<u32>,
    pub eos: Vec<u32>,
    pub defaults: Request,
}

impl Settings {
    pub fn read(folder: &Folder, tokenizer: &Tokenizer) -> Result<Settings> {
        let [genai, generation, config, tokens] =
            ["genai_config.json", "generation_config.json", "config.json", "tokenizer_config.json"]
                .map(|name| folder.config(name));
        let (genai, generation, config, tokens) = (&genai?, &generation?, &config?, &tokens?);
        let context_len = first_count(&[
            (genai, "/model/context_length"),
            (config, "/max_position_embeddings"),
            (config, "/text_config/max_position_embeddings"),
            (config, "/n_positions"),
            (config, "/max_seq_len"),
            (config, "/seq_length"),
        ])?;
        let ids = |key: &str| -> Result<Vec<u32>> {
            let own = format!("/{key}_token_id");
            let named =
                tokens.token(&format!("/{key}_token"))?.and_then(|piece| tokenizer.id(piece).ok()).map(|id| id as u32);
            let listed = [genai.ids(&format!("/model{own}"))?, generation.ids(&own)?, config.ids(&own)?];
            Ok(listed.into_iter().find(|ids| !ids.is_empty()).into_iter().flatten().chain(named).collect())
        };
        Ok(Settings {
            model: folder.model_path()?,
            context_len: context_len.unwrap_or(DEFAULT_CONTEXT_TOKENS).min(MAX_CONTEXT_TOKENS),
            head_size: folder.head_size()?,
            bos: ids("bos")?.first().copied(),
            eos: ids("eos")?,
            defaults: if genai.get("/search").is_some() {
                defaults(genai, "/search")?
            } else {
                defaults(generation, "")?
            },
        })
    }
}

fn defaults(config: &Config, section: &str) -> Result<Request> {
    let (mut request, samples) = (Request::new(), config.flag(&format!("{section}/do_sample"))? == Some(true));
    request.sampling.temperature = 1.0;
    for name in SAMPLING_KEYS {
        let key = format!("{section}/{name}");
        if let Some(value) = config.get(&key) {
            request.set_option(name, &value.to_string()).map_err(|_| config.refuse(&key, "a number in its range"))?;
        }
    }
    if !samples {
        request.sampling.temperature = 0.0;
        // Some files say greedy twice, which would leave a temperature that the caller sets without effect.
        request.sampling.top_k *= usize::from(request.sampling.top_k != 1);
    }
    request.max_tokens = config.count(&format!("{section}/max_new_tokens"))?;
    Ok(request)
}
