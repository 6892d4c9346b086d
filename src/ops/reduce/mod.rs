//! Operators that combine or order the elements along axes.

mod ranking;
mod running;
mod totals;
mod unique;

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[ranking::SCHEMAS, running::SCHEMAS, totals::SCHEMAS, unique::SCHEMAS];
