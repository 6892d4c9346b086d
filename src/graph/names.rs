//! A sorted index for looking up the items of a list by name.

/// The positions of a list's items, sorted by name.
#[derive(Clone, Debug, Default)]
pub struct NameIndex(Vec<usize>);

impl NameIndex {
    pub fn new<T>(items: &[T], name_of: impl Fn(&T) -> &str) -> Self {
        let mut positions = Vec::from_iter(0..items.len());
        positions.sort_unstable_by_key(|&position| (name_of(&items[position]), position));
        NameIndex(positions)
    }

    /// The position of the first item called `name`. `items` must be the list that the index was built from.
    pub fn position<T>(&self, items: &[T], name_of: impl Fn(&T) -> &str, name: &str) -> Option<usize> {
        let first = self.0.partition_point(|&position| name_of(&items[position]) < name);
        self.0.get(first).copied().filter(|&position| name_of(&items[position]) == name)
    }
}
