//! Local response normalization. Its run time does not depend on the window size.

use ndarray::{ArrayView2, ArrayView3, ArrayViewMut1, ArrayViewMut2, ArrayViewMut3, Axis};

use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::native("LRN", 1, Lrn::read)];

/// The number of pixels whose running sums are kept at once.
const TILE: usize = 256;

struct Lrn {
    size: usize,
    alpha: f64,
    beta: f64,
    bias: f64,
}

impl Lrn {
    fn read(reader: &AttributeReader) -> Built {
        let number = |name, default: f32| reader.get_or(name, default).map(f64::from);
        built(Lrn {
            size: reader.positive("size", None)?,
            alpha: number("alpha", 1e-4)?,
            beta: number("beta", 0.75)?,
            bias: number("bias", 1.0)?,
        })
    }

    /// Sums the squares in each channel's window, for a tile of channels by pixels. Polls `should_continue` once per
    /// channel.
    ///
    /// The padded channels are cut into blocks as wide as the window, so each window is a suffix of one block plus a
    /// prefix of the next. Unlike a sliding sum this never subtracts, so a huge value or a NaN affects only its own
    /// windows.
    fn sum_squares<T: Number>(
        &self,
        x: ArrayView2<T>,
        mut sums: ArrayViewMut2<f64>,
        mut should_continue: impl FnMut() -> bool,
    ) {
        let (channels, pixels) = x.dim();
        let [before, after] = [(self.size - 1) / 2, self.size / 2].map(|reach| reach.min(channels - 1));
        let width = before + 1 + after;
        let mut running = [0.0; TILE];
        let mut running = ArrayViewMut1::from(&mut running[..pixels]);
        let add = |running: &mut ArrayViewMut1<f64>, channel: usize| {
            running.zip_mut_with(&x.row(channel), |sum, x| *sum += x.to_f64() * x.to_f64());
        };
        for padded in (0..before + channels).rev().take_while(|_| should_continue()) {
            if (padded + 1) % width == 0 {
                running.fill(0.0);
            }
            if padded >= before {
                add(&mut running, padded - before);
            }
            if padded < channels {
                sums.row_mut(padded).assign(&running);
            }
        }
        for channel in (0..channels).take_while(|_| should_continue()) {
            if channel % width == 0 {
                running.fill(0.0);
            } else if channel + after < channels {
                add(&mut running, channel + after);
            }
            sums.row_mut(channel).zip_mut_with(&running, |sum, prefix| *sum += prefix);
        }
    }

    fn normalize<T: Number>(&self, cx: &mut Context) -> Result<()> {
        /// The overhead of starting a row of a tile, in simple element operations.
        const ROW_COST: usize = 16;
        let parallel = cx.parallel();
        let input = cx.values::<T>(0)?;
        let [_, channels, pixels] = split_at_axis(cx.dims(0), 1);
        let sums = cx.scratch::<f64>(input.len())?;
        parallel.for_each_chunk(sums, TASK_ELEMENTS.next_multiple_of(channels * pixels), &|start, sums| {
            let dims = (sums.len() / (channels * pixels), channels, pixels);
            let mut check = parallel.cancellation_check();
            let x = ArrayView3::from_shape(dims, &input[start..][..sums.len()]).expect("a task has whole images");
            let mut sums = ArrayViewMut3::from_shape(dims, sums).expect("a task has whole images");
            // Rows that lie far apart cost more, since each may be the first to touch its page.
            let mut should_continue = || check.should_continue(ROW_COST + pixels);
            for (x, mut sums) in x.outer_iter().zip(sums.outer_iter_mut()) {
                for (x, sums) in x.axis_chunks_iter(Axis(1), TILE).zip(sums.axis_chunks_iter_mut(Axis(1), TILE)) {
                    if !should_continue() {
                        return;
                    }
                    self.sum_squares(x, sums, &mut should_continue);
                }
            }
        });
        let (sums, scale) = (&*sums, self.alpha / self.size as f64);
        parallel.for_each_chunk(cx.output_values::<T>(0)?, TASK_ELEMENTS, &|start, results| {
            for ((result, x), sum) in results.iter_mut().zip(&input[start..]).zip(&sums[start..]) {
                *result = T::from_f64(x.to_f64() / (self.bias + scale * sum).powf(self.beta));
            }
        });
        Ok(())
    }
}

impl Operator for Lrn {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        ensure!(inputs.dims(0)?.len() >= 3, ShapeMismatch, "its input must have at least 3 dims");
        same_dims(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        with_type!(cx.dtype(0), T in floats => self.normalize::<T>(cx))
    }
}
