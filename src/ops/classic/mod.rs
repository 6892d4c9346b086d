//! Classic machine learning: the domain `ai.onnx.ml`.

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[];
