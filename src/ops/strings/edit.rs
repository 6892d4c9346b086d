//! StringConcat and StringNormalizer.

use std::collections::HashSet;

use super::{reserve_text, string_op, utf8};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    string_op("StringConcat", 20, |_| plain(broadcast_dims, concatenate)).inputs(2, 2),
    string_op("StringNormalizer", 10, Normalizer::read),
];

fn concatenate(cx: &mut Context) -> Result<()> {
    let (heads, tails, output) = (cx.values::<Text>(0)?, cx.values::<Text>(1)?, cx.output(0)?);
    let [head_bytes, tail_bytes] =
        [heads, tails].map(|side| Text::total_bytes(side).saturating_mul(output.len() / side.len()));
    reserve_text(cx, head_bytes.saturating_add(tail_bytes))?;
    let strides = [0, 1].map(|input| broadcast_strides(cx.dims(input), output.dims.len()));
    let (walk, joined) = (Walk::new(output.dims, [&strides[0], &strides[1]]), output.values::<Text>()?);
    let mut result = Ok(());
    walk.for_each(joined.len(), |i, [head, tail]| {
        if result.is_ok() {
            let text = Text::joined(&[heads[head].as_bytes(), tails[tail].as_bytes()], cx.budget());
            result = text.map(|text| joined[i] = text);
        }
    });
    result
}

/// A case conversion. Each letter maps to exactly one letter, as with C's `towlower` and `towupper`.
#[derive(Clone, Copy)]
enum Case {
    Lower,
    Upper,
}

struct Normalizer {
    /// Lowercased, unless the comparison is case-sensitive.
    stop_words: HashSet<Text>,
    is_case_sensitive: bool,
    change: Option<Case>,
    /// Whether the locale converts only ASCII letters.
    ascii: bool,
}

impl Normalizer {
    fn read(reader: &AttributeReader) -> Built {
        let locale = reader.get_or("locale", String::new())?;
        let dotless = matches!(locale.split(['_', '-', '.']).next(), Some("tr" | "az" | "crh" | "ku" | "tt"));
        ensure!(!dotless, Unsupported, "the locale {locale:?} has case rules of its own, which are not supported");
        let changes = [("NONE", None), ("LOWER", Some(Case::Lower)), ("UPPER", Some(Case::Upper))];
        let mut normalizer = Normalizer {
            stop_words: HashSet::new(),
            is_case_sensitive: reader.get_or("is_case_sensitive", false)?,
            change: reader.choice("case_change_action", &changes)?,
            ascii: locale == "C" || locale == "POSIX",
        };
        let stop_words = reader.list::<Text>("stopwords")?;
        let comparable = |word| normalizer.comparable(word, &Budget::default());
        normalizer.stop_words = stop_words.iter().map(comparable).collect::<Result<_>>()?;
        built(normalizer)
    }

    fn to_case(&self, text: &Text, case: Option<Case>, budget: &Budget) -> Result<Text> {
        let Some(case) = case else { return Ok(text.clone()) };
        let change = |letter: char| match case {
            _ if self.ascii && !letter.is_ascii() => None,
            Case::Lower => letter.to_lowercase().next(),
            Case::Upper => Some(letter.to_uppercase()).filter(|letters| letters.len() == 1)?.next(),
        };
        // A letter's UTF-8 encoding may grow by half, and a `String` doubles its capacity as it grows.
        let _charge = budget.reserve(3 * text.as_bytes().len())?;
        Text::copied(utf8(text)?.chars().map(|letter| change(letter).unwrap_or(letter)).collect::<String>(), budget)
    }

    /// The form of `text` that is compared with the stop words.
    fn comparable(&self, text: &Text, budget: &Budget) -> Result<Text> {
        self.to_case(text, (!self.is_case_sensitive).then_some(Case::Lower), budget)
    }
}

impl Operator for Normalizer {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        match inputs.dims(0)? {
            [_] => output_dims([Dim::Unknown]),
            [rows, _] if !rows.differs(1) => output_dims([1.into(), Dim::Unknown]),
            dims => {
                Err(error!(ShapeMismatch, "its input has the dims {}, not [C] or [1, C]", DisplayDims(dims)).into())
            }
        }
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (texts, budget) = (cx.values::<Text>(0)?, cx.budget());
        reserve_text(cx, Text::total_bytes(texts))?;
        let (mut kept, mut count) = (budget.vector(texts.len(), Text::default())?, 0);
        for text in texts {
            if self.stop_words.is_empty() || !self.stop_words.contains(&self.comparable(text, budget)?) {
                kept[count] = self.to_case(text, self.change, budget)?;
                count += 1;
            }
        }
        // If every string was removed, the output is one empty string.
        let dims = &[1, count.max(1)][2 - cx.dims(0).len()..];
        cx.allocate_output(0, DType::String, dims)?.values::<Text>()?[..count].swap_with_slice(&mut kept[..count]);
        Ok(())
    }
}
