//! Operators without attributes, written as two functions, and the commonest shape inference.

use super::axes::broadcast;
use super::context::Context;
use super::dim::Dims;
use super::fact::{Facts, Inferred, Shapes, one};
use super::operator::{Built, Operator, built};
use crate::error::Result;
use crate::tensor::{DType, Type};

pub type InferShapes = fn(&Facts) -> Inferred<Shapes>;
pub type Kernel = fn(&mut Context) -> Result<()>;

/// An operator without attributes.
struct Plain {
    /// Of its outputs, unless that is the first input's.
    dtype: Option<DType>,
    infer: InferShapes,
    run: Kernel,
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

/// Shape inference for an operator that keeps its first input's dims.
pub fn same_dims(inputs: &Facts) -> Inferred<Shapes> {
    one(inputs.dims(0)?.iter().cloned())
}

/// Shape inference for an operator whose inputs broadcast together.
pub fn broadcast_dims(inputs: &Facts) -> Inferred<Shapes> {
    one((0..inputs.len()).try_fold(Dims::new(), |dims, input| Inferred::Ok(broadcast(&dims, inputs.dims(input)?)?))?)
}
