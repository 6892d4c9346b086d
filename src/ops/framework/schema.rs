//! Operator schemas: which nodes an operator accepts, and how it is implemented.

use super::{AttributeReader, Built, Decomposition, Facts, Wire};
use crate::error::{Result, ensure};
use crate::graph::{PRIVATE, STANDARD};
use crate::tensor::{DType, Kind, Types};

/// An unlimited number of inputs or outputs.
pub const MANY: usize = usize::MAX;

/// How a node becomes something that can run.
#[derive(Clone, Copy)]
pub enum Implementation {
    /// A function that parses the attributes into an [`Operator`](super::Operator).
    Native(fn(&AttributeReader) -> Built),
    /// A function that builds the node's outputs from other operators.
    Decomposed(for<'a> fn(&Decomposition<'a>) -> Result<Vec<Wire<'a>>>),
    /// The node has subgraphs, and the `infer` module lowers it.
    Control(Control),
    /// There are no attributes to parse: the code that adds the node supplies the operator.
    Supplied,
}

/// The operators that have subgraphs.
#[derive(Clone, Copy)]
pub enum Control {
    /// A call to one of the model's local functions.
    Call,
    If,
    Loop,
    Scan,
    SequenceMap,
    FlexAttention,
}

/// What an operator does with the elements of its inputs. This decides which types are converted for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Does arithmetic on them. 16-bit floats are widened to `f32` first.
    Computes,
    /// Only copies them. Packed sub-byte types are widened to `f32` first.
    Moves,
    /// Handles every element type itself, so nothing is widened.
    Converts,
    /// Returns its first input with different dims. The output shares the input's memory, so the operator never runs.
    Views,
    /// Takes or returns sequences, maps or optionals, and allocates its outputs itself.
    Contains,
}

/// A registry entry for one version of an operator. Start from [`Schema::native`] or [`Schema::decomposed`], and chain
/// the builder methods.
#[derive(Clone, Copy)]
pub struct Schema {
    pub domain: &'static str,
    pub name: &'static str,
    /// The first opset that this schema applies to.
    pub since: i64,
    pub implementation: Implementation,
    pub role: Role,
    /// The element types allowed for the first input.
    pub types: Types,
    /// Attributes of older opsets that later became inputs, each with the index of that input.
    pub attributes_as_inputs: &'static [(&'static str, usize)],
    /// Whether equal inputs can give different outputs.
    pub random: bool,
    /// Whether each output element depends only on the input elements at the same position.
    pub elementwise: bool,
    /// Whether each output element is a copy of an element of the [data inputs](Schema::data_inputs).
    pub copies: bool,
    linear_time: bool,
    /// The minimum and maximum number of inputs.
    inputs: (usize, usize),
    /// The maximum number of outputs.
    outputs: usize,
    /// See [`Schema::same_type_inputs`].
    same_type_inputs: usize,
}

impl Schema {
    /// A standard operator on floats, with one input and one output.
    pub const fn new(name: &'static str, since: i64, implementation: Implementation) -> Self {
        Schema {
            domain: STANDARD,
            name,
            since,
            implementation,
            role: Role::Computes,
            types: Types::FLOATS,
            attributes_as_inputs: &[],
            random: false,
            elementwise: false,
            copies: false,
            linear_time: false,
            inputs: (1, 1),
            outputs: 1,
            same_type_inputs: MANY,
        }
    }

    pub const fn native(name: &'static str, since: i64, build: fn(&AttributeReader) -> Built) -> Self {
        Schema::new(name, since, Implementation::Native(build))
    }

    pub const fn decomposed(
        name: &'static str,
        since: i64,
        decompose: for<'a> fn(&Decomposition<'a>) -> Result<Vec<Wire<'a>>>,
    ) -> Self {
        Schema::new(name, since, Implementation::Decomposed(decompose))
    }

    /// One of Cameo's private operators, which is constructed directly and never parsed from attributes.
    pub const fn private(name: &'static str) -> Self {
        Schema::new(name, 1, Implementation::Supplied).domain(PRIVATE)
    }

    /// Sets the operator's domain.
    pub const fn domain(self, domain: &'static str) -> Self {
        Schema { domain, ..self }
    }

    /// Sets the allowed number of inputs. The first `min` are required.
    pub const fn inputs(self, min: usize, max: usize) -> Self {
        Schema { inputs: (min, max), ..self }
    }

    /// Sets the maximum number of outputs.
    pub const fn outputs(self, max: usize) -> Self {
        Schema { outputs: max, ..self }
    }

    /// Requires the first `count` inputs to have the same type. By default all inputs must.
    pub const fn same_type_inputs(self, count: usize) -> Self {
        Schema { same_type_inputs: count, ..self }
    }

    /// Sets the element types allowed for the first input.
    pub const fn types(self, types: Types) -> Self {
        Schema { types, ..self }
    }

    /// Sets the role, and allows all element types. To restrict them, call [`Schema::types`] afterwards.
    pub const fn role(self, role: Role) -> Self {
        Schema { role, types: Types::ALL, copies: matches!(role, Role::Views), ..self }
    }

    pub const fn attributes_as_inputs(self, attributes_as_inputs: &'static [(&'static str, usize)]) -> Self {
        Schema { attributes_as_inputs, ..self }
    }

    pub const fn random(self) -> Self {
        Schema { random: true, ..self }
    }

    pub const fn elementwise(self) -> Self {
        Schema { elementwise: true, ..self }
    }

    pub const fn copies(self) -> Self {
        Schema { copies: true, ..self }
    }

    /// How many of a node's `count` inputs are data. Those come first; the rest are parameters such as axes or indices.
    pub fn data_inputs(&self, count: usize) -> usize {
        if self.elementwise { count } else { count.min(self.same_type_inputs) }
    }

    /// See [`Schema::takes_linear_time`].
    pub const fn linear_time(self) -> Self {
        Schema { linear_time: true, ..self }
    }

    /// Whether the run time is roughly proportional to the size of the inputs and outputs. Constant folding applies
    /// only to such operators, and to those that report their multiply-adds.
    pub fn takes_linear_time(&self) -> bool {
        self.linear_time || self.elementwise || matches!(self.role, Role::Moves | Role::Converts | Role::Views)
    }

    /// The type that inputs of `dtype` are widened to before the operator sees them.
    pub fn compute_type(&self, dtype: DType) -> DType {
        match self.role {
            Role::Computes if Types::HALVES.has(dtype) => DType::F32,
            Role::Moves if dtype.is_packed() => DType::F32,
            _ => dtype,
        }
    }

    /// Checks the number and types of a node's inputs, and the number of its outputs.
    pub fn check(&self, inputs: &Facts) -> Result<()> {
        let (min_inputs, max_inputs) = self.inputs;
        ensure!(
            inputs.len() <= max_inputs,
            InvalidModel,
            "it has {} inputs, and takes at most {max_inputs}",
            inputs.len()
        );
        ensure!(
            inputs.outputs <= self.outputs,
            InvalidModel,
            "it has {} outputs, and gives at most {}",
            inputs.outputs,
            self.outputs
        );
        let required =
            if max_inputs == MANY && self.same_type_inputs == MANY { inputs.len().max(min_inputs) } else { min_inputs };
        for input in 0..inputs.len().max(required) {
            if !inputs.has(input) {
                ensure!(input >= required, InvalidModel, "input {input} is missing");
                continue;
            }
            let ty = inputs.ty(input);
            ensure!(
                self.role == Role::Contains || ty.kind == Kind::Tensor,
                TypeMismatch,
                "input {input} is a {ty}, not a tensor"
            );
            let differs_from_first = input < self.same_type_inputs && inputs.has(0) && ty != inputs.ty(0);
            ensure!(!differs_from_first, TypeMismatch, "input {input} is {ty}, but input 0 is {}", inputs.ty(0));
        }
        let is_supported = !inputs.has(0) || self.types.has(inputs.dtype(0));
        ensure!(
            is_supported,
            Unsupported,
            "the element type {} is not supported, only: {}",
            inputs.dtype(0),
            self.types
        );
        Ok(())
    }
}
