//! Plan, arena, executor, If and Loop.

mod arena;
mod control;
mod executor;
mod gathering;
mod options;
mod plan;
mod planner;
mod sizing;
mod timeline;
mod weights;

pub use executor::Executor;
pub use options::RunOptions;
pub use plan::Plan;
pub use timeline::{StepTime, Timeline};
