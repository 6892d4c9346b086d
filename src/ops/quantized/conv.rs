//! `ConvInteger` and `QLinearConv`.

use super::matmul::QuantizedMatMul;
use super::{INT8_TYPES, QuantizedTensor, int8_schema, integer_bias, requantized, scalar};
use crate::ops::conv::{Conv, Geometry, channels_last_order, channels_last_permutations, for_each_tap, split_dims};
use crate::ops::domains::MICROSOFT;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    int8_schema("ConvInteger", 10, conv_integer).inputs(2, 4),
    int8_schema("QLinearConv", 10, qlinear_conv).inputs(8, 9),
    int8_schema("QLinearConv", 1, qlinear_conv).inputs(8, 9).domain(MICROSOFT),
    Schema::private("Im2col").role(Role::Converts).types(INT8_TYPES).inputs(1, 2),
];

/// The largest K for which `f32` is sure to accumulate products of zero-point-adjusted 8-bit values exactly.
const MAX_EXACT_F32_K: usize = (1 << f32::MANTISSA_DIGITS) / (255 * 255);

/// A convolution of channels-last images.
struct QuantizedConv<'a> {
    conv: Conv,
    x: QuantizedTensor<'a>,
    w: QuantizedTensor<'a>,
}

impl<'a> QuantizedConv<'a> {
    fn new(conv: Conv, x: QuantizedTensor<'a>, w: QuantizedTensor<'a>) -> Self {
        QuantizedConv { conv, x: x.map_zero_point(scalar), w: w.map_zero_point(|zero_point| zero_point.reshape([-1])) }
    }

    /// Lowers the convolution to im2col and an int8 GEMM. `None` if it is grouped, or the weights' dims are unknown.
    fn as_gemm(&self) -> Result<Option<QuantizedMatMul<'a>>> {
        let (x, w, mut geometry) = (self.x, self.w, self.conv.geometry.clone());
        let Some(dims) = w.values.fact().fixed_dims().filter(|_| self.conv.groups == 1) else { return Ok(None) };
        let (kernel, channels) = (&dims[2..], x.values.known_dim(-1));
        geometry.check_axes(kernel.len())?;
        geometry.check_kernel(&dims_of(kernel))?;
        ensure!(!channels.differs(dims[1]), ShapeMismatch, "weights of dims {dims:?} do not fit {channels} channels");
        let is_pointwise =
            (0..kernel.len()).all(|axis| (kernel[axis], geometry.stride(axis), geometry.total_pad(axis)) == (1, 1, 0));
        geometry.kernel = kernel.to_vec();
        let rows = if is_pointwise {
            x.values
        } else {
            x.values.body.apply(Im2col(geometry), &[Some(x.values), x.zero_point])
        };
        let matrix = call!(Flatten(w.values.transpose(channels_last_order(dims.len())))).transpose([1, 0]);
        Ok(Some(QuantizedMatMul::new(QuantizedTensor { values: rows, ..x }, QuantizedTensor { values: matrix, ..w })))
    }

    /// The fallback: a float convolution of the values minus their zero points.
    fn as_float_conv(&self, float: DType, bias: Option<Wire<'a>>) -> Wire<'a> {
        let w = self.w.map_zero_point(|zero_point| zero_point.unsqueeze(self.w.values.axes_from(1)));
        let inputs =
            [Some(self.x.minus_zero_point(float)), Some(w.minus_zero_point(float)), bias.map(|bias| bias.cast(float))];
        w.values.body.apply(self.conv.clone(), &inputs)
    }
}

fn conv_integer<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [x, w] = node.first();
    let [last, back] = channels_last_permutations(x, w.rank().or_else(|_| x.rank())?)?;
    let y = integer_conv(Conv::read(node)?, [x.transpose(last), w], [node.optional(2), node.optional(3)])?;
    y.transpose(back).done()
}

/// `ConvInteger` of channels-last images.
pub fn integer_conv<'a>(
    conv: Conv,
    [x, w]: [Wire<'a>; 2],
    [x_zero, w_zero]: [Option<Wire<'a>>; 2],
) -> Result<Wire<'a>> {
    let is_exact_in_f32 =
        w.fact().fixed_dims().is_some_and(|dims| dims[1..].iter().product::<usize>() <= MAX_EXACT_F32_K);
    let conv = QuantizedConv::new(conv, QuantizedTensor::int8(x, x_zero)?, QuantizedTensor::int8(w, w_zero)?);
    Ok(match conv.as_gemm()? {
        Some(matmul) => matmul.integer_result(),
        None => conv.as_float_conv(if is_exact_in_f32 { DType::F32 } else { DType::F64 }, None).cast(DType::I32),
    })
}

fn qlinear_conv<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero] = node.first();
    let [last, back] = channels_last_permutations(x, w.rank().or_else(|_| x.rank())?)?;
    let already_last = node.get_or("channels_last", false)?;
    let x = QuantizedTensor::int8(if already_last { x } else { x.transpose(last) }, Some(x_zero))?;
    let conv = QuantizedConv::new(Conv::read(node)?, x, QuantizedTensor::int8(w, Some(w_zero))?);
    let bias = integer_bias(node, 8)?;
    let scale = (scalar(x_scale) * w_scale.reshape([-1]) / scalar(y_scale)).cast(DType::F32);
    let y = match conv.as_gemm()? {
        Some(matmul) => matmul.scaled(scale, bias),
        None => conv.as_float_conv(DType::F32, bias) * scale,
    };
    let y = requantized(y, y_zero);
    if already_last { y } else { y.transpose(back) }.done()
}

/// Im2col in the channels-last layout: each output pixel gets the channels of all taps of its window. Input 1 is the
/// padding value.
#[derive(PartialEq)]
struct Im2col(Geometry);

impl Buildable for Im2col {
    const OP: PrivateOp = PrivateOp::Im2col;
}

impl Operator for Im2col {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let images = inputs.dims(0)?;
        ensure!(images.len() >= 3, ShapeMismatch, "its input has the dims {}", DisplayDims(images));
        let ((batch, spatial, channels), kernel) = (split_dims(images), dims_of(&self.0.kernel));
        output_dims(
            [batch.clone()]
                .into_iter()
                .chain(self.0.output_dims(spatial, &kernel)?)
                .chain([product(&kernel) * channels]),
        )
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let images = cx.input(0).stored::<u8>();
        let (_, spatial, &channels) = split_dims(cx.dims(0));
        let output = cx.output(0)?;
        let axes = self.0.axes(spatial, &self.0.kernel)?;
        let (_, output_size, &patch_len) = split_dims(output.dims);
        let input_pixels: usize = spatial.iter().product();
        let output_pixels: usize = output_size.iter().product();
        let padding = cx.optional(1).map_or(0, |zero_point| zero_point.stored::<u8>()[0]);
        cx.parallel().for_each_chunk(
            output.stored::<u8>(),
            TASK_ELEMENTS.next_multiple_of(patch_len),
            &|start, patches| {
                patches.fill(padding);
                let (width_axis, outer) = axes.split_last().expect("there is a spatial dim");
                let (mut output_pixel, mut rest) = (start / patch_len, patches);
                while !rest.is_empty() {
                    let (image, first) = (
                        &images[output_pixel / output_pixels * input_pixels * channels..],
                        output_pixel % width_axis.output,
                    );
                    let row = rest
                        .split_off_mut(..rest.len().min((width_axis.output - first) * patch_len))
                        .expect("the row fits in the chunk");
                    for_each_tap(
                        outer,
                        output_pixel % output_pixels / width_axis.output,
                        &mut |outer_tap, input_row| {
                            for (patch, position) in row.chunks_mut(patch_len).zip(first..) {
                                let taps = width_axis.taps_on_input(position);
                                let run_taps = if width_axis.dilation == 1 { taps.len().max(1) } else { 1 };
                                for tap in taps.step_by(run_taps) {
                                    let pixel = &image[(input_row * width_axis.input
                                        + width_axis.input_index(position, tap))
                                        * channels..];
                                    patch[(outer_tap * width_axis.kernel + tap) * channels..][..run_taps * channels]
                                        .copy_from_slice(&pixel[..run_taps * channels]);
                                }
                            }
                        },
                    );
                    output_pixel += row.len() / patch_len;
                }
            },
        );
        Ok(())
    }
}
