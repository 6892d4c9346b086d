//! Operators that converters took from `com.microsoft` before the standard had them.

use crate::ops::prelude::*;
use crate::ops::registry::MICROSOFT;

const fn forerunner(name: &'static str, expand: for<'a> fn(&Expansion<'a>) -> Result<Vec<Wire<'a>>>) -> Schema {
    Schema::expanded(name, 1, expand).within(MICROSOFT).role(Role::Converts).alike(1)
}

pub const SCHEMAS: &[Schema] = &[
    forerunner("ExpandDims", |e| e.input(0).unsqueeze(e.input(1)).done()).inputs(2, 2),
    forerunner("GatherND", |e| call!(GatherND(e.input(0), e.input(1))).done()).inputs(2, 2),
    forerunner("Range", |e| call!(Range(e.input(0), e.input(1), e.optional(2).unwrap_or(e.input(0).like(1.0)))).done())
        .of(Types::NUMBERS)
        .inputs(2, 3),
    forerunner("Trilu", |e| e.body.node("Trilu", &e.inputs, e.rest()).done()).inputs(1, 2),
];
