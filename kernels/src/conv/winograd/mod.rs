//! Convolution by Winograd's method. For 3×3 filters it takes a quarter or four ninths of the multiplications.
//!
//! The image is cut into overlapping tiles. Each place of a transformed tile makes a *plane*, with a
//! row for each tile, and each plane is multiplied by its own matrix of transformed weights.
//! A tile with an outlier, which would spread over all its outputs, is then computed again directly.

mod block;
mod line;
mod outliers;
mod planes;
mod repair;
mod square;
mod tiling;
mod transforms;

pub use line::WinogradLine;
pub use tiling::Winograd;
