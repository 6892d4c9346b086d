//! Writing an operator, or a rewrite, as other nodes.
//!
//! The builder keeps the first error to itself and goes on with dummies, so a formula needs no `?`.

use std::ops::{Add, Deref, Div, Mul, Neg, Sub};

use super::{AttributeReader, Dim, Fact, Instance, OpType, Operator, PrivateOp, Shown};
use crate::error::{Result, ensure, error};
use crate::graph::{Attributes, Constant, VariableId};
use crate::tensor::{DType, Element, Tensor};

/// A graph that nodes are being added to.
pub trait Builder {
    /// Adds a node of the newest opset, whose operator is parsed from `attributes`.
    fn node(
        &self,
        op_type: OpType,
        inputs: Vec<Option<VariableId>>,
        attributes: Attributes,
        outputs: usize,
    ) -> Vec<VariableId>;
    /// Adds a node of one output, whose operator is given.
    fn apply(&self, op: PrivateOp, operator: Instance, inputs: Vec<Option<VariableId>>) -> VariableId;
    fn constant(&self, constant: Result<Constant>) -> VariableId;
    fn fact(&self, id: VariableId) -> Fact;
}

/// An operator that can be added to a graph as a value, with [`Body::apply`].
pub trait Buildable: Operator + PartialEq {
    const OP: PrivateOp;
}

#[derive(Clone, Copy)]
pub struct Body<'a>(pub &'a dyn Builder);

/// A variable of a graph that is being built.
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

    pub fn nodes(
        self,
        op_type: OpType,
        inputs: &[Option<Wire<'a>>],
        attributes: Attributes,
        outputs: usize,
    ) -> Vec<Wire<'a>> {
        self.0.node(op_type, Wire::ids(inputs), attributes, outputs).into_iter().map(|id| self.wire(id)).collect()
    }

    pub fn node(self, op_type: OpType, inputs: &[Option<Wire<'a>>], attributes: Attributes) -> Wire<'a> {
        self.nodes(op_type, inputs, attributes, 1)[0]
    }

    /// Adds a node from an operator's value, rather than from its attributes.
    pub fn apply<T: Buildable>(self, operator: T, inputs: &[Option<Wire<'a>>]) -> Wire<'a> {
        self.wire(self.0.apply(T::OP, Instance::new(operator), Wire::ids(inputs)))
    }

    pub fn tensor(self, tensor: Result<Tensor>) -> Wire<'a> {
        self.wire(self.0.constant(tensor.map(Constant::from)))
    }

    pub fn constant(self, constant: Constant) -> Wire<'a> {
        self.wire(self.0.constant(Ok(constant)))
    }

    pub fn scalar<T: Element>(self, value: T) -> Wire<'a> {
        self.tensor(Tensor::scalar(value))
    }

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

/// What [`call!`] takes as an input. Integers become constants of int64.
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
/// With `call!(2 of Split(x), axis = 0)` it gives that many outputs.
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
    /// A node's inputs, without the absent ones at the end.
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

    /// For an operator that cannot be prepared without it.
    pub fn rank(self) -> Result<usize> {
        self.fact().rank().ok_or_else(|| {
            error!(
                Unsupported,
                "the rank of its inputs must be known before the run; give the model's inputs a profile"
            )
        })
    }

    /// What is known of its size along an axis.
    pub fn known_dim(self, axis: i64) -> Dim {
        let dims = self.fact().dims.unwrap_or_default();
        super::axis_within(axis, dims.len()).map_or(Dim::Unknown, |axis| dims[axis].clone())
    }

    /// What is known of the one integer that it is.
    pub fn known_value(self) -> Dim {
        super::Facts::new(&[Some(&self.fact())], 0).count(0).unwrap_or(Dim::Unknown)
    }

    /// Itself, unless it is known not to broadcast to the dims of `whole`.
    pub fn no_larger_than(self, whole: Wire) -> Result<Wire<'a>> {
        let (Some(dims), Some(whole)) = (self.fact().dims, whole.fact().dims) else { return Ok(self) };
        let exceeds = |(dim, limit): (&Dim, &Dim)| dim.differs(1) && dim.differs(limit);
        let fits = dims.len() <= whole.len() && !dims.iter().rev().zip(whole.iter().rev()).any(exceeds);
        ensure!(fits, ShapeMismatch, "dims {} do not broadcast to {}", Shown(&dims), Shown(&whole));
        Ok(self)
    }

    /// A scalar of its element type.
    pub fn like(self, value: f64) -> Wire<'a> {
        self.body.scalar(value).cast(self.dtype())
    }

    pub fn cast(self, to: DType) -> Wire<'a> {
        if self.dtype() == to { self } else { call!(Cast(self), to = to) }
    }

    pub fn shape(self) -> Wire<'a> {
        call!(Shape(self))
    }

    /// Its size along an axis, as a list of one.
    pub fn dim(self, axis: i64) -> Wire<'a> {
        call!(Gather(self.shape(), [axis]))
    }

    /// Its axes from `first` on, as a list.
    pub fn axes_from(self, first: i64) -> Wire<'a> {
        call!(Range(self.body.scalar(first), call!(Size(self.shape())), 1))
    }

    /// A dim of 0 is kept from this tensor, and one of -1 is what remains.
    pub fn reshape(self, dims: impl Operand<'a>) -> Wire<'a> {
        call!(Reshape(self, dims))
    }

    /// To the dims that are the lists `parts` joined; 0 among them means 0.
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

    /// This list, shaped to run along axis 1 of `images`.
    pub fn along_channels_of(self, images: Wire<'a>) -> Wire<'a> {
        self.unsqueeze(images.axes_from(2) - 1.0)
    }

    /// The sum with a term that may be absent.
    pub fn plus(self, term: Option<Wire<'a>>) -> Wire<'a> {
        term.map_or(self, |term| self + term)
    }

    /// The result of an expansion that has this one output.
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

/// A node that is to be replaced by others. It reads attributes as its [`AttributeReader`] do.
pub struct Decomposition<'a> {
    pub body: Body<'a>,
    pub inputs: Vec<Option<Wire<'a>>>,
    pub reader: &'a AttributeReader<'a>,
}

impl<'a> Decomposition<'a> {
    pub fn input(&self, input: usize) -> Wire<'a> {
        self.optional(input).expect("the schema requires this input")
    }

    pub fn optional(&self, input: usize) -> Option<Wire<'a>> {
        self.inputs.get(input).copied().flatten()
    }

    /// The first inputs, which are required.
    pub fn first<const N: usize>(&self) -> [Wire<'a>; N] {
        std::array::from_fn(|input| self.input(input))
    }

    /// A float attribute, widened for use in a formula.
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
