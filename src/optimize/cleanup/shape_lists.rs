//! Making a list of dims in one step, where exporters take a Shape apart and join the pieces again.

use crate::graph::VariableId;
use crate::infer::{TypedGraph, TypedNode};
use crate::ops::{Contents, Dim, DimSource, GatherDims, ShapeOf};
use crate::optimize::rewrite::{PassContext, Rewriter, Transposed, rewrite};
use crate::tensor::DType;

/// How many of the last inputs of Shape nodes are searched for a dim.
const CANDIDATES: usize = 16;

pub fn gather_dims(graph: &mut TypedGraph, context: &PassContext) {
    let mut measured = Vec::new();
    rewrite(graph, context, |graph, node| {
        if node.is::<ShapeOf>() {
            // The Shape of a Transpose is replaced too, so that nothing is transposed only to be measured.
            let source = Transposed::of(graph, node.input(0)?).map(|found| found.source);
            measured.push(source.or(node.input(0))?);
            source?;
        }
        as_gather_dims(graph, node, &measured)
    });
}

fn as_gather_dims(graph: &mut Rewriter, node: &TypedNode, measured: &[VariableId]) -> Option<VariableId> {
    let output = graph.fact(node.outputs[0]);
    let (Contents::Dims(list), DType::I64, Some(1)) = (&output.contents, output.dtype(), output.rank()) else {
        return None;
    };
    let candidates = || measured.iter().rev().take(CANDIDATES);
    let find = |dim| candidates().find_map(|&id| Some((id, graph.dims(id)?.iter().position(|own| own == dim)?)));
    let (mut inputs, mut sources) = (Vec::new(), Vec::new());
    for dim in list {
        if let Dim::Fixed(value) = dim {
            sources.push(DimSource::Constant(*value));
        } else {
            let (id, axis) = find(dim)?;
            sources.push(DimSource::Size { input: inputs.len(), axis });
            inputs.push(Some(id));
        }
    }
    inputs.first()?;
    graph.build(node, |body| body.apply(GatherDims(sources), &body.wires(&inputs)).id)
}
