//! `cameo tokenize`: encodes or decodes lines of text.

use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use crate::Tokenizer;
use serde_json::json;

use super::lines::Lines;
use super::setting::Setting;
use super::{Result, texts};

/// Print the token ids of each line of text
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  cameo tokenize tokenizer.json lines.txt\n  cameo tokenize tokenizer.json --decode --text '7592 2088'"
)]
pub struct Tokenize {
    /// Hugging Face's tokenizer.json, or SentencePiece's .model
    tokenizer: PathBuf,
    /// Text files; without these or --text, standard input
    files: Vec<PathBuf>,
    /// A text to take whole, before the files; may be repeated
    #[arg(long = "text", value_name = "TEXT", allow_hyphen_values = true)]
    texts: Vec<OsString>,
    /// Read lines of ids, and print their text
    #[arg(long)]
    decode: bool,
    /// An option of the tokenizer, such as add_special_tokens=false or max_length=128; may be repeated
    #[arg(long = "option", value_name = "KEY=VALUE")]
    options: Vec<Setting>,
}

impl Tokenize {
    /// Prints one output line for each input line as it goes, so that it works in an interactive pipe.
    pub fn execute(self, as_json: bool) -> Result<()> {
        let (tokenizer, mut output) =
            (texts::open(&self.tokenizer, &self.options)?, BufWriter::new(io::stdout().lock()));
        let convert = if self.decode { decode } else { encode };
        for text in &self.texts {
            convert(&tokenizer, text.to_str().ok_or("--text is not UTF-8")?, as_json, &mut output)?;
        }
        let standard_input = (self.texts.is_empty() && self.files.is_empty()).then_some(None);
        for path in self.files.iter().map(|path| Some(&**path)).chain(standard_input) {
            let mut lines = Lines::open(path)?;
            while let Some(line) = lines.next()? {
                let outcome = convert(&tokenizer, &line, as_json, &mut output);
                outcome
                    .map_err(|cause| if cause.is::<io::Error>() { cause } else { lines.error(lines.number, cause) })?;
                if !lines.has_next_ready() {
                    output.flush()?;
                }
            }
        }
        Ok(output.flush()?)
    }
}

/// Writes token by token, because a tokenizer file may pad each line to millions of tokens.
fn encode(tokenizer: &Tokenizer, line: &str, as_json: bool, output: &mut impl Write) -> Result<()> {
    let encoding = tokenizer.encode(line)?;
    let ids = encoding.tensor("input_ids")?;
    let ids = ids.as_slice::<i64>()?;
    if !as_json {
        write_list(output, ids, " ")?;
        return Ok(writeln!(output)?);
    }
    let offsets = encoding.tensor("offsets")?;
    let offsets = offsets.as_slice::<i64>()?.as_chunks::<2>().0;
    write!(output, r#"{{"ids":["#)?;
    write_list(output, ids, ",")?;
    write!(output, r#"],"offsets":["#)?;
    write_list(output, offsets.iter().map(|span| json!(span)), ",")?;
    write!(output, r#"],"pieces":["#)?;
    write_list(output, ids.iter().map(|&id| json!(tokenizer.piece(id).ok())), ",")?;
    Ok(writeln!(output, r#"],"truncated":{}}}"#, encoding.truncated_counts()[0])?)
}

fn write_list(output: &mut impl Write, items: impl IntoIterator<Item: Display>, separator: &str) -> io::Result<()> {
    let mut items = items.into_iter();
    items.next().map_or(Ok(()), |first| write!(output, "{first}"))?;
    items.try_for_each(|item| write!(output, "{separator}{item}"))
}

fn decode(tokenizer: &Tokenizer, line: &str, as_json: bool, output: &mut impl Write) -> Result<()> {
    let id = |word: &str| word.parse().map_err(|_| format!("{word:?} is not an id").into());
    let ids = line.split_whitespace().map(id).collect::<Result<Vec<i64>>>()?;
    let text = tokenizer.decode(&ids)?;
    Ok(writeln!(output, "{}", if as_json { json!({"text": text}).to_string() } else { text })?)
}
