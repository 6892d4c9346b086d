//! Random numbers.

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[];
