//! Parsing the normalizer, pre-tokenizer, post-processor and decoder of a `tokenizer.json`.

use base64::Engine;

use super::json::Field;
use crate::error::{Error, Result, bail, ensure, error};
use crate::limits::{MAX_PIECE_BYTES, MAX_TOKENIZER_STEPS};
use crate::text::decoders::DecoderStep;
use crate::text::normalizers::{CharsMap, Normalizer, PrependScheme, UnicodeForm};
use crate::text::pattern::Pattern;
use crate::text::pipeline::Stage;
use crate::text::post_processor::{PostProcessor, Template, TemplatePiece, TrimOffsets};
use crate::text::pre_tokenizers::{DelimiterBehavior, Split, is_punctuation};

const GPT2_PATTERN: &str = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+";
/// `tokenizers` runs this pattern on a different regex engine, whose `\w` includes the two zero-width joiners.
const WORDS_AND_PUNCTUATION: &str = r"[\w\x{200c}\x{200d}]+|[^\w\x{200c}\x{200d}\s]+";

/// The steps of a section in order, each with its type. A `Sequence` is replaced by the steps under its key `list`.
pub fn flatten_sequences<'a>(section: Field<'a>, list: &'a str) -> Result<Vec<(&'a str, Field<'a>)>> {
    let mut steps = Vec::new();
    let mut stack = Vec::from_iter(section.present());
    while let Some(step) = stack.pop() {
        match step.get("type").text()? {
            "Sequence" => stack.extend(step.get(list).items()?),
            kind => steps.push((kind, step)),
        }
    }
    ensure!(steps.len() <= MAX_TOKENIZER_STEPS, LimitExceeded, "it has over {MAX_TOKENIZER_STEPS} steps");
    steps.reverse();
    Ok(steps)
}

pub fn unsupported(kind: &str) -> Error {
    error!(Unsupported, "the type {kind:?} is not supported")
}

/// Reads a string that a step writes into text, and so must have a bounded length.
pub fn bounded_string(field: Field) -> Result<String> {
    let text = field.text()?;
    ensure!(text.len() <= MAX_PIECE_BYTES, LimitExceeded, "{:?} has over {MAX_PIECE_BYTES} bytes", field.name);
    Ok(text.into())
}

fn pattern(step: Field) -> Result<Pattern> {
    let pattern = step.get("pattern");
    match pattern.get("Regex").present() {
        Some(source) => Pattern::regex(source.text()?),
        None => Pattern::literal(pattern.get("String").text()?),
    }
}

fn metaspace(step: Field) -> Result<(char, PrependScheme)> {
    let schemes = [("always", PrependScheme::Always), ("first", PrependScheme::First), ("never", PrependScheme::Never)];
    let scheme = step.get("prepend_scheme").optional(|scheme| scheme.one_of(&schemes))?;
    let prepend = if step.get("add_prefix_space").flag_or(true)? { scheme } else { Some(PrependScheme::Never) };
    Ok((step.get("replacement").char()?, prepend.unwrap_or(PrependScheme::Always)))
}

fn behavior(field: Field) -> Result<DelimiterBehavior> {
    field.one_of(&[
        ("Removed", DelimiterBehavior::Removed),
        ("Isolated", DelimiterBehavior::Isolated),
        ("Contiguous", DelimiterBehavior::Contiguous),
        ("MergedWithPrevious", DelimiterBehavior::MergedWithPrevious),
        ("MergedWithNext", DelimiterBehavior::MergedWithNext),
    ])
}

pub fn normalizer(section: Field) -> Result<Vec<Normalizer>> {
    let mut normalizers = Vec::new();
    for (kind, step) in flatten_sequences(section, "normalizers")? {
        normalizers.push(match kind {
            "BertNormalizer" => {
                let lowercase = step.get("lowercase").flag()?;
                let strips_accents = step.get("strip_accents").flag_or(lowercase)?;
                let all = [
                    step.get("clean_text").flag()?.then_some(Normalizer::BertCleanText),
                    step.get("handle_chinese_chars").flag()?.then_some(Normalizer::PadChineseChars),
                    strips_accents.then_some(Normalizer::Unicode(UnicodeForm::Nfd)),
                    strips_accents.then_some(Normalizer::StripNonspacingMarks),
                    lowercase.then_some(Normalizer::Lowercase),
                ];
                normalizers.extend(all.into_iter().flatten());
                continue;
            }
            "NFC" => Normalizer::Unicode(UnicodeForm::Nfc),
            "NFD" => Normalizer::Unicode(UnicodeForm::Nfd),
            "NFKC" => Normalizer::Unicode(UnicodeForm::Nfkc),
            "NFKD" => Normalizer::Unicode(UnicodeForm::Nfkd),
            "Nmt" => Normalizer::Nmt,
            "Lowercase" => Normalizer::Lowercase,
            "StripAccents" => Normalizer::StripAccents,
            "ByteLevel" => Normalizer::ByteLevel,
            "Strip" => {
                Normalizer::Strip { left: step.get("strip_left").flag()?, right: step.get("strip_right").flag()? }
            }
            "Prepend" => Normalizer::Prepend(bounded_string(step.get("prepend"))?),
            "Replace" => Normalizer::Replace(pattern(step)?, bounded_string(step.get("content"))?),
            "Precompiled" => {
                let map = step.get("precompiled_charsmap");
                let bytes = base64::engine::general_purpose::STANDARD.decode(map.text()?);
                Normalizer::Precompiled(CharsMap::new(&bytes.map_err(|_| map.invalid("base64"))?)?)
            }
            _ => return Err(unsupported(kind)),
        });
    }
    Ok(normalizers)
}

pub fn pre_tokenizer(section: Field) -> Result<Vec<Stage>> {
    let split = |pattern, behavior| Stage::Split(Split { pattern, behavior, invert: false });
    let at_whitespace = || split(Pattern::Class(char::is_whitespace), DelimiterBehavior::Removed);
    let mut stages = Vec::new();
    for (kind, step) in flatten_sequences(section, "pretokenizers")? {
        match kind {
            "WhitespaceSplit" => stages.push(at_whitespace()),
            "BertPreTokenizer" => {
                stages.extend([at_whitespace(), split(Pattern::Class(is_punctuation), DelimiterBehavior::Isolated)]);
            }
            "Whitespace" => {
                let pattern = Pattern::regex(WORDS_AND_PUNCTUATION)?;
                stages.push(Stage::Split(Split { pattern, behavior: DelimiterBehavior::Removed, invert: true }));
            }
            "Punctuation" => {
                let behavior = step.get("behavior").optional(behavior)?.unwrap_or(DelimiterBehavior::Isolated);
                stages.push(split(Pattern::Class(is_punctuation), behavior));
            }
            "Digits" => {
                let individual_digits = step.get("individual_digits").flag()?;
                let behavior =
                    if individual_digits { DelimiterBehavior::Isolated } else { DelimiterBehavior::Contiguous };
                stages.push(split(Pattern::Class(char::is_numeric), behavior));
            }
            "CharDelimiterSplit" => {
                stages.push(split(Pattern::Char(step.get("delimiter").char()?), DelimiterBehavior::Removed))
            }
            "Split" => {
                let behavior = behavior(step.get("behavior"))?;
                let invert = step.get("invert").flag()?;
                stages.push(Stage::Split(Split { pattern: pattern(step)?, behavior, invert }));
            }
            "Metaspace" => {
                let (symbol, prepend) = metaspace(step)?;
                stages.push(Stage::Normalize(Normalizer::Metaspace(symbol, prepend)));
                if step.get("split").flag_or(true)? {
                    stages.push(split(Pattern::Char(symbol), DelimiterBehavior::MergedWithNext));
                }
            }
            "ByteLevel" => {
                if step.get("add_prefix_space").flag()? {
                    stages.push(Stage::Normalize(Normalizer::Metaspace(' ', PrependScheme::Always)));
                }
                if step.get("use_regex").flag_or(true)? {
                    stages.push(split(Pattern::regex(GPT2_PATTERN)?, DelimiterBehavior::Isolated));
                }
                stages.push(Stage::Normalize(Normalizer::ByteLevel));
            }
            _ => return Err(unsupported(kind)),
        }
    }
    Ok(stages)
}

pub fn post_processor(section: Field) -> Result<PostProcessor> {
    use TemplatePiece::{Sequence, SpecialToken};

    let mut templates = Vec::new();
    let mut trim = None;
    for (kind, step) in flatten_sequences(section, "processors")? {
        let special = |name| Ok::<_, Error>(SpecialToken(step.get(name).pair()?[1].id()?));
        match kind {
            "ByteLevel" => {}
            "TemplateProcessing" => templates.push((template(step, "single", 1)?, template(step, "pair", 2)?)),
            "BertProcessing" | "RobertaProcessing" => {
                let (cls, sep) = (special("cls")?, special("sep")?);
                let single = vec![(cls, 0), (Sequence(0), 0), (sep, 0)];
                let rest: &[_] = if kind == "BertProcessing" {
                    &[(Sequence(1), 1), (sep, 1)]
                } else {
                    &[(sep, 0), (Sequence(1), 0), (sep, 0)]
                };
                templates.push((single.clone(), [&single, rest].concat()));
            }
            _ => return Err(unsupported(kind)),
        }
        if step.get("trim_offsets").flag_or(false)? {
            trim = Some(TrimOffsets { add_prefix_space: step.get("add_prefix_space").flag()? });
        }
    }
    ensure!(templates.len() <= 1, Unsupported, "more than one step that adds special tokens is not supported");
    Ok(match templates.pop() {
        Some((single, pair)) => PostProcessor { single, pair, trim },
        None => PostProcessor { trim, ..PostProcessor::default() },
    })
}

fn template<'a>(step: Field<'a>, name: &'a str, sequence_count: usize) -> Result<Template> {
    let mut template = Vec::new();
    for item in step.get(name).items()? {
        if let Some(sequence) = item.get("Sequence").present() {
            let index = sequence.get("id").one_of(&[("A", 0), ("B", 1)][..sequence_count])?;
            template.push((TemplatePiece::Sequence(index), sequence.get("type_id").id()?));
        } else {
            let token = item.get("SpecialToken");
            let key = token.get("id").text()?;
            let type_id = token.get("type_id").id()?;
            let Some(entry) = step.get("special_tokens").get(key).present() else {
                bail!(InvalidTokenizer, "the template has {key:?}, which is not among its special tokens");
            };
            for id in entry.get("ids").items()? {
                template.push((TemplatePiece::SpecialToken(id.id()?), type_id));
            }
        }
        ensure!(template.len() <= MAX_TOKENIZER_STEPS, LimitExceeded, "{name:?} has over {MAX_TOKENIZER_STEPS} items");
    }
    Ok(template)
}

pub fn decoder(section: Field) -> Result<Vec<DecoderStep>> {
    if section.present().is_none() {
        return Ok(vec![DecoderStep::JoinWithSpaces]);
    }
    // After `Fuse` or `ByteLevel`, `tokenizers` passes on the whole text as one piece. Cameo still streams it in parts,
    // so only steps that give the same result either way are supported there.
    let mut steps = Vec::new();
    let mut fused = false;
    for (kind, step) in flatten_sequences(section, "decoders")? {
        steps.extend(match (kind, fused) {
            ("Fuse", _) => None,
            ("ByteLevel", false) => Some(DecoderStep::ByteLevel),
            ("ByteFallback", false) => Some(DecoderStep::ByteFallback),
            ("BPEDecoder", false) => Some(DecoderStep::Bpe(bounded_string(step.get("suffix"))?)),
            ("WordPiece", false) => Some(DecoderStep::WordPiece {
                prefix: bounded_string(step.get("prefix"))?,
                cleanup: step.get("cleanup").flag()?,
            }),
            ("Metaspace", false) => {
                let (symbol, prepend) = metaspace(step)?;
                Some(DecoderStep::Metaspace { symbol, strip_first: prepend != PrependScheme::Never })
            }
            ("Strip", true) if step.get("stop").count()? == 0 => {
                Some(DecoderStep::StripStart(step.get("content").char()?, step.get("start").count()?))
            }
            ("Replace", _) => {
                let pattern = pattern(step)?;
                ensure!(
                    !fused || matches!(pattern, Pattern::Char(_)),
                    Unsupported,
                    "a Replace across pieces is not supported"
                );
                Some(DecoderStep::Replace(pattern, bounded_string(step.get("content"))?))
            }
            _ => bail!(Unsupported, "the type {kind:?} is not supported, or not in this place"),
        });
        fused |= matches!(kind, "Fuse" | "ByteLevel");
    }
    Ok(steps)
}
