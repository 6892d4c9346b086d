//! Any element-wise function from 8 bits to 8 bits, as a table of its 256 results.

use cameo_kernels::quantize::table::look_up;

use super::INT8_TYPES;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] =
    &[Schema::private("Int8Table").role(Role::Converts).types(INT8_TYPES).inputs(2, 2).same_type_inputs(1)];

/// Input 1 is the table, which the bits of each element of input 0 index. The output has the table's type.
#[derive(PartialEq)]
pub struct Int8Table;

impl Buildable for Int8Table {
    const OP: PrivateOp = PrivateOp::Int8Table;
}

impl Operator for Int8Table {
    fn output_type(&self, _output: usize, inputs: &Facts) -> Result<Type> {
        Ok(inputs.ty(1))
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        inputs.check_type(1, INT8_TYPES)?;
        inputs.expect_dims(1, &[256.into()])?;
        same_dims(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (isa, input) = (cx.isa(), cx.input(0).stored::<u8>());
        let table = cx.input(1).stored::<u8>().try_into().expect("shape inference checked its length");
        cx.parallel().for_each_chunk(cx.output(0)?.stored(), 2 * TASK_ELEMENTS, &|start, chunk| {
            look_up(isa, table, &input[start..][..chunk.len()], chunk);
        });
        Ok(())
    }
}
