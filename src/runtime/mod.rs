//! Turns a typed graph into an execution plan, and runs it.

mod arena;
mod control_flow;
mod executor;
mod options;
mod plan;
mod planner;
mod scan_output;
mod shape_cache;
mod timeline;
mod weights;

pub use executor::Executor;
pub(crate) use options::ABORT_INTERVAL;
pub use options::RunOptions;
pub use plan::Plan;
pub use timeline::{StepTime, Timeline};
