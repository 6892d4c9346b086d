//! The options of a tokenizer. The tokenizer's file gives the defaults, and callers override them with strings.

use super::vocabulary::Vocabulary;
use crate::error::Result;
use crate::limits::MAX_PADDING;
use crate::setting::Setting;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Side {
    Left,
    #[default]
    Right,
}

/// Which text of a pair loses tokens.
#[derive(Clone, Copy, Default)]
pub enum Truncation {
    #[default]
    LongestFirst,
    OnlyFirst,
    OnlySecond,
}

/// A length of 0 turns that kind of truncation or padding off.
#[derive(Clone, Default)]
pub struct Options {
    pub add_special_tokens: bool,
    pub literal_special_tokens: bool,
    pub skip_special_tokens: bool,
    pub first_token: Option<u32>,
    pub last_token: Option<u32>,
    pub max_length: usize,
    pub truncation: Truncation,
    pub truncation_side: Side,
    pub pad_to: usize,
    pub pad_to_multiple_of: usize,
    pub padding_side: Side,
    pub pad_token: u32,
    pub pad_type_id: u32,
}

const KEYS: [&str; 12] = [
    "add_special_tokens",
    "literal_special_tokens",
    "skip_special_tokens",
    "first_token",
    "last_token",
    "max_length",
    "truncation",
    "truncation_side",
    "pad_to",
    "pad_to_multiple_of",
    "padding_side",
    "pad_token",
];

const SIDES: [(&str, Side); 2] = [("right", Side::Right), ("left", Side::Left)];
const TRUNCATIONS: [(&str, Truncation); 3] = [
    ("longest_first", Truncation::LongestFirst),
    ("only_first", Truncation::OnlyFirst),
    ("only_second", Truncation::OnlySecond),
];

impl Options {
    pub fn new(vocabulary: &Vocabulary) -> Self {
        let pad_token = ["[PAD]", "<pad>", "<|pad|>"].iter().find_map(|piece| vocabulary.id(piece.as_bytes()));
        let pad_token = pad_token.unwrap_or(0);
        Options { add_special_tokens: true, skip_special_tokens: true, pad_token, ..Options::default() }
    }

    pub fn set(&mut self, key: &str, value: &str, vocabulary: &Vocabulary) -> Result<()> {
        let setting = Setting { key, value };
        let piece = || vocabulary.id(value.as_bytes()).ok_or_else(|| setting.refuse("a piece of the vocabulary"));
        let piece_or_none = || (!value.is_empty()).then(piece).transpose();
        match key {
            "add_special_tokens" => self.add_special_tokens = setting.flag()?,
            "literal_special_tokens" => self.literal_special_tokens = setting.flag()?,
            "skip_special_tokens" => self.skip_special_tokens = setting.flag()?,
            "first_token" => self.first_token = piece_or_none()?,
            "last_token" => self.last_token = piece_or_none()?,
            "max_length" => self.max_length = value.parse().map_err(|_| setting.refuse("a number of tokens"))?,
            "truncation" => self.truncation = setting.one_of(&TRUNCATIONS)?,
            "truncation_side" => self.truncation_side = setting.one_of(&SIDES)?,
            "pad_to" => self.pad_to = setting.up_to(MAX_PADDING)?,
            "pad_to_multiple_of" => self.pad_to_multiple_of = setting.up_to(MAX_PADDING)?,
            "padding_side" => self.padding_side = setting.one_of(&SIDES)?,
            "pad_token" => self.pad_token = piece()?,
            _ => return Err(setting.unknown(KEYS)),
        }
        Ok(())
    }
}
