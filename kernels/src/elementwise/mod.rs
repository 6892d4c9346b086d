//! Element-wise unary and binary functions.

pub mod activation;
pub mod arithmetic;
pub(crate) mod math;
