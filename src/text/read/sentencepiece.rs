//! SentencePiece's `.model`.

use prost::Message;

use super::reserve_for_parsing;
use crate::error::{Result, bail, ensure, error};
use crate::text::Definition;
use crate::text::decode::{Decoding, Step};
use crate::text::encoding::Framing;
use crate::text::options::Options;
use crate::text::pieces::{ScoredBpe, TokenizerModel, Unigram, Unknown};
use crate::text::prepare::{Changes, CharMap, Pattern, Rewrite, SPACE_SYMBOL, SentenceRules, Stage};
use crate::text::trie::Trie;
use crate::text::vocabulary::Vocabulary;

#[derive(Message)]
struct File {
    #[prost(message, repeated, tag = "1")]
    pieces: Vec<Piece>,
    #[prost(message, optional, tag = "2")]
    trainer: Option<Trainer>,
    #[prost(message, optional, tag = "3")]
    normalizer: Option<Normalizer>,
    #[prost(message, optional, tag = "5")]
    denormalizer: Option<Normalizer>,
}

#[derive(Message)]
struct Piece {
    #[prost(string, tag = "1")]
    text: String,
    #[prost(float, tag = "2")]
    score: f32,
    #[prost(int32, optional, tag = "3", default = "1")]
    kind: Option<i32>,
}

const NORMAL: i32 = 1;
const UNKNOWN: i32 = 2;
const CONTROL: i32 = 3;
const USER_DEFINED: i32 = 4;
const UNUSED: i32 = 5;
const BYTE: i32 = 6;

#[derive(Message)]
struct Trainer {
    #[prost(int32, optional, tag = "3", default = "1")]
    algorithm: Option<i32>,
    #[prost(bool, tag = "24")]
    space_is_suffix: bool,
    #[prost(bool, tag = "35")]
    byte_fallback: bool,
    #[prost(string, optional, tag = "44", default = " \u{2047} ")]
    unknown_surface: Option<String>,
    #[prost(string, optional, tag = "48", default = "<pad>")]
    pad_piece: Option<String>,
}

const UNIGRAM: i32 = 1;
const BPE: i32 = 2;

#[derive(Message)]
struct Normalizer {
    #[prost(bytes = "vec", tag = "2")]
    map: Vec<u8>,
    #[prost(bool, optional, tag = "3", default = "true")]
    dummy_prefix: Option<bool>,
    #[prost(bool, optional, tag = "4", default = "true")]
    collapses_spaces: Option<bool>,
    #[prost(bool, optional, tag = "5", default = "true")]
    escapes_spaces: Option<bool>,
}

pub fn read(bytes: &[u8]) -> Result<(Definition, Options)> {
    let damaged = |cause: &dyn ToString| {
        error!(InvalidTokenizer, "the SentencePiece model is damaged or cut short: {}", cause.to_string())
    };
    // Each piece starts with this tag.
    let _charge = reserve_for_parsing(bytes, |byte| if byte == b'\n' { 128 } else { 4 })?;
    let File { pieces, trainer, normalizer, denormalizer } = File::decode(bytes).map_err(|fault| damaged(&fault))?;
    let (trainer, normalizer) = trainer.zip(normalizer).ok_or_else(|| damaged(&"its settings are missing"))?;
    let vocabulary = vocabulary(&pieces, trainer.byte_fallback)?;
    let unknown = unknown(&pieces, &trainer, &vocabulary)?;
    let map = (!normalizer.map.is_empty()).then(|| CharMap::new(&normalizer.map)).transpose()?;
    let rules = SentenceRules {
        changes: Changes::new(map, user_symbols(&pieces)),
        space: if normalizer.escapes_spaces() { SPACE_SYMBOL } else { ' ' },
        collapses_spaces: normalizer.collapses_spaces(),
        space_before: normalizer.dummy_prefix() && !trainer.space_is_suffix,
        space_after: normalizer.dummy_prefix() && trainer.space_is_suffix,
    };
    let decoding = match denormalizer.filter(|rules| !rules.map.is_empty()) {
        Some(_) => Err(error!(Unsupported, "decoding with a denormalization map is not supported")),
        None => Ok(decoding(&trainer, &normalizer, unknown.id)),
    };
    let model = match trainer.algorithm() {
        UNIGRAM => TokenizerModel::SingleUnigram(unigram(&pieces, unknown)),
        BPE => TokenizerModel::ScoredBpe(bpe(&pieces, &vocabulary, unknown)?),
        _ => bail!(Unsupported, "only SentencePiece's unigram and BPE models are supported, not word or char"),
    };
    let mut options = Options::new(&vocabulary);
    options.pad_token = vocabulary.id(trainer.pad_piece().as_bytes()).unwrap_or(options.pad_token);
    let stages = vec![Stage::Rewrite(Rewrite::Sentence(rules))];
    Ok((Definition { vocabulary, stages, model, framing: Framing::default(), decoding }, options))
}

fn vocabulary(pieces: &[Piece], has_byte_fallback: bool) -> Result<Vocabulary> {
    let mut vocabulary = Vocabulary::new(pieces.iter().map(|piece| piece.text.as_str()).zip(0..).collect())?;
    for (piece, id) in pieces.iter().zip(0..) {
        let Piece { text, score, .. } = piece;
        ensure!(!text.is_empty(), InvalidTokenizer, "piece {id} is empty");
        ensure!(score.is_finite(), InvalidTokenizer, "the piece {text:?} has a score of {score}");
        ensure!((NORMAL..=BYTE).contains(&piece.kind()), InvalidTokenizer, "the piece {text:?} is of no known type");
        ensure!(vocabulary.id(text.as_bytes()) == Some(id), InvalidTokenizer, "the piece {text:?} is listed twice");
        match piece.kind() {
            CONTROL => vocabulary.mark_special(id),
            USER_DEFINED => vocabulary.reserve_unless_plain(id, has_byte_fallback),
            _ => {}
        }
    }
    Ok(vocabulary)
}

fn unknown(pieces: &[Piece], trainer: &Trainer, vocabulary: &Vocabulary) -> Result<Unknown> {
    let id = pieces.iter().position(|piece| piece.kind() == UNKNOWN).map(|id| id as u32);
    let bytes = if trainer.byte_fallback { vocabulary.byte_ids() } else { Vec::new() };
    ensure!(bytes.iter().all(Option::is_some), InvalidTokenizer, "the model falls back on bytes, but lacks some");
    ensure!(id.is_some() || trainer.byte_fallback, InvalidTokenizer, "the model has no unknown piece");
    Ok(Unknown { id, bytes })
}

fn user_symbols(pieces: &[Piece]) -> Trie {
    let chosen = pieces.iter().zip(0..).filter(|(piece, _)| piece.kind() == USER_DEFINED);
    Trie::new(chosen.map(|(piece, id)| (piece.text.as_str(), id)))
}

fn unigram(pieces: &[Piece], unknown: Unknown) -> Unigram<f32> {
    let score = |piece: &Piece| match piece.kind() {
        NORMAL => piece.score,
        // Better than any other way to spell it.
        USER_DEFINED => (0.1 * (piece.text.len() - 1) as f64) as f32,
        _ => f32::NAN,
    };
    let worst_score = pieces.iter().filter(|piece| piece.kind() == NORMAL).map(score).fold(f32::MAX, f32::min);
    Unigram { scores: pieces.iter().map(score).collect(), worst_score, unknown }
}

fn bpe(pieces: &[Piece], vocabulary: &Vocabulary, unknown: Unknown) -> Result<ScoredBpe> {
    let rank = |piece: &Piece| {
        // The bits of a float, in an order that falls as it rises.
        let bits = piece.score.to_bits();
        let rank = if piece.score.is_sign_negative() { bits } else { i32::MAX as u32 - bits };
        matches!(piece.kind(), NORMAL | USER_DEFINED).then_some(rank)
    };
    let ranks: Vec<_> = pieces.iter().map(rank).collect();
    let is_normal = |text: &str| vocabulary.id(text.as_bytes()).is_some_and(|id| ranks[id as usize].is_some());
    // SentencePiece merges through an unused piece, and takes it apart afterwards.
    for Piece { text, .. } in pieces.iter().filter(|piece| piece.kind() == UNUSED) {
        let is_symbol = |text: &str| text.chars().nth(1).is_none() || is_normal(text);
        let reachable = text.char_indices().skip(1).any(|(at, _)| is_symbol(&text[..at]) && is_symbol(&text[at..]));
        ensure!(!reachable, Unsupported, "merging through an unused piece, such as {text:?}, is not supported");
    }
    let spans_words = |piece: &Piece| piece.text.trim_start_matches(SPACE_SYMBOL).contains(SPACE_SYMBOL);
    let words_are_apart = is_normal(&SPACE_SYMBOL.to_string())
        && !pieces.iter().any(|piece| piece.kind() == NORMAL && spans_words(piece));
    Ok(ScoredBpe {
        ranks,
        user_symbols: user_symbols(pieces),
        boundary: words_are_apart.then_some(SPACE_SYMBOL),
        unknown,
    })
}

fn decoding(trainer: &Trainer, normalizer: &Normalizer, unknown: Option<u32>) -> Decoding {
    let collapses = normalizer.collapses_spaces();
    let steps = [
        (normalizer.dummy_prefix() || collapses)
            .then_some(Step::DummyPrefix { symbol: SPACE_SYMBOL, once: !collapses }),
        Some(Step::Replace(Pattern::Char(SPACE_SYMBOL), " ".into())),
        trainer.byte_fallback.then_some(Step::ByteFallback),
    ];
    let unknown = unknown.map(|id| (id, trainer.unknown_surface().into()));
    Decoding { steps: steps.into_iter().flatten().collect(), unknown }
}
