//! Where a resized, cropped or padded picture lands in a tensor. Pairs are `[width, height]` or `[x, y]`.

use std::ops::Range;

/// How to fit a picture whose aspect ratio differs from the tensor's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    Stretch,
    Crop,
    Letterbox,
}

/// How the cropping or padding is divided between two opposite sides.
#[derive(Clone, Copy, Debug)]
pub enum Align {
    /// An odd pixel goes to the right or the bottom.
    Centre,
    /// Half the excess is rounded to an even number, as Python's `round` does it.
    CentreEven,
    TopLeft,
}

/// Maps a point of the tensor back to the picture: `x * scale[0] + offset[0]` and `y * scale[1] + offset[1]`. The
/// origin is the top left corner of the first pixel.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct PixelMapping {
    /// Picture pixels for each tensor pixel, along x and y.
    pub scale: [f64; 2],
    /// Where the tensor's corner lies in the picture; negative where there is padding.
    pub offset: [f64; 2],
}

/// The resizing, cropping and padding along one axis.
pub struct AxisLayout {
    original: usize,
    resized: u64,
    /// How many resized pixels are cropped before the tensor starts.
    cropped: u64,
    /// The tensor's pixels that are not padding.
    pub target_range: Range<usize>,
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

impl AxisLayout {
    pub fn new(original: usize, resized: u64, tensor: usize, fit: Fit, align: Align) -> AxisLayout {
        let difference = resized.abs_diff(tensor as u64);
        let before = match align {
            Align::Centre => difference / 2,
            // torchvision pads a picture that is too small before it crops, and rounds that down.
            Align::CentreEven if fit == Fit::Crop && resized < tensor as u64 => difference / 2,
            Align::CentreEven => (difference as f64 / 2.0).round_ties_even() as u64,
            Align::TopLeft => 0,
        };
        if resized >= tensor as u64 {
            AxisLayout { original, resized, cropped: before, target_range: 0..tensor }
        } else {
            AxisLayout { original, resized, cropped: 0, target_range: before as usize..(before + resized) as usize }
        }
    }

    pub fn scale(&self) -> f64 {
        self.original as f64 / self.resized as f64
    }

    /// How many pixels resizing removes; negative when it enlarges.
    pub fn shrinkage(&self) -> i64 {
        self.original as i64 - self.resized as i64
    }

    pub fn offset(&self) -> f64 {
        (self.cropped as f64 - self.target_range.start as f64) * self.scale()
    }

    /// The part of the picture that the tensor shows.
    pub fn source_range(&self) -> Range<f64> {
        // Multiply before dividing, so that the picture's edge comes out exact.
        let original = |resized: u64| (resized * self.original as u64) as f64 / self.resized as f64;
        original(self.cropped)..original(self.cropped + self.target_range.len() as u64)
    }
}
