//! Passes that remove work without fusing anything.

pub mod common_subexpressions;
pub mod hoist;
pub mod projections;
pub mod shape_lists;
pub mod simplify;
pub mod splits;
