//! Making a list of dims in one step, where exporters take a Shape apart and join the pieces again.

use super::layout::transposed;
use super::rewrite::{Rewriter, rewrite};
use crate::graph::{Attributes, VariableId};
use crate::infer::{TypedGraph, TypedNode};
use crate::ops::{Contents, Dim};
use crate::tensor::DType;

/// How many of the last variables that were asked for their dims are searched.
const CANDIDATES: usize = 16;

pub fn list_dims_at_once(graph: &mut TypedGraph) {
    let mut measured = Vec::new();
    rewrite(graph, |graph, node| {
        if node.is("Shape") {
            // Nothing is transposed only to be measured.
            let source = transposed(graph, node.input(0)?).map(|found| found.source);
            measured.push(source.or(node.input(0))?);
            source?;
        }
        list_dims(graph, node, &measured)
    });
}

fn list_dims(graph: &mut Rewriter, node: &TypedNode, measured: &[VariableId]) -> Option<VariableId> {
    let output = graph.fact(node.outputs[0]);
    let (Contents::Dims(list), DType::I64, Some(1)) = (&output.contents, output.dtype(), output.rank()) else {
        return None;
    };
    let candidates = || measured.iter().rev().take(CANDIDATES);
    let find = |dim| candidates().find_map(|&id| Some((id, graph.dims(id)?.iter().position(|own| own == dim)?)));
    let (mut tensors, mut axes, mut constants) = (Vec::new(), Vec::new(), Vec::new());
    for dim in list {
        if let Dim::Fixed(value) = dim {
            axes.push(-1);
            constants.push(*value);
        } else {
            let (id, axis) = find(dim)?;
            axes.push(axis as i64);
            tensors.push(id);
        }
    }
    graph.build(node, |body| {
        let tensors: Vec<_> = tensors.into_iter().map(|id| Some(body.wire(id))).collect();
        body.node("GatherDims", &tensors, Attributes::default().with("axes", axes).with("constants", constants)).id
    })
}
