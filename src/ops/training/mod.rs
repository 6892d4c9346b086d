//! Training operators: losses and optimizer steps.

mod losses;
mod optimizers;

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[losses::SCHEMAS, optimizers::SCHEMAS];
