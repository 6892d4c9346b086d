//! Decoders, which turn ids back into text.
//!
//! Each piece passes through a chain of steps that keep a little state, so decoding a whole text and decoding a stream
//! share one implementation.

use std::iter::repeat_n;

use super::Tokenizer;
use super::byte_level::char_to_byte;
use super::memory::MemoryTracker;
use super::pattern::Pattern;
use crate::error::{Result, ensure};
use crate::limits::MAX_PIECE_BYTES;

pub struct DecoderConfig {
    pub steps: Vec<DecoderStep>,
    /// The id of SentencePiece's unknown piece, and the text that it decodes to.
    pub unknown: Option<(u32, String)>,
}

impl DecoderConfig {
    /// The bytes of a piece that is not the first, which need not be whole characters.
    #[cfg(feature = "chat")]
    pub fn bytes_of(&self, piece: &str) -> Result<Vec<u8>> {
        let mut piece = piece.to_string();
        for step in &self.steps {
            let bytes = match step {
                DecoderStep::ByteLevel => piece.chars().map(char_to_byte).collect(),
                DecoderStep::ByteFallback => fallback_byte(&piece).map(|byte| vec![byte]),
                _ => None,
            };
            match bytes {
                Some(bytes) => return Ok(bytes),
                None => piece = step.apply(piece, &mut StepState { started: true, ..StepState::default() })?,
            }
        }
        Ok(piece.into_bytes())
    }
}

pub enum DecoderStep {
    /// Puts a space between pieces.
    JoinWithSpaces,
    /// Puts a space before each piece that lacks the prefix. `cleanup` removes spaces before punctuation and
    /// contractions.
    WordPiece {
        prefix: String,
        cleanup: bool,
    },
    /// Replaces the end-of-word suffix with a space, except at the end of the text.
    Bpe(String),
    /// Replaces the symbol with a space. With `strip_first`, the symbols in the first piece are dropped instead.
    Metaspace {
        symbol: char,
        strip_first: bool,
    },
    /// Drops SentencePiece's dummy prefix: only the first symbol if `once`, or else one from each piece until some text
    /// has been output.
    DummyPrefix {
        symbol: char,
        once: bool,
    },
    /// Drops up to this many copies of the character from the start of the text.
    StripStart(char, usize),
    Replace(Pattern, String),
    /// Every character stands for a byte.
    ByteLevel,
    /// A piece such as `<0x0A>` stands for a byte.
    ByteFallback,
}

#[derive(Clone, Default)]
struct StepState {
    /// Whether the step is past the start of the text.
    started: bool,
    /// How many characters [`DecoderStep::StripStart`] has dropped.
    stripped: usize,
    /// Bytes held back until later pieces arrive.
    pending: Vec<u8>,
}

/// A streaming decoder. It takes ids a few at a time, and never outputs part of a character.
pub struct Decoder {
    tokenizer: Tokenizer,
    states: Vec<StepState>,
}

impl Decoder {
    pub(super) fn new(tokenizer: Tokenizer) -> Result<Decoder> {
        let steps = tokenizer.pipeline.decoder.as_ref().map_err(Clone::clone)?.steps.len();
        Ok(Decoder { tokenizer, states: vec![StepState::default(); steps] })
    }

    /// Returns the text that these ids complete. Ids past the vocabulary are skipped. If any id is negative, the call
    /// fails and consumes none of them.
    pub fn push(&mut self, ids: &[i64]) -> Result<String> {
        let Tokenizer { pipeline, options } = &self.tokenizer;
        let config = pipeline.decoder.as_ref().map_err(Clone::clone)?;
        let vocabulary = &pipeline.vocabulary;
        ids.iter().filter(|&&id| id < 0).try_for_each(|&id| vocabulary.checked_piece(id).map(drop))?;
        let mut text = String::new();
        let mut memory = MemoryTracker::default();
        for &id in ids {
            // Models often have more logits than their tokenizers have pieces.
            let Some(piece) = vocabulary.piece(id) else { continue };
            let skipped = options.skip_special_tokens && vocabulary.is_special(id as u32);
            let piece = match &config.unknown {
                Some((unknown, surface)) if i64::from(*unknown) == id => surface,
                _ if skipped => continue,
                _ => piece,
            };
            let part = run_steps(&config.steps, &mut self.states, piece.into())?;
            memory.reserve(&mut text, part.len())?;
            text += &part;
        }
        Ok(text)
    }

    /// Flushes the rest of the text, with U+FFFD for an incomplete character, and resets the decoder.
    pub fn finish(&mut self) -> Result<String> {
        let steps = &self.tokenizer.pipeline.decoder.as_ref().map_err(Clone::clone)?.steps;
        let mut text = String::new();
        for (index, step) in steps.iter().enumerate() {
            let StepState { pending, .. } = std::mem::take(&mut self.states[index]);
            let rest = match step {
                DecoderStep::ByteLevel if !pending.is_empty() => replacement_chars(1).collect(),
                DecoderStep::ByteFallback if !pending.is_empty() => replacement_chars(pending.len()).collect(),
                _ => continue,
            };
            text += &run_steps(&steps[index + 1..], &mut self.states[index + 1..], rest)?;
        }
        Ok(text)
    }
}

fn run_steps(steps: &[DecoderStep], states: &mut [StepState], piece: String) -> Result<String> {
    steps.iter().zip(states).try_fold(piece, |piece, (step, state)| {
        let piece = step.apply(piece, state)?;
        check_length(&piece).map(|()| piece)
    })
}

fn check_length(piece: &str) -> Result<()> {
    ensure!(piece.len() <= 4 * MAX_PIECE_BYTES, LimitExceeded, "the decoder makes {} bytes of one piece", piece.len());
    Ok(())
}

/// The replacements of WordPiece's cleanup, which apply in this order.
const WORDPIECE_CLEANUP: [(&str, &str); 11] = [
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

impl DecoderStep {
    fn apply(&self, piece: String, state: &mut StepState) -> Result<String> {
        let first = !std::mem::replace(&mut state.started, true);
        Ok(match self {
            DecoderStep::JoinWithSpaces if first => piece,
            DecoderStep::JoinWithSpaces => format!(" {piece}"),
            DecoderStep::WordPiece { prefix, cleanup } => {
                let spaced = match piece.strip_prefix(prefix.as_str()) {
                    _ if first => piece,
                    Some(rest) => rest.into(),
                    None => format!(" {piece}"),
                };
                let applies = |text: &str, from: &str| *cleanup && text.contains(from);
                WORDPIECE_CLEANUP
                    .iter()
                    .fold(spaced, |text, (from, to)| if applies(&text, from) { text.replace(from, to) } else { text })
            }
            DecoderStep::Bpe(suffix) => {
                let space = if state.pending.pop().is_some() { " " } else { "" };
                let word = piece.strip_suffix(suffix.as_str()).inspect(|_| state.pending.push(b' '));
                format!("{space}{}", word.unwrap_or(&piece).replace(suffix.as_str(), " "))
            }
            DecoderStep::Metaspace { symbol, strip_first } => {
                piece.replace(*symbol, if first && *strip_first { "" } else { " " })
            }
            DecoderStep::DummyPrefix { symbol, once } => {
                let rest = piece.strip_prefix(*symbol).filter(|_| first);
                state.started = !first || !rest.unwrap_or(&piece).is_empty() || (*once && rest.is_some());
                rest.unwrap_or(&piece).into()
            }
            DecoderStep::StripStart(symbol, max) if first => {
                let count = piece.chars().take(max - state.stripped).take_while(|c| c == symbol).count();
                let rest = &piece[count * symbol.len_utf8()..];
                state.stripped += count;
                state.started = !rest.is_empty();
                rest.into()
            }
            DecoderStep::StripStart(..) => piece,
            DecoderStep::Replace(pattern, content) => {
                let mut replaced = String::new();
                pattern.for_each_segment(&piece, |range, matched| {
                    replaced += if matched { content } else { &piece[range] };
                    check_length(&replaced)
                })?;
                replaced
            }
            DecoderStep::ByteLevel => {
                let bytes: Option<Vec<u8>> = piece.chars().map(char_to_byte).collect();
                state.pending.extend(bytes.unwrap_or_else(|| piece.into_bytes()));
                drain_utf8(&mut state.pending, |_| 1)
            }
            DecoderStep::ByteFallback => match fallback_byte(&piece) {
                Some(byte) => {
                    state.pending.push(byte);
                    drain_utf8(&mut state.pending, <[u8]>::len)
                }
                None => replacement_chars(state.pending.drain(..).len()).chain(piece.chars()).collect(),
            },
        })
    }
}

fn fallback_byte(piece: &str) -> Option<u8> {
    let digits = piece.strip_prefix("<0x")?.strip_suffix('>').filter(|digits| digits.len() == 2)?;
    u8::from_str_radix(digits, 16).ok()
}

fn replacement_chars(count: usize) -> impl Iterator<Item = char> {
    repeat_n(char::REPLACEMENT_CHARACTER, count)
}

/// Drains `bytes` as UTF-8, leaving only an incomplete character at the end. `replacement_count` says how many U+FFFD
/// stand for an invalid sequence.
fn drain_utf8(bytes: &mut Vec<u8>, replacement_count: fn(&[u8]) -> usize) -> String {
    let mut text = String::new();
    let mut consumed = 0;
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        consumed += chunk.valid().len();
        let invalid = chunk.invalid();
        let is_last = consumed + invalid.len() == bytes.len();
        let unfinished = || is_last && str::from_utf8(invalid).is_err_and(|error| error.error_len().is_none());
        if !invalid.is_empty() && !unfinished() {
            text.extend(replacement_chars(replacement_count(invalid)));
            consumed += invalid.len();
        }
    }
    bytes.drain(..consumed);
    text
}
