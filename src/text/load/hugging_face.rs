//! Loading Hugging Face's `tokenizer.json`.

use std::collections::BTreeMap;

use serde_json::Value;

use super::components::{self, bounded_string, unsupported};
use super::json::Field;
use super::reserve_for_parsing;
use crate::error::{Reason, Result, ensure, error};
use crate::limits::MAX_PADDING;
use crate::text::added_tokens::{AddedToken, AddedTokens};
use crate::text::byte_level::byte_to_char;
use crate::text::decoders::DecoderConfig;
use crate::text::models::{Bpe, Merge, Merges, TokenizerModel, Unigram, UnknownHandler, WordPiece};
use crate::text::normalizers::{Normalizer, normalize_piece};
use crate::text::options::{Options, Side, Truncation};
use crate::text::pipeline::{Pipeline, Stage};
use crate::text::trie::{ROOT, Trie};
use crate::text::vocabulary::Vocabulary;

pub fn read(text: &[u8]) -> Result<(Pipeline, Options)> {
    let _charge = reserve_for_parsing(text, |byte| match byte {
        b'{' => 640,
        b'[' => 144,
        b',' | b':' => 64,
        _ => 2,
    })?;
    let value: Value =
        serde_json::from_slice(text).map_err(|error| error!(InvalidTokenizer, "the JSON is damaged: {error}"))?;
    let root = Field { value: &value, name: "" };
    ensure!(
        root.get("model").value.is_object(),
        NotTokenizer,
        "this JSON has no \"model\" section, as vocab.json and tokenizer_config.json have none; use tokenizer.json"
    );
    if let Some(version) = root.get("version").optional(Field::text)? {
        ensure!(version == "1.0", Unsupported, "version {version:?} of tokenizer.json is not supported, only \"1.0\"");
    }
    let ModelSection { mut vocabulary, model, piece_count } = section(root, "model", model)?;
    let normalizers = section(root, "normalizer", components::normalizer)?;
    let added = section(root, "added_tokens", |list| added_tokens(list, &mut vocabulary, piece_count, &normalizers))?;
    let pre_tokenizers = section(root, "pre_tokenizer", components::pre_tokenizer)?;
    let post_processor = section(root, "post_processor", components::post_processor)?;

    // A file need not list the post-processor's special tokens, or the unknown token, among its added tokens.
    let has_byte_fallback = model.unknown().has_byte_fallback();
    let added_ids = added.raw.iter().chain(&added.normalized).map(|(_, token)| token.id);
    for id in added_ids.chain(post_processor.special_ids()).chain(model.unknown().id) {
        vocabulary.reserve_unless_plain_text(id, has_byte_fallback);
    }
    let stages = assemble_stages(added, normalizers, pre_tokenizers, &vocabulary, has_byte_fallback);

    let decoder = match section(root, "decoder", components::decoder) {
        Err(error) if error.reason() != Reason::Unsupported => return Err(error),
        steps => steps.map(|steps| DecoderConfig { steps, unknown: None }),
    };
    let mut options = Options::new(&vocabulary);
    section(root, "truncation", |field| field.optional(|field| truncation(field, &mut options)))?;
    section(root, "padding", |field| field.optional(|field| padding(field, &mut options)))?;
    Ok((Pipeline { vocabulary, stages, model, post_processor, decoder }, options))
}

/// Reads one top-level section, and names it in any error.
fn section<'a, T>(root: Field<'a>, name: &'a str, read: impl FnOnce(Field<'a>) -> Result<T>) -> Result<T> {
    read(root.get(name)).map_err(|error| error.context(name))
}

/// Orders the stages as `tokenizers` does: raw added tokens, normalizers, normalized added tokens, pre-tokenizers.
fn assemble_stages(
    added: AddedTokensSection,
    normalizers: Vec<Normalizer>,
    pre_tokenizers: Vec<Stage>,
    vocabulary: &Vocabulary,
    has_byte_fallback: bool,
) -> Vec<Stage> {
    let normalizers: Vec<_> = normalizers.into_iter().map(Stage::Normalize).collect();
    let text_stages = || normalizers.iter().chain(&pre_tokenizers);
    let is_byte_level = text_stages().any(|stage| matches!(stage, Stage::Normalize(Normalizer::ByteLevel)));
    let encodes_any_text = (has_byte_fallback || is_byte_level) && text_stages().all(Stage::is_lossless);
    let added_stage = |mut tokens: Vec<(String, AddedToken)>| {
        for (_, token) in &mut tokens {
            token.always_matches = !encodes_any_text && !vocabulary.is_reserved(token.id);
        }
        (!tokens.is_empty()).then(|| Stage::AddedTokens(AddedTokens::new(&tokens)))
    };
    added_stage(added.raw)
        .into_iter()
        .chain(normalizers)
        .chain(added_stage(added.normalized))
        .chain(pre_tokenizers)
        .collect()
}

struct ModelSection {
    vocabulary: Vocabulary,
    model: TokenizerModel,
    /// How many pieces the model lists.
    piece_count: usize,
}

fn model(model: Field) -> Result<ModelSection> {
    let vocab = model.get("vocab");
    // Older files do not state the type.
    let kind = match model.get("type").optional(Field::text)? {
        Some(kind) => kind,
        None if vocab.value.is_array() => "Unigram",
        None if model.get("merges").present().is_some() => "BPE",
        None if model.get("max_input_chars_per_word").present().is_some() => "WordPiece",
        None if model.get("continuing_subword_prefix").present().is_none() => "WordLevel",
        None => return Err(model.get("type").invalid("a string")),
    };
    let (mut pieces, mut scores) = (Vec::new(), Vec::new());
    if kind == "Unigram" {
        for (entry, id) in vocab.items()?.zip(0..) {
            let [piece, score] = entry.pair()?;
            pieces.push((piece.text()?, id));
            scores.push(score.float()?);
        }
    } else {
        for (piece, value) in vocab.value.as_object().ok_or_else(|| vocab.invalid("an object"))? {
            pieces.push((piece, Field { value, name: piece }.id()?));
        }
    }
    let count = pieces.len();
    let vocabulary = Vocabulary::new(pieces)?;
    let byte_ids = if model.get("byte_fallback").flag_or(false)? { vocabulary.byte_ids() } else { Vec::new() };
    let unknown_id = model.get("unk_token").optional(Field::text)?.map(|piece| piece_id(&vocabulary, piece));
    let model = match kind {
        "WordLevel" => {
            TokenizerModel::WordLevel(UnknownHandler { id: unknown_id.and_then(Result::ok), byte_ids: Vec::new() })
        }
        "WordPiece" => TokenizerModel::WordPiece(WordPiece {
            subword_root: vocabulary.trie.walk(ROOT, model.get("continuing_subword_prefix").text()?.as_bytes()),
            max_input_chars_per_word: model.get("max_input_chars_per_word").count()?,
            unknown: UnknownHandler { id: unknown_id.transpose()?, byte_ids: Vec::new() },
        }),
        "BPE" => TokenizerModel::Bpe(bpe(model, &vocabulary, unknown_id, byte_ids)?),
        "Unigram" => {
            let id = model.get("unk_id").optional(Field::id)?;
            ensure!(
                id.is_none_or(|id| (id as usize) < count),
                InvalidTokenizer,
                "\"unk_id\" is past the {count} pieces"
            );
            let min_score = scores.iter().copied().fold(f64::INFINITY, f64::min);
            TokenizerModel::Unigram(Unigram { scores, min_score, unknown: UnknownHandler { id, byte_ids } })
        }
        _ => return Err(unsupported(kind)),
    };
    Ok(ModelSection { vocabulary, model, piece_count: count })
}

fn piece_id(vocabulary: &Vocabulary, piece: &str) -> Result<u32> {
    vocabulary.trie.get(piece.as_bytes()).ok_or_else(|| error!(InvalidTokenizer, "{piece:?} is not in the vocabulary"))
}

fn bpe(model: Field, vocabulary: &Vocabulary, unknown: Option<Result<u32>>, byte_ids: Vec<Option<u32>>) -> Result<Bpe> {
    let dropout = model.get("dropout").optional(Field::float)?.unwrap_or(0.0);
    ensure!(dropout == 0.0, Unsupported, "dropout, which makes the ids random, is not supported");
    let prefix = model.get("continuing_subword_prefix").optional(bounded_string)?.unwrap_or_default();
    let mut merges = Merges::default();
    for (merge, rank) in model.get("merges").items()?.zip(0..) {
        let (left, right) = match merge.value.as_str() {
            Some(line) if line.starts_with("#version") => continue,
            Some(line) => line.split_once(' ').ok_or_else(|| merge.invalid("two pieces"))?,
            None => merge.pair().and_then(|[left, right]| Ok((left.text()?, right.text()?)))?,
        };
        let id = |piece: &str| piece_id(vocabulary, piece).map_err(|error| error.context(format_args!("merge {rank}")));
        let joined =
            [left, right.get(prefix.len()..).ok_or_else(|| merge.invalid("a piece with the prefix"))?].concat();
        merges.insert((id(left)?, id(right)?), Merge { rank, id: id(&joined)? });
    }
    // Byte-level files, which cover every byte, sometimes name an unknown token that is not in their vocabulary.
    let covers_all_bytes = (0..=u8::MAX).all(|byte| piece_id(vocabulary, &byte_to_char(byte).to_string()).is_ok());
    Ok(Bpe {
        merges,
        prefix,
        suffix: model.get("end_of_word_suffix").optional(bounded_string)?.unwrap_or_default(),
        ignore_merges: model.get("ignore_merges").flag_or(false)?,
        fuse_unknown: model.get("fuse_unk").flag_or(false)?,
        unknown: UnknownHandler { id: unknown.filter(|id| id.is_ok() || !covers_all_bytes).transpose()?, byte_ids },
    })
}

/// The added tokens, each with the text that it matches.
#[derive(Default)]
struct AddedTokensSection {
    /// Matched before the normalizers run.
    raw: Vec<(String, AddedToken)>,
    /// Matched after the normalizers have run.
    normalized: Vec<(String, AddedToken)>,
}

/// Reads the added tokens, and enters them in `vocabulary`. As in `tokenizers`, a token that the model lacks gets the
/// next free id, regardless of the id in the file.
fn added_tokens(
    list: Field,
    vocabulary: &mut Vocabulary,
    piece_count: usize,
    normalizers: &[Normalizer],
) -> Result<AddedTokensSection> {
    let mut ids = BTreeMap::new();
    let mut next_id = piece_count as u32;
    let mut added = AddedTokensSection::default();
    for token in list.optional(Field::items)?.into_iter().flatten() {
        let content = token.get("content").text()?;
        let normalized = token.get("normalized").flag()?;
        if content.is_empty() {
            continue;
        }
        let id = *ids.entry(content).or_insert_with(|| {
            vocabulary.id(content.as_bytes()).unwrap_or_else(|| {
                next_id += 1;
                next_id - 1
            })
        });
        vocabulary.set_piece(id, content)?;
        let text = if normalized { normalize_piece(content, normalizers)? } else { content.into() };
        if token.get("special").flag()? {
            vocabulary.mark_special(id);
        } else if text != content {
            vocabulary.set_piece(id, &text)?;
        }
        let token = AddedToken {
            id,
            single_word: token.get("single_word").flag()?,
            lstrip: token.get("lstrip").flag()?,
            rstrip: token.get("rstrip").flag()?,
            always_matches: false,
        };
        let group = if normalized { &mut added.normalized } else { &mut added.raw };
        group.push((text, token));
    }
    vocabulary.set_added(Trie::new(ids));
    Ok(added)
}

const SIDES: [(&str, Side); 2] = [("Right", Side::Right), ("Left", Side::Left)];

fn truncation(field: Field, options: &mut Options) -> Result<()> {
    options.max_length = field.get("max_length").count()?;
    options.truncation_side = field.get("direction").optional(|side| side.one_of(&SIDES))?.unwrap_or_default();
    options.truncation = field.get("strategy").one_of(&[
        ("LongestFirst", Truncation::LongestFirst),
        ("OnlyFirst", Truncation::OnlyFirst),
        ("OnlySecond", Truncation::OnlySecond),
    ])?;
    Ok(())
}

fn padding(field: Field, options: &mut Options) -> Result<()> {
    let strategy = field.get("strategy");
    options.pad_to = if strategy.value == "BatchLongest" { 0 } else { strategy.get("Fixed").count()? };
    options.pad_to_multiple_of = field.get("pad_to_multiple_of").optional(Field::count)?.unwrap_or(0);
    let length = options.pad_to.max(options.pad_to_multiple_of);
    ensure!(length <= MAX_PADDING, LimitExceeded, "a length of {length} is over the limit of {MAX_PADDING}");
    options.padding_side = field.get("direction").one_of(&SIDES)?;
    options.pad_token = field.get("pad_id").id()?;
    options.pad_type_id = field.get("pad_type_id").id()?;
    Ok(())
}
