//! Choosing Winograd's method for the convolutions that it suits. Their weights are packed for one
//! method, so the choice cannot wait for a run.

use cameo_kernels::conv::Winograd;

use super::rewrite::{Rewriter, int_attribute};
use crate::graph::{Attribute, VariableId};
use crate::infer::TypedNode;
use crate::tensor::DType;

/// Networks halve their images as they double their channels. The product of the two, for pictures of 224.
const SIDE_TIMES_CHANNELS: usize = 56 * 64;

pub fn choose_winograd(graph: &mut Rewriter, node: &TypedNode, bf16: bool) -> Option<VariableId> {
    let all_ones = |name| node.attributes.get(name).is_none_or(|steps| *steps == Attribute::from([1, 1]));
    if !(node.is("ChannelsLastConv")
        && all_ones("strides")
        && all_ones("dilations")
        && int_attribute(node, "group", 1) == 1)
    {
        return None;
    }
    let weights = graph.fact(node.input(1)?).constant().filter(|weights| weights.dtype() == DType::F32)?;
    let (&[outputs, inputs, 3, 3], [batch, height, width, _]) = (weights.dims(), graph.dims(node.outputs[0])?) else {
        return None;
    };
    let side = SIDE_TIMES_CHANNELS / inputs.max(1);
    let sizes =
        [(batch, 1), (height, side), (width, side)].map(|(dim, guess)| dim.fixed().map_or(guess, |size| size as usize));
    let attributes = node
        .attributes
        .clone()
        .with("winograd_tile", Attribute::Chosen(Winograd::best_tile(inputs, outputs, sizes, bf16)?));
    graph.remake(node, node.schema.name, &node.inputs, attributes)
}
