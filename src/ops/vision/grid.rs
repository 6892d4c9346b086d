//! GridSample and AffineGrid.

use super::Real;
use super::filter::Filter;
use crate::limits::{MAX_ELEMENTS, MAX_SAMPLED_AXES};
use crate::ops::conv::with_channels_last;
use crate::ops::domains::MICROSOFT;
use crate::ops::layout::expect;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("GridSample", 16, grid_sample)
        .types(Types::NUMBERS.and(Types::BOOL))
        .inputs(2, 2)
        .same_type_inputs(1),
    Schema::decomposed("GridSample", 1, grid_sample).inputs(2, 2).domain(MICROSOFT),
    Schema::decomposed("AffineGrid", 20, affine_grid).inputs(2, 2).same_type_inputs(1),
    Schema::native("ChannelsLastGridSample", 1, GridSample::read).inputs(2, 2).domain(PRIVATE),
];

fn grid_sample<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let ([images, grid], attributes) = (node.first(), node.take_unread());
    let rank = grid.rank().or_else(|_| images.rank())?;
    let compute_type = if images.dtype() == DType::F32 && grid.dtype() != DType::F64 { DType::F32 } else { DType::F64 };
    let sample = |images| {
        node.body.node(OpType::ChannelsLastGridSample, &[Some(images), Some(grid.cast(compute_type))], attributes)
    };
    with_channels_last(images.cast(compute_type), rank, sample)?.cast(images.dtype()).done()
}

fn affine_grid<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let ([theta, size], align_corners) = (node.first(), node.get_or("align_corners", false)?);
    let count = (size.known_dim(0) - 2).unify(&theta.known_dim(1)).and_then(|count| count.fixed());
    let Some(count @ (2 | 3)) = count else {
        bail!(ShapeMismatch, "theta and size must both be for 2 or for 3 spatial dims, which is known before the run")
    };
    let list = |values: &[i64]| node.body.list(values);
    let size = expect(size, "size", &[list(&[count + 2])]);
    let theta = expect(theta, "theta", &[call!(Gather(size, [0])).cast(DType::I64), list(&[count, count + 1])]);
    let theta = theta.reshape_to(&[theta.dim(0), list(&vec![1; count as usize]), list(&[count, count + 1])]);
    let mut grid = call!(Gather(theta, count), axis = -1);
    // The first column of theta corresponds to the last axis.
    for column in 0..count {
        let len = call!(Gather(size, count + 1 - column));
        let coordinates = call!(Range(node.body.scalar(0i64), len, 1)).cast(theta.dtype());
        let len = len.cast(theta.dtype());
        let coordinates = if align_corners {
            coordinates * 2.0 / call!(Max(len - 1.0, len.like(1.0)))
        } else {
            (coordinates * 2.0 + 1.0) / len
        };
        let coordinates = (coordinates - 1.0).unsqueeze((1..column + 2).collect::<Vec<_>>());
        grid = grid + coordinates * call!(Gather(theta, column), axis = -1);
    }
    grid.done()
}

/// Without a call, which `f64::floor` is on baseline x86-64.
fn floor(x: f64) -> i64 {
    x as i64 - i64::from(x < x as i64 as f64)
}

/// Up to so many channels are not worth a call of the vector kernel.
const FEW_CHANNELS: usize = 4;

/// How samples outside the image are filled.
#[derive(Clone, Copy)]
enum PaddingMode {
    Zeros,
    Border,
    Reflection,
}

/// Samples `[batch, spatial…, channels]` images at `[batch, grid…, coordinates]` points, and outputs `[batch, grid…,
/// channels]`.
struct GridSample {
    /// `None` for nearest-neighbour sampling.
    filter: Option<Filter>,
    padding_mode: PaddingMode,
    align_corners: bool,
    /// Whether coordinates are in pixels, first axis first. Otherwise they are normalized to -1..1, last axis first.
    in_pixels: bool,
}

impl GridSample {
    fn read(reader: &AttributeReader) -> Built {
        let (linear, cubic) = (Some(Filter::Linear), Some(Filter::Cubic(-0.75)));
        let filters =
            [("linear", linear), ("bilinear", linear), ("nearest", None), ("cubic", cubic), ("bicubic", cubic)];
        let paddings =
            [("zeros", PaddingMode::Zeros), ("border", PaddingMode::Border), ("reflection", PaddingMode::Reflection)];
        built(GridSample {
            filter: reader.choice("mode", &filters)?,
            padding_mode: reader.choice("padding_mode", &paddings)?,
            align_corners: reader.get_or("align_corners", false)?,
            in_pixels: reader.get_or("in_pixels", false)?,
        })
    }

    /// A point's coordinate in pixels, along an axis of `len` pixels. A non-finite one is placed far outside the image.
    #[inline(always)]
    fn coordinate<T: Real>(&self, point: &[T], axis: usize, len: usize) -> f64 {
        const FAR: f64 = 2.0 * MAX_ELEMENTS as f64;
        let from_edge = point[point.len() - 1 - axis] + T::ONE;
        let coordinate = match (self.in_pixels, self.align_corners) {
            (true, _) => point[axis],
            (false, true) => from_edge * T::HALF * (T::of(len) - T::ONE),
            (false, false) => (from_edge * T::of(len) - T::ONE) * T::HALF,
        };
        if coordinate.is_nan() { -FAR } else { coordinate.to_f64().clamp(-FAR, FAR) }
    }

    /// Maps a position to a pixel by the padding mode. Returns `None` for zero padding.
    fn pixel(&self, position: i64, len: i64) -> Option<usize> {
        let pixel = match self.padding_mode {
            _ if (0..len).contains(&position) => position,
            _ if len == 0 => return None,
            PaddingMode::Zeros => return None,
            PaddingMode::Border => position.clamp(0, len - 1),
            PaddingMode::Reflection => {
                let period = if self.align_corners { (2 * len - 2).max(1) } else { 2 * len };
                let phase = position.rem_euclid(period);
                phase.min(period - phase - i64::from(!self.align_corners))
            }
        };
        Some(pixel as usize)
    }

    /// Sets `taps` to the pixels around a point and their weights. `previous` is scratch space.
    fn find_taps<T: Real>(
        &self,
        point: &[T],
        size: &[usize],
        taps: &mut Vec<(usize, T)>,
        previous: &mut Vec<(usize, T)>,
    ) {
        taps.clear();
        taps.push((0, T::ONE));
        for (axis, &len) in size.iter().enumerate() {
            std::mem::swap(taps, previous);
            taps.clear();
            let x = self.coordinate(point, axis, len);
            let (first, count) = match self.filter {
                None => (x.round_ties_even() as i64, 1),
                Some(filter) => (floor(x) + 1 - filter.radius() as i64, 2 * filter.radius()),
            };
            for position in (first..).take(count) {
                let Some(pixel) = self.pixel(position, len as i64) else { continue };
                let weight = T::from_f64(self.filter.map_or(1.0, |filter| filter.weight(position as f64 - x)));
                taps.extend(
                    previous.iter().map(|&(offset, outer_weight)| (offset * len + pixel, outer_weight * weight)),
                );
            }
        }
    }

    /// [`GridSample::find_taps`] for the common case, bilinear sampling, with at most four taps.
    #[inline(always)]
    fn bilinear_taps<'t, T: Real>(
        &self,
        point: &[T],
        size: [usize; 2],
        taps: &'t mut [(usize, T); 4],
    ) -> &'t [(usize, T)] {
        let (rows, mut count) = (self.neighbours(point, 0, size[0]), 0);
        for (column, has_column, across) in self.neighbours(point, 1, size[1]) {
            for (row, has_row, down) in rows {
                taps[count % 4] = (row.wrapping_mul(size[1]).wrapping_add(column), down * across);
                count += usize::from(has_row & has_column);
            }
        }
        &taps[..count]
    }

    /// The two pixels around a point along one axis: each one's index, whether it counts, and its weight.
    #[inline(always)]
    fn neighbours<T: Real>(&self, point: &[T], axis: usize, len: usize) -> [(usize, bool, T); 2] {
        let x = self.coordinate(point, axis, len);
        let (first, fraction) = (floor(x), x - floor(x) as f64);
        let (before, after) = (T::from_f64(1.0 - fraction), T::from_f64(fraction));
        if let PaddingMode::Zeros = self.padding_mode {
            // Without a branch, since which points lie outside is hard to predict.
            let is_inside = |position: i64| (position as u64) < len as u64;
            return [(first as usize, is_inside(first), before), ((first + 1) as usize, is_inside(first + 1), after)];
        }
        [(first, before), (first + 1, after)].map(|(position, weight)| {
            let pixel = self.pixel(position, len as i64);
            (pixel.unwrap_or(0), pixel.is_some(), weight)
        })
    }

    fn sample<T: Real>(&self, cx: &mut Context) -> Result<()> {
        let (images, points, results) = (cx.values::<T>(0)?, cx.values::<T>(1)?, cx.output_values::<T>(0)?);
        let [batch, ref size @ .., channels] = *cx.dims(0) else { unreachable!("shape inference checked the rank") };
        let (isa, image_len, image_results) = (cx.isa(), images.len() / batch, results.len() / batch);
        cx.parallel().for_each_chunk(results, (TASK_ELEMENTS / 8).next_multiple_of(channels), &|start, chunk| {
            let (mut taps, mut spare, mut four) = (Vec::new(), Vec::new(), [(0, T::ZERO); 4]);
            let points = points[start / channels * size.len()..].chunks_exact(size.len());
            let (mut image, mut done) = (&images[start / image_results * image_len..], start % image_results);
            for (sums, point) in chunk.chunks_exact_mut(channels).zip(points) {
                if done == image_results {
                    (image, done) = (&image[image_len..], 0);
                }
                done += channels;
                let taps = if let (Some(Filter::Linear), &[height, width]) = (self.filter, size) {
                    self.bilinear_taps(point, [height, width], &mut four)
                } else {
                    self.find_taps(point, size, &mut taps, &mut spare);
                    &taps
                };
                if channels > FEW_CHANNELS {
                    T::blend_rows(isa, taps, image, channels, 0..channels, sums);
                    continue;
                }
                for (channel, sum) in sums.iter_mut().enumerate() {
                    *sum = taps
                        .iter()
                        .fold(T::ZERO, |sum, &(pixel, weight)| sum + weight * image[pixel * channels + channel]);
                }
            }
        });
        Ok(())
    }
}

impl Operator for GridSample {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let (images, points) = (inputs.dims(0)?, inputs.dims(1)?);
        let mismatch = || error!(ShapeMismatch, "a grid of dims {} does not fit the images", DisplayDims(points));
        let ([batch, size @ .., channels], [grids, grid_dims @ .., coordinates]) = (images, points) else {
            return Err(mismatch().into());
        };
        ensure!(size.len() <= MAX_SAMPLED_AXES, LimitExceeded, "it has more than {MAX_SAMPLED_AXES} spatial dims");
        let batch = batch.unify(grids).filter(|_| !coordinates.differs(size.len())).ok_or_else(mismatch)?;
        output_dims([&batch].into_iter().chain(grid_dims).chain([channels]).cloned())
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        with_type!(cx.dtype(0), T in floats => self.sample::<T>(cx))
    }
}
