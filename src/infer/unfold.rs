//! Turns constants that exceed the folding budget back into nodes, so that they are computed at run time.

use std::collections::HashMap;
use std::sync::Arc;

use super::fold::Folded;
use super::{Action, FoldingBudget, TypedGraph, TypedNode};
use crate::error::Result;
use crate::graph::{Constant, Origin, VariableId};
use crate::ops::{Context, Fact, Facts, Inferred, Instance, Operator, Role, Schema, Shapes, dims_of, output_dims};

const DENSIFY: &Schema = &Schema::private("Densify").role(Role::Contains);

impl TypedGraph {
    /// Keeps as many constants as the budget allows, in order of use, and unfolds the rest.
    pub fn unfold_over_budget(&mut self) {
        Unfolder { budget: self.folding_budget(), decisions: HashMap::new() }.unfold_graph(self);
    }
}

struct Unfolder {
    budget: FoldingBudget,
    /// Whether each constant stays folded, keyed by its identity.
    decisions: HashMap<usize, (Constant, bool)>,
}

/// Maps the identity of each unfolded constant to the variable that replaces it in one graph.
type Unfolded = HashMap<usize, VariableId>;

impl Unfolder {
    fn unfold_graph(&mut self, graph: &mut TypedGraph) {
        let mut unfolded = Unfolded::new();
        for mut node in graph.take_needed_nodes() {
            let own = node.own_inputs();
            for input in node.inputs.iter_mut().take(own).flatten() {
                *input = self.replacement(graph, *input, &node.origin, &mut unfolded);
            }
            node.subgraphs_mut().into_iter().for_each(|subgraph| self.unfold_graph(subgraph));
            graph.push(node);
        }
        for output in 0..graph.outputs.len() {
            graph.outputs[output] = self.replacement(graph, graph.outputs[output], &Arc::default(), &mut unfolded);
        }
    }

    fn keeps(&mut self, constant: &Constant) -> bool {
        let is_stored = constant.loaded().is_some() || constant.is_in_file();
        let decide = || (constant.clone(), self.budget.take(constant));
        is_stored || self.decisions.entry(constant.identity()).or_insert_with(decide).1
    }

    /// Returns `id`, unless it is a constant that exceeds the budget. In that case, adds a node that computes the
    /// constant and returns its output.
    fn replacement(
        &mut self,
        graph: &mut TypedGraph,
        id: VariableId,
        origin: &Arc<Origin>,
        unfolded: &mut Unfolded,
    ) -> VariableId {
        let Some(constant) = graph.fact(id).constant().filter(|constant| !self.keeps(constant)).cloned() else {
            return id;
        };
        if let Some(&variable) = unfolded.get(&constant.identity()) {
            return variable;
        }
        let (node, output) = match constant.loaded_by::<Folded>() {
            Some(folded) => {
                let (mut node, output) = folded.to_node(graph);
                for input in node.inputs.iter_mut().flatten() {
                    *input = self.replacement(graph, *input, &node.origin, unfolded);
                }
                (node, output)
            }
            None => (densify_node(graph, &constant, origin), 0),
        };
        let variable = node.outputs[output];
        unfolded.insert(constant.identity(), variable);
        graph.push(node);
        variable
    }
}

fn densify_node(graph: &mut TypedGraph, sparse: &Constant, origin: &Arc<Origin>) -> TypedNode {
    TypedNode {
        origin: origin.clone(),
        schema: DENSIFY,
        action: Action::Operator(Instance::new(Densify(sparse.clone()))),
        inputs: Vec::new(),
        outputs: vec![graph.add_variable(Fact::new(sparse.dtype().into(), Some(dims_of(sparse.dims()))))],
    }
}

/// Expands a sparse constant, whose values are in memory, to a dense tensor.
#[derive(PartialEq)]
struct Densify(Constant);

impl Operator for Densify {
    fn infer(&self, _inputs: &Facts) -> Inferred<Shapes> {
        output_dims(dims_of(self.0.dims()))
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        self.0.load_on(cx.parallel(), cx.budget()).map(|dense| cx.set(0, dense))
    }
}
