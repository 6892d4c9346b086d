//! What passes are written with: a walk that replaces nodes, patterns, and a report of what did not apply.

mod context;
mod fusion;
pub mod magnitude;
pub mod pattern;
mod report;
mod rewriter;
mod transposed;

pub use context::{PassContext, Precision};
pub use fusion::{Fusion, fuse};
pub use report::{Int8Layer, MissedFusion, Report};
pub use rewriter::{ByVariable, Rewriter, either_way, rewrite, rewrite_outputs, substitute};
pub use transposed::{SWAP_SEQUENCE_AND_HEADS, Transposed};
