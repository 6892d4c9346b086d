//! Replaces any element-wise formula from one 8-bit tensor to another by a table: Sigmoid, Swish, HardSwish, GELU, or just
//! a change of scale. The table is made by folding the formula's own nodes, so the results do not change.

use super::matching::quantizes;
use crate::graph::VariableId;
use crate::infer::{Editor, TypedNode};
use crate::ops::{Int8Table, Wire};
use crate::optimize::rewrite::Rewriter;
use crate::tensor::DType;

/// The most nodes of a formula, counting each as often as it is read.
const MAX_NODES: usize = 16;

enum Formula {
    Input,
    Constant(VariableId),
    Node(Box<TypedNode>, Vec<Option<Formula>>),
}

struct Search<'a> {
    graph: &'a Rewriter<'a>,
    input: Option<VariableId>,
    nodes: usize,
}

impl Search<'_> {
    fn of_node(&mut self, node: &TypedNode) -> Option<Formula> {
        self.nodes += 1;
        let is_table = node.is::<Int8Table>();
        let is_pure = (node.schema.elementwise || is_table) && !node.schema.random && node.outputs.len() == 1;
        (is_pure && self.nodes <= MAX_NODES).then_some(())?;
        let mut operands = Vec::new();
        for (at, &input) in node.inputs.iter().enumerate() {
            operands.push(match input {
                Some(table) if is_table && at == 1 => Some(Formula::Constant(table)),
                Some(id) => Some(self.of_variable(id)?),
                None => None,
            });
        }
        Some(Formula::Node(Box::new(node.clone()), operands))
    }

    fn of_variable(&mut self, id: VariableId) -> Option<Formula> {
        let (fact, producer) = (self.graph.fact(id), self.graph.producer(id));
        if fact.constant().is_some() {
            return fact.single().map(|_| Formula::Constant(id));
        }
        if matches!(fact.dtype(), DType::U8 | DType::I8) && !producer.is_some_and(TypedNode::is::<Int8Table>) {
            return (*self.input.get_or_insert(id) == id).then_some(Formula::Input);
        }
        // An operator on integers could fail for a value that never comes.
        self.of_node(producer.filter(|node| fact.dtype() == DType::F32 || node.is::<Int8Table>())?)
    }
}

impl Formula {
    fn of<'a>(&self, body: Editor<'a>, input: Wire<'a>) -> Wire<'a> {
        match self {
            Formula::Input => input,
            Formula::Constant(id) => body.wire(*id),
            Formula::Node(node, operands) => {
                let operands = Vec::from_iter(operands.iter().map(|operand| Some(operand.as_ref()?.of(body, input))));
                body.copy(node, &operands)[0]
            }
        }
    }
}

pub fn tabulate(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    quantizes(graph, node)?;
    let mut search = Search { graph, input: None, nodes: 0 };
    let (formula, input) = (search.of_node(node)?, search.input?);
    // A constant of one element can still add dims.
    (graph.fact(input).rank()? == graph.fact(node.outputs[0]).rank()?).then_some(())?;
    let (dtype, bits): (_, [u8; 256]) = (graph.fact(input).dtype(), std::array::from_fn(|bits| bits as u8));
    graph.build(node, |body| {
        let table = formula.of(body, body.list(&bits).cast(dtype)).reshape([-1]);
        let is_identity =
            table.dtype() == dtype && table.fact().tensor().is_some_and(|table| table.stored::<u8>() == bits);
        if is_identity { input } else { body.apply(Int8Table, &[Some(body.wire(input)), Some(table)]).id }
    })
}
