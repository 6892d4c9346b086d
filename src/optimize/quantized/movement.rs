//! Moves data in 8 bits: Reshape, Transpose, Slice, Split, Concat, Gather, Pad, MaxPool and nearest Resize.

use cameo_kernels::conv::pooling::Pooling;

use super::matching::{add_dequantize, add_quantize, dequantized, quantize, quantizes};
use crate::graph::VariableId;
use crate::infer::{TypedGraph, TypedNode};
use crate::ops::{ChannelsLastReshape, Concat, Gather, Pad, Pool, Resize, dtype_of};
use crate::optimize::rewrite::pattern::{Match, Op};
use crate::optimize::rewrite::{Fusion, PassContext, Rewriter, rewrite_outputs};

pub const CONCAT: Fusion =
    Fusion { name: "a Concat of 8-bit tensors", pattern: || quantize(JOINED.of([])), replace: quantize_parts };

const JOINED: Op<Concat> = Op::new(0);
const PAD_VALUE: usize = 2;

/// Moves a Dequantize from the inputs of such a node to its outputs, where it meets the next Quantize.
pub fn sink_dequantize(graph: &mut TypedGraph, context: &PassContext) {
    rewrite_outputs(graph, context, |graph, node| {
        let data = data_inputs(graph, node)?;
        let parts = node.inputs[..data].iter().map(|&input| dequantized(graph, input?)).collect::<Option<Vec<_>>>()?;
        let (_, from) = *parts.first().filter(|(_, from)| parts.iter().all(|(_, other)| other == from))?;
        graph.build(node, |body| {
            let mut inputs = body.wires(&node.inputs);
            inputs.iter_mut().zip(&parts).for_each(|(input, &(values, _))| *input = Some(body.wire(values)));
            if node.is::<Pad>() {
                inputs.resize(inputs.len().max(PAD_VALUE + 1), None);
                inputs[PAD_VALUE] = Some(body.scalar(from.zero).cast(dtype_of(from)));
            }
            body.copy(node, &inputs).into_iter().map(|output| add_dequantize(output, from).id).collect()
        })
    });
}

/// How many inputs are data, if each element of the outputs is one of theirs, or 0.
fn data_inputs(graph: &Rewriter, node: &TypedNode) -> Option<usize> {
    if node.schema.copies {
        return Some(node.schema.data_inputs(node.inputs.len()));
    }
    let pads_with_zeros = || node.input(PAD_VALUE).is_none_or(|value| graph.fact(value).single() == Some(0.0));
    // A window that has only padding gives -∞, which 8 bits cannot hold.
    let is_max_pool = |pool: &Pool| pool.pooling() == Some(Pooling::Max) && pool.always_reads_input();
    let moves = node.is::<Gather>()
        || node.is::<ChannelsLastReshape>()
        || (node.is::<Pad>() && pads_with_zeros())
        || node.downcast().is_some_and(Resize::only_copies)
        || (node.downcast().is_some_and(is_max_pool) && node.outputs.len() == 1);
    moves.then_some(1)
}

/// Quantizes the parts before they are joined, so that each goes from its own scale straight to the common one.
fn quantize_parts(graph: &mut Rewriter, found: &Match) -> Option<VariableId> {
    let ((concat, _), to) = (found.get(JOINED), quantizes(graph, found.root)?);
    graph.is_read_once(concat.outputs[0]).then_some(())?;
    graph.build(found.root, |body| {
        let parts = Vec::from_iter(body.wires(&concat.inputs).into_iter().map(|part| Some(add_quantize(part?, to))));
        body.copy(concat, &parts)[0].id
    })
}
