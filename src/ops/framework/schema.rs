//! An entry of the registry: what a node must be like, and how it becomes something that runs.

use super::{AttributeReader, Built, Decomposition, Facts, Wire};
use crate::error::{Result, ensure};
use crate::graph::{PRIVATE, STANDARD};
use crate::tensor::{DType, Kind, Types};

/// No limit on a count of inputs or outputs.
pub const MANY: usize = usize::MAX;

#[derive(Clone, Copy)]
pub enum Implementation {
    /// An operator of its own.
    Native(fn(&AttributeReader) -> Built),
    /// Other nodes, which give its outputs.
    Decomposed(for<'a> fn(&Decomposition<'a>) -> Result<Vec<Wire<'a>>>),
    /// It has subgraphs, which the layers above see to.
    Control(Control),
    /// It has no attributes to parse: whoever adds the node supplies its operator.
    Supplied,
}

/// The operators that have subgraphs.
#[derive(Clone, Copy)]
pub enum Control {
    /// Of one of the model's own functions.
    Call,
    If,
    Loop,
    Scan,
    SequenceMap,
    FlexAttention,
}

/// What an operator does with the elements of its inputs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Arithmetic. 16-bit floats reach it as `f32`.
    Computes,
    /// Copies them. Packed types reach it as `f32`.
    Moves,
    /// Takes every type as it is.
    Converts,
    /// Its output is its first input under other dims, so it never runs.
    Views,
    /// Takes or gives sequences, maps or optionals. It makes its outputs itself.
    Contains,
}

#[derive(Clone, Copy)]
pub struct Schema {
    pub domain: &'static str,
    pub name: &'static str,
    /// The first opset whose meaning it has.
    pub since: i64,
    pub implementation: Implementation,
    pub role: Role,
    /// Of its first input.
    pub types: Types,
    /// Attributes of older opsets that later became inputs, and which inputs.
    pub attributes_as_inputs: &'static [(&'static str, usize)],
    /// Whether equal inputs can give different outputs.
    pub random: bool,
    /// Whether each element of its output depends only on the inputs' elements at the same place.
    pub elementwise: bool,
    /// Whether each element of its output is a copy of one in its [data inputs](Schema::data_inputs).
    pub copies: bool,
    linear_time: bool,
    inputs: (usize, usize),
    outputs: usize,
    alike: usize,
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
            alike: MANY,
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

    /// One of Cameo's own operators, which is built as a value and never parsed.
    pub const fn private(name: &'static str) -> Self {
        Schema::new(name, 1, Implementation::Supplied).within(PRIVATE)
    }

    pub const fn within(self, domain: &'static str) -> Self {
        Schema { domain, ..self }
    }

    /// The first `least` are required.
    pub const fn inputs(self, least: usize, most: usize) -> Self {
        Schema { inputs: (least, most), ..self }
    }

    pub const fn outputs(self, most: usize) -> Self {
        Schema { outputs: most, ..self }
    }

    /// How many inputs, from the first on, must have one type. By default all.
    pub const fn alike(self, alike: usize) -> Self {
        Schema { alike, ..self }
    }

    pub const fn of(self, types: Types) -> Self {
        Schema { types, ..self }
    }

    /// Any role but computing is for all types, unless [`Schema::of`] follows.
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

    /// How many of a node's `count` inputs are data, from the first on. The others say what to do with it.
    pub fn data_inputs(&self, count: usize) -> usize {
        if self.elementwise { count } else { count.min(self.alike) }
    }

    /// See [`Schema::takes_linear_time`].
    pub const fn linear_time(self) -> Self {
        Schema { linear_time: true, ..self }
    }

    /// Whether its time is about in proportion to the size of its inputs and outputs. Only these and the operators
    /// that count their multiply-adds are folded.
    pub fn takes_linear_time(&self) -> bool {
        self.linear_time || self.elementwise || matches!(self.role, Role::Moves | Role::Converts | Role::Views)
    }

    /// The type in which elements of `dtype` reach the operator.
    pub fn carrier(&self, dtype: DType) -> DType {
        match self.role {
            Role::Computes if Types::HALVES.has(dtype) => DType::F32,
            Role::Moves if dtype.is_packed() => DType::F32,
            _ => dtype,
        }
    }

    pub fn check(&self, inputs: &Facts) -> Result<()> {
        let (least, most) = self.inputs;
        ensure!(inputs.len() <= most, InvalidModel, "it has {} inputs, and takes at most {most}", inputs.len());
        ensure!(
            inputs.outputs <= self.outputs,
            InvalidModel,
            "it has {} outputs, and gives at most {}",
            inputs.outputs,
            self.outputs
        );
        let required = if most == MANY && self.alike == MANY { inputs.len().max(least) } else { least };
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
            let unlike = input < self.alike && inputs.has(0) && ty != inputs.ty(0);
            ensure!(!unlike, TypeMismatch, "input {input} is {ty}, but input 0 is {}", inputs.ty(0));
        }
        let taken = !inputs.has(0) || self.types.has(inputs.dtype(0));
        ensure!(taken, Unsupported, "the element type {} is not supported, only: {}", inputs.dtype(0), self.types);
        Ok(())
    }
}
