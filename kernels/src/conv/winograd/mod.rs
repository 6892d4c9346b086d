//! Winograd convolution. For 3×3 filters, F(4×4, 3×3) needs a quarter of the multiplications, and F(2×2, 3×3) four
//! ninths.
//!
//! The image is split into overlapping tiles, which are transformed. Each position within a transformed tile forms a
//! *plane*: a matrix with a row per tile and a column per channel. One GEMM per plane multiplies it by that position's
//! transformed weights. The transforms spread an outlier's error over a whole tile, so such tiles are recomputed by
//! direct convolution.

mod block;
mod conv1d;
mod conv2d;
mod fallback;
mod outliers;
mod planes;
mod tiling;
mod transforms;

pub use conv1d::Winograd1d;
pub use tiling::Winograd2d;
