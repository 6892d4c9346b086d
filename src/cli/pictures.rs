//! Converts pictures to input tensors, using the input's declared type and shape and `--picture-option`.

use crate::{DType, Error, PixelConverter, PixelMapping, Port, Reason, Tensor};

use super::Result;
use super::photo::Photo;
use super::setting::Setting;

#[derive(clap::Args, Default)]
pub struct Pictures {
    /// How pictures become tensors; may be repeated: size=WIDTHxHEIGHT, fit=stretch|crop|letterbox, shorter_side=N,
    /// align=centre|centre_even|top_left, pad=LEVEL, filter=bilinear|bicubic|lanczos|bilinear_aliased,
    /// channels=rgb|bgr|grey, layout=nchw|nhwc, white=1|255, mean=A,B,C and deviation=A,B,C
    #[arg(long = "picture-option", value_name = "KEY=VALUE")]
    settings: Vec<Setting>,
}

/// Appends the tool's own keys to the library's list of known options.
fn with_our_keys(error: Error) -> String {
    let ours = if error.reason() == Reason::UnknownOption { r#", "size", "mean", "deviation""# } else { "" };
    format!("{error}{ours}")
}

impl Pictures {
    fn get(&self, key: &str) -> Option<&str> {
        self.settings.iter().rev().find(|setting| setting.key == key).map(|setting| &*setting.value)
    }

    fn size(&self) -> Result<Option<(usize, usize)>> {
        let Some(text) = self.get("size") else { return Ok(None) };
        let size = text.split_once('x').and_then(|(width, height)| width.parse().ok().zip(height.parse().ok()));
        Ok(Some(size.ok_or_else(|| format!("the size must be WIDTHxHEIGHT, not {text:?}"))?))
    }

    fn numbers(&self, key: &str, default: f32) -> Result<Vec<f32>> {
        let Some(text) = self.get(key) else { return Ok(vec![default]) };
        let numbers: Option<_> = text.split(',').map(|number| number.trim().parse().ok()).collect();
        Ok(numbers.ok_or_else(|| format!("the {key} must be numbers with commas between, not {text:?}"))?)
    }

    fn normalize(&self, converter: &mut PixelConverter) -> Result<()> {
        let lists = [self.numbers("mean", 0.0)?, self.numbers("deviation", 1.0)?];
        let count = lists[0].len().max(lists[1].len());
        let [means, deviations] = lists.map(|list| if list.len() == 1 { list.repeat(count) } else { list });
        Ok(converter.set_normalization(&means, &deviations).map(drop)?)
    }

    /// Whether channels come last, and the channels, height and width; `None` if the port is not for pictures.
    fn layout(&self, port: &Port) -> Option<(bool, [Option<usize>; 3])> {
        let &([_, first, middle, last] | [first, middle, last]) = port.dims.as_deref().unwrap_or(&[None; 4]) else {
            return None;
        };
        let could_be_channels = |dim| matches!(dim, Some(1 | 3));
        let channels_last = match self.get("layout") {
            Some(layout) => layout == "nhwc",
            None => could_be_channels(last) && !could_be_channels(first),
        };
        let sizes = if channels_last { [last, first, middle] } else { [first, middle, last] };
        (sizes[0].is_none() || could_be_channels(sizes[0])).then_some((channels_last, sizes))
    }

    pub fn suits(&self, port: &Port) -> bool {
        self.layout(port).is_some()
    }

    /// The port decides the tensor's type, layout, channels and size. A dynamic height or width is taken from the
    /// picture.
    pub fn convert(&self, photo: &Photo, port: &Port) -> Result<(Tensor, PixelMapping)> {
        let (channels_last, [channels, height, width]) =
            self.layout(port).ok_or_else(|| format!("it is a picture, but {:?} is {port}", port.name))?;
        let (width, height) = self.size()?.unwrap_or((width.unwrap_or(photo.width), height.unwrap_or(photo.height)));

        let mut converter = PixelConverter::new(port.ty.map_or(DType::F32, |ty| ty.dtype), width, height)?;
        converter.set_option("layout", if channels_last { "nhwc" } else { "nchw" })?;
        converter.set_option("channels", if channels == Some(1) { "grey" } else { "rgb" })?;
        for Setting { key, value } in &self.settings {
            match &**key {
                "size" => {}
                "mean" | "deviation" => self.normalize(&mut converter)?,
                _ => _ = converter.set_option(key, value).map_err(with_our_keys)?,
            }
        }
        let batch = converter.convert(photo.picture()?)?;
        let has_batch = port.dims.as_ref().is_none_or(|dims| dims.len() == 4);
        Ok((batch.reshaped(&batch.dims()[usize::from(!has_batch)..]), converter.mapping(photo.width, photo.height)?))
    }
}
