//! Builds a [`Plan`] from a typed graph.

use std::collections::HashMap;
use std::sync::Arc;

use smallvec::SmallVec;

use super::control_flow::{If, Loop};
use super::plan::{Plan, Step, Target};
use super::weights::Weights;
use crate::error::Result;
use crate::graph::VariableId;
use crate::infer::{Action, TypedGraph, TypedNode};
use crate::ops::{Operator, PackedWeights, Resources, Role, Source};
use crate::tensor::DType;

const MIN_PREFETCHED_BYTES: usize = 32 << 10;

impl Plan {
    pub fn new(mut graph: TypedGraph, resources: Resources) -> Result<Arc<Plan>> {
        graph.check_headroom_for_work()?;
        graph.prune();
        graph.unfold_over_budget();
        let weights = Weights::new(&graph, resources)?;
        let _shared_weights = Some(resources.budget.charge_existing(weights.shared_bytes())?);
        graph.check_headroom_for_work()?;
        Ok(Arc::new(Plan { _shared_weights, ..Plan::with_weights(&graph, &weights) }))
    }

    fn with_weights(graph: &TypedGraph, weights: &Weights) -> Plan {
        let variables = graph.inputs.iter().chain(graph.nodes().iter().flat_map(|node| &node.outputs));
        let planner = Planner { graph, indices: variables.copied().zip(0..).collect(), weights };
        let mut plan = Plan {
            steps: graph.nodes().iter().map(|node| planner.step(node)).collect(),
            outputs: graph.outputs.iter().map(|&output| planner.source(output, None)).collect(),
            last_uses: vec![None; graph.outputs.len()],
            variable_count: planner.indices.len(),
            input_count: graph.inputs.len(),
            _shared_weights: None,
        };
        plan.find_lifetimes();
        plan.find_updated_inputs();
        plan.link_weights();
        plan
    }

    /// An input qualifies only if nothing that could share its memory has read it before.
    fn find_updated_inputs(&mut self) {
        let mut is_shared = vec![false; self.input_count];
        for step in &mut self.steps {
            let reads = |input: usize| step.sources.iter().filter(|&source| variable(source) == Some(input)).count();
            let updated = step.operator.updated_input().and_then(|input| variable(step.sources.get(input)?));
            step.updated_input = updated.filter(|&input| {
                is_shared.get(input) == Some(&false) && step.dead_after.contains(&input) && reads(input) == 1
            });
            if step.targets.iter().any(|target| target.dtype != DType::I64) || step.role == Role::Contains {
                let inputs = step.sources.iter().filter_map(variable).filter(|&variable| variable < self.input_count);
                inputs.for_each(|input| is_shared[input] = true);
            }
        }
    }

    /// The pairs of an input and an output that may be bound to one buffer.
    pub fn in_place_pairs(&self) -> Vec<[usize; 2]> {
        self.steps.iter().filter_map(|step| Some([step.updated_input?, step.targets[0].output?])).collect()
    }

    /// The last step is followed by the first, of the next run.
    fn link_weights(&mut self) {
        let mut next = self.steps.iter().find_map(Step::large_weights);
        for step in self.steps.iter_mut().rev() {
            if let Some(own) = step.large_weights() {
                step.next_weights = next.replace(own);
            }
        }
    }

    /// Walks the steps backwards to find where each variable is last read, and which ones back a graph output.
    fn find_lifetimes(&mut self) {
        let mut read_later = vec![false; self.variable_count];
        let mut output_of = vec![None; self.variable_count];
        for (output, source) in self.outputs.iter().enumerate().rev() {
            if let Some(variable) = variable(source)
                && !std::mem::replace(&mut read_later[variable], true)
            {
                self.last_uses[output] = Some(variable);
                output_of[variable] = Some(output);
            }
        }
        for step in self.steps.iter_mut().rev() {
            let produced = step.first_variable..step.first_variable + step.targets.len();
            step.targets
                .iter_mut()
                .zip(&output_of[produced.clone()])
                .for_each(|(target, &output)| target.output = output);
            if let Some(viewed) = step.sources.first().and_then(variable).filter(|_| step.role == Role::Views) {
                output_of[viewed] = output_of[viewed].or(step.targets[0].output);
            }
            let used = produced.chain(step.sources.iter().filter_map(variable));
            step.dead_after = used.filter(|&variable| !std::mem::replace(&mut read_later[variable], true)).collect();
            step.in_place_input = step.find_in_place_input();
        }
    }
}

impl Step {
    fn large_weights(&self) -> Option<Arc<PackedWeights>> {
        let packed = self
            .sources
            .iter()
            .filter_map(|source| if let Source::Packed(packed) = source { Some(packed) } else { None });
        packed
            .max_by_key(|weights| weights.buffer.len())
            .filter(|weights| weights.buffer.len() >= MIN_PREFETCHED_BYTES)
            .cloned()
    }

    fn find_in_place_input(&self) -> Option<usize> {
        // A graph output has its own arena, so it is never computed in place.
        let [Target { dtype: DType::F32, output: None }] = self.targets[..] else { return None };
        let variables =
            || self.sources.iter().enumerate().filter_map(|(input, source)| Some((input, variable(source)?)));
        let allowed = variables().filter(|&(input, _)| self.operator.may_overwrite(input));
        let is_read_once = |variable| variables().filter(|&(_, other)| other == variable).count() == 1;
        allowed
            .map(|(_, variable)| variable)
            .find(|variable| self.dead_after.contains(variable) && is_read_once(*variable))
    }
}

fn variable(source: &Source) -> Option<usize> {
    if let Source::Variable(variable) = source { Some(*variable) } else { None }
}

struct Planner<'a> {
    graph: &'a TypedGraph,
    /// Each variable's index in the plan.
    indices: HashMap<VariableId, usize>,
    weights: &'a Weights<'a>,
}

impl Planner<'_> {
    fn source(&self, id: VariableId, reader: Option<(&TypedNode, usize)>) -> Source {
        match self.graph.fact(id).constant() {
            None => Source::Variable(self.indices[&id]),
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
            first_variable: self.indices[&node.outputs[0]],
            targets: node.outputs.iter().map(target).collect(),
            dead_after: SmallVec::new(),
            in_place_input: None,
            updated_input: None,
            next_weights: None,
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
                let scan_facts = node.outputs.iter().skip(*carried).map(|&output| self.graph.fact(output).clone());
                Arc::new(Loop { body: plan(body), carried: *carried, scan_facts: scan_facts.collect() })
            }
        }
    }
}
