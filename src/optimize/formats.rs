//! Choosing how constant weights are stored, and whether the factors of a product are rounded.

use cameo_kernels::gemm::Format;

use super::magnitude::Inspector;
use super::rewrite::{Rewriter, int_attribute};
use crate::graph::{Attribute, Constant, VariableId};
use crate::infer::TypedNode;
use crate::ops::product;
use crate::tensor::DType;

/// Smaller weights are likely to stay in a cache, where 16 bits gain nothing.
const MIN_HALVED: usize = 256 << 10;
/// With more rows than this the fetching of weights is hidden, and widening them only costs.
const MAX_ROWS_HALVED: i64 = 64;
/// Shorter sums gain too little from bf16 to pay for rounding their input.
const MIN_BF16_DEPTH: usize = 32;
/// Smaller groups have a faster kernel of their own.
const MIN_BF16_GROUP: usize = 16;
/// The bytes of a weight that are looked at together. The first few settle it for most models.
const FIRST_PIECE: usize = 4 << 10;
const PIECE: usize = 512 << 10;

/// `bf16` allows products of rounded numbers. Every other format gives the results of `f32`.
pub fn choose_format(
    graph: &mut Rewriter,
    node: &TypedNode,
    bf16: bool,
    inspector: &mut Inspector,
) -> Option<VariableId> {
    let format =
        if node.is("Sdpa") { bf16.then_some(Format::Bf16Products) } else { of_weights(graph, node, bf16, inspector) };
    graph.remake(
        node,
        node.schema.name,
        &node.inputs,
        node.attributes.clone().with("format", Attribute::Format(format?)),
    )
}

fn of_weights(graph: &Rewriter, node: &TypedNode, bf16: bool, inspector: &mut Inspector) -> Option<Format> {
    let weights =
        node.input(1).and_then(|id| graph.fact(id).constant()).filter(|weights| weights.dtype() == DType::F32)?;
    let rounds = |depth: usize| bf16 && depth >= MIN_BF16_DEPTH;
    let format = match (node.schema.name, weights.dims()) {
        ("Linear", &[height, width]) => {
            let (depth, columns) =
                if int_attribute(node, "transposed", 0) == 0 { (height, width) } else { (width, height) };
            let rows = graph.dims(node.outputs[0]).and_then(|dims| product(&dims[..dims.len() - 1]).fixed());
            match Format::plain(inspector.resources.isa, depth, columns) {
                Format::Narrow => Format::Narrow,
                _ if rounds(depth) => Format::Bf16Products,
                _ if weights.bytes() < MIN_HALVED || rows.is_some_and(|rows| rows > MAX_ROWS_HALVED) => return None,
                _ => lossless_half(weights, inspector)?,
            }
        }
        // Winograd's method saves more than bf16 does, and would magnify its rounding.
        ("ChannelsLastConv", [_, inputs, taps @ ..]) if node.attributes.get("winograd_tile").is_none() => (inputs
            .is_multiple_of(2)
            && (*inputs >= MIN_BF16_GROUP || int_attribute(node, "group", 1) == 1)
            && rounds(inputs * taps.iter().product::<usize>()))
        .then_some(Format::Bf16Products)?,
        _ => return None,
    };
    Some(format)
}

/// The format of 16 bits that holds every weight exactly, if that can be told without computing them.
fn lossless_half(weights: &Constant, inspector: &mut Inspector) -> Option<Format> {
    let resources = inspector.resources;
    match (weights.dtype(), weights.recipe()) {
        (DType::F16, _) => Some(Format::F16),
        (DType::BF16, _) => Some(Format::Bf16),
        (DType::F32, Some(recipe)) => {
            let sources = match recipe.op_type {
                "Concat" => recipe.inputs,
                "Cast" | "Transpose" | "Reshape" | "Squeeze" | "Unsqueeze" | "Slice" | "Split" => &recipe.inputs[..1],
                _ => return None,
            };
            common(sources.iter().map(|source| lossless_half(source.as_ref()?, inspector)))
        }
        (DType::F32, None) if inspector.budget.take_reading(weights) => {
            let scan = |part: &Constant| {
                Format::lossless_half(resources.isa, part.load(resources.budget).ok()?.dense().values().ok()?)
            };
            if weights.loaded().is_some() {
                return scan(weights);
            }
            let rows = *weights.dims().first()?;
            let [first, step] =
                [FIRST_PIECE, PIECE].map(|bytes| (bytes / (weights.bytes() / rows.max(1)).max(1)).max(1));
            scan(&weights.rows(0..rows.min(first))?)?;
            let mut formats = vec![None; rows.div_ceil(step)];
            // Whether a model fits a limit must not depend on how its threads meet.
            let parallel = if resources.budget.is_limited() { resources.parallel.serial() } else { resources.parallel };
            parallel.for_each_chunk(&mut formats, 1, &|piece, format| {
                format[0] = weights.rows(piece * step..rows.min((piece + 1) * step)).as_ref().and_then(scan);
            });
            common(formats.into_iter())
        }
        _ => None,
    }
}

fn common(mut formats: impl Iterator<Item = Option<Format>>) -> Option<Format> {
    let first = formats.next()??;
    formats.all(|format| format == Some(first)).then_some(first)
}
