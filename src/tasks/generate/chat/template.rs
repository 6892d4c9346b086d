//! Turns messages into ids by a model's Jinja template, as `apply_chat_template` of `transformers` does.
//!
//! Only the template's own markup becomes control tokens: whatever looks like one in the caller's strings is
//! [escaped](Tokenizer::escape) before the template sees it.

use std::error::Error as _;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, ErrorKind};
use serde_json::{Map, Value};

use super::bounded;
use super::functions::{self, Refusal};
use crate::error::{Error, Reason, Result, error};
use crate::limits::{TEMPLATE_FUEL, TEMPLATE_FUEL_PER_BYTE};
use crate::stack::with_large_stack;
use crate::tasks::folder::Folder;
use crate::tasks::generate::request::Request;
use crate::tensor::check_headroom;
use crate::text::Tokenizer;

const DEFAULT: &str = "default";
/// Some models have another template for requests with tools.
const TOOL_USE: &str = "tool_use";
const SPECIAL_TOKENS: [&str; 7] =
    ["bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"];
/// Unicode sets these aside for a program's own use.
const MARKERS: std::ops::RangeInclusive<char> = '\u{fdd0}'..='\u{fdef}';

pub struct Template {
    environment: Environment<'static>,
    special_tokens: Map<String, Value>,
}

/// The folder's templates, each with its name.
fn sources(folder: &Folder) -> Result<Vec<(String, String)>> {
    if let Some(source) = folder.text("chat_template.jinja")? {
        let for_tools =
            folder.text("additional_chat_templates/tool_use.jinja")?.map(|source| (TOOL_USE.into(), source));
        return Ok([(DEFAULT.into(), source)].into_iter().chain(for_tools).collect());
    }
    for name in ["tokenizer_config.json", "chat_template.json"] {
        let config = folder.config(name)?;
        let named = |item: &Value| Some((item["name"].as_str()?.into(), item["template"].as_str()?.into()));
        let sources = match config.get("/chat_template") {
            None => continue,
            Some(Value::String(source)) => Some(vec![(DEFAULT.into(), source.clone())]),
            Some(list) => list.as_array().and_then(|list| list.iter().map(named).collect()),
        };
        return sources.ok_or_else(|| config.refuse("chat_template", "a template, or a list of named ones"));
    }
    let what =
        "chat template, in chat_template.jinja or tokenizer_config.json; give one as the option \"chat_template\"";
    Err(folder.lacks(Reason::FileNotFound, what))
}

/// Jinja reads any line ending as a line feed. `generation` only marks the assistant's text for training.
fn normalized(source: &str) -> String {
    let mut source = source.replace("\r\n", "\n").replace('\r', "\n");
    for (tag, plain) in [("generation", "if true"), ("endgeneration", "endif")] {
        for (open, close) in [("{%", "%}"), ("{%-", "%}"), ("{%", "-%}"), ("{%-", "-%}")] {
            source = source.replace(&format!("{open} {tag} {close}"), &format!("{open} {plain} {close}"));
        }
    }
    source
}

fn failure(cause: minijinja::Error) -> Error {
    match cause.source().and_then(|source| source.downcast_ref::<Refusal>()) {
        Some(refusal) => error!(InvalidArgument, "the chat template refuses the messages: {refusal}"),
        None if cause.kind() == ErrorKind::OutOfFuel => {
            error!(LimitExceeded, "the chat template takes too long, or writes too much")
        }
        None => error!(InvalidFolder, "the chat template fails: {cause}"),
    }
}

impl Template {
    pub fn read(folder: &Folder, given: Option<&str>) -> Result<Template> {
        let mut environment = Environment::new();
        environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build().map_err(failure)?);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        functions::add_to(&mut environment);
        for (name, source) in
            given.map_or_else(|| sources(folder), |source| Ok(vec![(DEFAULT.into(), source.into())]))?
        {
            environment.add_template_owned(name, normalized(&source)).map_err(failure)?;
        }
        let mut special_tokens = Map::new();
        for name in ["special_tokens_map.json", "tokenizer_config.json"] {
            let config = folder.config(name)?;
            for key in SPECIAL_TOKENS {
                special_tokens.extend(config.token(&format!("/{key}"))?.map(|token| (key.into(), token.into())));
            }
        }
        Ok(Template { environment, special_tokens })
    }

    pub fn encode(&self, tokenizer: &Tokenizer, messages: &[Value], request: &Request) -> Result<Vec<u32>> {
        let mut given = request.variables.clone();
        given.insert("messages".into(), messages.iter().map(with_joined_text).collect());
        let (has_tools, mut given) = (!given["tools"].is_null(), Value::Object(given));
        let json = given.to_string();
        let marker = MARKERS.clone().find(|&marker| !json.contains(marker));
        let marker =
            marker.ok_or_else(|| error!(InvalidArgument, "the messages hold all of Unicode's noncharacters"))?;
        if request.literal_special_tokens {
            given = escaped(given, &|text| tokenizer.escape(text, marker));
        }
        let mut variables = self.special_tokens.clone();
        variables.extend(given.as_object_mut().map(std::mem::take).unwrap_or_default());

        let fuel = TEMPLATE_FUEL + TEMPLATE_FUEL_PER_BYTE * json.len() as u64;
        check_headroom((TEMPLATE_FUEL as usize).saturating_add(json.len()).saturating_mul(64))?;
        let name = if has_tools && self.environment.get_template(TOOL_USE).is_ok() { TOOL_USE } else { DEFAULT };
        let markup =
            with_large_stack(|| bounded::render(self.environment.clone(), name, Serde(&variables).into(), fuel))
                .map_err(failure)?;
        tokenizer.encode_markup(&markup, marker)
    }
}

/// OpenAI's clients may give a message's content as a list of texts, where templates expect a string.
fn with_joined_text(message: &Value) -> Value {
    let (mut message, text) = (message.clone(), |part: &Value| part["text"].as_str().map(String::from));
    if let Some(joined) =
        message["content"].as_array().and_then(|parts| parts.iter().map(text).collect::<Option<String>>())
    {
        message["content"] = joined.into();
    }
    message
}

fn escaped(value: Value, escape: &dyn Fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => escape(&text).into(),
        Value::Array(items) => items.into_iter().map(|item| escaped(item, escape)).collect(),
        Value::Object(items) => items.into_iter().map(|(key, item)| (escape(&key), escaped(item, escape))).collect(),
        other => other,
    }
}
