//! Computing again, by direct convolution, the outputs of a block that an outlier has spoiled.

use super::outliers::{DIRECT, SOUND, Verdict, bits};
use crate::gemm::{self, Epilogue, Lhs, Packed};
use crate::simd::Isa;
use crate::threads::{Disjoint, ParallelContext};

pub(super) struct Repair<'a> {
    pub isa: Isa,
    /// Of the input and of the output.
    pub channels: [usize; 2],
    pub taps: usize,
    /// One for each tile of the block.
    pub verdicts: &'a [Verdict],
    /// The outputs of a whole tile.
    pub tile_len: usize,
    /// The output pixel of a tile's output, if the image has it.
    pub pixel: &'a dyn Fn(usize, usize) -> Option<usize>,
    /// What a tap of an output pixel reads; `None` for zeros.
    pub source: &'a dyn Fn(usize, usize) -> Option<&'a [f32]>,
    /// The packed matrix of a tap's own weights. Taken back from the transformed ones, a weight of 0 would be noise.
    pub weights: &'a dyn Fn(usize) -> &'a [f32],
    pub epilogue: Epilogue<'a>,
    pub output: &'a Disjoint<'a, f32>,
}

impl Repair<'_> {
    /// For each output of the block, `gathered` has room for a pixel of the input, and `sums` for two of the output.
    ///
    /// # Safety
    /// The pixels of the block must lie in the output, and nothing else may use them.
    pub unsafe fn run(&self, parallel: ParallelContext, gathered: &mut [f32], sums: &mut [f32]) {
        if self.verdicts.iter().all(|&verdict| verdict == SOUND) {
            return;
        }
        let [inputs, outputs] = self.channels;
        let direct = || self.pixels(|verdict| if verdict == DIRECT { (1 << self.tile_len) - 1 } else { 0 });
        let rows = direct().count();
        let (mut sums, mut next) = sums[..2 * rows * outputs].split_at_mut(rows * outputs);
        for tap in parallel.until_cancelled(0..self.taps, rows * inputs) {
            for (row, pixel) in direct().enumerate() {
                let row = &mut gathered[row * inputs..][..inputs];
                match (self.source)(pixel, tap) {
                    Some(values) => row.copy_from_slice(values),
                    None => row.fill(0.0),
                }
            }
            let weights = Packed::new(self.isa, inputs, outputs, (self.weights)(tap));
            let so_far = Epilogue { residual: (tap > 0).then_some(&*sums), ..Epilogue::default() };
            gemm::gemm(parallel, &Lhs::new(gathered, rows, inputs, inputs), &weights, &so_far, next, outputs);
            std::mem::swap(&mut sums, &mut next);
        }
        // SAFETY: the caller's promise.
        let result = |pixel: usize| unsafe { self.output.slice(pixel * outputs, outputs) };
        for (row, pixel) in direct().enumerate() {
            result(pixel).copy_from_slice(&sums[row * outputs..][..outputs]);
            self.finish(pixel, result(pixel));
        }
        for pixel in self.pixels(|verdict| if verdict == DIRECT { 0 } else { verdict }) {
            result(pixel).fill(0.0);
            self.finish(pixel, result(pixel));
        }
    }

    /// The pixels whose bits `chosen` sets, given their tile's verdict.
    fn pixels(&self, chosen: impl Fn(Verdict) -> u32) -> impl Iterator<Item = usize> {
        let of_tile = move |(tile, &verdict)| bits(chosen(verdict)).filter_map(move |place| (self.pixel)(tile, place));
        self.verdicts.iter().enumerate().flat_map(of_tile)
    }

    /// Applies the epilogue to a pixel's sums.
    fn finish(&self, pixel: usize, sums: &mut [f32]) {
        let Epilogue { bias, residual, activation } = self.epilogue;
        let residual = residual.map(|residual| &residual[pixel * sums.len()..]);
        for terms in [bias, residual].into_iter().flatten() {
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        }
        activation.apply(self.isa, sums);
    }
}
