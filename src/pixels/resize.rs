//! Resizing one channel, to Pillow's levels.
//!
//! Pillow resizes along one axis, rounds to bytes, and then takes the other, so this does too. The levels are
//! held in 16 bits: the crate's weights for bytes are coarser than Pillow's, and each pass could lose a level.

use std::ops::Range;

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U16;
use fast_image_resize::{ResizeAlg, ResizeOptions, Resizer};

use super::geometry::Span;
use super::picture::{Channel, Picture};
use crate::error::Result;
use crate::tensor::{Budget, Buffer};

/// The radius of the widest filter, Lanczos's, in pixels of the coarser of the two pictures.
const REACH: f64 = 3.0;

/// One channel's levels, row by row.
struct Plane {
    size: [usize; 2],
    levels: Buffer,
}

impl Plane {
    fn new(size: [usize; 2]) -> Result<Plane> {
        let bytes = size[0].saturating_mul(size[1] * size_of::<u16>());
        Ok(Plane { size, levels: Buffer::new(bytes, &Budget::default())? })
    }

    fn levels(&mut self) -> &mut [u16] {
        bytemuck::cast_slice_mut(self.levels.bytes_mut())
    }

    /// Fills the plane with a `part` of `source` along `axis`. Along the other, the two are alike.
    fn resize_from(&mut self, source: &Plane, axis: usize, part: &Range<f64>, filter: ResizeAlg) {
        let (mut start, mut length) = ([0.0; 2], source.size.map(|side| side as f64));
        (start[axis], length[axis]) = (part.start, part.end - part.start);
        // The crate adds these two, and refuses a sum that is rounded past the edge.
        if start[axis] + length[axis] > part.end {
            length[axis] = length[axis].next_down();
        }
        let options = ResizeOptions::new().resize_alg(filter).crop(start[0], start[1], length[0], length[1]);
        let [from, to] = [source.size, self.size].map(|size| size.map(|side| side as u32));
        let source = TypedImageRef::<U16>::from_buffer(from[0], from[1], source.levels.bytes());
        let target = TypedImage::from_buffer(to[0], to[1], self.levels.bytes_mut());
        let (source, mut target) = source.ok().zip(target.ok()).expect("a plane is aligned, and of its size");
        Resizer::new().resize_typed(&source, &mut target, &options).expect("the part lies within the plane");
        // Sharp filters overshoot.
        self.levels().iter_mut().for_each(|level| *level = (*level).min(255));
    }
}

/// Resizes the channels of one picture, in turn. It has all its planes from the start.
pub struct ChannelResizer<'a> {
    picture: Picture<'a>,
    filter: ResizeAlg,
    /// The first pixel of the picture that reaches the result, where `original` starts.
    corner: [usize; 2],
    /// The part of `original` that the result shows.
    shown: [Range<f64>; 2],
    axes: [usize; 2],
    original: Plane,
    halfway: Plane,
    resized: Plane,
}

/// The axes in the order that Pillow 13 takes them, which shows where the first pass overshoots.
fn order(spans: &[Span; 2]) -> [usize; 2] {
    let [narrowing, lowering] = spans.each_ref().map(Span::shrinkage);
    if lowering > 0 && lowering > 2 * narrowing { [1, 0] } else { [0, 1] }
}

impl<'a> ChannelResizer<'a> {
    pub fn new(picture: Picture<'a>, spans: &[Span; 2], filter: ResizeAlg) -> Result<Self> {
        let (mut corner, mut size) = ([0; 2], [0; 2]);
        let shown = [0, 1].map(|axis| {
            let (Range { start, end }, reach) = (spans[axis].shown(), REACH * spans[axis].scale().max(1.0));
            corner[axis] = (start - reach) as usize;
            size[axis] = picture.size[axis].min((end + reach).ceil() as usize) - corner[axis];
            start - corner[axis] as f64..end - corner[axis] as f64
        });
        let (axes, covered) = (order(spans), spans.each_ref().map(|span| span.covered.len()));
        let halfway = Plane::new([0, 1].map(|axis| if axis == axes[0] { covered[axis] } else { size[axis] }))?;
        let (original, resized) = (Plane::new(size)?, Plane::new(covered)?);
        Ok(ChannelResizer { picture, filter, corner, shown, axes, original, halfway, resized })
    }

    /// The rows of the covered part of the tensor, each level at most 255.
    pub fn resize(&mut self, channel: Channel) -> impl Iterator<Item = &[u16]> {
        let ([left, top], [first, second]) = (self.corner, self.axes);
        let (own_width, width) = (self.original.size[0], self.resized.size[0]);
        for (row, y) in self.original.levels().chunks_mut(own_width).zip(top..) {
            self.picture.read_row([left, y], channel, row);
        }
        self.halfway.resize_from(&self.original, first, &self.shown[first], self.filter);
        self.resized.resize_from(&self.halfway, second, &self.shown[second], self.filter);
        self.resized.levels().chunks(width)
    }
}
