//! `GatherDims`: builds a shape from constants and dims of its inputs. It replaces a Shape that is sliced apart and
//! concatenated again.

use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] =
    &[Schema::private("GatherDims").role(Role::Converts).inputs(1, MANY).same_type_inputs(1)];

/// Where one element of the output comes from.
#[derive(PartialEq)]
pub enum DimSource {
    Constant(i64),
    Size { input: usize, axis: usize },
}

#[derive(PartialEq)]
pub struct GatherDims(pub Vec<DimSource>);

impl Buildable for GatherDims {
    const OP: PrivateOp = PrivateOp::GatherDims;
}

impl Operator for GatherDims {
    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(DType::I64.into())
    }

    fn infer(&self, _inputs: &Facts) -> Inferred<Shapes> {
        output_dims([self.0.len().into()])
    }

    fn contents(&self, inputs: &Facts) -> Inferred<Dims> {
        let dim = |item: &DimSource| match *item {
            DimSource::Constant(value) => Ok(value.into()),
            DimSource::Size { input, axis } => Ok(inputs.dims(input)?[axis].clone()),
        };
        self.0.iter().map(dim).collect()
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        for (result, item) in cx.output_values::<i64>(0)?.iter_mut().zip(&self.0) {
            *result = match *item {
                DimSource::Constant(value) => value,
                DimSource::Size { input, axis } => cx.value(input).as_tensor()?.dims()[axis] as i64,
            };
        }
        Ok(())
    }
}
