//! Constant folding. Small results are computed at once. Large ones are deferred until a model is built,
//! and computed a few at a time, so that a weight and the forms that it passes through are never all in memory.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use cameo_kernels::threads::ParallelContext;

use super::request::Request;
use super::{Action, TypedGraph, TypedNode};
use crate::error::{Result, check_cancellation};
use crate::graph::{Constant, Load, Origin};
use crate::limits::{MAX_FOLDED_GROWTH, MAX_FOLDED_NODES, MAX_FOLDED_READS, SMALL_TENSOR_BYTES};
use crate::ops::{Contents, Fact, Facts, FoldedNode, Instance, Resources, Role, evaluate};
use crate::tensor::{Budget, DType, Shape, Tensor};

/// A node counts as one more for so many inputs, each of which is loaded whenever it is run.
const INPUTS_OF_A_NODE: usize = 16;
/// A result is little beside a constant that is this many times as large.
const LITTLE: usize = 64;
/// So many multiply-adds of a GEMM take about as long as reading or writing an element.
const MULTIPLY_ADDS_PER_ELEMENT: usize = 32;
/// The most bytes of a result that is computed at once. Its size may depend on the data, or its strings.
pub const MAX_EAGER_BYTES: usize = 4 * SMALL_TENSOR_BYTES;

/// The node's outputs, if they are the same in every run and worth keeping.
pub fn fold(graph: &mut TypedGraph, request: &Request, operator: &Instance, outputs: &[Fact]) -> Option<Vec<Constant>> {
    if let Some(constant) = outputs.first().and_then(from_contents) {
        return Some(vec![constant]);
    }
    if request.schema.random || request.schema.role == Role::Contains {
        return None;
    }
    let constant = |input: &Option<_>| input.map_or(Some(None), |id| graph.fact(id).constant().cloned().map(Some));
    let node =
        Arc::new(Node::new(request, operator, request.inputs.iter().map(constant).collect::<Option<_>>()?, outputs)?);
    if let Some(Some(whole)) = node.folded.inputs.first()
        && node.nodes <= MAX_FOLDED_NODES
        && let Some(rows) = operator.rows_taken(&Facts::new(&graph.facts_of(&request.inputs), 1))
        && let Some(part) = whole.rows(rows)
    {
        let (dtype, dims) = (part.dtype(), Shape::from(part.dims()));
        return Some(vec![Constant::deferred(dtype, &dims, Folded { node, output: 0, stored_part: Some(part) })]);
    }
    if let Some(largest) = &node.largest
        && largest.bytes() / LITTLE > node.result_bytes().max(SMALL_TENSOR_BYTES / 4)
    {
        let reads = graph.folded_reads.entry(largest.identity()).or_default();
        *reads += 1;
        (*reads <= MAX_FOLDED_READS).then_some(())?;
    }
    let is_at_hand = node.folded.inputs.iter().flatten().all(|input| input.loaded().is_some());
    if is_at_hand && node.result_bytes() <= SMALL_TENSOR_BYTES { compute_now(&node) } else { defer(&node) }
}

/// The constant that a list of dims is, once all are fixed.
fn from_contents(fact: &Fact) -> Option<Constant> {
    let Contents::Dims(dims) = &fact.contents else { return None };
    let values: Vec<i64> = dims.iter().map(|dim| dim.fixed()).collect::<Option<_>>()?;
    Some(Tensor::from_slice(&fact.fixed_dims()?, &values).ok()?.cast(fact.dtype()).ok()?.into())
}

fn compute_now(node: &Node) -> Option<Vec<Constant>> {
    // A node that fails is left to fail in a run, which may never reach it.
    let results = node.run(ParallelContext::default(), &Budget::limited_to(MAX_FOLDED_GROWTH)).ok()?;
    let results: Vec<Constant> = results.into_iter().map(Constant::from).collect();
    results.iter().all(|result| result.memory() <= MAX_EAGER_BYTES).then_some(results)
}

fn defer(node: &Arc<Node>) -> Option<Vec<Constant>> {
    let shapes = node.shapes.as_ref()?;
    // Elements are compared, not bytes, so that weights stored in a narrow type are widened once.
    let taken = total_elements(node.folded.inputs.iter().flatten().map(Constant::dims));
    let is_modest =
        node.result_bytes() <= MAX_FOLDED_GROWTH || total_elements(shapes.iter().map(|dims| &dims[..])) <= taken;
    // The size and cost of strings do not follow from their count.
    let dtypes = node.folded.inputs.iter().flatten().map(Constant::dtype).chain(node.dtypes.iter().copied());
    if !is_modest || node.nodes > MAX_FOLDED_NODES || dtypes.into_iter().any(|dtype| dtype == DType::String) {
        return None;
    }
    let deferred = |(output, dims): (usize, &Shape)| {
        Constant::deferred(node.dtypes[output], dims, Folded { node: node.clone(), output, stored_part: None })
    };
    Some(shapes.iter().enumerate().map(deferred).collect())
}

fn total_elements<'a>(shapes: impl Iterator<Item = &'a [usize]>) -> usize {
    shapes.map(|dims| dims.iter().product()).fold(0, usize::saturating_add)
}

/// A node whose inputs are all constant.
struct Node {
    origin: Arc<Origin>,
    folded: FoldedNode,
    dtypes: Vec<DType>,
    /// `None` if they depend on the data.
    shapes: Option<Vec<Shape>>,
    /// Itself and all behind it.
    nodes: usize,
    /// See [`Load::work`].
    work: usize,
    largest: Option<Constant>,
}

impl Node {
    /// `None` if its cost cannot be told beforehand.
    fn new(request: &Request, operator: &Instance, inputs: Vec<Option<Constant>>, outputs: &[Fact]) -> Option<Node> {
        let shapes: Option<Vec<Shape>> = outputs.iter().map(Fact::fixed_dims).collect();
        let results = total_elements(shapes.iter().flatten().map(|dims| &dims[..]));
        let input_dims: Vec<_> = inputs.iter().map(|input| input.as_ref().map_or(&[][..], Constant::dims)).collect();
        let multiply_adds = if results == 0 { 0 } else { operator.multiply_adds(&input_dims, results) };
        if multiply_adds == 0 && !request.schema.takes_linear_time() {
            return None;
        }
        let behind = || inputs.iter().flatten();
        let own_work = [total_elements(input_dims.into_iter()), results, multiply_adds / MULTIPLY_ADDS_PER_ELEMENT];
        Some(Node {
            origin: request.origin.clone(),
            dtypes: outputs.iter().map(Fact::dtype).collect(),
            shapes,
            // It is run anew for each output.
            nodes: behind().map(Constant::nodes).sum::<usize>() + inputs.len() / INPUTS_OF_A_NODE + outputs.len(),
            work: behind().map(Constant::work).chain(own_work).fold(0, usize::saturating_add),
            largest: behind().map(Constant::largest).max_by_key(|constant| constant.bytes()).cloned(),
            folded: FoldedNode { schema: request.schema, operator: operator.clone(), inputs },
        })
    }

    /// 0 if they depend on the data.
    fn result_bytes(&self) -> usize {
        let results = self.shapes.iter().flatten().zip(&self.dtypes);
        results.map(|(dims, dtype)| dtype.memory_for(dims.iter().product())).fold(0, usize::saturating_add)
    }

    /// It recurses through the constants behind it, so its frame holds little.
    fn run(&self, parallel: ParallelContext, budget: &Budget) -> Result<Vec<Tensor>> {
        let mut inputs = Vec::with_capacity(self.folded.inputs.len());
        for input in &self.folded.inputs {
            inputs.push(if let Some(input) = input { Some(input.load_on(parallel, budget)?) } else { None });
        }
        self.compute(inputs, parallel, budget)
    }

    #[inline(never)]
    fn compute(&self, inputs: Vec<Option<Tensor>>, parallel: ParallelContext, budget: &Budget) -> Result<Vec<Tensor>> {
        let resources = Resources { parallel, ..Resources::serial(budget) };
        let results = evaluate(&*self.folded.operator, self.folded.schema.role, inputs, &self.dtypes, resources);
        check_cancellation(parallel).and(results.map_err(|error| error.within(&self.origin)))
    }
}

/// The loader of one output of a folded node.
pub struct Folded {
    node: Arc<Node>,
    output: usize,
    /// The same elements, if they are some rows of a weight in a file, and can be read without the rest.
    stored_part: Option<Constant>,
}

impl Folded {
    pub fn inputs(&self) -> impl Iterator<Item = &Constant> {
        self.node.folded.inputs.iter().flatten()
    }

    /// The node, with new variables of `graph`, and which of its outputs this is.
    pub fn to_node(&self, graph: &mut TypedGraph) -> (TypedNode, usize) {
        let Node { origin, folded: FoldedNode { schema, operator, inputs }, dtypes, .. } = &*self.node;
        let inputs = inputs.iter().map(|input| Some(graph.add_constant(input.clone()?))).collect();
        let outputs = dtypes.iter().map(|&dtype| graph.add_variable(Fact::new(dtype.into(), None))).collect();
        let action = Action::Operator(operator.clone());
        (TypedNode { origin: origin.clone(), schema, action, inputs, outputs }, self.output)
    }

    /// The node, if it must be run.
    fn computing(&self) -> Option<&Node> {
        self.stored_part.is_none().then_some(&self.node)
    }
}

impl Load for Folded {
    fn load(&self, parallel: ParallelContext, budget: &Budget) -> Result<Tensor> {
        match &self.stored_part {
            Some(part) => part.load_on(parallel, budget),
            None => Ok(self.node.run(parallel, budget)?.swap_remove(self.output)),
        }
    }

    fn rows(&self, rows: Range<usize>) -> Option<Constant> {
        self.stored_part.as_ref()?.rows(rows)
    }

    fn work(&self) -> usize {
        self.computing().map_or(0, |node| node.work)
    }

    fn producer(&self) -> Option<&dyn Any> {
        Some(&self.computing()?.folded)
    }

    fn nodes(&self) -> usize {
        self.node.nodes
    }

    fn largest_source(&self) -> Option<&Constant> {
        self.computing()?.largest.as_ref()
    }
}
