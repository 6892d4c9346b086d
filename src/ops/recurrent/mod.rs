//! Recurrent layers.

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[];
