//! A check of dims for expansions. A `Reshape` would not do, since the optimizer assumes that it fits.

use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[super::mover("ExpectDims", 1, |s| built(ExpectDims { subject: s.need("subject")? }))
    .inputs(2, 2)
    .within(PRIVATE)];

/// Gives its first input, and refuses it unless it has the dims that the second lists.
struct ExpectDims {
    /// What the input is, in the plural, for the message.
    subject: String,
}

impl Operator for ExpectDims {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        if let (Ok(found), Ok(wanted)) = (inputs.dims(0), inputs.list(1)) {
            let fits = inputs.expect_dims(0, &wanted).is_ok();
            ensure!(fits, ShapeMismatch, "{} have the dims {}, not {}", self.subject, Shown(found), Shown(&wanted));
        }
        same_dims(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        cx.output(0)?.copy_from(cx.input(0));
        Ok(())
    }
}
