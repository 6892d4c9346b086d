//! Operators that query or change a tensor's dims: Shape, Size, Reshape, Flatten, Squeeze and Unsqueeze.

use crate::ops::prelude::*;

const fn view(name: &'static str, since: i64, build: fn(&AttributeReader) -> Built) -> Schema {
    Schema::native(name, since, build).role(Role::Views).same_type_inputs(1)
}

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("Identity", 1, |node| node.input(0).done()).role(Role::Contains),
    view("Reshape", 5, |reader| built(Reshape { allow_zero: reader.get_or("allowzero", false)? })).inputs(2, 2),
    Schema::private("ChannelsLastReshape").role(Role::Views).inputs(2, 2).same_type_inputs(1),
    view("Flatten", 1, |reader| built(View::Flatten(reader.get_or("axis", 1)?))),
    view("Squeeze", 1, |_| built(View::Squeeze)).inputs(1, 2).attributes_as_inputs(&[("axes", 1)]),
    view("Unsqueeze", 1, |_| built(View::Unsqueeze)).inputs(2, 2).attributes_as_inputs(&[("axes", 1)]),
    Schema::native("Shape", 1, |reader| {
        built(ShapeOf { start: reader.get_or("start", 0)?, end: reader.get_or("end", i64::MAX)? })
    })
    .role(Role::Converts),
    Schema::native("Size", 1, |_| built(Size)).role(Role::Converts),
];

pub struct Reshape {
    /// The `allowzero` attribute: whether a 0 in the target shape is a size, rather than a copy of the input's dim.
    pub allow_zero: bool,
}

impl Operator for Reshape {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        output_dims(reshape(inputs.dims(0).ok(), &inputs.list(1)?, self.allow_zero)?)
    }

    fn contents(&self, inputs: &Facts) -> Inferred<Dims> {
        inputs.short_list(0)
    }

    fn run(&self, _cx: &mut Context) -> Result<()> {
        unreachable!("a view shares its input's memory")
    }
}

enum View {
    Flatten(i64),
    Squeeze,
    Unsqueeze,
}

impl Operator for View {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        match *self {
            View::Flatten(axis) => {
                let Ok(dims) = inputs.dims(0) else { return output_dims([Dim::Unknown, Dim::Unknown]) };
                let (before, after) =
                    dims.split_at(if axis == dims.len() as i64 { dims.len() } else { resolve_axis(axis, dims.len())? });
                output_dims([product(before), product(after)])
            }
            View::Squeeze => squeeze(inputs.dims(0)?, inputs.optional_ints(1)?.as_deref()),
            View::Unsqueeze => {
                let (mut dims, axes) = (inputs.own_dims(0)?, inputs.ints(1)?);
                ensure!(axes.len() <= crate::limits::MAX_DIMS, LimitExceeded, "{} axes are too many", axes.len());
                let mut axes = axes_within(&axes, dims.len() + axes.len())?;
                axes.sort_unstable();
                axes.into_iter().for_each(|axis| dims.insert(axis, Dim::Fixed(1)));
                output_dims(dims)
            }
        }
    }

    fn contents(&self, inputs: &Facts) -> Inferred<Dims> {
        inputs.short_list(0)
    }

    fn run(&self, _cx: &mut Context) -> Result<()> {
        unreachable!("a view shares its input's memory")
    }
}

/// A `Reshape` of a channels-last tensor that does not mix the batch, channel and spatial dims. The target shape is
/// given in channels-first order.
#[derive(PartialEq)]
pub struct ChannelsLastReshape {
    /// The number of axes that the channels span, in the input and in the output.
    pub channel_axes: [usize; 2],
    pub allow_zero: bool,
}

impl Buildable for ChannelsLastReshape {
    const OP: PrivateOp = PrivateOp::ChannelsLastReshape;
}

impl Operator for ChannelsLastReshape {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let mut before = inputs.own_dims(0)?;
        before[1..].rotate_right(self.channel_axes[0]);
        let mut after = reshape(Some(&before), &inputs.list(1)?, self.allow_zero)?;
        let kept = !before[0].differs(&after[0])
            && !product(&before[1..=self.channel_axes[0]]).differs(product(&after[1..=self.channel_axes[1]]));
        ensure!(
            kept,
            ShapeMismatch,
            "dims {} and {} differ in batch or channels",
            DisplayDims(&before),
            DisplayDims(&after)
        );
        after[1..].rotate_left(self.channel_axes[1]);
        output_dims(after)
    }

    fn run(&self, _cx: &mut Context) -> Result<()> {
        unreachable!("a view shares its input's memory")
    }
}

/// The dims that Reshape gives. `input` is `None` if its rank is unknown.
fn reshape(input: Option<&[Dim]>, target: &[Dim], allow_zero: bool) -> Result<Dims> {
    let mismatch = || {
        error!(
            ShapeMismatch,
            "dims {} cannot be reshaped to {}",
            DisplayDims(input.unwrap_or_default()),
            DisplayDims(target)
        )
    };
    let (mut dims, mut inferred_axis) = (Dims::new(), None);
    for (axis, dim) in target.iter().enumerate() {
        dims.push(match dim {
            Dim::Fixed(0) if !allow_zero => {
                input.map_or(Some(&Dim::Unknown), |input| input.get(axis)).ok_or_else(mismatch)?.clone()
            }
            Dim::Fixed(-1) if inferred_axis.replace(axis).is_none() => Dim::Fixed(1),
            Dim::Fixed(..0) => return Err(mismatch()),
            Dim::Fixed(_) => dim.clone(),
            _ if dim.is_never_negative() && (allow_zero || is_size_even_if_zero(input, target, axis)) => dim.clone(),
            _ => Dim::Unknown,
        });
    }
    let (count, target_count) = (input.map_or(Dim::Unknown, product), product(&dims));
    let all_fixed = input.is_some_and(|input| input.iter().chain(&dims).all(|dim| dim.fixed().is_some()));
    if let Some(axis) = inferred_axis {
        dims[axis] = count.div_exact(&target_count);
        // If an empty dim was copied from the input, the other dims still determine the -1.
        if let Some(input) = input.filter(|_| target_count.is(0) && !allow_zero) {
            let others = |dims: &[Dim], skipped: Option<usize>| {
                let kept = dims
                    .iter()
                    .enumerate()
                    .filter(|&(i, _)| Some(i) != skipped && !target.get(i).is_some_and(|dim| dim.is(0)));
                kept.fold(Dim::Fixed(1), |product, (_, dim)| product * dim)
            };
            dims[axis] = others(input, None).div_exact(&others(&dims, Some(axis)));
        }
    }
    if all_fixed && product(&dims) != count { Err(mismatch()) } else { Ok(dims) }
}

/// Whether a symbolic dim of Reshape's target is certain to be the output's dim, although a 0 there would copy the
/// input's dim instead.
fn is_size_even_if_zero(input: Option<&[Dim]>, target: &[Dim], axis: usize) -> bool {
    let dim = &target[axis];
    if (dim - 1).is_never_negative() {
        return true;
    }
    let Some(input) = input else { return false };
    // Either there is no dim to copy and the run fails, or the copied dim is 0 too.
    if input.get(axis).is_none_or(|copied| !matches!(copied.div_exact(dim), Dim::Unknown)) {
        return true;
    }
    // If adjacent dims are only split or merged, a 0 implies an empty input, and a copied dim would make the run fail.
    let leading = product(&target[..=axis]);
    product(input) == product(target) && (1..=input.len()).any(|count| product(&input[..count]) == leading)
}

fn squeeze(dims: &[Dim], axes: Option<&[i64]>) -> Inferred<Shapes> {
    let Some(axes) = axes.filter(|axes| !axes.is_empty()) else {
        let fixed: Option<List<i64>> = dims.iter().map(Dim::fixed).collect();
        return output_dims(fixed.ok_or(InferError::Unknown)?.into_iter().filter(|&dim| dim != 1).map(Dim::Fixed));
    };
    let axes = axes.iter().map(|&axis| resolve_axis(axis, dims.len())).collect::<Result<List<_>>>()?;
    ensure!(
        !axes.iter().any(|&axis| dims[axis].differs(1)),
        ShapeMismatch,
        "the axes {axes:?} of dims {} are not all 1",
        DisplayDims(dims)
    );
    output_dims((0..dims.len()).filter(|axis| !axes.contains(axis)).map(|axis| dims[axis].clone()))
}

/// The `Shape` operator.
pub struct ShapeOf {
    start: i64,
    end: i64,
}

impl ShapeOf {
    /// The slice of `dims` that the `start` and `end` attributes select.
    pub fn part<'a, T>(&self, dims: &'a [T]) -> &'a [T] {
        let rank = dims.len() as i64;
        let [start, end] = [self.start, self.end].map(|i| (if i < 0 { i + rank } else { i }).clamp(0, rank) as usize);
        &dims[start..end.max(start)]
    }
}

impl Operator for ShapeOf {
    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(DType::I64.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        output_dims([inputs.dims(0).map_or(Dim::Unknown, |dims| self.part(dims).len().into())])
    }

    fn contents(&self, inputs: &Facts) -> Inferred<Dims> {
        Ok(self.part(inputs.dims(0)?).iter().cloned().collect())
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        cx.output_values::<i64>(0)?.iter_mut().zip(self.part(cx.dims(0))).for_each(|(to, &dim)| *to = dim as i64);
        Ok(())
    }
}

struct Size;

impl Operator for Size {
    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(DType::I64.into())
    }

    fn infer(&self, _inputs: &Facts) -> Inferred<Shapes> {
        output_dims([])
    }

    fn contents(&self, inputs: &Facts) -> Inferred<Dims> {
        Ok(smallvec![product(inputs.dims(0)?)])
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        cx.output_values::<i64>(0)?[0] = cx.input(0).len() as i64;
        Ok(())
    }
}
