//! Normalization operators, Softmax and Hardmax.

mod groups;
mod hardmax;
mod lrn;
mod moments;
mod softmax;

pub use moments::LayerNorm;
pub use softmax::Softmax;

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] =
    &[groups::SCHEMAS, hardmax::SCHEMAS, lrn::SCHEMAS, moments::SCHEMAS, softmax::SCHEMAS];
