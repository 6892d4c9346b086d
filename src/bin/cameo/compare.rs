//! Comparing an output with what was expected.

use cameo::{DType, Tensor};

use crate::Result;

#[derive(clap::Args)]
pub struct Tolerance {
    /// How far a float may be off, relative to the expected value
    #[arg(long, default_value_t = 1e-3)]
    rtol: f64,
    /// How far it may be off besides
    #[arg(long, default_value_t = 1e-5)]
    atol: f64,
}

/// The elements of a tensor of floats, or the parts of its complex numbers.
pub fn floats(tensor: &Tensor) -> Result<Option<Vec<f64>>> {
    let parts = |dtype| Tensor::from_bytes(dtype, &[2 * tensor.len()], tensor.as_bytes()?);
    let real = match tensor.dtype() {
        DType::Complex64 => parts(DType::F32)?,
        DType::Complex128 => parts(DType::F64)?,
        dtype if dtype.name().contains("float") => tensor.clone(),
        _ => return Ok(None),
    };
    Ok(Some(real.cast(DType::F64)?.as_slice()?.to_vec()))
}

impl Tolerance {
    /// How the two differ, if they do.
    pub fn difference(&self, actual: &Tensor, expected: &Tensor) -> Result<Option<String>> {
        if actual.dtype() != expected.dtype() || actual.dims() != expected.dims() {
            return Ok(Some(format!("it is {actual:?}, not {expected:?}")));
        }
        let Some((actual, expected)) = floats(actual)?.zip(floats(expected)?) else {
            return Ok((!actual.equals(expected)?).then(|| "its elements differ".into()));
        };
        let close = |a: f64, b: f64| {
            a == b || a.is_nan() && b.is_nan() || b.is_finite() && (a - b).abs() <= self.atol + self.rtol * b.abs()
        };
        let mut wrong = (0..actual.len()).filter(|&at| !close(actual[at], expected[at]));
        Ok(wrong.next().map(|at| {
            format!(
                "{} of {} values differ; the first is number {at}: {}, not {}",
                1 + wrong.count(),
                actual.len(),
                actual[at],
                expected[at]
            )
        }))
    }
}
