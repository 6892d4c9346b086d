//! Graph-to-graph passes, a file each. None is needed for a right result.

mod attention;
mod common;
mod epilogue;
mod formulas;
mod gates;
mod hoist;
mod layout;
mod normalize;
mod pattern;
mod quantized;
mod rewrite;
mod rotary;
mod simplify;
mod sizes;
mod winograd;

use crate::infer::TypedGraph;
use rewrite::rewrite;

pub fn optimize(graph: &mut TypedGraph) {
    rewrite(graph, simplify::simplify);
    common::merge_common_nodes(graph);
    // Before the layout changes, since these look for the last axis and for chains of plain nodes.
    rewrite(graph, gates::fuse_gates);
    rewrite(graph, normalize::fuse_normalization);
    layout::sink_transpositions(graph);
    rewrite(graph, rotary::fuse_rotary);
    rewrite(graph, attention::fuse_attention);
    layout::sink_transpositions(graph);
    sizes::list_dims_at_once(graph);
    common::merge_common_nodes(graph);
    rewrite(graph, hoist::hoist_selections);
    rewrite(graph, normalize::fuse_affine);
    rewrite(graph, quantized::fuse_dequantization);
    rewrite(graph, epilogue::fuse_epilogue);
    rewrite(graph, winograd::choose_winograd);
    rewrite(graph, formulas::fuse_formulas);
    for mut node in graph.take_needed_nodes() {
        node.subgraphs_mut().into_iter().for_each(optimize);
        graph.push(node);
    }
}

#[cfg(test)]
mod tests;
