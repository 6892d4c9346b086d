//! A double-array trie over bytes. Following an edge costs one addition and one comparison.

use std::ops::Range;

const NONE: u32 = u32::MAX;

/// How many slots at the end of the array are searched for free space while building.
const SEARCHED_SLOTS: usize = 512;

#[derive(Clone, Copy)]
struct Slot {
    /// The child for a byte is at the index `base + byte`.
    base: u32,
    parent: u32,
    value: u32,
}

const FREE: Slot = Slot { base: 0, parent: NONE, value: NONE };

/// A node of the trie, as the index of its slot.
#[derive(Clone, Copy)]
pub struct Node(u32);

pub const ROOT: Node = Node(0);

pub struct Trie {
    slots: Vec<Slot>,
}

impl Trie {
    /// If a key occurs more than once, its last value wins.
    pub fn new<'a>(entries: impl IntoIterator<Item = (&'a str, u32)>) -> Trie {
        Trie::build(entries.into_iter().map(|(key, value)| (key.as_bytes(), value)).collect())
    }

    fn build(mut entries: Vec<(&[u8], u32)>) -> Trie {
        entries.sort_by_key(|&(key, _)| key);
        // No child lies in the first 256 slots, so that no base is negative.
        let mut trie = Trie { slots: vec![FREE; 256] };
        let mut first_free = 256;
        // Each item is a node, its depth, and the range of the entries under it.
        let mut stack = vec![(0, 0, 0..entries.len())];
        let mut children: Vec<(usize, Range<usize>)> = Vec::new();
        while let Some((node, depth, subtree)) = stack.pop() {
            for index in subtree {
                let (key, value) = entries[index];
                match (key.get(depth).map(|&byte| usize::from(byte)), children.last_mut()) {
                    (None, _) => trie.slots[node].value = value,
                    (Some(byte), Some((last, range))) if byte == *last => range.end = index + 1,
                    (Some(byte), _) => children.push((byte, index..index + 1)),
                }
            }
            let Some(&(min_byte, _)) = children.first() else { continue };
            first_free = first_free.max(trie.slots.len().saturating_sub(SEARCHED_SLOTS));
            while !trie.is_free(first_free) {
                first_free += 1;
            }
            let mut base = first_free - min_byte;
            while !children.iter().all(|(byte, _)| trie.is_free(base + byte)) {
                base += 1;
            }
            trie.slots[node].base = base as u32;
            for (byte, subtree) in children.drain(..).rev() {
                trie.slots.resize(trie.slots.len().max(base + byte + 1), FREE);
                trie.slots[base + byte].parent = node as u32;
                stack.push((base + byte, depth + 1, subtree));
            }
        }
        trie.slots.shrink_to_fit();
        trie
    }

    fn is_free(&self, index: usize) -> bool {
        self.slots.get(index).is_none_or(|slot| slot.parent == NONE)
    }

    #[inline]
    fn child(&self, node: Node, byte: u8) -> Option<Node> {
        let index = self.slots[node.0 as usize].base.wrapping_add(byte.into());
        (self.slots.get(index as usize)?.parent == node.0).then_some(Node(index))
    }

    #[inline]
    pub fn walk(&self, from: Node, bytes: &[u8]) -> Option<Node> {
        bytes.iter().try_fold(from, |node, &byte| self.child(node, byte))
    }

    #[inline]
    pub fn value(&self, node: Node) -> Option<u32> {
        Some(self.slots[node.0 as usize].value).filter(|&value| value != NONE)
    }

    #[inline]
    pub fn get(&self, key: &[u8]) -> Option<u32> {
        self.value(self.walk(ROOT, key)?)
    }

    /// The length and the value of each key that `text` begins with, shortest first.
    #[inline]
    pub fn prefixes(&self, from: Node, text: &[u8]) -> impl Iterator<Item = (usize, u32)> {
        let (mut node, mut len) = (from, 0);
        std::iter::from_fn(move || {
            loop {
                node = self.child(node, *text.get(len)?)?;
                len += 1;
                if let Some(value) = self.value(node) {
                    return Some((len, value));
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_exactly_the_inserted_keys() {
        let keys: Vec<String> = (0..5000u32).map(|number| format!("{}é\0", number * 7)).collect();
        let trie = Trie::new(keys.iter().map(String::as_str).zip(0..));
        assert!(keys.iter().zip(0..).all(|(key, value)| trie.get(key.as_bytes()) == Some(value)));
        assert!(["", "7", "8é\0", "7é\0\0"].iter().all(|key| trie.get(key.as_bytes()).is_none()));
    }

    #[test]
    fn lists_prefixes_and_keeps_the_last_of_equal_keys() {
        let trie = Trie::new([("abc", 0), ("a", 1), ("b", 2), ("a", 3)]);
        assert_eq!(trie.prefixes(ROOT, b"abcd").collect::<Vec<_>>(), [(1, 3), (3, 0)]);
    }
}
