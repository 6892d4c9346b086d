//! Operators that combine or order the elements along axes.

mod totals;

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[totals::SCHEMAS];
