//! Operators that generate tensors: Constant, ConstantOfShape, Range, EyeLike and OneHot.

use crate::graph::Constant;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("Constant", 1, constant).role(Role::Converts).inputs(0, 0),
    Schema::decomposed("ConstantOfShape", 9, constant_of_shape).types(Types::INTEGERS),
    Schema::native("Range", 11, Range::read).linear_time().types(Types::NUMBERS).inputs(3, 3),
    Schema::decomposed("EyeLike", 9, eye_like).role(Role::Converts),
    Schema::decomposed("OneHot", 9, one_hot)
        .role(Role::Converts)
        .types(Types::NUMBERS)
        .inputs(3, 3)
        .same_type_inputs(1),
];

fn constant<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let mut values: Vec<Constant> = [node.get("value")?, node.get("sparse_value")?].into_iter().flatten().collect();
    let tensors = [
        node.get::<f32>("value_float")?.map(Tensor::scalar),
        node.get::<i64>("value_int")?.map(Tensor::scalar),
        node.get::<Text>("value_string")?.map(Tensor::scalar),
        node.get::<Vec<f32>>("value_floats")?.map(|values| Tensor::list(&values)),
        node.get::<Vec<i64>>("value_ints")?.map(|values| Tensor::list(&values)),
        node.get::<Vec<Text>>("value_strings")?.map(|values| Tensor::list(&values)),
    ];
    for tensor in tensors.into_iter().flatten() {
        values.push(tensor?.into());
    }
    ensure!(values.len() == 1, InvalidModel, "it must have one value, not {}", values.len());
    node.body.wire(node.body.0.constant(Ok(values.remove(0)))).done()
}

fn constant_of_shape<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let value = node.tensor("value")?.map_or_else(|| Tensor::scalar(0f32), Ok)?;
    value.dense().single()?;
    call!(Expand(node.body.tensor(Ok(value.reshaped(&[]))), node.input(0))).done()
}

struct Range;

impl Range {
    fn read(reader: &AttributeReader) -> Built {
        reader.ignore(&["stash_type"]);
        built(Range)
    }
}

impl Operator for Range {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        if Types::INTEGERS.has(inputs.dtype(0)) {
            let (start, limit) = (inputs.count(0)?, inputs.count(1)?);
            return output_dims([match inputs.count(2)? {
                Dim::Fixed(0) => bail!(InvalidValue, "the step is zero"),
                Dim::Fixed(step @ 1..) => (limit - start).at_least_zero().div_ceil(step),
                Dim::Fixed(step) => (start - limit).at_least_zero().div_ceil(step.saturating_neg()),
                _ => Dim::Unknown,
            }]);
        }
        let (Ok(start), Ok(limit), Ok(step)) = (inputs.tensor(0), inputs.tensor(1), inputs.tensor(2)) else {
            return output_dims([Dim::Unknown]);
        };
        let (start, limit, step) = (start.float()?, limit.float()?, step.float()?);
        // The difference is rounded as the tensors' own type would round it.
        let distance =
            if inputs.dtype(0) == DType::F64 { limit - start } else { f64::from(limit as f32 - start as f32) };
        ensure!(
            (distance / step).is_finite(),
            InvalidValue,
            "there is no range from {start} to {limit} in steps of {step}"
        );
        output_dims([Dim::Fixed((distance / step).ceil().max(0.0) as i64)])
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        with_type!(cx.dtype(0), T in numbers => {
            let (start, step) = (cx.values::<T>(0)?[0], cx.values::<T>(2)?[0]);
            cx.parallel().for_each_chunk(cx.output_values::<T>(0)?, TASK_ELEMENTS, &|first, chunk| {
                (first as i64..).zip(chunk).for_each(|(i, to)| *to = start.plus(T::from_i64(i).times(step)));
            });
        });
        Ok(())
    }
}

/// The integers `0..count`, as a 1-D tensor.
pub fn up_to(count: Wire) -> Wire {
    call!(Range(count.like(0.0), count.reshape([]), count.like(1.0)))
}

fn eye_like<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let x = node.input(0);
    ensure!(x.fact().rank().is_none_or(|rank| rank == 2), ShapeMismatch, "its input must have 2 dims");
    let diagonal_columns = up_to(x.dim(0)).unsqueeze([1]) + node.body.scalar(node.get_or::<i64>("k", 0)?);
    call!(Equal(diagonal_columns, up_to(x.dim(1)))).cast(node.get_or("dtype", x.dtype())?).done()
}

fn one_hot<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [indices, depth, values] = node.first();
    let axis = node.get_or::<i64>("axis", -1)?;
    let indices = indices.cast(DType::I64).unsqueeze([axis]);
    let depth = depth.cast(DType::I64).reshape([]);
    let indices =
        if node.opset >= 11 { call!(Where(call!(Less(indices, 0)), indices + depth, indices)) } else { indices };
    let later_axes = if axis < 0 {
        up_to(node.body.scalar(-1 - axis)) + 1.0
    } else {
        indices.axes_from(axis.saturating_add(1)) - node.body.scalar(axis)
    };
    let hot = call!(Equal(indices, up_to(depth).unsqueeze(later_axes)));
    call!(Where(hot, call!(Gather(values, 1)), call!(Gather(values, 0)))).done()
}
