//! Pooling of token embeddings into one embedding for each text, and L2 normalization.

use crate::error::{Result, ensure, error};
use crate::tensor::{Budget, DType, Tensor, Types};

/// The lower bound on the norm that a vector is divided by, as in PyTorch.
const MIN_NORM: f64 = 1e-12;

/// How a text's token embeddings are pooled. Masked tokens are always ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Pooling {
    /// The mean of all tokens.
    Mean,
    /// The first token, such as `[CLS]`.
    First,
    /// The last token, for a causal model.
    Last,
}

pub fn normalize(vector: &mut [f32]) {
    let norm = vector.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt().max(MIN_NORM);
    vector.iter_mut().for_each(|value| *value = (f64::from(*value) / norm) as f32);
}

impl Tensor {
    /// Pools floats of dims `[rows, length, width]` into float32 of dims `[rows, width]`. The mask has dims `[rows,
    /// length]`, and zeros for the tokens to leave out. A row with no tokens gives zeros.
    pub fn pool(&self, mask: Option<&Tensor>, pooling: Pooling) -> Result<Tensor> {
        let &[rows, length, width] = self.dims() else {
            return Err(error!(ShapeMismatch, "pooling takes dims [rows, length, width], not {:?}", self.dims()));
        };
        if let Some(dims) = mask.map(Tensor::dims) {
            ensure!(dims == [rows, length], ShapeMismatch, "the mask has dims {dims:?}, not {:?}", [rows, length]);
        }
        let states = self.to_row_major_f32()?;
        let mask = mask.map(|mask| mask.cast(DType::F32)).transpose()?;
        let states = states.as_slice::<f32>()?;
        let mask = mask.as_ref().map(Tensor::as_slice::<f32>).transpose()?;
        let mut pooled = Tensor::zeros(DType::F32, &[rows, width], &Budget::default())?;
        for (row, sums) in pooled.dense_mut().stored::<f32>().chunks_mut(width.max(1)).enumerate() {
            let mut tokens = (row * length..(row + 1) * length).filter(|&at| mask.is_none_or(|mask| mask[at] != 0.0));
            let chosen: Vec<usize> = match pooling {
                Pooling::Mean => tokens.collect(),
                Pooling::First => tokens.next().into_iter().collect(),
                Pooling::Last => tokens.next_back().into_iter().collect(),
            };
            for token in &chosen {
                sums.iter_mut().zip(&states[token * width..]).for_each(|(sum, value)| *sum += value);
            }
            sums.iter_mut().for_each(|sum| *sum /= chosen.len().max(1) as f32);
        }
        Ok(pooled)
    }

    /// L2-normalizes a tensor of floats along its last axis, and returns float32. Zero vectors stay zero.
    pub fn normalize(&self) -> Result<Tensor> {
        let width = *self.dims().last().ok_or_else(|| error!(ShapeMismatch, "a scalar has no axis to normalize"))?;
        let mut scaled = Tensor::from_slice(self.dims(), self.to_row_major_f32()?.as_slice::<f32>()?)?;
        scaled.dense_mut().stored::<f32>().chunks_mut(width.max(1)).for_each(normalize);
        Ok(scaled)
    }

    fn to_row_major_f32(&self) -> Result<Tensor> {
        let dtype = self.dtype();
        ensure!(Types::FLOATS.has(dtype), TypeMismatch, "the tensor has {}, not floats", dtype.name());
        if dtype == DType::F32 && self.is_row_major() { Ok(self.clone()) } else { self.cast(DType::F32) }
    }
}
