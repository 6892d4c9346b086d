//! Pooling regions of interest into bins.

use std::ops::Range;

use super::Real;
use crate::limits::MAX_BIN_SAMPLES;
use crate::ops::conv::with_channels_last;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("RoiAlign", 10, roi_align).inputs(3, 3).alike(2),
    Schema::decomposed("MaxRoiPool", 1, max_roi_pool).inputs(2, 2),
    Schema::native("ChannelsLastRegions", 1, Regions::read).inputs(3, 3).alike(2).within(PRIVATE),
];

/// The pixels of a larger bin are added one by one, since a list of them would take too much memory.
const MAX_LISTED_TAPS: usize = 4096;

fn pool_regions<'a>([images, boxes, owners]: [Wire<'a>; 3], attributes: Attributes) -> Result<Vec<Wire<'a>>> {
    let pool = |images: Wire<'a>| {
        images.body.node(
            OpType::ChannelsLastRegions,
            &[Some(images), Some(boxes), Some(owners.cast(DType::I64))],
            attributes,
        )
    };
    with_channels_last(images, 4, pool)?.done()
}

fn roi_align<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let transformations = [("half_pixel", true), ("output_half_pixel", false)];
    let stated = node.raw("coordinate_transformation_mode").is_some();
    let shifted = node.choice("coordinate_transformation_mode", &transformations)? && (stated || node.opset >= 16);
    let taken = node.choice("mode", &[("avg", "mean"), ("max", "largest term")])?;
    pool_regions(node.first(), node.take_unread().with("shifted", shifted).with("taken", taken))
}

fn max_roi_pool<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let ([images, regions], bins) = (node.first(), node.required::<Vec<i64>>("pooled_shape")?);
    let [height, width] = bins[..] else {
        bail!(InvalidModel, "its pooled_shape is {bins:?}, not a height and a width")
    };
    let attributes =
        node.take_unread().with("output_height", height).with("output_width", width).with("taken", "largest pixel");
    pool_regions([images, regions.slice(1, [1], [i64::MAX]), call!(Gather(regions, 0), axis = 1)], attributes)
}

#[derive(Clone, Copy, PartialEq)]
enum Taken {
    /// Of interpolated samples.
    Mean,
    /// Of the weighted pixels that the samples would be sums of. That is the standard's maximum.
    LargestTerm,
    LargestPixel,
}

/// Takes images with their channels last, boxes as `[x1, y1, x2, y2]`, and the image that each is in.
struct Regions {
    taken: Taken,
    /// Down and across.
    bins: [usize; 2],
    /// Along each side of a bin; 0 for about one to a pixel.
    samples: usize,
    scale: f32,
    /// Whether boxes are moved by half a pixel, and may be smaller than one.
    shifted: bool,
}

/// The pixels along one side of a bin, and their weights.
struct Side<T> {
    taps: Vec<(usize, T)>,
    /// Those that are off the image included.
    samples: usize,
}

impl Regions {
    fn read(reader: &AttributeReader) -> Built {
        let ways =
            [("mean", Taken::Mean), ("largest term", Taken::LargestTerm), ("largest pixel", Taken::LargestPixel)];
        built(Regions {
            taken: reader.choice("taken", &ways)?,
            bins: [reader.positive("output_height", Some(1))?, reader.positive("output_width", Some(1))?],
            samples: reader.get_or("sampling_ratio", 0i64)?.max(0) as usize,
            scale: reader.get_or("spatial_scale", 1.0)?,
            shifted: reader.get_or("shifted", false)?,
        })
    }

    /// Where a box starts along an axis, the size of its bins, and the samples in each.
    fn division<T: Real>(&self, corners: &[T], axis: usize) -> (T, T, usize) {
        let shift = if self.shifted { T::HALF } else { T::ZERO };
        let [start, end] = [1 - axis, 3 - axis].map(|at| corners[at] * T::from_f64(self.scale.into()) - shift);
        let bin = if self.shifted { end - start } else { (end - start).larger(T::ONE) } / T::of(self.bins[axis]);
        (start, bin, if self.samples > 0 { self.samples } else { bin.to_f64().ceil() as usize })
    }

    fn whole_pixels<T: Real>(&self, corners: &[T], axis: usize, bin: usize, len: usize) -> Range<usize> {
        let [start, end] =
            [1 - axis, 3 - axis].map(|at| (corners[at] * T::from_f64(self.scale.into())).to_f64().round());
        let size = T::from_f64((end - start + 1.0).max(1.0)) / T::of(self.bins[axis]);
        let [from, to] = [bin, bin + 1].map(|edge| (T::of(edge) * size).to_f64());
        ((start + from.floor()) as usize).min(len)..((start + to.ceil()) as usize).min(len)
    }

    fn find_side<T: Real>(&self, corners: &[T], axis: usize, bin: usize, len: usize, side: &mut Side<T>) {
        side.taps.clear();
        if self.taken == Taken::LargestPixel {
            return side.taps.extend(self.whole_pixels(corners, axis, bin, len).map(|pixel| (pixel, T::ONE)));
        }
        let (start, size, samples) = self.division(corners, axis);
        side.samples = samples;
        for sample in 0..samples {
            let x = start + T::of(bin) * size + (T::of(sample) + T::HALF) * size / T::of(samples);
            if len > 0 && (-1.0..=len as f64).contains(&x.to_f64()) {
                let x = x.larger(T::ZERO).smaller(T::of(len - 1));
                let low = (x.to_i64() as usize).min(len - 1);
                for (pixel, weight) in [(low, T::ONE - (x - T::of(low))), ((low + 1).min(len - 1), x - T::of(low))] {
                    // Samples that lie close together share pixels, which a mean need read only once.
                    match side.taps.iter_mut().rev().take(2).find(|tap| tap.0 == pixel && self.taken == Taken::Mean) {
                        Some(tap) => tap.1 = tap.1 + weight,
                        None => side.taps.push((pixel, weight)),
                    }
                }
            }
        }
    }

    fn pool<T: Real>(&self, cx: &mut Context) -> Result<()> {
        let (images, boxes, owners) = (cx.values::<T>(0)?, cx.values::<T>(1)?, cx.values::<i64>(2)?);
        let [batch, height, width, channels] = *cx.dims(0) else { unreachable!("the rule checked the rank") };
        let mut most_taps = 0;
        for (corners, &owner) in boxes.chunks_exact(4).zip(owners) {
            ensure!((0..batch as i64).contains(&owner), IndexOutOfRange, "a region is in image {owner} of {batch}");
            let samples = self.division(corners, 0).2.max(self.division(corners, 1).2);
            let fits = samples <= MAX_BIN_SAMPLES || self.taken == Taken::LargestPixel;
            ensure!(fits, LimitExceeded, "{samples} samples across a bin are over the limit of {MAX_BIN_SAMPLES}");
            most_taps = most_taps.max(if self.taken == Taken::LargestPixel { height.max(width) } else { 2 * samples });
        }
        let (isa, parallel, [down, across]) = (cx.isa(), cx.parallel(), self.bins);
        // Each thread lists the taps of two sides, in lists that double as they grow.
        let _taps = cx.budget().reserve(parallel.threads() * 4 * most_taps * size_of::<(usize, T)>())?;
        parallel.for_each_chunk(cx.results::<T>(0)?, (TASK / 8).next_multiple_of(channels), &|start, chunk| {
            let [mut rows, mut columns] = [(); 2].map(|()| Side { taps: Vec::new(), samples: 0 });
            let (mut taps, mut check) = (Vec::new(), parallel.cancellation_check());
            for (bin, results) in (start / channels..).zip(chunk.chunks_exact_mut(channels)) {
                let region = bin / across / down;
                let image = &images[owners[region] as usize * height * width * channels..];
                self.find_side(&boxes[4 * region..], 0, bin / across % down, height, &mut rows);
                self.find_side(&boxes[4 * region..], 1, bin % across, width, &mut columns);
                let share = T::ONE / (T::of(rows.samples) * T::of(columns.samples));
                if !check.should_continue(rows.taps.len() + columns.taps.len()) {
                    return;
                }
                let lines = rows.taps.iter().take_while(|_| check.should_continue(columns.taps.len() * channels));
                let pixels = lines
                    .flat_map(|&(y, down)| columns.taps.iter().map(move |&(x, across)| (y * width + x, down * across)));
                if self.taken == Taken::Mean && rows.taps.len() * columns.taps.len() <= MAX_LISTED_TAPS {
                    taps.clear();
                    pixels.for_each(|(pixel, weight)| taps.push((pixel, weight * share)));
                    T::blend_rows(isa, &taps, image, channels, 0..channels, results);
                    continue;
                }
                // A sample off the image is zero, and so is a bin without any.
                let is_whole = [&rows, &columns].iter().all(|side| side.taps.len() >= (2 * side.samples).max(1));
                results.fill(if self.taken != Taken::Mean && is_whole { T::LOWEST } else { T::ZERO });
                for (pixel, weight) in pixels {
                    let pairs = results.iter_mut().zip(&image[pixel * channels..]);
                    if self.taken == Taken::Mean {
                        pairs.for_each(|(sum, &value)| *sum = *sum + weight * share * value);
                    } else {
                        pairs.for_each(|(most, &value)| *most = most.larger(weight * value));
                    }
                }
            }
        });
        Ok(())
    }
}

impl Operator for Regions {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let ([.., channels], [count, _]) = (inputs.ranked::<4>(0)?, inputs.ranked(1)?);
        inputs.expect_dims(1, &[count.clone(), Dim::Fixed(4)])?;
        inputs.expect_dims(2, std::slice::from_ref(&count))?;
        one([count, self.bins[0].into(), self.bins[1].into(), channels])
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        with_type!(cx.dtype(0), T in floats => self.pool::<T>(cx))
    }
}
