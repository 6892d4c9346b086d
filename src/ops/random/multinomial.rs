//! Multinomial: samples class indices from logits.

use super::Seed;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::native("Multinomial", 7, Multinomial::read).random()];

struct Multinomial {
    samples: usize,
    dtype: DType,
    seed: Seed,
}

impl Multinomial {
    fn read(reader: &AttributeReader) -> Built {
        let dtype = reader.get_or("dtype", DType::I32)?;
        ensure!(matches!(dtype, DType::I32 | DType::I64), TypeMismatch, "its output cannot be of {dtype}");
        built(Multinomial { samples: reader.get_or("sample_size", 1)?, dtype, seed: Seed::read(reader)? })
    }

    fn sample<T: Number, Class: Number>(&self, cx: &mut Context) -> Result<()> {
        let (logits, classes, generator) = (cx.values::<T>(0)?, cx.dims(0)[1], self.seed.generator(cx));
        let cumulative = cx.scratch::<f64>(classes)?;
        for (row, samples) in cx.output_values::<Class>(0)?.chunks_mut(self.samples).enumerate() {
            let logits = &logits[row * classes..][..classes];
            let largest = logits.iter().copied().fold(T::LOWEST, T::larger).to_f64();
            ensure!(largest.is_finite(), InvalidValue, "the largest logit of row {row} is {largest}");
            let mut total = 0.0;
            for (bound, logit) in cumulative.iter_mut().zip(logits) {
                total += (logit.to_f64() - largest).exp();
                *bound = total;
            }
            for chunk in samples.chunks_mut(TASK_ELEMENTS) {
                cx.resources.check_cancellation()?;
                chunk.fill_with(|| {
                    let point = generator.uniform() * total;
                    Class::from_u64(cumulative[..classes - 1].partition_point(|&bound| bound <= point) as u64)
                });
            }
        }
        Ok(())
    }
}

impl Operator for Multinomial {
    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(self.dtype.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let [batch, _] = inputs.ranked(0)?;
        output_dims([batch, self.samples.into()])
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        with_type!(cx.dtype(0), T in floats => {
            with_type!(self.dtype, Class in [i32, i64] => self.sample::<T, Class>(cx))
        })
    }
}
