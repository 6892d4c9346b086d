//! Decodes PNG, JPEG, PGM and PPM files to 8-bit pixels, with their EXIF orientation applied.

use std::io::Cursor;

use crate::{Picture, PixelFormat};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::Result;

const PNG: &[u8] = b"\x89PNG";
const JPEG: &[u8] = b"\xff\xd8\xff";

/// A tiny header can claim any size. The largest cameras stay below this limit.
const MAX_PIXELS: usize = 1 << 28;

pub struct Photo {
    format: PixelFormat,
    pub width: usize,
    pub height: usize,
    pixels: Vec<u8>,
}

pub fn is_photo(bytes: &[u8]) -> bool {
    bytes.starts_with(PNG) || bytes.starts_with(JPEG) || matches!(bytes, [b'P', b'2' | b'3' | b'5' | b'6', ..=b' ', ..])
}

impl Photo {
    pub fn decode(bytes: &[u8]) -> Result<Photo> {
        let (kind, decoded) = match bytes {
            _ if bytes.starts_with(PNG) => ("PNG", png(bytes)),
            _ if bytes.starts_with(JPEG) => ("JPEG", jpeg(bytes)),
            _ => ("PGM or PPM", netpbm(bytes)),
        };
        let (photo, exif) = decoded.map_err(|cause| format!("cannot decode this {kind} picture: {cause}"))?;
        Ok(match exif.and_then(orientation) {
            Some(orientation @ 2..=8) => photo.upright(orientation),
            _ => photo,
        })
    }

    pub fn picture(&self) -> Result<Picture<'_>> {
        Ok(Picture::new(self.format, self.width, self.height, self.width * self.format.bytes(), &self.pixels)?)
    }

    /// Rotates and flips the picture as an EXIF orientation says.
    fn upright(self, orientation: u32) -> Photo {
        let transposed = orientation >= 5;
        let mirrored = matches!(orientation, 2 | 3 | 7 | 8);
        let flipped = matches!(orientation, 3 | 4 | 6 | 7);
        let (width, height) = if transposed { (self.height, self.width) } else { (self.width, self.height) };
        let bytes = self.format.bytes();
        let mut pixels = Vec::with_capacity(self.pixels.len());
        for (x, y) in (0..height).flat_map(|y| (0..width).map(move |x| if transposed { (y, x) } else { (x, y) })) {
            let x = if mirrored { self.width - 1 - x } else { x };
            let y = if flipped { self.height - 1 - y } else { y };
            pixels.extend_from_slice(&self.pixels[(y * self.width + x) * bytes..][..bytes]);
        }
        Photo { width, height, pixels, ..self }
    }
}

/// Cameras write faulty EXIF data, which is no reason to refuse the picture.
fn orientation(exif: Vec<u8>) -> Option<u32> {
    let read = exif::Reader::new().continue_on_error(true).read_raw(exif);
    let fields = read.or_else(|error| error.distill_partial_result(drop)).ok()?;
    fields.get_field(exif::Tag::Orientation, exif::In::PRIMARY)?.value.get_uint(0)
}

fn allocate(width: usize, height: usize, bytes: Option<usize>) -> Result<Vec<u8>> {
    let bytes = bytes.filter(|_| width.saturating_mul(height) <= MAX_PIXELS);
    let bytes = bytes.ok_or_else(|| format!("{width} by {height} pixels are over the limit of {MAX_PIXELS}"))?;
    // Zeroed pages take no memory until they are written.
    Ok(bytemuck::try_zeroed_vec(bytes)
        .map_err(|()| format!("the system refused to allocate {bytes} bytes of memory"))?)
}

/// The pixels as they are stored, and the EXIF data.
type Decoded = (Photo, Option<Vec<u8>>);

fn png(bytes: &[u8]) -> Result<Decoded> {
    let mut decoder = png::Decoder::new(Cursor::new(bytes));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let mut reader = decoder.read_info()?;
    let mut pixels =
        allocate(reader.info().width as usize, reader.info().height as usize, reader.output_buffer_size())?;
    let frame = reader.next_frame(&mut pixels)?;
    // EXIF data may follow the pixels. The pixels are complete, so errors after them are ignored.
    _ = reader.finish();
    let format = match frame.color_type {
        png::ColorType::Rgba => PixelFormat::Rgba,
        png::ColorType::Rgb | png::ColorType::Indexed => PixelFormat::Rgb,
        png::ColorType::Grayscale => PixelFormat::Grey,
        png::ColorType::GrayscaleAlpha => {
            pixels = pixels.into_iter().step_by(2).collect();
            PixelFormat::Grey
        }
    };
    let photo = Photo { format, width: frame.width as usize, height: frame.height as usize, pixels };
    Ok((photo, reader.info().exif_metadata.as_deref().map(<[u8]>::to_vec)))
}

fn jpeg(bytes: &[u8]) -> Result<Decoded> {
    let options = DecoderOptions::default().set_strict_mode(false).set_max_width(usize::MAX).set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options);
    // This rejects a truncated file, as strict mode would, but tolerates harmless stray bytes.
    decoder.set_incremental_mode(true);
    decoder.decode_headers()?;
    let (width, height) = decoder.output_dimensions().ok_or("it states no size")?;
    let mut pixels = allocate(width, height, decoder.output_buffer_size())?;
    decoder.decode_into(&mut pixels)?;
    Ok((Photo { format: PixelFormat::Rgb, width, height, pixels }, decoder.exif().cloned()))
}

/// Binary or plain, with any number of levels.
fn netpbm(bytes: &[u8]) -> Result<Decoded> {
    let format = if matches!(bytes[1], b'2' | b'5') { PixelFormat::Grey } else { PixelFormat::Rgb };
    let rest = &mut &bytes[2..];
    let (width, height, white) = (decimal(rest)?, decimal(rest)?, decimal(rest)?);
    if !(1..=usize::from(u16::MAX)).contains(&white) {
        return Err(format!("its white cannot be {white}").into());
    }
    let mut pixels =
        allocate(width, height, width.checked_mul(height).map(|count| count.saturating_mul(format.bytes())))?;
    // One byte of white space ends the header.
    let mut samples = rest.get(1..).unwrap_or_default().chunks_exact(if white > 255 { 2 } else { 1 });
    for pixel in &mut pixels {
        let level = match bytes[1] {
            b'2' | b'3' => decimal(rest)?,
            _ => samples.next().ok_or("it is truncated")?.iter().fold(0, |level, &byte| level << 8 | usize::from(byte)),
        };
        *pixel = ((level.min(white) * 255 + white / 2) / white) as u8;
    }
    Ok((Photo { format, width, height, pixels }, None))
}

/// Takes the next number, after any white space and comments.
fn decimal(rest: &mut &[u8]) -> Result<usize> {
    while let [b'#', comment @ ..] = rest.trim_ascii_start() {
        *rest = &comment[comment.iter().take_while(|byte| !b"\r\n".contains(byte)).count()..];
    }
    let (text, digits) =
        (rest.trim_ascii_start(), rest.trim_ascii_start().iter().take_while(|byte| byte.is_ascii_digit()));
    let number;
    (number, *rest) = text.split_at(digits.count());
    Ok(str::from_utf8(number)?.parse().map_err(|_| "a number is missing")?)
}
