//! Operators without attributes, written as two functions, and the most common shape inference functions.

use super::axes::broadcast;
use super::context::Context;
use super::dim::Dims;
use super::fact::{Facts, Inferred, Shapes, output_dims};
use super::operator::{Built, Operator, built};
use crate::error::Result;
use crate::tensor::{DType, Type};

/// A function that implements [`Operator::infer`].
pub type InferShapes = fn(&Facts) -> Inferred<Shapes>;
/// A function that implements [`Operator::run`].
pub type Kernel = fn(&mut Context) -> Result<()>;

/// An operator without attributes.
struct Stateless {
    /// The element type of the outputs, or `None` for that of the first input.
    dtype: Option<DType>,
    infer: InferShapes,
    run: Kernel,
}

/// Builds an operator without attributes, whose outputs have the type of its first input.
pub fn plain(infer: InferShapes, run: Kernel) -> Built {
    built(Stateless { dtype: None, infer, run })
}

/// Like [`plain`], with outputs of the element type `dtype`.
pub fn plain_giving(dtype: DType, infer: InferShapes, run: Kernel) -> Built {
    built(Stateless { dtype: Some(dtype), infer, run })
}

impl Operator for Stateless {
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

/// Shape inference for an operator that keeps its first input's dims.
pub fn same_dims(inputs: &Facts) -> Inferred<Shapes> {
    output_dims(inputs.dims(0)?.iter().cloned())
}

/// Shape inference for an operator whose inputs broadcast together.
pub fn broadcast_dims(inputs: &Facts) -> Inferred<Shapes> {
    output_dims(
        (0..inputs.len()).try_fold(Dims::new(), |dims, input| Inferred::Ok(broadcast(&dims, inputs.dims(input)?)?))?,
    )
}
