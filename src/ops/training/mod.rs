//! Losses and optimizers.

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[];
