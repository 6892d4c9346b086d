//! Strings.

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[];
