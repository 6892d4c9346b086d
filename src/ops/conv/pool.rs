//! Max, average and Lp pooling, and their global variants.

use cameo_kernels::Isa;
use cameo_kernels::conv::chain::{Kernel, Stage};
use cameo_kernels::conv::int8::pooling::Int8Pool;
use cameo_kernels::conv::pooling::Pooling;
use cameo_kernels::conv::window::{Axis, MAX_AXES, Window};
use cameo_kernels::quantize::linear::Int8Slice;

use super::geometry::{Geometry, for_each_tap, split_dims, window_and_dims};
use super::{channels_last_permutations, with_channels_last};
use crate::ops::prelude::*;

const MAX_POOL_TYPES: Types = Types::FLOATS.and(Types::of(&[DType::I8, DType::U8]));

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("MaxPool", 1, max_pool).types(MAX_POOL_TYPES).outputs(2),
    Schema::decomposed("AveragePool", 1, |node| {
        pool(node, node.input(0), if node.get_or("count_include_pad", false)? { "padded mean" } else { "mean" })?.done()
    }),
    Schema::decomposed("LpPool", 1, |node| lp_norm(node, |powers| pool(node, powers, "sum"))),
    Schema::decomposed("GlobalAveragePool", 1, |node| reduce_spatial(OpType::ReduceMean, node.input(0)).done()),
    Schema::decomposed("GlobalMaxPool", 1, |node| reduce_spatial(OpType::ReduceMax, node.input(0)).done()),
    Schema::decomposed("GlobalLpPool", 1, |node| lp_norm(node, |powers| Ok(reduce_spatial(OpType::ReduceSum, powers)))),
    Schema::native("ChannelsLastPool", 1, |reader| built(Pool::new(reader)?))
        .types(MAX_POOL_TYPES)
        .outputs(2)
        .domain(PRIVATE),
];

fn reduce_spatial<'a>(reduction: OpType, images: Wire<'a>) -> Wire<'a> {
    images.body.node(
        reduction,
        &[Some(images), Some(images.axes_from(2))],
        Attributes::default().with("noop_with_empty_axes", true),
    )
}

fn lp_norm<'a>(node: &Decomposition<'a>, sum: impl Fn(Wire<'a>) -> Result<Wire<'a>>) -> Result<Vec<Wire<'a>>> {
    let x = node.input(0);
    let p = if node.opset < 2 { node.number("p", 2.0)? } else { node.positive("p", Some(2))? as f64 };
    ensure!(p > 0.0 && p.is_finite(), InvalidModel, "the attribute \"p\" cannot be {p}");
    call!(Pow(sum(call!(Pow(call!(Abs(x)), x.like(p))))?, x.like(1.0 / p))).done()
}

fn rank_and_attributes(node: &Decomposition, kind: &str) -> Result<(usize, Attributes)> {
    let attributes = node.take_unread().with("pool_kind", kind).with("opset", node.opset);
    Ok((node.required::<Vec<i64>>("kernel_shape")?.len() + 2, attributes))
}

fn pool<'a>(node: &Decomposition<'a>, images: Wire<'a>, kind: &str) -> Result<Wire<'a>> {
    let (rank, attributes) = rank_and_attributes(node, kind)?;
    with_channels_last(images, rank, |images| node.body.node(OpType::ChannelsLastPool, &[Some(images)], attributes))
}

fn max_pool<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let (rank, attributes) = rank_and_attributes(node, "max")?;
    let [last, back] = channels_last_permutations(node.input(0), rank)?;
    let images = node.input(0).transpose(last);
    let outputs = node.body.nodes(OpType::ChannelsLastPool, &[Some(images)], attributes, node.outputs);
    Ok(outputs.into_iter().map(|output| output.transpose(back.clone())).collect())
}

/// A pool of channels-last images. The optional second output has the index of each maximum in the channels-first
/// input.
#[derive(Clone, PartialEq)]
pub struct Pool {
    geometry: Geometry,
    /// `None` for a sum, as `LpPool` needs.
    pooling: Option<Pooling>,
    column_major: bool,
    /// The opset of the original node.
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
        geometry.is_pool = true;
        geometry.ceil_mode = reader.get_or("ceil_mode", false)?;
        Ok(Pool {
            geometry,
            pooling: reader.choice("pool_kind", &poolings)?,
            column_major: reader.get_or("storage_order", false)?,
            opset: reader.required("opset")?,
        })
    }

    /// Whether there is a float32 kernel for this pool. Sums have none.
    pub fn has_kernel(&self) -> bool {
        self.pooling.is_some()
    }

    /// Whether its windows lie side by side, so that each input pixel is read once.
    pub fn has_adjacent_windows(&self) -> bool {
        let geometry = &self.geometry;
        let is_adjacent = |(axis, &size): (usize, &usize)| size == geometry.stride(axis);
        geometry.max_dilation() == 1
            && !geometry.has_explicit_padding()
            && geometry.kernel.iter().enumerate().all(is_adjacent)
    }

    /// `None` for a sum.
    pub fn pooling(&self) -> Option<Pooling> {
        self.pooling
    }

    /// Whether every window has a tap on the input, unless that is empty.
    pub fn always_reads_input(&self) -> bool {
        let geometry = &self.geometry;
        let is_wider_than_padding = |(axis, &size): (usize, &usize)| geometry.pads(axis).iter().all(|&pad| pad < size);
        geometry.max_dilation() == 1 && geometry.kernel.iter().enumerate().all(is_wider_than_padding)
    }

    /// With `count_include_pad`, whether the divisor also counts taps beyond the padding.
    fn counts_overhang(&self, axes: &[Axis]) -> bool {
        if self.geometry.ceil_mode {
            // PyTorch clips a last `ceil_mode` window at the end of the padding, and its exports rely on that. PyTorch
            // has no dilated average pool; for those, the ONNX conformance tests count the overhang.
            axes.iter().any(|axis| axis.dilation > 1)
        } else {
            // The window is larger than the padded input, which only ONNX Runtime defines.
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

    /// The window and the output dims, for images of these dims.
    pub fn window(&self, images: &[usize]) -> Result<(Window, Shape)> {
        let (&batch, spatial, &channels) = split_dims(images);
        Ok(window_and_dims(batch, &self.axes(spatial)?, channels))
    }

    /// This pool as a stage of a chain, and its output dims. It must [have a kernel](Pool::has_kernel).
    pub fn stage(&self, isa: Isa, images: &[usize]) -> Result<(Stage<'static>, Shape)> {
        let (window, dims) = self.window(images)?;
        let pooling = self.pooling.expect("it has a kernel");
        Ok((Stage { window, kernel: Kernel::Pooling { isa, pooling, channels: *split_dims(images).2 } }, dims))
    }

    /// The scalar fallback for sums and means, of other types and ranks.
    fn sum<T: Number>(&self, cx: &mut Context, axes: &[Axis], channels: usize) -> Result<()> {
        let (input, results) = (cx.values::<T>(0)?, cx.output_values::<T>(0)?);
        let [input_pixels, output_pixels, taps] = counts(axes);
        for (offset, result) in cx.parallel().until_cancelled(results.iter_mut().enumerate(), taps) {
            let (image, position) = (offset / channels / output_pixels, offset / channels % output_pixels);
            let (mut sum, mut count) = (0.0, 0usize);
            for_each_tap(axes, position, &mut |_, pixel| {
                sum += input[(image * input_pixels + pixel) * channels + offset % channels].to_f64();
                count += 1;
            });
            let with_padding = |(count, position): (f64, usize), axis: &Axis| {
                (count * axis.taps_on_padded(position % axis.output) as f64, position / axis.output)
            };
            let divisor = match self.pooling {
                Some(Pooling::Average) => count as f64,
                Some(Pooling::AverageWithPadding) => axes.iter().rev().fold((1.0, position), with_padding).0,
                _ => 1.0,
            };
            *result = T::from_f64(sum / divisor.max(1.0));
        }
        Ok(())
    }

    /// The fallback for maxima: of other types and ranks, and with the indices output.
    fn max<T: Number>(&self, cx: &mut Context, axes: &[Axis], channels: usize) -> Result<()> {
        let (input, results) = (cx.values::<T>(0)?, cx.output_values::<T>(0)?);
        let (mut indices, best) = (cx.optional_output_values::<i64>(1)?, cx.scratch::<usize>(channels)?);
        let [input_pixels, output_pixels, taps] = counts(axes);
        let to_column_major = |pixel: usize| {
            let step = |(index, rest), axis: &Axis| (index * axis.input + rest % axis.input, rest / axis.input);
            axes.iter().rev().fold((0, pixel), step).0
        };
        let pixels = results.chunks_mut(channels).enumerate();
        for (position, maxima) in cx.parallel().until_cancelled(pixels, taps.saturating_mul(channels)) {
            let (image, mut is_first) = (position / output_pixels, true);
            maxima.fill(T::LOWEST);
            best.fill(0);
            for_each_tap(axes, position % output_pixels, &mut |_, pixel| {
                if std::mem::take(&mut is_first) {
                    best.fill(pixel);
                }
                let values = &input[(image * input_pixels + pixel) * channels..];
                for ((max, best), &value) in maxima.iter_mut().zip(&mut *best).zip(values) {
                    (*max, *best) = std::hint::select_unpredictable(value > *max, (value, pixel), (*max, *best));
                }
            });
            let indices = indices.as_deref_mut().map_or(&mut [][..], |indices| &mut indices[position * channels..]);
            for (channel, (index, &pixel)) in indices.iter_mut().zip(&*best).enumerate() {
                let pixel = if self.column_major && input_pixels > 0 { to_column_major(pixel) } else { pixel };
                *index = ((image * channels + channel) * input_pixels + pixel) as i64;
            }
        }
        Ok(())
    }
}

/// The input pixels and the output pixels of an image, and the most taps of a window that fall on the input.
fn counts(axes: &[Axis]) -> [usize; 3] {
    let sizes: [fn(&Axis) -> usize; 3] = [|axis| axis.input, |axis| axis.output, |axis| axis.kernel.min(axis.input)];
    sizes.map(|size| axes.iter().map(size).product())
}

impl Operator for Pool {
    fn output_type(&self, output: usize, inputs: &Facts) -> Result<Type> {
        Ok(if output == 0 { inputs.ty(0) } else { DType::I64.into() })
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let (batch, spatial, channels) = split_dims(inputs.dims(0)?);
        crate::tensor::checked_count(&self.geometry.kernel)?;
        let output_size = self.geometry.output_dims(spatial, &dims_of(&self.geometry.kernel))?;
        output_dims([batch.clone()].into_iter().chain(output_size).chain([channels.clone()]))
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (&batch, spatial, &channels) = split_dims(cx.dims(0));
        let axes = self.axes(spatial)?;
        match self.pooling {
            Some(pooling) if cx.dtype(0) == DType::F32 && axes.len() <= MAX_AXES && cx.output_count() == 1 => {
                let window = Window::new(batch, &axes);
                pooling.run(cx.isa(), cx.parallel(), &window, channels, cx.values(0)?, cx.output_values(0)?);
                Ok(())
            }
            Some(Pooling::Max) if cx.dtype(0).bits() == 8 && axes.len() <= MAX_AXES && cx.output_count() == 1 => {
                let input = Int8Slice { bits: cx.input(0).stored(), signed: cx.dtype(0) == DType::I8 };
                let pool = Int8Pool { isa: cx.isa(), window: &Window::new(batch, &axes), channels };
                pool.max(cx.parallel(), input, cx.output(0)?.stored());
                Ok(())
            }
            Some(Pooling::Max) => {
                with_type!(cx.dtype(0), T in [f32, f64, i8, u8] => self.max::<T>(cx, &axes, channels))
            }
            _ => with_type!(cx.dtype(0), T in floats => self.sum::<T>(cx, &axes, channels)),
        }
    }
}
