//! `Append`: a Concat that leaves spare capacity after its result, for a state that grows from run to run.

use crate::ops::layout::{concat_dims, concat_into};
use crate::ops::prelude::*;

pub const APPEND: Schema = Schema::private("Append").role(Role::Contains).inputs(1, MANY).types(Append::TYPES);

#[derive(PartialEq)]
pub struct Append {
    pub axis: i64,
}

impl Append {
    pub const TYPES: Types = Types::ALL.without(Types::PACKED).without(Types::STRING);
}

impl Buildable for Append {
    const OP: PrivateOp = PrivateOp::Append;
}

impl Operator for Append {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        output_dims(concat_dims((0..inputs.len()).map(|input| inputs.dims(input).ok()), self.axis)?)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (inputs, mut sizes) = (cx.inputs(), [None]);
        infer_output_dims(self, inputs, &mut sizes)?;
        let [Some(dims)] = sizes else { bail!(LimitExceeded, "the result is too large") };
        let (first, axis) = (cx.value(0).as_tensor()?, resolve_axis(self.axis, dims.len())?);
        let parts = (0..cx.input_count()).filter_map(|input| Some(inputs.value(input)?.as_tensor().ok()?.dense()));
        if dims[..axis].iter().any(|&dim| dim != 1) && !dims.contains(&0) {
            return concat_into(cx.resources, parts, axis, cx.allocate_output(0, first.dtype(), &dims)?);
        }
        cx.set(0, first.appended(parts.skip(1).map(TensorRef::stored), &dims, cx.budget())?);
        Ok(())
    }
}
