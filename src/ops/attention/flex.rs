//! The first and the last step of `FlexAttention`. Its subgraphs are inlined between the two.

use super::decomposition::Attention;
use super::heads::Heads;
use crate::ops::domains::PREVIEW;
use crate::ops::prelude::*;

const fn float_schema(schema: Schema) -> Schema {
    schema.role(Role::Converts).types(Types::FLOATS).inputs(3, 3)
}

pub const SCHEMAS: &[Schema] = &[
    float_schema(Schema::new("FlexAttention", 1, Implementation::Control(Control::FlexAttention))).domain(PREVIEW),
    float_schema(Schema::decomposed("FlexScores", 1, scores)).domain(PRIVATE),
    float_schema(Schema::decomposed("FlexOutput", 1, output)).inputs(4, 4).same_type_inputs(3).domain(PRIVATE),
];

fn attention<'a>(node: &Decomposition<'a>, dtype: DType) -> Result<Attention<'a>> {
    let operands = [(0, "Q"), (1, "K"), (2, "V")].map(|(input, name)| Heads::bhsd(node.input(input).cast(dtype), name));
    Ok(Attention::new(operands, node.get("scale")?))
}

fn scores<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let compute_type = if node.input(0).dtype() == DType::F64 { DType::F64 } else { DType::F32 };
    attention(node, compute_type)?.scaled_scores().cast(node.get_or("softmax_precision", compute_type)?).done()
}

/// The fourth input is the attention weights.
fn output<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    attention(node, node.input(3).dtype())?.output_from(node.input(3)).cast(node.input(0).dtype()).done()
}
