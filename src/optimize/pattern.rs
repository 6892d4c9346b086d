//! Describing a few nodes, and finding them.

use crate::graph::VariableId;
use crate::infer::{TypedGraph, TypedNode};

pub enum Pattern {
    /// Any variable; the same one wherever this slot is named.
    Slot(usize),
    /// A constant of one element, with this value.
    Number(f64),
    /// The output of a node with these inputs. `Add` and `Mul` match in either order.
    Op(&'static str, &'static [Pattern]),
    /// What matches the pattern, kept in a slot.
    Kept(usize, &'static Pattern),
    OneOf(&'static [Pattern]),
}

pub type Slots = [Option<VariableId>; 4];

impl Pattern {
    /// The slots, if this describes `node`, which need not be in the graph yet.
    pub fn find(&self, graph: &TypedGraph, node: &TypedNode) -> Option<Slots> {
        self.fill(graph, *node.outputs.first()?, Some(node), Slots::default())
    }

    fn fill(
        &self,
        graph: &TypedGraph,
        id: VariableId,
        producer: Option<&TypedNode>,
        mut slots: Slots,
    ) -> Option<Slots> {
        match *self {
            Pattern::Slot(slot) => (*slots[slot].get_or_insert(id) == id).then_some(slots),
            Pattern::Number(value) => (graph.fact(id).single() == Some(value)).then_some(slots),
            Pattern::Kept(slot, pattern) => {
                pattern.fill(graph, id, producer, Pattern::Slot(slot).fill(graph, id, producer, slots)?)
            }
            Pattern::OneOf(choices) => choices.iter().find_map(|choice| choice.fill(graph, id, producer, slots)),
            Pattern::Op(op_type, operands) => {
                let node = producer.filter(|node| node.is(op_type) && node.inputs.len() == operands.len())?;
                let in_order = |inputs: &mut dyn Iterator<Item = &Option<VariableId>>| {
                    operands.iter().zip(inputs).try_fold(slots, |slots, (operand, &input)| {
                        operand.fill(graph, input?, graph.producer(input?), slots)
                    })
                };
                let commutes = matches!(op_type, "Add" | "Mul");
                in_order(&mut node.inputs.iter())
                    .or_else(|| commutes.then(|| in_order(&mut node.inputs.iter().rev()))?)
            }
        }
    }
}
