//! Constant folding. Small results are computed at once; large ones only when a model is built,
//! a few at a time, so that a weight and the forms that it passes through are never all in memory.

use std::sync::Arc;

use cameo_kernels::threads::Team;

use super::TypedGraph;
use super::add::Request;
use crate::error::Result;
use crate::graph::{Attributes, Constant, Load, Origin, Recipe};
use crate::limits::{MOST_FOLDED_GROWTH, MOST_FOLDED_NODES, MOST_FOLDED_READS, SMALL_TENSOR_BYTES};
use crate::ops::{Contents, Fact, Facts, Operator, Resources, Role, evaluate};
use crate::tensor::{Budget, DType, Shape, Tensor};

/// A node counts as one more for so many inputs, each of which is loaded whenever it is run.
const INPUTS_OF_A_NODE: usize = 16;
/// A result is little beside a constant that is this many times as large.
const LITTLE: usize = 64;

/// The node's outputs, if they are the same in every run and worth keeping.
pub fn fold(
    graph: &mut TypedGraph,
    request: &Request,
    operator: &Arc<dyn Operator>,
    outputs: &[Fact],
) -> Option<Vec<Constant>> {
    if let Some(constant) = outputs.first().and_then(from_contents) {
        return Some(vec![constant]);
    }
    if request.schema.random || request.schema.role == Role::Contains {
        return None;
    }
    let constant = |input: &Option<_>| input.map_or(Some(None), |id| graph.fact(id).constant().cloned().map(Some));
    let inputs: Vec<Option<Constant>> = request.inputs.iter().map(constant).collect::<Option<_>>()?;
    if let Some(Some(whole)) = inputs.first()
        && whole.loaded().is_none()
        && let Some(rows) = operator.rows_taken(&Facts::new(&graph.facts_of(&request.inputs), 1))
        && let Some(part) = whole.rows(rows)
    {
        return Some(vec![part]);
    }
    let (dtypes, origin): (Vec<_>, _) = (outputs.iter().map(Fact::dtype).collect(), request.origin.clone());
    // It is run anew for each output.
    let nodes =
        inputs.iter().flatten().map(Constant::nodes).sum::<usize>() + inputs.len() / INPUTS_OF_A_NODE + outputs.len();
    let largest = inputs.iter().flatten().map(Constant::largest).max_by_key(|constant| constant.bytes()).cloned();
    let (operator, role, attributes) = (operator.clone(), request.schema.role, request.attributes.clone());
    let node = Arc::new(Node {
        origin,
        name: request.schema.name,
        operator,
        role,
        attributes,
        inputs,
        dtypes,
        nodes,
        largest,
    });

    let shapes: Option<Vec<Shape>> = outputs.iter().map(Fact::fixed_dims).collect();
    let counts = || shapes.iter().flatten().map(|dims| dims.iter().product::<usize>());
    let bytes = counts().zip(&node.dtypes).map(|(count, dtype)| dtype.memory_for(count)).fold(0, usize::saturating_add);
    if let Some(largest) = &node.largest
        && largest.bytes() / LITTLE > bytes.max(SMALL_TENSOR_BYTES / 4)
    {
        let reads = graph.folded_reads.entry(largest.identity()).or_default();
        *reads += 1;
        (*reads <= MOST_FOLDED_READS).then_some(())?;
    }
    if bytes <= SMALL_TENSOR_BYTES && node.inputs.iter().flatten().all(|input| input.loaded().is_some()) {
        // A node that fails is left to fail in a run, which may never reach it.
        return Some(
            node.run(Team::default(), &Budget::limited_to(MOST_FOLDED_GROWTH))
                .ok()?
                .into_iter()
                .map(Constant::from)
                .collect(),
        );
    }
    // Elements are compared, not bytes, so that weights stored in a narrow type are widened once.
    let elements = node.inputs.iter().flatten().map(|input| input.dims().iter().product::<usize>());
    let [taken, given] = [elements.fold(0, usize::saturating_add), counts().fold(0, usize::saturating_add)];
    let modest = bytes <= MOST_FOLDED_GROWTH || given <= taken;
    let defer = |(output, dims): (usize, &Shape)| {
        Constant::deferred(node.dtypes[output], dims, Output { node: node.clone(), output })
    };
    shapes
        .as_ref()
        .filter(|_| modest && nodes <= MOST_FOLDED_NODES)
        .map(|shapes| shapes.iter().enumerate().map(defer).collect())
}

/// The constant that a list of dims is, once all are fixed.
fn from_contents(fact: &Fact) -> Option<Constant> {
    let Contents::Dims(dims) = &fact.contents else { return None };
    let values: Vec<i64> = dims.iter().map(|dim| dim.fixed()).collect::<Option<_>>()?;
    Some(Tensor::from_slice(&fact.fixed_dims()?, &values).ok()?.cast(fact.dtype()).ok()?.into())
}

struct Node {
    origin: Arc<Origin>,
    name: &'static str,
    operator: Arc<dyn Operator>,
    role: Role,
    attributes: Attributes,
    inputs: Vec<Option<Constant>>,
    dtypes: Vec<DType>,
    /// Itself and all behind it.
    nodes: usize,
    largest: Option<Constant>,
}

impl Node {
    /// It recurses through the constants behind it, so its frame holds little.
    fn run(&self, team: Team, budget: &Budget) -> Result<Vec<Tensor>> {
        let mut inputs = Vec::with_capacity(self.inputs.len());
        for input in &self.inputs {
            inputs.push(if let Some(input) = input { Some(input.load_on(team, budget)?) } else { None });
        }
        self.compute(inputs, team, budget)
    }

    #[inline(never)]
    fn compute(&self, inputs: Vec<Option<Tensor>>, team: Team, budget: &Budget) -> Result<Vec<Tensor>> {
        evaluate(&*self.operator, self.role, inputs, &self.dtypes, Resources { team, ..Resources::serial(budget) })
            .map_err(|error| error.within(&self.origin))
    }
}

struct Output {
    node: Arc<Node>,
    output: usize,
}

impl Load for Output {
    fn load(&self, team: Team, budget: &Budget) -> Result<Tensor> {
        Ok(self.node.run(team, budget)?.swap_remove(self.output))
    }

    fn recipe(&self) -> Option<Recipe<'_>> {
        Some(Recipe { op_type: self.node.name, attributes: &self.node.attributes, inputs: &self.node.inputs })
    }

    fn nodes(&self) -> usize {
        self.node.nodes
    }

    fn largest_source(&self) -> Option<&Constant> {
        self.node.largest.as_ref()
    }
}
