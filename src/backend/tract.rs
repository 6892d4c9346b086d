//! tract on the whole graph, as a second opinion.
//!
//! Our inference first checks the graph for the shapes of a run, and settles its arithmetic on dims.
//! tract then gets the model's own nodes, none of our expansions or passes.

use std::sync::Arc;

use super::{Program, Session};
use crate::error::{Result, ensure, error, list_names};
use crate::graph::{Attribute, Constant, Graph, Node, STANDARD, VariableId};
use crate::infer::lower;
use crate::onnx::export::Export;
use crate::ops::bridge::{Compiled, Plans};
use crate::ops::{Fact, Resources, dims_of};
use crate::tensor::{Budget, Buffer, DType, Kind, Tensor, TensorRef, Value};

/// The operators that tract gets right in all the standard's tests that it takes.
const TRUSTED: &str = "Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh AveragePool BatchNormalization Cast Ceil \
    Clip Concat Constant ConstantOfShape Conv ConvTranspose Cos Cosh CumSum DepthToSpace Div Einsum Elu Equal Erf Exp Expand \
    Flatten Floor GRU Gather GatherElements Gelu Gemm GlobalAveragePool GlobalMaxPool Greater GreaterOrEqual HardSigmoid \
    HardSwish Identity InstanceNormalization IsInf IsNaN LRN LSTM LayerNormalization LeakyRelu Less LessOrEqual Log \
    MatMul Max MaxPool Mean Min Mish Mul Neg Not Or PRelu Pad Pow RNN Range Reciprocal ReduceL1 ReduceL2 ReduceMax ReduceMean \
    ReduceMin ReduceProd ReduceSum Relu Reshape Round Selu Shape Sigmoid Sign Sin Sinh Size Slice Softmax Softplus Softsign \
    Split Sqrt Squeeze Sub Sum Tan Tanh Tile Transpose Trilu Unsqueeze Where Xor";

fn is_trusted(node: &Node) -> bool {
    let forward = node.attributes.get("direction").is_none_or(|direction| *direction == Attribute::from("forward"));
    let plain_gates =
        ["activations", "clip", "input_forget", "layout"].iter().all(|name| node.attributes.get(name).is_none());
    let dilated_mean = node.op_type == "AveragePool"
        && node
            .attributes
            .get("dilations")
            .is_some_and(|steps| matches!(steps, Attribute::Ints(steps) if steps.iter().any(|&step| step > 1)));
    !dilated_mean
        && node.domain == STANDARD
        && TRUSTED.split_whitespace().any(|name| name == node.op_type)
        && forward
        && plain_gates
}

#[derive(Clone)]
struct Tract(Arc<Shared>);

struct Shared {
    /// With its weights in memory.
    graph: Graph,
    inputs: Vec<VariableId>,
    outputs: Vec<VariableId>,
    dtypes: Vec<DType>,
    plans: Plans,
}

pub fn prepare(program: Program, resources: Resources) -> Result<Box<dyn Session>> {
    let Program { graph, inputs, outputs, typed, .. } = program;
    let nodes = graph.nodes_behind(outputs);
    let refused: std::collections::BTreeSet<&str> =
        nodes.iter().filter(|node| !is_trusted(node)).map(|node| &*node.origin.op_type).collect();
    ensure!(
        refused.is_empty(),
        Unsupported,
        "the tract backend is not trusted with these nodes: {}",
        list_names(refused)
    );
    for fact in typed.inputs.iter().chain(&typed.outputs).map(|&id| typed.fact(id)) {
        ensure!(
            fact.ty.kind == Kind::Tensor,
            Unsupported,
            "the tract backend takes and gives only tensors, not a {}",
            fact.ty
        );
        Compiled::datum_type(fact.dtype())?;
    }
    let graph =
        in_memory(Graph { nodes: nodes.into_iter().cloned().collect(), ..graph.clone() }, outputs, resources.budget)?;
    let dtypes = typed.outputs.iter().map(|&id| typed.fact(id).dtype()).collect();
    Ok(Box::new(Tract(Arc::new(Shared {
        graph,
        inputs: inputs.into(),
        outputs: outputs.into(),
        dtypes,
        plans: Plans::default(),
    }))))
}

/// Loads the constants that are needed and drops the others, so that the file is not touched again.
fn in_memory(mut graph: Graph, outputs: &[VariableId], budget: &Budget) -> Result<Graph> {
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

impl Shared {
    fn compile(&self, tensors: &[TensorRef], budget: &Budget) -> Result<Arc<Compiled>> {
        let facts = self
            .inputs
            .iter()
            .zip(tensors)
            .map(|(&id, tensor)| (id, Fact::new(tensor.dtype.into(), Some(dims_of(tensor.dims)))));
        let lowered = lower(&self.graph, facts.collect(), &self.outputs, &Default::default())?;
        let fact =
            |id: VariableId| lowered.graph.fact(lowered.variables[id.0].expect("the outputs need this variable"));
        // Integers and what the model itself states; any arithmetic on floats is tract's to do.
        let settled = |id: VariableId| {
            fact(id).constant().filter(|constant| constant.loaded().is_some() && constant.dtype() == DType::I64)
        };

        let (mut model, mut defined, mut opset) = (Export::default(), vec![false; self.graph.variables.len()], 13);
        for (&id, tensor) in self.inputs.iter().zip(tensors) {
            model.input(id.0, tensor.dtype, tensor.dims);
            defined[id.0] = true;
        }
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
            .filter(|node| node.op_type != "Constant" && !node.outputs.iter().all(|&id| settled(id).is_some()))
        {
            admit(node, &fact, budget).map_err(|error| error.within(&node.origin))?;
            node.reads().try_for_each(|id| define(&mut model, id, false))?;
            node.outputs.iter().try_for_each(|&id| define(&mut model, id, true))?;
            let inputs: Vec<_> = node.inputs.iter().map(|input| input.map(|id| id.0)).collect();
            let outputs: Vec<_> = node.outputs.iter().map(|id| id.0).collect();
            model.node(&node.origin.to_string(), &node.op_type, &node.attributes, &inputs, &outputs)?;
            opset = node.opset;
        }
        for &id in &self.outputs {
            define(&mut model, id, false)?;
            model.output(id.0);
        }
        Compiled::new(&model.encode(opset))
    }
}

/// Checks what tract would not: that the node's results have known sizes which fit, and its corner cases.
fn admit<'a>(node: &Node, fact: &impl Fn(VariableId) -> &'a Fact, budget: &Budget) -> Result<()> {
    for variable in node.reads().chain(node.outputs.iter().copied()).map(fact) {
        let dims = variable
            .fixed_dims()
            .ok_or_else(|| error!(Unsupported, "the tract backend needs dims that do not depend on data"))?;
        Compiled::datum_type(variable.dtype())?;
        Buffer::new(variable.dtype().bytes_for(dims.iter().product()), budget)?;
    }
    let pads = match (node.attributes.get("pads"), node.inputs.get(1).copied().flatten()) {
        _ if node.op_type != "Pad" => Some(Vec::new()),
        (Some(Attribute::Ints(pads)), _) => Some(pads.to_vec()),
        (_, pads) => pads.and_then(|pads| Some(fact(pads).tensor()?.ints().ok()?.to_vec())),
    };
    ensure!(
        pads.is_some_and(|pads| pads.iter().all(|&pad| pad >= 0)),
        Unsupported,
        "the tract backend is not trusted with negative pads"
    );
    Ok(())
}

impl Session for Tract {
    fn run(
        &mut self,
        inputs: &mut dyn Iterator<Item = Value>,
        _bound: &[Option<Tensor>],
        resources: Resources,
        results: &mut Vec<Value>,
    ) -> Result<()> {
        let values: Vec<Value> = inputs.collect();
        let tensors = values.iter().map(|value| value.as_tensor().map(Tensor::dense)).collect::<Result<Vec<_>>>()?;
        let plan = self.0.plans.get(&tensors, || self.0.compile(&tensors, resources.budget))?;
        results.extend(plan.run(&tensors, &self.0.dtypes, resources)?.into_iter().map(Value::from));
        Ok(())
    }

    fn fork(&self) -> Box<dyn Session> {
        Box::new(self.clone())
    }
}
