//! Where a picture lands in a tensor. Pairs are a width and a height, or an x and a y.

use std::ops::Range;

/// What to do about a picture of another shape than the tensor's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    Stretch,
    Crop,
    Letterbox,
}

/// How the excess, or the padding, is shared between two sides.
#[derive(Clone, Copy, Debug)]
pub enum Align {
    /// An odd pixel goes to the right or the bottom.
    Centre,
    /// Half the excess is rounded to an even number, as Python's `round` does it.
    CentreEven,
    TopLeft,
}

/// The way back from a point of the tensor to the picture: `x * scale[0] + offset[0]`, and likewise for y.
/// The origin is the top left corner of the first pixel.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct PixelMapping {
    /// The picture's pixels for each of the tensor's, across and down.
    pub scale: [f64; 2],
    /// Where the tensor's corner lies in the picture; negative where there is padding.
    pub offset: [f64; 2],
}

/// One axis of a picture that is resized and laid over a tensor.
pub struct Span {
    original: usize,
    resized: u64,
    /// The resized pixels that are cut off before the tensor starts.
    cut: u64,
    /// The tensor's pixels that are not padding.
    pub covered: Range<usize>,
}

impl Fit {
    /// The size of the whole picture once it is resized.
    pub fn resized(self, picture: [usize; 2], tensor: [usize; 2]) -> [u64; 2] {
        let (picture, tensor) = (picture.map(|side| side as u64), tensor.map(|side| side as u64));
        match self {
            Fit::Stretch => tensor,
            // Rounded down, as by torchvision and Hugging Face.
            Fit::Crop => [0, 1].map(|axis| tensor[axis].max(picture[axis] * tensor[1 - axis] / picture[1 - axis])),
            // Rounded to the nearest, as by YOLO.
            Fit::Letterbox => {
                let ratio = f64::min(tensor[0] as f64 / picture[0] as f64, tensor[1] as f64 / picture[1] as f64);
                picture.map(|side| ((side as f64 * ratio).round_ties_even() as u64).max(1))
            }
        }
    }
}

impl Span {
    pub fn new(original: usize, resized: u64, tensor: usize, fit: Fit, align: Align) -> Span {
        let difference = resized.abs_diff(tensor as u64);
        let before = match align {
            Align::Centre => difference / 2,
            // torchvision pads a picture that is too small before it crops, and rounds that down.
            Align::CentreEven if fit == Fit::Crop && resized < tensor as u64 => difference / 2,
            Align::CentreEven => (difference as f64 / 2.0).round_ties_even() as u64,
            Align::TopLeft => 0,
        };
        if resized >= tensor as u64 {
            Span { original, resized, cut: before, covered: 0..tensor }
        } else {
            Span { original, resized, cut: 0, covered: before as usize..(before + resized) as usize }
        }
    }

    pub fn scale(&self) -> f64 {
        self.original as f64 / self.resized as f64
    }

    /// The pixels that resizing takes away.
    pub fn shrinkage(&self) -> i64 {
        self.original as i64 - self.resized as i64
    }

    pub fn offset(&self) -> f64 {
        (self.cut as f64 - self.covered.start as f64) * self.scale()
    }

    /// The part of the picture that the tensor shows.
    pub fn shown(&self) -> Range<f64> {
        // The product first, so that the picture's edge comes out exact.
        let original = |resized: u64| (resized * self.original as u64) as f64 / self.resized as f64;
        original(self.cut)..original(self.cut + self.covered.len() as u64)
    }
}
