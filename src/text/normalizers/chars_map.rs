//! SentencePiece's `precompiled_charsmap`: a double-array trie in the layout of darts-clone, and the replacement
//! strings.

use crate::error::{Result, error};
use crate::limits::MAX_MAPPED_BYTES;

pub struct CharsMap {
    units: Vec<u32>,
    /// Concatenated, each terminated by a NUL.
    replacements: String,
}

/// A unit with this bit holds a value, and has no label.
const VALUE: u32 = 1 << 31;
const HAS_VALUE: u32 = 1 << 8;
/// The unit's offset is stored in multiples of 256.
const EXTENDED_OFFSET: u32 = 1 << 9;

fn offset(unit: u32) -> usize {
    (unit as usize >> 10) << if unit & EXTENDED_OFFSET == 0 { 0 } else { 8 }
}

impl CharsMap {
    pub fn new(bytes: &[u8]) -> Result<CharsMap> {
        let parse = || {
            let (size, rest) = bytes.split_first_chunk()?;
            let (trie, replacements) = rest.split_at_checked(u32::from_le_bytes(*size) as usize)?;
            let (units @ [_, ..], []) = trie.as_chunks() else { return None };
            let units = units.iter().map(|&unit| u32::from_le_bytes(unit)).collect();
            Some(CharsMap { units, replacements: str::from_utf8(replacements).ok()?.into() }).filter(CharsMap::is_valid)
        };
        parse().ok_or_else(|| error!(InvalidTokenizer, "the normalization map is damaged"))
    }

    fn is_valid(&self) -> bool {
        let starts_a_replacement = |unit: &u32| self.replacements.is_char_boundary((unit & !VALUE) as usize);
        self.replacements.ends_with('\0')
            && self.replacements.split('\0').all(|replacement| replacement.len() <= MAX_MAPPED_BYTES)
            && self.units.iter().filter(|&unit| unit & VALUE != 0).all(starts_a_replacement)
    }

    /// Follows the edge for `byte`. Returns the next node, and whether a key ends there.
    #[inline]
    fn step(&self, node: usize, byte: u8) -> Option<(usize, bool)> {
        let node = node ^ usize::from(byte);
        let unit = *self.units.get(node).filter(|&unit| unit & (VALUE | 0xff) == u32::from(byte))?;
        Some((node ^ offset(unit), unit & HAS_VALUE != 0))
    }

    /// Whether a key could match at the start of a text that begins with these two bytes.
    pub fn may_match(&self, [first, second]: [u8; 2]) -> bool {
        let after_first = self.step(offset(self.units[0]), first);
        after_first.is_some_and(|(node, has_value)| has_value || self.step(node, second).is_some())
    }

    /// For each key that `text` begins with, shortest first: its length, and the offset of its replacement.
    #[inline]
    pub fn prefixes(&self, text: &str) -> impl Iterator<Item = (usize, u32)> {
        let mut node = offset(self.units[0]);
        let mut bytes = text.bytes().take(MAX_MAPPED_BYTES).zip(1..);
        std::iter::from_fn(move || {
            loop {
                let (byte, len) = bytes.next().filter(|&(byte, _)| byte != 0)?;
                let has_value;
                (node, has_value) = self.step(node, byte)?;
                if has_value && text.is_char_boundary(len) {
                    return Some((len, self.units.get(node)? & !VALUE));
                }
            }
        })
    }

    pub fn replacement(&self, start: u32) -> &str {
        let rest = self.replacements.get(start as usize..).unwrap_or_default();
        &rest[..rest.bytes().position(|byte| byte == 0).unwrap_or(0)]
    }
}
