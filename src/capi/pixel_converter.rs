//! Image preprocessing: converts pictures to tensors.

use std::ffi::{c_char, c_void};

use super::arguments::{Out, array, delete, exclusive, shared, text};
use super::dtype::cameo_dtype;
use super::error::{cameo_error, guard};
use super::tensor::cameo_tensor;
use crate::error::{Result, bail, ensure};
use crate::pixels::{Picture, PixelConverter, PixelFormat};
use crate::tensor::DType;

/// The bytes of one pixel, in their order in memory. Alpha is ignored.
pub type cameo_pixel_format = i32;

pub const CAMEO_PIXEL_GREY: cameo_pixel_format = 1;
pub const CAMEO_PIXEL_RGB: cameo_pixel_format = 2;
pub const CAMEO_PIXEL_BGR: cameo_pixel_format = 3;
pub const CAMEO_PIXEL_RGBA: cameo_pixel_format = 4;
pub const CAMEO_PIXEL_BGRA: cameo_pixel_format = 5;

/// Converts pictures of any size and format to tensors of one type and shape.
pub struct cameo_pixel_converter(PixelConverter);

fn pixel_format(format: cameo_pixel_format) -> Result<PixelFormat> {
    Ok(match format {
        CAMEO_PIXEL_GREY => PixelFormat::Grey,
        CAMEO_PIXEL_RGB => PixelFormat::Rgb,
        CAMEO_PIXEL_BGR => PixelFormat::Bgr,
        CAMEO_PIXEL_RGBA => PixelFormat::Rgba,
        CAMEO_PIXEL_BGRA => PixelFormat::Bgra,
        _ => bail!(InvalidArgument, "there is no pixel format {format}"),
    })
}

/// Creates a converter to tensors of `width` by `height` pixels, with the default options. `dtype` is
/// float32, float16, bfloat16 or float64; or uint8 or int32, which hold the raw pixel values.
///
/// Errors: INVALID_ARGUMENT for another type or a side of 0; RESOURCE_EXHAUSTED for a size over the limits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_pixel_converter(
    dtype: cameo_dtype,
    width: usize,
    height: usize,
    out: *mut *mut cameo_pixel_converter,
) -> *mut cameo_error {
    guard(|| {
        let out = Out::new(out, "out")?;
        out.give(cameo_pixel_converter(PixelConverter::new(DType::from_number(dtype.into())?, width, height)?))
    })
}

/// Sets an option. The first value listed for each is its default:
///
/// - "channels": the tensor's channels, "rgb", "bgr" or "grey", whatever the picture's format
/// - "layout": "nchw" or "nhwc"
/// - "fit": "stretch"; or "crop" or "letterbox", which keep the aspect ratio
/// - "shorter_side": the size that "crop" resizes the picture's shorter side to; "0" just covers the tensor
/// - "align": "centre", "centre_even" (which rounds half the excess to even, as torchvision does) or "top_left"
/// - "pad": the padding's pixel value, from 0 to 255; by default 114 for a letterbox, and 0 for a crop
/// - "filter": Pillow's "bilinear", "bicubic" or "lanczos"; or "bilinear_aliased", which matches OpenCV
/// - "white": the float that a pixel value of 255 maps to, "1" or "255"
///
/// Errors: INVALID_ARGUMENT for an unknown key or value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_pixel_converter_set_option(
    converter: *mut cameo_pixel_converter,
    key: *const c_char,
    value: *const c_char,
) -> *mut cameo_error {
    guard(|| exclusive(converter, "converter")?.0.set_option(text(key, "key")?, text(value, "value")?).map(drop))
}

/// Normalizes each element to (pixel / 255 * white - mean) / deviation. `count` is 1 to use one value for all
/// channels, or 3 for one value per channel, in the tensor's channel order.
///
/// Errors: INVALID_ARGUMENT for another count, a value that is not finite, a deviation that is not
/// above zero, or a converter to integers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_pixel_converter_set_normalization(
    converter: *mut cameo_pixel_converter,
    means: *const f32,
    deviations: *const f32,
    count: usize,
) -> *mut cameo_error {
    guard(|| {
        let converter = &mut exclusive(converter, "converter")?.0;
        converter.set_normalization(array(means, count, "means")?, array(deviations, count, "deviations")?).map(drop)
    })
}

/// Converts the picture in the `size` bytes at `pixels` to a tensor with a batch size of 1. Rows are stored
/// top to bottom, `stride` bytes apart; the last row needs no padding.
///
/// Errors: INVALID_ARGUMENT for an unknown format, a side of 0, a stride or `size` that is too small, or
/// options that contradict each other; RESOURCE_EXHAUSTED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_pixel_converter_convert(
    converter: *const cameo_pixel_converter,
    format: cameo_pixel_format,
    width: usize,
    height: usize,
    stride: usize,
    pixels: *const c_void,
    size: usize,
    out: *mut *mut cameo_tensor,
) -> *mut cameo_error {
    guard(|| {
        let (converter, out) = (&shared(converter, "converter")?.0, Out::new(out, "out")?);
        let picture =
            Picture::new(pixel_format(format)?, width, height, stride, array(pixels.cast(), size, "pixels")?)?;
        out.give(converter.convert(picture)?.into())
    })
}

/// Like cameo_pixel_converter_convert, but writes the tensor's bytes to `buffer`, such as an attached buffer
/// or one picture's slice of a batch. On failure the buffer is unchanged.
///
/// Errors: also INVALID_ARGUMENT unless `buffer_size` is exact, or if `buffer` overlaps `pixels`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_pixel_converter_convert_into(
    converter: *const cameo_pixel_converter,
    format: cameo_pixel_format,
    width: usize,
    height: usize,
    stride: usize,
    pixels: *const c_void,
    size: usize,
    buffer: *mut c_void,
    buffer_size: usize,
) -> *mut cameo_error {
    guard(|| {
        let converter = &shared(converter, "converter")?.0;
        let pixels = array(pixels.cast(), size, "pixels")?;
        let picture = Picture::new(pixel_format(format)?, width, height, stride, pixels)?;
        let read = pixels.as_ptr_range();
        let written = array(buffer.cast::<u8>(), buffer_size, "buffer")?.as_ptr_range();
        ensure!(read.start.max(written.start) >= read.end.min(written.end), Overlap, "the buffer overlaps the pixels");
        let buffer =
            if buffer_size == 0 { &mut [] } else { std::slice::from_raw_parts_mut(buffer.cast(), buffer_size) };
        converter.convert_into(picture, buffer)
    })
}

/// Gets the mapping from tensor coordinates back to a picture of `width` by `height` pixels: the tensor's
/// point (x, y) is the picture's (x * scale_x + offset_x, y * scale_y + offset_y). In both, the origin is the
/// top left corner of the first pixel.
///
/// Errors: those of cameo_pixel_converter_convert for the size and the options.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_pixel_converter_get_mapping(
    converter: *const cameo_pixel_converter,
    width: usize,
    height: usize,
    scale_x: *mut f64,
    scale_y: *mut f64,
    offset_x: *mut f64,
    offset_y: *mut f64,
) -> *mut cameo_error {
    guard(|| {
        let converter = &shared(converter, "converter")?.0;
        let scales = [Out::new(scale_x, "scale_x")?, Out::new(scale_y, "scale_y")?];
        let offsets = [Out::new(offset_x, "offset_x")?, Out::new(offset_y, "offset_y")?];
        let mapping = converter.mapping(width, height)?;
        let mut pairs = scales.into_iter().zip(mapping.scale).chain(offsets.into_iter().zip(mapping.offset));
        pairs.try_for_each(|(out, value)| out.set(value))
    })
}

/// Frees a pixel converter.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_delete_pixel_converter(converter: *mut cameo_pixel_converter) {
    delete(converter);
}
