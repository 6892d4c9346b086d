//! The full complex FFT operator that DFT and STFT decompose into.

use cameo_kernels::threads::ParallelContext;
use num_complex::Complex64;

use super::fft::{Fft, POINT_COST, fill};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] =
    &[Schema::native("ComplexFft", 1, |reader| built(ComplexFft { inverse: reader.required("inverse")? }))
        .domain(PRIVATE)];

/// The rounding error in a bin, relative to the signal's norm. It comes from the signal itself for float32, and from
/// the FFT for float64.
fn noise_floor(dtype: DType) -> f64 {
    if dtype == DType::F32 { f32::EPSILON.into() } else { 8.0 * f64::EPSILON }
}

/// Transforms along the second-to-last axis. The last axis holds the real and imaginary parts.
struct ComplexFft {
    inverse: bool,
}

impl ComplexFft {
    fn transform<T: Number>(
        &self,
        fft: &Fft,
        signal: &[T],
        spectrum: &mut [T],
        scratch: &mut [Complex64],
        parallel: ParallelContext,
    ) {
        let (points, scratch) = scratch.split_at_mut(fft.points());
        // The inverse transform is the forward one between two conjugations.
        let (sign, divisor) = if self.inverse { (-1.0, points.len() as f64) } else { (1.0, 1.0) };
        let mut energy = 0.0;
        fill(points, parallel, |index, _| {
            let point = Complex64::new(signal[2 * index].to_f64(), sign * signal[2 * index + 1].to_f64());
            energy += point.norm_sqr();
            point
        });
        fft.apply(points, scratch, parallel);
        // An empty bin must be exactly 0, or a model would read the phase of rounding errors.
        let noise = if energy.is_finite() && !self.inverse { noise_floor(T::DTYPE) * energy.sqrt() } else { 0.0 };
        let finish = |part: f64| T::from_f64(if part.abs() <= noise { 0.0 } else { part / divisor });
        for index in parallel.cancellable_ranges(points.len()).flatten() {
            spectrum[2 * index] = finish(points[index].re);
            spectrum[2 * index + 1] = finish(sign * points[index].im);
        }
    }

    fn transform_all<T: Number>(&self, cx: &mut Context, fft: &Fft) -> Result<()> {
        let (input, width) = (cx.values::<T>(0)?, 2 * fft.points());
        let task = (4 * TASK_ELEMENTS / POINT_COST).next_multiple_of(width);
        // Each thread needs its own scratch memory, which is large for long signals, so stay serial unless all threads
        // have work.
        let parallel =
            if input.len() / task < cx.parallel().threads() { cx.parallel().serial() } else { cx.parallel() };
        let scratch = cx.scratch::<Complex64>((fft.points() + fft.scratch_len()).saturating_mul(parallel.threads()))?;
        parallel.for_each_chunk_with(cx.output_values::<T>(0)?, task, scratch, &|start, spectra, scratch| {
            for (spectrum, signal) in spectra.chunks_mut(width).zip(input[start..].chunks(width)) {
                self.transform(fft, signal, spectrum, scratch, parallel);
            }
        });
        Ok(())
    }
}

impl Operator for ComplexFft {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let complex = matches!(inputs.dims(0)?, [.., _, parts] if !parts.differs(2));
        ensure!(complex, ShapeMismatch, "its input must have at least 2 dims, of which the last is 2");
        same_dims(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let len = cx.dims(0)[cx.dims(0).len() - 2];
        let cached = cx.state(|| None::<Fft>);
        // Drop a plan for another length first, so that the two never count against the budget together.
        let fft = cached.take().filter(|fft| fft.points() == len);
        let fft = cached.insert(fft.map_or_else(|| Fft::new(len, cx.budget()), Ok)?);
        with_type!(cx.dtype(0), T in floats => self.transform_all::<T>(cx, fft))
    }
}
