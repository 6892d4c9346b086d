//! A prompt, and the options of one request.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::sampler::Sampling;
use crate::error::{Result, ensure, error};
use crate::limits::MAX_DRAFT_TOKENS;
use crate::setting::Setting;

#[derive(Clone, Debug)]
pub(super) enum Prompt {
    Text(Vec<u8>),
    Ids(Vec<i64>),
    Messages(Vec<Value>),
}

/// What the output must fit.
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "chat"), expect(dead_code, reason = "the request is refused"))]
pub(super) enum Grammar {
    JsonSchema(Value),
    Regex(String),
    Lark(String),
}

/// A prompt and its options, from [`Generator::request`](crate::Generator::request). It can be used many times.
#[derive(Clone, Debug)]
pub struct Request {
    pub(super) prompt: Prompt,
    pub(super) sampling: Sampling,
    pub(super) max_tokens: Option<usize>,
    pub(super) stops: Vec<String>,
    pub(super) stop_tokens: Vec<u32>,
    pub(super) ignore_eos: bool,
    pub(super) draft_tokens: usize,
    pub(super) logprobs: bool,
    pub(super) timeout: Option<Duration>,
    pub(super) literal_special_tokens: bool,
    pub(super) grammar: Option<Grammar>,
    /// Those of the chat template, other than `messages`.
    pub(super) variables: Map<String, Value>,
}

const KEYS: [&str; 21] = [
    "max_tokens",
    "temperature",
    "top_k",
    "top_p",
    "min_p",
    "repetition_penalty",
    "logit_bias",
    "seed",
    "stop",
    "stop_token",
    "ignore_eos",
    "draft_tokens",
    "logprobs",
    "timeout",
    "literal_special_tokens",
    "json_schema",
    "regex",
    "grammar",
    "tools",
    "add_generation_prompt",
    "template_variables",
];

impl Request {
    pub(super) fn new() -> Self {
        Request {
            prompt: Prompt::Text(Vec::new()),
            sampling: Sampling::default(),
            max_tokens: None,
            stops: Vec::new(),
            stop_tokens: Vec::new(),
            ignore_eos: false,
            draft_tokens: 12,
            logprobs: false,
            timeout: None,
            literal_special_tokens: true,
            grammar: None,
            variables: Map::from_iter([("add_generation_prompt".into(), true.into()), ("tools".into(), Value::Null)]),
        }
    }

    /// Makes the prompt a text to continue.
    pub fn set_text(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.prompt = Prompt::Text(text.as_ref().into());
        self
    }

    /// Makes the prompt these tokens, and no others.
    pub fn set_ids(&mut self, ids: &[i64]) -> &mut Self {
        self.prompt = Prompt::Ids(ids.into());
        self
    }

    /// Makes the prompt a conversation: a JSON list of objects that have a `role`, as chat templates take them.
    pub fn set_messages(&mut self, json: &str) -> Result<&mut Self> {
        let messages: Vec<Value> = serde_json::from_str(json)
            .map_err(|cause| error!(InvalidArgument, "the messages are not a JSON list: {cause}"))?;
        for (index, message) in messages.iter().enumerate() {
            ensure!(message["role"].is_string(), InvalidArgument, "message {index} has no \"role\"");
        }
        self.prompt = Prompt::Messages(messages);
        Ok(self)
    }

    /// Appends a message to the conversation. A prompt of another kind is replaced.
    pub fn add_message(&mut self, role: &str, content: &str) -> &mut Self {
        let message = json!({"role": role, "content": content});
        match &mut self.prompt {
            Prompt::Messages(messages) => messages.push(message),
            other => *other = Prompt::Messages(vec![message]),
        }
        self
    }

    /// Sets one of the options that `docs/generation.md` lists. `stop`, `stop_token` and `logit_bias` add to a list.
    pub fn set_option(&mut self, key: &str, value: &str) -> Result<&mut Self> {
        let (setting, sampling) = (Setting { key, value }, &mut self.sampling);
        let json = |expected: &str, fits: fn(&Value) -> bool| match serde_json::from_str(value) {
            Ok(json) if fits(&json) => Ok(json),
            Ok(_) => Err(setting.refuse(expected)),
            Err(cause) => Err(error!(InvalidOptionValue, "the option {key:?} is not JSON: {cause}")),
        };
        match key {
            "max_tokens" => self.max_tokens = Some(value.parse().map_err(|_| setting.refuse("a number of tokens"))?),
            "temperature" => sampling.temperature = setting.number(0.0..=f32::MAX, "a number from 0 on")?,
            "top_k" => {
                sampling.top_k = value.parse().map_err(|_| setting.refuse("a number of tokens, or 0 for all"))?
            }
            "top_p" => sampling.top_p = setting.number(0.0..=1.0, "a number from 0 to 1")?,
            "min_p" => sampling.min_p = setting.number(0.0..=1.0, "a number from 0 to 1")?,
            "repetition_penalty" => sampling.repetition_penalty = setting.number(1e-6..=1e6, "a positive number")?,
            "logit_bias" => {
                let pair = value.split_once('=').and_then(|(id, bias)| id.parse().ok().zip(bias.parse().ok()));
                sampling
                    .logit_bias
                    .push(pair.filter(|&(_, bias)| bias < f32::INFINITY).ok_or_else(|| setting.refuse("ID=NUMBER"))?);
            }
            "seed" => sampling.seed = Some(value.parse::<i128>().map_err(|_| setting.refuse("an integer"))? as u64),
            "stop" if value.is_empty() => return Err(setting.refuse("a text that is not empty")),
            "stop" => self.stops.push(value.into()),
            "stop_token" => self.stop_tokens.push(value.parse().map_err(|_| setting.refuse("a token's id"))?),
            "ignore_eos" => self.ignore_eos = setting.flag()?,
            "draft_tokens" => self.draft_tokens = setting.up_to(MAX_DRAFT_TOKENS)?,
            "logprobs" => self.logprobs = setting.flag()?,
            "timeout" => {
                let seconds = setting.number(0.0..=1e9, "a number of seconds, or 0 for none")?;
                self.timeout = (seconds > 0.0).then(|| Duration::from_secs_f32(seconds));
            }
            "literal_special_tokens" => self.literal_special_tokens = setting.flag()?,
            "json_schema" => {
                self.grammar =
                    Some(Grammar::JsonSchema(json("a JSON object", |json| json.is_object() || json.is_boolean())?))
            }
            "regex" => self.grammar = Some(Grammar::Regex(value.into())),
            "grammar" => self.grammar = Some(Grammar::Lark(value.into())),
            "tools" => _ = self.variables.insert(key.into(), json("a JSON list", Value::is_array)?),
            "add_generation_prompt" => _ = self.variables.insert(key.into(), setting.flag()?.into()),
            "template_variables" => {
                self.variables.extend(json("a JSON object", Value::is_object)?.as_object().cloned().unwrap_or_default())
            }
            _ => return Err(setting.unknown(KEYS)),
        }
        Ok(self)
    }
}
