//! Separable resampling: one pass per axis, each driven by a table of source indices.

use cameo_kernels::threads::ParallelContext;

use crate::ops::prelude::*;
use crate::ops::vision::Real;

/// The table entry for an output position that lies outside the input.
pub const OUTSIDE: usize = usize::MAX;
/// The work between cancellation checks. They are needed within a row, since one row may blend the whole input.
const MULTIPLY_ADDS_PER_CHECK: usize = 1 << 22;

/// Resamples one axis, turning an `[outer, input, inner]` tensor into an `[outer, output, inner]` one.
pub struct Pass {
    pub axis: usize,
    input: usize,
    output: usize,
    inner: usize,
    /// The number of elements in the result of this pass.
    len: usize,
}

/// Orders the passes. Shrinking axes come first and growing ones last, and the passes with the most elements are those
/// along outer axes, which work on long rows.
pub fn plan(input: &[usize], output: &[usize], axes: impl Iterator<Item = usize>) -> List<Pass> {
    let (mut axes, mut dims): (List<usize>, Shape) = (axes.collect(), input.into());
    axes.sort_by_key(|&axis| if output[axis] <= input[axis] { axis } else { usize::MAX - axis });
    let pass = |axis: usize| {
        dims[axis] = output[axis];
        let [outer, output, inner] = split_at_axis(&dims, axis);
        Pass { axis, input: input[axis], output, inner, len: outer * output * inner }
    };
    axes.into_iter().map(pass).collect()
}

/// The number of scratch elements that [`run_passes`] needs.
pub fn scratch_len(passes: &[Pass]) -> usize {
    let between = &passes[..passes.len().saturating_sub(1)];
    between.iter().map(|pass| pass.len).max().unwrap_or(0) * between.len().min(2)
}

/// Calls `apply(pass, from, to)` for each pass in order, keeping intermediate results in `scratch`.
pub fn run_passes<T: Clone>(
    passes: &[Pass],
    input: &[T],
    scratch: &mut [T],
    output: &mut [T],
    apply: impl Fn(&Pass, &[T], &mut [T]) -> Result<()>,
) -> Result<()> {
    let Some((last, earlier)) = passes.split_last() else {
        output.clone_from_slice(input);
        return Ok(());
    };
    let (mut next, mut done) = scratch.split_at_mut(scratch.len() / earlier.len().clamp(1, 2));
    for (number, pass) in earlier.iter().enumerate() {
        apply(pass, if number == 0 { input } else { done }, &mut next[..pass.len])?;
        (next, done) = (done, next);
    }
    apply(last, if earlier.is_empty() { input } else { done }, output)
}

impl Pass {
    /// Writes all rows of `to` in parallel. `fill(first, block, rows)` computes the output rows from index `first` on,
    /// for one `[input, inner]` block. `taps` is the number of reads per element, which sizes the tasks.
    fn for_rows<T: Send + Sync>(
        &self,
        parallel: ParallelContext,
        taps: usize,
        from: &[T],
        to: &mut [T],
        fill: impl Fn(usize, &[T], &mut [T]) + Sync,
    ) {
        let (block_len, result_len) = (self.input * self.inner, self.output * self.inner);
        parallel.for_each_chunk(
            to,
            (TASK_ELEMENTS / taps.div_ceil(4).max(1)).max(1).next_multiple_of(self.inner),
            &|start, chunk| {
                let (head, rest) = chunk.split_at_mut(chunk.len().min(result_len - start % result_len));
                let mut first = start % result_len / self.inner;
                for (block, rows) in (start / result_len..).zip([head].into_iter().chain(rest.chunks_mut(result_len))) {
                    fill(std::mem::take(&mut first), &from[block * block_len..][..block_len], rows);
                }
            },
        );
    }

    /// Copies each output row from the input row that `indices` gives for it.
    pub fn gather<T: Stored>(
        &self,
        parallel: ParallelContext,
        indices: &[usize],
        outside: &T,
        from: &[T],
        to: &mut [T],
    ) {
        self.for_rows(parallel, 1, from, to, |first, block, rows| {
            if self.inner == 1 {
                let pairs = rows.iter_mut().zip(&indices[first..]);
                return pairs.for_each(|(result, &index)| result.clone_from(block.get(index).unwrap_or(outside)));
            }
            for (row, &index) in rows.chunks_exact_mut(self.inner).zip(&indices[first..]) {
                match index {
                    OUTSIDE => row.fill(outside.clone()),
                    _ => row.clone_from_slice(&block[index * self.inner..][..self.inner]),
                }
            }
        });
    }

    /// Computes each output row as a weighted sum. `taps` has the same number of (index, weight) pairs for each row.
    pub fn blend<T: Real>(&self, resources: Resources, taps: &[(usize, T)], outside: T, from: &[T], to: &mut [T]) {
        let (width, is_cropped) = (taps.len() / self.output, taps.iter().any(|&(index, _)| index == OUTSIDE));
        self.for_rows(resources.parallel, width, from, to, |first, block, rows| {
            let taps = &taps[first * width..];
            let blend_rows = |taps: &[(usize, T)], rows: &mut [T]| {
                let strip = (MULTIPLY_ADDS_PER_CHECK / taps.len().max(1)).max(1).next_multiple_of(64);
                for start in resources.parallel.until_cancelled((0..self.inner).step_by(strip), MULTIPLY_ADDS_PER_CHECK)
                {
                    T::blend_rows(resources.isa, taps, block, self.inner, start..self.inner.min(start + strip), rows);
                }
            };
            match (self.inner, width) {
                // A constant width lets the compiler unroll the sum.
                (1, 2) => blend_elements(taps, 2, outside, block, rows),
                (1, 4) => blend_elements(taps, 4, outside, block, rows),
                (1, _) => blend_elements(taps, width, outside, block, rows),
                (inner, _) if !is_cropped => blend_rows(&taps[..rows.len() / inner * width], rows),
                (inner, _) => {
                    for (row, taps) in rows.chunks_exact_mut(inner).zip(taps.chunks_exact(width)) {
                        match taps[0].0 {
                            OUTSIDE => row.fill(outside),
                            _ => blend_rows(taps, row),
                        }
                    }
                }
            }
        });
    }
}

#[inline(always)]
fn blend_elements<T: Real>(taps: &[(usize, T)], width: usize, outside: T, block: &[T], results: &mut [T]) {
    for (result, taps) in results.iter_mut().zip(taps.chunks_exact(width)) {
        *result = match taps[0].0 {
            OUTSIDE => outside,
            _ => taps.iter().fold(T::ZERO, |sum, &(index, weight)| sum + weight * block[index]),
        };
    }
}
