//! Lowering: converts a model's graph into a typed graph.

use std::collections::BTreeMap;

use cameo_kernels::threads::ParallelContext;

use super::atan2::find_atan2;
use super::pending::PendingNode;
use super::{Action, TypedGraph};
use crate::error::{Result, check_cancellation, ensure, error};
use crate::graph::{Attribute, Constant, Graph, Node, Size, SizeTracker, VariableId, domain_name};
use crate::limits::{MAX_SPARSE_GROWTH, SMALL_TENSOR_BYTES};
use crate::ops::{CUSTOM, CustomOperators, Fact, Implementation, Instance, custom_operator, registry};
use crate::stack::grow_stack;
use crate::tensor::check_headroom;

/// While an operator parses its attributes, it may use this many times their size in memory.
const ATTRIBUTE_MEMORY_FACTOR: usize = 8;

/// Domains of the nodes that ONNX Runtime creates for one processor's memory layout.
const OPTIMIZED_DOMAINS: &[&str] = &["com.microsoft.nchwc", "com.ms.internal.nhwc"];

pub struct Lowered {
    pub graph: TypedGraph,
    /// Maps each variable of the model to a variable of `graph`, or to `None` if no output needs it.
    pub variables: Vec<Option<VariableId>>,
}

/// Lowers the part of `graph` that computes `outputs` from `inputs`. Any other variable that it needs must have an
/// initializer.
pub fn lower(
    graph: &Graph,
    inputs: Vec<(VariableId, Fact)>,
    outputs: &[VariableId],
    custom: &CustomOperators,
    parallel: ParallelContext,
) -> Result<Lowered> {
    let missing = missing_operators(graph, outputs, custom);
    ensure!(
        missing.is_empty(),
        Unsupported,
        "the model needs operators that Cameo does not have: {}",
        missing.join("; ")
    );
    let lowering = Lowering { custom, parallel, tally: SizeTracker::default() };
    let (mut typed, mut variables) = (TypedGraph::default(), lowering.new_variable_map(graph)?);
    for (id, fact) in inputs {
        variables[id.0] = Some(typed.add_input(fact.settled()?));
    }
    typed.outputs = lowering.lower_nodes(&mut typed, graph, &mut variables, outputs)?;
    Ok(Lowered { graph: typed, variables })
}

/// Describes each operator that `outputs` depend on and that is neither registered nor custom.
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
    let is_optimized = missing.keys().any(|(domain, ..)| OPTIMIZED_DOMAINS.contains(&domain.as_str()));
    let advice = "ONNX Runtime saved this model after optimizing it for one machine, so use the original model";
    missing.into_iter().map(describe).chain(is_optimized.then(|| advice.into())).collect()
}

/// Rejects a sparse attribute that expands too much. Operators load attributes as dense tensors, outside any budget.
fn check_sparse_attribute(name: &str, attribute: &Attribute) -> Result<()> {
    let Attribute::Tensor(tensor) = attribute else { return Ok(()) };
    let (dense, stored) = (tensor.bytes(), tensor.memory());
    ensure!(
        tensor.is_in_file() || dense <= SMALL_TENSOR_BYTES + stored.saturating_mul(MAX_SPARSE_GROWTH),
        LimitExceeded,
        "the attribute {name:?} is a sparse tensor of {stored} bytes that would take {dense}; store it as a dense one"
    );
    Ok(())
}

pub(super) struct Lowering<'a> {
    custom: &'a CustomOperators,
    parallel: ParallelContext<'a>,
    /// The running total that is held to the graph size limits. Loop bodies, and loops nested in them, may be lowered
    /// several times.
    tally: SizeTracker,
}

impl Lowering<'_> {
    /// Creates the map from the variables of `graph` to typed ones. Unneeded nodes count towards the limits too, since
    /// they are traversed.
    fn new_variable_map(&self, graph: &Graph) -> Result<Vec<Option<VariableId>>> {
        let parts = graph.variables.len() + graph.inputs.len() + graph.outputs.len();
        self.tally.add(Size { nodes: graph.nodes.len(), parts, bytes: 0 })?;
        Ok(vec![None; graph.variables.len()])
    }

    /// Counts a node towards the limits before its attributes are parsed.
    #[inline(never)]
    fn count_node(&self, node: &Node) -> Result<()> {
        check_cancellation(self.parallel)?;
        // A Constant node's tensor is a weight, which is not loaded yet.
        let is_read = |value: &Attribute| node.op_type != "Constant" || !matches!(value, Attribute::Tensor(_));
        for (name, value) in node.attributes.iter().filter(|(_, value)| is_read(value)) {
            check_sparse_attribute(name, value)?;
        }
        let bytes =
            node.attributes.iter().map(|(name, value)| name.len() + if is_read(value) { value.bytes() } else { 0 });
        let bytes = bytes.fold(0, usize::saturating_add);
        self.tally.add(Size { nodes: 0, parts: node.inputs.len() + node.attributes.iter().len(), bytes })?;
        check_headroom(ATTRIBUTE_MEMORY_FACTOR.saturating_mul(bytes))
    }

    /// Calls `make`, and counts what it adds to the graph towards the limits.
    #[inline(never)]
    fn count_additions<T>(&self, typed: &mut TypedGraph, make: impl FnOnce(&mut TypedGraph) -> Result<T>) -> Result<T> {
        let (variables, nodes) = (typed.facts.len(), typed.nodes.len());
        let made = make(typed)?;
        let facts =
            typed.facts[variables..].iter().map(|fact| fact.memory() + fact.constant().map_or(0, Constant::memory));
        let operators = typed.nodes[nodes..]
            .iter()
            .map(|node| if let Action::Operator(operator) = &node.action { operator.memory() } else { 0 });
        let bytes = facts.chain(operators).fold(0, usize::saturating_add);
        self.tally.add(Size { nodes: 0, parts: typed.facts.len() - variables, bytes }).map(|()| made)
    }

    /// Adds the nodes of `graph` to `typed`, and returns the typed variables for `outputs`.
    fn lower_nodes(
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
        let atan2s = find_atan2(graph);
        for node in graph.needed_nodes(outputs) {
            node.reads().for_each(|id| define_constant(typed, variables, id));
            let mut results =
                self.lower_node(typed, graph, node, variables).map_err(|error| error.context(&node.origin))?;
            if let Some(atan2) = node.outputs.first().and_then(|angle| atan2s.get(angle)) {
                results[0] = atan2.define_at_origin(typed, &node.origin, variables, results[0])?;
            }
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

    fn lower_node(
        &self,
        typed: &mut TypedGraph,
        graph: &Graph,
        node: &Node,
        variables: &[Option<VariableId>],
    ) -> Result<Vec<VariableId>> {
        self.count_node(node)?;
        let custom_infer = self.custom.find(node);
        let schema = custom_infer.map(|_| CUSTOM).or_else(|| registry::find(&node.domain, &node.op_type, node.opset));
        let pending = PendingNode {
            origin: node.origin.clone(),
            schema: schema.expect("missing operators were reported"),
            opset: node.opset,
            attributes: node.attributes.without_annotations(),
            inputs: node.inputs.iter().map(|input| variables[input.as_ref()?.0]).collect(),
            outputs: node.outputs.len(),
        };
        if let Some(custom_infer) = custom_infer {
            self.count_additions(typed, |typed| {
                let described =
                    |input: &Option<VariableId>| Some((graph.name((*input)?), typed.fact(variables[(*input)?.0]?)));
                let operator =
                    custom_operator(custom_infer, node, &node.inputs.iter().map(described).collect::<Vec<_>>())?;
                let operator = Instance::parsed(operator, pending.opset, pending.attributes.clone());
                typed.add_operator(pending, operator)
            })
        } else if let Implementation::Control(kind) = pending.schema.implementation {
            self.lower_control_flow(kind, typed, pending, variables)
        } else {
            self.count_additions(typed, |typed| typed.add(pending))
        }
    }

    /// Adds the nodes of a subgraph to the enclosing graph. An input that is `None` is absent.
    pub(super) fn inline(
        &self,
        typed: &mut TypedGraph,
        graph: &Graph,
        inputs: &[Option<VariableId>],
    ) -> Result<Vec<VariableId>> {
        let mut variables = self.new_variable_map(graph)?;
        graph.inputs.iter().zip(inputs).for_each(|(input, &given)| variables[input.0] = given);
        grow_stack(|| self.lower_nodes(typed, graph, &mut variables, &graph.outputs))
    }
}
