//! The graph builder that decompositions and optimizer passes use to express an operator as other nodes.
//!
//! The builder records the first error and carries on with placeholder variables, so building needs no `?`.

use std::ops::{Add, Deref, Div, Mul, Neg, Sub};

use super::{AttributeReader, Dim, DisplayDims, Fact, Instance, OpType, Operator, PrivateOp};
use crate::error::{Result, ensure, error};
use crate::graph::{Attributes, Constant, VariableId};
use crate::tensor::{DType, Element, Tensor};

/// The interface to the graph that a [`Body`] adds nodes to. The `infer` module implements it.
pub trait Builder {
    /// Adds a node of the newest opset, whose operator is parsed from `attributes`.
    fn node(
        &self,
        op_type: OpType,
        inputs: Vec<Option<VariableId>>,
        attributes: Attributes,
        outputs: usize,
    ) -> Vec<VariableId>;
    /// Adds a single-output node from an operator that is already constructed.
    fn apply(&self, op: PrivateOp, operator: Instance, inputs: Vec<Option<VariableId>>) -> VariableId;
    fn constant(&self, constant: Result<Constant>) -> VariableId;
    fn fact(&self, id: VariableId) -> Fact;
}

/// A private operator that can be constructed directly and added to a graph with [`Body::apply`].
pub trait Buildable: Operator + PartialEq {
    const OP: PrivateOp;
}

/// A copyable handle for adding nodes and constants to a graph.
#[derive(Clone, Copy)]
pub struct Body<'a>(pub &'a dyn Builder);

/// A variable of a graph that is being built. Its methods and arithmetic operators add nodes to that graph.
#[derive(Clone, Copy)]
pub struct Wire<'a> {
    pub body: Body<'a>,
    pub id: VariableId,
}

impl<'a> Body<'a> {
    pub fn wire(self, id: VariableId) -> Wire<'a> {
        Wire { body: self, id }
    }

    pub fn wires(self, ids: &[Option<VariableId>]) -> Vec<Option<Wire<'a>>> {
        ids.iter().map(|id| id.map(|id| self.wire(id))).collect()
    }

    /// Adds a node with `outputs` outputs. [`call!`] is the short form.
    pub fn nodes(
        self,
        op_type: OpType,
        inputs: &[Option<Wire<'a>>],
        attributes: Attributes,
        outputs: usize,
    ) -> Vec<Wire<'a>> {
        self.0.node(op_type, Wire::ids(inputs), attributes, outputs).into_iter().map(|id| self.wire(id)).collect()
    }

    /// Adds a node with one output.
    pub fn node(self, op_type: OpType, inputs: &[Option<Wire<'a>>], attributes: Attributes) -> Wire<'a> {
        self.nodes(op_type, inputs, attributes, 1)[0]
    }

    /// Adds a node from an operator that is already constructed, rather than from attributes.
    pub fn apply<T: Buildable>(self, operator: T, inputs: &[Option<Wire<'a>>]) -> Wire<'a> {
        self.wire(self.0.apply(T::OP, Instance::new(operator), Wire::ids(inputs)))
    }

    /// Adds a constant tensor. An error is recorded like that of a failed node.
    pub fn tensor(self, tensor: Result<Tensor>) -> Wire<'a> {
        self.wire(self.0.constant(tensor.map(Constant::from)))
    }

    pub fn constant(self, constant: Constant) -> Wire<'a> {
        self.wire(self.0.constant(Ok(constant)))
    }

    pub fn scalar<T: Element>(self, value: T) -> Wire<'a> {
        self.tensor(Tensor::scalar(value))
    }

    /// Adds a 1-D constant.
    pub fn list<T: Element>(self, values: &[T]) -> Wire<'a> {
        self.tensor(Tensor::list(values))
    }

    pub fn concat(self, parts: &[Wire<'a>], axis: i64) -> Wire<'a> {
        self.node(
            OpType::Concat,
            &parts.iter().copied().map(Some).collect::<Vec<_>>(),
            Attributes::default().with("axis", axis),
        )
    }
}

/// A value that [`call!`] accepts as an input. Integers become int64 constants.
pub trait Operand<'a> {
    fn wired(self, body: Body<'a>) -> Option<Wire<'a>>;
}

impl<'a> Operand<'a> for Wire<'a> {
    fn wired(self, _: Body<'a>) -> Option<Wire<'a>> {
        Some(self)
    }
}

impl<'a> Operand<'a> for Option<Wire<'a>> {
    fn wired(self, _: Body<'a>) -> Option<Wire<'a>> {
        self
    }
}

impl<'a> Operand<'a> for i64 {
    fn wired(self, body: Body<'a>) -> Option<Wire<'a>> {
        Some(body.scalar(self))
    }
}

impl<'a, const N: usize> Operand<'a> for [i64; N] {
    fn wired(self, body: Body<'a>) -> Option<Wire<'a>> {
        Some(body.list(&self))
    }
}

impl<'a> Operand<'a> for Vec<i64> {
    fn wired(self, body: Body<'a>) -> Option<Wire<'a>> {
        Some(body.list(&self))
    }
}

/// Adds a node: `call!(Gather(x, indices), axis = 1)`. The first input must be a [`Wire`].
/// `call!(2 of Split(x), axis = 0)` adds a node with two outputs, and returns them as a `Vec`.
macro_rules! call {
    ($op_type:ident($($input:expr),+) $(, $name:ident = $value:expr)*) => {
        $crate::ops::call!(1 of $op_type($($input),+) $(, $name = $value)*)[0]
    };
    ($outputs:tt of $op_type:ident($first:expr $(, $input:expr)*) $(, $name:ident = $value:expr)*) => {{
        let first: $crate::ops::Wire = $first;
        let inputs = [Some(first) $(, $crate::ops::Operand::wired($input, first.body))*];
        let attributes = $crate::graph::Attributes::default()$(.with(stringify!($name), $value))*;
        first.body.nodes($crate::ops::OpType::$op_type, &inputs, attributes, $outputs)
    }};
}
pub(crate) use call;

impl<'a> Wire<'a> {
    /// The variable IDs of a node's inputs, without trailing absent ones.
    pub fn ids(inputs: &[Option<Wire>]) -> Vec<Option<VariableId>> {
        let given = inputs.iter().rposition(Option::is_some).map_or(0, |last| last + 1);
        inputs[..given].iter().map(|input| input.map(|wire| wire.id)).collect()
    }

    pub fn fact(self) -> Fact {
        self.body.0.fact(self.id)
    }

    pub fn dtype(self) -> DType {
        self.fact().dtype()
    }

    /// The rank. Fails if it is not known at build time, so use it only where a decomposition cannot do without it.
    pub fn rank(self) -> Result<usize> {
        self.fact().rank().ok_or_else(|| {
            error!(
                Unsupported,
                "the rank of its inputs must be known before the run; give the model's inputs a profile"
            )
        })
    }

    /// The size along `axis`, as far as it is known at build time.
    pub fn known_dim(self, axis: i64) -> Dim {
        let dims = self.fact().dims.unwrap_or_default();
        super::resolve_axis(axis, dims.len()).map_or(Dim::Unknown, |axis| dims[axis].clone())
    }

    /// The value of this single-element integer tensor, as far as it is known at build time.
    pub fn known_value(self) -> Dim {
        super::Facts::new(&[Some(&self.fact())], 0).count(0).unwrap_or(Dim::Unknown)
    }

    /// Returns `self`, or fails if its dims are known not to broadcast to those of `whole`.
    pub fn no_larger_than(self, whole: Wire) -> Result<Wire<'a>> {
        let (Some(dims), Some(whole)) = (self.fact().dims, whole.fact().dims) else { return Ok(self) };
        let exceeds = |(dim, limit): (&Dim, &Dim)| dim.differs(1) && dim.differs(limit);
        let fits = dims.len() <= whole.len() && !dims.iter().rev().zip(whole.iter().rev()).any(exceeds);
        ensure!(fits, ShapeMismatch, "dims {} do not broadcast to {}", DisplayDims(&dims), DisplayDims(&whole));
        Ok(self)
    }

    /// A scalar constant with the same element type as `self`.
    pub fn like(self, value: f64) -> Wire<'a> {
        self.body.scalar(value).cast(self.dtype())
    }

    pub fn cast(self, to: DType) -> Wire<'a> {
        if self.dtype() == to { self } else { call!(Cast(self), to = to) }
    }

    pub fn shape(self) -> Wire<'a> {
        call!(Shape(self))
    }

    /// The run-time size along `axis`, as a 1-D tensor with one element.
    pub fn dim(self, axis: i64) -> Wire<'a> {
        call!(Gather(self.shape(), [axis]))
    }

    /// The axes `first..rank`, as a 1-D tensor.
    pub fn axes_from(self, first: i64) -> Wire<'a> {
        call!(Range(self.body.scalar(first), call!(Size(self.shape())), 1))
    }

    /// ONNX's Reshape: a 0 copies the input's dim, and a -1 is inferred.
    pub fn reshape(self, dims: impl Operand<'a>) -> Wire<'a> {
        call!(Reshape(self, dims))
    }

    /// Reshapes to the concatenation of the 1-D tensors `parts`. A 0 is a real size (`allowzero`).
    pub fn reshape_to(self, parts: &[Wire<'a>]) -> Wire<'a> {
        call!(Reshape(self, self.body.concat(parts, 0)), allowzero = true)
    }

    pub fn transpose(self, order: impl Into<Vec<i64>>) -> Wire<'a> {
        call!(Transpose(self), perm = order.into())
    }

    pub fn unsqueeze(self, axes: impl Operand<'a>) -> Wire<'a> {
        call!(Unsqueeze(self, axes))
    }

    pub fn slice(self, axis: i64, start: impl Operand<'a>, end: impl Operand<'a>) -> Wire<'a> {
        call!(Slice(self, start, end, [axis]))
    }

    /// Unsqueezes this 1-D tensor so that it broadcasts along the channels (axis 1) of `images`.
    pub fn along_channels_of(self, images: Wire<'a>) -> Wire<'a> {
        self.unsqueeze(images.axes_from(2) - 1.0)
    }

    /// Adds an optional term, such as a bias.
    pub fn plus(self, term: Option<Wire<'a>>) -> Wire<'a> {
        term.map_or(self, |term| self + term)
    }

    /// Wraps this variable as the return value of a single-output decomposition.
    pub fn done(self) -> Result<Vec<Wire<'a>>> {
        Ok(vec![self])
    }
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident,)*) => {$(
        impl<'a> $trait for Wire<'a> {
            type Output = Wire<'a>;

            fn $method(self, other: Wire<'a>) -> Wire<'a> {
                call!($trait(self, other))
            }
        }

        impl<'a> $trait<f64> for Wire<'a> {
            type Output = Wire<'a>;

            fn $method(self, other: f64) -> Wire<'a> {
                self.$method(self.like(other))
            }
        }
    )*};
}

arithmetic!(Add add, Sub sub, Mul mul, Div div,);

impl<'a> Neg for Wire<'a> {
    type Output = Wire<'a>;

    fn neg(self) -> Wire<'a> {
        call!(Neg(self))
    }
}

/// The node that a decomposition replaces with other nodes. It dereferences to its [`AttributeReader`].
pub struct Decomposition<'a> {
    pub body: Body<'a>,
    pub inputs: Vec<Option<Wire<'a>>>,
    pub reader: &'a AttributeReader<'a>,
}

impl<'a> Decomposition<'a> {
    /// A required input. Panics if it is absent.
    pub fn input(&self, input: usize) -> Wire<'a> {
        self.optional(input).expect("the schema requires this input")
    }

    pub fn optional(&self, input: usize) -> Option<Wire<'a>> {
        self.inputs.get(input).copied().flatten()
    }

    /// The first `N` inputs, all of which must be required.
    pub fn first<const N: usize>(&self) -> [Wire<'a>; N] {
        std::array::from_fn(|input| self.input(input))
    }

    /// Reads a float attribute as `f64`, the scalar type of [`Wire`] arithmetic.
    pub fn number(&self, name: &str, default: f32) -> Result<f64> {
        self.get_or(name, default).map(f64::from)
    }
}

impl<'a> Deref for Decomposition<'a> {
    type Target = AttributeReader<'a>;

    fn deref(&self) -> &AttributeReader<'a> {
        self.reader
    }
}
