//! Sorts nodes topologically, which not every exporter does.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::error::{Result, bail};
use crate::graph::Graph;

/// Keeps the file's order wherever the dependencies allow. Fails on a cycle.
pub fn sort_nodes(graph: &mut Graph) -> Result<()> {
    let mut producers = vec![None; graph.variables.len()];
    for (index, node) in graph.nodes.iter().enumerate() {
        node.outputs.iter().for_each(|output| producers[output.0] = Some(index));
    }
    let sources = |index: usize| graph.nodes[index].reads().filter_map(|input| producers[input.0]);
    let count = graph.nodes.len();
    if (0..count).all(|index| sources(index).all(|source| source < index)) {
        return Ok(());
    }

    let mut consumers = vec![Vec::new(); count];
    (0..count).for_each(|index| sources(index).for_each(|source| consumers[source].push(index)));
    let mut pending_inputs: Vec<usize> = (0..count).map(|index| sources(index).count()).collect();
    let mut ready: BinaryHeap<_> = (0..count).filter(|&index| pending_inputs[index] == 0).map(Reverse).collect();
    let mut order = Vec::with_capacity(count);
    while let Some(Reverse(index)) = ready.pop() {
        order.push(index);
        for &consumer in &consumers[index] {
            pending_inputs[consumer] -= 1;
            if pending_inputs[consumer] == 0 {
                ready.push(Reverse(consumer));
            }
        }
    }
    if let Some(mut stuck) = pending_inputs.iter().position(|&sources| sources > 0) {
        // Walking back from any unsorted node leads onto the cycle itself.
        let mut seen = vec![false; count];
        while !std::mem::replace(&mut seen[stuck], true) {
            stuck = sources(stuck).find(|&source| pending_inputs[source] > 0).unwrap_or(stuck);
        }
        bail!(InvalidModel, "the graph has a cycle through {}", graph.nodes[stuck].origin);
    }
    let mut nodes: Vec<_> = std::mem::take(&mut graph.nodes).into_iter().map(Some).collect();
    graph.nodes = order.into_iter().filter_map(|index| nodes[index].take()).collect();
    Ok(())
}
