//! The [`Operator`] trait, and the capabilities that an operator declares to the optimizer.

use std::any::Any;
use std::ops::{Deref, Range};
use std::sync::Arc;

use cameo_kernels::elementwise::activation::Activation;
use cameo_kernels::elementwise::arithmetic::Arithmetic;

use super::context::{Context, Resources, Source};
use super::dim::{Dim, Dims};
use super::fact::{Facts, Inferred, Shapes, Unsettled};
use crate::error::Result;
use crate::graph::Attributes;
use crate::tensor::{Buffer, DType, TensorRef, Type};

/// One node's computation. A value of the type holds the node's parsed attributes.
pub trait Operator: Any + Send + Sync {
    fn output_type(&self, _output: usize, inputs: &Facts) -> Result<Type> {
        Ok(inputs.ty(0))
    }

    /// The dims of the outputs. It is called with what is known when a model is prepared, and with
    /// everything before a run, so [`Operator::run`] may rely on whatever it checks.
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes>;

    /// The elements of a short list of integers, such as a shape, without running.
    fn contents(&self, _inputs: &Facts) -> Inferred<Dims> {
        Err(Unsettled::Unknown)
    }

    /// The function that it applies to each element of its first input, if kernels have it.
    fn activation(&self, _inputs: &Facts) -> Option<Activation> {
        None
    }

    /// The rows (along the first axis) of its first input, if they are all that it gives. Only those of a
    /// weight are then read from its file.
    fn rows_taken(&self, _inputs: &Facts) -> Option<Range<usize>> {
        None
    }

    /// The function that it applies to each pair of elements of its two inputs, if kernels have it.
    fn arithmetic(&self) -> Option<Arithmetic> {
        None
    }

    /// Itself, if its kernel can apply an epilogue, and has no activation in it yet.
    fn open_epilogue(&self, _inputs: &Facts) -> Option<&dyn TakesEpilogue> {
        None
    }

    /// Itself, if it can work on its inputs with their axes in any order. Element-wise operators need not say so.
    fn any_layout(&self) -> Option<&dyn AnyLayout> {
        None
    }

    /// `Some` if it works row by row: each slice along `axis` of an output of these dims needs only that slice of its
    /// inputs. Element-wise operators need not say so.
    fn row_axes(&self, _inputs: &Facts, _output: &[Dim], _axis: usize) -> Option<RowAxes> {
        None
    }

    /// Whether it gives a sequence without items, or an optional without a value.
    fn gives_empty_container(&self, _inputs: &Facts) -> bool {
        false
    }

    /// A form of a constant input that runs faster. The run then has only this, and the dims.
    /// It must not rely on the checks in [`Operator::infer`], which an input of unknown rank puts off until the run.
    fn pack(&self, _input: usize, _weights: TensorRef, _resources: Resources) -> Result<Option<Buffer>> {
        Ok(None)
    }

    /// If runs of a multiple of so many rows (along the first axis) can be packed apart, and joined in
    /// their order. A large weight is then never in memory twice.
    fn rows_packed_apart(&self, _input: usize, _dtype: DType, _dims: &[usize], _resources: Resources) -> Option<usize> {
        None
    }

    /// Whether its one output may take over the memory of this input, if both are `f32` of the same dims
    /// and nothing else needs it. [`Operator::run`] then finds the input absent, and its elements in the output.
    fn may_overwrite(&self, _input: usize) -> bool {
        false
    }

    /// Its multiply-adds for a first output of so many elements, which are not 0. An absent input has no dims.
    fn multiply_adds(&self, _input_dims: &[&[usize]], _results: usize) -> usize {
        0
    }

    /// The bytes that it holds, where its attributes' own size does not tell.
    fn memory(&self) -> usize {
        0
    }

    /// Writes every element of every output, unless the team is interrupted. Work that can be long goes
    /// in the team's tasks, or counts itself on a [`CancellationCheck`](cameo_kernels::threads::CancellationCheck).
    fn run(&self, cx: &mut Context) -> Result<()>;
}

pub type Built = Result<Box<dyn Operator>>;

pub fn built(operator: impl Operator + 'static) -> Built {
    Ok(Box::new(operator))
}

/// For each input, the axis that runs along the output's rows; `None` where every row needs all of that input.
pub type RowAxes = Vec<Option<usize>>;

/// A GEMM or convolution whose kernel ends with `activation(result + bias + residual)`. Its weights are input 1, the bias
/// input 2 and the residual input 3.
pub trait TakesEpilogue {
    fn with_activation(&self, activation: Activation) -> Instance;

    /// The axis of its float32 weights that runs along the output channels.
    fn output_channel_axis(&self) -> usize {
        0
    }
}

/// An operator that a Transpose of its data can be moved past.
pub trait AnyLayout {
    /// How to get the same result from `source`, where its data is `source` transposed by `order`.
    fn on_source(&self, inputs: &Facts, order: &[i64]) -> Option<Relayout>;

    /// Whether moving the Transpose pays even if no other one lies ahead to cancel it.
    fn prefers_channels_last(&self) -> bool {
        false
    }
}

/// What changes in a node when a Transpose is moved past it.
pub struct Relayout {
    /// `None` if it stays the same.
    pub operator: Option<Instance>,
    /// The number of an input that lists axes, and its new value.
    pub axes_input: Option<(usize, Vec<i64>)>,
    /// The order by which the new outputs are transposed to give the old ones.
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

/// The order that is left once a reduction has dropped these axes of its source.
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
    /// By the attributes that it was parsed from, so that few operators need `PartialEq`.
    Attributes(Arc<(i64, Attributes)>),
    Value(fn(&dyn Any, &dyn Any) -> bool),
}

impl Instance {
    pub fn new<T: Operator + PartialEq>(operator: T) -> Self {
        let equality = Equality::Value(|a, b| a.downcast_ref::<T>() == b.downcast_ref::<T>());
        Instance { operator: Arc::new(operator), equality }
    }

    pub fn parsed(operator: Box<dyn Operator>, opset: i64, attributes: Attributes) -> Self {
        Instance { operator: operator.into(), equality: Equality::Attributes(Arc::new((opset, attributes))) }
    }

    pub fn downcast<T: Operator>(&self) -> Option<&T> {
        (&*self.operator as &dyn Any).downcast_ref()
    }

    pub fn shared(&self) -> Arc<dyn Operator> {
        self.operator.clone()
    }

    /// Both must be of one schema.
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
    /// An input as `operator` packs it. One that is not constant is packed now, into `spare`.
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
