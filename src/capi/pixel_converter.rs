//! Pixel converters.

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

/// How pictures of any size and format become tensors of one type and shape.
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

/// Makes a converter to tensors of `width` by `height` pixels, with the default options. `dtype` is
/// float32, float16, bfloat16 or float64; or uint8 or int32, which hold the levels as they are.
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

/// Sets an option. The first value of each is its default:
///
/// - "channels": the tensor's, "rgb", "bgr" or "grey", whatever the picture's are
/// - "layout": "nchw" or "nhwc"
/// - "fit": "stretch"; or, keeping the picture's proportions, "crop" or "letterbox"
/// - "shorter_side": what "crop" resizes the picture's shorter side to; "0" just covers the tensor
/// - "align": "centre", "centre_even" (which rounds half the excess to even, as torchvision does) or "top_left"
/// - "pad": the level of the padding, from 0 to 255; by default 114 for a letterbox, and 0 for a crop
/// - "filter": Pillow's "bilinear", "bicubic" or "lanczos"; or "bilinear_aliased", which is OpenCV's
/// - "white": the float that level 255 stands for, "1" or "255"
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

/// Makes each element (level / 255 * white - mean) / deviation. `count` is 1 for all channels alike,
/// or 3 for each in the tensor's order.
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

/// Makes a tensor, a batch of one, from the picture in the `size` bytes at `pixels`. Its rows run from
/// the top, and start `stride` bytes apart; the last needs no padding.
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

/// As cameo_pixel_converter_convert, but writes the tensor's bytes to `buffer`: an attached one, say,
/// or one picture's part of a batch. A failure leaves it as it was.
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
        let (converter, pixels) = (&shared(converter, "converter")?.0, array(pixels.cast(), size, "pixels")?);
        let picture = Picture::new(pixel_format(format)?, width, height, stride, pixels)?;
        let (read, written) =
            (pixels.as_ptr_range(), array(buffer.cast::<u8>(), buffer_size, "buffer")?.as_ptr_range());
        ensure!(read.start.max(written.start) >= read.end.min(written.end), Overlap, "the buffer overlaps the pixels");
        let buffer =
            if buffer_size == 0 { &mut [] } else { std::slice::from_raw_parts_mut(buffer.cast(), buffer_size) };
        converter.convert_into(picture, buffer)
    })
}

/// Gets the way back to a picture of `width` by `height` pixels: the tensor's point (x, y) is the
/// picture's (x * scale_x + offset_x, y * scale_y + offset_y). In both, the origin is the top left
/// corner of the first pixel.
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
