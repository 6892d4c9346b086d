//! The sizes of a 3×3 Winograd convolution: its tiles, its packed weights and its blocks.

use super::planes::plane_len;
use crate::conv::window::Window;
use crate::gemm;
use crate::simd::Isa;

/// If the weights fit in a core's cache, a block has this many channels (input plus output) over all its tiles.
const CACHED_BLOCK_VALUES: usize = 3072;
/// The minimum number of tiles in such a block.
const MIN_CACHED_BLOCK_TILES: usize = 24;
/// The maximum size of weights that are assumed to stay in a core's cache.
const MAX_CACHED_WEIGHT_BYTES: usize = 3 << 18;
/// The maximum number of tiles in a block. The weights are read once per block.
pub(super) const MAX_BLOCK_TILES: usize = 112;
pub(super) const TAPS: usize = 9;

/// A 2D Winograd convolution: 3×3, one group, and strides and dilations of 1.
///
/// Its error is below 1e-5 of the outputs' magnitude. Up to rounding, each output depends only on its own window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Winograd2d {
    /// The instruction set to pack for and run on.
    pub isa: Isa,
    /// The input channels.
    pub inputs: usize,
    /// The output channels.
    pub outputs: usize,
    /// The outputs along each side of a tile: 2 or 4.
    pub tile: usize,
}

impl Winograd2d {
    /// Whether there are enough channels. With fewer, the transforms cost more than they save.
    pub fn suits(inputs: usize, outputs: usize) -> bool {
        inputs.min(outputs) >= 16
    }

    /// The fastest of `tiles` for an output of `[batch, height, width]`. A tile of 1 stands for direct convolution, and
    /// `bf16` says whether that may use bf16, which Winograd never does.
    pub fn best_tile(tiles: &[usize], [batch, height, width]: [usize; 3], bf16: bool) -> usize {
        /// Fetching a weight from memory takes as long as multiplying this many rows by it.
        const FETCH_ROWS: usize = 24;
        let rows = |tile: usize| batch.saturating_mul(height.div_ceil(tile)).saturating_mul(width.div_ceil(tile));
        let speed = |tile: usize| if bf16 && tile == 1 { 2 } else { 1 };
        let cost = |&tile: &usize| rows(tile).max(FETCH_ROWS).saturating_mul((tile + 2).pow(2)) / speed(tile);
        tiles.iter().copied().min_by_key(cost).unwrap_or(1)
    }

    pub(super) fn planes(&self) -> usize {
        (self.tile + 2).pow(2)
    }

    pub(super) fn matrix_len(&self) -> usize {
        gemm::packed_len(self.isa, self.inputs, self.outputs)
    }

    /// For each tap, the index of the packed matrix that holds its untransformed weights. These matrices follow the
    /// planes. With a tile of 2, the transform leaves the corner taps unchanged, so they reuse their planes.
    pub(super) fn tap_matrices(&self) -> [usize; TAPS] {
        if self.tile == 2 { [0, 16, 3, 17, 18, 19, 12, 20, 15] } else { std::array::from_fn(|tap| 36 + tap) }
    }

    /// Where the gains of the input channels start, after all matrices.
    pub(super) fn gains_start(&self) -> usize {
        self.matrix_len().saturating_mul(1 + self.tap_matrices().into_iter().fold(0, usize::max))
    }

    /// The length of the packed weights; `usize::MAX` on overflow.
    pub fn packed_len(&self) -> usize {
        self.gains_start().saturating_add(self.inputs)
    }

    /// The number of tiles along the height and the width of one image.
    pub(super) fn tiles(&self, window: &Window) -> [usize; 2] {
        [1, 2].map(|axis| window.axes[axis].output.div_ceil(self.tile))
    }

    /// Whether the weights stay in a core's cache from one block to the next.
    pub fn has_cached_weights(&self) -> bool {
        self.matrix_len().saturating_mul(self.planes()) <= MAX_CACHED_WEIGHT_BYTES / size_of::<f32>()
    }

    pub(super) fn tile_count(&self, window: &Window) -> usize {
        window.batch * self.tiles(window).iter().product::<usize>()
    }

    fn max_block_tiles(&self) -> usize {
        if self.has_cached_weights() {
            (CACHED_BLOCK_VALUES / (self.inputs + self.outputs).max(1)).clamp(MIN_CACHED_BLOCK_TILES, MAX_BLOCK_TILES)
        } else {
            MAX_BLOCK_TILES
        }
    }

    /// The number of blocks, and whether each thread runs whole blocks rather than all threads sharing each block.
    pub(super) fn blocking(&self, window: &Window, threads: usize) -> (usize, bool) {
        let blocks = self.tile_count(window).div_ceil(self.max_block_tiles());
        (blocks, blocks >= 4 * threads)
    }

    pub(super) fn block_scratch_len(&self, tiles: usize) -> usize {
        self.planes() * (plane_len(tiles, self.inputs) + plane_len(tiles, self.outputs))
    }

    /// The scratch length for a run on this many threads. For one thread, it also serves any smaller window.
    pub fn scratch_len(&self, window: &Window, threads: usize) -> usize {
        let tiles = self.tile_count(window).min(self.max_block_tiles());
        self.block_scratch_len(tiles) * if self.blocking(window, threads).1 { threads } else { 1 }
    }
}
