//! Contrib aliases: `com.microsoft` operators that converters used before the standard had equivalents.

use crate::ops::domains::MICROSOFT;
use crate::ops::prelude::*;

const fn alias(name: &'static str, decompose: for<'a> fn(&Decomposition<'a>) -> Result<Vec<Wire<'a>>>) -> Schema {
    Schema::decomposed(name, 1, decompose).domain(MICROSOFT).role(Role::Converts).same_type_inputs(1)
}

pub const SCHEMAS: &[Schema] = &[
    alias("ExpandDims", |node| node.input(0).unsqueeze(node.input(1)).done()).inputs(2, 2),
    alias("GatherND", |node| call!(GatherND(node.input(0), node.input(1))).done()).inputs(2, 2),
    alias("Range", |node| {
        call!(Range(node.input(0), node.input(1), node.optional(2).unwrap_or(node.input(0).like(1.0)))).done()
    })
    .types(Types::NUMBERS)
    .inputs(2, 3),
    alias("Trilu", |node| node.body.node(OpType::Trilu, &node.inputs, node.take_unread()).done()).inputs(1, 2),
];
