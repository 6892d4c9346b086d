//! The [`Context`] that gives a running operator its inputs, outputs, scratch memory and threads.

use std::any::Any;
use std::sync::Arc;

use bytemuck::Pod;
use cameo_kernels::Isa;
use cameo_kernels::threads::ParallelContext;

use crate::error::{Result, check_cancellation, error};
use crate::tensor::{Budget, Buffer, DType, Element, Shape, Tensor, TensorMut, TensorRef, Value};

/// The instruction set, threads and memory budget that a computation may use.
#[derive(Clone, Copy)]
pub struct Resources<'a> {
    pub isa: Isa,
    pub parallel: ParallelContext<'a>,
    pub budget: &'a Budget,
}

impl<'a> Resources<'a> {
    /// Resources that use only the calling thread.
    pub fn serial(budget: &'a Budget) -> Self {
        Resources { isa: Isa::best(), parallel: ParallelContext::default(), budget }
    }

    /// Fails once the run has been cancelled or has timed out.
    pub fn check_cancellation(&self) -> Result<()> {
        check_cancellation(self.parallel)
    }
}

/// A constant input in the form that [`Operator::pack`](super::Operator::pack) returned, with its original type and
/// dims.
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
    /// Returns `None` if the input is absent or packed.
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

/// Temporary memory that all nodes share.
#[derive(Default)]
pub struct Scratch {
    pub buffer: Option<Buffer>,
    /// The largest request, in bytes, since this field was last reset.
    pub needed: usize,
}

/// Memory that outlasts one run of a node.
pub struct Workspace<'a> {
    pub scratch: &'a mut Scratch,
    /// This node's persistent state. Each clone of the model has its own.
    pub state: &'a mut Option<Box<dyn Any + Send + Sync>>,
}

/// The argument of [`Operator::run`](super::Operator::run).
///
/// The slices and tensors that it returns do not borrow the context, so an operator can hold several at once.
pub struct Context<'a> {
    pub resources: Resources<'a>,
    inputs: Inputs<'a>,
    /// The outputs that have not been handed out yet. Each one with inferred dims is already allocated, with arbitrary
    /// contents.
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

    /// Whether the output has taken over this input's memory, as
    /// [`Operator::may_overwrite`](super::Operator::may_overwrite) allows.
    pub fn is_overwritten(&self, input: usize) -> bool {
        matches!(self.inputs.value(input), Some(Value::None))
    }

    /// Whether the input is a constant that was packed when the model was built.
    pub fn is_packed(&self, input: usize) -> bool {
        matches!(self.inputs.sources[input], Source::Packed(_))
    }

    pub fn input_count(&self) -> usize {
        self.inputs.sources.len()
    }

    pub fn output_count(&self) -> usize {
        self.output_count
    }

    /// An input of any kind: tensor, sequence, map or optional. An absent input is an empty optional.
    #[inline]
    pub fn value(&self, input: usize) -> &'a Value {
        self.inputs.value(input).unwrap_or(const { &Value::None })
    }

    /// An optional tensor input.
    #[inline]
    pub fn optional(&self, input: usize) -> Option<TensorRef<'a>> {
        if let Value::Tensor(tensor) = self.value(input) { Some(tensor.dense()) } else { None }
    }

    /// A required tensor input. Panics if it is absent.
    #[inline]
    pub fn input(&self, input: usize) -> TensorRef<'a> {
        self.optional(input).expect("the schema requires this input")
    }

    /// The elements of a required tensor input.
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

    /// An output that is already allocated with the dims from shape inference. Outputs must be taken in order, each
    /// once.
    #[inline]
    pub fn output(&mut self, output: usize) -> Result<TensorMut<'a>> {
        match self.take(output) {
            Value::Tensor(tensor) => Ok(tensor.dense_mut()),
            _ => Err(error!(LimitExceeded, "the size of output {output} is too large to count")),
        }
    }

    /// The elements of [`Context::output`].
    pub fn output_values<T: Element>(&mut self, output: usize) -> Result<&'a mut [T]> {
        self.output(output)?.values()
    }

    /// Like [`Context::output_values`], for an optional output.
    pub fn optional_output_values<T: Element>(&mut self, output: usize) -> Result<Option<&'a mut [T]>> {
        (output < self.output_count).then(|| self.output_values(output)).transpose()
    }

    /// Allocates a zeroed output whose dims depend on the data.
    pub fn allocate_output(&mut self, output: usize, dtype: DType, dims: &[usize]) -> Result<TensorMut<'a>> {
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

    /// Scratch memory for `len` elements, with arbitrary contents. Call this at most once per run.
    pub fn scratch<T: Pod>(&mut self, len: usize) -> Result<&'a mut [T]> {
        let Scratch { buffer, needed } = self.scratch.take().expect("scratch memory is taken once");
        let bytes = len.saturating_mul(size_of::<T>());
        *needed = bytes.max(*needed);
        Ok(bytemuck::cast_slice_mut(&mut Buffer::grow(buffer, bytes, self.budget())?.bytes_mut()[..bytes]))
    }

    /// The state that the node keeps between runs, created by `init` on first use. Call this at most once per run.
    pub fn state<T: Any + Send + Sync>(&mut self, init: impl FnOnce() -> T) -> &'a mut T {
        let state = self.state.take().expect("the state is taken once").get_or_insert_with(|| Box::new(init()));
        state.downcast_mut().expect("a node's state has one type")
    }
}
