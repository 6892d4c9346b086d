//! SentencePiece's compiled normalization map: a trie in the layout of darts-clone, and the replacements.

use crate::error::{Result, error};
use crate::limits::MAX_MAPPED_BYTES;

pub struct CharMap {
    units: Vec<u32>,
    /// Each ends in NUL.
    replacements: String,
}

/// A unit with this bit holds a value, and has no label.
const VALUE: u32 = 1 << 31;
const HAS_VALUE: u32 = 1 << 8;
const FAR: u32 = 1 << 9;

fn offset(unit: u32) -> usize {
    (unit as usize >> 10) << if unit & FAR == 0 { 0 } else { 8 }
}

impl CharMap {
    pub fn new(bytes: &[u8]) -> Result<CharMap> {
        let parse = || {
            let (size, rest) = bytes.split_first_chunk()?;
            let (trie, replacements) = rest.split_at_checked(u32::from_le_bytes(*size) as usize)?;
            let (units @ [_, ..], []) = trie.as_chunks() else { return None };
            let units = units.iter().map(|&unit| u32::from_le_bytes(unit)).collect();
            Some(CharMap { units, replacements: str::from_utf8(replacements).ok()?.into() }).filter(CharMap::is_whole)
        };
        parse().ok_or_else(|| error!(InvalidTokenizer, "the normalization map is damaged"))
    }

    fn is_whole(&self) -> bool {
        let starts_a_replacement = |unit: &u32| self.replacements.is_char_boundary((unit & !VALUE) as usize);
        self.replacements.ends_with('\0')
            && self.replacements.split('\0').all(|replacement| replacement.len() <= MAX_MAPPED_BYTES)
            && self.units.iter().filter(|&unit| unit & VALUE != 0).all(starts_a_replacement)
    }

    /// The next place, and whether a key ends there.
    #[inline]
    fn step(&self, place: usize, byte: u8) -> Option<(usize, bool)> {
        let place = place ^ usize::from(byte);
        let unit = *self.units.get(place).filter(|&unit| unit & (VALUE | 0xff) == u32::from(byte))?;
        Some((place ^ offset(unit), unit & HAS_VALUE != 0))
    }

    /// Whether a text that begins with these bytes may begin with a key.
    pub fn may_begin(&self, [first, second]: [u8; 2]) -> bool {
        let after_first = self.step(offset(self.units[0]), first);
        after_first.is_some_and(|(place, has_value)| has_value || self.step(place, second).is_some())
    }

    /// The length of each key that `text` begins with, shortest first, and the place of its replacement.
    #[inline]
    pub fn prefixes(&self, text: &str) -> impl Iterator<Item = (usize, u32)> {
        let (mut place, mut bytes) = (offset(self.units[0]), text.bytes().take(MAX_MAPPED_BYTES).zip(1..));
        std::iter::from_fn(move || {
            loop {
                let (byte, len) = bytes.next().filter(|&(byte, _)| byte != 0)?;
                let has_value;
                (place, has_value) = self.step(place, byte)?;
                if has_value && text.is_char_boundary(len) {
                    return Some((len, self.units.get(place)? & !VALUE));
                }
            }
        })
    }

    pub fn replacement(&self, place: u32) -> &str {
        let rest = self.replacements.get(place as usize..).unwrap_or_default();
        &rest[..rest.bytes().position(|byte| byte == 0).unwrap_or(0)]
    }
}
