//! The fast path: a lazy DFA, for the patterns that need no backtracking.

use std::ops::Range;

use regex_automata::hybrid::dfa::DFA;
use regex_automata::hybrid::regex::{Cache, Regex};
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_automata::util::pool::{Pool, PoolGuard};
use regex_automata::{Anchored, Input, MatchError, MatchKind};
use regex_syntax::hir::{Class, Hir, HirKind, Look, Repetition};

use super::parse::parse;
use super::tree::{Direction, Node, Quantifier};
use crate::limits::MAX_PATTERN_SIZE;

/// The last two alternatives of most language models' patterns, and their only lookahead. They match a run of
/// whitespace, but leave its last character to the word that follows.
const WHITESPACE_TAIL: &str = r"\s+(?!\S)|\s+";

const MAX_NFA_BYTES: usize = 10 << 20;
const CACHE_BYTES: usize = 4 << 20;
/// A search may read far past its match, and the next search reads those bytes again. The DFA gives up once it has read
/// the text this many times over.
const MAX_PASSES: usize = 64;

type CacheFactory = fn() -> Option<Cache>;

/// Built only for patterns that cannot match the empty string.
pub struct Dfa {
    /// Pattern 1, if present, is the `\s+` of [`WHITESPACE_TAIL`], whose lookahead [`DfaSearch::find`] emulates.
    regex: Regex,
    caches: Pool<Option<Cache>, CacheFactory>,
}

impl Dfa {
    pub fn new(tree: &Node) -> Option<Dfa> {
        if tree.can_be_empty() {
            return None;
        }
        let Ok(Node::Alternation(tail)) = parse(WHITESPACE_TAIL) else { return None };
        let mut ranges_left = MAX_PATTERN_SIZE;
        let patterns = match tree {
            Node::Alternation(branches) if branches.ends_with(&tail) => {
                let head = &branches[..branches.len() - tail.len()];
                vec![alternation(head, &mut ranges_left)?, to_hir(tail.last()?, &mut ranges_left)?]
            }
            _ => vec![to_hir(tree, &mut ranges_left)?],
        };
        let build = |reverse, kind| {
            let config =
                thompson::Config::new().which_captures(WhichCaptures::None).nfa_size_limit(Some(MAX_NFA_BYTES));
            let nfa =
                thompson::Compiler::new().configure(config.reverse(reverse)).build_many_from_hir(&patterns).ok()?;
            let config = DFA::config().match_kind(kind).cache_capacity(CACHE_BYTES);
            let config = config.minimum_cache_clear_count(Some(3)).minimum_bytes_per_state(Some(10));
            DFA::builder().configure(config).build_from_nfa(nfa).ok()
        };
        let (forward, reverse) = (build(false, MatchKind::LeftmostFirst)?, build(true, MatchKind::All)?);
        Some(Dfa { regex: Regex::builder().build_from_dfas(forward, reverse), caches: Pool::new(|| None) })
    }
}

/// Converts a node to `regex-syntax`'s HIR. Returns `None` if a DFA cannot match it as Oniguruma does, or if its
/// classes have more than `ranges_left` ranges.
fn to_hir(node: &Node, ranges_left: &mut usize) -> Option<Hir> {
    match node {
        Node::Class(class) => {
            *ranges_left = ranges_left.checked_sub(class.ranges().len())?;
            Some(Hir::class(Class::Unicode((**class).clone())))
        }
        Node::Concat(parts) => {
            parts.iter().map(|part| to_hir(part, ranges_left)).collect::<Option<_>>().map(Hir::concat)
        }
        Node::Alternation(branches) => alternation(branches, ranges_left),
        // The DFA and Oniguruma end a loop differently after an empty iteration.
        Node::Repeat(body, Quantifier { max: None, .. }) if body.can_be_empty() => None,
        &Node::Repeat(ref body, Quantifier { min, max, greedy }) => {
            Some(Hir::repetition(Repetition { min, max, greedy, sub: Box::new(to_hir(body, ranges_left)?) }))
        }
        _ if *node == Node::any_but("").negative_lookaround(Direction::Behind) => Some(Hir::look(Look::Start)),
        _ if *node == Node::any_but("").negative_lookaround(Direction::Ahead) => Some(Hir::look(Look::End)),
        _ if *node == Node::any_but("\n").negative_lookaround(Direction::Ahead) => Some(Hir::look(Look::EndLF)),
        Node::Look { .. } | Node::Atomic(_) => None,
    }
}

fn alternation(branches: &[Node], ranges_left: &mut usize) -> Option<Hir> {
    let mut branches = branches.iter().map(|branch| to_hir(branch, ranges_left)).collect::<Option<Vec<_>>>()?;
    // Keeps `Hir` from factoring out a common prefix, which changes the match that `a?ab|a?.` prefers.
    if branches.iter().all(|branch| matches!(branch.kind(), HirKind::Concat(_))) {
        branches.push(Hir::fail());
    }
    Some(Hir::alternation(branches))
}

/// The DFA is too slow on this text.
pub struct GaveUp;

impl From<MatchError> for GaveUp {
    fn from(_: MatchError) -> Self {
        GaveUp
    }
}

/// The state of the searches in one text.
pub struct DfaSearch<'a> {
    regex: &'a Regex,
    cache: PoolGuard<'a, Option<Cache>, CacheFactory>,
    text: &'a str,
    bytes_left: usize,
}

impl<'a> DfaSearch<'a> {
    pub fn new(dfa: &'a Dfa, text: &'a str) -> Self {
        DfaSearch {
            regex: &dfa.regex,
            cache: dfa.caches.get(),
            text,
            bytes_left: text.len().saturating_mul(MAX_PASSES),
        }
    }

    #[inline]
    pub fn find(&mut self, from: usize) -> Result<Option<Range<usize>>, GaveUp> {
        let (regex, text) = (self.regex, self.text);
        if from == text.len() {
            return Ok(None);
        }
        if self.bytes_left == 0 {
            return Err(GaveUp);
        }
        let cache = self.cache.get_or_insert_with(|| regex.create_cache());
        let read_before = cache.forward().search_total_len();
        let clears = cache.forward().clear_count();
        let input = Input::new(text).range(from..);
        // Most patterns match at every position, so an anchored search usually avoids the reverse search for the start.
        let anchored = input.clone().anchored(Anchored::Yes);
        let (range, pattern) = match regex.forward().try_search_fwd(cache.as_parts_mut().0, &anchored)? {
            Some(found) => (from..found.offset(), found.pattern()),
            None => match regex.try_search(cache, &input)? {
                Some(found) => (found.range(), found.pattern()),
                None => return Ok(None),
            },
        };
        // Clearing the cache resets its count of bytes read.
        let is_counted = cache.forward().clear_count() == clears;
        let read =
            if is_counted { cache.forward().search_total_len().saturating_sub(read_before) } else { text.len() - from };
        self.bytes_left = self.bytes_left.saturating_sub(read);

        let last_char = text.floor_char_boundary(range.end - 1);
        let drops_last_space = pattern.as_usize() == 1 && range.end < text.len() && last_char > range.start;
        Ok(Some(if drops_last_space { range.start..last_char } else { range }))
    }
}
