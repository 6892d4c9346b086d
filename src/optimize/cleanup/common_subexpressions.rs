//! Common subexpression elimination: merging nodes that compute the same thing.

use std::collections::HashMap;

use crate::graph::VariableId;
use crate::infer::{TypedGraph, TypedNode};
use crate::optimize::rewrite::{ByVariable, PassContext, substitute};
use crate::tensor::{DType, Shape};

/// How many earlier nodes of the same type and inputs a node is compared with.
const CANDIDATES: usize = 16;

/// One variable for all constants that are equal: small ones by their bytes, and large ones by their identity.
#[derive(Default)]
struct Constants {
    by_identity: HashMap<usize, VariableId>,
    by_bytes: HashMap<(DType, Shape, Vec<u8>), VariableId>,
}

impl Constants {
    fn first_like(&mut self, graph: &TypedGraph, id: VariableId) -> VariableId {
        let Some(constant) = graph.fact(id).constant() else { return id };
        *self.by_identity.entry(constant.identity()).or_insert_with(|| {
            let Some(bytes) = constant.small().and_then(|small| small.as_bytes().ok()) else { return id };
            *self.by_bytes.entry((constant.dtype(), constant.dims().into(), bytes.into())).or_insert(id)
        })
    }
}

pub fn merge(graph: &mut TypedGraph, _: &PassContext) {
    let (mut seen, mut replaced) = (HashMap::<_, Vec<VariableId>>::new(), ByVariable::new());
    let mut constants = Constants::default();
    for mut node in graph.take_needed_nodes() {
        substitute(node.inputs.iter_mut().flatten(), &replaced);
        let operands: Vec<_> =
            node.inputs.iter().map(|input| input.map(|id| constants.first_like(graph, id))).collect();
        let earlier = seen.entry((node.schema.domain, node.schema.name, node.outputs.len(), operands)).or_default();
        let same = |other: &&TypedNode| !node.schema.random && node.has_same_operator(other);
        match earlier.iter().rev().take(CANDIDATES).filter_map(|&output| graph.producer(output)).find(same) {
            Some(twin) => node.outputs.iter().zip(&twin.outputs).for_each(|(&old, &new)| replaced.set(old, new)),
            None => {
                earlier.push(node.outputs[0]);
                graph.push(node);
            }
        }
    }
    substitute(graph.outputs.iter_mut(), &replaced);
}
