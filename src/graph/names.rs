//! Finding one of many things by its name.

/// The positions of a list's items, in the order of their names.
#[derive(Clone, Debug, Default)]
pub struct NameOrder(Vec<usize>);

impl NameOrder {
    pub fn new<T>(items: &[T], name_of: impl Fn(&T) -> &str) -> Self {
        let mut positions = Vec::from_iter(0..items.len());
        positions.sort_unstable_by_key(|&position| (name_of(&items[position]), position));
        NameOrder(positions)
    }

    /// That of the first item of this name, in the list that it was made for.
    pub fn position<T>(&self, items: &[T], name_of: impl Fn(&T) -> &str, name: &str) -> Option<usize> {
        let first = self.0.partition_point(|&position| name_of(&items[position]) < name);
        self.0.get(first).copied().filter(|&position| name_of(&items[position]) == name)
    }
}
