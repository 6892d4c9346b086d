//! A row at a time: too little arithmetic to hide the fetching of the weights.
//!
//! So several panels are read side by side. A core fetches from several places at once about a third
//! faster than from one, and their sums are enough to keep the multipliers busy.

use std::array::from_fn;
use std::ops::Range;

use super::Product;
use super::layout::CODE_STEP;
use super::widen::{Encoding, PanelScales, for_rows_of_step, with_encoding};
use crate::activation::clamp;
use crate::isa::with_token;
use crate::simd::Words;
use crate::threads::ParallelContext;

/// The most panels that are read together: as many as a tile has rows, so their sums fit the registers.
const TOGETHER: usize = super::ROWS;
/// A deeper product is taken in stretches, between which it can be interrupted.
const STRETCH: usize = 8192;

impl Product<'_> {
    /// # Safety
    /// The sizes must be as [`gemm`](super::gemm) checks them, with rows of one segment.
    pub(super) unsafe fn row_by_row(&self, parallel: ParallelContext) {
        let (right, panels) = (self.right, self.right.panels());
        let multiply = |panels: Range<usize>| {
            for row in 0..self.left.rows.len() {
                // SAFETY: the caller's promise, and no two tasks share a panel.
                with_encoding!(right.format, |e| with_token!(right.isa, |s| unsafe {
                    self.group(s, e, parallel, row, panels.clone())
                }));
            }
        };
        if panels <= TOGETHER && parallel.threads() == 1 {
            return multiply(0..panels);
        }
        let groups = panels.div_ceil(TOGETHER).next_multiple_of(parallel.threads()).min(panels);
        let share = groups.div_ceil(parallel.threads());
        parallel.for_each(groups, &|task, _| {
            // Each thread keeps its share, and so what its cache holds.
            let (first, end) = (task / share * share, groups.min((task / share + 1) * share));
            let group = if right.backwards { first + end - 1 - task } else { task };
            multiply(group * panels / groups..(group + 1) * panels / groups);
        });
    }

    /// # Safety
    /// As for [`Product::row_by_row`], and nothing else may use this part of the output.
    #[inline(always)]
    unsafe fn group<S: Words, E: Encoding>(
        &self,
        s: S,
        _: E,
        parallel: ParallelContext,
        row: usize,
        panels: Range<usize>,
    ) {
        let mut start = [0];
        self.left.rows.fill(row, &mut start);
        let (values, right) = (&self.left.data[start[0]..][..self.left.run], self.right);
        let last_vectors = right.width_of(panels.end - 1) / S::LANES;
        let full = panels.len() - usize::from(last_vectors < S::TILE_VECTORS);
        macro_rules! multiply {
            ($first:expr, $size:expr; $($panels:literal by $vectors:literal),*) => {
                match $size {
                    $(($panels, $vectors) if const { $vectors == S::TILE_VECTORS || ($panels == 1 && $vectors < S::TILE_VECTORS) } => {
                        // SAFETY: the caller's promise; the panels exist, and are so wide.
                        s.vectorize(#[inline(always)] || unsafe { self.multiply::<S, E, $panels, $vectors>(s, parallel, values, row, $first) })
                    })*
                    _ => {}
                }
            };
        }
        for (first, size) in
            [(panels.start, (full, S::TILE_VECTORS)), (panels.end - 1, (panels.len() - full, last_vectors))]
        {
            multiply!(first, size; 1 by 1, 1 by 2, 1 by 3, 1 by 4, 2 by 2, 3 by 2, 4 by 2, 5 by 2, 6 by 2, 2 by 4, 3 by 4, 4 by 4, 5 by 4, 6 by 4);
        }
        if let Some(activation) = self.epilogue.activation.split().1 {
            let columns = panels.start * right.width..right.columns.min(panels.end * right.width);
            // SAFETY: it is what was just written.
            activation.apply(right.isa, unsafe { self.output.slice(row * self.stride + columns.start, columns.len()) });
        }
    }

    /// # Safety
    /// As for [`Product::group`]; there must be `PANELS` panels from `first` on, each of `VECTORS` vectors.
    #[inline(always)]
    unsafe fn multiply<S: Words, E: Encoding, const PANELS: usize, const VECTORS: usize>(
        &self,
        s: S,
        parallel: ParallelContext,
        values: &[f32],
        row: usize,
        first: usize,
    ) {
        let (right, width) = (self.right, VECTORS * S::LANES);
        let starts: [_; PANELS] = from_fn(|panel| right.address(first + panel, 0));
        let scales: [_; PANELS] = from_fn(|panel| PanelScales::of::<E>(right, first + panel));
        let (whole, mut last) = (values.len() / E::DEPTH, [0.0; CODE_STEP]);
        last[..values.len() % E::DEPTH].copy_from_slice(&values[whole * E::DEPTH..]);

        let mut sums = [[s.splat(0.0); VECTORS]; PANELS];
        let (steps, stretch) = (values.len().div_ceil(E::DEPTH), STRETCH / E::DEPTH);
        for start in (0..steps).step_by(stretch) {
            if start > 0 && parallel.is_cancelled() {
                return;
            }
            for step in start..steps.min(start + stretch) {
                let values = &(if step < whole { &values[step * E::DEPTH..] } else { &last })[..E::DEPTH];
                let total = s.splat(if E::SCALED {
                    s.sum_of_lanes(s.fold(values, (0.0, 0.0), |a, b| s.add(a, b), |a, b| s.add(a, b)))
                } else {
                    0.0
                });
                for panel in 0..PANELS {
                    let mut part = if E::SCALED { [s.splat(0.0); VECTORS] } else { sums[panel] };
                    // SAFETY: the caller's promise, and a panel has a step for each of the row.
                    unsafe {
                        let words = starts[panel].add(step * E::WORDS * width);
                        for_rows_of_step!(E, |k| for (vector, sum) in part.iter_mut().enumerate() {
                            *sum =
                                s.mul_add(s.splat(values[k]), E::weights(s, words, width, k, vector * S::LANES), *sum);
                        });
                        for (vector, (sum, mut part)) in sums[panel].iter_mut().zip(part).enumerate() {
                            if E::SCALED {
                                let (factor, shift) = scales[panel].load(s, width, step * E::DEPTH, vector * S::LANES);
                                if let Some(shift) = shift {
                                    part = s.mul_add(shift, total, part);
                                }
                                part = s.mul_add(part, factor, *sum);
                            }
                            *sum = part;
                        }
                    }
                }
            }
        }
        // SAFETY: a vector is `LANES` floats and nothing else.
        let results = unsafe { std::slice::from_raw_parts(sums.as_ptr().cast::<f32>(), PANELS * width) };
        let column = first * right.width;
        // SAFETY: the caller's promise.
        unsafe { self.end_row(s, &results[..(PANELS * width).min(right.columns - column)], row, column) }
    }

    /// Stores the sums of a row from `first` on, with all of the epilogue that is done in registers.
    ///
    /// # Safety
    /// They must lie in the output, and nothing else may use that part of it.
    #[inline(always)]
    pub(super) unsafe fn end_row<S: Words>(&self, s: S, sums: &[f32], row: usize, first: usize) {
        let (at, bounds) = (row * self.stride + first, self.epilogue.activation.split().0);
        // SAFETY: the caller's promise.
        let output = unsafe { self.output.slice(at, sums.len()) };
        for column in (0..sums.len()).step_by(S::LANES) {
            let mut sum = s.read(&sums[column..]);
            if let Some(bias) = self.epilogue.bias {
                sum = s.add(sum, s.read(&bias[first..][column..sums.len()]));
            }
            if let Some(residual) = self.epilogue.residual {
                sum = s.add(sum, s.read(&residual[at..][column..sums.len()]));
            }
            s.write(&mut output[column..], clamp(s, sum, bounds));
        }
    }
}
