//! The GEMM for float weights that are rounded to int8 when they are packed, with a scale for each column and each block
//! of the LHS.

use bytemuck::{cast_slice, cast_slice_mut};

use super::driver::{BLOCK_STEPS, Driver, Groups};
use super::weights::tile_of;
use crate::gemm::epilogue::Epilogue;
use crate::gemm::float::pack;
use crate::gemm::lhs::Lhs;
use crate::gemm::microkernel::{BlockTerms, BlockwiseKernel, ColumnScales, ColumnTerms, Microkernel, Source, Strip};
use crate::gemm::strides::Strides;
use crate::quantize::linear::round_and_add;
use crate::quantize::rows::{MAX_BLOCK, RowFormat};
use crate::simd::{Integers, Isa, MAX_BYTES, MAX_SAFE_PAIR, dispatch, with_int8_dot};
use crate::threads::ParallelContext;

/// The share of a block's rounding errors so far that is added to the next weight. Keeping their sum small cancels the
/// error from the mean of the activations, which is far from 0 after a ReLU or GELU.
const ERROR_FEEDBACK: f32 = 0.25;

/// Everything that fixes the bytes of such weights. Each panel is followed by its scales and its sums, so the bytes of
/// some columns do not depend on the others.
#[derive(Clone, Copy)]
pub struct DynamicLayout {
    /// The instruction set to pack for and run on.
    pub isa: Isa,
    /// The rows of the LHS, which must be unsigned.
    pub format: RowFormat,
    /// How many such rows make one of the GEMM: the taps of a convolution, or else 1.
    pub taps: usize,
    /// The columns of the weights.
    pub n: usize,
}

impl DynamicLayout {
    fn blocks(&self) -> usize {
        self.taps * self.format.blocks()
    }

    /// The rows of a panel's weights.
    fn steps(&self) -> usize {
        self.blocks() * self.format.block / 4
    }

    /// With its scales and its sums.
    fn panel_rows(&self) -> usize {
        self.steps() + 2 * self.blocks()
    }

    /// `usize::MAX` where that overflows.
    pub fn packed_bytes(&self) -> usize {
        tile_of(self.isa).padded(self.n).saturating_mul(self.panel_rows()).saturating_mul(4)
    }

    /// Rounds and packs `weights`, whose strides are those of a tap, of an index within a row, and of a column.
    pub fn pack(&self, parallel: ParallelContext, weights: &[f32], strides: [usize; 3], packed: &mut [u8]) {
        let (DynamicLayout { isa, format, n, .. }, tile, blocks) = (*self, tile_of(self.isa), self.blocks());
        assert!(packed.len() == self.packed_bytes() && format.block <= MAX_BLOCK && !format.signed);
        let ([tap_stride, row_stride, column_stride], steps) = (strides, format.block / 4);
        let limits_pairs = isa.int8_saturates();
        parallel.for_each_chunk(cast_slice_mut::<_, f32>(packed), tile.columns * self.panel_rows(), &|start, panel| {
            let (first, width) = (start / self.panel_rows(), panel.len() / self.panel_rows());
            let (columns, mut floats) = (width.min(n - first), [0.0; MAX_BLOCK * MAX_BYTES]);
            let (quads, terms) = panel.split_at_mut(self.steps() * width);
            let (scales, sums) = terms.split_at_mut(blocks * width);
            for block in parallel.until_cancelled(0..blocks, steps * width) {
                let (tap, start) = (block / format.blocks(), block % format.blocks() * format.block);
                let rows = format.block.min(format.k - start);
                let data = &weights[tap * tap_stride + start * row_stride + first * column_stride..];
                let (filled, rest) = floats[..format.block * width].split_at_mut(rows * width);
                pack(
                    isa,
                    parallel.serial(),
                    &Source::matrix(data, [rows, columns], [row_stride, column_stride]),
                    filled,
                );
                rest.fill(0.0);
                let at = block * width;
                let targets =
                    [&mut quads[at * steps..][..steps * width], &mut scales[at..][..width], &mut sums[at..][..width]];
                dispatch!(isa, |s| round_block(s, &floats[..format.block * width], limits_pairs, targets));
            }
        });
    }

    /// Sets the row-major `output` to `epilogue(rows × weights)`, for rows from [`RowFormat::quantize`] and one tap.
    pub fn run(&self, parallel: ParallelContext, rows: &[u8], packed: &[u8], epilogue: &Epilogue, output: &mut [f32]) {
        let row_bytes = self.format.row_bytes();
        let starts = Strides::new(&[(rows.len() / row_bytes, row_bytes)]);
        self.run_on(parallel, (rows, starts, [(1, 0); 3]), packed, epilogue, output);
    }

    /// The same, where each row starts at one of `rows`, and has its taps on these `(count, stride)` axes.
    pub(crate) fn run_on(
        &self,
        parallel: ParallelContext,
        (data, rows, [z, y, x]): (&[u8], Strides, [(usize, usize); 3]),
        packed: &[u8],
        epilogue: &Epilogue,
        output: &mut [f32],
    ) {
        let (DynamicLayout { isa, format, n, .. }, tile, blocks) = (*self, tile_of(self.isa), self.blocks());
        let segments = Strides::new(&[z, y, x, (format.blocks(), format.block_bytes())]);
        assert!(packed.len() == self.packed_bytes() && segments.len() == blocks);
        let rhs: &[u32] = cast_slice(packed);
        let lhs = &Lhs { data, rows, segments, run: format.block_bytes() };
        let (steps, block_steps) = (format.block / 4, BLOCK_STEPS * 64 / tile.columns);
        let driver = Driver {
            isa,
            parallel,
            tile,
            lhs,
            steps,
            block_steps,
            groups: Groups::ONE,
            n,
            rhs,
            panel_rows: self.panel_rows(),
            bits: 8,
            sums_rows: false,
        };
        let kernel = |strip: &Strip<u8, u32, f32>| {
            let after_panel = &rhs[strip.column * self.panel_rows() + self.steps() * strip.stride..];
            let [scales, sums] = [0, blocks].map(|row| after_panel[row * strip.stride..].as_ptr().cast());
            let terms = BlockTerms {
                scales: ColumnScales::F32(scales),
                panel_bytes: 0,
                terms: ColumnTerms::Matrix(sums),
                span: 0,
                in_halves: false,
            };
            // SAFETY: the driver makes only strips that lie within the operands, and the terms have the same panels.
            unsafe { with_int8_dot!(isa, |dot| BlockwiseKernel::<_, false, 8>(dot).run(strip, &terms)) }
        };
        driver.run_to_floats(&kernel, epilogue, output);
    }
}

/// Rounds one block of a panel of floats, and sets its steps, the scale of each column, and the sum of each. With
/// `limits_pairs`, the scales are so large that no product can saturate.
#[inline(always)]
fn round_block<S: Integers>(s: S, floats: &[f32], limits_pairs: bool, [steps, scales, sums]: [&mut [f32]; 3]) {
    let (width, zeros) = (scales.len(), s.splat(0.0));
    // Rounding adds less than 2 to a pair.
    let pair_factor = if limits_pairs { 127.0 / (MAX_SAFE_PAIR - 1) as f32 } else { 0.0 };
    for column in (0..width).step_by(S::LANES) {
        let (mut largest, mut nan_unless_finite) = (zeros, zeros);
        for rows in floats.chunks_exact(2 * width) {
            let (a, b) = (s.read(&rows[column..]), s.read(&rows[width + column..]));
            let pair = s.abs(s.mul_add(a, s.splat(pair_factor), s.mul(b, s.splat(pair_factor))));
            largest = s.max(s.max(largest, pair), s.max(s.abs(a), s.abs(b)));
            nan_unless_finite = s.mul_add(a, zeros, s.mul_add(b, zeros, nan_unless_finite));
        }
        let is_tiny = s.less(largest, s.splat(1e-30));
        let inverse = s.select(is_tiny, zeros, s.div(s.splat(127.0), largest));
        let scale = s.select(is_tiny, zeros, s.div(largest, s.splat(127.0)));
        s.write(&mut scales[column..], s.add(scale, nan_unless_finite));
        let (mut sum, mut error) = (s.splat_i32(0), zeros);
        for (rows, step) in floats.chunks_exact(4 * width).zip(steps.chunks_exact_mut(width)) {
            let mut quads = s.splat_i32(0);
            for place in 0..4 {
                let exact = s.mul(s.read(&rows[place * width + column..]), inverse);
                let nudge = s.min(s.max(s.mul(error, s.splat(ERROR_FEEDBACK)), s.splat(-0.49)), s.splat(0.49));
                let weights = round_and_add(s, s.add(exact, nudge), 0);
                error = s.add(error, s.sub(exact, s.i32_to_f32(weights)));
                sum = s.add_i32(sum, weights);
                quads = s.add_i32(quads, s.shift_left_i32(s.and_i32(weights, 0xff), 8 * place));
            }
            s.write(&mut step[column..], s.bits_as_f32(quads));
        }
        s.write(&mut sums[column..], s.i32_to_f32(sum));
    }
}
