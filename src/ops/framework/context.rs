//! What an operator has while it runs.

use std::any::Any;
use std::sync::Arc;

use bytemuck::Pod;
use cameo_kernels::Isa;
use cameo_kernels::threads::ParallelContext;

use crate::error::{Result, check_cancellation, error};
use crate::tensor::{Budget, Buffer, DType, Element, Shape, Tensor, TensorMut, TensorRef, Value};

/// The threads and the memory that work may use.
#[derive(Clone, Copy)]
pub struct Resources<'a> {
    pub isa: Isa,
    pub parallel: ParallelContext<'a>,
    pub budget: &'a Budget,
}

impl<'a> Resources<'a> {
    /// The calling thread alone.
    pub fn serial(budget: &'a Budget) -> Self {
        Resources { isa: Isa::best(), parallel: ParallelContext::default(), budget }
    }

    /// Fails once the run has been cancelled or has timed out.
    pub fn check_cancellation(&self) -> Result<()> {
        check_cancellation(self.parallel)
    }
}

/// What [`Operator::pack`](super::Operator::pack) made of a constant.
pub struct PackedWeights {
    pub dtype: DType,
    pub dims: Shape,
    pub buffer: Buffer,
}

/// Where one input of a node comes from.
#[derive(Clone)]
pub enum Source {
    Absent,
    Variable(usize),
    Constant(Value),
    Packed(Arc<PackedWeights>),
}

/// A node's inputs in one run. All tensors among them are row-major.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub sources: &'a [Source],
    pub variables: &'a [Value],
}

impl<'a> Inputs<'a> {
    /// `None` if it is absent or packed.
    #[inline]
    pub fn value(self, input: usize) -> Option<&'a Value> {
        match self.sources.get(input)? {
            Source::Variable(variable) => Some(&self.variables[*variable]),
            Source::Constant(value) => Some(value),
            Source::Absent | Source::Packed(_) => None,
        }
    }

    /// The dims of an input that the schema requires.
    #[inline]
    pub fn dims(self, input: usize) -> &'a [usize] {
        self.layout(input).expect("the schema requires this input").1
    }

    /// The type and dims of a tensor, packed or not.
    #[inline]
    pub fn layout(self, input: usize) -> Option<(DType, &'a [usize])> {
        match (self.sources.get(input)?, self.value(input)) {
            (Source::Packed(weights), _) => Some((weights.dtype, &weights.dims)),
            (_, Some(Value::Tensor(tensor))) => Some((tensor.dtype(), tensor.dims())),
            _ => None,
        }
    }
}

/// The temporary memory that all nodes share.
#[derive(Default)]
pub struct Scratch {
    pub buffer: Option<Buffer>,
    /// The most bytes that it was asked for, since this was last cleared.
    pub needed: usize,
}

/// Memory that outlasts one run of a node.
pub struct Workspace<'a> {
    pub scratch: &'a mut Scratch,
    /// This node's own, in one clone of the model.
    pub state: &'a mut Option<Box<dyn Any + Send + Sync>>,
}

/// Borrows that it gives out do not hold the context itself, so that several can be had at once.
pub struct Context<'a> {
    pub resources: Resources<'a>,
    inputs: Inputs<'a>,
    /// Those not yet given out. Each whose dims the rule gave is a tensor of arbitrary contents.
    outputs: &'a mut [Value],
    output_count: usize,
    scratch: Option<&'a mut Scratch>,
    state: Option<&'a mut Option<Box<dyn Any + Send + Sync>>>,
}

impl<'a> Context<'a> {
    pub fn new(
        resources: Resources<'a>,
        inputs: Inputs<'a>,
        outputs: &'a mut [Value],
        workspace: Workspace<'a>,
    ) -> Self {
        let (scratch, state) = (Some(workspace.scratch), Some(workspace.state));
        Context { resources, inputs, output_count: outputs.len(), outputs, scratch, state }
    }

    pub fn isa(&self) -> Isa {
        self.resources.isa
    }

    pub fn parallel(&self) -> ParallelContext<'a> {
        self.resources.parallel
    }

    pub fn budget(&self) -> &'a Budget {
        self.resources.budget
    }

    pub fn inputs(&self) -> Inputs<'a> {
        self.inputs
    }

    /// Whether an input has become the output, as [`Operator::may_overwrite`](super::Operator::may_overwrite) allows.
    pub fn is_overwritten(&self, input: usize) -> bool {
        matches!(self.inputs.value(input), Some(Value::None))
    }

    pub fn input_count(&self) -> usize {
        self.inputs.sources.len()
    }

    pub fn output_count(&self) -> usize {
        self.output_count
    }

    /// An input of any kind; an empty optional if it is absent.
    #[inline]
    pub fn value(&self, input: usize) -> &'a Value {
        self.inputs.value(input).unwrap_or(const { &Value::None })
    }

    #[inline]
    pub fn optional(&self, input: usize) -> Option<TensorRef<'a>> {
        if let Value::Tensor(tensor) = self.value(input) { Some(tensor.dense()) } else { None }
    }

    #[inline]
    pub fn input(&self, input: usize) -> TensorRef<'a> {
        self.optional(input).expect("the schema requires this input")
    }

    #[inline]
    pub fn values<T: Element>(&self, input: usize) -> Result<&'a [T]> {
        self.input(input).values()
    }

    #[inline]
    pub fn optional_values<T: Element>(&self, input: usize) -> Result<Option<&'a [T]>> {
        self.optional(input).map(TensorRef::values).transpose()
    }

    #[inline]
    pub fn dtype(&self, input: usize) -> DType {
        let dtype = self.inputs.layout(input).map(|(dtype, _)| dtype);
        dtype.or_else(|| self.is_overwritten(input).then_some(DType::F32)).expect("the schema requires this input")
    }

    #[inline]
    pub fn dims(&self, input: usize) -> &'a [usize] {
        self.inputs.dims(input)
    }

    /// Outputs must be taken in order, each once.
    fn take(&mut self, output: usize) -> &'a mut Value {
        let skipped = output - (self.output_count - self.outputs.len());
        let (taken, rest) =
            std::mem::take(&mut self.outputs)[skipped..].split_first_mut().expect("the node has this output");
        self.outputs = rest;
        taken
    }

    /// An output whose dims the rule gave.
    #[inline]
    pub fn output(&mut self, output: usize) -> Result<TensorMut<'a>> {
        match self.take(output) {
            Value::Tensor(tensor) => Ok(tensor.dense_mut()),
            _ => Err(error!(LimitExceeded, "the size of output {output} is too large to count")),
        }
    }

    pub fn results<T: Element>(&mut self, output: usize) -> Result<&'a mut [T]> {
        self.output(output)?.values()
    }

    /// As [`Context::results`], for an output that the node may not have.
    pub fn optional_results<T: Element>(&mut self, output: usize) -> Result<Option<&'a mut [T]>> {
        (output < self.output_count).then(|| self.results(output)).transpose()
    }

    /// A zeroed output whose dims depend on the data.
    pub fn emit(&mut self, output: usize, dtype: DType, dims: &[usize]) -> Result<TensorMut<'a>> {
        let (tensor, slot) = (Tensor::zeros(dtype, dims, self.budget())?, self.take(output));
        *slot = tensor.into();
        let Value::Tensor(tensor) = slot else { unreachable!("it was just set") };
        Ok(tensor.dense_mut())
    }

    /// Sets an output, if the node has it.
    pub fn set(&mut self, output: usize, value: impl Into<Value>) {
        if output < self.output_count {
            *self.take(output) = value.into();
        }
    }

    /// Memory of arbitrary contents. It can be had once in a run.
    pub fn scratch<T: Pod>(&mut self, len: usize) -> Result<&'a mut [T]> {
        let Scratch { buffer, needed } = self.scratch.take().expect("scratch memory is taken once");
        let bytes = len.saturating_mul(size_of::<T>());
        *needed = bytes.max(*needed);
        Ok(bytemuck::cast_slice_mut(&mut Buffer::grow(buffer, bytes, self.budget())?.bytes_mut()[..bytes]))
    }

    /// What the node keeps from run to run. It can be had once in a run.
    pub fn state<T: Any + Send + Sync>(&mut self, first: impl FnOnce() -> T) -> &'a mut T {
        let state = self.state.take().expect("the state is taken once").get_or_insert_with(|| Box::new(first()));
        state.downcast_mut().expect("a node's state has one type")
    }
}
