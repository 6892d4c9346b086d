//! A borrowed picture in the caller's memory, and its pixel formats.

use crate::error::{Result, ensure};
use crate::limits::MAX_PICTURE_SIDE;

/// The bytes of one pixel, in their order in memory. Alpha is ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PixelFormat {
    /// One byte, from black to white.
    Grey,
    /// Red, green, blue.
    Rgb,
    /// Blue, green, red.
    Bgr,
    /// Red, green, blue, alpha.
    Rgba,
    /// Blue, green, red, alpha.
    Bgra,
}

/// What one channel of a tensor holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    Red,
    Green,
    Blue,
    Luma,
}

impl PixelFormat {
    /// The size of one pixel in bytes.
    pub fn bytes(self) -> usize {
        match self {
            PixelFormat::Grey => 1,
            PixelFormat::Rgb | PixelFormat::Bgr => 3,
            PixelFormat::Rgba | PixelFormat::Bgra => 4,
        }
    }
}

/// Rows of 8-bit pixels, from the top.
#[derive(Clone, Copy)]
pub struct Picture<'a> {
    format: PixelFormat,
    pub(super) size: [usize; 2],
    stride: usize,
    pixels: &'a [u8],
}

pub fn check_size([width, height]: [usize; 2], what: &str) -> Result<()> {
    ensure!(width > 0 && height > 0, InvalidArgument, "a {what} of {width} by {height} pixels is empty");
    ensure!(
        width.max(height) <= MAX_PICTURE_SIDE,
        LimitExceeded,
        "a {what} of {width} by {height} pixels is over the limit of {MAX_PICTURE_SIDE} a side"
    );
    Ok(())
}

impl<'a> Picture<'a> {
    /// `stride` is the distance in bytes between the starts of two rows. The last row needs no padding.
    pub fn new(format: PixelFormat, width: usize, height: usize, stride: usize, pixels: &'a [u8]) -> Result<Self> {
        check_size([width, height], "picture")?;
        let row = width * format.bytes();
        ensure!(
            stride >= row,
            InvalidArgument,
            "the stride {stride} is too small: a row of {width} pixels takes {row} bytes"
        );
        let needed = stride as u128 * (height as u128 - 1) + row as u128;
        ensure!(
            needed <= pixels.len() as u128,
            SizeMismatch,
            "{height} rows of {width} pixels with a stride of {stride} take {needed} bytes, not {}",
            pixels.len()
        );
        Ok(Picture { format, size: [width, height], stride, pixels })
    }

    /// Fills `values` with one channel of row `y`, starting at column `x`.
    pub(super) fn read_row(&self, [x, y]: [usize; 2], channel: Channel, values: &mut [u16]) {
        let row = &self.pixels[y * self.stride + x * self.format.bytes()..];
        match self.format {
            PixelFormat::Grey => read(row, values, |&[grey]| grey),
            PixelFormat::Rgb => read_colour::<3, 0, 2>(row, channel, values),
            PixelFormat::Bgr => read_colour::<3, 2, 0>(row, channel, values),
            PixelFormat::Rgba => read_colour::<4, 0, 2>(row, channel, values),
            PixelFormat::Bgra => read_colour::<4, 2, 0>(row, channel, values),
        }
    }
}

fn read<const BYTES: usize>(row: &[u8], values: &mut [u16], value_of: impl Fn(&[u8; BYTES]) -> u8) {
    for (value, pixel) in values.iter_mut().zip(row.as_chunks().0) {
        *value = value_of(pixel).into();
    }
}

fn read_colour<const BYTES: usize, const RED: usize, const BLUE: usize>(
    row: &[u8],
    channel: Channel,
    values: &mut [u16],
) {
    match channel {
        Channel::Red => read::<BYTES>(row, values, |pixel| pixel[RED]),
        Channel::Green => read::<BYTES>(row, values, |pixel| pixel[1]),
        Channel::Blue => read::<BYTES>(row, values, |pixel| pixel[BLUE]),
        Channel::Luma => read::<BYTES>(row, values, |pixel| luma([pixel[RED], pixel[1], pixel[BLUE]].map(u32::from))),
    }
}

/// BT.601's weights, in units of 2⁻¹⁶.
fn luma([red, green, blue]: [u32; 3]) -> u8 {
    ((19595 * red + 38470 * green + 7471 * blue + (1 << 15)) >> 16) as u8
}
