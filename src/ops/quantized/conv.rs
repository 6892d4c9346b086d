//! The quantized convolutions.

use super::matmul::Product;
use super::{BYTES, Codes, integer_bias, on_bytes, requantized, scalar};
use crate::ops::conv::{Conv, Geometry, channel_moves, channels_last_order, for_each_tap, parts};
use crate::ops::domains::MICROSOFT;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    on_bytes("ConvInteger", 10, conv_integer).inputs(2, 4),
    on_bytes("QLinearConv", 10, qlinear_conv).inputs(8, 9),
    on_bytes("QLinearConv", 1, qlinear_conv).inputs(8, 9).within(MICROSOFT),
    Schema::private("Im2col").role(Role::Converts).of(BYTES).inputs(1, 2),
];

/// The most products of two bytes' differences whose sum `f32` is sure to hold exactly.
const EXACT_IN_F32: usize = (1 << f32::MANTISSA_DIGITS) / (255 * 255);

/// A convolution of channels-last images.
struct QuantizedConv<'a> {
    conv: Conv,
    x: Codes<'a>,
    w: Codes<'a>,
}

impl<'a> QuantizedConv<'a> {
    fn new(conv: Conv, x: Codes<'a>, w: Codes<'a>) -> Self {
        QuantizedConv { conv, x: x.map_zero(scalar), w: w.map_zero(|zero| zero.reshape([-1])) }
    }

    /// As im2col and an int8 GEMM, unless the weights are in groups or of unknown dims.
    fn as_gemm(&self) -> Result<Option<Product<'a>>> {
        let (x, w, mut geometry) = (self.x, self.w, self.conv.geometry.clone());
        let Some(dims) = w.values.fact().fixed_dims().filter(|_| self.conv.groups == 1) else { return Ok(None) };
        let (kernel, channels) = (&dims[2..], x.values.known_dim(-1));
        geometry.expect_axes(kernel.len())?;
        geometry.expect_kernel(&dims_of(kernel))?;
        ensure!(!channels.differs(dims[1]), ShapeMismatch, "weights of dims {dims:?} do not fit {channels} channels");
        let is_pointwise =
            (0..kernel.len()).all(|axis| (kernel[axis], geometry.stride(axis), geometry.both_pads(axis)) == (1, 1, 0));
        geometry.kernel = kernel.to_vec();
        let rows =
            if is_pointwise { x.values } else { x.values.body.apply(Im2col(geometry), &[Some(x.values), x.zero]) };
        let matrix = call!(Flatten(w.values.transpose(channels_last_order(dims.len())))).transpose([1, 0]);
        Ok(Some(Product::new(Codes { values: rows, ..x }, Codes { values: matrix, ..w })))
    }

    fn in_floats(&self, float: DType, bias: Option<Wire<'a>>) -> Wire<'a> {
        let w = self.w.map_zero(|zero| zero.unsqueeze(self.w.values.axes_from(1)));
        let inputs = [Some(self.x.centred(float)), Some(w.centred(float)), bias.map(|bias| bias.cast(float))];
        w.values.body.apply(self.conv.clone(), &inputs)
    }
}

fn conv_integer<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [x, w] = node.first();
    let [last, back] = channel_moves(x, w.rank().or_else(|_| x.rank())?)?;
    integer_conv(Conv::read(node)?, [x.transpose(last), w], [node.optional(2), node.optional(3)])?
        .transpose(back)
        .done()
}

/// `ConvInteger` of channels-last images.
pub fn integer_conv<'a>(
    conv: Conv,
    [x, w]: [Wire<'a>; 2],
    [x_zero, w_zero]: [Option<Wire<'a>>; 2],
) -> Result<Wire<'a>> {
    let shallow = w.fact().fixed_dims().is_some_and(|dims| dims[1..].iter().product::<usize>() <= EXACT_IN_F32);
    let conv = QuantizedConv::new(conv, Codes::bytes(x, x_zero)?, Codes::bytes(w, w_zero)?);
    Ok(match conv.as_gemm()? {
        Some(product) => product.exact(),
        None => conv.in_floats(if shallow { DType::F32 } else { DType::F64 }, None).cast(DType::I32),
    })
}

fn qlinear_conv<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero] = node.first();
    let ([last, back], already_last) =
        (channel_moves(x, w.rank().or_else(|_| x.rank())?)?, node.get_or("channels_last", false)?);
    let x = Codes::bytes(if already_last { x } else { x.transpose(last) }, Some(x_zero))?;
    let (conv, bias) =
        (QuantizedConv::new(Conv::read(node)?, x, Codes::bytes(w, Some(w_zero))?), integer_bias(node, 8)?);
    let scale = (scalar(x_scale) * w_scale.reshape([-1]) / scalar(y_scale)).cast(DType::F32);
    let y = match conv.as_gemm()? {
        Some(product) => product.scaled(scale, bias),
        None => conv.in_floats(DType::F32, bias) * scale,
    };
    let y = requantized(y, y_zero);
    if already_last { y } else { y.transpose(back) }.done()
}

/// Gives each stop of a window the channels of all its taps. Input 1 is what the padding holds.
#[derive(PartialEq)]
struct Im2col(Geometry);

impl Buildable for Im2col {
    const OP: PrivateOp = PrivateOp::Im2col;
}

impl Operator for Im2col {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let images = inputs.dims(0)?;
        ensure!(images.len() >= 3, ShapeMismatch, "its input has the dims {}", Shown(images));
        let ((batch, spatial, channels), kernel) = (parts(images), dims_of(&self.0.kernel));
        one([batch.clone()]
            .into_iter()
            .chain(self.0.output_dims(spatial, &kernel)?)
            .chain([product(&kernel) * channels]))
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (images, (_, spatial, &channels), output) = (cx.input(0).stored::<u8>(), parts(cx.dims(0)), cx.output(0)?);
        let (axes, (_, stops, &width)) = (self.0.axes(spatial, &self.0.kernel)?, parts(output.dims));
        let (pixels, stops): (usize, usize) = (spatial.iter().product(), stops.iter().product());
        let padding = cx.optional(1).map_or(0, |zero| zero.stored::<u8>()[0]);
        cx.parallel().for_each_chunk(output.stored::<u8>(), TASK.next_multiple_of(width), &|start, patches| {
            patches.fill(padding);
            let (across, outer) = axes.split_last().expect("there is a spatial dim");
            let (mut at, mut rest) = (start / width, patches);
            while !rest.is_empty() {
                let (image, first) = (&images[at / stops * pixels * channels..], at % across.output);
                let line =
                    rest.split_off_mut(..rest.len().min((across.output - first) * width)).expect("it is no longer");
                for_each_tap(outer, at % stops / across.output, &mut |outer_tap, source| {
                    for (patch, stop) in line.chunks_mut(width).zip(first..) {
                        let taps = across.taps_on_input(stop);
                        let together = if across.dilation == 1 { taps.len().max(1) } else { 1 };
                        for tap in taps.step_by(together) {
                            let pixel = &image[(source * across.input + across.place(stop, tap)) * channels..];
                            patch[(outer_tap * across.kernel + tap) * channels..][..together * channels]
                                .copy_from_slice(&pixel[..together * channels]);
                        }
                    }
                });
                at += line.len() / width;
            }
        });
        Ok(())
    }
}
