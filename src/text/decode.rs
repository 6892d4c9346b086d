//! Ids to text. Each piece passes through steps that keep a little state, so a whole text and a stream are one thing.

use std::iter::repeat_n;

use super::Tokenizer;
use super::memory::Meter;
use super::prepare::{Pattern, byte_of_symbol};
use crate::error::{Result, ensure};
use crate::limits::MAX_PIECE_BYTES;

pub struct Decoding {
    pub steps: Vec<Step>,
    /// SentencePiece's unknown piece, and what stands for it.
    pub unknown: Option<(u32, String)>,
}

pub enum Step {
    /// A space between pieces.
    Spaces,
    /// A space before each piece that lacks the prefix; `tidies` takes it back before punctuation.
    WordPiece {
        prefix: String,
        tidies: bool,
    },
    /// A space in place of the suffix, but for the last.
    WordEnds(String),
    /// A space in place of the symbol, but for those in the first piece if it `strips`.
    Metaspace {
        symbol: char,
        strips: bool,
    },
    /// Drops the symbol from the start of the text: once, or from each piece until there is some text.
    DummyPrefix {
        symbol: char,
        once: bool,
    },
    /// Drops up to so many of the symbol from the start of the text.
    StripStart(char, usize),
    Replace(Pattern, String),
    /// Every character stands for a byte.
    ByteLevel,
    /// A piece such as `<0x0A>` stands for a byte.
    ByteFallback,
}

#[derive(Clone, Default)]
struct State {
    /// The start of the text is past.
    begun: bool,
    stripped: usize,
    /// What cannot be given out before more is known.
    held: Vec<u8>,
}

/// Decodes ids that come a few at a time, and never gives out half a character.
pub struct Decoder {
    tokenizer: Tokenizer,
    states: Vec<State>,
}

impl Decoder {
    pub(super) fn new(tokenizer: Tokenizer) -> Result<Decoder> {
        let steps = tokenizer.definition.decoding.as_ref().map_err(Clone::clone)?.steps.len();
        Ok(Decoder { tokenizer, states: vec![State::default(); steps] })
    }

    /// The text that these ids complete. Those past the vocabulary are skipped. If one is negative, none is taken.
    pub fn push(&mut self, ids: &[i64]) -> Result<String> {
        let Tokenizer { definition, options } = &self.tokenizer;
        let (decoding, vocabulary) = (definition.decoding.as_ref().map_err(Clone::clone)?, &definition.vocabulary);
        ids.iter().filter(|&&id| id < 0).try_for_each(|&id| vocabulary.checked_piece(id).map(drop))?;
        let (mut text, mut meter) = (String::new(), Meter::default());
        for &id in ids {
            // Models often have more logits than their tokenizers have pieces.
            let Some(piece) = vocabulary.piece(id) else { continue };
            let skipped = options.skip_special_tokens && vocabulary.is_special(id as u32);
            let piece = match &decoding.unknown {
                Some((unknown, surface)) if i64::from(*unknown) == id => surface,
                _ if skipped => continue,
                _ => piece,
            };
            let part = pass(&decoding.steps, &mut self.states, piece.into())?;
            meter.reserve(&mut text, part.len())?;
            text += &part;
        }
        Ok(text)
    }

    /// The rest of the text, with U+FFFD for an incomplete character. The decoder then starts afresh.
    pub fn finish(&mut self) -> Result<String> {
        let steps = &self.tokenizer.definition.decoding.as_ref().map_err(Clone::clone)?.steps;
        let mut text = String::new();
        for (at, step) in steps.iter().enumerate() {
            let State { held, .. } = std::mem::take(&mut self.states[at]);
            let rest = match step {
                Step::ByteLevel if !held.is_empty() => bad_bytes(1).collect(),
                Step::ByteFallback if !held.is_empty() => bad_bytes(held.len()).collect(),
                _ => continue,
            };
            text += &pass(&steps[at + 1..], &mut self.states[at + 1..], rest)?;
        }
        Ok(text)
    }
}

fn pass(steps: &[Step], states: &mut [State], piece: String) -> Result<String> {
    steps.iter().zip(states).try_fold(piece, |piece, (step, state)| {
        let piece = step.apply(piece, state)?;
        check_length(&piece).map(|()| piece)
    })
}

fn check_length(piece: &str) -> Result<()> {
    ensure!(piece.len() <= 4 * MAX_PIECE_BYTES, LimitExceeded, "the decoder makes {} bytes of one piece", piece.len());
    Ok(())
}

/// What WordPiece's tidying replaces, in this order.
const TIDIED: [(&str, &str); 11] = [
    (" .", "."),
    (" ?", "?"),
    (" !", "!"),
    (" ,", ","),
    (" ' ", "'"),
    (" n't", "n't"),
    (" 'm", "'m"),
    (" do not", " don't"),
    (" 's", "'s"),
    (" 've", "'ve"),
    (" 're", "'re"),
];

impl Step {
    fn apply(&self, piece: String, state: &mut State) -> Result<String> {
        let first = !std::mem::replace(&mut state.begun, true);
        Ok(match self {
            Step::Spaces if first => piece,
            Step::Spaces => format!(" {piece}"),
            Step::WordPiece { prefix, tidies } => {
                let spaced = match piece.strip_prefix(prefix.as_str()) {
                    _ if first => piece,
                    Some(rest) => rest.into(),
                    None => format!(" {piece}"),
                };
                let applies = |text: &str, from: &str| *tidies && text.contains(from);
                TIDIED
                    .iter()
                    .fold(spaced, |text, (from, to)| if applies(&text, from) { text.replace(from, to) } else { text })
            }
            Step::WordEnds(suffix) => {
                let space = if state.held.pop().is_some() { " " } else { "" };
                let word = piece.strip_suffix(suffix.as_str()).inspect(|_| state.held.push(b' '));
                format!("{space}{}", word.unwrap_or(&piece).replace(suffix.as_str(), " "))
            }
            Step::Metaspace { symbol, strips } => piece.replace(*symbol, if first && *strips { "" } else { " " }),
            Step::DummyPrefix { symbol, once } => {
                let rest = piece.strip_prefix(*symbol).filter(|_| first);
                state.begun = !first || !rest.unwrap_or(&piece).is_empty() || (*once && rest.is_some());
                rest.unwrap_or(&piece).into()
            }
            Step::StripStart(symbol, most) if first => {
                let count = piece.chars().take(most - state.stripped).take_while(|next| next == symbol).count();
                let rest = &piece[count * symbol.len_utf8()..];
                (state.stripped, state.begun) = (state.stripped + count, !rest.is_empty());
                rest.into()
            }
            Step::StripStart(..) => piece,
            Step::Replace(pattern, with) => {
                let mut replaced = String::new();
                pattern.each_segment(&piece, |range, matched| {
                    replaced += if matched { with } else { &piece[range] };
                    check_length(&replaced)
                })?;
                replaced
            }
            Step::ByteLevel => {
                let bytes: Option<Vec<u8>> = piece.chars().map(byte_of_symbol).collect();
                state.held.extend(bytes.unwrap_or_else(|| piece.into_bytes()));
                take_characters(&mut state.held, |_| 1)
            }
            Step::ByteFallback => match fallback_byte(&piece) {
                Some(byte) => {
                    state.held.push(byte);
                    take_characters(&mut state.held, <[u8]>::len)
                }
                None => bad_bytes(state.held.drain(..).len()).chain(piece.chars()).collect(),
            },
        })
    }
}

fn fallback_byte(piece: &str) -> Option<u8> {
    let digits = piece.strip_prefix("<0x")?.strip_suffix('>').filter(|digits| digits.len() == 2)?;
    u8::from_str_radix(digits, 16).ok()
}

fn bad_bytes(count: usize) -> impl Iterator<Item = char> {
    repeat_n(char::REPLACEMENT_CHARACTER, count)
}

/// Leaves only bytes that more could make a character of. `marks` says how many U+FFFD stand for a bad sequence.
fn take_characters(bytes: &mut Vec<u8>, marks: fn(&[u8]) -> usize) -> String {
    let (mut text, mut taken) = (String::new(), 0);
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        taken += chunk.valid().len();
        let bad = chunk.invalid();
        let unfinished =
            || taken + bad.len() == bytes.len() && str::from_utf8(bad).is_err_and(|fault| fault.error_len().is_none());
        if !bad.is_empty() && !unfinished() {
            text.extend(bad_bytes(marks(bad)));
            taken += bad.len();
        }
    }
    bytes.drain(..taken);
    text
}
