//! Pooling.

use cameo_kernels::Isa;
use cameo_kernels::conv::chain::{Kernel, Stage};
use cameo_kernels::conv::pooling::Pooling;
use cameo_kernels::conv::window::{Axis, MAX_AXES, Window};

use super::geometry::{Geometry, for_each_tap, parts, window_and_dims};
use super::{channel_moves, with_channels_last};
use crate::ops::prelude::*;

const POOLED: Types = Types::FLOATS.and(Types::of(&[DType::I8, DType::U8]));

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("MaxPool", 1, max_pool).of(POOLED).outputs(2),
    Schema::decomposed("AveragePool", 1, |node| {
        pool(node, node.input(0), if node.get_or("count_include_pad", false)? { "padded mean" } else { "mean" })?.done()
    }),
    Schema::decomposed("LpPool", 1, |node| lp_norm(node, |powers| pool(node, powers, "sum"))),
    Schema::decomposed("GlobalAveragePool", 1, |node| over_pixels(OpType::ReduceMean, node.input(0)).done()),
    Schema::decomposed("GlobalMaxPool", 1, |node| over_pixels(OpType::ReduceMax, node.input(0)).done()),
    Schema::decomposed("GlobalLpPool", 1, |node| lp_norm(node, |powers| Ok(over_pixels(OpType::ReduceSum, powers)))),
    Schema::native("ChannelsLastPool", 1, |reader| built(Pool::new(reader)?)).outputs(2).within(PRIVATE),
];

fn over_pixels<'a>(reduction: OpType, images: Wire<'a>) -> Wire<'a> {
    images.body.node(
        reduction,
        &[Some(images), Some(images.axes_from(2))],
        Attributes::default().with("noop_with_empty_axes", true),
    )
}

fn lp_norm<'a>(node: &Decomposition<'a>, sum: impl Fn(Wire<'a>) -> Result<Wire<'a>>) -> Result<Vec<Wire<'a>>> {
    let (x, p) =
        (node.input(0), if node.opset < 2 { node.number("p", 2.0)? } else { node.positive("p", Some(2))? as f64 });
    ensure!(p > 0.0 && p.is_finite(), InvalidModel, "the attribute \"p\" cannot be {p}");
    call!(Pow(sum(call!(Pow(call!(Abs(x)), x.like(p))))?, x.like(1.0 / p))).done()
}

fn rank_and_attributes(node: &Decomposition, taken: &str) -> Result<(usize, Attributes)> {
    let attributes = node.take_unread().with("taken", taken).with("opset", node.opset);
    Ok((node.required::<Vec<i64>>("kernel_shape")?.len() + 2, attributes))
}

fn pool<'a>(node: &Decomposition<'a>, images: Wire<'a>, taken: &str) -> Result<Wire<'a>> {
    let (rank, attributes) = rank_and_attributes(node, taken)?;
    with_channels_last(images, rank, |images| node.body.node(OpType::ChannelsLastPool, &[Some(images)], attributes))
}

fn max_pool<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let (rank, attributes) = rank_and_attributes(node, "max")?;
    let [last, back] = channel_moves(node.input(0), rank)?;
    // The kernel is for floats, which hold every byte.
    let (dtype, images) = (node.input(0).dtype(), node.input(0).transpose(last));
    let images = if Types::FLOATS.has(dtype) { images } else { images.cast(DType::F32) };
    let mut outputs = node.body.nodes(OpType::ChannelsLastPool, &[Some(images)], attributes, node.outputs);
    outputs[0] = outputs[0].cast(dtype);
    Ok(outputs.into_iter().map(|output| output.transpose(back.clone())).collect())
}

/// Its second output is where each largest value lies, in the channels-first input.
#[derive(Clone, PartialEq)]
pub struct Pool {
    geometry: Geometry,
    /// `None` for the sum.
    pooling: Option<Pooling>,
    column_major: bool,
    /// Of the node that it stands for.
    opset: i64,
}

impl Pool {
    fn new(reader: &AttributeReader) -> Result<Self> {
        let poolings = [
            ("max", Some(Pooling::Max)),
            ("mean", Some(Pooling::Average)),
            ("padded mean", Some(Pooling::AverageWithPadding)),
            ("sum", None),
        ];
        let mut geometry = Geometry::read(reader)?;
        (geometry.is_pool, geometry.rounds_up) = (true, reader.get_or("ceil_mode", false)?);
        Ok(Pool {
            geometry,
            pooling: reader.choice("taken", &poolings)?,
            column_major: reader.get_or("storage_order", false)?,
            opset: reader.required("opset")?,
        })
    }

    /// Whether a kernel computes it for float32. Sums have none.
    pub fn has_kernel(&self) -> bool {
        self.pooling.is_some()
    }

    /// Whether a mean that counts the padding also counts what hangs over it.
    fn counts_overhang(&self, axes: &[Axis]) -> bool {
        if self.geometry.rounds_up {
            // A last window that `ceil_mode` lets hang over the padding is cut off there by PyTorch, and its
            // exports rely on that. It has no dilated mean; for those the standard's tests count the overhang.
            axes.iter().any(|axis| axis.dilation > 1)
        } else {
            // The window is larger than the padded input, which only ONNX Runtime gives a meaning.
            self.opset < 19
        }
    }

    fn axes(&self, spatial: &[usize]) -> Result<List<Axis>> {
        let mut axes = self.geometry.axes(spatial, &self.geometry.kernel)?;
        if self.pooling == Some(Pooling::AverageWithPadding) && self.counts_overhang(&axes) {
            axes.iter_mut().for_each(|axis| axis.pad_after += axis.stride);
        }
        Ok(axes)
    }

    /// For images of these dims, with the dims of the result.
    pub fn window(&self, images: &[usize]) -> Result<(Window, Shape)> {
        let (&batch, spatial, &channels) = parts(images);
        Ok(window_and_dims(batch, &self.axes(spatial)?, channels))
    }

    /// Likewise, where there is a kernel.
    pub fn stage(&self, isa: Isa, images: &[usize]) -> Result<(Stage<'static>, Shape)> {
        let ((window, dims), pooling) = (self.window(images)?, self.pooling.expect("it has a kernel"));
        Ok((Stage { window, kernel: Kernel::Pooling { isa, pooling, channels: *parts(images).2 } }, dims))
    }

    /// The result for one channel of one stop, and the pixel that a largest value is from.
    fn take<T: Number>(&self, axes: &[Axis], stop: usize, value_at: impl Fn(usize) -> T) -> (T, usize) {
        let (mut largest, mut sum, mut count) = ((T::LOWEST, 0), 0.0, 0);
        for_each_tap(axes, stop, &mut |_, pixel| {
            let value = value_at(pixel);
            if value > largest.0 || count == 0 {
                largest = (if value.is_nan() { T::LOWEST } else { value }, pixel);
            }
            (sum, count) = (sum + value.to_f64(), count + 1);
        });
        let with_padding = |(count, stop): (f64, usize), axis: &Axis| {
            (count * axis.taps_on_padded(stop % axis.output) as f64, stop / axis.output)
        };
        let divisor = match self.pooling {
            Some(Pooling::Max) => return largest,
            Some(Pooling::Average) => count as f64,
            Some(Pooling::AverageWithPadding) => axes.iter().rev().fold((1.0, stop), with_padding).0,
            None => 1.0,
        };
        (T::from_f64(sum / divisor.max(1.0)), 0)
    }

    fn by_loops<T: Number>(&self, cx: &mut Context, axes: &[Axis], channels: usize) -> Result<()> {
        let (input, results, mut places) = (cx.values::<T>(0)?, cx.results::<T>(0)?, cx.optional_results::<i64>(1)?);
        let (pixels, stops): (usize, usize) =
            (axes.iter().map(|axis| axis.input).product(), axes.iter().map(|axis| axis.output).product());
        let reversed =
            |(place, pixel): (usize, usize), axis: &Axis| (place * axis.input + pixel % axis.input, pixel / axis.input);
        let taps = axes.iter().map(|axis| axis.kernel.min(axis.input)).product();
        for (at, result) in cx.parallel().until_cancelled(results.iter_mut().enumerate(), taps) {
            let (image, channel, pixel) = (at / channels / stops, at % channels, &mut 0);
            (*result, *pixel) =
                self.take(axes, at / channels % stops, |pixel| input[(image * pixels + pixel) * channels + channel]);
            if let Some(places) = &mut places {
                let pixel = if self.column_major && pixels > 0 {
                    axes.iter().rev().fold((0, *pixel), reversed).0
                } else {
                    *pixel
                };
                places[at] = ((image * channels + channel) * pixels + pixel) as i64;
            }
        }
        Ok(())
    }
}

impl Operator for Pool {
    fn output_type(&self, output: usize, inputs: &Facts) -> Result<Type> {
        Ok(if output == 0 { inputs.ty(0) } else { DType::I64.into() })
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let (batch, spatial, channels) = parts(inputs.dims(0)?);
        crate::tensor::checked_count(&self.geometry.kernel)?;
        let stops = self.geometry.output_dims(spatial, &dims_of(&self.geometry.kernel))?;
        one([batch.clone()].into_iter().chain(stops).chain([channels.clone()]))
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (&batch, spatial, &channels) = parts(cx.dims(0));
        let axes = self.axes(spatial)?;
        match self.pooling {
            Some(pooling) if cx.dtype(0) == DType::F32 && axes.len() <= MAX_AXES && cx.output_count() == 1 => {
                pooling.run(
                    cx.isa(),
                    cx.parallel(),
                    &Window::new(batch, &axes),
                    channels,
                    cx.values(0)?,
                    cx.results(0)?,
                );
                Ok(())
            }
            _ => with_type!(cx.dtype(0), T in floats => self.by_loops::<T>(cx, &axes, channels)),
        }
    }
}
