//! Leaves out the padding of a batch of texts, where no output can depend on it.
//!
//! The tokens that matter become one sequence, and each attention keeps their texts apart. Which tokens those are is decided
//! in each run, from the values that the masks then have. So it does not matter how a model computes its masks.

mod inputs;
mod pack;
mod region;

pub use inputs::{may_have_padding, reroute_shape, with_common_dims};
pub use pack::unpadded;
