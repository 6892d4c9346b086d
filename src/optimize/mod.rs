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
mod magnitude;
mod normalize;
mod padding;
mod pattern;
mod quantized;
mod rewrite;
mod rotary;
mod simplify;
mod sizes;
mod winograd;

use std::cell::RefCell;

use crate::error::Result;
use crate::infer::TypedGraph;
use crate::ops::Resources;
use magnitude::Inspector;
use rewrite::rewrite;

/// `bf16` allows products of rounded numbers. It fails only if it is cancelled.
pub fn optimize(graph: &mut TypedGraph, bf16: bool, resources: Resources) -> Result<()> {
    let inspector = RefCell::new(Inspector { resources, budget: graph.folding_budget() });
    run_passes(graph, bf16 && resources.isa.has_bf16(), &inspector)
}

fn run_passes(graph: &mut TypedGraph, bf16: bool, inspector: &RefCell<Inspector>) -> Result<()> {
    type Pass<'a> = &'a mut dyn FnMut(&mut TypedGraph);

    let resources = inspector.borrow().resources;
    let passes: [Pass; _] = [
        &mut |graph| rewrite(graph, simplify::simplify),
        &mut common::merge_common_nodes,
        // Before the layout changes, since these look for the last axis and for chains of plain nodes.
        &mut |graph| rewrite(graph, gates::fuse_gates),
        &mut |graph| rewrite(graph, normalize::fuse_normalization),
        &mut layout::sink_transpositions,
        &mut |graph| rewrite(graph, rotary::fuse_rotary),
        &mut |graph| rewrite(graph, attention::fuse_attention),
        &mut |graph| rewrite(graph, simplify::simplify),
        &mut layout::sink_transpositions,
        &mut sizes::list_dims_at_once,
        &mut common::merge_common_nodes,
        &mut |graph| rewrite(graph, hoist::hoist_selections),
        &mut |graph| rewrite(graph, padding::fuse_padding),
        &mut |graph| rewrite(graph, normalize::fuse_affine),
        &mut |graph| rewrite(graph, dequantized::multiply_codes),
        &mut |graph| rewrite(graph, quantized::fuse_dequantization),
        &mut |graph| rewrite(graph, |graph, node| epilogue::fuse_epilogue(graph, node, &mut inspector.borrow_mut())),
        &mut |graph| rewrite(graph, |graph, node| winograd::choose_winograd(graph, node, bf16)),
        &mut |graph| {
            rewrite(graph, |graph, node| formats::choose_format(graph, node, bf16, &mut inspector.borrow_mut()))
        },
        &mut |graph| rewrite(graph, chain::activate_while_padding),
        &mut |graph| rewrite(graph, chain::chain_windows),
        &mut |graph| rewrite(graph, formulas::fuse_formulas),
    ];
    for pass in passes {
        resources.check_cancellation()?;
        pass(graph);
    }
    for mut node in graph.take_needed_nodes() {
        node.subgraphs_mut().into_iter().try_for_each(|subgraph| run_passes(subgraph, bf16, inspector))?;
        graph.push(node);
    }
    Ok(())
}

#[cfg(test)]
mod tests;
