//! Converts `--text` arguments to inputs, either tokenized or as a string tensor.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::{DType, Port, Tensor, Text, Tokenizer};

use super::Result;
use super::setting::Setting;

#[derive(clap::Args)]
pub struct Texts {
    /// A text to tokenize, or without --tokenizer to pass to the model's string input; repeat it for a batch
    #[arg(long = "text", value_name = "TEXT", allow_hyphen_values = true)]
    texts: Vec<OsString>,
    /// The second text of a pair; give one for each --text
    #[arg(long = "pair", value_name = "TEXT", allow_hyphen_values = true, requires = "tokenizer")]
    seconds: Vec<OsString>,
    /// The tokenizer.json or SentencePiece .model that turns the texts into input_ids and their mask
    #[arg(long, value_name = "FILE", requires = "texts")]
    tokenizer: Option<PathBuf>,
    /// An option of the tokenizer, such as max_length=128; may be repeated
    #[arg(long = "tokenizer-option", value_name = "KEY=VALUE", requires = "tokenizer")]
    tokenizer_options: Vec<Setting>,
}

pub fn open(path: &Path, options: &[Setting]) -> Result<Tokenizer> {
    let mut tokenizer = Tokenizer::open(path)?;
    for Setting { key, value } in options {
        tokenizer.set_option(key, value)?;
    }
    Ok(tokenizer)
}

impl Texts {
    pub fn inputs_for(&self, ports: &[Port]) -> Result<Vec<(String, Tensor)>> {
        let Some(path) = &self.tokenizer else {
            return if self.texts.is_empty() { Ok(Vec::new()) } else { Ok(vec![self.strings_for(ports)?]) };
        };
        if !self.seconds.is_empty() && self.seconds.len() != self.texts.len() {
            return Err(format!("there are {} of --pair for {} of --text", self.seconds.len(), self.texts.len()).into());
        }
        let second = |row: usize| self.seconds.get(row).map(|text| text.as_encoded_bytes());
        let rows = self.texts.iter().enumerate().map(|(row, text)| (text.as_encoded_bytes(), second(row)));
        Ok(open(path, &self.tokenizer_options)?.encode_batch(rows)?.inputs_for(ports)?)
    }

    /// Puts the texts along the first axis of the model's first string input.
    fn strings_for(&self, ports: &[Port]) -> Result<(String, Tensor)> {
        let port = ports.iter().find(|port| port.ty == Some(DType::String.into()));
        let port = port.ok_or("the model has no input of strings, so --text needs --tokenizer")?;
        let rank = port.dims.as_ref().map_or(1, Vec::len).max(usize::from(self.texts.len() > 1));
        let dims: Vec<_> = (0..rank).map(|axis| if axis == 0 { self.texts.len() } else { 1 }).collect();
        let strings: Vec<Text> = self.texts.iter().map(|text| text.as_encoded_bytes().into()).collect();
        Ok((port.name.clone(), Tensor::from_slice(&dims, &strings)?))
    }
}
