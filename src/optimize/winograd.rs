//! Choosing Winograd's method for the convolutions that it suits. Their weights are packed for one
//! method, so the choice cannot wait for a run.

use cameo_kernels::conv::{Winograd, WinogradLine};

use super::rewrite::{Rewriter, int_attribute};
use crate::graph::{Attribute, VariableId};
use crate::infer::TypedNode;
use crate::ops::Dim;
use crate::tensor::DType;

/// Networks halve their images as they double their channels. The product of the two, for pictures of 224.
const SIDE_TIMES_CHANNELS: usize = 56 * 64;

pub fn choose_winograd(graph: &mut Rewriter, node: &TypedNode, bf16: bool) -> Option<VariableId> {
    let steps = |name| match node.attributes.get(name) {
        Some(Attribute::Ints(steps)) => steps.iter().max().and_then(|&step| usize::try_from(step).ok()),
        _ => Some(1),
    };
    if !(node.is("ChannelsLastConv") && steps("strides")? == 1 && int_attribute(node, "group", 1) == 1) {
        return None;
    }
    let weights = graph.fact(node.input(1)?).constant().filter(|weights| weights.dtype() == DType::F32)?;
    let size = |dim: &Dim| dim.fixed().map(|size| size as usize);
    let tile = match (weights.dims(), graph.dims(node.outputs[0])?, steps("dilations")?) {
        (&[outputs, inputs, 3, 3], [batch, height, width, _], 1) => {
            let side = SIDE_TIMES_CHANNELS / inputs.max(1);
            let sizes = [(batch, 1), (height, side), (width, side)].map(|(dim, guess)| size(dim).unwrap_or(guess));
            Winograd::best_tile(inputs, outputs, sizes, bf16)
        }
        // Along one dim, bf16 saves as much.
        (&[outputs, inputs, taps], [_, len, _], dilation) if !bf16 => {
            WinogradLine::tile_for(inputs, outputs, [taps, dilation], size(len))
        }
        _ => None,
    };
    let attributes = node.attributes.clone().with("winograd_tile", Attribute::Chosen(tile?));
    graph.remake(node, node.schema.name, &node.inputs, attributes)
}
