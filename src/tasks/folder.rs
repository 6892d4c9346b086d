//! A model's folder, as Hugging Face, Optimum, transformers.js and ONNX Runtime GenAI lay it out.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::error::{Error, Reason, Result, ensure, error, list_names};
use crate::limits::MAX_CONFIG_BYTES;
use crate::tensor::check_headroom;
use crate::text::Tokenizer;

/// Where a folder has several models, the first of these is taken. The others lose quality, or are parts of a model.
const PLAIN_MODELS: [&str; 3] = ["model.onnx", "decoder_model_merged.onnx", "decoder_model.onnx"];
const TOKENIZERS: [&str; 4] = ["tokenizer.json", "tokenizer.model", "spiece.model", "sentencepiece.bpe.model"];
/// Parsed JSON takes up to this many times the size of its text.
const JSON_MEMORY_FACTOR: usize = 40;

#[derive(Clone)]
pub struct Folder {
    root: PathBuf,
    /// The model, if the caller named it.
    model: Option<PathBuf>,
}

/// A JSON file of a folder. One that is absent has no keys.
pub struct Config {
    path: PathBuf,
    value: Value,
}

impl Folder {
    /// `path` is the folder, or an ONNX file in it or in its subfolder `onnx`.
    pub fn open(path: &Path) -> Result<Folder> {
        if path.metadata().map_err(|error| Error::from_io(&error).in_file(path))?.is_dir() {
            return Ok(Folder { root: path.into(), model: None });
        }
        let parent = path.parent().unwrap_or(Path::new(""));
        let has_tokenizer = TOKENIZERS.iter().any(|name| parent.join(name).exists());
        let root = parent.parent().filter(|_| parent.ends_with("onnx") && !has_tokenizer).unwrap_or(parent);
        Ok(Folder { root: root.into(), model: Some(path.into()) })
    }

    /// The error for a file or a key that the folder lacks.
    pub fn lacks(&self, reason: Reason, what: impl std::fmt::Display) -> Error {
        Error::new(reason, format_args!("the folder has no {what}")).in_file(&self.root)
    }

    /// The path of a file that another one names. It must lie within the folder.
    pub fn path_of(&self, name: &str) -> Result<PathBuf> {
        let is_within = Path::new(name).components().all(|part| matches!(part, std::path::Component::Normal(_)));
        ensure!(is_within, InvalidFolder, "{name:?} is not a path within the model's folder");
        Ok(self.root.join(name))
    }

    /// The size of a decoder's heads, which some ONNX files leave free.
    pub fn head_size(&self) -> Result<Option<usize>> {
        let (genai, config) = (self.config("genai_config.json")?, self.config("config.json")?);
        first_count(&[(&genai, "/model/decoder/head_size"), (&config, "/head_dim")])
    }

    pub fn model_path(&self) -> Result<PathBuf> {
        if let Some(path) = &self.model {
            return Ok(path.clone());
        }
        if let Some(name) = self.config("genai_config.json")?.string("/model/decoder/filename")? {
            return self.path_of(name);
        }
        let entries =
            [self.root.clone(), self.root.join("onnx")].into_iter().flat_map(std::fs::read_dir).flatten().flatten();
        let mut models = Vec::from_iter(
            entries.map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|end| end == "onnx")),
        );
        models.sort();
        match (PLAIN_MODELS.iter().find_map(|name| models.iter().find(|path| path.ends_with(name))), &models[..]) {
            (Some(path), _) | (None, [path]) => Ok(path.clone()),
            (None, []) => Err(self.lacks(Reason::FileNotFound, "ONNX file, such as model.onnx or onnx/model.onnx")),
            (None, _) => {
                let names = list_names(models.iter().filter_map(|path| path.file_name()?.to_str()));
                Err(self.lacks(
                    Reason::FileNotFound,
                    format_args!("model.onnx; in place of the folder, give the path of one of {names}"),
                ))
            }
        }
    }

    /// It neither truncates nor pads, and takes texts as plain text.
    pub fn tokenizer(&self) -> Result<Tokenizer> {
        let path = TOKENIZERS.iter().map(|name| self.root.join(name)).find(|path| path.exists());
        Ok(Tokenizer::open(path.ok_or_else(|| self.lacks(Reason::FileNotFound, "tokenizer.json"))?)?.for_plain_text())
    }

    /// `None` if there is no such file.
    pub fn text(&self, name: &str) -> Result<Option<String>> {
        let path = self.path_of(name)?;
        let read = || {
            let metadata = path.metadata().map_err(|error| Error::from_io(&error))?;
            ensure!(metadata.is_file(), InvalidFolder, "it is not a regular file");
            ensure!(metadata.len() <= MAX_CONFIG_BYTES, LimitExceeded, "it has over {MAX_CONFIG_BYTES} bytes");
            check_headroom(JSON_MEMORY_FACTOR * metadata.len() as usize)?;
            let bytes = std::fs::read(&path).map_err(|error| Error::from_io(&error))?;
            let text = str::from_utf8(&bytes).map_err(|cause| error!(InvalidFolder, "it is not UTF-8: {cause}"))?;
            Ok(text.trim_start_matches('\u{feff}').to_string())
        };
        match read() {
            Err::<_, Error>(error) if error.reason() == Reason::FileNotFound => Ok(None),
            text => text.map(Some).map_err(|error| error.in_file(&path)),
        }
    }

    pub fn config(&self, name: &str) -> Result<Config> {
        let path = self.path_of(name)?;
        let value = self.text(name)?.map_or(Ok(Value::Null), |text| serde_json::from_str(&finite_json(&text)));
        Ok(Config {
            value: value.map_err(|cause| error!(InvalidFolder, "it is not JSON: {cause}").in_file(&path))?,
            path,
        })
    }
}

/// Python writes `Infinity` and `NaN`, which JSON lacks. They become `null`.
fn finite_json(text: &str) -> String {
    let (mut finite, mut rest, mut is_quoted) = (String::new(), text, false);
    while let Some(first) = rest.chars().next() {
        let word = ["-Infinity", "Infinity", "NaN"].into_iter().find(|word| !is_quoted && rest.starts_with(word));
        let escaped = rest.strip_prefix('\\').and_then(|after| after.chars().next()).map_or(0, char::len_utf8);
        let (taken, after) = rest.split_at(word.map_or(first.len_utf8() + escaped, str::len));
        finite += if word.is_some() { "null" } else { taken };
        (rest, is_quoted) = (after, is_quoted != (first == '"'));
    }
    finite
}

/// The first of these keys that has a value.
pub fn first_count(places: &[(&Config, &str)]) -> Result<Option<usize>> {
    places.iter().find_map(|(config, key)| config.count(key).transpose()).transpose()
}

impl Config {
    /// The value at a JSON pointer, such as `/model/vocab_size`, unless it is null.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.value.pointer(key).filter(|value| !value.is_null())
    }

    /// The error for a value that is not `expected`.
    pub fn refuse(&self, key: &str, expected: &str) -> Error {
        error!(InvalidFolder, "{:?} must be {expected}", key.trim_start_matches('/')).in_file(&self.path)
    }

    fn typed<'a, T>(
        &'a self,
        key: &str,
        expected: &str,
        convert: impl Fn(&'a Value) -> Option<T>,
    ) -> Result<Option<T>> {
        self.get(key).map(|value| convert(value).ok_or_else(|| self.refuse(key, expected))).transpose()
    }

    /// Numbers past the range, with which `transformers` says that there is no limit, saturate.
    pub fn count(&self, key: &str) -> Result<Option<usize>> {
        self.typed(key, "a number from 0 on", |value| {
            value.as_f64().filter(|&count| count >= 0.0).map(|count| count as usize)
        })
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.typed(key, "true or false", Value::as_bool)
    }

    pub fn string(&self, key: &str) -> Result<Option<&str>> {
        self.typed(key, "a string", Value::as_str)
    }

    /// A special token, which is a string or an object with its `content`.
    pub fn token(&self, key: &str) -> Result<Option<&str>> {
        self.typed(key, "a token", |value| value.get("content").unwrap_or(value).as_str())
    }

    /// One id or a list of them. Negative ones stand for none.
    pub fn ids(&self, key: &str) -> Result<Vec<u32>> {
        let list = |value: &Value| {
            value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().map(Value::as_i64).collect()
        };
        let ids: Vec<i64> = self.typed(key, "an id or a list of ids", list)?.unwrap_or_default();
        Ok(ids.into_iter().filter_map(|id| id.try_into().ok()).collect())
    }
}
