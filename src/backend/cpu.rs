//! The default backend: Cameo's own optimizer, executor and kernels.

use super::{Program, Session};
use crate::error::Result;
use crate::ops::Resources;
use crate::optimize::optimize;
use crate::runtime::{Executor, Plan, Timeline};
use crate::tensor::{Tensor, Value};

pub fn prepare(program: Program, resources: Resources) -> Result<Box<dyn Session>> {
    program.typed.check_headroom_for_work()?;
    let mut graph = program.typed.clone();
    if program.optimize {
        program.report.set(optimize(&mut graph, program.precision, resources)?);
    }
    Ok(Box::new(Executor::new(Plan::new(graph, resources)?)))
}

impl Session for Executor {
    fn run(
        &mut self,
        inputs: &mut dyn Iterator<Item = Value>,
        bound: &[Option<Tensor>],
        resources: Resources,
        results: &mut Vec<Value>,
    ) -> Result<()> {
        Executor::run(self, inputs, bound, resources, results).map(|()| self.shrink_if_oversized())
    }

    fn set_timed(&mut self, timed: bool) -> Result<Timeline> {
        Ok(Executor::set_timed(self, timed))
    }

    fn is_only_other_owner(&self, result: &Tensor) -> bool {
        Executor::is_only_other_owner(self, result)
    }

    fn in_place_pairs(&self) -> Vec<[usize; 2]> {
        self.plan().in_place_pairs()
    }

    fn release_memory(&mut self) {
        Executor::release_memory(self);
    }

    fn fork(&self) -> Box<dyn Session> {
        Box::new(Executor::new(self.plan().clone()))
    }
}
