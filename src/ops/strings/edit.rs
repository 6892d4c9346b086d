//! Joining strings, changing their case, and dropping stop words.

use std::collections::HashSet;

use super::{afford, on_strings, utf8};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    on_strings("StringConcat", 20, |_| plain(broadcast_dims, concatenate)).inputs(2, 2),
    on_strings("StringNormalizer", 10, Normalizer::read),
];

fn concatenate(cx: &mut Context) -> Result<()> {
    let (heads, tails, output) = (cx.values::<Text>(0)?, cx.values::<Text>(1)?, cx.output(0)?);
    let [head_bytes, tail_bytes] =
        [heads, tails].map(|side| Text::total_bytes(side).saturating_mul(output.len() / side.len()));
    afford(cx, head_bytes.saturating_add(tail_bytes))?;
    let strides = [0, 1].map(|input| broadcast_strides(cx.dims(input), output.dims.len()));
    let (walk, joined) = (Walk::new(output.dims, [&strides[0], &strides[1]]), output.values::<Text>()?);
    let mut outcome = Ok(());
    walk.for_each(joined.len(), |at, [head, tail]| {
        if outcome.is_ok() {
            let text = Text::joined(&[heads[head].as_bytes(), tails[tail].as_bytes()], cx.budget());
            outcome = text.map(|text| joined[at] = text);
        }
    });
    outcome
}

/// Each letter stays one letter, as with C's `towlower` and `towupper`.
#[derive(Clone, Copy)]
enum Case {
    Lower,
    Upper,
}

struct Normalizer {
    /// In lower case, unless case matters.
    stop_words: HashSet<Text>,
    case_matters: bool,
    change: Option<Case>,
    /// Whether the locale knows no other letters.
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
            case_matters: reader.get_or("is_case_sensitive", false)?,
            change: reader.choice("case_change_action", &changes)?,
            ascii: locale == "C" || locale == "POSIX",
        };
        let stop_words = reader.list::<Text>("stopwords")?;
        let comparable = |word| normalizer.comparable(word, &Budget::default());
        normalizer.stop_words = stop_words.iter().map(comparable).collect::<Result<_>>()?;
        built(normalizer)
    }

    fn in_case(&self, text: &Text, case: Option<Case>, budget: &Budget) -> Result<Text> {
        let Some(case) = case else { return Ok(text.clone()) };
        let change = |letter: char| match case {
            _ if self.ascii && !letter.is_ascii() => None,
            Case::Lower => letter.to_lowercase().next(),
            Case::Upper => Some(letter.to_uppercase()).filter(|letters| letters.len() == 1)?.next(),
        };
        // A letter may grow by half, and a string doubles as it grows.
        let _changed = budget.reserve(3 * text.as_bytes().len())?;
        Text::copied(utf8(text)?.chars().map(|letter| change(letter).unwrap_or(letter)).collect::<String>(), budget)
    }

    fn comparable(&self, text: &Text, budget: &Budget) -> Result<Text> {
        self.in_case(text, (!self.case_matters).then_some(Case::Lower), budget)
    }
}

impl Operator for Normalizer {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        match inputs.dims(0)? {
            [_] => one([Dim::Unknown]),
            [rows, _] if !rows.differs(1) => one([1.into(), Dim::Unknown]),
            dims => Err(error!(ShapeMismatch, "its input has the dims {}, not [C] or [1, C]", Shown(dims)).into()),
        }
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (texts, budget) = (cx.values::<Text>(0)?, cx.budget());
        afford(cx, Text::total_bytes(texts))?;
        let (mut kept, mut count) = (budget.vector(texts.len(), Text::default())?, 0);
        for text in texts {
            if self.stop_words.is_empty() || !self.stop_words.contains(&self.comparable(text, budget)?) {
                kept[count] = self.in_case(text, self.change, budget)?;
                count += 1;
            }
        }
        // With nothing left, the output is one empty string.
        let dims = &[1, count.max(1)][2 - cx.dims(0).len()..];
        cx.emit(0, DType::String, dims)?.values::<Text>()?[..count].swap_with_slice(&mut kept[..count]);
        Ok(())
    }
}
