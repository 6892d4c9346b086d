//! The files of a model's folder, with its chat template, and the schemas of requests.

use std::sync::OnceLock;
use std::time::UNIX_EPOCH;

use cameo::{EmbedderBuilder, GeneratorBuilder, RerankerBuilder};
use serde_json::{Map, Value};

use super::{Chance, FOLDER, Target, json};

/// An input is a JSON object of files by name. Its `task` names the folder of `tests/folders` that has the others, and its
/// `request` has options.
pub static TARGET: Target = Target { name: "folders", bytewise_percent: 30, check, mutate, seeds: OnceLock::new() };

const FILES: [&str; 12] = [
    "config.json",
    "genai_config.json",
    "generation_config.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.json",
    "chat_template.jinja",
    "modules.json",
    "1_Pooling/config.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "tokenizer.json",
];

fn mutate(input: &[u8], chance: &mut Chance) -> Vec<u8> {
    let donor = serde_json::from_slice(chance.one_of(TARGET.seeds()).as_slice()).unwrap_or_default();
    let mut files = serde_json::from_slice::<Value>(input).unwrap_or_default();
    json::mutate(&mut files, &donor, chance);
    files.to_string().into()
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

fn check(input: &[u8]) {
    let Ok(files) = serde_json::from_slice::<Map<String, Value>>(input) else { return };
    let Some(task) =
        ["chat", "embedder", "reranker"].into_iter().find(|&task| files.get("task").is_some_and(|own| own == task))
    else {
        return;
    };
    let (folder, original) = (FOLDER.join("folder"), std::path::Path::new("tests/folders").join(task));
    _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(folder.join("1_Pooling")).unwrap();
    ["model.onnx", "tokenizer.json"]
        .into_iter()
        .for_each(|name| _ = std::fs::copy(original.join(name), folder.join(name)).unwrap());
    // Loading a model that was only just written waits for a tick of the file system's clock.
    std::fs::File::options().write(true).open(folder.join("model.onnx")).unwrap().set_modified(UNIX_EPOCH).unwrap();
    for (name, contents) in FILES.into_iter().filter_map(|name| Some((name, files.get(name)?))) {
        std::fs::write(folder.join(name), text(contents)).unwrap();
    }
    let (texts, options) =
        (["", "cat", "dog cat sleeps, and a dog sleeps too"], files.get("request").and_then(Value::as_object));
    let run = || -> cameo::Result<()> {
        if task == "embedder" {
            let embedder = EmbedderBuilder::default()
                .set_option("threads", "1")?
                .set_option("overflow", "windows")?
                .build(&folder)?;
            assert_eq!(embedder.embed(&texts)?.values.dims(), [texts.len(), embedder.width()]);
        } else if task == "reranker" {
            let reranker = RerankerBuilder::default().set_option("threads", "1")?.build(&folder)?;
            assert_eq!(reranker.score("cat", &texts)?.values.dims(), [texts.len()]);
        } else {
            let generator = GeneratorBuilder::default().set_option("threads", "1")?.build(&folder)?;
            let mut request = generator.request();
            options
                .into_iter()
                .flatten()
                .try_for_each(|(key, value)| request.set_option(key, &text(value)).map(drop))?;
            request.add_message("system", texts[1]).add_message("user", texts[2]).set_option("max_tokens", "12")?;
            assert!(generator.generate(&request)?.collect::<cameo::Result<Vec<_>>>()?.len() <= 12);
        }
        Ok(())
    };
    _ = run();
}
