//! The `tract` backend, which runs the whole graph with tract as an independent reference.

use std::sync::Arc;

use super::compiled::{Compiled, PlanCache, shapes_of};
use super::vetted::VettedGraph;
use super::{Backend, Program, Session};
use crate::error::Result;
use crate::ops::Resources;
use crate::tensor::{Tensor, Value};

#[derive(Clone)]
struct Tract {
    graph: Arc<VettedGraph>,
    plans: Arc<PlanCache>,
}

pub fn prepare(program: Program, resources: Resources) -> Result<Box<dyn Session>> {
    let graph = VettedGraph::new(Backend::Tract, &program, resources.budget)?;
    Ok(Box::new(Tract { graph: Arc::new(graph), plans: Arc::default() }))
}

impl Session for Tract {
    fn run(
        &mut self,
        inputs: &mut dyn Iterator<Item = Value>,
        _bound: &[Option<Tensor>],
        resources: Resources,
        results: &mut Vec<Value>,
    ) -> Result<()> {
        let values: Vec<Value> = inputs.collect();
        let tensors = values.iter().map(|value| value.as_tensor().map(Tensor::dense)).collect::<Result<Vec<_>>>()?;
        let plan =
            self.plans.get(shapes_of(&tensors), |shapes| Compiled::new(&self.graph.encode(shapes, resources)?))?;
        results.extend(plan.run(&tensors, &self.graph.output_types, resources)?.into_iter().map(Value::from));
        Ok(())
    }

    fn fork(&self) -> Box<dyn Session> {
        Box::new(self.clone())
    }
}
