//! Making a [`Plan`] of a typed graph.

use std::collections::HashMap;
use std::sync::Arc;

use smallvec::SmallVec;

use super::control::{If, Loop};
use super::plan::{Plan, Step, Target};
use super::weights::Weights;
use crate::error::Result;
use crate::graph::VariableId;
use crate::infer::{Action, TypedGraph, TypedNode};
use crate::ops::{Operator, Resources, Role, Source};
use crate::tensor::DType;

impl Plan {
    pub fn new(mut graph: TypedGraph, resources: Resources) -> Result<Arc<Plan>> {
        graph.expect_room_for_work()?;
        graph.prune();
        graph.unfold_over_budget();
        let weights = Weights::new(&graph, resources)?;
        let _shared_weights = Some(resources.budget.charge_existing(weights.shared_bytes())?);
        graph.expect_room_for_work()?;
        Ok(Arc::new(Plan { _shared_weights, ..Plan::with_weights(&graph, &weights) }))
    }

    fn with_weights(graph: &TypedGraph, weights: &Weights) -> Plan {
        let variables = graph.inputs.iter().chain(graph.nodes().iter().flat_map(|node| &node.outputs));
        let planner = Planner { graph, numbers: variables.copied().zip(0..).collect(), weights };
        let mut plan = Plan {
            steps: graph.nodes().iter().map(|node| planner.step(node)).collect(),
            outputs: graph.outputs.iter().map(|&output| planner.source(output, None)).collect(),
            last_uses: vec![None; graph.outputs.len()],
            variable_count: planner.numbers.len(),
            input_count: graph.inputs.len(),
            _shared_weights: None,
        };
        plan.find_lifetimes();
        plan
    }

    fn find_lifetimes(&mut self) {
        let (mut read_later, mut output_of) = (vec![false; self.variable_count], vec![None; self.variable_count]);
        for (output, variable) in
            self.outputs.iter().enumerate().rev().filter_map(|(output, source)| Some((output, variable(source)?)))
        {
            if !std::mem::replace(&mut read_later[variable], true) {
                (self.last_uses[output], output_of[variable]) = (Some(variable), Some(output));
            }
        }
        for step in self.steps.iter_mut().rev() {
            let made = step.first_variable..step.first_variable + step.targets.len();
            step.targets.iter_mut().zip(&output_of[made.clone()]).for_each(|(target, &output)| target.output = output);
            if let Some(viewed) = step.sources.first().and_then(variable).filter(|_| step.role == Role::Views) {
                output_of[viewed] = output_of[viewed].or(step.targets[0].output);
            }
            let used = made.chain(step.sources.iter().filter_map(variable));
            step.dying = used.filter(|&variable| !std::mem::replace(&mut read_later[variable], true)).collect();
            step.spent = step.find_spent();
        }
    }
}

impl Step {
    fn find_spent(&self) -> Option<usize> {
        // An output of the graph has memory apart.
        let [Target { dtype: DType::F32, output: None }] = self.targets[..] else { return None };
        let variables =
            || self.sources.iter().enumerate().filter_map(|(input, source)| Some((input, variable(source)?)));
        let allowed = variables().filter(|&(input, _)| self.operator.may_overwrite(input));
        let is_read_once = |variable| variables().filter(|&(_, other)| other == variable).count() == 1;
        allowed.map(|(_, variable)| variable).find(|variable| self.dying.contains(variable) && is_read_once(*variable))
    }
}

fn variable(source: &Source) -> Option<usize> {
    if let Source::Variable(variable) = source { Some(*variable) } else { None }
}

struct Planner<'a> {
    graph: &'a TypedGraph,
    numbers: HashMap<VariableId, usize>,
    weights: &'a Weights<'a>,
}

impl Planner<'_> {
    fn source(&self, id: VariableId, reader: Option<(&TypedNode, usize)>) -> Source {
        match self.graph.fact(id).constant() {
            None => Source::Variable(self.numbers[&id]),
            Some(_) if reader.is_some_and(|(node, input)| input >= node.own_inputs()) => Source::Absent,
            Some(constant) => self.weights.source(constant, reader),
        }
    }

    fn step(&self, node: &TypedNode) -> Step {
        let source = |input| node.input(input).map_or(Source::Absent, |id| self.source(id, Some((node, input))));
        let target = |id: &VariableId| Target { dtype: self.graph.fact(*id).dtype(), output: None };
        Step {
            origin: node.origin.clone(),
            operator: self.operator(node),
            kind: node.schema.name,
            role: node.schema.role,
            sources: (0..node.inputs.len()).map(source).collect(),
            first_variable: self.numbers[&node.outputs[0]],
            targets: node.outputs.iter().map(target).collect(),
            dying: SmallVec::new(),
            spent: None,
        }
    }

    fn operator(&self, node: &TypedNode) -> Arc<dyn Operator> {
        let plan = |graph: &TypedGraph| Arc::new(Plan::with_weights(graph, self.weights));
        match &node.action {
            Action::Operator(operator) => operator.shared(),
            Action::If(branches) => Arc::new(If {
                branches: branches.each_ref().map(|branch| branch.as_ref().map(plan).map_err(Clone::clone)),
            }),
            Action::Loop { body, carried } => {
                let gathered = node.outputs.iter().skip(*carried).map(|&output| self.graph.fact(output).clone());
                Arc::new(Loop { body: plan(body), carried: *carried, gathered: gathered.collect() })
            }
        }
    }
}
