//! Selects Winograd's method, and its tile, for the convolutions that it suits.

use cameo_kernels::conv::{Winograd1d, Winograd2d};

use crate::graph::VariableId;
use crate::infer::TypedNode;
use crate::ops::{Conv, Dim, Retiled};
use crate::optimize::rewrite::Rewriter;
use crate::tensor::DType;

/// Networks halve their images as they double their channels. The product of the two, for pictures of 224. Where dims are
/// free, it only decides which tile the weights are packed for first.
const SIDE_TIMES_CHANNELS: usize = 56 * 64;

pub fn select(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let conv = node.downcast::<Conv>().filter(|conv| conv.geometry.max_stride() == 1 && conv.groups == 1)?;
    let bf16 = graph.context.bf16();
    let weights = graph.fact(node.input(1)?).constant().filter(|weights| weights.dtype() == DType::F32)?;
    let size = |dim: &Dim| dim.fixed().map(|size| size as usize);
    let (tile, retiled) = match (weights.dims(), graph.dims(node.outputs[0])?, conv.geometry.max_dilation()) {
        (&[outputs, inputs, 3, 3], [batch, height, width, _], 1) if Winograd2d::suits(inputs, outputs) => {
            let (side, sizes) = (SIDE_TIMES_CHANNELS / inputs, [batch, height, width].map(size));
            let guess = [sizes[0].unwrap_or(1), sizes[1].unwrap_or(side), sizes[2].unwrap_or(side)];
            // Weights that are packed for direct convolution stay so, and large pictures would then lose most.
            let tiles: &[usize] = if sizes[1..].contains(&None) && !bf16 { &[2, 4] } else { &[1, 2, 4] };
            let tile = Some(Winograd2d::best_tile(tiles, guess, bf16)).filter(|&tile| tile > 1)?;
            (tile, sizes.contains(&None).then(Retiled::default))
        }
        // Along one dim, bf16 saves as much.
        (&[outputs, inputs, taps], [_, len, _], dilation) if !bf16 => {
            (Winograd1d::tile_for(inputs, outputs, [taps, dilation], size(len))?, None)
        }
        _ => return None,
    };
    graph.replace_operator(node, Conv { winograd_tile: Some(tile), retiled, ..conv.clone() })
}
