//! Hugging Face's `tokenizer.json`.

use std::collections::BTreeMap;

use serde_json::Value;

use super::json::Field;
use super::reserve_for_parsing;
use super::steps::{self, affix, flattened, unsupported};
use crate::error::{Error, Reason, Result, bail, ensure, error};
use crate::limits::{MAX_PADDING, MAX_TOKENIZER_STEPS};
use crate::text::Definition;
use crate::text::decode::Decoding;
use crate::text::encoding::{Content, Framing, Template, Trim};
use crate::text::options::{Options, Side, Truncation};
use crate::text::pieces::{Bpe, Merge, Merges, TokenizerModel, Unigram, Unknown, WordPiece};
use crate::text::prepare::{AddedToken, AddedTokens, Rewrite, Stage, rewritten, symbol_of_byte};
use crate::text::trie::{ROOT, Trie};
use crate::text::vocabulary::Vocabulary;

pub fn read(text: &[u8]) -> Result<(Definition, Options)> {
    let _charge = reserve_for_parsing(text, |byte| match byte {
        b'{' => 640,
        b'[' => 144,
        b',' | b':' => 64,
        _ => 2,
    })?;
    let value: Value =
        serde_json::from_slice(text).map_err(|fault| error!(InvalidTokenizer, "the JSON is damaged: {fault}"))?;
    let root = Field { value: &value, name: "" };
    ensure!(
        root.get("model").value.is_object(),
        NotTokenizer,
        "this JSON has no \"model\" section, as vocab.json and tokenizer_config.json have none; use tokenizer.json"
    );
    if let Some(version) = root.get("version").optional(Field::text)? {
        ensure!(version == "1.0", Unsupported, "version {version:?} of tokenizer.json is not supported, only \"1.0\"");
    }
    let (mut vocabulary, model, count) = section(root, "model", model)?;
    let rewrites = section(root, "normalizer", steps::normalizer)?;
    let [raw, normalized] = section(root, "added_tokens", |list| added(list, &mut vocabulary, count, &rewrites))?;
    let splitting = section(root, "pre_tokenizer", steps::pre_tokenizer)?;
    let framing = section(root, "post_processor", framing)?;

    // A file need not list the tokens that frame a row, or its unknown token, among the added ones.
    let has_byte_fallback = model.unknown().has_byte_fallback();
    let added_ids = raw.iter().chain(&normalized).map(|(_, token)| token.id);
    for id in added_ids.chain(framing.special_ids()).chain(model.unknown().id) {
        vocabulary.reserve_unless_plain(id, has_byte_fallback);
    }
    let mut stages: Vec<_> = rewrites.into_iter().map(Stage::Rewrite).collect();
    let is_byte_level = |stage: &Stage| matches!(stage, Stage::Rewrite(Rewrite::ByteLevel));
    let spells_any_text = (has_byte_fallback || stages.iter().chain(&splitting).any(is_byte_level))
        && stages.iter().chain(&splitting).all(Stage::keeps_characters);
    let finding = |mut tokens: Spelled| {
        for (_, token) in &mut tokens {
            token.always_found = !spells_any_text && !vocabulary.is_reserved(token.id);
        }
        (!tokens.is_empty()).then(|| Stage::Added(AddedTokens::new(&tokens)))
    };
    stages = finding(raw).into_iter().chain(stages).chain(finding(normalized)).chain(splitting).collect();

    let decoding = match section(root, "decoder", steps::decoder) {
        Err(fault) if fault.reason() != Reason::Unsupported => return Err(fault),
        steps => steps.map(|steps| Decoding { steps, unknown: None }),
    };
    let mut options = Options::new(&vocabulary);
    section(root, "truncation", |field| field.optional(|field| truncation(field, &mut options)))?;
    section(root, "padding", |field| field.optional(|field| padding(field, &mut options)))?;
    Ok((Definition { vocabulary, stages, model, framing, decoding }, options))
}

fn section<'a, T>(root: Field<'a>, name: &'a str, read: impl FnOnce(Field<'a>) -> Result<T>) -> Result<T> {
    read(root.get(name)).map_err(|fault| fault.within(name))
}

/// Also gives the number of the model's pieces.
fn model(model: Field) -> Result<(Vocabulary, TokenizerModel, usize)> {
    let vocab = model.get("vocab");
    // Older files do not state the type.
    let kind = match model.get("type").optional(Field::text)? {
        Some(kind) => kind,
        None if vocab.value.is_array() => "Unigram",
        None if model.get("merges").present().is_some() => "BPE",
        None if model.get("max_input_chars_per_word").present().is_some() => "WordPiece",
        None if model.get("continuing_subword_prefix").present().is_none() => "WordLevel",
        None => return Err(model.get("type").wrong("a string")),
    };
    let (mut pieces, mut scores) = (Vec::new(), Vec::new());
    if kind == "Unigram" {
        for (entry, id) in vocab.items()?.zip(0..) {
            let [piece, score] = entry.pair()?;
            pieces.push((piece.text()?, id));
            scores.push(score.float()?);
        }
    } else {
        for (piece, value) in vocab.value.as_object().ok_or_else(|| vocab.wrong("an object"))? {
            pieces.push((piece, Field { value, name: piece }.id()?));
        }
    }
    let count = pieces.len();
    let vocabulary = Vocabulary::new(pieces)?;
    let bytes = if model.get("byte_fallback").flag_or(false)? { vocabulary.byte_ids() } else { Vec::new() };
    let unknown_id = model.get("unk_token").optional(Field::text)?.map(|piece| known(&vocabulary, piece));
    let model = match kind {
        "WordLevel" => TokenizerModel::Whole(Unknown { id: unknown_id.and_then(Result::ok), bytes: Vec::new() }),
        "WordPiece" => TokenizerModel::WordPiece(WordPiece {
            continuing: vocabulary.trie.walk(ROOT, model.get("continuing_subword_prefix").text()?.as_bytes()),
            most_chars: model.get("max_input_chars_per_word").count()?,
            unknown: Unknown { id: unknown_id.transpose()?, bytes: Vec::new() },
        }),
        "BPE" => TokenizerModel::Bpe(bpe(model, &vocabulary, unknown_id, bytes)?),
        "Unigram" => {
            let id = model.get("unk_id").optional(Field::id)?;
            ensure!(
                id.is_none_or(|id| (id as usize) < count),
                InvalidTokenizer,
                "\"unk_id\" is past the {count} pieces"
            );
            let worst_score = scores.iter().copied().fold(f64::INFINITY, f64::min);
            TokenizerModel::Unigram(Unigram { scores, worst_score, unknown: Unknown { id, bytes } })
        }
        _ => return Err(unsupported(kind)),
    };
    Ok((vocabulary, model, count))
}

fn known(vocabulary: &Vocabulary, piece: &str) -> Result<u32> {
    vocabulary.trie.get(piece.as_bytes()).ok_or_else(|| error!(InvalidTokenizer, "{piece:?} is not in the vocabulary"))
}

fn bpe(model: Field, vocabulary: &Vocabulary, unknown: Option<Result<u32>>, bytes: Vec<Option<u32>>) -> Result<Bpe> {
    let dropout = model.get("dropout").optional(Field::float)?.unwrap_or(0.0);
    ensure!(dropout == 0.0, Unsupported, "dropout, which makes the ids random, is not supported");
    let prefix = model.get("continuing_subword_prefix").optional(affix)?.unwrap_or_default();
    let mut merges = Merges::default();
    for (merge, rank) in model.get("merges").items()?.zip(0..) {
        let (left, right) = match merge.value.as_str() {
            Some(line) if line.starts_with("#version") => continue,
            Some(line) => line.split_once(' ').ok_or_else(|| merge.wrong("two pieces"))?,
            None => merge.pair().and_then(|[left, right]| Ok((left.text()?, right.text()?)))?,
        };
        let id = |piece: &str| known(vocabulary, piece).map_err(|fault| fault.within(format_args!("merge {rank}")));
        let joined = [left, right.get(prefix.len()..).ok_or_else(|| merge.wrong("a piece with the prefix"))?].concat();
        merges.insert((id(left)?, id(right)?), Merge { rank, id: id(&joined)? });
    }
    // Files that spell every byte sometimes name an unknown token that they lack.
    let spells_all = (0..=u8::MAX).all(|byte| known(vocabulary, &symbol_of_byte(byte).to_string()).is_ok());
    Ok(Bpe {
        merges,
        prefix,
        suffix: model.get("end_of_word_suffix").optional(affix)?.unwrap_or_default(),
        whole_words: model.get("ignore_merges").flag_or(false)?,
        fuses_unknown: model.get("fuse_unk").flag_or(false)?,
        unknown: Unknown { id: unknown.filter(|id| id.is_ok() || !spells_all).transpose()?, bytes },
    })
}

/// Added tokens, each with the text that it is found as.
type Spelled = Vec<(String, AddedToken)>;

/// The added tokens that are found before normalizing, and after. As in `tokenizers`, one that the
/// model lacks gets the next free id, whichever the file states.
fn added(list: Field, vocabulary: &mut Vocabulary, count: usize, rewrites: &[Rewrite]) -> Result<[Spelled; 2]> {
    let (mut ids, mut next_id) = (BTreeMap::new(), count as u32);
    let mut found = [Vec::new(), Vec::new()];
    for token in list.optional(Field::items)?.into_iter().flatten() {
        let (content, normalized) = (token.get("content").text()?, token.get("normalized").flag()?);
        if content.is_empty() {
            continue;
        }
        let id = *ids.entry(content).or_insert_with(|| {
            vocabulary.id(content.as_bytes()).unwrap_or_else(|| {
                next_id += 1;
                next_id - 1
            })
        });
        vocabulary.spell(id, content)?;
        let spelling = if normalized { rewritten(content, rewrites)? } else { content.into() };
        if token.get("special").flag()? {
            vocabulary.mark_special(id);
        } else if spelling != content {
            vocabulary.spell(id, &spelling)?;
        }
        let flag = |name| token.get(name).flag();
        let (single_word, strips_left, strips_right) = (flag("single_word")?, flag("lstrip")?, flag("rstrip")?);
        let token = AddedToken { id, single_word, strips_left, strips_right, always_found: false };
        found[usize::from(normalized)].push((spelling, token));
    }
    vocabulary.set_added(Trie::new(ids));
    Ok(found)
}

fn framing(section: Field) -> Result<Framing> {
    let (mut templates, mut trim) = (Vec::new(), None);
    for (kind, step) in flattened(section, "processors")? {
        let special = |name| Ok::<_, Error>(Content::Special(step.get(name).pair()?[1].id()?));
        let (first, second) = (Content::Text(0), Content::Text(1));
        match kind {
            "ByteLevel" => {}
            "TemplateProcessing" => templates.push((template(step, "single", 1)?, template(step, "pair", 2)?)),
            "BertProcessing" | "RobertaProcessing" => {
                let (cls, sep) = (special("cls")?, special("sep")?);
                let single = vec![(cls, 0), (first, 0), (sep, 0)];
                let rest: &[_] = if kind == "BertProcessing" {
                    &[(second, 1), (sep, 1)]
                } else {
                    &[(sep, 0), (second, 0), (sep, 0)]
                };
                templates.push((single.clone(), [&single, rest].concat()));
            }
            _ => return Err(unsupported(kind)),
        }
        if step.get("trim_offsets").flag_or(false)? {
            trim = Some(Trim { keeps_first_space: step.get("add_prefix_space").flag()? });
        }
    }
    ensure!(templates.len() <= 1, Unsupported, "more than one step that adds special tokens is not supported");
    Ok(match templates.pop() {
        Some((single, pair)) => Framing { single, pair, trim },
        None => Framing { trim, ..Framing::default() },
    })
}

fn template<'a>(step: Field<'a>, name: &'a str, texts: usize) -> Result<Template> {
    let mut template = Vec::new();
    for item in step.get(name).items()? {
        if let Some(text) = item.get("Sequence").present() {
            let content = Content::Text(text.get("id").one_of(&[("A", 0), ("B", 1)][..texts])?);
            template.push((content, text.get("type_id").id()?));
        } else {
            let token = item.get("SpecialToken");
            let (key, type_id) = (token.get("id").text()?, token.get("type_id").id()?);
            let Some(entry) = step.get("special_tokens").get(key).present() else {
                bail!(InvalidTokenizer, "the template has {key:?}, which is not among its special tokens");
            };
            for id in entry.get("ids").items()? {
                template.push((Content::Special(id.id()?), type_id));
            }
        }
        ensure!(template.len() <= MAX_TOKENIZER_STEPS, LimitExceeded, "{name:?} has over {MAX_TOKENIZER_STEPS} items");
    }
    Ok(template)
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
    (options.pad_token, options.pad_type_id) = (field.get("pad_id").id()?, field.get("pad_type_id").id()?);
    Ok(())
}
