//! RoiAlign and MaxRoiPool, which pool regions of interest into bins.

use std::ops::Range;

use super::Real;
use crate::limits::MAX_BIN_SAMPLES;
use crate::ops::conv::with_channels_last;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("RoiAlign", 10, roi_align).inputs(3, 3).same_type_inputs(2),
    Schema::decomposed("MaxRoiPool", 1, max_roi_pool).inputs(2, 2),
    Schema::native("ChannelsLastRoiPool", 1, RoiPool::read).inputs(3, 3).same_type_inputs(2).domain(PRIVATE),
];

/// A bin with more taps than this is accumulated pixel by pixel, since listing its taps would take too much memory.
const MAX_LISTED_TAPS: usize = 4096;

fn pool_regions<'a>([images, boxes, batch_indices]: [Wire<'a>; 3], attributes: Attributes) -> Result<Vec<Wire<'a>>> {
    let pool = |images: Wire<'a>| {
        images.body.node(
            OpType::ChannelsLastRoiPool,
            &[Some(images), Some(boxes), Some(batch_indices.cast(DType::I64))],
            attributes,
        )
    };
    with_channels_last(images, 4, pool)?.done()
}

fn roi_align<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let transformations = [("half_pixel", true), ("output_half_pixel", false)];
    let has_mode = node.raw("coordinate_transformation_mode").is_some();
    let half_pixel = node.choice("coordinate_transformation_mode", &transformations)? && (has_mode || node.opset >= 16);
    let pooling = node.choice("mode", &[("avg", "mean"), ("max", "max_weighted_pixel")])?;
    pool_regions(node.first(), node.take_unread().with("half_pixel", half_pixel).with("pooling", pooling))
}

fn max_roi_pool<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let ([images, regions], bins) = (node.first(), node.required::<Vec<i64>>("pooled_shape")?);
    let [height, width] = bins[..] else {
        bail!(InvalidModel, "its pooled_shape is {bins:?}, not a height and a width")
    };
    let attributes =
        node.take_unread().with("output_height", height).with("output_width", width).with("pooling", "max_pixel");
    pool_regions([images, regions.slice(1, [1], [i64::MAX]), call!(Gather(regions, 0), axis = 1)], attributes)
}

#[derive(Clone, Copy, PartialEq)]
enum Pooling {
    /// RoiAlign's `avg`: the mean of the interpolated samples.
    Mean,
    /// RoiAlign's `max`, which ONNX defines as the largest weighted pixel in any sample's interpolation.
    MaxWeightedPixel,
    /// MaxRoiPool: the largest pixel in the bin.
    MaxPixel,
}

/// The inputs are channels-last images, boxes as `[x1, y1, x2, y2]`, and the batch index of each box.
struct RoiPool {
    pooling: Pooling,
    /// The output height and width.
    bins: [usize; 2],
    /// The number of samples along each side of a bin, or 0 for about one per pixel.
    samples: usize,
    scale: f32,
    /// Whether boxes are shifted by half a pixel, and may be smaller than one pixel.
    half_pixel: bool,
}

/// The pixels that a bin covers along one axis, and their weights.
struct AxisTaps<T> {
    taps: Vec<(usize, T)>,
    /// The number of samples, including those outside the image.
    samples: usize,
}

/// How a box is divided into bins along one axis.
struct BinLayout<T> {
    start: T,
    bin_size: T,
    /// The number of samples in each bin.
    samples: usize,
}

impl RoiPool {
    fn read(reader: &AttributeReader) -> Built {
        let poolings = [
            ("mean", Pooling::Mean),
            ("max_weighted_pixel", Pooling::MaxWeightedPixel),
            ("max_pixel", Pooling::MaxPixel),
        ];
        built(RoiPool {
            pooling: reader.choice("pooling", &poolings)?,
            bins: [reader.positive("output_height", Some(1))?, reader.positive("output_width", Some(1))?],
            samples: reader.get_or("sampling_ratio", 0i64)?.max(0) as usize,
            scale: reader.get_or("spatial_scale", 1.0)?,
            half_pixel: reader.get_or("half_pixel", false)?,
        })
    }

    fn bin_layout<T: Real>(&self, corners: &[T], axis: usize) -> BinLayout<T> {
        let shift = if self.half_pixel { T::HALF } else { T::ZERO };
        let [start, end] = [1 - axis, 3 - axis].map(|i| corners[i] * T::from_f64(self.scale.into()) - shift);
        let box_size = if self.half_pixel { end - start } else { (end - start).larger(T::ONE) };
        let bin_size = box_size / T::of(self.bins[axis]);
        let samples = if self.samples > 0 { self.samples } else { bin_size.to_f64().ceil() as usize };
        BinLayout { start, bin_size, samples }
    }

    /// The pixels of one bin along an axis, with MaxRoiPool's rounding.
    fn whole_pixels<T: Real>(&self, corners: &[T], axis: usize, bin: usize, len: usize) -> Range<usize> {
        let [start, end] = [1 - axis, 3 - axis].map(|i| (corners[i] * T::from_f64(self.scale.into())).to_f64().round());
        let size = T::from_f64((end - start + 1.0).max(1.0)) / T::of(self.bins[axis]);
        let [from, to] = [bin, bin + 1].map(|edge| (T::of(edge) * size).to_f64());
        ((start + from.floor()) as usize).min(len)..((start + to.ceil()) as usize).min(len)
    }

    fn find_taps<T: Real>(&self, corners: &[T], axis: usize, bin: usize, len: usize, axis_taps: &mut AxisTaps<T>) {
        axis_taps.taps.clear();
        if self.pooling == Pooling::MaxPixel {
            return axis_taps.taps.extend(self.whole_pixels(corners, axis, bin, len).map(|pixel| (pixel, T::ONE)));
        }
        let BinLayout { start, bin_size, samples } = self.bin_layout(corners, axis);
        axis_taps.samples = samples;
        for sample in 0..samples {
            let x = start + T::of(bin) * bin_size + (T::of(sample) + T::HALF) * bin_size / T::of(samples);
            if len > 0 && (-1.0..=len as f64).contains(&x.to_f64()) {
                let x = x.larger(T::ZERO).smaller(T::of(len - 1));
                let low = (x.to_i64() as usize).min(len - 1);
                for (pixel, weight) in [(low, T::ONE - (x - T::of(low))), ((low + 1).min(len - 1), x - T::of(low))] {
                    // Nearby samples share pixels, which a mean needs to read only once.
                    let mut recent = axis_taps.taps.iter_mut().rev().take(2);
                    match recent.find(|tap| tap.0 == pixel && self.pooling == Pooling::Mean) {
                        Some(tap) => tap.1 = tap.1 + weight,
                        None => axis_taps.taps.push((pixel, weight)),
                    }
                }
            }
        }
    }

    fn pool<T: Real>(&self, cx: &mut Context) -> Result<()> {
        let (images, boxes, batch_indices) = (cx.values::<T>(0)?, cx.values::<T>(1)?, cx.values::<i64>(2)?);
        let [batch, height, width, channels] = *cx.dims(0) else { unreachable!("shape inference checked the rank") };
        let mut max_taps = 0;
        for (corners, &batch_index) in boxes.chunks_exact(4).zip(batch_indices) {
            ensure!(
                (0..batch as i64).contains(&batch_index),
                IndexOutOfRange,
                "a region is in image {batch_index} of {batch}"
            );
            let samples = self.bin_layout(corners, 0).samples.max(self.bin_layout(corners, 1).samples);
            let fits = samples <= MAX_BIN_SAMPLES || self.pooling == Pooling::MaxPixel;
            ensure!(fits, LimitExceeded, "{samples} samples across a bin are over the limit of {MAX_BIN_SAMPLES}");
            max_taps = max_taps.max(if self.pooling == Pooling::MaxPixel { height.max(width) } else { 2 * samples });
        }
        let (isa, parallel) = (cx.isa(), cx.parallel());
        let [bins_y, bins_x] = self.bins;
        // Each thread keeps the taps of two axes, in vectors that double as they grow.
        let _taps = cx.budget().reserve(parallel.threads() * 4 * max_taps * size_of::<(usize, T)>())?;
        parallel.for_each_chunk(
            cx.output_values::<T>(0)?,
            (TASK_ELEMENTS / 8).next_multiple_of(channels),
            &|start, chunk| {
                let [mut rows, mut columns] = [(); 2].map(|()| AxisTaps { taps: Vec::new(), samples: 0 });
                let (mut taps, mut check) = (Vec::new(), parallel.cancellation_check());
                for (bin, results) in (start / channels..).zip(chunk.chunks_exact_mut(channels)) {
                    let region = bin / bins_x / bins_y;
                    let image = &images[batch_indices[region] as usize * height * width * channels..];
                    self.find_taps(&boxes[4 * region..], 0, bin / bins_x % bins_y, height, &mut rows);
                    self.find_taps(&boxes[4 * region..], 1, bin % bins_x, width, &mut columns);
                    let sample_weight = T::ONE / (T::of(rows.samples) * T::of(columns.samples));
                    if !check.should_continue(rows.taps.len() + columns.taps.len()) {
                        return;
                    }
                    let row_taps =
                        rows.taps.iter().take_while(|_| check.should_continue(columns.taps.len() * channels));
                    let pixels = row_taps.flat_map(|&(y, y_weight)| {
                        columns.taps.iter().map(move |&(x, x_weight)| (y * width + x, y_weight * x_weight))
                    });
                    if self.pooling == Pooling::Mean && rows.taps.len() * columns.taps.len() <= MAX_LISTED_TAPS {
                        taps.clear();
                        pixels.for_each(|(pixel, weight)| taps.push((pixel, weight * sample_weight)));
                        T::blend_rows(isa, &taps, image, channels, 0..channels, results);
                        continue;
                    }
                    // A sample outside the image counts as zero, and so does a bin without samples.
                    let all_inside = [&rows, &columns]
                        .iter()
                        .all(|axis_taps| axis_taps.taps.len() >= (2 * axis_taps.samples).max(1));
                    results.fill(if self.pooling != Pooling::Mean && all_inside { T::LOWEST } else { T::ZERO });
                    for (pixel, weight) in pixels {
                        let pairs = results.iter_mut().zip(&image[pixel * channels..]);
                        if self.pooling == Pooling::Mean {
                            pairs.for_each(|(sum, &value)| *sum = *sum + weight * sample_weight * value);
                        } else {
                            pairs.for_each(|(max, &value)| *max = max.larger(weight * value));
                        }
                    }
                }
            },
        );
        Ok(())
    }
}

impl Operator for RoiPool {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let ([.., channels], [count, _]) = (inputs.ranked::<4>(0)?, inputs.ranked(1)?);
        inputs.expect_dims(1, &[count.clone(), Dim::Fixed(4)])?;
        inputs.expect_dims(2, std::slice::from_ref(&count))?;
        output_dims([count, self.bins[0].into(), self.bins[1].into(), channels])
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        with_type!(cx.dtype(0), T in floats => self.pool::<T>(cx))
    }
}
