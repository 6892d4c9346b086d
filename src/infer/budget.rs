//! The limit on constant folding. A few bytes of model can describe an arbitrarily large computation.

use std::collections::HashSet;

use super::TypedGraph;
use super::fold::{Folded, MAX_EAGER_BYTES};
use crate::graph::Constant;
use crate::limits::{FOLDING_BYTES, FOLDING_BYTES_PER_WEIGHT_BYTE, FOLDING_WORK, FOLDING_WORK_PER_WEIGHT_BYTE};

/// The work and memory still available for computing constants.
pub struct FoldingBudget {
    /// In elements read and written.
    work: usize,
    bytes: usize,
}

impl FoldingBudget {
    /// Charges the work of loading a constant temporarily. Returns false, and charges nothing, if the budget is too
    /// small.
    pub fn take_reading(&mut self, constant: &Constant) -> bool {
        let fits = constant.work() <= self.work && constant.largest().bytes() <= self.bytes;
        if fits {
            self.work -= constant.work();
        }
        fits
    }

    /// Charges the work of loading a constant and the memory to keep it. Returns false if the budget is too small.
    pub fn take(&mut self, constant: &Constant) -> bool {
        let fits = self.take_reading(constant);
        if fits {
            self.bytes -= constant.bytes();
        }
        fits
    }
}

impl TypedGraph {
    /// A budget proportional to the size of the weights that the model stores for this graph.
    pub fn folding_budget(&self) -> FoldingBudget {
        let (mut graphs, mut constants) = (vec![self], Vec::new());
        while let Some(graph) = graphs.pop() {
            graphs.extend(graph.nodes.iter().flat_map(|node| node.subgraphs()));
            let read = graph.nodes.iter().flat_map(|node| node.inputs.iter().flatten()).chain(&graph.outputs);
            constants.extend(read.filter_map(|&id| graph.fact(id).constant()));
        }
        let (mut seen, mut stored) = (HashSet::new(), 0usize);
        while let Some(constant) = constants.pop() {
            if seen.insert(constant.identity()) {
                constants.extend(constant.loaded_by::<Folded>().into_iter().flat_map(Folded::inputs));
                stored = stored.saturating_add(stored_bytes(constant));
            }
        }
        FoldingBudget {
            work: stored.saturating_mul(FOLDING_WORK_PER_WEIGHT_BYTE).saturating_add(FOLDING_WORK),
            bytes: stored.saturating_mul(FOLDING_BYTES_PER_WEIGHT_BYTE).saturating_add(FOLDING_BYTES),
        }
    }
}

fn stored_bytes(constant: &Constant) -> usize {
    match constant.memory() {
        _ if constant.is_in_file() => constant.bytes(),
        // A small constant may be the folded result of a node, which takes only a few bytes of the model.
        ..=MAX_EAGER_BYTES => 0,
        held => held,
    }
}
