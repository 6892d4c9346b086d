//! `cameo tokenize`.

use std::fmt::Write as _;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::PathBuf;

use cameo::Tokenizer;
use serde_json::json;

use crate::setting::Setting;
use crate::{Result, texts};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Print the ids of each line of the standard input
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  cameo tokenize tokenizer.json < lines.txt\n  echo 7592 2088 | cameo tokenize tokenizer.json --decode"
)]
pub struct Tokenize {
    /// Hugging Face's tokenizer.json, or SentencePiece's .model
    file: PathBuf,
    /// Read lines of ids, and print their text
    #[arg(long)]
    decode: bool,
    /// An option of the tokenizer, such as add_special_tokens=false or max_length=128; may be repeated
    #[arg(long = "option", value_name = "KEY=VALUE")]
    options: Vec<Setting>,
}

impl Tokenize {
    /// Prints as it reads, a line for a line, so that it can serve a pipe.
    pub fn execute(self, as_json: bool) -> Result<()> {
        let tokenizer = texts::open(&self.file, &self.options)?;
        match self.filter(&tokenizer, as_json) {
            Err(fault) if fault.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) => Ok(()),
            outcome => outcome,
        }
    }

    fn filter(&self, tokenizer: &Tokenizer, as_json: bool) -> Result<()> {
        let (mut input, mut output) = (BufReader::new(io::stdin().lock()), BufWriter::new(io::stdout().lock()));
        let mut bytes = Vec::new();
        for number in 1u64.. {
            if !input.buffer().contains(&b'\n') {
                output.flush()?;
            }
            bytes.clear();
            input.read_until(b'\n', &mut bytes)?;
            let line = if number == 1 { without_mark(&bytes)? } else { &bytes };
            if line.is_empty() {
                break;
            }
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            let answer = if self.decode { decode } else { encode };
            let answer = answer(tokenizer, line.strip_suffix(b"\r").unwrap_or(line), as_json);
            writeln!(output, "{}", answer.map_err(|cause| format!("line {number}: {cause}"))?)?;
        }
        Ok(output.flush()?)
    }
}

fn without_mark(first_line: &[u8]) -> Result<&[u8]> {
    match first_line {
        [0xff, 0xfe, 1..0x80, 0, _, 0, ..] | [0xfe, 0xff, 0, 1..0x80, 0, ..] => {
            Err("the input is UTF-16; save it as UTF-8".into())
        }
        _ => Ok(first_line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(first_line)),
    }
}

fn encode(tokenizer: &Tokenizer, line: &[u8], as_json: bool) -> Result<String> {
    let encoding = tokenizer.encode(line)?;
    let ids = encoding.tensor("input_ids")?;
    let ids = ids.as_slice::<i64>()?;
    if !as_json {
        let mut words = String::new();
        ids.iter().try_for_each(|id| write!(words, "{id} "))?;
        words.pop();
        return Ok(words);
    }
    let pieces: Vec<_> = ids.iter().map(|&id| tokenizer.piece(id).ok()).collect();
    let offsets = encoding.tensor("offsets")?;
    Ok(json!({"ids": ids, "pieces": pieces, "offsets": offsets.as_slice::<i64>()?.as_chunks::<2>().0}).to_string())
}

fn decode(tokenizer: &Tokenizer, line: &[u8], as_json: bool) -> Result<String> {
    let id = |word: &str| word.parse().map_err(|_| format!("{word:?} is not an id").into());
    let ids = String::from_utf8_lossy(line).split_whitespace().map(id).collect::<Result<Vec<i64>>>()?;
    let text = tokenizer.decode(&ids)?;
    Ok(if as_json { json!({"text": text}).to_string() } else { text })
}
