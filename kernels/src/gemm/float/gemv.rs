//! GEMV: one row at a time, which is too little arithmetic to hide the fetching of the weights.
//!
//! So several panels are read side by side. A core fetches from several places at once about a third faster than from
//! one, and their sums are enough to hide the latency of the multiply-adds.

use std::marker::PhantomData;
use std::ops::Range;

use super::layout::{Format, Packed};
use crate::elementwise::activation::clamp;
use crate::gemm::driver::Gemm;
use crate::gemm::microkernel::BlockScales;
use crate::gemm::microkernel::encoding::{self, Encoding, MAX_STEP, PanelScales, for_rows_of_step};
use crate::gemm::panels::{Panels, Tile};
use crate::simd::{Integers, Simd, with_token};

/// The most panels that are read together: as many as a GEMM tile has rows, so that their sums fit the registers.
const MAX_PANELS: usize = 6;
/// The weights of a column between two cancellation checks.
const CHECKED_K: usize = 8192;

/// The rows of the LHS must be of one segment, and as long as the weights' K.
pub(super) fn run(gemm: &Gemm<f32, f32>, rhs: &Packed) {
    with_token!(gemm.isa, |s| match rhs.layout.format {
        Format::F32 => Gemv::<_, encoding::F32>::new(s, gemm, rhs).run(rhs.backwards),
        Format::F16 => Gemv::<_, encoding::F16>::new(s, gemm, rhs).run(rhs.backwards),
        Format::Bf16 => Gemv::<_, encoding::Bf16>::new(s, gemm, rhs).run(rhs.backwards),
        Format::Int4Blocks => Gemv::<_, encoding::Int4>::new(s, gemm, rhs).run(rhs.backwards),
        Format::Int8Blocks => Gemv::<_, encoding::Int8>::new(s, gemm, rhs).run(rhs.backwards),
        format @ (Format::Narrow | Format::Bf16Dot) => unreachable!("{format:?} has a path of its own"),
    })
}

struct Gemv<'a, S, E> {
    s: S,
    gemm: &'a Gemm<'a, f32, f32>,
    rhs: Panels<'a, u32>,
    scales: Option<&'a BlockScales<'a>>,
    encoding: PhantomData<E>,
}

impl<'a, S: Integers, E: Encoding> Gemv<'a, S, E> {
    #[inline]
    fn new(s: S, gemm: &'a Gemm<f32, f32>, packed: &'a Packed) -> Self {
        let data = bytemuck::cast_slice(packed.data);
        let rhs = Panels { data, tile: Tile::of::<S>(1), rows: E::rows(gemm.k), n: gemm.n };
        assert!(data.len() == rhs.rows * rhs.tile.padded(gemm.n) && gemm.lhs.run == gemm.k);
        Gemv { s, gemm, rhs, scales: packed.scales.as_ref(), encoding: PhantomData }
    }

    fn run(&self, backwards: bool) {
        let (panels, threads) = (self.rhs.count(), self.gemm.parallel.threads());
        let run_group = |panels: Range<usize>| {
            // SAFETY: no two calls share a panel.
            (0..self.gemm.lhs.rows.len()).for_each(|row| unsafe { self.run_group(row, panels.clone()) })
        };
        if panels <= MAX_PANELS && threads == 1 {
            return run_group(0..panels);
        }
        let groups = panels.div_ceil(MAX_PANELS).next_multiple_of(threads).min(panels);
        let share = groups.div_ceil(threads);
        self.gemm.parallel.for_each(groups, &|task, _| {
            // Each thread keeps its share, and so what its cache holds.
            let (first, end) = (task / share * share, groups.min((task / share + 1) * share));
            let group = if backwards { first + end - 1 - task } else { task };
            run_group(group * panels / groups..(group + 1) * panels / groups);
        });
    }

    /// Computes one row for up to [`MAX_PANELS`] panels.
    ///
    /// # Safety
    /// Nothing else may use this part of the output.
    unsafe fn run_group(&self, row: usize, panels: Range<usize>) {
        let (lhs, mut start) = (self.gemm.lhs, [0]);
        lhs.rows.fill(row, &mut start);
        let values = &lhs.data[start[0]..][..lhs.run];
        // Only the last panel may be narrower than a tile, and then it is taken apart from the others.
        let last_vectors = self.rhs.width_of(panels.end - 1) / S::LANES;
        let full = panels.len() - usize::from(last_vectors < S::TILE_VECTORS);
        for (first, size) in
            [(panels.start, (full, S::TILE_VECTORS)), (panels.end - 1, (panels.len() - full, last_vectors))]
        {
            macro_rules! of_size {
                ($($panels:literal by $vectors:literal),*) => {
                    match size {
                        $(($panels, $vectors) if const { $vectors == S::TILE_VECTORS || ($panels == 1 && $vectors < S::TILE_VECTORS) } => {
                            // SAFETY: the caller's promise; the panels exist, and are so wide.
                            self.s.vectorize(#[inline(always)] || unsafe { self.multiply::<$panels, $vectors>(values, row, first) })
                        })*
                        _ => {}
                    }
                };
            }
            of_size!(1 by 1, 1 by 2, 1 by 3, 1 by 4, 2 by 2, 3 by 2, 4 by 2, 5 by 2, 6 by 2, 2 by 4, 3 by 4, 4 by 4, 5 by 4, 6 by 4);
        }
        let columns = panels.start * self.rhs.tile.columns..self.rhs.n.min(panels.end * self.rhs.tile.columns);
        // SAFETY: it is what was just written.
        unsafe { self.gemm.finish_activation(row * self.gemm.stride + columns.start, 1, columns.len()) }
    }

    /// # Safety
    /// As for [`Gemv::run_group`]; there must be `PANELS` panels from `first` on, each of `VECTORS` vectors.
    #[inline(always)]
    unsafe fn multiply<const PANELS: usize, const VECTORS: usize>(&self, values: &[f32], row: usize, first: usize) {
        let (s, width, tile_columns) = (self.s, VECTORS * S::LANES, S::TILE_VECTORS * S::LANES);
        let (mut starts, mut scales) = ([std::ptr::null(); PANELS], [PanelScales::NONE; PANELS]);
        for panel in 0..PANELS {
            starts[panel] = self.rhs.address(first + panel, 0);
            scales[panel] = PanelScales::of::<E>(self.scales, values.len(), (first + panel) * tile_columns);
        }
        let (whole_steps, mut last_step) = (values.len() / E::STEP, [0.0; MAX_STEP]);
        last_step[..values.len() % E::STEP].copy_from_slice(&values[whole_steps * E::STEP..]);

        let mut sums = [[s.splat(0.0); VECTORS]; PANELS];
        let (steps, checked_steps) = (values.len().div_ceil(E::STEP), CHECKED_K / E::STEP);
        for start in (0..steps).step_by(checked_steps) {
            if start > 0 && self.gemm.parallel.is_cancelled() {
                return;
            }
            for step in start..steps.min(start + checked_steps) {
                let values = &(if step < whole_steps { &values[step * E::STEP..] } else { &last_step })[..E::STEP];
                // A shift is the same for a whole step, so it multiplies the sum of the step's values.
                let total = s.splat(if E::QUANTIZED {
                    s.sum_of_lanes(s.fold(values, (0.0, 0.0), |a, b| s.add(a, b), |a, b| s.add(a, b)))
                } else {
                    0.0
                });
                for panel in 0..PANELS {
                    let mut part = if E::QUANTIZED { [s.splat(0.0); VECTORS] } else { sums[panel] };
                    // SAFETY: the caller's promise, and a panel has a step for each of the row.
                    unsafe {
                        let words = starts[panel].add(step * E::WORDS * width);
                        for_rows_of_step!(E, |k| for (vector, sum) in part.iter_mut().enumerate() {
                            *sum =
                                s.mul_add(s.splat(values[k]), E::weights(s, words, width, k, vector * S::LANES), *sum);
                        });
                        for (vector, (sum, mut part)) in sums[panel].iter_mut().zip(part).enumerate() {
                            if E::QUANTIZED {
                                let (scale, shift) = scales[panel].load(s, width, step * E::STEP, vector * S::LANES);
                                if let Some(shift) = shift {
                                    part = s.mul_add(shift, total, part);
                                }
                                part = s.mul_add(part, scale, *sum);
                            }
                            *sum = part;
                        }
                    }
                }
            }
        }
        // SAFETY: a vector is `LANES` floats and nothing else.
        let results = unsafe { std::slice::from_raw_parts(sums.as_ptr().cast::<f32>(), PANELS * width) };
        let column = first * tile_columns;
        // SAFETY: the caller's promise.
        unsafe { store_row(s, self.gemm, &results[..(PANELS * width).min(self.rhs.n - column)], row, column) }
    }
}

/// Stores the sums of a row from column `first` on, with the bias, the residual, and the activation if it is a clamp.
///
/// # Safety
/// They must lie in the output, and nothing else may use that part of it.
#[inline(always)]
pub(super) unsafe fn store_row<S: Simd>(s: S, gemm: &Gemm<f32, f32>, sums: &[f32], row: usize, first: usize) {
    let (at, bounds) = (row * gemm.stride + first, gemm.epilogue.activation.split().0);
    // SAFETY: the caller's promise.
    let output = unsafe { gemm.output.slice(at, sums.len()) };
    for column in (0..sums.len()).step_by(S::LANES) {
        let mut sum = s.read(&sums[column..]);
        if let Some(bias) = gemm.epilogue.bias {
            sum = s.add(sum, s.read(&bias[first..][column..sums.len()]));
        }
        if let Some(residual) = gemm.epilogue.residual {
            sum = s.add(sum, s.read(&residual[at..][column..sums.len()]));
        }
        s.write(&mut output[column..], clamp(s, sum, bounds));
    }
}
