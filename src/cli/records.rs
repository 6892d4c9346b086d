//! Takes lines or JSON Lines through an embedder or a reranker a chunk at a time, so that memory stays constant.

use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Map, Value};

use super::Result;
use super::lines::Lines;
use super::results::Results;
use crate::TextResults;

const CHUNK_LINES: usize = 2048;

#[derive(clap::Args)]
pub struct Records {
    /// A text on each line, or JSON Lines if it ends in .jsonl; without it, standard input
    file: Option<PathBuf>,
    /// Read JSON Lines, with the text under this key [default for .jsonl: text]
    #[arg(long, value_name = "KEY")]
    field: Option<String>,
    /// A .npy or .jsonl file to write; without it, JSON Lines go to standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub struct Record {
    line: u64,
    text: String,
    /// What is written with its result: the input's own object, or the text and its line.
    pub fields: Map<String, Value>,
}

impl Records {
    pub fn output(&self) -> Option<&Path> {
        self.output.as_deref()
    }

    /// `None` for a blank line of JSON Lines.
    fn parse(&self, line: u64, text: String) -> Result<Option<Record>> {
        let is_json = self
            .file
            .as_ref()
            .and_then(|path| path.extension())
            .is_some_and(|end| ["jsonl", "ndjson"].iter().any(|own| end.eq_ignore_ascii_case(own)));
        let Some(key) = self.field.as_deref().or(is_json.then_some("text")) else {
            return Ok(Some(Record {
                line,
                fields: Map::from_iter([("line".into(), line.into()), ("text".into(), text.clone().into())]),
                text,
            }));
        };
        if text.trim().is_empty() {
            return Ok(None);
        }
        let fields: Map<String, Value> =
            serde_json::from_str(&text).map_err(|cause| format!("it is not a JSON object: {cause}"))?;
        let text = fields
            .get(key)
            .and_then(Value::as_str)
            .ok_or_else(|| format!("it has no string {key:?}; --field names the key"))?;
        Ok(Some(Record { line, text: text.into(), fields }))
    }

    /// `run` gives `width` values for each text.
    pub fn process(
        &self,
        mut results: Results,
        width: usize,
        run: impl Fn(&[&str]) -> crate::Result<TextResults>,
    ) -> Result<()> {
        let mut lines = Lines::open(self.file.as_deref())?;
        let style = if lines.len.is_some() {
            "{wide_bar} {percent}%, {msg} texts, {eta} left"
        } else {
            "{spinner} {msg} texts"
        };
        let progress = ProgressBar::new(lines.len.unwrap_or(0)).with_style(ProgressStyle::with_template(style)?);
        let (mut count, mut cut_count, mut first_cut, mut chunk, mut is_at_end) = (0, 0, None, Vec::new(), false);
        while !is_at_end {
            let line = lines.next()?;
            is_at_end = line.is_none();
            chunk.extend(
                line.map_or(Ok(None), |line| self.parse(lines.number, line))
                    .map_err(|cause| lines.error(lines.number, cause))?,
            );
            if lines.has_next_ready() && chunk.len() < CHUNK_LINES {
                continue;
            }
            // The library's error counts texts of the chunk, and the user needs the line.
            let failing = || chunk.iter().find_map(|record: &Record| Some((record.line, run(&[&record.text]).err()?)));
            let found =
                run(&Vec::from_iter(chunk.iter().map(|record| &*record.text))).map_err(|error| match failing() {
                    Some((line, error)) => lines.error(line, error.to_string().trim_start_matches("text 0: ")),
                    None => error.into(),
                })?;
            count += chunk.len();
            let values = found.values.as_slice::<f32>()?.chunks(width).zip(found.truncated_counts);
            progress.suspend(|| {
                for (record, (values, truncated)) in chunk.drain(..).zip(values) {
                    (cut_count, first_cut) =
                        (cut_count + usize::from(truncated > 0), first_cut.or((truncated > 0).then_some(record.line)));
                    results.push(record.fields, values, truncated)?;
                }
                results.flush()
            })?;
            progress.set_message(count.to_string());
            progress.set_position(lines.bytes_read);
        }
        progress.finish_and_clear();
        if let Some(line) = first_cut {
            eprintln!(
                "cameo: {cut_count} of {count} texts were too long and were cut, the first on line {line}; --option overflow=windows takes them whole"
            );
        }
        results.finish()
    }
}
