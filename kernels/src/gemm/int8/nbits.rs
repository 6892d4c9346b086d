//! The GEMM of MatMulNBits with int8 activations. The weights stay in 2, 4 or 8 bits, and are multiplied exactly.
//!
//! A few rows stream the weights once, and unpack them in registers. More rows share pieces of a panel that are unpacked
//! to 8 bits.

use std::mem::MaybeUninit;

use bytemuck::{cast_slice, cast_slice_mut};
use half::f16;
use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};

use super::driver::{Driver, Groups};
use super::weights::tile_of;
use crate::gemm::epilogue::Epilogue;
use crate::gemm::lhs::{K_BLOCK, Lhs};
use crate::gemm::microkernel::{
    BlockTerms, BlockwiseKernel, ColumnScales, ColumnTerms, Microkernel, Source, Strip, pack_words,
};
use crate::gemm::strides::Strides;
use crate::quantize::linear::in_each_byte;
use crate::quantize::rows::{MAX_BLOCK, RowFormat};
use crate::simd::{Int8Dot, Integers, Isa, MAX_BYTES, Simd, dispatch, with_int8_dot, with_token};
use crate::threads::ParallelContext;

/// The most rows that unpack the weights in registers.
const MAX_STREAMING_ROWS: usize = 24;
/// The words of a piece, which lies on the stack and stays in the L1 cache.
const PIECE_WORDS: usize = 64 * MAX_BYTES;
/// The words that a task rearranges.
const TASK_WORDS: usize = 1 << 14;

#[repr(align(64))]
struct Piece {
    _words: [u32; PIECE_WORDS],
}

/// Everything that fixes the bytes of such weights.
#[derive(Clone, Copy)]
pub struct NBitsLayout {
    /// The instruction set to pack for and run on.
    pub isa: Isa,
    /// 2, 4 or 8.
    pub bits: usize,
    /// The weights of a column that share a scale and a zero point: a power of two from 16 on.
    pub block: usize,
    /// The rows of the weights.
    pub k: usize,
    /// Their columns.
    pub n: usize,
}

/// Packed weights. Their scales and zero points are matrices that are packed as float32, with a row for each block.
#[derive(Clone, Copy)]
pub struct NBitsWeights<'a> {
    /// What [`NBitsLayout::pack`] made.
    pub quantized: &'a [u8],
    /// Float32, or what [`NBitsLayout::narrow_scales`] made.
    pub scales: &'a [u8],
    /// `None` for the middle of the range.
    pub zeros: Option<&'a [f32]>,
}

impl NBitsLayout {
    /// How the activations must be quantized.
    pub fn row_format(k: usize, block: usize) -> RowFormat {
        RowFormat { k, block: block.min(MAX_BLOCK), signed: true }
    }

    fn format(&self) -> RowFormat {
        NBitsLayout::row_format(self.k, self.block)
    }

    /// Of a column.
    fn words(&self) -> usize {
        self.format().blocks() * self.format().block * self.bits / 32
    }

    /// `usize::MAX` where that overflows.
    pub fn packed_bytes(&self) -> usize {
        tile_of(self.isa).padded(self.n).saturating_mul(self.words()).saturating_mul(4)
    }

    /// Packs `weights`, in which each column is a stream of bits that is filled up to whole blocks, the lowest first.
    pub fn pack(&self, parallel: ParallelContext, weights: &[u32], packed: &mut [u8]) {
        assert!(matches!(self.bits, 2 | 4 | 8) && packed.len() == self.packed_bytes());
        let source = Source::quantized(weights, [self.words(), self.n], [1, weights.len() / self.n]);
        with_token!(self.isa, |s| pack_words(s, parallel, &source, packed));
        // Weight `4 × step + i` of a word goes to field `step` of its byte `i`. That transposes the word's fields.
        parallel.for_each_chunk(cast_slice_mut::<_, u32>(packed), TASK_WORDS, &|_, words| {
            dispatch!(self.isa, |_s| match self.bits {
                4 => words
                    .iter_mut()
                    .for_each(|word| *word = swap_bits(swap_bits(*word, 8, 0x0000_ff00), 4, 0x00f0_00f0)),
                2 => words
                    .iter_mut()
                    .for_each(|word| *word = swap_bits(swap_bits(*word, 12, 0x0000_f0f0), 6, 0x00cc_00cc)),
                _ => {}
            })
        });
    }

    /// Stores packed scales as float16, if that is exact. It is for most models, and saves a tenth of their bytes.
    pub fn narrow_scales(scales: &[f32], narrow: &mut [u8]) -> bool {
        let narrow: &mut [f16] = cast_slice_mut::<_, u16>(narrow).reinterpret_cast_mut();
        narrow.convert_from_f32_slice(scales);
        scales.chunks(256).zip(narrow.chunks(256)).all(|(scales, narrow)| {
            let widened = &mut [0.0; 256][..scales.len()];
            narrow.convert_to_f32_slice(widened);
            widened == scales
        })
    }

    /// Sets the row-major `output` to `epilogue(rows × weights)`, for rows in [`NBitsLayout::row_format`].
    pub fn run(
        &self,
        parallel: ParallelContext,
        rows: &[u8],
        weights: NBitsWeights,
        epilogue: &Epilogue,
        output: &mut [f32],
    ) {
        let (NBitsLayout { isa, bits, block, k, n }, format, tile) = (*self, self.format(), tile_of(self.isa));
        let (m, blocks) = (rows.len() / format.row_bytes(), k.div_ceil(block));
        let terms_len = tile.padded(n) * blocks;
        let scale_bytes = if weights.scales.len() == 2 * terms_len { 2 } else { 4 };
        assert!(weights.scales.len() == scale_bytes * terms_len && weights.scales.as_ptr().cast::<f32>().is_aligned());
        assert!(weights.zeros.is_none_or(|zeros| zeros.len() == terms_len));
        let lhs = &Lhs {
            data: rows,
            rows: Strides::new(&[(m, format.row_bytes())]),
            segments: Strides::new(&[(format.blocks(), format.block_bytes())]),
            run: format.block_bytes(),
        };
        let is_streaming = m <= MAX_STREAMING_ROWS;
        let (steps, block_steps) = (format.block / 4, if is_streaming { K_BLOCK } else { PIECE_WORDS / tile.columns });
        let rhs = cast_slice(weights.quantized);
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
            panel_rows: self.words(),
            bits,
            sums_rows: false,
        };
        let kernel = |strip: &Strip<u8, u32, f32>| {
            let of_panel = |matrix: &[f32]| matrix[strip.column * blocks..].as_ptr();
            let scales = weights.scales[strip.column * blocks * scale_bytes..].as_ptr();
            let terms = &BlockTerms {
                scales: if scale_bytes == 2 {
                    ColumnScales::F16(scales.cast())
                } else {
                    ColumnScales::F32(scales.cast())
                },
                panel_bytes: tile.columns * blocks * scale_bytes,
                terms: weights
                    .zeros
                    .map_or(ColumnTerms::Same((1 << (bits - 1)) as f32), |zeros| ColumnTerms::Matrix(of_panel(zeros))),
                span: (block / format.block).ilog2(),
                in_halves: bits == 8,
            };
            // SAFETY: the driver makes only strips that lie within the operands, and the terms have the same panels.
            unsafe {
                with_int8_dot!(isa, |dot| match (bits, is_streaming) {
                    (2, true) => BlockwiseKernel::<_, true, 2>(dot).run(strip, terms),
                    (4, true) => BlockwiseKernel::<_, true, 4>(dot).run(strip, terms),
                    (2, false) => run_unpacked::<_, 2>(dot, strip, terms),
                    (4, false) => run_unpacked::<_, 4>(dot, strip, terms),
                    _ => BlockwiseKernel::<_, true, 8>(dot).run(strip, terms),
                })
            }
        };
        driver.run_to_floats(&kernel, epilogue, output);
    }
}

/// Swaps the bits of `mask` with those `distance` above them.
#[inline(always)]
fn swap_bits(word: u32, distance: u32, mask: u32) -> u32 {
    let different = (word ^ (word >> distance)) & mask;
    word ^ different ^ (different << distance)
}

/// # Safety
/// As for [`Microkernel::run`]; the strip's steps must fit in a piece.
#[inline(never)]
unsafe fn run_unpacked<D: Int8Dot, const BITS: usize>(dot: D, strip: &Strip<u8, u32, f32>, terms: &BlockTerms) {
    let (s, mut piece, width) = (dot.simd(), MaybeUninit::<Piece>::uninit(), strip.stride);
    let (source, target, steps) =
        (strip.rhs.cast::<i32>(), piece.as_mut_ptr().cast::<i32>(), strip.segments.len() * strip.run);
    assert!(steps * width <= PIECE_WORDS);
    // SAFETY: the caller's promise, and the piece has room.
    unsafe {
        s.vectorize(
            #[inline(always)]
            || {
                for row in 0..steps * BITS / 8 {
                    for column in (0..width).step_by(D::Simd::LANES) {
                        let packed = s.load_i32(source.add(row * width + column), D::Simd::LANES);
                        for field in 0..8 / BITS {
                            let weights =
                                s.and_i32(s.shift_right_i32(packed, field * BITS), in_each_byte((1 << BITS) - 1));
                            s.store_i32(target.add((row * 8 / BITS + field) * width + column), D::Simd::LANES, weights);
                        }
                    }
                }
            },
        );
        BlockwiseKernel::<_, true, 8>(dot).run(&Strip { rhs: target.cast(), ..*strip }, terms);
    }
}
