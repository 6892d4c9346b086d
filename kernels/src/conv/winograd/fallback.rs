//! The fallback that recomputes inaccurate Winograd tiles by direct convolution.

use super::outliers::{ACCURATE, RECOMPUTE, TileStatus, set_bits};
use crate::gemm::{self, Epilogue, Lhs, Packed};
use crate::simd::Isa;
use crate::threads::{Disjoint, ParallelContext};

pub(super) struct DirectFallback<'a> {
    pub isa: Isa,
    /// The numbers of input and output channels.
    pub channels: [usize; 2],
    pub taps: usize,
    /// The status of each tile of the block.
    pub statuses: &'a [TileStatus],
    /// The number of output pixels in a full tile.
    pub tile_len: usize,
    /// Maps a tile and an index within it to an output pixel; `None` outside the image.
    pub pixel: &'a dyn Fn(usize, usize) -> Option<usize>,
    /// Maps an output pixel and a tap to the input channels that it reads; `None` for zero padding.
    pub source: &'a dyn Fn(usize, usize) -> Option<&'a [f32]>,
    /// A tap's untransformed weights, packed. Recovering them from the transformed weights would turn exact zeros into
    /// rounding noise.
    pub weights: &'a dyn Fn(usize) -> &'a [f32],
    pub epilogue: Epilogue<'a>,
    pub output: &'a Disjoint<'a, f32>,
}

impl DirectFallback<'_> {
    /// For each output pixel of the block, `gathered` must have room for one input pixel, and `sums` for two output
    /// pixels.
    ///
    /// # Safety
    /// The pixels of the block must lie in the output, and nothing else may use them.
    pub unsafe fn run(&self, parallel: ParallelContext, gathered: &mut [f32], sums: &mut [f32]) {
        if self.statuses.iter().all(|&status| status == ACCURATE) {
            return;
        }
        let [inputs, outputs] = self.channels;
        let to_recompute = || self.pixels(|status| if status == RECOMPUTE { (1 << self.tile_len) - 1 } else { 0 });
        // A lone row would be summed in another order, so a result would depend on which tiles share its block.
        let rows = Some(to_recompute().count()).filter(|&rows| rows != 1).unwrap_or(2);
        let (mut sums, mut next) = sums[..2 * rows * outputs].split_at_mut(rows * outputs);
        for tap in parallel.until_cancelled(0..self.taps, rows * inputs) {
            for (row, pixel) in to_recompute().enumerate() {
                let row = &mut gathered[row * inputs..][..inputs];
                match (self.source)(pixel, tap) {
                    Some(values) => row.copy_from_slice(values),
                    None => row.fill(0.0),
                }
            }
            let weights = Packed::new(self.isa, inputs, outputs, (self.weights)(tap));
            let accumulate = Epilogue { residual: (tap > 0).then_some(&*sums), ..Epilogue::default() };
            gemm::gemm(parallel, &Lhs::new(gathered, rows, inputs, inputs), &weights, &accumulate, next, outputs);
            std::mem::swap(&mut sums, &mut next);
        }
        // SAFETY: the caller's promise.
        let result = |pixel: usize| unsafe { self.output.slice(pixel * outputs, outputs) };
        for (row, pixel) in to_recompute().enumerate() {
            result(pixel).copy_from_slice(&sums[row * outputs..][..outputs]);
            self.finish(pixel, result(pixel));
        }
        for pixel in self.pixels(|status| if status == RECOMPUTE { 0 } else { status }) {
            result(pixel).fill(0.0);
            self.finish(pixel, result(pixel));
        }
    }

    /// The output pixels that are selected by `chosen`, which maps a tile's status to a bit mask.
    fn pixels(&self, chosen: impl Fn(TileStatus) -> u32) -> impl Iterator<Item = usize> {
        let of_tile =
            move |(tile, &status)| set_bits(chosen(status)).filter_map(move |index| (self.pixel)(tile, index));
        self.statuses.iter().enumerate().flat_map(of_tile)
    }

    /// Applies the epilogue to a pixel's sums.
    fn finish(&self, pixel: usize, sums: &mut [f32]) {
        let Epilogue { bias, residual, activation } = self.epilogue;
        let residual = residual.map(|residual| &residual[pixel * sums.len()..]);
        for addends in [bias, residual].into_iter().flatten() {
            sums.iter_mut().zip(addends).for_each(|(sum, addend)| *sum += addend);
        }
        activation.apply(self.isa, sums);
    }
}
