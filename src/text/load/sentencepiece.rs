//! Loading SentencePiece's `.model`. The messages are the parts of `sentencepiece_model.proto` that Cameo uses.
//!
//! The names of these messages and their fields appear in the errors for a damaged file.

use prost::Message;

use super::reserve_for_parsing;
use crate::error::{Result, bail, ensure, error};
use crate::text::decoders::{DecoderConfig, DecoderStep};
use crate::text::models::{SentencePieceBpe, TokenizerModel, Unigram, UnknownHandler};
use crate::text::normalizers::{self, CharsMap, Replacements, SentencePieceNormalizer};
use crate::text::options::Options;
use crate::text::pattern::Pattern;
use crate::text::pipeline::{Pipeline, Stage};
use crate::text::post_processor::PostProcessor;
use crate::text::trie::Trie;
use crate::text::vocabulary::{SPACE_SYMBOL, Vocabulary};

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

// The types of a piece.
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

// The types of a model.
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

pub fn read(bytes: &[u8]) -> Result<(Pipeline, Options)> {
    let damaged = |cause: &dyn ToString| {
        error!(InvalidTokenizer, "the SentencePiece model is damaged or cut short: {}", cause.to_string())
    };
    // A line feed is the protobuf tag that starts each piece.
    let _charge = reserve_for_parsing(bytes, |byte| if byte == b'\n' { 128 } else { 4 })?;
    let File { pieces, trainer, normalizer, denormalizer } = File::decode(bytes).map_err(|error| damaged(&error))?;
    let (trainer, normalizer) = trainer.zip(normalizer).ok_or_else(|| damaged(&"its settings are missing"))?;
    let vocabulary = vocabulary(&pieces, trainer.byte_fallback)?;
    let unknown = unknown(&pieces, &trainer, &vocabulary)?;
    let map = (!normalizer.map.is_empty()).then(|| CharsMap::new(&normalizer.map)).transpose()?;
    let text_normalizer = SentencePieceNormalizer {
        replacements: Replacements::new(map, user_symbols(&pieces)),
        space: if normalizer.escapes_spaces() { SPACE_SYMBOL } else { ' ' },
        remove_extra_whitespaces: normalizer.collapses_spaces(),
        dummy_prefix: normalizer.dummy_prefix() && !trainer.space_is_suffix,
        dummy_suffix: normalizer.dummy_prefix() && trainer.space_is_suffix,
    };
    let decoder = match denormalizer.filter(|spec| !spec.map.is_empty()) {
        Some(_) => Err(error!(Unsupported, "decoding with a denormalization map is not supported")),
        None => Ok(decoder(&trainer, &normalizer, unknown.id)),
    };
    let model = match trainer.algorithm() {
        UNIGRAM => TokenizerModel::SentencePieceUnigram(unigram(&pieces, unknown)),
        BPE => TokenizerModel::SentencePieceBpe(bpe(&pieces, &vocabulary, unknown)?),
        _ => bail!(Unsupported, "only SentencePiece's unigram and BPE models are supported, not word or char"),
    };
    let mut options = Options::new(&vocabulary);
    options.pad_token = vocabulary.id(trainer.pad_piece().as_bytes()).unwrap_or(options.pad_token);
    let stages = vec![Stage::Normalize(normalizers::Normalizer::SentencePiece(text_normalizer))];
    Ok((Pipeline { vocabulary, stages, model, post_processor: PostProcessor::default(), decoder }, options))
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
            USER_DEFINED => vocabulary.reserve_unless_plain_text(id, has_byte_fallback),
            _ => {}
        }
    }
    Ok(vocabulary)
}

fn unknown(pieces: &[Piece], trainer: &Trainer, vocabulary: &Vocabulary) -> Result<UnknownHandler> {
    let id = pieces.iter().position(|piece| piece.kind() == UNKNOWN).map(|id| id as u32);
    let byte_ids = if trainer.byte_fallback { vocabulary.byte_ids() } else { Vec::new() };
    ensure!(byte_ids.iter().all(Option::is_some), InvalidTokenizer, "the model falls back on bytes, but lacks some");
    ensure!(id.is_some() || trainer.byte_fallback, InvalidTokenizer, "the model has no unknown piece");
    Ok(UnknownHandler { id, byte_ids })
}

fn user_symbols(pieces: &[Piece]) -> Trie {
    let user_defined = pieces.iter().zip(0..).filter(|(piece, _)| piece.kind() == USER_DEFINED);
    Trie::new(user_defined.map(|(piece, id)| (piece.text.as_str(), id)))
}

fn unigram(pieces: &[Piece], unknown: UnknownHandler) -> Unigram<f32> {
    let score = |piece: &Piece| match piece.kind() {
        NORMAL => piece.score,
        // This beats any other segmentation of the same text.
        USER_DEFINED => (0.1 * (piece.text.len() - 1) as f64) as f32,
        _ => f32::NAN,
    };
    let min_score = pieces.iter().filter(|piece| piece.kind() == NORMAL).map(score).fold(f32::MAX, f32::min);
    Unigram { scores: pieces.iter().map(score).collect(), min_score, unknown }
}

fn bpe(pieces: &[Piece], vocabulary: &Vocabulary, unknown: UnknownHandler) -> Result<SentencePieceBpe> {
    let rank = |piece: &Piece| {
        // Maps the score to an integer that decreases as the score increases.
        let bits = piece.score.to_bits();
        let rank = if piece.score.is_sign_negative() { bits } else { i32::MAX as u32 - bits };
        matches!(piece.kind(), NORMAL | USER_DEFINED).then_some(rank)
    };
    let ranks: Vec<_> = pieces.iter().map(rank).collect();
    let is_normal = |text: &str| vocabulary.id(text.as_bytes()).is_some_and(|id| ranks[id as usize].is_some());
    // SentencePiece can merge into an unused piece, and splits it again afterwards.
    for Piece { text, .. } in pieces.iter().filter(|piece| piece.kind() == UNUSED) {
        let is_symbol = |text: &str| text.chars().nth(1).is_none() || is_normal(text);
        let reachable = text.char_indices().skip(1).any(|(at, _)| is_symbol(&text[..at]) && is_symbol(&text[at..]));
        ensure!(!reachable, Unsupported, "merging through an unused piece, such as {text:?}, is not supported");
    }
    let spans_words = |piece: &Piece| piece.text.trim_start_matches(SPACE_SYMBOL).contains(SPACE_SYMBOL);
    let pieces_stay_within_words = is_normal(&SPACE_SYMBOL.to_string())
        && !pieces.iter().any(|piece| piece.kind() == NORMAL && spans_words(piece));
    Ok(SentencePieceBpe {
        ranks,
        user_symbols: user_symbols(pieces),
        boundary: pieces_stay_within_words.then_some(SPACE_SYMBOL),
        unknown,
    })
}

fn decoder(trainer: &Trainer, normalizer: &Normalizer, unknown: Option<u32>) -> DecoderConfig {
    let collapses = normalizer.collapses_spaces();
    let steps = [
        (normalizer.dummy_prefix() || collapses)
            .then_some(DecoderStep::DummyPrefix { symbol: SPACE_SYMBOL, once: !collapses }),
        Some(DecoderStep::Replace(Pattern::Char(SPACE_SYMBOL), " ".into())),
        trainer.byte_fallback.then_some(DecoderStep::ByteFallback),
    ];
    let unknown = unknown.map(|id| (id, trainer.unknown_surface().into()));
    DecoderConfig { steps: steps.into_iter().flatten().collect(), unknown }
}
