//! Quantized tensors, and the operators on them.

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[];
