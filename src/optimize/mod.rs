//! Graph-to-graph passes, a file each. None is needed for a right result.

mod attention;
mod chain;
mod common;
mod dequantized;
mod epilogue;
mod formats;
mod formulas;
mod gates;
mod hoist;
mod layout;
mod normalize;
mod padding;
mod pattern;
mod quantized;
mod rewrite;
mod rotary;
mod simplify;
mod sizes;
mod winograd;

use crate::infer::TypedGraph;
use crate::ops::Resources;
use rewrite::rewrite;

/// `bf16` allows products of rounded numbers.
pub fn optimize(graph: &mut TypedGraph, bf16: bool, resources: Resources) {
    let bf16 = bf16 && resources.isa.has_bf16();
    rewrite(graph, simplify::simplify);
    common::merge_common_nodes(graph);
    // Before the layout changes, since these look for the last axis and for chains of plain nodes.
    rewrite(graph, gates::fuse_gates);
    rewrite(graph, normalize::fuse_normalization);
    layout::sink_transpositions(graph);
    rewrite(graph, rotary::fuse_rotary);
    rewrite(graph, attention::fuse_attention);
    rewrite(graph, simplify::simplify);
    layout::sink_transpositions(graph);
    sizes::list_dims_at_once(graph);
    common::merge_common_nodes(graph);
    rewrite(graph, hoist::hoist_selections);
    rewrite(graph, padding::fuse_padding);
    rewrite(graph, normalize::fuse_affine);
    rewrite(graph, dequantized::multiply_codes);
    rewrite(graph, quantized::fuse_dequantization);
    rewrite(graph, epilogue::fuse_epilogue);
    rewrite(graph, |graph, node| winograd::choose_winograd(graph, node, bf16));
    rewrite(graph, |graph, node| formats::choose_format(graph, node, bf16, resources));
    rewrite(graph, chain::activate_while_padding);
    rewrite(graph, chain::chain_windows);
    rewrite(graph, formulas::fuse_formulas);
    for mut node in graph.take_needed_nodes() {
        node.subgraphs_mut().into_iter().for_each(|subgraph| optimize(subgraph, bf16, resources));
        graph.push(node);
    }
}

#[cfg(test)]
mod tests;
