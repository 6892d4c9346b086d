//! Passes that keep a statically quantized model in 8 bits, from its first Quantize to its last Dequantize.
//!
//! The QOperator forms are lowered to the same nodes as QDQ, so each pass serves both.

pub mod elementwise;
mod matching;
pub mod movement;
pub mod pool;
pub mod qdq;
pub mod requantize;
pub mod scale;
pub mod table;
pub mod unsigned;
