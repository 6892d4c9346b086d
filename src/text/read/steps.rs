//! The normalizer, the pre-tokenizer and the decoder of a `tokenizer.json`.

use base64::Engine;

use super::json::Field;
use crate::error::{Error, Result, bail, ensure, error};
use crate::limits::{MAX_PIECE_BYTES, MAX_TOKENIZER_STEPS};
use crate::text::decode::Step;
use crate::text::prepare::{CharMap, Delimiter, Form, Pattern, Prepend, Rewrite, Split, Stage, is_punctuation};

const GPT2_WORDS: &str = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+";
/// `tokenizers` matches this one with another engine, whose `\w` has the two joiners.
const WORDS_AND_PUNCTUATION: &str = r"[\w\x{200c}\x{200d}]+|[^\w\x{200c}\x{200d}\s]+";

/// The steps of a section, each with its type, without the sequences that hold them.
pub fn flattened<'a>(section: Field<'a>, list: &'a str) -> Result<Vec<(&'a str, Field<'a>)>> {
    let (mut steps, mut waiting) = (Vec::new(), Vec::from_iter(section.present()));
    while let Some(step) = waiting.pop() {
        match step.get("type").text()? {
            "Sequence" => waiting.extend(step.get(list).items()?),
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

/// A string that is written into texts.
pub fn affix(field: Field) -> Result<String> {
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

fn metaspace(step: Field) -> Result<(char, Prepend)> {
    let schemes = [("always", Prepend::Always), ("first", Prepend::First), ("never", Prepend::Never)];
    let scheme = step.get("prepend_scheme").optional(|scheme| scheme.one_of(&schemes))?;
    let prepend = if step.get("add_prefix_space").flag_or(true)? { scheme } else { Some(Prepend::Never) };
    Ok((step.get("replacement").char()?, prepend.unwrap_or(Prepend::Always)))
}

fn delimiter(behavior: Field) -> Result<Delimiter> {
    behavior.one_of(&[
        ("Removed", Delimiter::Removed),
        ("Isolated", Delimiter::Isolated),
        ("Contiguous", Delimiter::Contiguous),
        ("MergedWithPrevious", Delimiter::MergedWithPrevious),
        ("MergedWithNext", Delimiter::MergedWithNext),
    ])
}

pub fn normalizer(section: Field) -> Result<Vec<Rewrite>> {
    let mut rewrites = Vec::new();
    for (kind, step) in flattened(section, "normalizers")? {
        rewrites.push(match kind {
            "BertNormalizer" => {
                let lowercase = step.get("lowercase").flag()?;
                let strips_accents = step.get("strip_accents").flag_or(lowercase)?;
                let all = [
                    step.get("clean_text").flag()?.then_some(Rewrite::BertClean),
                    step.get("handle_chinese_chars").flag()?.then_some(Rewrite::SpacesAroundIdeographs),
                    strips_accents.then_some(Rewrite::Unicode(Form::D)),
                    strips_accents.then_some(Rewrite::DropNonspacingMarks),
                    lowercase.then_some(Rewrite::Lowercase),
                ];
                rewrites.extend(all.into_iter().flatten());
                continue;
            }
            "NFC" => Rewrite::Unicode(Form::C),
            "NFD" => Rewrite::Unicode(Form::D),
            "NFKC" => Rewrite::Unicode(Form::Kc),
            "NFKD" => Rewrite::Unicode(Form::Kd),
            "Nmt" => Rewrite::Nmt,
            "Lowercase" => Rewrite::Lowercase,
            "StripAccents" => Rewrite::DropMarks,
            "ByteLevel" => Rewrite::ByteLevel,
            "Strip" => Rewrite::Strip { left: step.get("strip_left").flag()?, right: step.get("strip_right").flag()? },
            "Prepend" => Rewrite::Prefix(affix(step.get("prepend"))?),
            "Replace" => Rewrite::Replace(pattern(step)?, affix(step.get("content"))?),
            "Precompiled" => {
                let map = step.get("precompiled_charsmap");
                let bytes = base64::engine::general_purpose::STANDARD.decode(map.text()?);
                Rewrite::Graphemes(CharMap::new(&bytes.map_err(|_| map.wrong("base64"))?)?)
            }
            _ => return Err(unsupported(kind)),
        });
    }
    Ok(rewrites)
}

pub fn pre_tokenizer(section: Field) -> Result<Vec<Stage>> {
    let split = |pattern, delimiter| Stage::Split(Split { pattern, delimiter, inverted: false });
    let at_whitespace = || split(Pattern::Class(char::is_whitespace), Delimiter::Removed);
    let mut stages = Vec::new();
    for (kind, step) in flattened(section, "pretokenizers")? {
        match kind {
            "WhitespaceSplit" => stages.push(at_whitespace()),
            "BertPreTokenizer" => {
                stages.extend([at_whitespace(), split(Pattern::Class(is_punctuation), Delimiter::Isolated)]);
            }
            "Whitespace" => {
                let pattern = Pattern::regex(WORDS_AND_PUNCTUATION)?;
                stages.push(Stage::Split(Split { pattern, delimiter: Delimiter::Removed, inverted: true }));
            }
            "Punctuation" => {
                let delimiter = step.get("behavior").optional(delimiter)?.unwrap_or(Delimiter::Isolated);
                stages.push(split(Pattern::Class(is_punctuation), delimiter));
            }
            "Digits" => {
                let each = step.get("individual_digits").flag()?;
                let delimiter = if each { Delimiter::Isolated } else { Delimiter::Contiguous };
                stages.push(split(Pattern::Class(char::is_numeric), delimiter));
            }
            "CharDelimiterSplit" => {
                stages.push(split(Pattern::Char(step.get("delimiter").char()?), Delimiter::Removed))
            }
            "Split" => {
                let (delimiter, inverted) = (delimiter(step.get("behavior"))?, step.get("invert").flag()?);
                stages.push(Stage::Split(Split { pattern: pattern(step)?, delimiter, inverted }));
            }
            "Metaspace" => {
                let (symbol, prepend) = metaspace(step)?;
                stages.push(Stage::Rewrite(Rewrite::Metaspace(symbol, prepend)));
                if step.get("split").flag_or(true)? {
                    stages.push(split(Pattern::Char(symbol), Delimiter::MergedWithNext));
                }
            }
            "ByteLevel" => {
                if step.get("add_prefix_space").flag()? {
                    stages.push(Stage::Rewrite(Rewrite::Metaspace(' ', Prepend::Always)));
                }
                if step.get("use_regex").flag_or(true)? {
                    stages.push(split(Pattern::regex(GPT2_WORDS)?, Delimiter::Isolated));
                }
                stages.push(Stage::Rewrite(Rewrite::ByteLevel));
            }
            _ => return Err(unsupported(kind)),
        }
    }
    Ok(stages)
}

pub fn decoder(section: Field) -> Result<Vec<Step>> {
    if section.present().is_none() {
        return Ok(vec![Step::Spaces]);
    }
    // Once the pieces are fused into one, a step must work on any part of the text.
    let (mut steps, mut fused) = (Vec::new(), false);
    for (kind, step) in flattened(section, "decoders")? {
        steps.extend(match (kind, fused) {
            ("Fuse", _) => None,
            ("ByteLevel", false) => Some(Step::ByteLevel),
            ("ByteFallback", false) => Some(Step::ByteFallback),
            ("BPEDecoder", false) => Some(Step::WordEnds(affix(step.get("suffix"))?)),
            ("WordPiece", false) => {
                Some(Step::WordPiece { prefix: affix(step.get("prefix"))?, tidies: step.get("cleanup").flag()? })
            }
            ("Metaspace", false) => {
                let (symbol, prepend) = metaspace(step)?;
                Some(Step::Metaspace { symbol, strips: prepend != Prepend::Never })
            }
            ("Strip", true) if step.get("stop").count()? == 0 => {
                Some(Step::StripStart(step.get("content").char()?, step.get("start").count()?))
            }
            ("Replace", _) => {
                let pattern = pattern(step)?;
                ensure!(
                    !fused || matches!(pattern, Pattern::Char(_)),
                    Unsupported,
                    "a Replace across pieces is not supported"
                );
                Some(Step::Replace(pattern, affix(step.get("content"))?))
            }
            _ => bail!(Unsupported, "the type {kind:?} is not supported, or not in this place"),
        });
        fused |= matches!(kind, "Fuse" | "ByteLevel");
    }
    Ok(steps)
}
