//! Constant folding. Small results are computed immediately. Large ones are deferred until the model is built, and then
//! computed a few at a time, so that a weight and its intermediate forms are never all in memory.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use cameo_kernels::threads::ParallelContext;

use super::pending::PendingNode;
use super::{Action, TypedGraph, TypedNode};
use crate::error::{Result, check_cancellation};
use crate::graph::{Constant, Load, Origin};
use crate::limits::{MAX_FOLDED_GROWTH, MAX_FOLDED_NODES, MAX_FOLDED_READS, SMALL_TENSOR_BYTES};
use crate::ops::{Contents, Dequantize, Fact, Facts, FoldedNode, Instance, Resources, Role, evaluate};
use crate::tensor::{Budget, DType, Shape, Tensor};

/// Every this many inputs count as one extra node, since each input is loaded whenever the node runs.
const INPUTS_PER_NODE: usize = 16;
/// A node whose result is this many times smaller than its largest source counts against [`MAX_FOLDED_READS`].
const SHRINK_RATIO: usize = 64;
/// This many multiply-adds of a GEMM take about as long as reading or writing one element.
const MULTIPLY_ADDS_PER_ELEMENT: usize = 32;
/// The largest result that is kept from immediate folding. Strings and data-dependent dims can exceed the estimate.
pub const MAX_EAGER_BYTES: usize = 4 * SMALL_TENSOR_BYTES;

/// Returns the node's outputs as constants, if they are the same in every run and worth keeping.
pub fn fold(
    graph: &mut TypedGraph,
    pending: &PendingNode,
    operator: &Instance,
    outputs: &[Fact],
) -> Option<Vec<Constant>> {
    if let Some(constant) = outputs.first().and_then(from_contents) {
        return Some(vec![constant]);
    }
    if pending.schema.random || pending.schema.role == Role::Contains {
        return None;
    }
    let constant = |input: &Option<_>| input.map_or(Some(None), |id| graph.fact(id).constant().cloned().map(Some));
    let inputs = pending.inputs.iter().map(constant).collect::<Option<_>>()?;
    let node = Arc::new(ConstantNode::new(pending, operator, inputs, outputs)?);
    // A range of a stored weight's rows is read straight from the file.
    if let Some(Some(whole)) = node.folded.inputs.first()
        && node.nodes <= MAX_FOLDED_NODES
        && let Some(rows) = operator.rows_taken(&Facts::new(&graph.facts_of(&pending.inputs), 1))
        && let Some(part) = whole.rows(rows)
    {
        let (dtype, dims) = (part.dtype(), Shape::from(part.dims()));
        return Some(vec![Constant::deferred(dtype, &dims, Folded { node, output: 0, stored_part: Some(part) })]);
    }
    // Limit how often a large constant is loaded only to produce a small result.
    if let Some(largest) = &node.largest
        && largest.bytes() / SHRINK_RATIO > node.result_bytes().max(SMALL_TENSOR_BYTES / 4)
    {
        let reads = graph.folded_reads.entry(largest.identity()).or_default();
        *reads += 1;
        (*reads <= MAX_FOLDED_READS).then_some(())?;
    }
    let inputs_are_loaded = node.folded.inputs.iter().flatten().all(|input| input.loaded().is_some());
    // The optimizer looks for the 8-bit values behind weights, however small they are.
    let is_weights =
        operator.downcast::<Dequantize>().is_some() && outputs[0].rank() > Some(1) && node.result_bytes() > 4;
    if inputs_are_loaded && node.result_bytes() <= SMALL_TENSOR_BYTES && !is_weights {
        compute_now(&node)
    } else {
        defer(&node)
    }
}

/// Converts symbolic contents to a constant, if every element is a known number.
fn from_contents(fact: &Fact) -> Option<Constant> {
    let Contents::Dims(dims) = &fact.contents else { return None };
    let values: Vec<i64> = dims.iter().map(|dim| dim.fixed()).collect::<Option<_>>()?;
    Some(Tensor::from_slice(&fact.fixed_dims()?, &values).ok()?.cast(fact.dtype()).ok()?.into())
}

fn compute_now(node: &ConstantNode) -> Option<Vec<Constant>> {
    // A failure is left for run time, since a run may never reach the node.
    let results = node.run(ParallelContext::default(), &Budget::limited_to(MAX_FOLDED_GROWTH)).ok()?;
    let results: Vec<Constant> = results.into_iter().map(Constant::from).collect();
    results.iter().all(|result| result.memory() <= MAX_EAGER_BYTES).then_some(results)
}

fn defer(node: &Arc<ConstantNode>) -> Option<Vec<Constant>> {
    let shapes = node.shapes.as_ref()?;
    // Compare elements rather than bytes, so that weights stored in a narrow type are widened only once.
    let input_elements = total_elements(node.folded.inputs.iter().flatten().map(Constant::dims));
    let is_small_enough = node.result_bytes() <= MAX_FOLDED_GROWTH
        || total_elements(shapes.iter().map(|dims| &dims[..])) <= input_elements;
    // The size and cost of a string tensor do not follow from its element count.
    let dtypes = node.folded.inputs.iter().flatten().map(Constant::dtype).chain(node.dtypes.iter().copied());
    if !is_small_enough || node.nodes > MAX_FOLDED_NODES || dtypes.into_iter().any(|dtype| dtype == DType::String) {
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
struct ConstantNode {
    origin: Arc<Origin>,
    folded: FoldedNode,
    dtypes: Vec<DType>,
    /// The dims of the outputs, or `None` if they depend on the data.
    shapes: Option<Vec<Shape>>,
    /// The number of nodes needed to compute it, including those that compute its inputs.
    nodes: usize,
    /// See [`Load::work`].
    work: usize,
    /// The largest constant that it is computed from.
    largest: Option<Constant>,
}

impl ConstantNode {
    /// Returns `None` if the cost cannot be estimated in advance.
    fn new(
        pending: &PendingNode,
        operator: &Instance,
        inputs: Vec<Option<Constant>>,
        outputs: &[Fact],
    ) -> Option<ConstantNode> {
        let shapes: Option<Vec<Shape>> = outputs.iter().map(Fact::fixed_dims).collect();
        let results = total_elements(shapes.iter().flatten().map(|dims| &dims[..]));
        let input_dims: Vec<_> = inputs.iter().map(|input| input.as_ref().map_or(&[][..], Constant::dims)).collect();
        let multiply_adds = if results == 0 { 0 } else { operator.multiply_adds(&input_dims, results) };
        if multiply_adds == 0 && !pending.schema.takes_linear_time() {
            return None;
        }
        let present_inputs = || inputs.iter().flatten();
        let own_work = [total_elements(input_dims.into_iter()), results, multiply_adds / MULTIPLY_ADDS_PER_ELEMENT];
        Some(ConstantNode {
            origin: pending.origin.clone(),
            dtypes: outputs.iter().map(Fact::dtype).collect(),
            shapes,
            // The node runs once for each output.
            nodes: present_inputs().map(Constant::nodes).sum::<usize>()
                + inputs.len() / INPUTS_PER_NODE
                + outputs.len(),
            work: present_inputs().map(Constant::work).chain(own_work).fold(0, usize::saturating_add),
            largest: present_inputs().map(Constant::largest).max_by_key(|constant| constant.bytes()).cloned(),
            folded: FoldedNode { schema: pending.schema, operator: operator.clone(), inputs },
        })
    }

    /// The total size of the outputs, or 0 if their dims depend on the data.
    fn result_bytes(&self) -> usize {
        let results = self.shapes.iter().flatten().zip(&self.dtypes);
        results.map(|(dims, dtype)| dtype.memory_for(dims.iter().product())).fold(0, usize::saturating_add)
    }

    /// Loading the inputs recurses, so the computation is in a separate function to keep this stack frame small.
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
        check_cancellation(parallel).and(results.map_err(|error| error.context(&self.origin)))
    }
}

/// The loader of one output of a folded node.
pub struct Folded {
    node: Arc<ConstantNode>,
    output: usize,
    /// The same elements as a range of rows of a weight in a file, if they can be read without the rest.
    stored_part: Option<Constant>,
}

impl Folded {
    pub fn inputs(&self) -> impl Iterator<Item = &Constant> {
        self.node.folded.inputs.iter().flatten()
    }

    /// Recreates the node with new variables of `graph`. Also returns the index of this output.
    pub fn to_node(&self, graph: &mut TypedGraph) -> (TypedNode, usize) {
        let ConstantNode { origin, folded: FoldedNode { schema, operator, inputs }, dtypes, .. } = &*self.node;
        let inputs = inputs.iter().map(|input| Some(graph.add_constant(input.clone()?))).collect();
        let outputs = dtypes.iter().map(|&dtype| graph.add_variable(Fact::new(dtype.into(), None))).collect();
        let action = Action::Operator(operator.clone());
        (TypedNode { origin: origin.clone(), schema, action, inputs, outputs }, self.output)
    }

    /// The node, unless the output can be read from a file instead.
    fn node_to_run(&self) -> Option<&ConstantNode> {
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
        self.node_to_run().map_or(0, |node| node.work)
    }

    fn producer(&self) -> Option<&dyn Any> {
        Some(&self.node_to_run()?.folded)
    }

    fn nodes(&self) -> usize {
        self.node.nodes
    }

    fn largest_source(&self) -> Option<&Constant> {
        self.node_to_run()?.largest.as_ref()
    }
}
