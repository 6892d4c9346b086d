//! Operators that create, read and modify sequences. Items are shared, never copied.

use super::{check_tensor, container, scalar};
use crate::ops::prelude::*;
use crate::tensor::Sequence;

pub const SCHEMAS: &[Schema] = &[
    container("SequenceEmpty", 11, |reader| built(Construct(reader.get_or("dtype", DType::F32)?))).inputs(0, 0),
    container("SequenceConstruct", 11, |_| built(Construct(DType::F32))).inputs(1, MANY).same_type_inputs(MANY),
    container("SequenceLength", 11, |_| built(Length)),
    container("SequenceAt", 11, |_| built(At)).inputs(2, 2),
    container("SequenceInsert", 11, |_| built(Insert)).inputs(2, 3),
    container("SequenceErase", 11, |_| built(Erase)).inputs(1, 2),
];

/// Builds a sequence of the inputs. Holds the element type to use when there are none.
struct Construct(DType);

impl Operator for Construct {
    fn output_type(&self, _output: usize, inputs: &Facts) -> Result<Type> {
        if inputs.has(0) { inputs.ty(0) } else { self.0.into() }.sequence()
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        inputs.common_dims(0..inputs.len())
    }

    fn gives_empty_container(&self, inputs: &Facts) -> bool {
        !inputs.has(0)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let items = (0..cx.input_count()).map(|input| Ok(cx.value(input).clone()));
        let ty = cx.value(0).ty().unwrap_or(self.0.into());
        cx.set(0, Sequence::collected(ty, items, cx.budget())?);
        Ok(())
    }
}

struct Length;

impl Operator for Length {
    fn output_type(&self, _output: usize, inputs: &Facts) -> Result<Type> {
        inputs.ty(0).item().map(|_| DType::I64.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        scalar(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        cx.set(0, Tensor::scalar(cx.value(0).as_sequence()?.items().len() as i64)?);
        Ok(())
    }
}

/// Reads an optional position input.
fn position(cx: &Context, input: usize, default: i64) -> Result<i64> {
    cx.inputs().value(input).map_or(Ok(default), |position| position.as_tensor()?.dense().int())
}

struct At;

impl Operator for At {
    fn output_type(&self, _output: usize, inputs: &Facts) -> Result<Type> {
        check_tensor(inputs, 1, Types::INTEGERS).and(inputs.ty(0).item())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        same_dims(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let items = cx.value(0).as_sequence()?.items();
        cx.set(0, items[index_within(position(cx, 1, 0)?, items.len())?].clone());
        Ok(())
    }
}

struct Insert;

impl Operator for Insert {
    fn output_type(&self, _output: usize, inputs: &Facts) -> Result<Type> {
        let (sequence, item) = (inputs.ty(0), inputs.ty(1));
        ensure!(sequence.item()? == item, TypeMismatch, "a {sequence} cannot hold {item}");
        check_tensor(inputs, 2, Types::INTEGERS).map(|()| sequence)
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        inputs.common_dims(0..2)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let sequence = cx.value(0).as_sequence()?;
        let len = sequence.items().len();
        let position = position(cx, 2, len as i64)?;
        let index = if position == len as i64 { len } else { index_within(position, len)? };
        cx.set(0, sequence.with(index, cx.value(1).clone(), cx.budget())?);
        Ok(())
    }
}

struct Erase;

impl Operator for Erase {
    fn output_type(&self, _output: usize, inputs: &Facts) -> Result<Type> {
        check_tensor(inputs, 1, Types::INTEGERS).and(inputs.ty(0).item()?.sequence())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        same_dims(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let sequence = cx.value(0).as_sequence()?;
        let index = index_within(position(cx, 1, -1)?, sequence.items().len())?;
        cx.set(0, sequence.without(index, cx.budget())?);
        Ok(())
    }
}
