//! The merge loop that both kinds of BPE share: repeatedly join the adjacent pair with the lowest rank.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use crate::error::Result;
use crate::text::memory::MemoryTracker;

/// The token that a pair merges into. The lowest rank merges first; among equal ranks, the leftmost pair does.
#[derive(Clone, Copy)]
pub struct Merge {
    pub rank: u32,
    pub id: u32,
}

/// A token of the word being merged, with its byte range in that word.
#[derive(Clone, Copy)]
pub struct Symbol {
    pub id: u32,
    pub start: u32,
    pub end: u32,
    previous: u32,
    next: u32,
    /// The merge of this symbol with the next one, if there is any.
    merge: Option<Merge>,
}

impl Symbol {
    pub fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// The symbols of one word as a linked list, with a priority queue of merges, so that a word takes O(n log n) time.
#[derive(Default)]
pub struct Merger {
    pub symbols: Vec<Symbol>,
    /// Each entry has a rank in its upper 32 bits, and the index of the left symbol in its lower 32 bits.
    queue: BinaryHeap<Reverse<u64>>,
    pub memory: MemoryTracker,
}

impl Merger {
    #[inline]
    pub fn push(&mut self, id: u32, range: Range<usize>) -> Result<()> {
        let index = self.symbols.len() as u32;
        let (start, end) = (range.start as u32, range.end as u32);
        let symbol = Symbol { id, start, end, previous: index.wrapping_sub(1), next: index + 1, merge: None };
        self.memory.push(&mut self.symbols, symbol)
    }

    /// Looks up the merge of the symbol at `index` with the next one, and queues it.
    #[inline]
    fn queue_merge(&mut self, index: u32, merge_of: impl Fn(&Symbol, &Symbol) -> Option<Merge>) {
        let Some(left) = self.symbols.get(index as usize) else { return };
        let merge = self.symbols.get(left.next as usize).and_then(|right| merge_of(left, right));
        self.symbols[index as usize].merge = merge;
        if let Some(merge) = merge {
            self.queue.push(Reverse(u64::from(merge.rank) << 32 | u64::from(index)));
        }
    }

    /// Applies merges until none is left, and returns the remaining symbols in order.
    pub fn merge_all(
        &mut self,
        merge_of: impl Fn(&Symbol, &Symbol) -> Option<Merge>,
    ) -> Result<impl Iterator<Item = &Symbol>> {
        // Each merge pops one entry, and pushes at most two.
        self.memory.reserve(&mut self.queue, 2 * self.symbols.len())?;
        (0..self.symbols.len() as u32).for_each(|index| self.queue_merge(index, &merge_of));
        while let Some(Reverse(entry)) = self.queue.pop() {
            let (rank, index) = ((entry >> 32) as u32, entry as u32);
            let left = self.symbols[index as usize];
            // An entry is stale once either of its symbols has changed.
            let Some(merge) = left.merge.filter(|merge| merge.rank == rank) else { continue };
            let right = &mut self.symbols[left.next as usize];
            right.merge = None;
            let (end, next) = (right.end, right.next);
            self.symbols[index as usize] = Symbol { id: merge.id, end, next, ..left };
            if let Some(after) = self.symbols.get_mut(next as usize) {
                after.previous = index;
            }
            self.queue_merge(left.previous, &merge_of);
            self.queue_merge(index, &merge_of);
        }
        let symbols = &self.symbols;
        Ok(std::iter::successors(symbols.first(), |symbol| symbols.get(symbol.next as usize)))
    }
}
