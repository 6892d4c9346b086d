//! Resizing one channel at a time, with the same results as Pillow.
//!
//! Like Pillow, this resizes along one axis, rounds to 8-bit values, and then resizes along the other. The values are
//! stored as u16, because `fast_image_resize` uses coarser weights than Pillow for u8, and each pass could be off by
//! one.

use std::ops::Range;

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U16;
use fast_image_resize::{ResizeAlg, ResizeOptions, Resizer};

use super::geometry::AxisLayout;
use super::picture::{Channel, Picture};
use crate::error::Result;
use crate::tensor::{Budget, Buffer};

/// The radius of the widest filter, Lanczos, in pixels of the source or the result, whichever is coarser.
const MAX_FILTER_RADIUS: f64 = 3.0;

/// The values of one channel, in row-major order.
struct Plane {
    size: [usize; 2],
    values: Buffer,
}

impl Plane {
    fn new(size: [usize; 2]) -> Result<Plane> {
        let bytes = size[0].saturating_mul(size[1] * size_of::<u16>());
        Ok(Plane { size, values: Buffer::new(bytes, &Budget::default())? })
    }

    fn values(&mut self) -> &mut [u16] {
        bytemuck::cast_slice_mut(self.values.bytes_mut())
    }

    /// Resizes the range `part` of `source` along `axis` into this plane. The two have the same size along the other
    /// axis.
    fn resize_from(&mut self, source: &Plane, axis: usize, part: &Range<f64>, filter: ResizeAlg) {
        let mut start = [0.0; 2];
        let mut length = source.size.map(|side| side as f64);
        (start[axis], length[axis]) = (part.start, part.end - part.start);
        // `fast_image_resize` adds the start and the length, and rejects a sum that rounds past the edge.
        if start[axis] + length[axis] > part.end {
            length[axis] = length[axis].next_down();
        }
        let options = ResizeOptions::new().resize_alg(filter).crop(start[0], start[1], length[0], length[1]);
        let [from, to] = [source.size, self.size].map(|size| size.map(|side| side as u32));
        let source = TypedImageRef::<U16>::from_buffer(from[0], from[1], source.values.bytes());
        let target = TypedImage::from_buffer(to[0], to[1], self.values.bytes_mut());
        let (source, mut target) = source.ok().zip(target.ok()).expect("a plane is aligned, and of its size");
        Resizer::new().resize_typed(&source, &mut target, &options).expect("the part lies within the plane");
        // Sharp filters overshoot.
        self.values().iter_mut().for_each(|value| *value = (*value).min(255));
    }
}

/// Resizes the channels of one picture, one at a time. All its buffers are allocated up front.
pub struct ChannelResizer<'a> {
    picture: Picture<'a>,
    filter: ResizeAlg,
    /// The top left corner of `original` in the picture: the first pixel that can affect the result.
    corner: [usize; 2],
    /// The part of `original` that the result shows.
    source_range: [Range<f64>; 2],
    /// The axis of each of the two passes.
    axes: [usize; 2],
    original: Plane,
    /// The result of the first pass.
    intermediate: Plane,
    resized: Plane,
}

/// The order in which Pillow 13 resizes the axes. It affects the result where the first pass overshoots.
fn pass_order(layouts: &[AxisLayout; 2]) -> [usize; 2] {
    let [x_shrinkage, y_shrinkage] = layouts.each_ref().map(AxisLayout::shrinkage);
    if y_shrinkage > 0 && y_shrinkage > 2 * x_shrinkage { [1, 0] } else { [0, 1] }
}

impl<'a> ChannelResizer<'a> {
    pub fn new(picture: Picture<'a>, layouts: &[AxisLayout; 2], filter: ResizeAlg) -> Result<Self> {
        let (mut corner, mut size) = ([0; 2], [0; 2]);
        let source_range = [0, 1].map(|axis| {
            let Range { start, end } = layouts[axis].source_range();
            let radius = MAX_FILTER_RADIUS * layouts[axis].scale().max(1.0);
            corner[axis] = (start - radius) as usize;
            size[axis] = picture.size[axis].min((end + radius).ceil() as usize) - corner[axis];
            start - corner[axis] as f64..end - corner[axis] as f64
        });
        let axes = pass_order(layouts);
        let target_size = layouts.each_ref().map(|layout| layout.target_range.len());
        let intermediate = Plane::new([0, 1].map(|axis| if axis == axes[0] { target_size[axis] } else { size[axis] }))?;
        let (original, resized) = (Plane::new(size)?, Plane::new(target_size)?);
        Ok(ChannelResizer { picture, filter, corner, source_range, axes, original, intermediate, resized })
    }

    /// Returns the rows of the resized channel, without padding. Each value is at most 255.
    pub fn resize(&mut self, channel: Channel) -> impl Iterator<Item = &[u16]> {
        let [left, top] = self.corner;
        let [first, second] = self.axes;
        let (original_width, width) = (self.original.size[0], self.resized.size[0]);
        for (row, y) in self.original.values().chunks_mut(original_width).zip(top..) {
            self.picture.read_row([left, y], channel, row);
        }
        self.intermediate.resize_from(&self.original, first, &self.source_range[first], self.filter);
        self.resized.resize_from(&self.intermediate, second, &self.source_range[second], self.filter);
        self.resized.values().chunks(width)
    }
}
