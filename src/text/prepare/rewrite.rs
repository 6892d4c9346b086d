//! The stages that change text.

use unicode_categories::UnicodeCategories;
use unicode_normalization_alignments::UnicodeNormalization;
use unicode_normalization_alignments::char::is_combining_mark;
use unicode_segmentation::UnicodeSegmentation;

use super::aligned::{Aligned, Part, Span};
use super::charmap::CharMap;
use super::sentence::{SPACE_SYMBOL, SentenceRules};
use super::split::Pattern;
use crate::error::Result;

pub enum Rewrite {
    /// Drops control characters, and makes all whitespace a space.
    BertClean,
    SpacesAroundIdeographs,
    Nmt,
    Unicode(Form),
    DropNonspacingMarks,
    DropMarks,
    Lowercase,
    Strip {
        left: bool,
        right: bool,
    },
    Replace(Pattern, String),
    Prefix(String),
    /// The symbol in place of each space, and before the part unless it is there.
    Metaspace(char, Prepend),
    /// A printable character for each byte.
    ByteLevel,
    /// SentencePiece's map as `tokenizers` applies it, a grapheme at a time.
    Graphemes(CharMap),
    Sentence(SentenceRules),
}

#[derive(Clone, Copy)]
pub enum Form {
    C,
    D,
    Kc,
    Kd,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Prepend {
    Always,
    /// Only at the start of the caller's text.
    First,
    Never,
}

impl Rewrite {
    /// Whether it is quickly seen to change nothing.
    pub fn leaves(&self, text: &str) -> bool {
        use Rewrite::*;
        matches!(self, SpacesAroundIdeographs | Unicode(_) | DropNonspacingMarks | DropMarks) && text.is_ascii()
    }

    /// Whether no character can get lost in it.
    pub fn keeps_characters(&self) -> bool {
        use Rewrite::*;
        matches!(self, Unicode(Form::C) | Prefix(_) | Metaspace(..) | ByteLevel)
            || matches!(self, Replace(Pattern::Char(' '), with) if with.starts_with(SPACE_SYMBOL))
    }

    /// The part is not empty.
    pub fn apply(&self, part: Part, out: &mut Aligned) -> Result<()> {
        let text = part.text;
        match self {
            Rewrite::BertClean => map(part, out, bert_clean),
            Rewrite::SpacesAroundIdeographs => part.chars().for_each(|(next, span)| match is_ideograph(next) {
                true => [' ', next, ' '].into_iter().for_each(|next| out.push(next, span)),
                false => out.push(next, span),
            }),
            Rewrite::Nmt => map(part, out, nmt_clean),
            Rewrite::Unicode(Form::C) => follow(part, out, &mut text.nfc()),
            Rewrite::Unicode(Form::D) => follow(part, out, &mut text.nfd()),
            Rewrite::Unicode(Form::Kc) => follow(part, out, &mut text.nfkc()),
            Rewrite::Unicode(Form::Kd) => follow(part, out, &mut text.nfkd()),
            Rewrite::DropNonspacingMarks => {
                map(part, out, |next| (next.is_ascii() || !next.is_mark_nonspacing()).then_some(next));
            }
            Rewrite::DropMarks => map(part, out, |next| (!is_combining_mark(next)).then_some(next)),
            Rewrite::Lowercase if text.is_ascii() => out.push_part(Part { text: &text.to_ascii_lowercase(), ..part }),
            Rewrite::Lowercase => {
                part.chars().for_each(|(next, span)| next.to_lowercase().for_each(|lower| out.push(lower, span)));
            }
            Rewrite::Strip { left, right } => {
                let end = if *right { text.trim_end().len() } else { text.len() };
                let start = if *left { end - text[..end].trim_start().len() } else { 0 };
                out.push_part(part.slice(start..end));
            }
            Rewrite::Replace(pattern, with) => pattern.each_segment(text, |range, matched| {
                match matched {
                    true => out.push_str(with, part.spans[range.end.saturating_sub(1)]),
                    false => out.push_part(part.slice(range)),
                }
                Ok(())
            })?,
            Rewrite::Prefix(prefix) => {
                out.push_str(prefix, part.spans[0]);
                out.push_part(part);
            }
            Rewrite::Metaspace(symbol, prepend) => {
                let wanted = *prepend == Prepend::Always || (*prepend == Prepend::First && part.spans[0].start == 0);
                if wanted && !text.starts_with([' ', *symbol]) {
                    out.push(*symbol, part.spans[0]);
                }
                map(part, out, |next| Some(if next == ' ' { *symbol } else { next }));
            }
            Rewrite::ByteLevel => {
                text.bytes().zip(part.spans).for_each(|(byte, &span)| out.push(symbol_of_byte(byte), span))
            }
            Rewrite::Graphemes(map) => map_graphemes(map, part, out),
            Rewrite::Sentence(rules) => rules.apply(part, out),
        }
        out.check()
    }
}

fn map(part: Part, out: &mut Aligned, change: impl Fn(char) -> Option<char>) {
    for (next, span) in part.chars() {
        if let Some(changed) = change(next) {
            out.push(changed, span);
        }
    }
}

/// Each new character is an insertion (1), or takes the place of an old one and of as many more as it counts below 0.
fn follow(part: Part, out: &mut Aligned, changes: &mut dyn Iterator<Item = (char, isize)>) {
    let (mut old, mut last) = (part.chars().map(|(_, span)| span), part.spans[0]);
    for (next, change) in changes {
        if change <= 0 {
            last = old.next().unwrap_or(last);
            last.end = old.by_ref().take(change.unsigned_abs()).last().unwrap_or(last).end;
        }
        out.push(next, last);
    }
}

/// A short grapheme is replaced whole, by what its shortest mapped prefix becomes. That loses marks,
/// but the ids must be those that the models were trained on.
fn map_graphemes(map: &CharMap, part: Part, out: &mut Aligned) {
    let mapped = |text| map.prefixes(text).next().map(|(_, place)| map.replacement(place));
    let mut write = |text: &str, span: Span| {
        // What is dropped at the start belongs to what follows, which so remains the first.
        let start = if out.part().text.is_empty() { part.spans[0].start } else { span.start };
        text.chars().for_each(|next| out.push(next, Span { start, ..span }));
    };
    for (start, grapheme) in part.text.grapheme_indices(true) {
        if let Some(replacement) = Some(grapheme).filter(|grapheme| grapheme.len() < 6).and_then(mapped) {
            write(replacement, part.span(start..start + grapheme.len()));
            continue;
        }
        for (at, next) in grapheme.char_indices() {
            let one = &grapheme[at..at + next.len_utf8()];
            write(mapped(one).unwrap_or(one), part.spans[start + at]);
        }
    }
}

fn bert_clean(next: char) -> Option<char> {
    match next {
        ' '..='~' => Some(next),
        '\t' | '\n' | '\r' => Some(' '),
        _ if next == char::REPLACEMENT_CHARACTER || next.is_other() => None,
        _ => Some(if next.is_whitespace() { ' ' } else { next }),
    }
}

fn nmt_clean(next: char) -> Option<char> {
    match u32::from(next) {
        0x01..=0x08 | 0x0b | 0x0e..=0x1f | 0x7f | 0x8f | 0x9f => None,
        0x09..=0x0d | 0x1680 | 0x200b..=0x200f | 0x2028 | 0x2029 | 0x2581 | 0xfeff | 0xfffd => Some(' '),
        _ => Some(next),
    }
}

/// The blocks that BERT takes a character at a time.
fn is_ideograph(next: char) -> bool {
    matches!(
        u32::from(next),
        0x3400..=0x4dbf | 0x4e00..=0x9fff | 0xf900..=0xfaff | 0x20000..=0x2a6df | 0x2a700..=0x2b81f | 0x2b920..=0x2ceaf
            | 0x2f800..=0x2fa1f
    )
}

/// GPT-2's alphabet: a printable byte stands for itself, and the others are numbered from U+0100.
pub fn symbol_of_byte(byte: u8) -> char {
    let number = match byte {
        0..=0x20 => byte,
        0x7f..=0xa0 => byte - 0x7f + 0x21,
        0xad => 0x43,
        _ => return byte.into(),
    };
    char::from_u32(0x100 + u32::from(number)).unwrap_or_default()
}

pub fn byte_of_symbol(symbol: char) -> Option<u8> {
    let byte = match u32::from(symbol) {
        0x121..=0x142 => symbol as u8 - 0x21 + 0x7f,
        0x143 => 0xad,
        _ => symbol as u8,
    };
    (symbol_of_byte(byte) == symbol).then_some(byte)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_byte_has_a_printable_symbol_of_its_own() {
        assert!((0..=255).all(|byte| byte_of_symbol(symbol_of_byte(byte)) == Some(byte)));
        assert_eq!([b' ', b'\n', b'a', 0xad].map(symbol_of_byte), ['Ġ', 'Ċ', 'a', 'Ń']);
        assert_eq!([' ', 'ń', '▁'].map(byte_of_symbol), [None; 3]);
    }
}
