//! The FFT operator that DFT and STFT decompose into.

use cameo_kernels::threads::ParallelContext;
use num_complex::Complex64;

use super::fft::{Fft, POINT_COST, fill};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::native("ComplexFft", 1, |reader| {
    built(ComplexFft { inverse: reader.required("inverse")?, one_sided: reader.get_or("onesided", false)? })
})
.domain(PRIVATE)];

/// The rounding error in a bin, relative to the signal's norm. It comes from the signal itself for float32, and from
/// the FFT for float64.
fn noise_floor(dtype: DType) -> f64 {
    if dtype == DType::F32 { f32::EPSILON.into() } else { 8.0 * f64::EPSILON }
}

/// Transforms along the second-to-last axis. The last axis holds the real part and, optionally in the input, the
/// imaginary part.
struct ComplexFft {
    inverse: bool,
    /// Whether only the first half of the bins is wanted.
    one_sided: bool,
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
        let (mut energy, is_real) = (0.0, signal.len() == points.len());
        fill(points, parallel, |index, _| {
            let [re, im] = if is_real { [signal[index], T::ZERO] } else { [signal[2 * index], signal[2 * index + 1]] };
            let point = Complex64::new(re.to_f64(), sign * im.to_f64());
            energy += point.norm_sqr();
            point
        });
        fft.apply(points, scratch, parallel);
        // An empty bin must be exactly 0, or a model would read the phase of rounding errors.
        let noise = if energy.is_finite() && !self.inverse { noise_floor(T::DTYPE) * energy.sqrt() } else { 0.0 };
        let finish = |part: f64| T::from_f64(if part.abs() <= noise { 0.0 } else { part / divisor });
        for index in parallel.cancellable_ranges(spectrum.len() / 2).flatten() {
            spectrum[2 * index] = finish(points[index].re);
            spectrum[2 * index + 1] = finish(sign * points[index].im);
        }
    }

    fn transform_all<T: Number>(&self, cx: &mut Context, fft: &Fft) -> Result<()> {
        let (input, output) = (cx.values::<T>(0)?, cx.output(0)?);
        let [input_width, width] =
            [cx.dims(0), output.dims].map(|dims| dims[dims.len() - 2..].iter().product::<usize>());
        let task = (4 * TASK_ELEMENTS / POINT_COST).next_multiple_of(width);
        // Each thread needs its own scratch memory, which is large for long signals, so stay serial unless all threads
        // have work.
        let parallel =
            if output.len() / task < cx.parallel().threads() { cx.parallel().serial() } else { cx.parallel() };
        let scratch = cx.scratch::<Complex64>((fft.points() + fft.scratch_len()).saturating_mul(parallel.threads()))?;
        parallel.for_each_chunk_with(output.values::<T>()?, task, scratch, &|start, spectra, scratch| {
            for (spectrum, signal) in
                spectra.chunks_mut(width).zip(input[start / width * input_width..].chunks(input_width))
            {
                self.transform(fft, signal, spectrum, scratch, parallel);
            }
        });
        Ok(())
    }
}

impl Operator for ComplexFft {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let [batch @ .., len, parts] = inputs.dims(0)? else {
            bail!(ShapeMismatch, "its input must have 2 dims or more")
        };
        ensure!(!parts.differs(1) || !parts.differs(2), ShapeMismatch, "the last dim of its input must be 1 or 2");
        let bins = if self.one_sided { (len.div_floor(2) + 1).min(len) } else { len.clone() };
        output_dims(batch.iter().cloned().chain([bins, Dim::Fixed(2)]))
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
