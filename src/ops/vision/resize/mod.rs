//! Resize, and Upsample before it.

mod separable;
mod tables;

use separable::Pass;
use tables::{Blending, Rounding, Stretch, Transformation};

use super::Real;
use super::filter::Filter;
use crate::ops::prelude::*;

const RESIZED: Types = Types::NUMBERS.and(Types::BOOL).and(Types::STRING).and(Types::COMPLEX);

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("Upsample", 7, by_scales)
        .of(RESIZED)
        .inputs(2, 2)
        .alike(1)
        .attributes_as_inputs(&[("scales", 1)]),
    Schema::decomposed("Resize", 10, by_scales).of(RESIZED).inputs(2, 2).alike(1),
    Schema::native("Resize", 11, Resize::read).linear_time().of(RESIZED).inputs(1, 4).alike(1),
];

const REGION: usize = 1;
const SCALES: usize = 2;
const SIZES: usize = 3;

fn by_scales<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let mode = node.choice("mode", &[("nearest", "nearest"), ("linear", "linear"), ("bilinear", "linear")])?;
    let [x, scales] = node.first();
    call!(Resize(x, None, scales), mode = mode, coordinate_transformation_mode = "asymmetric", nearest_mode = "simple")
        .done()
}

/// How the one scale of all axes is chosen, where the aspect ratio is kept.
#[derive(Clone, Copy, PartialEq)]
enum Policy {
    NotLarger,
    NotSmaller,
}

#[derive(PartialEq)]
struct Resize {
    /// `None` for the nearest pixel.
    blending: Option<Blending>,
    rounding: Rounding,
    transformation: Transformation,
    extrapolation: BitExact,
    axes: Option<Vec<i64>>,
    policy: Option<Policy>,
}

/// The size times the scale, rounded down. The product is of single precision, so that 0.7 of 10 is 7.
fn scaled(size: &Dim, scale: f64) -> Dim {
    match size.fixed() {
        _ if scale.fract() == 0.0 => size * scale as i64,
        _ if scale.recip().fract() == 0.0 => size.div_floor(scale.recip() as i64),
        Some(size) => Dim::Fixed((size as f32 * scale as f32) as i64),
        None => Dim::Unknown,
    }
}

fn common_scale(policy: Policy, sizes: &[i64], dims: impl Iterator<Item = i64>) -> f64 {
    let choose = if policy == Policy::NotLarger { f64::min } else { f64::max };
    sizes.iter().zip(dims).map(|(&size, dim)| size as f64 / dim as f64).reduce(choose).unwrap_or(1.0)
}

/// Whether an input is there. Exporters write an empty tensor for one that is not.
fn is_given(inputs: &Facts, input: usize) -> Inferred<bool> {
    Ok(inputs.has(input) && product(inputs.dims(input)?).fixed().ok_or(Unsettled::Unknown)? > 0)
}

impl Resize {
    fn read(reader: &AttributeReader) -> Built {
        let cubic = Filter::Cubic(reader.get_or("cubic_coeff_a", -0.75f32)?.into());
        let filters = [("nearest", None), ("linear", Some(Filter::Linear)), ("cubic", Some(cubic))];
        let (antialias, exclude_outside) =
            (reader.get_or("antialias", false)?, reader.get_or("exclude_outside", false)?);
        let roundings = [
            ("round_prefer_floor", Rounding::HalfDown),
            ("round_prefer_ceil", Rounding::HalfUp),
            ("floor", Rounding::Down),
            ("ceil", Rounding::Up),
            ("simple", Rounding::ByDirection),
        ];
        let transformations = [
            ("half_pixel", Transformation::HalfPixel),
            ("half_pixel_symmetric", Transformation::HalfPixelSymmetric),
            ("pytorch_half_pixel", Transformation::PytorchHalfPixel),
            ("align_corners", Transformation::AlignCorners),
            ("asymmetric", Transformation::Asymmetric),
            ("tf_half_pixel_for_nn", Transformation::TfHalfPixel),
            ("tf_crop_and_resize", Transformation::Crop),
        ];
        let policies =
            [("stretch", None), ("not_larger", Some(Policy::NotLarger)), ("not_smaller", Some(Policy::NotSmaller))];
        built(Resize {
            blending: reader.choice("mode", &filters)?.map(|filter| Blending { filter, antialias, exclude_outside }),
            rounding: reader.choice("nearest_mode", &roundings)?,
            transformation: reader.choice("coordinate_transformation_mode", &transformations)?,
            extrapolation: BitExact(reader.get_or("extrapolation_value", 0.0)?),
            axes: reader.get::<Vec<i64>>("axes")?.filter(|axes| !axes.is_empty()),
            policy: reader.choice("keep_aspect_ratio_policy", &policies)?,
        })
    }

    fn axes(&self, rank: usize) -> Result<List<usize>> {
        self.axes.as_ref().map_or_else(|| Ok((0..rank).collect()), |axes| axes_within(axes, rank))
    }

    /// What becomes of `dims`, which are those of the resized axes.
    fn new_dims(&self, inputs: &Facts, dims: &[Dim]) -> Inferred<Dims> {
        let (by_scales, by_sizes) = (is_given(inputs, SCALES)?, is_given(inputs, SIZES)?);
        ensure!(by_scales != by_sizes, InvalidModel, "it needs either scales or sizes, and not both");
        inputs.expect_dims(if by_scales { SCALES } else { SIZES }, &[dims.len().into()])?;
        if self.transformation == Transformation::Crop && is_given(inputs, REGION)? {
            inputs.expect_dims(REGION, &[(2 * dims.len()).into()])?;
        }
        if by_scales {
            inputs.expect_type(SCALES, Types::F32)?;
            let scales = inputs.tensor(SCALES)?.floats()?;
            let valid = scales.iter().all(|&scale| scale > 0.0 && scale.is_finite());
            ensure!(valid, InvalidValue, "its scales are {scales:?}, and must be positive and finite");
            return Ok(dims.iter().zip(scales).map(|(dim, scale)| scaled(dim, scale)).collect());
        }
        let Some(policy) = self.policy else { return inputs.list(SIZES) };
        let dims: List<i64> = dims.iter().map(Dim::fixed).collect::<Option<_>>().ok_or(Unsettled::Unknown)?;
        let sizes = inputs.ints(SIZES)?;
        ensure!(sizes.iter().all(|&size| size >= 0), InvalidValue, "its sizes {sizes:?} include a negative one");
        let scale = common_scale(policy, &sizes, dims.iter().copied());
        Ok(dims.iter().map(|&dim| Dim::Fixed((scale * dim as f64).round() as i64)).collect())
    }

    /// One for each axis of the tensor.
    fn stretches(&self, cx: &Context, output: &[usize]) -> Result<Vec<Stretch>> {
        let (input, transformation) = (cx.dims(0), self.transformation);
        ensure!(!input.contains(&0), ShapeMismatch, "an empty tensor of dims {input:?} cannot become {output:?}");
        let (axes, given) = (self.axes(input.len())?, |input| cx.optional(input).filter(|tensor| tensor.len() > 0));
        let scales = match (given(SCALES), self.policy) {
            (Some(scales), _) => scales.floats()?,
            (None, None) => axes.iter().map(|&axis| output[axis] as f64 / input[axis] as f64).collect(),
            (None, Some(policy)) => {
                let dims = axes.iter().map(|&axis| input[axis] as i64);
                smallvec![common_scale(policy, &cx.input(SIZES).ints()?, dims); axes.len()]
            }
        };
        let crop =
            given(REGION).filter(|_| transformation == Transformation::Crop).map(TensorRef::floats).transpose()?;
        let stretch = |axis: usize| {
            let at = axes.iter().position(|&resized| resized == axis);
            let region = at.zip(crop.as_ref()).map_or([0.0, 1.0], |(at, crop)| [crop[at], crop[axes.len() + at]]);
            let scale = at.map_or(1.0, |at| scales[at]);
            Stretch { transformation, input: input[axis], output: output[axis], scale, region }
        };
        Ok((0..input.len()).map(stretch).collect())
    }

    fn pick<T: Stored>(
        &self,
        cx: &mut Context,
        stretches: &[Stretch],
        passes: &[Pass],
        output: &mut [T],
    ) -> Result<()> {
        let (dtype, len, mut outside) = (cx.dtype(0), separable::spare_len(passes), T::default());
        if self.transformation == Transformation::Crop && dtype != DType::String {
            outside = Tensor::scalar(self.extrapolation.0)?.cast(dtype)?.dense().stored::<T>()[0].clone();
        }
        let spare = if dtype == DType::String {
            &mut cx.budget().vector(len, T::default())?[..]
        } else {
            TensorMut::of::<u8>(&[], cx.scratch(len * size_of::<T>())?).stored()
        };
        separable::chain(passes, cx.input(0).stored(), spare, output, |pass, from, to| {
            let places = stretches[pass.axis].nearest(dtype, self.rounding, cx.budget())?;
            pass.pick(cx.parallel(), &places, &outside, from, to);
            Ok(())
        })
    }
}

impl AnyLayout for Resize {
    fn on_source(&self, _inputs: &Facts, order: &[i64]) -> Option<Relayout> {
        let axes = self.axes.as_ref().map_or_else(|| Some(order.to_vec()), |axes| source_axes(order, axes))?;
        Some(Relayout::with_operator(Resize { axes: Some(axes), ..*self }, order))
    }
}

impl Operator for Resize {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        if self.blending.is_some() {
            inputs.expect_type(0, Types::NUMBERS)?;
        }
        let mut dims = match (inputs.own_dims(0), &self.axes) {
            (Err(_), None) if is_given(inputs, SIZES)? => smallvec![Dim::Unknown; inputs.short_list(SIZES)?.len()],
            (dims, _) => dims?,
        };
        let axes = self.axes(dims.len())?;
        let resized = match self.new_dims(inputs, &axes.iter().map(|&axis| dims[axis].clone()).collect::<Dims>()) {
            Err(Unsettled::Unknown) => smallvec![Dim::Unknown; axes.len()],
            resized => resized?,
        };
        axes.iter().zip(resized).for_each(|(&axis, dim)| dims[axis] = dim);
        one(dims)
    }

    fn any_layout(&self) -> Option<&dyn AnyLayout> {
        Some(self)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (input, output) = (cx.input(0), cx.output(0)?);
        let stretches = self.stretches(cx, output.dims)?;
        let changed = (0..input.rank()).filter(|&axis| !stretches[axis].changes_nothing());
        let passes = separable::plan(input.dims, output.dims, changed);
        let Some(blending) = self.blending else {
            return with_stored!(input.dtype, T => self.pick::<T>(cx, &stretches, &passes, output.stored()));
        };
        let blend = Blend { blending, stretches: &stretches, passes: &passes, outside: self.extrapolation.0 };
        match input.dtype {
            DType::F32 => blend.floats::<f32>(cx, input.values()?, output.values()?),
            DType::F64 => blend.floats::<f64>(cx, input.values()?, output.values()?),
            dtype => {
                let (wide, mut results) =
                    (input.to_type(DType::F64, cx.budget())?, cx.budget().vector(output.len(), 0.0)?);
                blend.floats::<f64>(cx, wide.dense().values()?, &mut results)?;
                with_type!(dtype, T in integers => {
                    let rounded = results.iter().map(|result| result.round_ties_even() as T);
                    output.values::<T>()?.iter_mut().zip(rounded).for_each(|(to, result)| *to = result);
                });
                Ok(())
            }
        }
    }
}

struct Blend<'a> {
    blending: Blending,
    stretches: &'a [Stretch],
    passes: &'a [Pass],
    outside: f32,
}

impl Blend<'_> {
    fn floats<T: Real + bytemuck::Pod>(&self, cx: &mut Context, input: &[T], output: &mut [T]) -> Result<()> {
        let spare = cx.scratch(separable::spare_len(self.passes))?;
        separable::chain(self.passes, input, spare, output, |pass, from, to| {
            let taps = self.stretches[pass.axis].taps(self.blending, cx.budget())?;
            pass.blend(cx.resources, &taps, T::from_f64(self.outside.into()), from, to);
            Ok(())
        })
    }
}
