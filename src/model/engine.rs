//! A session of a graph that a task has prepared, with its threads and its memory.

use std::cell::Cell;

use cameo_kernels::Isa;
use cameo_kernels::threads::{ParallelContext, ThreadPool};

use super::instance::start_pool;
use super::{ModelData, Options};
use crate::backend::{Backend, Program, Session};
use crate::error::Result;
use crate::infer::TypedGraph;
use crate::ops::Resources;
use crate::runtime::RunOptions;
use crate::stack::with_large_stack;
use crate::tensor::Budget;

pub(super) struct Engine {
    pub session: Box<dyn Session>,
    pub pool: ThreadPool,
    pub budget: Budget,
}

impl Engine {
    /// Also returns what `prepare` has learnt of the model.
    pub fn new<T>(
        data: &ModelData,
        options: &Options,
        run: &RunOptions,
        prepare: impl FnOnce(Resources) -> Result<(TypedGraph, T)>,
    ) -> Result<(Engine, T)> {
        data.store.check_unchanged()?;
        data.document.check_headroom_for_handle()?;
        let (pool, budget) = (start_pool(options.threads())?, options.budget());
        let build = |parallel: ParallelContext| {
            let (resources, _awake) = (Resources { isa: Isa::best(), parallel, budget: &budget }, pool.keep_awake());
            let (typed, learnt) = prepare(resources)?;
            let program = Program {
                graph: &data.document.graph,
                inputs: &[],
                outputs: &[],
                typed: &typed,
                optimize: options.optimize,
                precision: options.precision,
                device: options.device,
                report: &Cell::default(),
            };
            Ok((Backend::Cpu.prepare(program, resources)?, learnt))
        };
        let (session, learnt) =
            run.run_cancellable("build", ParallelContext::new(&pool), |parallel| with_large_stack(|| build(parallel)))?;
        Ok((Engine { session, pool, budget }, learnt))
    }

    /// A forked child does not inherit its parent's threads.
    pub fn restart_after_fork(&mut self) -> Result<()> {
        if self.pool.is_orphaned() {
            self.pool = start_pool(self.pool.size())?;
        }
        Ok(())
    }
}
