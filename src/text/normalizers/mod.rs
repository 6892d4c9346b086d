//! Normalizers, which rewrite text and keep its alignment with the original.
//!
//! The pre-tokenizers Metaspace and ByteLevel rewrite text as well as split it, and the rewriting is done here.

mod chars_map;
mod sentencepiece;

use unicode_categories::UnicodeCategories;
use unicode_normalization_alignments::UnicodeNormalization;
use unicode_normalization_alignments::char::is_combining_mark;
use unicode_segmentation::UnicodeSegmentation;

pub use chars_map::CharsMap;
pub use sentencepiece::{Replacements, SentencePieceNormalizer};

use super::byte_level::byte_to_char;
use super::normalized::{NormalizedSlice, NormalizedString, Offsets};
use super::pattern::Pattern;
use super::vocabulary::SPACE_SYMBOL;
use crate::error::Result;
use crate::limits::MAX_PIECE_BYTES;

pub enum Normalizer {
    /// Drops control characters, and turns each whitespace character into a space.
    BertCleanText,
    /// Puts a space on both sides of each CJK ideograph, as BERT does.
    PadChineseChars,
    Nmt,
    Unicode(UnicodeForm),
    /// BERT's way to strip accents, which drops only Unicode's category Mn.
    StripNonspacingMarks,
    /// Drops all combining marks.
    StripAccents,
    Lowercase,
    Strip {
        left: bool,
        right: bool,
    },
    Replace(Pattern, String),
    Prepend(String),
    /// Replaces each space with the symbol, and prepends the symbol unless the text then starts with one.
    Metaspace(char, PrependScheme),
    /// Maps each byte to a printable character.
    ByteLevel,
    /// SentencePiece's character map as `tokenizers` applies it: one grapheme at a time.
    Precompiled(CharsMap),
    SentencePiece(SentencePieceNormalizer),
}

#[derive(Clone, Copy)]
pub enum UnicodeForm {
    Nfc,
    Nfd,
    Nfkc,
    Nfkd,
}

#[derive(Clone, Copy, PartialEq)]
pub enum PrependScheme {
    Always,
    /// Only at the start of the original text.
    First,
    Never,
}

impl Normalizer {
    /// A cheap check that the normalizer would leave `text` unchanged.
    pub fn can_skip(&self, text: &str) -> bool {
        use Normalizer::*;
        matches!(self, PadChineseChars | Unicode(_) | StripNonspacingMarks | StripAccents) && text.is_ascii()
    }

    /// Whether the normalizer never loses a character.
    pub fn is_lossless(&self) -> bool {
        use Normalizer::*;
        matches!(self, Unicode(UnicodeForm::Nfc) | Prepend(_) | Metaspace(..) | ByteLevel)
            || matches!(self, Replace(Pattern::Char(' '), content) if content.starts_with(SPACE_SYMBOL))
    }

    /// Replaces the contents of `out` with the normalized `input`, which must not be empty. Returns the number of bytes
    /// written, and fails if that would exceed `max_len`.
    pub fn normalize(&self, input: NormalizedSlice, out: &mut NormalizedString, max_len: usize) -> Result<usize> {
        out.reset(input.text.len(), max_len);
        self.apply(input, out)?;
        Ok(out.as_slice().text.len())
    }

    fn apply(&self, input: NormalizedSlice, out: &mut NormalizedString) -> Result<()> {
        let text = input.text;
        match self {
            Normalizer::BertCleanText => filter_map_chars(input, out, bert_clean),
            Normalizer::PadChineseChars => input.chars().for_each(|(c, offsets)| match is_chinese_char(c) {
                true => [' ', c, ' '].into_iter().for_each(|c| out.push(c, offsets)),
                false => out.push(c, offsets),
            }),
            Normalizer::Nmt => filter_map_chars(input, out, nmt_clean),
            Normalizer::Unicode(UnicodeForm::Nfc) => write_aligned(input, out, &mut text.nfc()),
            Normalizer::Unicode(UnicodeForm::Nfd) => write_aligned(input, out, &mut text.nfd()),
            Normalizer::Unicode(UnicodeForm::Nfkc) => write_aligned(input, out, &mut text.nfkc()),
            Normalizer::Unicode(UnicodeForm::Nfkd) => write_aligned(input, out, &mut text.nfkd()),
            Normalizer::StripNonspacingMarks => {
                filter_map_chars(input, out, |c| (c.is_ascii() || !c.is_mark_nonspacing()).then_some(c));
            }
            Normalizer::StripAccents => filter_map_chars(input, out, |c| (!is_combining_mark(c)).then_some(c)),
            Normalizer::Lowercase if text.is_ascii() => {
                out.push_slice(NormalizedSlice { text: &text.to_ascii_lowercase(), ..input })
            }
            Normalizer::Lowercase => {
                input.chars().for_each(|(c, offsets)| c.to_lowercase().for_each(|lower| out.push(lower, offsets)));
            }
            Normalizer::Strip { left, right } => {
                let end = if *right { text.trim_end().len() } else { text.len() };
                let start = if *left { end - text[..end].trim_start().len() } else { 0 };
                out.push_slice(input.slice(start..end));
            }
            Normalizer::Replace(pattern, content) => pattern.for_each_segment(text, |range, matched| {
                match matched {
                    true => out.push_str(content, input.alignments[range.end.saturating_sub(1)]),
                    false => out.push_slice(input.slice(range)),
                }
                Ok(())
            })?,
            Normalizer::Prepend(prefix) => {
                out.push_str(prefix, input.alignments[0]);
                out.push_slice(input);
            }
            Normalizer::Metaspace(symbol, scheme) => {
                let prepends = *scheme == PrependScheme::Always
                    || (*scheme == PrependScheme::First && input.alignments[0].start == 0);
                if prepends && !text.starts_with([' ', *symbol]) {
                    out.push(*symbol, input.alignments[0]);
                }
                filter_map_chars(input, out, |c| Some(if c == ' ' { *symbol } else { c }));
            }
            Normalizer::ByteLevel => {
                text.bytes().zip(input.alignments).for_each(|(byte, &offsets)| out.push(byte_to_char(byte), offsets))
            }
            Normalizer::Precompiled(map) => map_graphemes(map, input, out),
            Normalizer::SentencePiece(normalizer) => normalizer.apply(input, out),
        }
        out.check()
    }
}

/// Runs the text of an added token through all the normalizers.
pub fn normalize_piece(piece: &str, normalizers: &[Normalizer]) -> Result<String> {
    let (mut source, mut target) = (NormalizedString::default(), NormalizedString::default());
    source.set_original(piece.as_bytes())?;
    for normalizer in normalizers {
        if !source.as_slice().text.is_empty() {
            normalizer.normalize(source.as_slice(), &mut target, MAX_PIECE_BYTES)?;
            std::mem::swap(&mut source, &mut target);
        }
    }
    Ok(source.as_slice().text.into())
}

fn filter_map_chars(input: NormalizedSlice, out: &mut NormalizedString, change: impl Fn(char) -> Option<char>) {
    for (c, offsets) in input.chars() {
        if let Some(changed) = change(c) {
            out.push(changed, offsets);
        }
    }
}

/// Writes the output of Unicode normalization, and aligns it with `input`. A change of 1 marks an inserted character,
/// 0 a character that replaces one of the input, and -n a character that replaces n + 1.
fn write_aligned(input: NormalizedSlice, out: &mut NormalizedString, changes: &mut dyn Iterator<Item = (char, isize)>) {
    let mut originals = input.chars().map(|(_, offsets)| offsets);
    let mut last = input.alignments[0];
    for (c, change) in changes {
        if change <= 0 {
            last = originals.next().unwrap_or(last);
            last.end = originals.by_ref().take(change.unsigned_abs()).last().unwrap_or(last).end;
        }
        out.push(c, last);
    }
}

/// As in `tokenizers`, a grapheme of under 6 bytes is replaced whole, by the replacement of its shortest mapped prefix.
/// That loses combining marks, but the ids must match the ones that models were trained on.
fn map_graphemes(map: &CharsMap, input: NormalizedSlice, out: &mut NormalizedString) {
    let mapped = |text| map.prefixes(text).next().map(|(_, offset)| map.replacement(offset));
    let mut write = |text: &str, offsets: Offsets| {
        // The first character written also covers any text dropped before it, so that it still counts as the start of
        // the text.
        let start = if out.as_slice().text.is_empty() { input.alignments[0].start } else { offsets.start };
        text.chars().for_each(|c| out.push(c, Offsets { start, ..offsets }));
    };
    for (start, grapheme) in input.text.grapheme_indices(true) {
        if let Some(replacement) = Some(grapheme).filter(|grapheme| grapheme.len() < 6).and_then(mapped) {
            write(replacement, input.offsets(start..start + grapheme.len()));
            continue;
        }
        for (at, c) in grapheme.char_indices() {
            let character = &grapheme[at..at + c.len_utf8()];
            write(mapped(character).unwrap_or(character), input.alignments[start + at]);
        }
    }
}

fn bert_clean(c: char) -> Option<char> {
    match c {
        ' '..='~' => Some(c),
        '\t' | '\n' | '\r' => Some(' '),
        _ if c == char::REPLACEMENT_CHARACTER || c.is_other() => None,
        _ => Some(if c.is_whitespace() { ' ' } else { c }),
    }
}

fn nmt_clean(c: char) -> Option<char> {
    match u32::from(c) {
        0x01..=0x08 | 0x0b | 0x0e..=0x1f | 0x7f | 0x8f | 0x9f => None,
        0x09..=0x0d | 0x1680 | 0x200b..=0x200f | 0x2028 | 0x2029 | 0x2581 | 0xfeff | 0xfffd => Some(' '),
        _ => Some(c),
    }
}

/// The CJK blocks that BERT tokenizes one character at a time.
fn is_chinese_char(c: char) -> bool {
    matches!(
        u32::from(c),
        0x3400..=0x4dbf | 0x4e00..=0x9fff | 0xf900..=0xfaff | 0x20000..=0x2a6df | 0x2a700..=0x2b81f | 0x2b920..=0x2ceaf
            | 0x2f800..=0x2fa1f
    )
}
