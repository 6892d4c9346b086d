//! Compares an output with its expected value.

use crate::{DType, Tensor};

use super::Result;

#[derive(clap::Args)]
pub struct Tolerance {
    /// The relative tolerance for floats
    #[arg(long, default_value_t = 1e-3)]
    rtol: f64,
    /// The absolute tolerance for floats, added to the relative one
    #[arg(long, default_value_t = 1e-5)]
    atol: f64,
}

/// The elements of a float tensor, or the real and imaginary parts of a complex one; `None` for other types.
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
    /// Describes how the tensors differ; `None` if they match.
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
        let mut wrong = (0..actual.len()).filter(|&index| !close(actual[index], expected[index]));
        Ok(wrong.next().map(|index| {
            format!(
                "{} of {} values differ; the first is number {index}: {}, not {}",
                1 + wrong.count(),
                actual.len(),
                actual[index],
                expected[index]
            )
        }))
    }
}

/// How far a rounded output is from the float32 one.
pub struct Distance {
    /// The L2 norm of their difference, over that of the float32 output.
    pub relative: f64,
    pub cosine: f64,
    pub largest: f64,
}

impl Distance {
    /// `None` unless both are floats, of the same dims.
    pub fn of(rounded: &Tensor, exact: &Tensor) -> Result<Option<Distance>> {
        let pair = floats(rounded)?.zip(floats(exact)?).filter(|_| rounded.dims() == exact.dims());
        Ok(pair.map(|(rounded, exact)| {
            let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
            let differences = Vec::from_iter(rounded.iter().zip(&exact).map(|(a, b)| if a == b { 0.0 } else { a - b }));
            let [difference, rounded_norm, exact_norm] = [&differences, &rounded, &exact].map(|v| dot(v, v).sqrt());
            if difference == 0.0 {
                return Distance { relative: 0.0, cosine: 1.0, largest: 0.0 };
            }
            Distance {
                relative: difference / exact_norm,
                cosine: dot(&rounded, &exact) / (rounded_norm * exact_norm),
                largest: differences.iter().map(|difference| difference.abs()).max_by(f64::total_cmp).unwrap_or(0.0),
            }
        }))
    }
}
