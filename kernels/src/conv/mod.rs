//! Convolution and pooling of channels-last images.

pub mod chain;
mod convolution;
mod depthwise;
mod direct;
mod parameters;
pub mod pooling;
mod stencil;
#[cfg(test)]
mod tests;
pub mod window;
mod winograd;

pub use parameters::{Convolution, Operands, Reading};
pub use winograd::{Winograd, WinogradLine};
