//! Sequences, optionals, and tensors that grow in place.

mod append;
mod optional;
mod sequence;
mod split_concat;

pub use append::Append;

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[&[append::APPEND], optional::SCHEMAS, split_concat::SCHEMAS, sequence::SCHEMAS];

const fn container(name: &'static str, since: i64, build: fn(&AttributeReader) -> Built) -> Schema {
    Schema::native(name, since, build).role(Role::Contains).same_type_inputs(0)
}

/// Checks that an input, if it is present, is a tensor of one of these types.
fn check_tensor(inputs: &Facts, input: usize, types: Types) -> Result<()> {
    let tensor = !inputs.has(input) || inputs.ty(input) == inputs.dtype(input).into();
    ensure!(tensor, TypeMismatch, "input {input} is a {}, not a tensor", inputs.ty(input));
    inputs.check_type(input, types)
}

fn scalar(_: &Facts) -> Inferred<Shapes> {
    output_dims([])
}
