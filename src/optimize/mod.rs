//! The graph optimizer. Its passes only make a model faster: none is needed for a right result.

mod cleanup;
mod fusion;
mod layout;
pub mod paging;
mod quantized;
mod rewrite;
mod selection;
#[cfg(test)]
mod tests;
mod unpadding;

pub use rewrite::{Int8Layer, MissedFusion, PassContext, Precision, Report};

use cleanup::{common_subexpressions, hoist, projections, shape_lists, simplify, splits};
use fusion::{
    activation, attention, conv_chain, elementwise, epilogue, normalization, padding, prologue, rotary, transposes,
};
use quantized::{movement, pool, qdq, requantize, scale, table, unsigned};
use rewrite::{Fusion, fuse, rewrite};
use selection::{int8, multiplier, nbits, weight_format, winograd};

use crate::error::Result;
use crate::graph::VariableId;
use crate::infer::{TypedGraph, TypedNode};
use crate::ops::Resources;

enum Pass {
    /// One walk, in which each node is offered to these fusions in turn.
    Fuse(&'static [Fusion]),
    /// One walk, in which each node of one output may be replaced.
    Rewrite(fn(&mut rewrite::Rewriter, &TypedNode) -> Option<VariableId>),
    Whole(fn(&mut TypedGraph, &PassContext)),
}

const PASSES: &[Pass] = &[
    Pass::Rewrite(simplify::simplify),
    Pass::Rewrite(nbits::select),
    Pass::Whole(common_subexpressions::merge),
    Pass::Rewrite(projections::unflatten),
    Pass::Whole(projections::split),
    Pass::Rewrite(splits::rejoin),
    // Before the layout changes, since these look for the last axis and for chains of plain nodes.
    Pass::Fuse(&[activation::GELU, activation::SWISH]),
    Pass::Fuse(&[normalization::LAYER_NORM]),
    Pass::Whole(layout::sink_transposes),
    Pass::Fuse(&[rotary::ROTARY]),
    Pass::Fuse(&[attention::ATTENTION]),
    Pass::Rewrite(simplify::simplify),
    Pass::Whole(layout::sink_transposes),
    Pass::Rewrite(attention::absorb_transposes),
    Pass::Whole(splits::skip_unread),
    Pass::Whole(shape_lists::gather_dims),
    Pass::Rewrite(unsigned::read_unsigned),
    Pass::Whole(common_subexpressions::merge),
    Pass::Rewrite(hoist::hoist_selection),
    Pass::Fuse(&[padding::PAD_INTO_CONV]),
    Pass::Fuse(&[normalization::SCALE, normalization::BIAS]),
    Pass::Whole(movement::sink_dequantize),
    Pass::Fuse(&[movement::CONCAT]),
    Pass::Rewrite(table::tabulate),
    Pass::Fuse(&[qdq::QDQ, qdq::ACTIVATIONS, pool::AVERAGE, pool::MEAN]),
    Pass::Fuse(&[scale::SCALE]),
    Pass::Fuse(&[epilogue::SCALE, epilogue::ADD, epilogue::ACTIVATION]),
    Pass::Fuse(&[requantize::QUANTIZE, pool::QUANTIZE]),
    Pass::Fuse(&[requantize::ADD]),
    Pass::Whole(int8::select),
    Pass::Whole(common_subexpressions::merge),
    Pass::Rewrite(multiplier::select),
    Pass::Rewrite(winograd::select),
    Pass::Rewrite(weight_format::select),
    Pass::Fuse(&[conv_chain::INPUT_ACTIVATION]),
    Pass::Fuse(&[conv_chain::CHAIN]),
    Pass::Rewrite(elementwise::fuse),
    Pass::Rewrite(prologue::fuse),
    Pass::Rewrite(quantized::elementwise::fuse),
    Pass::Rewrite(transposes::as_view),
    Pass::Rewrite(transposes::into_chain),
];

/// Those of [`PASSES`] that [`paging`] and [`unpadding`] need before them.
const ATTENTION_PASSES: &[Pass] = &[
    Pass::Rewrite(simplify::simplify),
    Pass::Whole(common_subexpressions::merge),
    Pass::Fuse(&[activation::GELU, activation::SWISH]),
    Pass::Fuse(&[normalization::LAYER_NORM]),
    Pass::Whole(layout::sink_transposes),
    Pass::Fuse(&[rotary::ROTARY]),
    Pass::Fuse(&[attention::ATTENTION]),
    Pass::Rewrite(simplify::simplify),
];

/// What else [`unpadding`] needs.
const UNPADDING_PASSES: &[Pass] = &[
    Pass::Whole(layout::sink_transposes),
    Pass::Rewrite(attention::absorb_transposes),
    Pass::Rewrite(unpadding::reroute_shape),
    Pass::Whole(common_subexpressions::merge),
    Pass::Rewrite(hoist::hoist_selection),
];

/// It fails only if it is cancelled.
pub fn fuse_attention(graph: &mut TypedGraph, context: &PassContext) -> Result<()> {
    run_passes(graph, context, ATTENTION_PASSES)
}

/// It fails only if it is cancelled.
pub fn optimize(graph: &mut TypedGraph, precision: Precision, resources: Resources) -> Result<Report> {
    let context = PassContext::new(resources, precision, graph.folding_budget());
    if let Some(mut trial) = unpadding::may_have_padding(graph).then(|| unpadding::with_common_dims(graph)).flatten() {
        run_passes(&mut trial, &context, ATTENTION_PASSES)
            .and_then(|()| run_passes(&mut trial, &context, UNPADDING_PASSES))?;
        if let Some(unpadded) = unpadding::unpadded(&trial, &context) {
            *graph = unpadded;
        }
        // The passes will find them again.
        context.report.borrow_mut().missed.clear();
    }
    run_passes(graph, &context, PASSES).map(|()| context.report.into_inner())
}

fn run_passes(graph: &mut TypedGraph, context: &PassContext, passes: &[Pass]) -> Result<()> {
    for pass in passes {
        context.resources.check_cancellation()?;
        match pass {
            Pass::Fuse(fusions) => fuse(graph, context, fusions),
            Pass::Rewrite(replace) => rewrite(graph, context, replace),
            Pass::Whole(run) => run(graph, context),
        }
    }
    for mut node in graph.take_needed_nodes() {
        node.subgraphs_mut().into_iter().try_for_each(|subgraph| run_passes(subgraph, context, passes))?;
        graph.push(node);
    }
    Ok(())
}
