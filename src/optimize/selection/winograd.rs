//! Selects Winograd's method, and its tile, for the convolutions that it suits.

use cameo_kernels::conv::{Winograd1d, Winograd2d};

use crate::graph::VariableId;
use crate::infer::TypedNode;
use crate::ops::{Conv, Dim};
use crate::optimize::rewrite::Rewriter;
use crate::tensor::DType;

/// Networks halve their images as they double their channels. The product of the two, for pictures of 224.
const SIDE_TIMES_CHANNELS: usize = 56 * 64;

pub fn select(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let conv = node.downcast::<Conv>().filter(|conv| conv.geometry.max_stride() == 1 && conv.groups == 1)?;
    let bf16 = graph.context.bf16();
    let weights = graph.fact(node.input(1)?).constant().filter(|weights| weights.dtype() == DType::F32)?;
    let size = |dim: &Dim| dim.fixed().map(|size| size as usize);
    let tile = match (weights.dims(), graph.dims(node.outputs[0])?, conv.geometry.max_dilation()) {
        (&[outputs, inputs, 3, 3], [batch, height, width, _], 1) => {
            let side = SIDE_TIMES_CHANNELS / inputs.max(1);
            let sizes = [(batch, 1), (height, side), (width, side)].map(|(dim, guess)| size(dim).unwrap_or(guess));
            Winograd2d::best_tile(inputs, outputs, sizes, bf16)
        }
        // Along one dim, bf16 saves as much.
        (&[outputs, inputs, taps], [_, len, _], dilation) if !bf16 => {
            Winograd1d::tile_for(inputs, outputs, [taps, dilation], size(len))
        }
        _ => None,
    };
    graph.replace_operator(node, Conv { winograd_tile: Some(tile?), ..conv.clone() })
}
