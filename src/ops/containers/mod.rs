//! Sequences and optionals.

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[];
