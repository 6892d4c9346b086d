//! Restricts a graph to what tract is known to compute correctly, for the `tract` and `cuda` backends.
//!
//! Cameo's shape inference first checks the graph for a run's input shapes, and folds its shape arithmetic. tract then
//! gets the model's original nodes, without Cameo's decompositions or optimizations.

use cameo_kernels::threads::ParallelContext;

use super::compiled::Compiled;
use super::{Backend, Program};
use crate::error::{Result, ensure, error, list_names};
use crate::graph::{Attribute, Constant, Graph, Node, STANDARD, VariableId};
use crate::infer::{Lowered, lower};
use crate::onnx::export::Export;
use crate::ops::{Fact, Resources, dims_of, index_within};
use crate::tensor::{Budget, Buffer, DType, Kind, Shape};

/// The operators for which tract passes every ONNX conformance test that it accepts.
const TRUSTED: &str = "Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization Cast \
    Ceil Clip Concat Constant ConstantOfShape Conv ConvTranspose Cos Cosh CumSum DepthToSpace Div Einsum Elu Equal Erf \
    Exp Expand Flatten Floor GRU Gather GatherElements GatherND Gelu Gemm GlobalAveragePool GlobalMaxPool Greater \
    GreaterOrEqual HardSigmoid HardSwish Identity InstanceNormalization IsInf IsNaN LRN LSTM LayerNormalization \
    LeakyRelu Less LessOrEqual Log MatMul Max MaxPool Mean Min Mish Mul Neg Not Or PRelu Pad Pow RNN Range Reciprocal \
    ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum Relu Reshape Round Selu Shape Sigmoid Sign \
    Sin Sinh Size Slice Softmax Softplus Softsign Split Sqrt Squeeze Sub Sum Tan Tanh Tile Transpose Trilu Unsqueeze \
    Where Xor";

fn is_trusted(node: &Node) -> bool {
    let forward = node.attributes.get("direction").is_none_or(|direction| *direction == Attribute::from("forward"));
    let default_rnn_attributes =
        ["activations", "clip", "input_forget", "layout"].iter().all(|name| node.attributes.get(name).is_none());
    let dilated_average_pool = node.op_type == "AveragePool"
        && node
            .attributes
            .get("dilations")
            .is_some_and(|steps| matches!(steps, Attribute::Ints(steps) if steps.iter().any(|&step| step > 1)));
    let batched = node.attributes.get("batch_dims").is_some_and(|count| !matches!(count, Attribute::Int(0)));
    !dilated_average_pool
        && !batched
        && !takes_diagonal(node)
        && node.attributes.get("output_shape").is_none()
        && node.domain == STANDARD
        && TRUSTED.split_whitespace().any(|name| name == node.op_type)
        && forward
        && default_rnn_attributes
}

/// Whether the node is an Einsum that repeats a letter within one operand.
fn takes_diagonal(node: &Node) -> bool {
    let Some(Attribute::Text(equation)) = node.attributes.get("equation") else { return false };
    let repeats = |term: &[u8]| (0..term.len()).any(|i| term[i].is_ascii_alphabetic() && term[..i].contains(&term[i]));
    equation.as_bytes().split(|byte| b",>".contains(byte)).any(repeats)
}

pub struct VettedGraph {
    backend: Backend,
    /// The needed nodes, with their weights loaded.
    graph: Graph,
    inputs: Vec<(VariableId, DType)>,
    outputs: Vec<VariableId>,
    pub output_types: Vec<DType>,
}

impl VettedGraph {
    pub fn new(backend: Backend, program: &Program, budget: &Budget) -> Result<Self> {
        let Program { graph, inputs, outputs, typed, .. } = *program;
        let nodes = graph.needed_nodes(outputs);
        let refused: std::collections::BTreeSet<&str> =
            nodes.iter().filter(|node| !is_trusted(node)).map(|node| &*node.origin.op_type).collect();
        ensure!(refused.is_empty(), Unsupported, "{backend} is not trusted with these nodes: {}", list_names(refused));
        for fact in typed.inputs.iter().chain(&typed.outputs).map(|&id| typed.fact(id)) {
            let ty = fact.ty;
            ensure!(ty.kind == Kind::Tensor, Unsupported, "{backend} takes and gives only tensors, not a {ty}");
            Compiled::datum_type(ty.dtype)?;
        }
        Ok(VettedGraph {
            backend,
            graph: load_constants(
                Graph { nodes: nodes.into_iter().cloned().collect(), ..graph.clone() },
                outputs,
                budget,
            )?,
            inputs: inputs.iter().zip(&typed.inputs).map(|(&id, &input)| (id, typed.fact(input).dtype())).collect(),
            outputs: outputs.into(),
            output_types: typed.outputs.iter().map(|&id| typed.fact(id).dtype()).collect(),
        })
    }

    /// Cameo's typed graph for inputs of these shapes.
    pub fn lower(&self, shapes: &[Shape], parallel: ParallelContext) -> Result<Lowered> {
        let inputs = self.inputs.iter().zip(shapes);
        let facts = inputs.map(|(&(id, dtype), dims)| (id, Fact::new(dtype.into(), Some(dims_of(dims)))));
        lower(&self.graph, facts.collect(), &self.outputs, &Default::default(), parallel)
    }

    /// Encodes the graph as ONNX, for inputs of these shapes.
    pub fn encode(&self, shapes: &[Shape], resources: Resources) -> Result<Vec<u8>> {
        let budget = resources.budget;
        let lowered = self.lower(shapes, resources.parallel)?;
        let fact =
            |id: VariableId| lowered.graph.fact(lowered.variables[id.0].expect("the outputs need this variable"));
        // Only folded int64 values replace their nodes. All float arithmetic is left to tract.
        let folded = |id: VariableId| {
            fact(id).constant().filter(|constant| constant.loaded().is_some() && constant.dtype() == DType::I64)
        };

        let mut model = Export::default();
        let mut defined = vec![false; self.graph.variables.len()];
        let mut opset = 13;
        for (&(id, dtype), dims) in self.inputs.iter().zip(shapes) {
            model.input(id.0, dtype, dims);
            defined[id.0] = true;
        }
        // Exports a constant as an initializer on its first use, unless an exported node computes it.
        let mut define = |model: &mut Export, id: VariableId, computed: bool| {
            let is_new = !std::mem::replace(&mut defined[id.0], true);
            fact(id)
                .constant()
                .filter(|_| is_new && !computed)
                .map_or(Ok(()), |constant| model.constant(id.0, &constant.load(budget)?))
        };
        for node in self
            .graph
            .nodes
            .iter()
            .filter(|node| node.op_type != "Constant" && !node.outputs.iter().all(|&id| folded(id).is_some()))
        {
            check_node(self.backend, node, &fact, budget).map_err(|error| error.context(&node.origin))?;
            node.reads().try_for_each(|id| define(&mut model, id, false))?;
            node.outputs.iter().try_for_each(|&id| define(&mut model, id, true))?;
            // With the outputs declared, tract fails if it infers different dims.
            for &id in &node.outputs {
                model.declare(id.0, fact(id).dtype(), &fact(id).fixed_dims().unwrap_or_default());
            }
            let inputs: Vec<_> = node.inputs.iter().map(|input| input.map(|id| id.0)).collect();
            let outputs: Vec<_> = node.outputs.iter().map(|id| id.0).collect();
            model.node(&node.origin.to_string(), &node.op_type, &node.attributes, &inputs, &outputs)?;
            opset = node.opset;
        }
        for &id in &self.outputs {
            define(&mut model, id, false)?;
            model.output(id.0);
        }
        Ok(model.encode(opset))
    }
}

/// Loads the needed constants and drops the others, so that the file is never read again.
fn load_constants(mut graph: Graph, outputs: &[VariableId], budget: &Budget) -> Result<Graph> {
    let needed: std::collections::HashSet<_> =
        graph.nodes.iter().flat_map(Node::reads).chain(outputs.iter().copied()).collect();
    let load = |constant: &Constant| constant.load(budget).map(Constant::from);
    for (index, variable) in graph.variables.iter_mut().enumerate() {
        variable.constant =
            variable.constant.as_ref().filter(|_| needed.contains(&VariableId(index))).map(load).transpose()?;
    }
    for node in &mut graph.nodes {
        for name in ["value", "sparse_value"] {
            if let Some(Attribute::Tensor(constant)) = node.attributes.get(name) {
                node.attributes = node.attributes.clone().with(name, Attribute::Tensor(load(constant)?));
            }
        }
    }
    Ok(graph)
}

/// Checks what tract does not: that the node's tensors have static shapes and fit in memory, and that the node is not a
/// corner case that tract gets wrong.
fn check_node<'a>(
    backend: Backend,
    node: &Node,
    fact: &impl Fn(VariableId) -> &'a Fact,
    budget: &Budget,
) -> Result<()> {
    for variable in node.reads().chain(node.outputs.iter().copied()).map(fact) {
        let dims = variable
            .fixed_dims()
            .ok_or_else(|| error!(Unsupported, "{backend} needs dims that do not depend on data"))?;
        Compiled::datum_type(variable.dtype())?;
        Buffer::new(variable.dtype().bytes_for(dims.iter().product()), budget)?;
    }
    let input = |index: usize| node.inputs.get(index).copied().flatten().map(fact);
    let Some(first) = input(0) else { return Ok(()) };
    let dims = first.fixed_dims().unwrap_or_default();
    let bad_case = match &*node.op_type {
        "Pad" => bad_pad_case(node, &dims, input(1), input(2).is_some()),
        "AveragePool" => window_exceeds_input(node, &dims).then_some("a window that is larger than its padded input"),
        "GatherND" => (!has_plain_indices(&dims, input(1), budget)?).then_some("indices that are negative or may vary"),
        "Gemm" => (!matches!(first.dtype(), DType::F32 | DType::F64)).then_some("integers here"),
        "MaxPool" => (node.outputs.len() > 1).then_some("the indices of a maximum"),
        "ReduceMax" | "ReduceMin" => dims.contains(&0).then_some("an empty tensor here"),
        _ => None,
    };
    bad_case.map_or(Ok(()), |case| Err(error!(Unsupported, "{backend} is not trusted with {case}")))
}

/// Whether a pooling window is larger than the padded input along any axis. `dims` are the input's.
fn window_exceeds_input(node: &Node, dims: &[usize]) -> bool {
    let list = |name| if let Some(Attribute::Ints(values)) = node.attributes.get(name) { &values[..] } else { &[] };
    let (kernel, pads) = (list("kernel_shape"), list("pads"));
    let padding = |axis: usize| pads.iter().skip(axis).step_by(kernel.len()).sum::<i64>();
    kernel.iter().zip(dims.iter().skip(2)).enumerate().any(|(axis, (&taps, &size))| taps > size as i64 + padding(axis))
}

/// Describes the problem if tract would compute this Pad incorrectly. `dims` are the input's.
fn bad_pad_case(node: &Node, dims: &[usize], pads: Option<&Fact>, has_value: bool) -> Option<&'static str> {
    let pads = match node.attributes.get("pads") {
        Some(Attribute::Ints(pads)) => Some(pads.to_vec()),
        _ => pads.and_then(|pads| Some(pads.tensor()?.ints().ok()?.to_vec())),
    };
    let Some(pads) = pads.filter(|pads| pads.iter().all(|&pad| pad >= 0)) else { return Some("negative pads") };
    let has_mode = |mode: &str| node.attributes.get("mode") == Some(&mode.into());
    // With an `axes` input, assume that any pad may apply to the shortest axis.
    let length = |i: usize| if pads.len() == 2 * dims.len() { dims.get(i % dims.len()) } else { dims.iter().min() };
    if has_value && ["edge", "reflect", "wrap"].into_iter().any(has_mode) {
        Some("a value that the mode does not use")
    } else if has_mode("reflect")
        && pads.iter().enumerate().any(|(i, &pad)| pad > 0 && Some(&(pad as usize)) >= length(i))
    {
        Some("a reflection that is longer than its axis")
    } else {
        None
    }
}

/// Whether GatherND's `indices` are constant and non-negative. Fails if an index is out of range for `dims`.
fn has_plain_indices(dims: &[usize], indices: Option<&Fact>, budget: &Budget) -> Result<bool> {
    let Some(constant) = indices.and_then(Fact::constant) else { return Ok(false) };
    let indices = constant.load(budget)?;
    let index_len = indices.dims().last().copied().unwrap_or(0);
    let indices = indices.dense().ints()?;
    for (&index, &length) in indices.iter().zip(dims.iter().take(index_len).cycle()) {
        index_within(index, length)?;
    }
    Ok(indices.iter().all(|&index| index >= 0))
}
