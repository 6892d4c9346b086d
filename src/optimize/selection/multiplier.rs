//! Gives a depthwise convolution with a channel multiplier to the depthwise kernel, by repeating its input's channels.

use crate::graph::VariableId;
use crate::infer::TypedNode;
use crate::ops::{Conv, Instance, call};
use crate::optimize::rewrite::Rewriter;
use crate::tensor::DType;

/// With more filters than this, a group fills enough of a vector by itself.
const MAX_MULTIPLIER: usize = 4;

pub fn select(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let conv = node.downcast::<Conv>().filter(|conv| conv.groups > 1)?;
    let weights = graph.fact(node.input(1)?).constant().filter(|weights| weights.dtype() == DType::F32)?;
    let &[filters, 1, ..] = weights.dims() else { return None };
    let multiplier = Some(filters / conv.groups).filter(|multiplier| (2..=MAX_MULTIPLIER).contains(multiplier))?;
    graph.dims(node.input(0)?)?.last().filter(|channels| channels.is(conv.groups as i64))?;
    let depthwise = node.with_operator(Instance::new(Conv { groups: filters, ..conv.clone() }));
    graph.build(node, |body| {
        let mut inputs = body.wires(&node.inputs);
        let channels = Vec::from_iter((0..filters).map(|filter| (filter / multiplier) as i64));
        inputs[0] = inputs[0].map(|images| call!(Gather(images, channels), axis = -1));
        body.copy(&depthwise, &inputs)[0].id
    })
}
