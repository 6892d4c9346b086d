//! Checks a GPU plan against the CPU backend, because some of tract's graph rewrites for the GPU are wrong.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::backend::compiled::shapes_of;
use crate::backend::vetted::VettedGraph;
use crate::error::{Result, ensure};
use crate::ops::Resources;
use crate::optimize::{Precision, optimize};
use crate::runtime::{Executor, Plan};
use crate::tensor::{DType, Tensor, TensorRef, Types};

/// Relative to an output's largest value. Allows for a different summation order, and for TF32.
const TOLERANCE: f64 = 5e-3;
/// An absolute floor, for an output that is all rounding noise.
const MIN_TOLERANCE: f64 = 1e-6;

/// The kinds of input on which a plan has passed. A warm-up on zeros proves little, so it does not count for real data.
#[derive(Default)]
pub struct Checks {
    /// Passed on inputs that each repeat a single value.
    uniform: AtomicBool,
    varied: AtomicBool,
}

impl Checks {
    /// Fails if the CPU backend gives different outputs. Skipped if the plan has already passed on this kind of input,
    /// unless an input has a NaN.
    pub fn verify(
        &self,
        graph: &VettedGraph,
        inputs: &[TensorRef],
        outputs: &[Tensor],
        resources: Resources,
    ) -> Result<()> {
        let passed = if inputs.iter().all(is_uniform) { &self.uniform } else { &self.varied };
        let is_proven = passed.load(Ordering::Relaxed) || self.varied.load(Ordering::Relaxed);
        if !is_proven || inputs.iter().any(has_nan) {
            for (output, (actual, expected)) in outputs.iter().zip(run_on_cpu(graph, inputs, resources)?).enumerate() {
                let is_right = agree(actual, &expected)?;
                ensure!(
                    is_right,
                    Unsupported,
                    "the cuda backend gets output {output} wrong: the cpu backend disagrees"
                );
            }
            passed.store(true, Ordering::Relaxed);
        }
        Ok(())
    }
}

fn is_uniform(tensor: &TensorRef) -> bool {
    let mut elements = tensor.stored::<u8>().chunks(tensor.dtype.bytes_for(1));
    elements.next().is_none_or(|first| elements.all(|element| element == first))
}

/// Some GPU kernels turn a NaN into a number.
fn has_nan(tensor: &TensorRef) -> bool {
    tensor.dtype == DType::F32 && tensor.stored::<f32>().iter().any(|x| x.is_nan())
}

fn run_on_cpu(graph: &VettedGraph, inputs: &[TensorRef], resources: Resources) -> Result<Vec<Tensor>> {
    let mut typed = graph.lower(&shapes_of(inputs), resources.parallel)?.graph;
    optimize(&mut typed, Precision::F32, resources)?;
    let inputs =
        inputs.iter().map(|input| Ok(input.to_tensor(resources.budget)?.into())).collect::<Result<Vec<_>>>()?;
    let mut results = Vec::new();
    Executor::new(Plan::new(typed, resources)?).run(&mut inputs.into_iter(), &[], resources, &mut results)?;
    results.iter().map(|result| result.as_tensor().cloned()).collect()
}

fn agree(actual: &Tensor, expected: &Tensor) -> Result<bool> {
    if actual.dims() != expected.dims() || !Types::FLOATS.has(expected.dtype()) {
        return actual.equals(expected);
    }
    let (actual, expected) = (actual.cast(DType::F64)?, expected.cast(DType::F64)?);
    let (actual, expected) = (actual.as_slice::<f64>()?, expected.as_slice::<f64>()?);
    // Ignore the huge values of an attention mask, which would hide errors in the other elements.
    let scale = expected.iter().map(|x| x.abs()).filter(|&size| size < 1e9).fold(0.0, f64::max);
    let is_close = |(&a, &b): (&f64, &f64)| {
        let bound = (TOLERANCE * scale.max(b.abs())).max(MIN_TOLERANCE);
        a == b || (a.is_nan() && b.is_nan()) || (b.is_finite() && (a - b).abs() <= bound)
    };
    Ok(actual.iter().zip(expected).all(is_close))
}
