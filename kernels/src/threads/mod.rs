//! The thread pool, parallel loops over it, and cancellation.

mod board;
mod cancellation;
mod context;
mod disjoint;
mod log;
mod padded;
mod pool;
mod prefetch;
mod shards;
mod worker;

pub(crate) use cancellation::CHECK_INTERVAL;
pub use cancellation::CancellationCheck;
pub use context::{ChunkTask, ParallelContext};
pub(crate) use disjoint::Disjoint;
pub use log::{TaskLog, TaskTime};
pub use pool::{KeepAwakeGuard, ThreadPool};
pub use worker::WORKER_NAME;
