//! Experimental operators that were removed from the standard in opset 10, but still appear in models of that time.

use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("Affine", 1, |node| {
        (node.input(0) * node.number("alpha", 1.0)? + node.number("beta", 0.0)?).done()
    }),
    Schema::decomposed("Scale", 1, |node| (node.input(0) * node.number("scale", 1.0)?).done()),
    Schema::decomposed("ScaledTanh", 1, |node| scaled_around(node, OpType::Tanh)),
    Schema::decomposed("ParametricSoftplus", 1, |node| scaled_around(node, OpType::Softplus)),
    Schema::decomposed("ImageScaler", 1, image_scaler),
    Schema::decomposed("Crop", 1, crop),
    Schema::decomposed("DynamicSlice", 1, |node| {
        node.body.node(OpType::Slice, &node.inputs, Attributes::default()).done()
    })
    .role(Role::Moves)
    .inputs(3, 4)
    .same_type_inputs(1),
];

/// Computes `alpha * function(beta * x)`.
fn scaled_around<'a>(node: &Decomposition<'a>, function: OpType) -> Result<Vec<Wire<'a>>> {
    let (alpha, beta) = (f64::from(node.required::<f32>("alpha")?), f64::from(node.required::<f32>("beta")?));
    (node.body.node(function, &[Some(node.input(0) * beta)], Attributes::default()) * alpha).done()
}

fn image_scaler<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let (images, bias) = (node.input(0), node.list::<f32>("bias")?);
    let bias = (!bias.is_empty()).then(|| node.body.list(&bias).cast(images.dtype()).along_channels_of(images));
    (images * node.number("scale", 1.0)?).plus(bias).done()
}

fn crop<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let (images, border, size) = (node.input(0), node.required::<Vec<i64>>("border")?, node.list::<i64>("scale")?);
    let valid = border.iter().chain(&size).all(|&pixels| pixels >= 0) && [0, 2].contains(&size.len());
    let (true, &[left, top, right, bottom]) = (valid, &border[..]) else {
        bail!(InvalidModel, "it cannot have the border {border:?} and the scale {size:?}")
    };
    let (start, full) = (node.body.list(&[top, left]), call!(Shape(images), start = 2));
    let size = if size.is_empty() { full - start - node.body.list(&[bottom, right]) } else { node.body.list(&size) };
    // Slice would clamp a crop that extends past the image. The Reshape turns that into an error.
    call!(Slice(images, start, start + size, [2, 3])).reshape_to(&[call!(Shape(images), end = 2), size]).done()
}
