//! Losses, and the steps of optimizers.

mod losses;
mod optimizers;

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[losses::SCHEMAS, optimizers::SCHEMAS];
