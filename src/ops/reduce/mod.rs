//! Reductions, cumulative sums, and operators that rank or sort along an axis.

mod argmax;
mod cumulative;
mod ordering;
mod reductions;
mod topk;
mod unique;

pub use ordering::{integer_key, sort_key};
pub use reductions::{Reduce, ReduceKind};

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] =
    &[argmax::SCHEMAS, topk::SCHEMAS, cumulative::SCHEMAS, reductions::SCHEMAS, unique::SCHEMAS];
