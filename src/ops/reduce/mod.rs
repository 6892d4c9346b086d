//! Operators that combine or order the elements along axes.

mod ranking;
mod running;
mod totals;
mod unique;

pub use ranking::{integer_key, sort_key};
pub use totals::{Reduce, ReduceKind};

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[ranking::SCHEMAS, running::SCHEMAS, totals::SCHEMAS, unique::SCHEMAS];
