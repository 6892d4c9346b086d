//! A batch of encoded texts: truncation, post-processing, padding, and the tensors that a model takes.

use std::ops::Range;

use super::memory::MemoryTracker;
use super::models::Token;
use super::normalized::Offsets;
use super::options::{Options, Side, Truncation};
use super::pipeline::{BatchTokenizer, Pipeline};
use super::post_processor::{PostProcessor, Template, TemplatePiece, TrimOffsets, apply_options};
use crate::error::{Error, Reason, Result, ensure, error, list_names};
use crate::graph::Port;
use crate::model::Model;
use crate::tensor::{Budget, DType, Tensor, Type};

/// A token at one position of a row.
#[derive(Clone, Copy)]
struct Entry {
    token: Token,
    type_id: u32,
    /// Which text of the row the token comes from; -1 for padding and for the template's special tokens.
    sequence_id: i8,
}

impl Entry {
    fn special(id: u32, type_id: u32) -> Entry {
        Entry { token: Token { id, offsets: Offsets::default() }, type_id, sequence_id: -1 }
    }
}

/// A batch of encoded texts, padded to one length.
pub struct Encoding {
    /// The tokens of all rows, without padding.
    entries: Vec<Entry>,
    /// The range of each row in `entries`.
    rows: Vec<Range<usize>>,
    truncated_counts: Vec<usize>,
    padded_len: usize,
    padding: Entry,
    padding_side: Side,
    memory: MemoryTracker,
}

const TENSORS: [&str; 5] = ["input_ids", "attention_mask", "token_type_ids", "sequence_ids", "offsets"];

/// The input names that models use for each of the first three [`TENSORS`].
const INPUT_NAMES: [&[&str]; 3] =
    [&["input_ids"], &["attention_mask", "input_mask"], &["token_type_ids", "segment_ids"]];

impl Encoding {
    pub(super) fn new(
        pipeline: &Pipeline,
        options: &Options,
        rows: &mut dyn Iterator<Item = (&[u8], Option<&[u8]>)>,
    ) -> Result<Encoding> {
        let padding = Entry::special(options.pad_token, options.pad_type_id);
        let mut encoding = Encoding {
            entries: Vec::new(),
            rows: Vec::new(),
            truncated_counts: Vec::new(),
            padded_len: 0,
            padding,
            padding_side: options.padding_side,
            memory: MemoryTracker::default(),
        };
        let PostProcessor { single, pair, trim } = &pipeline.post_processor;
        let [single, pair] = [single, pair].map(|template| apply_options(template, options));
        let mut tokenizer = BatchTokenizer::new(pipeline, options.literal_special_tokens);
        let mut tokens = [Vec::new(), Vec::new()];
        for (row, (first, second)) in rows.enumerate() {
            let in_row = |error: Error| error.context(format_args!("text {row}"));
            let template = if second.is_some() { &pair } else { &single };
            let texts = [first, second.unwrap_or_default()];
            for (text, tokens) in texts.iter().zip(&mut tokens) {
                tokenizer.tokenize(text, tokens).map_err(in_row)?;
            }

            let specials = template.iter().filter(|(piece, _)| matches!(piece, TemplatePiece::SpecialToken(_))).count();
            let lengths = [tokens[0].len(), tokens[1].len()];
            let kept = truncated_lengths(lengths, specials, options).map_err(in_row)?;
            let kept_tokens =
                [0, 1].map(|sequence| truncate(&tokens[sequence], kept[sequence], options.truncation_side));

            encoding.push_row(template, texts, kept_tokens, *trim)?;
            encoding.memory.push(&mut encoding.truncated_counts, lengths[0] + lengths[1] - kept[0] - kept[1])?;
        }
        let longest = encoding.rows.iter().map(Range::len).max().unwrap_or(0);
        encoding.padded_len = longest.max(options.pad_to).next_multiple_of(options.pad_to_multiple_of.max(1));
        Ok(encoding)
    }

    /// Appends a row, by filling `template` with the tokens of the two texts.
    fn push_row(
        &mut self,
        template: &Template,
        texts: [&[u8]; 2],
        tokens: [&[Token]; 2],
        trim: Option<TrimOffsets>,
    ) -> Result<()> {
        let start = self.entries.len();
        for &(piece, type_id) in template {
            match piece {
                TemplatePiece::SpecialToken(id) => self.memory.push(&mut self.entries, Entry::special(id, type_id))?,
                TemplatePiece::Sequence(sequence) => {
                    self.memory.reserve(&mut self.entries, tokens[sequence].len())?;
                    self.entries.extend(tokens[sequence].iter().map(|&Token { id, offsets }| {
                        let offsets = trim.map_or(offsets, |trim| trim.apply(offsets, texts[sequence]));
                        Entry { token: Token { id, offsets }, type_id, sequence_id: sequence as i8 }
                    }));
                }
            }
        }
        self.memory.push(&mut self.rows, start..self.entries.len())
    }

    /// One of its int64 tensors: `input_ids`, `attention_mask`, `token_type_ids` and `sequence_ids`
    /// of dims `[rows, length]`, or `offsets` of dims `[rows, length, 2]`.
    pub fn tensor(&self, name: &str) -> Result<Tensor> {
        match name {
            "input_ids" => self.build_tensor(|entry, _| [entry.token.id.into()]),
            "attention_mask" => self.build_tensor(|_, is_token| [is_token.into()]),
            "token_type_ids" => self.build_tensor(|entry, _| [entry.type_id.into()]),
            "sequence_ids" => self.build_tensor(|entry, _| [entry.sequence_id.into()]),
            "offsets" => {
                self.build_tensor(|entry, _| [entry.token.offsets.start.into(), entry.token.offsets.end.into()])
            }
            _ => Err(Error::no_such(Reason::VariableNotFound, "tensor", name, TENSORS)),
        }
    }

    /// The ids and type ids of a row, without padding.
    pub(crate) fn row(&self, row: usize) -> impl ExactSizeIterator<Item = (u32, u32)> {
        self.entries[self.rows[row].clone()].iter().map(|entry| (entry.token.id, entry.type_id))
    }

    /// For each row, how many tokens `max_length` cut from it; for a pair, from both texts together.
    pub fn truncated_counts(&self) -> &[usize] {
        &self.truncated_counts
    }

    /// The ids, attention mask and type ids for whichever of a model's inputs are named for them, cast to the element
    /// types of those inputs.
    #[doc(hidden)] // For the command-line tool, which needs its inputs before it builds the model.
    pub fn inputs_for(&self, ports: &[Port]) -> Result<Vec<(String, Tensor)>> {
        if !ports.iter().any(|port| INPUT_NAMES[0].contains(&&*port.name)) {
            let names = list_names(ports.iter().map(|port| &*port.name));
            return Err(error!(InputNotFound, "the model has no input \"input_ids\" for text; it has: {names}"));
        }
        let mut inputs = Vec::new();
        for port in ports {
            let Some(index) = INPUT_NAMES.iter().position(|names| names.contains(&&*port.name)) else { continue };
            let tensor = self.tensor(TENSORS[index])?;
            let tensor = match port.ty {
                // Ids are cast only to int32, but a mask fits any type.
                Some(Type { dtype, .. }) if dtype == DType::I32 || (index == 1 && dtype != DType::I64) => {
                    tensor.cast(dtype)?
                }
                _ => tensor,
            };
            inputs.push((port.name.clone(), tensor));
        }
        Ok(inputs)
    }

    /// Builds a padded tensor with `N` values for each position. `values` gets each entry, and `false` if it is
    /// padding.
    fn build_tensor<const N: usize>(&self, values: impl Fn(&Entry, bool) -> [i64; N]) -> Result<Tensor> {
        let dims = [self.rows.len(), self.padded_len, N];
        let mut tensor = Tensor::zeros(DType::I64, &dims[..if N == 1 { 2 } else { 3 }], &Budget::default())?;
        let (targets, _) = tensor.dense_mut().stored::<i64>().as_chunks_mut::<N>();
        targets.fill(values(&self.padding, false));
        for (target, row) in targets.chunks_mut(self.padded_len.max(1)).zip(&self.rows) {
            let start = if self.padding_side == Side::Left { self.padded_len - row.len() } else { 0 };
            for (target, entry) in target[start..].iter_mut().zip(&self.entries[row.clone()]) {
                *target = values(entry, true);
            }
        }
        Ok(tensor)
    }
}

impl Model {
    /// Sets whichever of the inputs `input_ids`, `attention_mask` and `token_type_ids` the model has. After a failure,
    /// some of them may be set.
    pub fn set_encoding(&mut self, encoding: &Encoding) -> Result<()> {
        encoding.inputs_for(self.inputs())?.into_iter().try_for_each(|(name, tensor)| self.set_input(&name, tensor))
    }
}

/// Keeps `len` tokens, and drops the rest from `side`.
fn truncate(tokens: &[Token], len: usize, side: Side) -> &[Token] {
    match side {
        Side::Left => &tokens[tokens.len() - len..],
        Side::Right => &tokens[..len],
    }
}

/// How many tokens of each text to keep, so that they fit in `max_length` along with the special tokens.
pub(super) fn truncated_lengths([first, second]: [usize; 2], specials: usize, options: &Options) -> Result<[usize; 2]> {
    let max = options.max_length;
    if max == 0 || first + second + specials <= max {
        return Ok([first, second]);
    }
    ensure!(specials <= max, InvalidArgument, "a max_length of {max} cannot hold the {specials} special tokens");
    let available = max - specials;
    let remaining_after = |untruncated: usize| {
        ensure!(
            untruncated < available,
            InvalidArgument,
            "a max_length of {max} leaves no room beside the {untruncated} tokens that may not be truncated"
        );
        Ok::<_, Error>(available - untruncated)
    };
    let shorter = first.min(second).min(available / 2);
    Ok(match options.truncation {
        Truncation::LongestFirst if first > second => [available - shorter, shorter],
        Truncation::LongestFirst => [shorter, available - shorter],
        Truncation::OnlyFirst => [remaining_after(second)?, second],
        Truncation::OnlySecond => [first, remaining_after(first)?],
    })
}
