//! What the files of sentence-transformers say about pooling, normalization and prompts.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::error::{Reason, Result, error};
use crate::model::{Head, TokenPooling};
use crate::tasks::folder::{Config, Folder};

/// Each mode's name, and the flag that older files have for it. Several are joined in this order.
pub const POOLINGS: [(&str, &str, TokenPooling); 6] = [
    ("cls", "cls_token", TokenPooling::First),
    ("max", "max_tokens", TokenPooling::Max),
    ("mean", "mean_tokens", TokenPooling::Mean),
    ("mean_sqrt_len_tokens", "mean_sqrt_len_tokens", TokenPooling::MeanSqrtLen),
    ("weightedmean", "weightedmean_tokens", TokenPooling::WeightedMean),
    ("lasttoken", "lasttoken", TokenPooling::Last),
];

pub struct Modules {
    pub head: Head,
    pub normalizes: bool,
    pub pools_prompt: bool,
    pub prompts: BTreeMap<String, String>,
    pub default_prompt: Option<String>,
}

fn poolings(config: &Config) -> Result<Vec<TokenPooling>> {
    let Some(modes) = config.get("/pooling_mode") else {
        let flagged = POOLINGS.iter().map(|&(_, flag, mode)| {
            Ok(config.flag(&format!("/pooling_mode_{flag}"))?.filter(|&is_set| is_set).and(Some(mode)))
        });
        return flagged.filter_map(Result::transpose).collect();
    };
    let named = |name: &Value| POOLINGS.iter().find(|(own, ..)| name == own).map(|&(.., mode)| mode);
    let modes: Option<Vec<_>> =
        modes.as_array().map_or(std::slice::from_ref(modes), Vec::as_slice).iter().map(named).collect();
    modes
        .filter(|modes| modes.len() <= POOLINGS.len())
        .ok_or_else(|| config.refuse("pooling_mode", "a mode of sentence-transformers"))
}

impl Modules {
    /// `pooling` overrides the folder's.
    pub fn read(folder: &Folder, pooling: Option<TokenPooling>) -> Result<Modules> {
        let (list, settings) = (folder.config("modules.json")?, folder.config("config_sentence_transformers.json")?);
        let count = list
            .get("")
            .map_or(Some(0), |list| Some(list.as_array()?.len()))
            .ok_or_else(|| list.refuse("the file", "a list of modules"))?;
        let (mut pooling_folder, mut normalizes, mut other) = ("1_Pooling", false, None);
        for index in 0..count {
            match list.string(&format!("/{index}/type"))?.and_then(|name| name.rsplit('.').next()) {
                Some("Transformer") => {}
                Some("Pooling") => pooling_folder = list.string(&format!("/{index}/path"))?.unwrap_or(pooling_folder),
                Some("Normalize") => normalizes = true,
                name => other = other.or(name.or(Some(""))),
            }
        }
        let config = folder.config(&format!("{pooling_folder}/config.json"))?;
        let pools_prompt = config.flag("/include_prompt")? != Some(false);
        let after_prompt =
            |mode| if mode == TokenPooling::First && !pools_prompt { TokenPooling::FirstAfterPrompt } else { mode };
        let head = match (other, pooling.map_or_else(|| poolings(&config), |mode| Ok(vec![mode]))?) {
            (Some(name), _) if pooling.is_none() => Head::Sentence(error!(
                Unsupported,
                "modules.json has a module {name:?}; export the whole model, so that it has an output \"sentence_embedding\""
            )),
            (_, modes) if modes.is_empty() => Head::Sentence(folder.lacks(
                Reason::InvalidFolder,
                "1_Pooling/config.json that says how to pool; set the option \"pooling\" to mean, cls or lasttoken, as the model's card says",
            )),
            (_, modes) => Head::Pooled(modes.into_iter().map(after_prompt).collect()),
        };

        let prompt = |(name, text): (&String, &Value)| {
            Some((name.clone(), if text.is_null() { "" } else { text.as_str()? }.into()))
        };
        let prompts = settings
            .get("/prompts")
            .map_or(Some(BTreeMap::new()), |prompts| prompts.as_object()?.iter().map(prompt).collect());
        let prompts: BTreeMap<String, String> =
            prompts.ok_or_else(|| settings.refuse("prompts", "an object of strings"))?;
        let default = settings.string("/default_prompt_name")?;
        let default_prompt = default.map(|name| {
            prompts.get(name).cloned().ok_or_else(|| settings.refuse("default_prompt_name", "the name of a prompt"))
        });
        Ok(Modules { head, normalizes, pools_prompt, default_prompt: default_prompt.transpose()?, prompts })
    }
}
