//! A graph as a list of steps, with its weights packed and each variable's lifetime known.

use std::collections::HashMap;
use std::sync::Arc;

use super::control::{If, Loop};
use super::weights::Weights;
use crate::error::Result;
use crate::graph::{Origin, VariableId};
use crate::infer::{Action, TypedGraph, TypedNode};
use crate::ops::{Operator, Resources, Role, Source};
use crate::tensor::DType;

/// All that the clones of a model share. Its variables are numbered from its inputs on.
pub struct Plan {
    pub(super) steps: Vec<Step>,
    pub(super) variable_count: usize,
    pub(super) input_count: usize,
    pub(super) outputs: Vec<Source>,
}

pub(super) struct Step {
    pub origin: Arc<Origin>,
    pub operator: Arc<dyn Operator>,
    pub kind: &'static str,
    pub role: Role,
    pub sources: Vec<Source>,
    pub targets: Vec<Target>,
    /// The variables that no later step reads.
    pub dying: Vec<usize>,
}

pub(super) struct Target {
    pub variable: usize,
    pub dtype: DType,
    /// The output of the graph that has this variable's memory, itself or through views.
    pub output: Option<usize>,
}

impl Plan {
    pub fn new(graph: TypedGraph, resources: Resources) -> Result<Arc<Plan>> {
        Plan::with_weights(graph, &mut Weights::new(resources))
    }

    fn with_weights(mut graph: TypedGraph, weights: &mut Weights) -> Result<Arc<Plan>> {
        let nodes = graph.take_needed_nodes();
        let variables = graph.inputs.iter().chain(nodes.iter().flat_map(|node| &node.outputs));
        let mut planner = Planner { graph: &graph, numbers: variables.copied().zip(0..).collect(), weights };
        let mut plan = Plan {
            steps: nodes.into_iter().map(|node| planner.step(node)).collect::<Result<_>>()?,
            outputs: graph.outputs.iter().map(|&output| planner.source(output)).collect::<Result<_>>()?,
            variable_count: planner.numbers.len(),
            input_count: graph.inputs.len(),
        };
        plan.find_lifetimes();
        Ok(Arc::new(plan))
    }

    fn find_lifetimes(&mut self) {
        let (mut read_later, mut output_of) = (vec![false; self.variable_count], vec![None; self.variable_count]);
        for (output, variable) in
            self.outputs.iter().enumerate().filter_map(|(output, source)| Some((output, variable(source)?)))
        {
            (read_later[variable], output_of[variable]) = (true, Some(output));
        }
        for step in self.steps.iter_mut().rev() {
            step.targets.iter_mut().for_each(|target| target.output = output_of[target.variable]);
            if let Some(viewed) = step.sources.first().and_then(variable).filter(|_| step.role == Role::Views) {
                output_of[viewed] = output_of[viewed].or(step.targets[0].output);
            }
            let used =
                step.targets.iter().map(|target| target.variable).chain(step.sources.iter().filter_map(variable));
            step.dying = used.filter(|&variable| !std::mem::replace(&mut read_later[variable], true)).collect();
        }
    }
}

fn variable(source: &Source) -> Option<usize> {
    if let Source::Variable(variable) = source { Some(*variable) } else { None }
}

struct Planner<'a, 'b> {
    graph: &'a TypedGraph,
    numbers: HashMap<VariableId, usize>,
    weights: &'a mut Weights<'b>,
}

impl Planner<'_, '_> {
    fn source(&mut self, id: VariableId) -> Result<Source> {
        self.graph
            .fact(id)
            .constant()
            .map_or_else(|| Ok(Source::Variable(self.numbers[&id])), |constant| self.weights.plain(constant))
    }

    fn step(&mut self, mut node: TypedNode) -> Result<Step> {
        let origin = node.origin.clone();
        let (operator, sources) = self.operator_and_sources(&mut node).map_err(|error| error.within(&origin))?;
        let target =
            |id: &VariableId| Target { variable: self.numbers[id], dtype: self.graph.fact(*id).dtype(), output: None };
        Ok(Step {
            origin,
            operator,
            kind: node.schema.name,
            role: node.schema.role,
            sources,
            targets: node.outputs.iter().map(target).collect(),
            dying: Vec::new(),
        })
    }

    fn operator_and_sources(&mut self, node: &mut TypedNode) -> Result<(Arc<dyn Operator>, Vec<Source>)> {
        let (operator, own_inputs): (Arc<dyn Operator>, usize) = match &mut node.action {
            Action::Operator(operator) => (operator.clone(), node.inputs.len()),
            Action::If(branches) => {
                let mut plan = |branch: &mut Result<TypedGraph>| match branch {
                    Ok(graph) => Plan::with_weights(std::mem::take(graph), self.weights).map(Ok),
                    Err(error) => Ok(Err(error.clone())),
                };
                (Arc::new(If { branches: [plan(&mut branches[0])?, plan(&mut branches[1])?] }), 1)
            }
            Action::Loop { body, carried } => {
                let gathered =
                    node.outputs.iter().skip(*carried).map(|&output| self.graph.fact(output).clone()).collect();
                let body = Plan::with_weights(std::mem::take(body), self.weights)?;
                (Arc::new(Loop { body, carried: *carried, gathered }), 2 + *carried)
            }
        };
        let mut sources = Vec::new();
        for (input, id) in node.inputs.iter().enumerate() {
            sources.push(match id.map(|id| (id, self.graph.fact(id).constant())) {
                Some((id, None)) => Source::Variable(self.numbers[&id]),
                Some((_, Some(constant))) if input < own_inputs => {
                    self.weights.for_node(constant, node, &*operator, input)?
                }
                // A subgraph has its own form of a constant that it captures.
                _ => Source::Absent,
            });
        }
        Ok((operator, sources))
    }
}
