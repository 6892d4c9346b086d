//! Rows of tokens: truncated, framed by special tokens, and padded.

use std::ops::Range;

use super::Definition;
use super::memory::Meter;
use super::options::{Options, Side, Truncation};
use super::prepare::{Span, Token, Worker};
use crate::error::{Error, Reason, Result, ensure, error, list_names};
use crate::graph::Port;
use crate::model::Model;
use crate::tensor::{Budget, DType, Tensor, Type};

#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Special(u32),
    /// The first text of a row, or the second.
    Text(usize),
}

/// The contents of a row, each with its type id.
pub type Template = Vec<(Content, u32)>;

pub struct Framing {
    pub single: Template,
    pub pair: Template,
    pub trim: Option<Trim>,
}

/// Leaves the spaces around a token out of its offsets.
#[derive(Clone, Copy)]
pub struct Trim {
    pub keeps_first_space: bool,
}

impl Default for Framing {
    fn default() -> Self {
        let (first, second) = ((Content::Text(0), 0), (Content::Text(1), 1));
        Framing { single: vec![first], pair: vec![first, second], trim: None }
    }
}

impl Framing {
    pub fn special_ids(&self) -> impl Iterator<Item = u32> {
        self.single.iter().chain(&self.pair).filter_map(|&(content, _)| match content {
            Content::Special(id) => Some(id),
            Content::Text(_) => None,
        })
    }
}

impl Trim {
    fn apply(self, span: Span, text: &[u8]) -> Span {
        let covered = text.get(span.start as usize..span.end as usize).unwrap_or_default();
        let leading = covered.iter().take_while(|&&byte| byte == b' ').count() as u32;
        let trailing = covered.iter().rev().take_while(|&&byte| byte == b' ').count() as u32;
        let start = if self.keeps_first_space && span.start == 0 && leading == 1 { 0 } else { span.start + leading };
        Span { start, end: start.max(span.end - trailing) }
    }
}

#[derive(Clone, Copy)]
struct Cell {
    token: Token,
    type_id: u32,
    /// The text that it comes from, or -1.
    sequence: i8,
}

impl Cell {
    fn special(id: u32, type_id: u32) -> Cell {
        Cell { token: Token { id, span: Span::default() }, type_id, sequence: -1 }
    }
}

/// A batch of encoded texts, padded to one length.
pub struct Encoding {
    /// Without the padding.
    cells: Vec<Cell>,
    rows: Vec<Range<usize>>,
    truncated_counts: Vec<usize>,
    width: usize,
    padding: Cell,
    padding_side: Side,
    meter: Meter,
}

const TENSORS: [&str; 5] = ["input_ids", "attention_mask", "token_type_ids", "sequence_ids", "offsets"];

/// What models call the first three tensors.
const INPUT_NAMES: [&[&str]; 3] =
    [&["input_ids"], &["attention_mask", "input_mask"], &["token_type_ids", "segment_ids"]];

impl Encoding {
    pub(super) fn new(
        definition: &Definition,
        options: &Options,
        rows: &mut dyn Iterator<Item = (&[u8], Option<&[u8]>)>,
    ) -> Result<Encoding> {
        let padding = Cell::special(options.pad_token, options.pad_type_id);
        let mut encoding = Encoding {
            cells: Vec::new(),
            rows: Vec::new(),
            truncated_counts: Vec::new(),
            width: 0,
            padding,
            padding_side: options.padding_side,
            meter: Meter::default(),
        };
        let Framing { single, pair, trim } = &definition.framing;
        let templates = [single, pair].map(|template| with_options(template, options));
        let mut worker = Worker::new(definition, options.literal_special_tokens);
        let mut tokens = [Vec::new(), Vec::new()];
        for (row, (first, second)) in rows.enumerate() {
            let in_row = |fault: Error| fault.within(format_args!("text {row}"));
            let (template, texts) = (&templates[usize::from(second.is_some())], [first, second.unwrap_or_default()]);
            for (text, tokens) in texts.iter().zip(&mut tokens) {
                worker.tokenize(text, tokens).map_err(in_row)?;
            }
            let specials = template.iter().filter(|(content, _)| matches!(content, Content::Special(_))).count();
            let kept = kept_lengths([tokens[0].len(), tokens[1].len()], specials, options).map_err(in_row)?;
            let start = encoding.cells.len();
            for &(content, type_id) in template {
                match content {
                    Content::Special(id) => encoding.meter.push(&mut encoding.cells, Cell::special(id, type_id))?,
                    Content::Text(which) => {
                        let all = &tokens[which];
                        let skipped = if options.truncation_side == Side::Left { all.len() - kept[which] } else { 0 };
                        encoding.meter.reserve(&mut encoding.cells, kept[which])?;
                        encoding.cells.extend(all[skipped..][..kept[which]].iter().map(|&Token { id, span }| {
                            let span = trim.map_or(span, |trim| trim.apply(span, texts[which]));
                            Cell { token: Token { id, span }, type_id, sequence: which as i8 }
                        }));
                    }
                }
            }
            encoding.meter.push(&mut encoding.rows, start..encoding.cells.len())?;
            let truncated = tokens[0].len() + tokens[1].len() - kept[0] - kept[1];
            encoding.meter.push(&mut encoding.truncated_counts, truncated)?;
        }
        let longest = encoding.rows.iter().map(Range::len).max().unwrap_or(0);
        encoding.width = longest.max(options.pad_to).next_multiple_of(options.pad_to_multiple_of.max(1));
        Ok(encoding)
    }

    /// One of its int64 tensors: `input_ids`, `attention_mask`, `token_type_ids` and `sequence_ids`
    /// of dims `[rows, length]`, or `offsets` of dims `[rows, length, 2]`.
    pub fn tensor(&self, name: &str) -> Result<Tensor> {
        match name {
            "input_ids" => self.table(|cell, _| [cell.token.id.into()]),
            "attention_mask" => self.table(|_, real| [real.into()]),
            "token_type_ids" => self.table(|cell, _| [cell.type_id.into()]),
            "sequence_ids" => self.table(|cell, _| [cell.sequence.into()]),
            "offsets" => self.table(|cell, _| [cell.token.span.start.into(), cell.token.span.end.into()]),
            _ => Err(Error::no_such(Reason::VariableNotFound, "tensor", name, TENSORS)),
        }
    }

    /// For each row, how many tokens `max_length` cut from it; for a pair, from both texts together.
    pub fn truncated_counts(&self) -> &[usize] {
        &self.truncated_counts
    }

    /// The ids, the mask and the type ids, for those of a model's inputs that have their names, and
    /// in the inputs' element types.
    #[doc(hidden)] // For the tool, which has its inputs before its model.
    pub fn inputs_for(&self, ports: &[Port]) -> Result<Vec<(String, Tensor)>> {
        if !ports.iter().any(|port| INPUT_NAMES[0].contains(&&*port.name)) {
            let names = list_names(ports.iter().map(|port| &*port.name));
            return Err(error!(InputNotFound, "the model has no input \"input_ids\" for text; it has: {names}"));
        }
        let mut inputs = Vec::new();
        for port in ports {
            let Some(which) = INPUT_NAMES.iter().position(|names| names.contains(&&*port.name)) else { continue };
            let tensor = self.tensor(TENSORS[which])?;
            let tensor = match port.ty {
                // Only a mask fits any type.
                Some(Type { dtype, .. }) if dtype == DType::I32 || (which == 1 && dtype != DType::I64) => {
                    tensor.cast(dtype)?
                }
                _ => tensor,
            };
            inputs.push((port.name.clone(), tensor));
        }
        Ok(inputs)
    }

    /// `values` is told whether a cell is real, or padding.
    fn table<const N: usize>(&self, values: impl Fn(&Cell, bool) -> [i64; N]) -> Result<Tensor> {
        let dims = [self.rows.len(), self.width, N];
        let mut tensor = Tensor::zeros(DType::I64, &dims[..if N == 1 { 2 } else { 3 }], &Budget::default())?;
        let (targets, _) = tensor.dense_mut().stored::<i64>().as_chunks_mut::<N>();
        targets.fill(values(&self.padding, false));
        for (target, row) in targets.chunks_mut(self.width.max(1)).zip(&self.rows) {
            let start = if self.padding_side == Side::Left { self.width - row.len() } else { 0 };
            for (target, cell) in target[start..].iter_mut().zip(&self.cells[row.clone()]) {
                *target = values(cell, true);
            }
        }
        Ok(tensor)
    }
}

impl Model {
    /// Sets those that it has of the inputs `input_ids`, `attention_mask` and `token_type_ids`.
    /// After a failure, some may be set.
    pub fn set_encoding(&mut self, encoding: &Encoding) -> Result<()> {
        encoding.inputs_for(self.inputs())?.into_iter().try_for_each(|(name, tensor)| self.set_input(&name, tensor))
    }
}

fn with_options(template: &Template, options: &Options) -> Template {
    let special = |id: Option<u32>, beside: Option<&(Content, u32)>| Some((Content::Special(id?), beside?.1));
    let (first, last) = (special(options.first_token, template.first()), special(options.last_token, template.last()));
    let wanted = |(content, _): &&(Content, u32)| options.add_special_tokens || matches!(content, Content::Text(_));
    first.into_iter().chain(template.iter().filter(wanted).copied()).chain(last).collect()
}

/// How many tokens of each text fit beside the special ones.
fn kept_lengths([first, second]: [usize; 2], specials: usize, options: &Options) -> Result<[usize; 2]> {
    let most = options.max_length;
    if most == 0 || first + second + specials <= most {
        return Ok([first, second]);
    }
    ensure!(specials <= most, InvalidArgument, "a max_length of {most} cannot hold the {specials} special tokens");
    let room = most - specials;
    let beside = |whole: usize| {
        ensure!(
            whole < room,
            InvalidArgument,
            "a max_length of {most} leaves no room beside the {whole} tokens that may not be truncated"
        );
        Ok::<_, Error>(room - whole)
    };
    let shorter = first.min(second).min(room / 2);
    Ok(match options.truncation {
        Truncation::LongestFirst if first > second => [room - shorter, shorter],
        Truncation::LongestFirst => [shorter, room - shorter],
        Truncation::OnlyFirst => [beside(second)?, second],
        Truncation::OnlySecond => [first, beside(first)?],
    })
}
