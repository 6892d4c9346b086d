//! Resampling images, and detection.

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[];
