//! The exact GEMM of 8-bit integers.

use bytemuck::cast_slice_mut;

use super::driver::{BLOCK_STEPS, Driver, Groups};
use super::output::{Finisher, Int8Output, Int8Terms};
use super::weights::{Int8Layout, PackedInt8, tile_of};
use crate::gemm::lhs::Lhs;
use crate::gemm::microkernel::{Int8Kernel, Microkernel};
use crate::quantize::linear::Int8Slice;
use crate::simd::{dispatch, with_int8_dot};
use crate::threads::ParallelContext;

/// The LHS values that a task copies.
const COPY_TASK: usize = 1 << 16;

/// `(lhs - lhs_zero) × (rhs - rhs_zeros) + bias`.
#[derive(Clone, Copy)]
pub struct Int8Gemm<'a> {
    /// Row-major.
    pub lhs: Int8Slice<'a>,
    /// The sizes of `rhs`.
    pub layout: Int8Layout,
    /// What [`Int8Layout::pack`] made.
    pub rhs: &'a [u8],
    /// The zero points and the bias.
    pub terms: Int8Terms<'a>,
}

impl Int8Gemm<'_> {
    /// Whether the LHS must be copied: to make it unsigned, or because its last step would read past its end.
    pub(crate) fn needs_copy(&self) -> bool {
        self.lhs.signed || !self.layout.run.is_multiple_of(4)
    }

    /// The scratch memory that [`Int8Gemm::run`] takes.
    pub fn scratch_len(&self) -> usize {
        Int8Output::scratch_len(self.layout.n) + if self.needs_copy() { self.lhs.bits.len() / 4 + 2 } else { 0 }
    }

    /// Computes `m` rows.
    pub fn run(&self, parallel: ParallelContext, m: usize, scratch: &mut [i32], output: Int8Output) {
        let (Int8Layout { isa, run: k, n, .. }, flip) = (self.layout, self.lhs.flip_to(false));
        assert_eq!(self.lhs.bits.len(), m * k);
        let (scratch, copy) = scratch[..self.scratch_len()].split_at_mut(Int8Output::scratch_len(n));
        let copy: &mut [u8] = cast_slice_mut(copy);
        if self.needs_copy() {
            parallel.for_each_chunk(&mut copy[..m * k], COPY_TASK, &|start, chunk| {
                dispatch!(isa, |_s| chunk
                    .iter_mut()
                    .zip(&self.lhs.bits[start..])
                    .for_each(|(to, byte)| *to = byte ^ flip))
            });
        }
        let lhs = Lhs::new(if self.needs_copy() { copy } else { self.lhs.bits }, m, k, k);
        self.run_on(parallel, &lhs, 0, scratch, output);
    }

    /// Multiplies `lhs`, which has the values of [`Int8Gemm::lhs`] as unsigned ones. Its groups are `group_stride` apart.
    pub(crate) fn run_on(
        &self,
        parallel: ParallelContext,
        lhs: &Lhs<u8>,
        group_stride: usize,
        scratch: &mut [i32],
        output: Int8Output,
    ) {
        let Int8Layout { isa, groups, segments, run, n } = self.layout;
        assert_eq!((lhs.segments.len(), lhs.run), (segments, run));
        let (PackedInt8 { panels, column_sums, marks }, tile) = (self.layout.split(self.rhs), tile_of(isa));
        let sizes = [lhs.rows.len(), segments * run];
        let finisher = Finisher::new(isa, sizes, (self.lhs, &self.terms), column_sums, output, scratch);
        let driver = Driver {
            isa,
            parallel,
            tile,
            lhs,
            steps: self.layout.steps(),
            block_steps: BLOCK_STEPS * 64 / tile.columns,
            groups: Groups { count: groups, lhs_stride: group_stride },
            n,
            rhs: panels,
            panel_rows: segments * self.layout.steps(),
            bits: 8,
            sums_rows: finisher.negated_zeros.is_some(),
        };
        driver.run(
            &|strip| {
                let own = || {
                    &marks[strip.column / tile.columns * strip.k + strip.k_start..][..strip.segments.len() * strip.run]
                };
                let has_marks = !marks.is_empty() && own().iter().fold(0, |any, mark| any | mark) != 0;
                // SAFETY: the driver makes only strips that lie within the operands.
                unsafe { with_int8_dot!(isa, |dot| Int8Kernel(dot).run(strip, if has_marks { own() } else { &[] })) }
            },
            // SAFETY: the finisher was made for this output, and the driver's blocks do not overlap.
            &|block, row_sums| unsafe {
                finisher.correct(block, row_sums);
                finisher.finish(block);
            },
        );
    }
}
