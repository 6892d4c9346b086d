//! Resize, and its predecessor Upsample.

mod separable;
mod tables;

use separable::Pass;
use tables::{AxisMapping, CoordinateMode, Interpolation, Rounding};

use super::Real;
use super::filter::Filter;
use crate::ops::prelude::*;

const TYPES: Types = Types::NUMBERS.and(Types::BOOL).and(Types::STRING).and(Types::COMPLEX);

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("Upsample", 7, by_scales)
        .types(TYPES)
        .inputs(2, 2)
        .same_type_inputs(1)
        .attributes_as_inputs(&[("scales", 1)]),
    Schema::decomposed("Resize", 10, by_scales).types(TYPES).inputs(2, 2).same_type_inputs(1),
    Schema::native("Resize", 11, Resize::read).linear_time().types(TYPES).inputs(1, 4).same_type_inputs(1),
];

const ROI: usize = 1;
const SCALES: usize = 2;
const SIZES: usize = 3;

fn by_scales<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let mode = node.choice("mode", &[("nearest", "nearest"), ("linear", "linear"), ("bilinear", "linear")])?;
    let [x, scales] = node.first();
    call!(Resize(x, None, scales), mode = mode, coordinate_transformation_mode = "asymmetric", nearest_mode = "simple")
        .done()
}

/// How the single scale for all axes is chosen when the aspect ratio is kept.
#[derive(Clone, Copy, PartialEq)]
enum AspectRatioPolicy {
    NotLarger,
    NotSmaller,
}

#[derive(PartialEq)]
pub struct Resize {
    /// `None` for nearest-neighbour resizing.
    interpolation: Option<Interpolation>,
    rounding: Rounding,
    coordinate_mode: CoordinateMode,
    extrapolation: BitExact,
    axes: Option<Vec<i64>>,
    policy: Option<AspectRatioPolicy>,
}

/// `size * scale`, rounded down. The multiplication is in single precision, so that 10 × 0.7 is 7.
fn scaled(size: &Dim, scale: f64) -> Dim {
    match size.fixed() {
        _ if scale.fract() == 0.0 => size * scale as i64,
        _ if scale.recip().fract() == 0.0 => size.div_floor(scale.recip() as i64),
        Some(size) => Dim::Fixed((size as f32 * scale as f32) as i64),
        None => Dim::Unknown,
    }
}

fn common_scale(policy: AspectRatioPolicy, sizes: &[i64], dims: impl Iterator<Item = i64>) -> f64 {
    let choose = if policy == AspectRatioPolicy::NotLarger { f64::min } else { f64::max };
    sizes.iter().zip(dims).map(|(&size, dim)| size as f64 / dim as f64).reduce(choose).unwrap_or(1.0)
}

/// Whether an optional input is present. Exporters write an empty tensor for an absent one.
fn is_given(inputs: &Facts, input: usize) -> Inferred<bool> {
    Ok(inputs.has(input) && product(inputs.dims(input)?).fixed().ok_or(InferError::Unknown)? > 0)
}

impl Resize {
    /// Whether each element of the output is one of the input.
    pub fn only_copies(&self) -> bool {
        self.interpolation.is_none() && self.coordinate_mode != CoordinateMode::Crop
    }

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
        let coordinate_modes = [
            ("half_pixel", CoordinateMode::HalfPixel),
            ("half_pixel_symmetric", CoordinateMode::HalfPixelSymmetric),
            ("pytorch_half_pixel", CoordinateMode::PytorchHalfPixel),
            ("align_corners", CoordinateMode::AlignCorners),
            ("asymmetric", CoordinateMode::Asymmetric),
            ("tf_half_pixel_for_nn", CoordinateMode::TfHalfPixel),
            ("tf_crop_and_resize", CoordinateMode::Crop),
        ];
        let policies = [
            ("stretch", None),
            ("not_larger", Some(AspectRatioPolicy::NotLarger)),
            ("not_smaller", Some(AspectRatioPolicy::NotSmaller)),
        ];
        built(Resize {
            interpolation: reader.choice("mode", &filters)?.map(|filter| Interpolation {
                filter,
                antialias,
                exclude_outside,
            }),
            rounding: reader.choice("nearest_mode", &roundings)?,
            coordinate_mode: reader.choice("coordinate_transformation_mode", &coordinate_modes)?,
            extrapolation: BitExact(reader.get_or("extrapolation_value", 0.0)?),
            axes: reader.get::<Vec<i64>>("axes")?.filter(|axes| !axes.is_empty()),
            policy: reader.choice("keep_aspect_ratio_policy", &policies)?,
        })
    }

    fn axes(&self, rank: usize) -> Result<List<usize>> {
        self.axes.as_ref().map_or_else(|| Ok((0..rank).collect()), |axes| axes_within(axes, rank))
    }

    /// The output sizes of the resized axes, whose input sizes are `dims`.
    fn new_dims(&self, inputs: &Facts, dims: &[Dim]) -> Inferred<Dims> {
        let (by_scales, by_sizes) = (is_given(inputs, SCALES)?, is_given(inputs, SIZES)?);
        ensure!(by_scales != by_sizes, InvalidModel, "it needs either scales or sizes, and not both");
        inputs.expect_dims(if by_scales { SCALES } else { SIZES }, &[dims.len().into()])?;
        if self.coordinate_mode == CoordinateMode::Crop && is_given(inputs, ROI)? {
            inputs.expect_dims(ROI, &[(2 * dims.len()).into()])?;
        }
        if by_scales {
            inputs.check_type(SCALES, Types::F32)?;
            let scales = inputs.tensor(SCALES)?.floats()?;
            let valid = scales.iter().all(|&scale| scale > 0.0 && scale.is_finite());
            ensure!(valid, InvalidValue, "its scales are {scales:?}, and must be positive and finite");
            return Ok(dims.iter().zip(scales).map(|(dim, scale)| scaled(dim, scale)).collect());
        }
        let Some(policy) = self.policy else { return inputs.list(SIZES) };
        let dims: List<i64> = dims.iter().map(Dim::fixed).collect::<Option<_>>().ok_or(InferError::Unknown)?;
        let sizes = inputs.ints(SIZES)?;
        ensure!(sizes.iter().all(|&size| size >= 0), InvalidValue, "its sizes {sizes:?} include a negative one");
        let scale = common_scale(policy, &sizes, dims.iter().copied());
        Ok(dims.iter().map(|&dim| Dim::Fixed((scale * dim as f64).round() as i64)).collect())
    }

    /// The coordinate mapping for each axis of the tensor.
    fn mappings(&self, cx: &Context, output: &[usize]) -> Result<Vec<AxisMapping>> {
        let (input, coordinate_mode) = (cx.dims(0), self.coordinate_mode);
        ensure!(!input.contains(&0), ShapeMismatch, "an empty tensor of dims {input:?} cannot become {output:?}");
        let axes = self.axes(input.len())?;
        let given = |input| cx.optional(input).filter(|tensor| tensor.len() > 0);
        let scales = match (given(SCALES), self.policy) {
            (Some(scales), _) => scales.floats()?,
            (None, None) => axes.iter().map(|&axis| output[axis] as f64 / input[axis] as f64).collect(),
            (None, Some(policy)) => {
                let dims = axes.iter().map(|&axis| input[axis] as i64);
                smallvec![common_scale(policy, &cx.input(SIZES).ints()?, dims); axes.len()]
            }
        };
        let crop = given(ROI).filter(|_| coordinate_mode == CoordinateMode::Crop).map(TensorRef::floats).transpose()?;
        let mapping = |axis: usize| {
            let i = axes.iter().position(|&resized| resized == axis);
            let region = i.zip(crop.as_ref()).map_or([0.0, 1.0], |(i, crop)| [crop[i], crop[axes.len() + i]]);
            let scale = i.map_or(1.0, |i| scales[i]);
            AxisMapping { coordinate_mode, input: input[axis], output: output[axis], scale, region }
        };
        Ok((0..input.len()).map(mapping).collect())
    }

    fn resize_nearest<T: Stored>(
        &self,
        cx: &mut Context,
        mappings: &[AxisMapping],
        passes: &[Pass],
        output: &mut [T],
    ) -> Result<()> {
        let dtype = cx.dtype(0);
        let len = separable::scratch_len(passes);
        let mut outside = T::default();
        if self.coordinate_mode == CoordinateMode::Crop && dtype != DType::String {
            outside = Tensor::scalar(self.extrapolation.0)?.cast(dtype)?.dense().stored::<T>()[0].clone();
        }
        let scratch = if dtype == DType::String {
            &mut cx.budget().vector(len, T::default())?[..]
        } else {
            TensorMut::of::<u8>(&[], cx.scratch(len * size_of::<T>())?).stored()
        };
        separable::run_passes(passes, cx.input(0).stored(), scratch, output, |pass, from, to| {
            let indices = mappings[pass.axis].nearest(dtype, self.rounding, cx.budget())?;
            pass.gather(cx.parallel(), &indices, &outside, from, to);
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
        if self.interpolation.is_some() {
            inputs.check_type(0, Types::NUMBERS)?;
        }
        let mut dims = match (inputs.own_dims(0), &self.axes) {
            (Err(_), None) if is_given(inputs, SIZES)? => smallvec![Dim::Unknown; inputs.short_list(SIZES)?.len()],
            (dims, _) => dims?,
        };
        let axes = self.axes(dims.len())?;
        let resized = match self.new_dims(inputs, &axes.iter().map(|&axis| dims[axis].clone()).collect::<Dims>()) {
            Err(InferError::Unknown) => smallvec![Dim::Unknown; axes.len()],
            resized => resized?,
        };
        axes.iter().zip(resized).for_each(|(&axis, dim)| dims[axis] = dim);
        output_dims(dims)
    }

    fn any_layout(&self) -> Option<&dyn AnyLayout> {
        Some(self)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (input, output) = (cx.input(0), cx.output(0)?);
        let mappings = self.mappings(cx, output.dims)?;
        let changed = (0..input.rank()).filter(|&axis| !mappings[axis].is_identity());
        let passes = separable::plan(input.dims, output.dims, changed);
        let Some(interpolation) = self.interpolation else {
            return with_stored!(input.dtype, T => self.resize_nearest::<T>(cx, &mappings, &passes, output.stored()));
        };
        let interpolator =
            Interpolator { interpolation, mappings: &mappings, passes: &passes, outside: self.extrapolation.0 };
        match input.dtype {
            DType::F32 => interpolator.run::<f32>(cx, input.values()?, output.values()?),
            DType::F64 => interpolator.run::<f64>(cx, input.values()?, output.values()?),
            dtype => {
                let wide = input.to_type(DType::F64, cx.budget())?;
                let mut results = cx.budget().vector(output.len(), 0.0)?;
                interpolator.run::<f64>(cx, wide.dense().values()?, &mut results)?;
                with_type!(dtype, T in integers => {
                    let rounded = results.iter().map(|result| result.round_ties_even() as T);
                    output.values::<T>()?.iter_mut().zip(rounded).for_each(|(to, result)| *to = result);
                });
                Ok(())
            }
        }
    }
}

struct Interpolator<'a> {
    interpolation: Interpolation,
    mappings: &'a [AxisMapping],
    passes: &'a [Pass],
    outside: f32,
}

impl Interpolator<'_> {
    fn run<T: Real + bytemuck::Pod>(&self, cx: &mut Context, input: &[T], output: &mut [T]) -> Result<()> {
        let scratch = cx.scratch(separable::scratch_len(self.passes))?;
        separable::run_passes(self.passes, input, scratch, output, |pass, from, to| {
            let taps = self.mappings[pass.axis].taps(self.interpolation, cx.budget())?;
            pass.blend(cx.resources, &taps, T::from_f64(self.outside.into()), from, to);
            Ok(())
        })
    }
}
