//! Mixtures of experts, in which each token is multiplied by the weights that a router chooses for it.

mod grouped_matmul;
mod moe;

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[grouped_matmul::SCHEMAS, moe::SCHEMAS];
