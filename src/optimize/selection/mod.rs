//! Passes that select a node's kernel. Weights are packed for one kernel, so the choice cannot wait for a run.

pub mod int8;
pub mod multiplier;
pub mod nbits;
pub mod weight_format;
pub mod winograd;
