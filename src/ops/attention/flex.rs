//! The two ends of `FlexAttention`. Its subgraphs are inlined between them.

use super::formula::Attention;
use super::heads::Heads;
use crate::ops::prelude::*;
use crate::ops::registry::PREVIEW;

const fn on_floats(schema: Schema) -> Schema {
    schema.role(Role::Converts).of(Types::FLOATS).inputs(3, 3)
}

pub const SCHEMAS: &[Schema] = &[
    on_floats(Schema::new("FlexAttention", 1, Recipe::Control)).within(PREVIEW),
    on_floats(Schema::expanded("FlexScores", 1, scores)).within(PRIVATE),
    on_floats(Schema::expanded("FlexOutput", 1, output)).inputs(4, 4).alike(3).within(PRIVATE),
];

fn attention<'a>(e: &Expansion<'a>, dtype: DType) -> Result<Attention<'a>> {
    let operands = [(0, "Q"), (1, "K"), (2, "V")].map(|(input, name)| Heads::by_head(e.input(input).cast(dtype), name));
    Ok(Attention::new(operands, e.get("scale")?))
}

fn scores<'a>(e: &Expansion<'a>) -> Result<Vec<Wire<'a>>> {
    let wide = if e.input(0).dtype() == DType::F64 { DType::F64 } else { DType::F32 };
    attention(e, wide)?.scaled_scores().cast(e.or("softmax_precision", wide)?).done()
}

/// Its last input is the weights.
fn output<'a>(e: &Expansion<'a>) -> Result<Vec<Wire<'a>>> {
    attention(e, e.input(3).dtype())?.output_from(e.input(3)).cast(e.input(0).dtype()).done()
}
