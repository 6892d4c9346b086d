//! Hardmax: 1 at the first largest element along an axis, and 0 elsewhere.

use ndarray::{ArrayView1, ArrayView3, Axis};

use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::native("Hardmax", 1, Hardmax::read).linear_time()];

struct Hardmax {
    axis: i64,
    /// Before opset 13, the dims from `axis` on are flattened into one.
    flattens: bool,
}

impl Hardmax {
    fn read(reader: &AttributeReader) -> Built {
        let flattens = reader.opset < 13;
        built(Hardmax { axis: reader.get_or("axis", if flattens { 1 } else { -1 })?, flattens })
    }
}

/// The index of the first maximum among `indices`. NaN wins, as in ArgMax.
fn arg_max<T: Number>(lane: ArrayView1<T>, indices: impl Iterator<Item = usize>) -> usize {
    let beats = |value: T, best: T| value > best || (value.is_nan() && !best.is_nan());
    indices.fold(0, |best, index| if beats(lane[index], lane[best]) { index } else { best })
}

fn hardmax<T: Number>(cx: &mut Context, len: usize, inner: usize) -> Result<()> {
    let (parallel, input, block) = (cx.parallel(), cx.values::<T>(0)?, len * inner);
    parallel.for_each_chunk(cx.output_values::<T>(0)?, TASK_ELEMENTS.next_multiple_of(block), &|start, output| {
        parallel.cancellable_ranges(output.len()).for_each(|range| output[range].fill(T::ZERO));
        let blocks = ArrayView3::from_shape((output.len() / block, len, inner), &input[start..][..output.len()])
            .expect("a task has whole blocks");
        for (i, lane) in parallel.until_cancelled(blocks.lanes(Axis(1)).into_iter().enumerate(), len) {
            let index = arg_max(lane, parallel.cancellable_ranges(len).flatten());
            output[i / inner * block + index * inner + i % inner] = T::ONE;
        }
    });
    Ok(())
}

impl Operator for Hardmax {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        resolve_axis(self.axis, inputs.dims(0)?.len())?;
        same_dims(inputs)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let [_, len, inner] = split_at_axis(cx.dims(0), resolve_axis(self.axis, cx.dims(0).len())?);
        let (len, inner) = if self.flattens { (len * inner, 1) } else { (len, inner) };
        with_type!(cx.dtype(0), T in floats => hardmax::<T>(cx, len, inner))
    }
}
