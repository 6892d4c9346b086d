//! A model's folder, where a command takes one in place of an ONNX file.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Result;
use crate::model::language::cache_name;
use crate::tasks::Folder;
use crate::{Embedder, Generator, ModelData, Port, Reranker};

/// `path` itself, unless it is a folder.
pub fn model_in(path: &Path) -> Result<PathBuf> {
    Ok(if path.is_dir() { Folder::open(path)?.model_path()? } else { path.into() })
}

/// Appends what the folder is for, and returns the same as JSON. It is loaded, since only that finds every problem.
pub fn describe(path: &Path, data: &ModelData, text: &mut String) -> Result<Value> {
    let logits = data.outputs().iter().find(|port| port.name == "logits");
    let is_per_token = |port: &Port| port.dims.as_ref().is_some_and(|dims| dims.len() == 3);
    let has_cache = data.inputs().iter().any(|port| cache_name(&port.name, "past").is_some());
    let (task, facts) = match logits {
        Some(logits) if has_cache || is_per_token(logits) => {
            ("generate", Generator::open(path).map(|own| of_generator(&own)))
        }
        Some(_) => ("rerank", Reranker::open(path).map(|own| json!({"max_length": own.max_length()}))),
        None => {
            ("embed", Embedder::open(path).map(|own| json!({"max_length": own.max_length(), "width": own.width()})))
        }
    };
    let mut json = facts.unwrap_or_else(|error| json!({"problem": error.message()}));
    json["model"] = model_in(path)?.display().to_string().into();
    if let Ok(tokenizer) = Folder::open(path)?.tokenizer() {
        json["vocabulary"] = tokenizer.piece_count().into();
    }
    writeln!(text, "folder, for `cameo {task}`:")?;
    for (key, value) in json.as_object().into_iter().flatten() {
        writeln!(
            text,
            "  {}: {}",
            key.replace('_', " "),
            value.as_str().map_or_else(|| value.to_string(), String::from)
        )?;
    }
    json["task"] = task.into();
    Ok(json)
}

fn of_generator(generator: &Generator) -> Value {
    let mut request = generator.request();
    request.add_message("user", "Hello");
    let chat = generator.encode(&request).map_or_else(|error| error.message().to_string(), |_| "usable".into());
    json!({"context_length": generator.context_length(), "chat": chat})
}
