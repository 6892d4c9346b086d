//! Selects how constant weights are stored, and which GEMMs round their operands to bf16.

use cameo_kernels::conv::InputTransform;
use cameo_kernels::gemm::Format;

use crate::graph::{Constant, VariableId};
use crate::infer::TypedNode;
use crate::ops::{Cast, Conv, FoldedNode, Linear, Sdpa, product};
use crate::optimize::rewrite::{PassContext, Precision, Rewriter};
use crate::tensor::DType;

/// Smaller weights are likely to stay in a cache, where 16 bits gain nothing.
const MIN_HALVED: usize = 256 << 10;
/// With more rows than this the fetching of weights is hidden, and widening them only costs.
const MAX_ROWS_HALVED: i64 = 64;
/// Shorter sums gain too little from bf16 to pay for rounding their input.
const MIN_BF16_K: usize = 32;
/// Smaller groups have a faster kernel of their own.
const MIN_BF16_GROUP: usize = 16;
/// The bytes of a weight that are looked at together. The first few settle it for most models.
const FIRST_PIECE: usize = 4 << 10;
const PIECE: usize = 512 << 10;

/// With the default precision, every format gives the results of float32.
pub fn select(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    if let Some(sdpa) = node.downcast::<Sdpa>().filter(|_| graph.context.may_use_bf16_in_attention()) {
        return graph.replace_operator(node, Sdpa { bf16: true, ..*sdpa });
    }
    if let Some(linear) = node.downcast::<Linear>() {
        let format = format_of_linear(graph, node, linear)?;
        return graph.replace_operator(node, linear.with_format(format));
    }
    let weights = graph.fact(node.input(1)?).constant().filter(|weights| weights.dtype() == DType::F32)?;
    let conv = node.downcast::<Conv>()?;
    if graph.context.bf16() && conv_gains_from_bf16(conv, weights.dims()) {
        return graph.replace_operator(node, Conv { input_transform: InputTransform::Bf16, ..conv.clone() });
    }
    let is_halved = suits_f16(graph, node, conv, weights) && is_widened_f16(weights);
    graph.replace_operator(node, is_halved.then(|| Conv { f16_weights: true, winograd_tile: None, ..conv.clone() })?)
}

/// Winograd's method needs its weights transformed, in float32. It is given up where fetching those is what takes the time.
fn suits_f16(graph: &Rewriter, node: &TypedNode, conv: &Conv, weights: &Constant) -> bool {
    let pixels = graph.dims(node.outputs[0]).and_then(|dims| product(&dims[..dims.len() - 1]).fixed());
    let is_direct = conv.winograd_tile.is_none() || pixels.is_some_and(|pixels| pixels <= MAX_ROWS_HALVED);
    let has_wide_groups =
        weights.dims().get(1).is_some_and(|&inputs| inputs >= MIN_BF16_GROUP && inputs.is_multiple_of(2));
    is_direct && has_wide_groups && weights.bytes() >= MIN_HALVED
}

fn is_widened_f16(weights: &Constant) -> bool {
    let cast = FoldedNode::of(weights).filter(|node| node.downcast::<Cast>().is_some());
    cast.and_then(|cast| cast.input(0)).is_some_and(|stored| stored.dtype() == DType::F16)
}

/// `None` for the default.
fn format_of_linear(graph: &Rewriter, node: &TypedNode, linear: &Linear) -> Option<Format> {
    let rhs = graph.fact(node.input(1)?);
    let [k, n] = linear.k_and_n(rhs.fixed_dims()?[..].try_into().ok()?);
    if Format::plain(graph.context.resources.isa, k, n) == Format::Narrow {
        return Some(Format::Narrow);
    }
    let weights = rhs.constant()?;
    let rows = graph.dims(node.outputs[0]).and_then(|dims| product(&dims[..dims.len() - 1]).fixed());
    match graph.context.precision {
        _ if graph.context.bf16() && k >= MIN_BF16_K => Some(Format::Bf16Dot),
        _ if weights.bytes() < MIN_HALVED || rows.is_some_and(|rows| rows > MAX_ROWS_HALVED) => None,
        Precision::Int8 => lossless_half(weights, graph.context).or(Some(Format::Bf16)),
        _ => lossless_half(weights, graph.context),
    }
}

fn conv_gains_from_bf16(conv: &Conv, weight_dims: &[usize]) -> bool {
    let [_, group_inputs, taps @ ..] = weight_dims else { return false };
    // Winograd's method saves more than bf16 does, and would magnify its rounding.
    conv.winograd_tile.is_none()
        && group_inputs.is_multiple_of(2)
        && (*group_inputs >= MIN_BF16_GROUP || conv.groups == 1)
        && group_inputs * taps.iter().product::<usize>() >= MIN_BF16_K
}

/// The 16-bit format that holds every weight exactly, if that can be told without computing them.
fn lossless_half(weights: &Constant, context: &PassContext) -> Option<Format> {
    match (weights.dtype(), FoldedNode::of(weights)) {
        (DType::F16, _) => Some(Format::F16),
        (DType::BF16, _) => Some(Format::Bf16),
        (DType::F32, Some(node)) if node.schema.copies || node.downcast::<Cast>().is_some() => {
            let sources = 0..node.schema.data_inputs(node.inputs.len());
            common(sources.map(|input| lossless_half(node.input(input)?, context)))
        }
        (DType::F32, None) if context.may_read(weights) => scan(weights, context),
        _ => None,
    }
}

/// As [`lossless_half`], by looking at float32 weights. Those in a file are read a piece at a time.
fn scan(weights: &Constant, context: &PassContext) -> Option<Format> {
    let resources = context.resources;
    let scan_part = |part: &Constant| {
        Format::lossless_half(resources.isa, part.load(resources.budget).ok()?.dense().values().ok()?)
    };
    if weights.loaded().is_some() {
        return scan_part(weights);
    }
    let rows = *weights.dims().first()?;
    let row_bytes = (weights.bytes() / rows.max(1)).max(1);
    let [first, step] = [FIRST_PIECE, PIECE].map(|bytes| (bytes / row_bytes).max(1));
    scan_part(&weights.rows(0..rows.min(first))?)?;
    let mut formats = vec![None; rows.div_ceil(step)];
    // Whether a model fits a memory limit must not depend on how its threads interleave.
    let parallel = if resources.budget.is_limited() { resources.parallel.serial() } else { resources.parallel };
    parallel.for_each_chunk(&mut formats, 1, &|piece, format| {
        format[0] = weights.rows(piece * step..rows.min((piece + 1) * step)).as_ref().and_then(scan_part);
    });
    common(formats.into_iter())
}

fn common(mut formats: impl Iterator<Item = Option<Format>>) -> Option<Format> {
    let first = formats.next()??;
    formats.all(|format| format == Some(first)).then_some(first)
}
