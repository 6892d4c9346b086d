//! Custom operators, which the caller implements.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::prelude::*;
use crate::graph::{Attribute, Node, Port};
use crate::tensor::{Budget, Kind};

/// Marked as random because the caller's code may do anything, so custom nodes are never folded or merged.
pub const CUSTOM: &Schema = &Schema::private("Custom").role(Role::Contains).inputs(0, MANY).outputs(MANY).random();

/// What is known about a custom operator's node before a run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CustomNode {
    /// The opset version that the model imports for the node's domain.
    pub opset: i64,
    /// The type and dims of each input, or `None` for an absent input.
    pub inputs: Vec<Option<Port>>,
    /// The value of each input that is a small constant.
    pub constants: Vec<Option<Tensor>>,
    /// The node's attributes as tensors: a number or a string is a scalar, and a list is 1-D.
    pub attributes: BTreeMap<String, Tensor>,
}

/// Runs one node. The clones of a model may call it at the same time.
pub type CustomKernel = Box<dyn Fn(&mut CustomCall) -> Result<()> + Send + Sync>;

/// Checks a node, sets the type and any known dims of each output, and returns the kernel.
pub type CustomInfer = dyn Fn(&CustomNode, &mut [Port]) -> Result<CustomKernel> + Send + Sync;

/// Custom operators, by domain and name.
#[derive(Clone, Default)]
pub struct CustomOperators(BTreeMap<String, BTreeMap<String, Arc<CustomInfer>>>);

impl fmt::Debug for CustomOperators {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_map().entries(self.0.iter().map(|(domain, operators)| (domain, operators.keys()))).finish()
    }
}

impl CustomOperators {
    pub fn add(&mut self, domain: &str, op_type: &str, infer: Arc<CustomInfer>) -> Result<()> {
        ensure!(domain != PRIVATE, InvalidArgument, "the domain {PRIVATE} is Cameo's own");
        let operators = self.0.entry(if domain == "ai.onnx" { "" } else { domain }.into()).or_default();
        ensure!(!operators.contains_key(op_type), DuplicateName, "the operator {op_type:?} was already added");
        operators.insert(op_type.into(), infer);
        Ok(())
    }

    pub fn find(&self, node: &Node) -> Option<&CustomInfer> {
        self.0.get(&node.domain)?.get(&node.op_type).map(|infer| &**infer)
    }
}

fn as_tensor(name: &str, attribute: &Attribute) -> Result<Tensor> {
    match attribute {
        Attribute::Float(value) => Tensor::scalar(*value),
        Attribute::Int(value) => Tensor::scalar(*value),
        Attribute::Text(text) => Tensor::scalar(text.clone()),
        Attribute::Floats(values) => Tensor::list(values),
        Attribute::Ints(values) => Tensor::list(values),
        Attribute::Texts(texts) => Tensor::list(texts),
        Attribute::Tensor(constant) => constant.load(&Budget::default()),
        other => bail!(Unsupported, "the attribute {name:?} is {}, which custom operators cannot take", other.kind()),
    }
}

/// Builds the operator for a custom node whose inputs have these names and facts.
pub fn custom_operator(infer: &CustomInfer, node: &Node, inputs: &[Option<(&str, &Fact)>]) -> Built {
    if let Some((name, fact)) = inputs.iter().flatten().find(|(_, fact)| fact.ty.kind != Kind::Tensor) {
        bail!(Unsupported, "the input {name:?} is a {}, and custom operators take only tensors", fact.ty);
    }
    let attributes = node.attributes.iter().map(|(name, value)| Ok((name.into(), as_tensor(name, value)?)));
    let described = CustomNode {
        opset: node.opset,
        inputs: inputs.iter().map(|input| input.map(|(name, fact)| fact.port(name))).collect(),
        constants: inputs.iter().map(|input| input.as_ref()?.1.constant()?.small().cloned()).collect(),
        attributes: attributes.collect::<Result<_>>()?,
    };
    let mut outputs = vec![Port::default(); node.outputs.len()];
    let kernel = infer(&described, &mut outputs)?;
    let dtype = |(output, port): (usize, &Port)| {
        let ty = port.ty.filter(|ty| ty.kind == Kind::Tensor);
        ty.map(|ty| ty.dtype).ok_or_else(|| error!(InvalidArgument, "the operator gave output {output} no tensor type"))
    };
    built(Custom { kernel, dtypes: outputs.iter().enumerate().map(dtype).collect::<Result<_>>()?, outputs })
}

struct Custom {
    kernel: CustomKernel,
    /// The outputs as the caller's shape inference declared them. Later nodes rely on these, so every run is checked
    /// against them.
    outputs: Vec<Port>,
    dtypes: Vec<DType>,
}

impl Operator for Custom {
    fn output_type(&self, output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(self.dtypes[output].into())
    }

    fn infer(&self, _inputs: &Facts) -> Inferred<Shapes> {
        Ok(self.outputs.iter().map(Fact::dims_of_port).collect())
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        // The kernel may keep a clone of an input, and the next run overwrites a view that is bound to an output.
        let retainable =
            |tensor: &Tensor| if tensor.is_taken() { tensor.owned(cx.budget()) } else { Ok(tensor.clone()) };
        let input = |input| cx.inputs().value(input).map(|value| retainable(value.as_tensor()?)).transpose();
        let tensors = (0..cx.input_count()).map(input).collect::<Result<Vec<_>>>()?;
        let inputs = tensors.iter().map(Option::as_ref).collect();
        let outputs = vec![None; self.outputs.len()];
        let mut call = CustomCall { operator: self, resources: cx.resources, inputs, outputs };
        (self.kernel)(&mut call)?;
        for (output, tensor) in call.outputs.into_iter().enumerate() {
            cx.set(output, tensor.ok_or_else(|| error!(InvalidArgument, "the operator did not give output {output}"))?);
        }
        Ok(())
    }
}

/// One call of a custom operator's kernel, which must set each output exactly once.
pub struct CustomCall<'a> {
    operator: &'a Custom,
    resources: Resources<'a>,
    inputs: Vec<Option<&'a Tensor>>,
    outputs: Vec<Option<Tensor>>,
}

impl<'a> CustomCall<'a> {
    /// The inputs, in row-major order. An absent input is `None`.
    pub fn inputs(&self) -> &[Option<&'a Tensor>] {
        &self.inputs
    }

    /// Fails once the run has been cancelled or has timed out.
    pub fn check_interruption(&self) -> Result<()> {
        self.resources.check_cancellation()
    }

    /// Checks that an output has not been set yet and may have these dims. Returns its element type.
    fn check_output(&self, output: usize, dims: &[usize]) -> Result<DType> {
        let count = self.outputs.len();
        ensure!(output < count, IndexOutOfRange, "there is no output {output}: there are {count}");
        ensure!(self.outputs[output].is_none(), DuplicateName, "output {output} was already given");
        let port = &self.operator.outputs[output];
        ensure!(port.admits(dims), ShapeMismatch, "output {output} was inferred as {port}, but has the dims {dims:?}");
        Ok(self.operator.dtypes[output])
    }

    /// Sets an output to a tensor, which is copied only if it is a view.
    pub fn set_output(&mut self, output: usize, tensor: &Tensor) -> Result<()> {
        let dtype = self.check_output(output, tensor.dims())?;
        ensure!(dtype == tensor.dtype(), TypeMismatch, "output {output} was inferred as {dtype}, but is {tensor:?}");
        self.outputs[output] = Some(tensor.owned(self.resources.budget)?);
        Ok(())
    }

    fn allocate(&mut self, output: usize, dims: &[usize]) -> Result<TensorMut<'_>> {
        let tensor = Tensor::zeros(self.check_output(output, dims)?, dims, self.resources.budget)?;
        Ok(self.outputs[output].insert(tensor).dense_mut())
    }

    /// Allocates an output filled with zeros, and returns its elements for the kernel to overwrite.
    pub fn allocate_output<T: Element>(&mut self, output: usize, dims: &[usize]) -> Result<&mut [T]> {
        self.allocate(output, dims)?.values()
    }

    /// Like [`CustomCall::allocate_output`], but returns bytes in the layout of ONNX's `raw_data`.
    pub fn allocate_output_bytes(&mut self, output: usize, dims: &[usize]) -> Result<&mut [u8]> {
        ensure!(
            self.check_output(output, dims)? != DType::String,
            TypeMismatch,
            "strings are not stored as plain bytes"
        );
        Ok(self.allocate(output, dims)?.stored())
    }
}
