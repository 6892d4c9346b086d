//! What an operator is, and what it is written with.

mod attributes;
mod axes;
mod body;
mod context;
mod dim;
mod evaluate;
mod fact;
mod polynomial;
mod schema;
mod sorting;

pub use attributes::{AttributeReader, FromAttribute};
pub use axes::{axes_within, axis_within, broadcast, index_within};
pub(crate) use body::call;
pub use body::{Body, Builder, Decomposition, Operand, Wire};
pub use context::{Context, Inputs, PackedWeights, Resources, Scratch, Source, Workspace};
pub use dim::{Dim, Dims, Shown, dims_of, product};
pub use evaluate::{evaluate, size_outputs};
pub use fact::{Contents, Fact, Facts, Inferred, Read, Shapes, Unsettled, one};
pub use schema::{Implementation, MANY, Role, Schema};
pub use sorting::Sorter;

use std::ops::Range;

use cameo_kernels::activation::Activation;
use cameo_kernels::arithmetic::Arithmetic;

use crate::error::Result;
use crate::tensor::{Buffer, DType, TensorRef, Type};

/// A node's attributes, read and checked, with the rules that follow from them.
pub trait Operator: Send + Sync {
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

    /// A form of a constant input that runs faster. The run then has only this, and the dims.
    /// It must not rely on the rule's checks, which an input of unknown rank puts off until the run.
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

pub type InferShapes = fn(&Facts) -> Inferred<Shapes>;
pub type Kernel = fn(&mut Context) -> Result<()>;

/// An operator without attributes.
pub struct Plain {
    /// Of its outputs, unless that is the first input's.
    pub dtype: Option<DType>,
    pub infer: InferShapes,
    pub run: Kernel,
}

pub fn plain(infer: InferShapes, run: Kernel) -> Built {
    built(Plain { dtype: None, infer, run })
}

pub fn plain_giving(dtype: DType, infer: InferShapes, run: Kernel) -> Built {
    built(Plain { dtype: Some(dtype), infer, run })
}

impl Operator for Plain {
    fn output_type(&self, _output: usize, inputs: &Facts) -> Result<Type> {
        Ok(self.dtype.map_or_else(|| inputs.ty(0), Type::from))
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        (self.infer)(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        (self.run)(cx)
    }
}

/// The rule of an operator that keeps its first input's dims.
pub fn same_dims(inputs: &Facts) -> Inferred<Shapes> {
    one(inputs.dims(0)?.iter().cloned())
}

/// The rule of an operator whose inputs broadcast together.
pub fn broadcast_dims(inputs: &Facts) -> Inferred<Shapes> {
    one((0..inputs.len()).try_fold(Dims::new(), |dims, input| Inferred::Ok(broadcast(&dims, inputs.dims(input)?)?))?)
}
