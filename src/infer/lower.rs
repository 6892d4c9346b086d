//! From a model's graph to a typed one.

use std::cell::Cell;
use std::collections::BTreeMap;

use super::TypedGraph;
use super::add::Request;
use crate::error::{Result, ensure, error};
use crate::graph::{Graph, Node, VariableId, domain_name};
use crate::limits::MOST_NODES;
use crate::ops::{CUSTOM, CustomOperators, Fact, Recipe, custom_operator, registry};
use crate::stack::deeper;

pub struct Lowered {
    pub graph: TypedGraph,
    /// What each variable of the model became; `None` if no output needs it.
    pub variables: Vec<Option<VariableId>>,
}

/// The part of `graph` that computes `outputs` from `inputs`. Any other variable that it needs
/// must have an initializer.
pub fn lower(
    graph: &Graph,
    inputs: Vec<(VariableId, Fact)>,
    outputs: &[VariableId],
    custom: &CustomOperators,
) -> Result<Lowered> {
    let missing = missing_operators(graph, outputs, custom);
    ensure!(
        missing.is_empty(),
        Unsupported,
        "the model needs operators that Cameo does not have: {}",
        missing.join("; ")
    );
    let (mut typed, mut variables) = (TypedGraph::default(), vec![None; graph.variables.len()]);
    for (id, fact) in inputs {
        variables[id.0] = Some(typed.add_input(fact.settled()?));
    }
    typed.outputs = Lowering { custom, nodes: Cell::new(0) }.nodes(&mut typed, graph, &mut variables, outputs)?;
    Ok(Lowered { graph: typed, variables })
}

/// Describes each operator behind `outputs` that the registry lacks.
fn missing_operators(graph: &Graph, outputs: &[VariableId], custom: &CustomOperators) -> Vec<String> {
    let mut missing = BTreeMap::new();
    graph.visit_nodes(outputs, &mut |node| {
        if registry::find(&node.domain, &node.op_type, node.opset).is_none() && custom.find(node).is_none() {
            missing.entry((&node.domain, &node.op_type, node.opset)).or_insert(&node.origin.name);
        }
    });
    let describe = |((domain, op_type, opset), name): ((&String, &String, i64), &String)| {
        let newest = registry::newest_opset(domain).filter(|&newest| newest < opset);
        let note = newest.map_or(String::new(), |newest| format!(", past the newest known, {newest}"));
        format!("{op_type} (domain {}, opset {opset}{note}, node {name:?})", domain_name(domain))
    };
    missing.into_iter().map(describe).collect()
}

pub(super) struct Lowering<'a> {
    custom: &'a CustomOperators,
    /// A loop's body may be lowered several times, and so each loop within it.
    nodes: Cell<usize>,
}

impl Lowering<'_> {
    /// Adds the nodes of `graph` to `typed`, and gives what its `outputs` became.
    fn nodes(
        &self,
        typed: &mut TypedGraph,
        graph: &Graph,
        variables: &mut [Option<VariableId>],
        outputs: &[VariableId],
    ) -> Result<Vec<VariableId>> {
        let define_constant = |typed: &mut TypedGraph, variables: &mut [Option<VariableId>], id: VariableId| {
            variables[id.0] =
                variables[id.0].or_else(|| Some(typed.add_constant(graph.variables[id.0].constant.clone()?)));
        };
        for node in graph.nodes_behind(outputs) {
            self.nodes.set(self.nodes.get() + 1);
            ensure!(
                self.nodes.get() <= MOST_NODES,
                LimitExceeded,
                "preparing the model takes more than {MOST_NODES} nodes"
            );
            node.reads().for_each(|id| define_constant(typed, variables, id));
            let results = self.node(typed, graph, node, variables).map_err(|error| error.within(&node.origin))?;
            node.outputs.iter().zip(results).for_each(|(output, result)| variables[output.0] = Some(result));
        }
        outputs.iter().for_each(|&id| define_constant(typed, variables, id));
        outputs
            .iter()
            .map(|&id| {
                variables[id.0].ok_or_else(|| error!(InvalidModel, "the output {:?} has no value", graph.name(id)))
            })
            .collect()
    }

    fn node(
        &self,
        typed: &mut TypedGraph,
        graph: &Graph,
        node: &Node,
        variables: &[Option<VariableId>],
    ) -> Result<Vec<VariableId>> {
        let rule = self.custom.find(node);
        let schema = rule.map(|_| CUSTOM).or_else(|| registry::find(&node.domain, &node.op_type, node.opset));
        let request = Request {
            origin: node.origin.clone(),
            schema: schema.expect("missing operators were reported"),
            opset: node.opset,
            attributes: node.attributes.clone(),
            inputs: node.inputs.iter().map(|input| variables[input.as_ref()?.0]).collect(),
            outputs: node.outputs.len(),
        };
        if let Some(rule) = rule {
            let described =
                |input: &Option<VariableId>| Some((graph.name((*input)?), typed.fact(variables[(*input)?.0]?)));
            let operator = custom_operator(rule, node, &node.inputs.iter().map(described).collect::<Vec<_>>())?;
            typed.add_operator(request, operator.into())
        } else if matches!(request.schema.recipe, Recipe::Control) {
            self.control(typed, request, variables)
        } else {
            typed.add(request)
        }
    }

    /// Adds the nodes of a subgraph to the graph around it. An input that is `None` is absent.
    pub(super) fn inline(
        &self,
        typed: &mut TypedGraph,
        graph: &Graph,
        inputs: &[Option<VariableId>],
    ) -> Result<Vec<VariableId>> {
        let mut variables = vec![None; graph.variables.len()];
        graph.inputs.iter().zip(inputs).for_each(|(input, &given)| variables[input.0] = given);
        deeper(|| self.nodes(typed, graph, &mut variables, &graph.outputs))
    }
}
