//! The options of a pixel converter, parsed from string keys and values.

use fast_image_resize::{FilterType, ResizeAlg};

use super::geometry::{Align, Fit};
use super::picture::Channel::{self, Blue, Green, Luma, Red};
use crate::error::Result;
use crate::limits::MAX_PICTURE_SIDE;
use crate::setting::Setting;

const KEYS: [&str; 8] = ["channels", "layout", "fit", "shorter_side", "align", "pad", "filter", "white"];

const CHANNELS: [(&str, &[Channel]); 3] =
    [("rgb", &[Red, Green, Blue]), ("bgr", &[Blue, Green, Red]), ("grey", &[Luma])];

const FITS: [(&str, Fit); 3] = [("stretch", Fit::Stretch), ("crop", Fit::Crop), ("letterbox", Fit::Letterbox)];

const ALIGNS: [(&str, Align); 3] =
    [("centre", Align::Centre), ("centre_even", Align::CentreEven), ("top_left", Align::TopLeft)];

const FILTERS: [(&str, ResizeAlg); 4] = [
    ("bilinear", ResizeAlg::Convolution(FilterType::Bilinear)),
    ("bicubic", ResizeAlg::Convolution(FilterType::CatmullRom)),
    ("lanczos", ResizeAlg::Convolution(FilterType::Lanczos3)),
    ("bilinear_aliased", ResizeAlg::Interpolation(FilterType::Bilinear)),
];

#[derive(Clone, Debug)]
pub struct Options {
    pub channels: &'static [Channel],
    pub channels_last: bool,
    pub fit: Fit,
    /// The length that the shorter side is resized to before cropping; 0 means just large enough to cover the tensor.
    pub shorter_side: usize,
    pub align: Align,
    pad: Option<u8>,
    pub filter: ResizeAlg,
    /// The value that 255 is scaled to, before normalization.
    pub white: u8,
}

impl Options {
    pub fn new(white: u8) -> Self {
        Options {
            channels: CHANNELS[0].1,
            channels_last: false,
            fit: Fit::Stretch,
            shorter_side: 0,
            align: Align::Centre,
            pad: None,
            filter: FILTERS[0].1,
            white,
        }
    }

    /// By default, a crop is padded with torchvision's black, and a letterbox with YOLO's grey.
    pub fn pad(&self) -> u8 {
        self.pad.unwrap_or(if self.fit == Fit::Crop { 0 } else { 114 })
    }

    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let setting = Setting { key, value };
        match key {
            "channels" => self.channels = setting.one_of(&CHANNELS)?,
            "layout" => self.channels_last = setting.one_of(&[("nchw", false), ("nhwc", true)])?,
            "fit" => self.fit = setting.one_of(&FITS)?,
            "shorter_side" => self.shorter_side = setting.up_to(MAX_PICTURE_SIDE)?,
            "align" => self.align = setting.one_of(&ALIGNS)?,
            "pad" => self.pad = Some(setting.up_to(255)? as u8),
            "filter" => self.filter = setting.one_of(&FILTERS)?,
            "white" => self.white = setting.one_of(&[("1", 1), ("255", 255)])?,
            _ => return Err(setting.unknown(KEYS)),
        }
        Ok(())
    }
}
