//! The sizes of a 3×3 Winograd convolution: its tiles, its packed weights and its blocks.

use super::planes::plane_len;
use crate::conv::window::Window;
use crate::gemm;
use crate::simd::Isa;

/// The tiles, times their input and output channels, that a thread takes through all steps on its own
/// where the weights stay in its cache; and the fewest such tiles.
const OWN_VALUES: usize = 3072;
const OWN_TILES: usize = 24;
/// The bytes of weights up to which they do.
const CACHED_WEIGHTS: usize = 3 << 18;
/// The most tiles that the threads take through each step together, reading the weights once.
pub(super) const SHARED_TILES: usize = 112;
pub(super) const TAPS: usize = 9;

/// A 3×3 convolution of two dims and one group, with strides and dilations of 1.
///
/// Its error is under 1e-5 of the size of the outputs, and each depends only on its own window, to rounding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Winograd {
    /// The instruction set to pack for and run on.
    pub isa: Isa,
    /// The input channels.
    pub inputs: usize,
    /// The output channels.
    pub outputs: usize,
    /// The outputs along each side of a tile: 2 or 4.
    pub tile: usize,
}

impl Winograd {
    /// The tile that is fastest for outputs of `[batch, height, width]`, if any beats direct convolution,
    /// which alone can multiply in `bf16`.
    pub fn best_tile(inputs: usize, outputs: usize, [batch, height, width]: [usize; 3], bf16: bool) -> Option<usize> {
        /// Fetching a weight from memory takes as long as multiplying this many rows by it.
        const FETCH_ROWS: usize = 24;
        /// With fewer channels, the transforms cost more than they save.
        const MIN_CHANNELS: usize = 16;
        let rows = |tile: usize| batch.saturating_mul(height.div_ceil(tile)).saturating_mul(width.div_ceil(tile));
        let speed = |tile: usize| if bf16 && tile == 1 { 2 } else { 1 };
        let cost = |&tile: &usize| rows(tile).max(FETCH_ROWS).saturating_mul((tile + 2).pow(2)) / speed(tile);
        [1, 2, 4].into_iter().min_by_key(cost).filter(|&tile| tile > 1 && inputs.min(outputs) >= MIN_CHANNELS)
    }

    pub(super) fn planes(&self) -> usize {
        (self.tile + 2).pow(2)
    }

    pub(super) fn matrix_len(&self) -> usize {
        gemm::packed_len(self.isa, self.inputs, self.outputs)
    }

    /// The number of the matrix that has each tap's own weights. These follow the planes, but for the
    /// corners of the small tile, whose transform leaves them as they are.
    pub(super) fn tap_matrices(&self) -> [usize; TAPS] {
        if self.tile == 2 { [0, 16, 3, 17, 18, 19, 12, 20, 15] } else { std::array::from_fn(|tap| 36 + tap) }
    }

    /// Where the gains of the input channels start, after all matrices.
    pub(super) fn gains_start(&self) -> usize {
        self.matrix_len().saturating_mul(1 + self.tap_matrices().into_iter().fold(0, usize::max))
    }

    /// The length of the packed weights; `usize::MAX` where that overflows.
    pub fn packed_len(&self) -> usize {
        self.gains_start().saturating_add(self.inputs)
    }

    /// The tiles down and across one image.
    pub(super) fn tiles(&self, window: &Window) -> [usize; 2] {
        [1, 2].map(|axis| window.axes[axis].output.div_ceil(self.tile))
    }

    /// The tiles of a block, and whether each thread takes blocks of its own.
    pub(super) fn blocking(&self, window: &Window, threads: usize) -> (usize, bool) {
        let tiles = window.batch * self.tiles(window).iter().product::<usize>();
        let cached = self.matrix_len().saturating_mul(self.planes()) <= CACHED_WEIGHTS / size_of::<f32>();
        let most = if cached {
            (OWN_VALUES / (self.inputs + self.outputs).max(1)).clamp(OWN_TILES, SHARED_TILES)
        } else {
            SHARED_TILES
        };
        let blocks = tiles.div_ceil(most).max(1);
        (tiles.div_ceil(blocks).max(1), blocks >= 4 * threads)
    }

    pub(super) fn block_scratch_len(&self, tiles: usize) -> usize {
        self.planes() * (plane_len(tiles, self.inputs) + plane_len(tiles, self.outputs))
    }

    /// The scratch memory that a run on a team of this size needs.
    pub fn scratch_len(&self, window: &Window, threads: usize) -> usize {
        let (tiles, apart) = self.blocking(window, threads);
        self.block_scratch_len(tiles) * if apart { threads } else { 1 }
    }
}
