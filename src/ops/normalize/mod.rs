//! Softmax, and normalizing by a mean and a deviation.

mod moments;
mod softmax;

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[moments::SCHEMAS, softmax::SCHEMAS];
