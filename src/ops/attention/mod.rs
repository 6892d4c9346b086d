//! Attention, and the other fused operators of transformers.

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[];
