//! Softmax, and normalizing by a mean and a deviation.

mod groups;
mod moments;
mod softmax;

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[groups::SCHEMAS, moments::SCHEMAS, softmax::SCHEMAS];
