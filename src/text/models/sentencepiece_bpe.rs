//! SentencePiece's BPE, which has no list of merges: any two adjacent symbols that form a piece may merge, in order of
//! that piece's score.

use super::merger::{Merge, Merger, Symbol};
use super::unknown::UnknownHandler;
use super::{Lookup, Token};
use crate::error::Result;
use crate::text::normalized::NormalizedSlice;
use crate::text::trie::{ROOT, Trie};

pub struct SentencePieceBpe {
    /// The merge rank of each id; `None` for a piece that text never encodes to.
    pub ranks: Vec<Option<u32>>,
    /// User-defined symbols, which are matched first and never merged.
    pub user_symbols: Trie,
    /// A single-character piece that no piece contains after a different character. No merge can cross the start of a
    /// run of this character, so the text is merged one word at a time.
    pub boundary: Option<char>,
    pub unknown: UnknownHandler,
}

/// Set in the id of a user-defined symbol, to keep it from merging.
const FROZEN: u32 = 1 << 31;
const UNKNOWN: u32 = FROZEN - 1;

impl SentencePieceBpe {
    pub fn tokenize(
        &self,
        text: NormalizedSlice,
        lookup: Lookup,
        merger: &mut Merger,
        tokens: &mut Vec<Token>,
    ) -> Result<()> {
        let merge_into = |piece: &str| {
            let id = lookup.id(piece)?;
            Some(Merge { rank: self.ranks[id as usize]?, id })
        };
        let mut rest = text;
        while !rest.text.is_empty() {
            merger.symbols.clear();
            let mut at = 0;
            let mut within_word = false;
            while let Some(c) = rest.text[at..].chars().next() {
                let is_boundary = Some(c) == self.boundary;
                if is_boundary && within_word {
                    break;
                }
                within_word = !is_boundary;
                let user_symbols = self.user_symbols.prefixes(ROOT, &rest.text.as_bytes()[at..]);
                let (len, id) = match user_symbols.filter(|&(_, id)| lookup.allows(id)).last() {
                    Some((len, id)) => (len, id | FROZEN),
                    None => {
                        let character = &rest.text[at..at + c.len_utf8()];
                        (character.len(), merge_into(character).map_or(UNKNOWN, |merge| merge.id))
                    }
                };
                merger.push(id, at..at + len)?;
                at += len;
            }
            let merge_of = |left: &Symbol, right: &Symbol| match (left.id | right.id) & FROZEN {
                0 => merge_into(&rest.text[left.start as usize..right.end as usize]),
                _ => None,
            };
            let known = |symbol: &Symbol| Some(symbol.id & !FROZEN).filter(|&id| id != UNKNOWN);
            let pieces = merger.merge_all(merge_of)?.map(|symbol| (symbol.end as usize, known(symbol)));
            self.unknown.push_fused(rest, pieces, tokens)?;
            rest = rest.slice(at..rest.text.len());
        }
        Ok(())
    }
}
