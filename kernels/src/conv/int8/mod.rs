//! Convolution and pooling of channels-last images of 8-bit integers.

mod convolution;
mod dense;
mod depthwise;
mod dynamic;
mod parameters;
pub mod pooling;
#[cfg(test)]
mod tests;

pub use parameters::{Int8Convolution, Int8Operands};
