//! Sampling images at given points.

use super::Real;
use super::filter::Filter;
use crate::limits::{MAX_ELEMENTS, MAX_SAMPLED_AXES};
use crate::ops::conv::with_channels_last;
use crate::ops::domains::MICROSOFT;
use crate::ops::layout::expect;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("GridSample", 16, grid_sample).of(Types::NUMBERS.and(Types::BOOL)).inputs(2, 2).alike(1),
    Schema::decomposed("GridSample", 1, grid_sample).inputs(2, 2).within(MICROSOFT),
    Schema::decomposed("AffineGrid", 20, affine_grid).inputs(2, 2).alike(1),
    Schema::native("ChannelsLastSample", 1, Sample::read).inputs(2, 2).within(PRIVATE),
];

fn grid_sample<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let ([images, grid], attributes) = (node.first(), node.take_unread());
    let rank = grid.rank().or_else(|_| images.rank())?;
    let real = if images.dtype() == DType::F32 && grid.dtype() != DType::F64 { DType::F32 } else { DType::F64 };
    let sample =
        |images| node.body.node(OpType::ChannelsLastSample, &[Some(images), Some(grid.cast(real))], attributes);
    with_channels_last(images.cast(real), rank, sample)?.cast(images.dtype()).done()
}

fn affine_grid<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let ([theta, size], aligned) = (node.first(), node.get_or("align_corners", false)?);
    let count = (size.known_dim(0) - 2).unify(&theta.known_dim(1)).and_then(|count| count.fixed());
    let Some(count @ (2 | 3)) = count else {
        bail!(ShapeMismatch, "theta and size must both be for 2 or for 3 spatial dims, which is known before the run")
    };
    let list = |values: &[i64]| node.body.list(values);
    let size = expect(size, "size", &[list(&[count + 2])]);
    let theta = expect(theta, "theta", &[call!(Gather(size, [0])).cast(DType::I64), list(&[count, count + 1])]);
    let theta = theta.reshape_to(&[theta.dim(0), list(&vec![1; count as usize]), list(&[count, count + 1])]);
    let mut grid = call!(Gather(theta, count), axis = -1);
    // The first column is for the last axis.
    for column in 0..count {
        let len = call!(Gather(size, count + 1 - column));
        let (places, len) = (call!(Range(node.body.scalar(0i64), len, 1)).cast(theta.dtype()), len.cast(theta.dtype()));
        let places =
            if aligned { places * 2.0 / call!(Max(len - 1.0, len.like(1.0))) } else { (places * 2.0 + 1.0) / len };
        let places = (places - 1.0).unsqueeze((1..column + 2).collect::<Vec<_>>());
        grid = grid + places * call!(Gather(theta, column), axis = -1);
    }
    grid.done()
}

/// What lies beyond the edge.
#[derive(Clone, Copy)]
enum Beyond {
    Zeros,
    Border,
    Reflection,
}

/// Takes images of `[batch, spatial…, channels]` and points of `[batch, any…, coordinates]`, and gives
/// `[batch, any…, channels]`.
struct Sample {
    /// `None` for the nearest pixel.
    filter: Option<Filter>,
    beyond: Beyond,
    aligned: bool,
    /// Whether coordinates count pixels, first axis first. Otherwise they go from -1 to 1, last axis first.
    in_pixels: bool,
}

impl Sample {
    fn read(reader: &AttributeReader) -> Built {
        let (linear, cubic) = (Some(Filter::Linear), Some(Filter::Cubic(-0.75)));
        let filters =
            [("linear", linear), ("bilinear", linear), ("nearest", None), ("cubic", cubic), ("bicubic", cubic)];
        let paddings = [("zeros", Beyond::Zeros), ("border", Beyond::Border), ("reflection", Beyond::Reflection)];
        built(Sample {
            filter: reader.choice("mode", &filters)?,
            beyond: reader.choice("padding_mode", &paddings)?,
            aligned: reader.get_or("align_corners", false)?,
            in_pixels: reader.get_or("in_pixels", false)?,
        })
    }

    /// A point's coordinate along an axis of `len` pixels. One that is not finite is far outside.
    fn coordinate<T: Real>(&self, point: &[T], axis: usize, len: usize) -> f64 {
        const FAR: f64 = 2.0 * MAX_ELEMENTS as f64;
        let from_edge = point[point.len() - 1 - axis] + T::ONE;
        let coordinate = match (self.in_pixels, self.aligned) {
            (true, _) => point[axis],
            (false, true) => from_edge * T::HALF * (T::of(len) - T::ONE),
            (false, false) => (from_edge * T::of(len) - T::ONE) * T::HALF,
        };
        if coordinate.is_nan() { -FAR } else { coordinate.to_f64().clamp(-FAR, FAR) }
    }

    /// The pixel that stands for a place, unless that is zero.
    fn pixel(&self, place: i64, len: i64) -> Option<usize> {
        let pixel = match self.beyond {
            _ if (0..len).contains(&place) => place,
            _ if len == 0 => return None,
            Beyond::Zeros => return None,
            Beyond::Border => place.clamp(0, len - 1),
            Beyond::Reflection => {
                let period = if self.aligned { (2 * len - 2).max(1) } else { 2 * len };
                let phase = place.rem_euclid(period);
                phase.min(period - phase - i64::from(!self.aligned))
            }
        };
        Some(pixel as usize)
    }

    /// Sets `taps` to the pixels and weights around a point of an image. `outer` is spare.
    fn find_taps<T: Real>(&self, point: &[T], size: &[usize], taps: &mut Vec<(usize, T)>, outer: &mut Vec<(usize, T)>) {
        taps.clear();
        taps.push((0, T::ONE));
        for (axis, &len) in size.iter().enumerate() {
            std::mem::swap(taps, outer);
            taps.clear();
            let x = self.coordinate(point, axis, len);
            let (first, count) = match self.filter {
                None => (x.round_ties_even() as i64, 1),
                Some(filter) => {
                    (x as i64 - i64::from(x < x as i64 as f64) + 1 - filter.radius() as i64, 2 * filter.radius())
                }
            };
            for place in (first..).take(count) {
                let Some(pixel) = self.pixel(place, len as i64) else { continue };
                let weight = T::from_f64(self.filter.map_or(1.0, |filter| filter.weight(place as f64 - x)));
                taps.extend(outer.iter().map(|&(line, product)| (line * len + pixel, product * weight)));
            }
        }
    }

    fn sample<T: Real>(&self, cx: &mut Context) -> Result<()> {
        let (images, points, results) = (cx.values::<T>(0)?, cx.values::<T>(1)?, cx.results::<T>(0)?);
        let [batch, ref size @ .., channels] = *cx.dims(0) else { unreachable!("the rule checked the rank") };
        let (isa, image_len, image_results) = (cx.isa(), images.len() / batch, results.len() / batch);
        cx.parallel().for_each_chunk(results, (TASK / 8).next_multiple_of(channels), &|start, chunk| {
            let (mut taps, mut spare) = (Vec::new(), Vec::new());
            let points = points[start / channels * size.len()..].chunks_exact(size.len());
            for (at, (sums, point)) in chunk.chunks_exact_mut(channels).zip(points).enumerate() {
                let image = &images[(start + at * channels) / image_results * image_len..];
                self.find_taps(point, size, &mut taps, &mut spare);
                T::blend_rows(isa, &taps, image, channels, 0..channels, sums);
            }
        });
        Ok(())
    }
}

impl Operator for Sample {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let (images, points) = (inputs.dims(0)?, inputs.dims(1)?);
        let refusal = || error!(ShapeMismatch, "a grid of dims {} does not fit the images", Shown(points));
        let ([batch, size @ .., channels], [grids, each @ .., coordinates]) = (images, points) else {
            return Err(refusal().into());
        };
        ensure!(size.len() <= MAX_SAMPLED_AXES, Unsupported, "at most {MAX_SAMPLED_AXES} spatial dims are supported");
        let batch = batch.unify(grids).filter(|_| !coordinates.differs(size.len())).ok_or_else(refusal)?;
        one([&batch].into_iter().chain(each).chain([channels]).cloned())
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        with_type!(cx.dtype(0), T in floats => self.sample::<T>(cx))
    }
}
