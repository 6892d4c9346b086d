//! Seeded choices, which favour the values that break things.

/// The edges of each width, and of the library's limits.
const EDGES: [i64; 16] = [
    63,
    127,
    255,
    1 << 10,
    1 << 15,
    1 << 16,
    1 << 20,
    1 << 24,
    (1 << 31) - 1,
    1 << 32,
    1 << 40,
    1 << 47,
    1 << 48,
    1 << 61,
    1 << 62,
    i64::MAX,
];

const FLOATS: [f64; 14] = [0.0, 0.5, 1.0, 2.0, 0.999_999_9, 1e-3, 1e-30, 1e-44, 300.0, 7e4, 3e9, 1e19, 3.4e38, 1.7e308];

/// A generator, by the method SplitMix64.
pub struct Chance(u64);

impl Chance {
    /// Equal seeds give equal choices.
    pub fn new(seed: u64) -> Self {
        Chance(seed)
    }

    /// One that depends on every byte.
    pub(super) fn of(bytes: &[u8]) -> Self {
        Chance(bytes.iter().fold(0, |sum: u64, &byte| sum.wrapping_mul(257).wrapping_add(byte.into())))
    }

    pub(super) fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    /// 0 if `end` is.
    pub(super) fn below(&mut self, end: usize) -> usize {
        (self.bits() % end.max(1) as u64) as usize
    }

    /// True in so many cases of a hundred.
    pub fn percent(&mut self, share: usize) -> bool {
        self.below(100) < share
    }

    /// One of a list that is not empty.
    pub fn one_of<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }

    pub(super) fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        *self.one_of(items)
    }

    pub(super) fn among<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let mut items = Vec::from_iter(items);
        (!items.is_empty()).then(|| items.swap_remove(self.below(items.len())))
    }

    /// A dim around the widths of vectors and tiles.
    pub(super) fn size(&mut self) -> usize {
        self.pick(&[0, 0, 0, 1, 1, 1, 2, 2, 3, 4, 5, 7, 8, 16, 17, 32, 33, 64, 65, 130])
    }

    pub(super) fn huge(&mut self) -> i64 {
        self.pick(&EDGES).saturating_add(self.pick(&[0, 0, 1, -1]))
    }

    /// An integer in place of `old`.
    pub(super) fn int(&mut self, old: i64) -> i64 {
        match self.below(10) {
            0..=2 => self.below(9) as i64 - 3,
            3 => old.wrapping_add(self.pick(&[-1, 1])),
            4 => self.pick(&[old.wrapping_neg(), old.wrapping_mul(2), old / 2, 0]),
            5 => self.size() as i64,
            6..=8 => self.huge(),
            _ => !self.huge(),
        }
    }

    pub(super) fn float(&mut self) -> f64 {
        let size = match self.below(10) {
            0 => f64::NAN,
            1 => f64::INFINITY,
            2 => self.int(0) as f64,
            _ => self.pick(&FLOATS),
        };
        if self.percent(30) { -size } else { size }
    }

    /// Changes, removes, repeats or swaps items. `new` makes an item in place of another.
    pub(super) fn edit<T: Clone + Default>(&mut self, list: &mut Vec<T>, mut new: impl FnMut(&mut Self, &T) -> T) {
        let (at, other) = (self.below(list.len()), self.below(list.len()));
        match self.below(12) {
            _ if list.is_empty() => list.push(new(self, &T::default())),
            0..=4 => list[at] = new(self, &list[at]),
            5 => {
                let item = new(self, &list[at]);
                list.fill(item);
            }
            6 => drop(list.remove(at)),
            7 => list.truncate(at),
            8 => list.insert(other, list[at].clone()),
            9 => list.push(new(self, &list[at])),
            10 => list[at] = list[other].clone(),
            _ => list.swap(at, other),
        }
    }

    /// Damages bytes, with no regard for what they mean.
    pub(super) fn damage(&mut self, bytes: &mut Vec<u8>) {
        let start = self.below(bytes.len());
        let end = bytes.len().min(start + self.pick(&[1, 1, 2, 4, 8, 40]));
        match self.below(8) {
            0 => bytes.truncate(start),
            1 => drop(bytes.drain(start..end)),
            2 => drop(bytes.splice(start..start, bytes[start..end].repeat(self.pick(&[1, 2, 30])))),
            3 => bytes[start..end].fill(self.pick(&[0, 0x7f, 0x80, 0xff])),
            4 | 5 => bytes[start..end].iter_mut().take(1).for_each(|byte| *byte ^= 1 << self.below(8)),
            _ => bytes[start..end].fill_with(|| self.bits() as u8),
        }
    }

    /// A text in place of `old`, which need not be UTF-8.
    pub(super) fn text(&mut self, old: &[u8]) -> Vec<u8> {
        let mut text = if self.percent(60) { old.to_vec() } else { Vec::new() };
        match self.below(6) {
            0 => self.damage(&mut text),
            1 if text.len() < 100 => text = text.repeat(self.pick(&[2, 9, 300])),
            2 => text.extend(self.int(0).to_string().bytes()),
            _ => {
                let at = self.below(text.len() + 1);
                text.splice(at..at, self.pick(FRAGMENTS).bytes());
            }
        }
        text
    }
}

/// What means something to a tokenizer, a regular expression, a format, an equation or a parser of numbers.
#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    "", " ", "  ", "\n", "\r\n", "\t", "\0", "a", "i", "A", "0", "-", "+", ".", ",", "'s", "e9", "nan", "inf",
    "é", "e\u{301}", "\u{301}\u{323}", "ß", "İ", "ﬁ", "ﷺ", "한", "東", "👩‍👧", "▁", "Ġ", "\u{a0}", "\u{200b}", "\u{fffd}",
    "##", "</w>", "<s>", "<unk>", "<0xE2>", "<0x80>", "...", "->", "%", "%s", "%d", "%.9f", "%099d",
    "(", ")", "[", "]", "|", "*", "?", "^", "$", "\\", "\\b", "\\s*", "\\p{L}", "(?i)", "(?!\\S)", "{99}", "[^a]", "(a|)",
];
