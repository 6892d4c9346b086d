//! Not copying the parts of a Split that are only joined again, as in the CSP blocks of detectors.

use crate::graph::VariableId;
use crate::infer::{TypedGraph, TypedNode};
use crate::ops::{Concat, Split, resolve_axis};
use crate::optimize::rewrite::{PassContext, Rewriter, rewrite_outputs};

/// A Concat that has all the parts of a Split, in order, reads their source instead.
pub fn rejoin(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let rank = graph.fact(node.outputs[0]).rank()?;
    let axis = resolve_axis(node.downcast::<Concat>()?.axis, rank).ok()?;
    let (place, split) = node.inputs.iter().enumerate().find_map(|(place, &part)| {
        let split = graph.made_by::<Split>(part?).filter(|split| Some(split.outputs[0]) == part)?;
        let has_all = node.inputs[place..].iter().flatten().take(split.outputs.len()).eq(&split.outputs);
        (has_all && resolve_axis(split.downcast::<Split>()?.axis, rank).ok()? == axis).then_some((place, split))
    })?;
    // Otherwise the Split has sizes to check in each run.
    sizes(graph, split)?;
    let inputs = [&node.inputs[..place], &split.inputs[..1], &node.inputs[place + split.outputs.len()..]].concat();
    graph.copy(node, &inputs)
}

/// A Split with a part that nothing reads becomes a Slice for each of the others.
pub fn skip_unread(graph: &mut TypedGraph, context: &PassContext) {
    rewrite_outputs(graph, context, |graph, node| {
        let (axis, source, sizes) = (node.downcast::<Split>()?.axis, node.input(0)?, sizes(graph, node)?);
        node.outputs.iter().find(|&&part| graph.readers(part).is_none())?;
        graph.build(node, |body| {
            let mut end = 0;
            let slice = |size: i64| {
                end += size;
                body.wire(source).slice(axis, [end - size], [end]).id
            };
            sizes.into_iter().map(slice).collect()
        })
    });
}

/// The sizes of a Split's parts, if they and that of the whole are fixed.
fn sizes(graph: &Rewriter, split: &TypedNode) -> Option<Vec<i64>> {
    let whole = graph.dims(split.input(0)?)?;
    let axis = resolve_axis(split.downcast::<Split>()?.axis, whole.len()).ok()?;
    whole[axis].fixed()?;
    split.outputs.iter().map(|&part| graph.dims(part)?[axis].fixed()).collect()
}
