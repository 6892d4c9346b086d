//! Conversions between floats and quantized values. The int8 GEMM is in [`gemm`](crate::gemm).

pub mod blocks;
pub mod linear;
pub mod rows;
pub mod table;
