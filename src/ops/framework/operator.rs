//! The [`Operator`] trait, and the capabilities that an operator declares to the optimizer.

use std::any::Any;
use std::ops::{Deref, Range};
use std::sync::Arc;

use cameo_kernels::elementwise::activation::Activation;
use cameo_kernels::elementwise::arithmetic::Arithmetic;

use super::context::{Context, Resources, Source};
use super::dim::{Dim, Dims};
use super::fact::{Facts, InferError, Inferred, Shapes};
use crate::error::Result;
use crate::graph::Attributes;
use crate::tensor::{Buffer, DType, TensorRef, Type};

/// The computation of one node. The implementing type holds the node's parsed attributes.
///
/// Only [`Operator::infer`] and [`Operator::run`] are required. Most other methods enable optimizations.
pub trait Operator: Any + Send + Sync {
    /// The type of an output. By default, that of the first input.
    fn output_type(&self, _output: usize, inputs: &Facts) -> Result<Type> {
        Ok(inputs.ty(0))
    }

    /// Shape inference: checks the inputs and returns the dims of the outputs. It is called with symbolic dims when the
    /// model is built and with concrete dims before a run, so [`Operator::run`] may rely on whatever it checks.
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes>;

    /// Data propagation: the symbolic elements of an output that is a short list of integers, such as a shape.
    fn contents(&self, _inputs: &Facts) -> Inferred<Dims> {
        Err(InferError::Unknown)
    }

    /// The function that the operator applies to each element of its first input, if it is a fusable [`Activation`].
    fn activation(&self, _inputs: &Facts) -> Option<Activation> {
        None
    }

    /// If the output is just a range of rows (along the first axis) of the first input, returns that range. When the
    /// input is a weight, only those rows are then read from its file.
    fn rows_taken(&self, _inputs: &Facts) -> Option<Range<usize>> {
        None
    }

    /// The function that the operator applies to each pair of elements of its two inputs, if it is a fusable
    /// [`Arithmetic`].
    fn arithmetic(&self) -> Option<Arithmetic> {
        None
    }

    /// Returns `self` if the kernel supports an epilogue and no activation has been fused into it yet.
    fn open_epilogue(&self, _inputs: &Facts) -> Option<&dyn TakesEpilogue> {
        None
    }

    /// Returns `self` if a Transpose of the data can be moved past the operator. Element-wise operators need not
    /// implement this.
    fn any_layout(&self) -> Option<&dyn AnyLayout> {
        None
    }

    /// Returns `Some` if the operator works row by row: each slice along `axis` of an output with the dims `output`
    /// depends only on the matching slice of the inputs. Element-wise operators need not implement this.
    fn row_axes(&self, _inputs: &Facts, _output: &[Dim], _axis: usize) -> Option<RowAxes> {
        None
    }

    /// Whether the output is an empty sequence or an empty optional.
    fn gives_empty_container(&self, _inputs: &Facts) -> bool {
        false
    }

    /// Prepacks a constant input into a form that runs faster. The run then sees only the packed buffer and the dims.
    ///
    /// This must not rely on the checks in [`Operator::infer`]: an input of unknown rank delays them until the run.
    fn pack(&self, _input: usize, _weights: TensorRef, _resources: Resources) -> Result<Option<Buffer>> {
        Ok(None)
    }

    /// Returns `Some(n)` if chunks of a multiple of `n` rows (along the first axis) can be packed separately and then
    /// concatenated. A large weight is then never in memory twice.
    fn packing_granularity(
        &self,
        _input: usize,
        _dtype: DType,
        _dims: &[usize],
        _resources: Resources,
    ) -> Option<usize> {
        None
    }

    /// Whether the single output may be computed in place in this input, when both are `f32` with the same dims and
    /// nothing else needs the input. [`Operator::run`] then finds the input absent, and its elements in the output.
    fn may_overwrite(&self, _input: usize) -> bool {
        false
    }

    /// The input that the only output is a changed copy of. If the caller gives one buffer for both, it is updated in
    /// place, and [`Context::is_overwritten`] says so.
    fn updated_input(&self) -> Option<usize> {
        None
    }

    /// The number of multiply-adds needed for a first output of `results` elements, which is never 0. An absent input
    /// has no dims.
    fn multiply_adds(&self, _input_dims: &[&[usize]], _results: usize) -> usize {
        0
    }

    /// The bytes of memory that the operator holds, if the size of its attributes does not reflect that.
    fn memory(&self) -> usize {
        0
    }

    /// Computes the outputs. It must write every element of every output, unless the run is cancelled. To stay
    /// cancellable, long work must run as tasks of the parallel context, or poll a
    /// [`CancellationCheck`](cameo_kernels::threads::CancellationCheck).
    fn run(&self, cx: &mut Context) -> Result<()>;

    /// Called in place of [`Operator::run`] when every output is empty, to check what shape inference cannot see: an
    /// index is out of range even if it moves no element.
    fn check_when_empty(&self, _cx: &mut Context) -> Result<()> {
        Ok(())
    }
}

/// The result of constructing an operator from a node's attributes.
pub type Built = Result<Box<dyn Operator>>;

/// Boxes an operator as a successful [`Built`].
pub fn built(operator: impl Operator + 'static) -> Built {
    Ok(Box::new(operator))
}

/// For each input, the axis that corresponds to the output's rows, or `None` if every row needs the whole input.
pub type RowAxes = Vec<Option<usize>>;

/// A GEMM or convolution with the epilogue `activation(result + bias + residual)`. The weights are input 1, the bias is
/// input 2 and the residual is input 3.
pub trait TakesEpilogue {
    fn with_activation(&self, activation: Activation) -> Instance;

    /// The output-channel axis of the float32 weights.
    fn output_channel_axis(&self) -> usize {
        0
    }
}

/// An operator that a Transpose of its data can be moved past.
pub trait AnyLayout {
    /// The node's data input is `Transpose(source, perm = order)`. Returns the changes that let the node read `source`
    /// directly, or `None` if it cannot.
    fn on_source(&self, inputs: &Facts, order: &[i64]) -> Option<Relayout>;

    /// Whether moving the Transpose pays off even if no later Transpose cancels it.
    fn prefers_channels_last(&self) -> bool {
        false
    }
}

/// What changes in a node when a Transpose is moved past it.
pub struct Relayout {
    /// The replacement operator, or `None` to keep the current one.
    pub operator: Option<Instance>,
    /// The index of an input that lists axes, and its new value.
    pub axes_input: Option<(usize, Vec<i64>)>,
    /// The permutation that turns the new outputs into the old ones.
    pub output_order: Vec<i64>,
}

impl Relayout {
    pub fn unchanged(order: &[i64]) -> Self {
        Relayout { operator: None, axes_input: None, output_order: order.to_vec() }
    }

    pub fn with_operator(operator: impl Operator + PartialEq, order: &[i64]) -> Self {
        Relayout { operator: Some(Instance::new(operator)), ..Relayout::unchanged(order) }
    }

    pub fn with_axes_input(input: usize, axes: Vec<i64>, order: &[i64]) -> Self {
        Relayout { axes_input: Some((input, axes)), ..Relayout::unchanged(order) }
    }
}

/// The permutation that remains of `order` after a reduction has removed the axes `dropped` of the Transpose's input.
pub fn order_without(order: &[i64], dropped: &[i64]) -> Vec<i64> {
    let renumbered = |&axis: &i64| axis - dropped.iter().filter(|&&gone| gone < axis).count() as i64;
    order.iter().filter(|axis| !dropped.contains(axis)).map(renumbered).collect()
}

/// A node's operator. Clones share it, and two instances can be compared.
#[derive(Clone)]
pub struct Instance {
    operator: Arc<dyn Operator>,
    equality: Equality,
}

#[derive(Clone)]
enum Equality {
    /// Compares the opset and attributes that the operator was parsed from, so that few operators need `PartialEq`.
    Attributes(Arc<(i64, Attributes)>),
    /// Compares the operators with their own `PartialEq`.
    Value(fn(&dyn Any, &dyn Any) -> bool),
}

impl Instance {
    /// Wraps an operator that was constructed directly.
    pub fn new<T: Operator + PartialEq>(operator: T) -> Self {
        let equality = Equality::Value(|a, b| a.downcast_ref::<T>() == b.downcast_ref::<T>());
        Instance { operator: Arc::new(operator), equality }
    }

    /// Wraps an operator that was parsed from `attributes`.
    pub fn parsed(operator: Box<dyn Operator>, opset: i64, attributes: Attributes) -> Self {
        Instance { operator: operator.into(), equality: Equality::Attributes(Arc::new((opset, attributes))) }
    }

    pub fn downcast<T: Operator>(&self) -> Option<&T> {
        (&*self.operator as &dyn Any).downcast_ref()
    }

    pub fn shared(&self) -> Arc<dyn Operator> {
        self.operator.clone()
    }

    /// Both instances must belong to the same schema.
    pub fn equals(&self, other: &Instance) -> bool {
        match (&self.equality, &other.equality) {
            (Equality::Attributes(a), Equality::Attributes(b)) => a == b,
            (Equality::Value(equals), _) | (_, Equality::Value(equals)) => equals(&*self.operator, &*other.operator),
        }
    }
}

impl Deref for Instance {
    type Target = dyn Operator;

    fn deref(&self) -> &dyn Operator {
        &*self.operator
    }
}

impl<'a> Context<'a> {
    /// Returns an input in its packed form. An input that is not constant is packed now, and stored in `spare`.
    pub fn packed<'b>(
        &self,
        operator: &impl Operator,
        input: usize,
        spare: &'b mut Option<Buffer>,
    ) -> Result<&'b Buffer>
    where
        'a: 'b,
    {
        if let Source::Packed(weights) = &self.inputs().sources[input] {
            return Ok(&weights.buffer);
        }
        *spare = operator.pack(input, self.input(input), self.resources)?;
        Ok(spare.as_ref().expect("the operator packs this input"))
    }
}
