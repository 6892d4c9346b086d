//! `cameo tokenize`: encodes or decodes lines of standard input.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::PathBuf;

use crate::Tokenizer;
use serde_json::json;

use super::setting::Setting;
use super::{Result, texts};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Print the token ids of each line of standard input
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
    /// Prints one output line for each input line as it goes, so that it works in an interactive pipe.
    pub fn execute(self, as_json: bool) -> Result<()> {
        let tokenizer = texts::open(&self.file, &self.options)?;
        match self.process_lines(&tokenizer, as_json) {
            Err(error) if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) => Ok(()),
            outcome => outcome,
        }
    }

    fn process_lines(&self, tokenizer: &Tokenizer, as_json: bool) -> Result<()> {
        let mut input = BufReader::new(io::stdin().lock());
        let mut output = BufWriter::new(io::stdout().lock());
        let mut bytes = Vec::new();
        for number in 1u64.. {
            // Flush before a read that may block.
            if !input.buffer().contains(&b'\n') {
                output.flush()?;
            }
            bytes.clear();
            input.read_until(b'\n', &mut bytes)?;
            let line = if number == 1 { strip_byte_order_mark(&bytes)? } else { &bytes };
            if line.is_empty() {
                break;
            }
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            let convert = if self.decode { decode } else { encode };
            convert(tokenizer, line.strip_suffix(b"\r").unwrap_or(line), as_json, &mut output).map_err(|cause| {
                if cause.is::<io::Error>() { cause } else { format!("line {number}: {cause}").into() }
            })?;
        }
        Ok(output.flush()?)
    }
}

fn strip_byte_order_mark(first_line: &[u8]) -> Result<&[u8]> {
    match first_line {
        [0xff, 0xfe, 1..0x80, 0, _, 0, ..] | [0xfe, 0xff, 0, 1..0x80, 0, ..] => {
            Err("the input is UTF-16; save it as UTF-8".into())
        }
        _ => Ok(first_line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(first_line)),
    }
}

/// Writes token by token, because a tokenizer file may pad each line to millions of tokens.
fn encode(tokenizer: &Tokenizer, line: &[u8], as_json: bool, output: &mut impl Write) -> Result<()> {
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

fn decode(tokenizer: &Tokenizer, line: &[u8], as_json: bool, output: &mut impl Write) -> Result<()> {
    let id = |word: &str| word.parse().map_err(|_| format!("{word:?} is not an id").into());
    let ids = String::from_utf8_lossy(line).split_whitespace().map(id).collect::<Result<Vec<i64>>>()?;
    let text = tokenizer.decode(&ids)?;
    Ok(writeln!(output, "{}", if as_json { json!({"text": text}).to_string() } else { text })?)
}
