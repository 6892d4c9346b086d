//! DFT and STFT, decomposed into slicing and padding around an FFT.

use crate::ops::layout::{expect, up_to};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("DFT", 17, dft).inputs(1, 3).same_type_inputs(1),
    Schema::decomposed("STFT", 17, stft).inputs(2, 4).same_type_inputs(1),
];

/// Truncates or zero-pads an axis to `length`, which is a one-element tensor.
fn pad_or_truncate<'a>(x: Wire<'a>, axis: i64, length: Wire<'a>) -> Wire<'a> {
    call!(Pad(x, x.body.concat(&[x.body.list(&[0i64]), length - x.dim(axis)], 0), None, [axis]))
}

/// Transforms along the second-to-last axis. The last axis holds the real part and, optionally, the imaginary part.
fn transform<'a>(x: Wire<'a>, length: Wire<'a>, inverse: bool, one_sided: bool) -> Result<Wire<'a>> {
    ensure!(
        x.known_dim(-1).fixed().is_none_or(|parts| matches!(parts, 1 | 2)),
        ShapeMismatch,
        "the last dim of its input must be 1 or 2"
    );
    if !(inverse && one_sided) {
        return Ok(call!(ComplexFft(pad_or_truncate(x, -2, length)), inverse = inverse, onesided = one_sided));
    }
    let (x, bins) = (pad_or_truncate(x, -1, x.body.list(&[2i64])), length / 2.0 + 1.0);
    // The other half of a real signal's spectrum is the mirrored conjugate of the given half.
    let half = pad_or_truncate(x, -2, bins);
    let mirrored =
        call!(Slice(half, (length - 1.0) / 2.0, [0], [-2], [-1])) * x.body.list(&[1.0f32, -1.0]).cast(x.dtype());
    Ok(call!(ComplexFft(x.body.concat(&[half, mirrored], -2)), inverse = true).slice(-1, [0], [1]))
}

fn dft<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let x = node.input(0);
    let inverse = node.get_or("inverse", false)?;
    let one_sided = node.get_or("onesided", false)?;
    let axis_attribute = node.get_or("axis", if node.opset < 20 { 1i64 } else { -2 })?;
    let axis = node.optional(2).unwrap_or_else(|| node.body.scalar(axis_attribute)).cast(DType::I64).reshape([1]);
    // The axis may be known only at run time, so the dims on each side of it are flattened into one.
    let dims = x.shape();
    let axis = call!(Where(call!(Less(axis, 0)), axis + call!(Size(x.shape())), axis));
    let [before, after] = [dims.slice(0, [0], axis), dims.slice(0, axis + 1.0, [-1])];
    let size = call!(Gather(dims.slice(0, [0], [-1]), axis));
    let signals =
        x.reshape_to(&[call!(ReduceProd(before)), size, call!(ReduceProd(after)), x.dim(-1)]).transpose([0, 2, 1, 3]);
    let default_length = if inverse && one_sided { (size - 1.0) * 2.0 } else { size };
    let length = node.optional(1).map_or(default_length, |length| length.cast(DType::I64).reshape([1]));
    let result = transform(signals, length, inverse, one_sided)?.transpose([0, 2, 1, 3]);
    result.reshape_to(&[before, result.dim(1), after, result.dim(3)]).done()
}

fn stft<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let (signal, window) = (node.input(0), node.optional(2));
    let signal = if signal.fact().rank() == Some(2) { signal.unsqueeze([2]) } else { signal };
    let [step, length] = [1, 3].map(|input| node.optional(input).map(|count| count.cast(DType::I64).reshape([1])));
    let length = length.or(window.map(|window| window.dim(0))).unwrap_or_else(|| signal.dim(1));
    let starts = call!(Range(
        node.body.scalar(0i64),
        (signal.dim(1) - length + 1.0).reshape([]),
        step.map(|step| step.reshape([]))
    ));
    let frames = call!(Gather(signal, starts.unsqueeze([1]) + up_to(length)), axis = 1);
    let frames = window.map_or(frames, |window| frames * expect(window, "window", &[length]).unsqueeze([1]));
    transform(frames, length, false, node.get_or("onesided", true)?)?.done()
}
