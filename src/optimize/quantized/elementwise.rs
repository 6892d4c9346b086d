//! Fuses Dequantize, a chain of element-wise steps, and Quantize: quantized Add and Mul, with any broadcasting.

use std::array::from_fn;

use super::matching::{dequantized, quantizes};
use crate::graph::VariableId;
use crate::infer::TypedNode;
use crate::ops::QuantizedElementwise;
use crate::optimize::fusion::elementwise::Chain;
use crate::optimize::rewrite::Rewriter;

pub fn fuse(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let (to, floats) = (quantizes(graph, node)?, node.input(0).filter(|&floats| graph.is_read_once(floats))?);
    let Chain { mut inputs, steps } = Chain::of(graph, graph.producer(floats)?)?;
    let sources: [_; QuantizedElementwise::MAX_INPUTS] = from_fn(|input| dequantized(graph, (*inputs.get(input)?)?));
    (inputs.len() <= sources.len()).then_some(())?;
    for (input, source) in inputs.iter_mut().zip(sources) {
        *input = source.map(|(values, _)| values).or(*input);
    }
    let operator = QuantizedElementwise { steps, from: sources.map(|source| source.map(|(_, from)| from)), to };
    graph.build(node, |body| body.apply(operator, &body.wires(&inputs)).id)
}
