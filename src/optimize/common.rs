//! Merging nodes that compute the same thing.

use std::collections::HashMap;

use super::rewrite::substitute;
use crate::graph::{Constant, VariableId};
use crate::infer::{Action, TypedGraph, TypedNode};
use crate::tensor::{DType, Shape};

/// How many earlier nodes of the same type and inputs a node is compared with.
const CANDIDATES: usize = 16;

/// What an input is: equal small constants are one.
#[derive(PartialEq, Eq, Hash)]
enum Operand {
    Absent,
    Variable(VariableId),
    Small(DType, Shape, Vec<u8>),
    Large(usize),
}

fn operand(graph: &TypedGraph, input: Option<VariableId>) -> Operand {
    let small = |constant: &Constant| {
        Some(Operand::Small(constant.dtype(), constant.dims().into(), constant.small()?.as_bytes().ok()?.into()))
    };
    let Some(id) = input else { return Operand::Absent };
    graph
        .fact(id)
        .constant()
        .map_or(Operand::Variable(id), |constant| small(constant).unwrap_or(Operand::Large(constant.identity())))
}

pub fn merge_common_nodes(graph: &mut TypedGraph) {
    let (mut seen, mut replaced) = (HashMap::<_, Vec<VariableId>>::new(), HashMap::new());
    for mut node in graph.take_needed_nodes() {
        substitute(node.inputs.iter_mut().flatten(), &replaced);
        let operands: Vec<_> = node.inputs.iter().map(|&input| operand(graph, input)).collect();
        let earlier = seen.entry((node.schema.domain, node.schema.name, node.outputs.len(), operands)).or_default();
        let repeatable = !node.schema.random && matches!(node.action, Action::Operator(_));
        let same = |other: &&TypedNode| repeatable && other.opset == node.opset && other.attributes == node.attributes;
        match earlier.iter().rev().take(CANDIDATES).filter_map(|&output| graph.producer(output)).find(same) {
            Some(twin) => replaced.extend(node.outputs.iter().copied().zip(twin.outputs.iter().copied())),
            None => {
                earlier.push(node.outputs[0]);
                graph.push(node);
            }
        }
    }
    substitute(graph.outputs.iter_mut(), &replaced);
}
