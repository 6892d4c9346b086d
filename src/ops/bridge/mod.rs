//! Operators that tract runs.
pub const SCHEMAS: &[super::Schema] = &[];
