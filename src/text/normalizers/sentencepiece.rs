//! The normalizer of a SentencePiece model.

use super::chars_map::CharsMap;
use crate::text::normalized::{NormalizedSlice, NormalizedString, Offsets};
use crate::text::trie::{ROOT, Trie};

pub struct SentencePieceNormalizer {
    pub replacements: Replacements,
    /// The character that a space is written as.
    pub space: char,
    pub remove_extra_whitespaces: bool,
    /// Whether to add a space before the text.
    pub dummy_prefix: bool,
    /// Whether to add a space after the text.
    pub dummy_suffix: bool,
}

/// Finds the text that is not simply copied: spaces, keys of the character map, and user-defined symbols, which are
/// protected from the map.
pub struct Replacements {
    map: Option<CharsMap>,
    user_symbols: Trie,
    /// A prefilter: for each pair of bytes, whether a replacement may start with that pair.
    prefilter: Vec<[bool; 256]>,
}

/// The number of input bytes that are replaced, and the text that replaces them.
type Replacement<'a> = (usize, &'a str);

impl SentencePieceNormalizer {
    pub fn apply(&self, input: NormalizedSlice, out: &mut NormalizedString) {
        let len = input.text.len();
        let mut at = 0;
        while self.remove_extra_whitespaces && at < len {
            let Some((consumed, " ")) = self.replacements.match_at(input, at) else { break };
            at += consumed;
        }
        if at == len {
            return;
        }
        let empty_at = |start| Offsets { start, end: start };
        if self.dummy_prefix {
            out.push(self.space, empty_at(input.alignments[at].start));
        }
        let mut after_space = self.remove_extra_whitespaces;
        while at < len {
            let (start, found) = self.replacements.find(input, at);
            out.push_slice(input.slice(at..start));
            after_space &= start == at;
            let Some((consumed, replacement)) = found else { break };
            at = start + consumed;
            let replacement = if after_space { replacement.trim_start_matches(' ') } else { replacement };
            for c in replacement.chars() {
                out.push(if c == ' ' { self.space } else { c }, input.offsets(start..at));
                after_space = self.remove_extra_whitespaces && c == ' ';
            }
        }
        if self.remove_extra_whitespaces && !out.has_failed() {
            out.truncate(out.as_slice().text.trim_end_matches(self.space).len());
        }
        if self.dummy_suffix {
            out.push(self.space, empty_at(input.alignments[len - 1].end));
        }
    }
}

impl Replacements {
    pub fn new(map: Option<CharsMap>, user_symbols: Trie) -> Self {
        let may_match = |pair: [u8; 2]| {
            let in_symbols = user_symbols.get(&pair[..1]).is_some() || user_symbols.walk(ROOT, &pair).is_some();
            let starts_a_character = pair[0].leading_ones() != 1;
            pair[0] == b' ' || in_symbols || (starts_a_character && map.as_ref().is_some_and(|map| map.may_match(pair)))
        };
        let row = |first| std::array::from_fn(|second| may_match([first, second as u8]));
        Replacements { prefilter: (0..=u8::MAX).map(row).collect(), map, user_symbols }
    }

    /// The position of the first replacement at or after `from`, and that replacement.
    fn find<'a>(&'a self, input: NormalizedSlice<'a>, from: usize) -> (usize, Option<Replacement<'a>>) {
        let bytes = input.text.as_bytes();
        for at in from..bytes.len() {
            let second = bytes.get(at + 1).copied().unwrap_or_default();
            if self.prefilter[usize::from(bytes[at])][usize::from(second)]
                && let Some(found) = self.match_at(input, at)
            {
                return (at, Some(found));
            }
        }
        (bytes.len(), None)
    }

    /// The replacement that starts at `at`, or `None` if the character there is simply copied.
    #[inline(always)]
    fn match_at<'a>(&'a self, input: NormalizedSlice<'a>, at: usize) -> Option<Replacement<'a>> {
        let rest = &input.text[at..];
        let offsets = input.alignments[at];
        // A U+FFFD that stands for an invalid byte is not mapped, though a real U+FFFD may be.
        if rest.starts_with(char::REPLACEMENT_CHARACTER) && offsets.end - offsets.start == 1 {
            return None;
        }
        if let Some((len, _)) = self.user_symbols.prefixes(ROOT, rest.as_bytes()).last() {
            return Some((len, &rest[..len]));
        }
        if let Some(map) = &self.map
            && let Some((len, offset)) = map.prefixes(rest).last()
        {
            return Some((len, map.replacement(offset)));
        }
        rest.starts_with(' ').then_some((1, " "))
    }
}
