//! StringSplit and Tokenizer, which split each string into pieces along a new last axis.

use super::pattern::Pattern;
use super::{reserve_text, string_op, utf8};
use crate::ops::domains::MICROSOFT;
use crate::ops::prelude::*;
use crate::tensor::{Charge, check_headroom};

pub const SCHEMAS: &[Schema] = &[
    string_op("StringSplit", 20, |reader| {
        let splits = usize::try_from(reader.get_or("maxsplit", -1i64)?).unwrap_or(usize::MAX);
        built(StringSplit {
            delimiter: utf8(&reader.get_or("delimiter", Text::default())?)?.into(),
            max_pieces: splits.saturating_add(1),
        })
    })
    .outputs(2),
    string_op("Tokenizer", 1, Tokenizer::read).domain(MICROSOFT),
];

fn dims_of_pieces(inputs: &Facts) -> Inferred<Dims> {
    Ok(inputs.dims(0)?.iter().cloned().chain([Dim::Unknown]).collect())
}

type Pieces<'a> = Vec<&'a str>;

/// Splits each string of input 0. Also returns the memory charge for the resulting lists.
fn split_all<'a>(cx: &Context<'a>, split: impl Fn(&'a str) -> Result<Pieces<'a>>) -> Result<(Vec<Pieces<'a>>, Charge)> {
    /// The minimum memory of a list, measured in pieces.
    const LIST_OVERHEAD: usize = 8;

    let texts = cx.values::<Text>(0)?;
    // At worst, each byte becomes a piece.
    let bytes = Text::total_bytes(texts).saturating_add(LIST_OVERHEAD * texts.len()).saturating_mul(size_of::<&str>());
    let charge = reserve_text(cx, bytes)?;
    // A list doubles as it grows, and is copied for each separator.
    check_headroom(4 * bytes)?;
    let rows = texts.iter().map(|text| cx.resources.check_cancellation().and_then(|()| split(utf8(text)?)));
    Ok((rows.collect::<Result<_>>()?, charge))
}

fn emit_padded(cx: &mut Context, rows: &[Vec<&str>], padding: &Text) -> Result<()> {
    let width = rows.iter().map(Vec::len).max().unwrap_or(0);
    let dims: Shape = cx.dims(0).iter().copied().chain([width]).collect();
    for (slots, row) in
        cx.allocate_output(0, DType::String, &dims)?.values::<Text>()?.chunks_mut(width.max(1)).zip(rows)
    {
        for (slot, piece) in slots.iter_mut().zip(row) {
            *slot = Text::copied(piece, cx.budget())?;
        }
        slots[row.len()..].fill(padding.clone());
    }
    Ok(())
}

struct StringSplit {
    /// An empty delimiter splits on any run of whitespace.
    delimiter: String,
    max_pieces: usize,
}

impl StringSplit {
    fn pieces<'a>(&self, text: &'a str) -> Vec<&'a str> {
        if !self.delimiter.is_empty() {
            return text.splitn(self.max_pieces, &self.delimiter).collect();
        }
        let (mut pieces, mut rest) = (Vec::new(), text.trim());
        while !rest.is_empty() {
            let split = rest.split_once(char::is_whitespace).filter(|_| pieces.len() + 1 < self.max_pieces);
            let (piece, after) = split.unwrap_or((rest, ""));
            pieces.push(piece);
            rest = after.trim_start();
        }
        pieces
    }
}

impl Operator for StringSplit {
    fn output_type(&self, output: usize, _inputs: &Facts) -> Result<Type> {
        Ok([DType::String, DType::I64][output].into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        Ok(smallvec![Some(dims_of_pieces(inputs)?), Some(inputs.own_dims(0)?)])
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (rows, _charge) = split_all(cx, |text| Ok(self.pieces(text)))?;
        emit_padded(cx, &rows, &Text::default())?;
        let counts = cx.optional_output_values::<i64>(1)?.unwrap_or_default();
        counts.iter_mut().zip(&rows).for_each(|(count, row)| *count = row.len() as i64);
        Ok(())
    }
}

enum Tokens {
    Characters,
    Matches(Pattern),
    /// The text that remains after splitting on each separator in turn.
    Between(Vec<Pattern>),
}

struct Tokenizer {
    tokens: Tokens,
    min_characters: usize,
    /// Whether to wrap the tokens in the start-of-text and end-of-text characters.
    add_markers: bool,
    padding: Text,
}

impl Tokenizer {
    fn read(reader: &AttributeReader) -> Built {
        let separators = reader.list::<Text>("separators")?;
        let expression = reader.get_or("tokenexp", Text::default())?;
        let tokens = match (&separators[..], expression.as_bytes()) {
            ([], b"") => bail!(InvalidModel, "it needs one of the attributes separators, tokenexp"),
            ([], b".") => Tokens::Characters,
            ([], _) => Tokens::Matches(Pattern::new(&expression)?),
            ([only], _) if only.as_bytes().is_empty() => Tokens::Characters,
            _ => Tokens::Between(Pattern::all(&separators)?),
        };
        let min_characters = reader.positive("mincharnum", None)?;
        let possible = min_characters == 1 || !matches!(tokens, Tokens::Characters);
        ensure!(possible, InvalidModel, "tokens of one character cannot have a mincharnum of {min_characters}");
        built(Tokenizer {
            tokens,
            min_characters,
            add_markers: reader.required("mark")?,
            padding: reader.required("pad_value")?,
        })
    }

    fn long_enough(&self, token: &str) -> bool {
        token.chars().nth(self.min_characters - 1).is_some()
    }

    fn matches<'a>(&self, text: &'a str, pattern: &Pattern, resources: Resources) -> Result<Vec<&'a str>> {
        let (mut tokens, mut from) = (Vec::new(), 0);
        while from < text.len()
            && let Some(found) = pattern.find(text, from)
        {
            resources.check_cancellation()?;
            let token = Some(&text[found.clone()]).filter(|token| self.long_enough(token));
            from = if token.is_some() { found.end } else { text.ceil_char_boundary(found.start + 1) };
            tokens.extend(token);
        }
        Ok(tokens)
    }

    fn between<'a>(&self, texts: Vec<&'a str>, separator: &Pattern, resources: Resources) -> Result<Vec<&'a str>> {
        let mut tokens = Vec::new();
        for text in texts {
            let mut from = 0;
            while from < text.len() {
                resources.check_cancellation()?;
                let found = separator.find(text, from).unwrap_or(text.len()..text.len());
                tokens.extend(Some(&text[from..found.start]).filter(|token| self.long_enough(token)));
                from = text.ceil_char_boundary(found.end.max(found.start + 1));
            }
        }
        Ok(tokens)
    }
}

impl Operator for Tokenizer {
    fn memory(&self) -> usize {
        match &self.tokens {
            Tokens::Characters => 0,
            Tokens::Matches(pattern) => pattern.memory(),
            Tokens::Between(patterns) => patterns.iter().map(Pattern::memory).sum(),
        }
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        output_dims(dims_of_pieces(inputs)?)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let resources = cx.resources;
        let (mut rows, _charge) = split_all(cx, |text| match &self.tokens {
            Tokens::Characters => Ok(text.split_inclusive(|_| true).collect()),
            Tokens::Matches(pattern) => self.matches(text, pattern, resources),
            Tokens::Between(all) => all.iter().try_fold(vec![text], |texts, next| self.between(texts, next, resources)),
        })?;
        if self.add_markers && rows.iter().any(|row| !row.is_empty()) {
            rows.iter_mut().for_each(|row| *row = [&["\u{2}"], &row[..], &["\u{3}"]].concat());
        }
        emit_padded(cx, &rows, &self.padding)
    }
}
