//! Image preprocessing: resizing, cropping or padding, and normalizing pictures into tensors.

mod geometry;
mod options;
mod picture;
mod resize;

pub use geometry::PixelMapping;
pub use picture::{Picture, PixelFormat};

use crate::error::{Result, ensure};
use crate::limits::MAX_RESIZED_PIXELS;
use crate::tensor::{Budget, DType, Tensor, check_bytes};
use geometry::{AxisLayout, Fit};
use options::Options;
use picture::check_size;
use resize::ChannelResizer;

/// The number of values of an 8-bit channel.
const LEVELS: usize = 256;

/// Converts pictures of any size and format to tensors of one type and shape; see `docs/pixels.md`.
///
/// ```
/// use cameo::{DType, Picture, PixelConverter, PixelFormat};
///
/// let mut converter = PixelConverter::new(DType::F32, 224, 224)?;
/// converter.set_option("fit", "crop")?.set_normalization(&[0.5], &[0.5])?;
/// let frame = vec![0; 640 * 480 * 3];
/// let tensor = converter.convert(Picture::new(PixelFormat::Bgr, 640, 480, 640 * 3, &frame)?)?;
/// assert_eq!(tensor.dims(), [1, 3, 224, 224]);
/// # Ok::<(), cameo::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct PixelConverter {
    dtype: DType,
    size: [usize; 2],
    options: Options,
    /// A mean and a standard deviation for each channel, or one pair for all.
    normalization: Vec<(f32, f32)>,
}

fn is_float(dtype: DType) -> bool {
    matches!(dtype, DType::F32 | DType::F16 | DType::BF16 | DType::F64)
}

impl PixelConverter {
    /// Makes a converter to a float type, with values from 0 to 1 by default, or to `uint8` or `int32`, with values
    /// from 0 to 255.
    pub fn new(dtype: DType, width: usize, height: usize) -> Result<Self> {
        ensure!(
            is_float(dtype) || matches!(dtype, DType::U8 | DType::I32),
            TypeMismatch,
            "pixels become float32, float16, bfloat16, float64, uint8 or int32, not {dtype}"
        );
        check_size([width, height], "tensor")?;
        ensure!(
            width * height <= MAX_RESIZED_PIXELS,
            LimitExceeded,
            "a tensor of {width} by {height} pixels is over the limit of {MAX_RESIZED_PIXELS} in all"
        );
        let options = Options::new(if is_float(dtype) { 1 } else { 255 });
        Ok(PixelConverter { dtype, size: [width, height], options, normalization: vec![(0.0, 1.0)] })
    }

    /// Sets `channels`, `layout`, `fit`, `shorter_side`, `align`, `pad`, `filter` or `white`.
    pub fn set_option(&mut self, key: &str, value: &str) -> Result<&mut Self> {
        let dtype = self.dtype;
        let fits = is_float(dtype) || key != "white" || value == "255";
        ensure!(fits, InvalidOptionValue, "the option \"white\" must be \"255\" for {dtype}, not {value:?}");
        self.options.set(key, value).map(|()| self)
    }

    /// Makes each value `(value - mean) / deviation`. Give one of each, or one for each channel of the tensor.
    pub fn set_normalization(&mut self, means: &[f32], deviations: &[f32]) -> Result<&mut Self> {
        ensure!(is_float(self.dtype), TypeMismatch, "only floats can be normalized, not {}", self.dtype);
        let counts = [means.len(), deviations.len()];
        ensure!(
            matches!(counts, [1, 1] | [3, 3]),
            InvalidArgument,
            "there must be 1 or 3 means and as many deviations, not {} and {}",
            counts[0],
            counts[1]
        );
        for (mean, deviation) in means.iter().zip(deviations) {
            ensure!(mean.is_finite(), InvalidArgument, "a mean must be finite, not {mean}");
            let positive = deviation.is_normal() && *deviation > 0.0;
            ensure!(positive, InvalidArgument, "a deviation must be finite and above zero, not {deviation:?}");
        }
        self.normalization = means.iter().copied().zip(deviations.iter().copied()).collect();
        Ok(self)
    }

    /// Converts a picture to a tensor with a batch size of 1.
    pub fn convert(&self, picture: Picture) -> Result<Tensor> {
        let mut tensor = Tensor::zeros(self.dtype, &self.dims(), &Budget::default())?;
        self.convert_into(picture, tensor.dense_mut().stored()).map(|()| tensor)
    }

    /// Writes the bytes of [`PixelConverter::convert`]'s tensor to `buffer`, which is left alone on failure.
    pub fn convert_into(&self, picture: Picture, buffer: &mut [u8]) -> Result<()> {
        check_bytes(self.dtype, &self.dims(), buffer.len()).map_err(|error| error.context("the buffer"))?;
        match self.dtype.bits() {
            8 => self.write::<1>(picture, buffer),
            16 => self.write::<2>(picture, buffer),
            32 => self.write::<4>(picture, buffer),
            _ => self.write::<8>(picture, buffer),
        }
    }

    /// The mapping from tensor coordinates back to a picture of this size.
    pub fn mapping(&self, width: usize, height: usize) -> Result<PixelMapping> {
        check_size([width, height], "picture")?;
        let [x, y] = self.layouts([width, height])?;
        Ok(PixelMapping { scale: [x.scale(), y.scale()], offset: [x.offset(), y.offset()] })
    }

    fn dims(&self) -> [usize; 4] {
        let [width, height] = self.size;
        let channels = self.options.channels.len();
        if self.options.channels_last { [1, height, width, channels] } else { [1, channels, height, width] }
    }

    fn layouts(&self, picture: [usize; 2]) -> Result<[AxisLayout; 2]> {
        let Options { fit, shorter_side, align, .. } = self.options;
        ensure!(
            shorter_side == 0 || fit == Fit::Crop,
            InvalidOptionValue,
            "the option \"shorter_side\" needs \"fit\" to be \"crop\""
        );
        let resized = fit.resized(picture, if shorter_side == 0 { self.size } else { [shorter_side; 2] });
        Ok([0, 1].map(|axis| AxisLayout::new(picture[axis], resized[axis], self.size[axis], fit, align)))
    }

    /// A lookup table for each channel, from an 8-bit value to the normalized tensor element.
    fn lookup_tables(&self) -> Result<Tensor> {
        let channels = self.options.channels.len();
        let pairs = self.normalization.len();
        ensure!(pairs <= channels, InvalidArgument, "there are {pairs} means and deviations for one grey channel");
        let value = |index: usize| {
            let (mean, deviation) = self.normalization[index / LEVELS % pairs];
            let scaled = (index % LEVELS * usize::from(self.options.white)) as f64 / 255.0;
            (scaled - f64::from(mean)) / f64::from(deviation)
        };
        Tensor::list(&(0..channels * LEVELS).map(value).collect::<Vec<_>>())?.cast(self.dtype)
    }

    /// Elements are moved as `BYTES` bytes each, so the buffer may have any alignment.
    fn write<const BYTES: usize>(&self, picture: Picture, buffer: &mut [u8]) -> Result<()> {
        let layouts = self.layouts(picture.size)?;
        let tables = self.lookup_tables()?;
        let tables = tables.as_bytes()?.as_chunks::<BYTES>().0.as_chunks::<LEVELS>().0;
        let mut resizer = ChannelResizer::new(picture, &layouts, self.options.filter)?;

        let [width, height] = self.size;
        let [x, y] = &layouts;
        let elements = buffer.as_chunks_mut::<BYTES>().0;
        let (channel_stride, pixel_stride) =
            if self.options.channels_last { (1, tables.len()) } else { (width * height, 1) };
        let padded = [x.target_range.len(), y.target_range.len()] != self.size;
        for (index, (&channel, table)) in self.options.channels.iter().zip(tables).enumerate() {
            let elements = &mut elements[index * channel_stride..];
            if padded {
                let pad = table[usize::from(self.options.pad())];
                elements.iter_mut().step_by(pixel_stride).take(width * height).for_each(|element| *element = pad);
            }
            for (values, row) in resizer.resize(channel).zip(y.target_range.clone()) {
                let row =
                    elements[(row * width + x.target_range.start) * pixel_stride..].iter_mut().step_by(pixel_stride);
                row.zip(values).for_each(|(element, &value)| *element = table[usize::from(value as u8)]);
            }
        }
        Ok(())
    }
}
