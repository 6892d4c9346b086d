//! Functions of one element, or of one element from each of two operands.

pub mod activation;
pub mod arithmetic;
pub(crate) mod math;
