//! GEMMs of 8-bit integers.
//!
//! [`Int8Gemm`] is exact: its operands have one zero point for the LHS, and one for each column of the RHS.
//! [`DynamicLayout`] and [`NBitsLayout`] multiply activations that have [a scale for each block](crate::quantize::rows).

mod driver;
mod dynamic;
mod exact;
mod nbits;
mod output;
mod requantize;
mod stage;
#[cfg(test)]
mod tests;
mod weights;

pub use dynamic::DynamicLayout;
pub use exact::Int8Gemm;
pub use nbits::{NBitsLayout, NBitsWeights};
pub(crate) use output::Finisher;
pub use output::{Int8Output, Int8Terms};
pub use requantize::{Addend, Requantization};
pub(crate) use stage::{STAGE_ROWS, Stage, Staged};
pub use weights::Int8Layout;
pub(crate) use weights::PanelToFill;
