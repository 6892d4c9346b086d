//! A fusion: a pattern, and the function that replaces what it matches.

use super::context::PassContext;
use super::pattern::{Match, Pattern};
use super::rewriter::{Rewriter, rewrite};
use crate::graph::VariableId;
use crate::infer::TypedGraph;

pub struct Fusion {
    /// What users are told did not apply.
    pub name: &'static str,
    pub pattern: fn() -> Pattern,
    /// Gives what stands for the output of the pattern's root, or `None` wherever it is unsure.
    pub replace: fn(&mut Rewriter, &Match) -> Option<VariableId>,
}

/// Walks the graph once. Each node is replaced by the first fusion and match that accepts it.
pub fn fuse(graph: &mut TypedGraph, context: &PassContext, fusions: &[Fusion]) {
    let patterns: Vec<_> = fusions.iter().map(|fusion| (fusion.pattern)()).collect();
    rewrite(graph, context, |graph, node| {
        fusions.iter().zip(&patterns).find_map(|(fusion, pattern)| {
            let fused = pattern.matches(graph, node).iter().find_map(|found| (fusion.replace)(graph, found));
            if let (Some(reason), None) = (graph.reason.take(), fused) {
                context.report.borrow_mut().note_miss(fusion.name, reason, &node.origin);
            }
            fused
        })
    });
}
