//! SplitToSequence and ConcatFromSequence.

use super::{check_tensor, container};
use crate::ops::layout::{concat_dims, concat_into, copy_part};
use crate::ops::prelude::*;
use crate::tensor::{Kind, Sequence, Value, shape_from_signed};

const UNPACKED: Types = Types::ALL.without(Types::PACKED);

pub const SCHEMAS: &[Schema] = &[
    container("SplitToSequence", 11, |reader| {
        built(SplitToSequence { axis: reader.get_or("axis", 0)?, keep_dims: reader.get_or("keepdims", true)? })
    })
    .inputs(1, 2)
    .types(UNPACKED),
    container("ConcatFromSequence", 11, |reader| {
        built(ConcatFromSequence { axis: reader.required("axis")?, new_axis: reader.get_or("new_axis", false)? })
    })
    .types(UNPACKED),
    Schema::native("CommonLength", 1, |_| plain(common_length, copy_first))
        .domain(PRIVATE)
        .inputs(1, MANY)
        .types(Types::INTEGERS),
];

struct SplitToSequence {
    axis: i64,
    /// Applies only when no sizes are given.
    keep_dims: bool,
}

/// The sizes of the parts that `whole` is split into. `split` either lists them, or is a scalar size for all but the
/// last.
fn part_sizes(whole: usize, split: Option<TensorRef>) -> Result<Box<dyn Iterator<Item = usize>>> {
    if let Some(list) = split.filter(|split| split.rank() > 0) {
        let sizes = list.ints()?;
        let total = sizes.iter().try_fold(0usize, |total, &size| total.checked_add(usize::try_from(size).ok()?));
        let fits = list.rank() == 1 && total == Some(whole);
        ensure!(
            fits,
            ShapeMismatch,
            "a size of {whole} cannot be split into parts of {:?}",
            &sizes[..sizes.len().min(64)]
        );
        return Ok(Box::new(sizes.into_iter().map(|size| size as usize)));
    }
    let size = split.map_or(Ok(1), TensorRef::int)?;
    ensure!(size > 0, InvalidValue, "the size of the parts must be positive, not {size}");
    let size = usize::try_from(size).unwrap_or(usize::MAX);
    Ok(Box::new((0..whole.div_ceil(size)).map(move |part| size.min(whole - part * size))))
}

/// The size that all parts share, if that is known.
fn common_size(whole: &Dim, inputs: &Facts) -> Inferred<Dim> {
    let sizes = inputs.list(1)?;
    let Some(first) = sizes.first().filter(|first| first.is_never_negative()) else { return Ok(Dim::Unknown) };
    let even = match inputs.dims(1)? {
        [] => !matches!(whole.div_exact(first), Dim::Unknown),
        _ => sizes.iter().all(|size| size == first),
    };
    Ok(if even { first.clone() } else { Dim::Unknown })
}

impl Operator for SplitToSequence {
    fn output_type(&self, _output: usize, inputs: &Facts) -> Result<Type> {
        check_tensor(inputs, 0, UNPACKED).and(check_tensor(inputs, 1, Types::INTEGERS))?;
        inputs.ty(0).sequence()
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let mut dims = inputs.own_dims(0)?;
        let axis = resolve_axis(self.axis, dims.len())?;
        match (inputs.has(1), self.keep_dims) {
            (true, _) => dims[axis] = common_size(&dims[axis], inputs).unwrap_or(Dim::Unknown),
            (false, true) => dims[axis] = Dim::Fixed(1),
            (false, false) => drop(dims.remove(axis)),
        }
        output_dims(dims)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let input = cx.value(0).as_tensor()?.dense();
        let split = cx.inputs().value(1).map(Value::as_tensor).transpose()?.map(Tensor::dense);
        let (axis, mut first) = (resolve_axis(self.axis, input.rank())?, 0);
        let count = split.filter(|split| split.rank() > 0).map_or(0, TensorRef::len);
        let _sizes = cx.budget().charge(count * size_of::<i64>())?;
        let part = |size| {
            cx.resources.check_cancellation()?;
            let mut dims = Shape::from(input.dims);
            dims[axis] = size;
            let mut part = Tensor::zeros(input.dtype, &dims, cx.budget())?;
            if !part.is_empty() {
                copy_part(cx.resources, input, axis, first, part.dense_mut())?;
            }
            if split.is_none() && !self.keep_dims {
                dims.remove(axis);
            }
            first += size;
            Ok(part.reshaped(&dims).into())
        };
        let parts = part_sizes(input.dims[axis], split)?.map(part);
        cx.set(0, Sequence::collected(input.dtype.into(), parts, cx.budget())?);
        Ok(())
    }
}

struct ConcatFromSequence {
    axis: i64,
    /// Whether the items are stacked along a new axis.
    new_axis: bool,
}

impl ConcatFromSequence {
    /// The dims of an item as a part of the result, and the axis to concatenate along.
    fn part_dims(&self, mut dims: Dims) -> Result<(Dims, usize)> {
        let axis = resolve_axis(self.axis, dims.len() + usize::from(self.new_axis))?;
        if self.new_axis {
            dims.insert(axis, Dim::Fixed(1));
        }
        Ok((dims, axis))
    }
}

impl Operator for ConcatFromSequence {
    fn output_type(&self, _output: usize, inputs: &Facts) -> Result<Type> {
        let ty = inputs.ty(0);
        ensure!(ty.kind == Kind::Sequence, TypeMismatch, "expected a sequence of tensors, found {ty}");
        ty.item()
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let (mut dims, axis) = self.part_dims(inputs.own_dims(0)?)?;
        dims[axis] = Dim::Unknown;
        output_dims(dims)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let items = cx.value(0).as_sequence()?.items();
        let _lists = cx.budget().reserve(2 * items.len() * size_of::<(&Tensor, Dims, usize)>())?;
        let items = items.iter().map(Value::as_tensor).collect::<Result<Vec<_>>>()?;
        ensure!(!items.is_empty(), InvalidValue, "the sequence is empty");
        let parts = items.iter().map(|item| self.part_dims(dims_of(item.dims()))).collect::<Result<Vec<_>>>()?;
        let dims = match concat_dims(parts.iter().map(|(dims, _)| Some(&dims[..])), self.axis) {
            Ok(dims) => dims.iter().map(Dim::fixed).collect::<Option<List<_>>>(),
            Err(InferError::Unknown) => None,
            Err(InferError::Error(error)) => return Err(error),
        };
        let dims = shape_from_signed(&dims.ok_or_else(|| error!(LimitExceeded, "the result is too large"))?)?;
        let output = cx.allocate_output(0, items[0].dtype(), &dims)?;
        if output.len() == 0 {
            return Ok(());
        }
        concat_into(cx.resources, items.iter().map(|item| item.dense()), parts[0].1, output)
    }
}

/// Checks that the inputs, which are the lengths of a scan's inputs, are all equal.
fn common_length(inputs: &Facts) -> Inferred<Shapes> {
    let first = inputs.count(0)?;
    for input in 1..inputs.len() {
        let other = inputs.count(input)?;
        ensure!(!first.differs(&other), ShapeMismatch, "its inputs have the lengths {first} and {other}");
    }
    output_dims([])
}

fn copy_first(cx: &mut Context) -> Result<()> {
    cx.output(0)?.copy_from(cx.input(0));
    Ok(())
}
