//! The operator domains that Cameo knows.

use crate::graph::{PRIVATE, STANDARD};

pub const ML: &str = "ai.onnx.ml";
pub const MICROSOFT: &str = "com.microsoft";
pub const PREVIEW: &str = "ai.onnx.preview";
pub const TRAINING: &str = "ai.onnx.preview.training";
pub const CAMEO: &str = "ai.cameo";
pub const TENSORFLOW: &str = "ai.onnx.converters.tensorflow";

/// The newest supported opset of each domain.
pub const DOMAINS: &[(&str, i64)] =
    &[(STANDARD, 29), (PRIVATE, 1), (ML, 5), (MICROSOFT, 1), (PREVIEW, 1), (TRAINING, 1), (CAMEO, 1), (TENSORFLOW, 1)];
