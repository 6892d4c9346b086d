//! Convolution and pooling of channels-last (NHWC) images.

pub mod chain;
mod convolution;
mod depthwise;
mod direct;
pub mod int8;
mod padding;
mod parameters;
pub mod pooling;
mod rowwise;
mod separable;
mod stage;
mod stencil;
#[cfg(test)]
mod tests;
pub mod window;
mod winograd;

pub use parameters::{Convolution, InputTransform, Operands};
pub use winograd::{Winograd1d, Winograd2d};
