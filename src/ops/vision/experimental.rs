//! Operators that left the standard with opset 10, and that models of that time still have.

use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::expanded("Affine", 1, |e| (e.input(0) * e.number("alpha", 1.0)? + e.number("beta", 0.0)?).done()),
    Schema::expanded("Scale", 1, |e| (e.input(0) * e.number("scale", 1.0)?).done()),
    Schema::expanded("ScaledTanh", 1, |e| scaled_around(e, "Tanh")),
    Schema::expanded("ParametricSoftplus", 1, |e| scaled_around(e, "Softplus")),
    Schema::expanded("ImageScaler", 1, image_scaler),
    Schema::expanded("Crop", 1, crop),
    Schema::expanded("DynamicSlice", 1, |e| e.body.node("Slice", &e.inputs, Attributes::default()).done())
        .role(Role::Moves)
        .inputs(3, 4)
        .alike(1),
];

fn scaled_around<'a>(e: &Expansion<'a>, function: &str) -> Result<Vec<Wire<'a>>> {
    let (alpha, beta) = (f64::from(e.need::<f32>("alpha")?), f64::from(e.need::<f32>("beta")?));
    (e.body.node(function, &[Some(e.input(0) * beta)], Attributes::default()) * alpha).done()
}

fn image_scaler<'a>(e: &Expansion<'a>) -> Result<Vec<Wire<'a>>> {
    let (images, bias) = (e.input(0), e.list::<f32>("bias")?);
    let bias = (!bias.is_empty()).then(|| e.body.list(&bias).cast(images.dtype()).along_channels_of(images));
    (images * e.number("scale", 1.0)?).plus(bias).done()
}

fn crop<'a>(e: &Expansion<'a>) -> Result<Vec<Wire<'a>>> {
    let (images, border, size) = (e.input(0), e.need::<Vec<i64>>("border")?, e.list::<i64>("scale")?);
    let valid = border.iter().chain(&size).all(|&pixels| pixels >= 0) && [0, 2].contains(&size.len());
    let (true, &[left, top, right, bottom]) = (valid, &border[..]) else {
        bail!(InvalidModel, "it cannot have the border {border:?} and the scale {size:?}")
    };
    let (start, full) = (e.body.list(&[top, left]), call!(Shape(images), start = 2));
    let size = if size.is_empty() { full - start - e.body.list(&[bottom, right]) } else { e.body.list(&size) };
    // Slice would pass over a crop that leaves the image; the reshaping does not.
    call!(Slice(images, start, start + size, [2, 3])).reshape_to(&[call!(Shape(images), end = 2), size]).done()
}
