//! The If and Loop operators, which run their subgraphs as nested plans.

use std::sync::Arc;

use super::executor::SubgraphState;
use super::plan::Plan;
use super::scan_output::ScanOutput;
use crate::error::Result;
use crate::ops::{Context, Fact, Facts, InferError, Inferred, Operator, Shapes};
use crate::stack::grow_stack;
use crate::tensor::{Bool, Tensor, Value};

fn as_bool(value: &Value) -> Result<bool> {
    Ok(value.as_tensor()?.dense().single()?.values::<Bool>()?[0].get())
}

pub struct If {
    pub branches: [Result<Arc<Plan>>; 2],
}

impl Operator for If {
    fn infer(&self, _inputs: &Facts) -> Inferred<Shapes> {
        Err(InferError::Unknown)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let taken = usize::from(!as_bool(cx.value(0))?);
        let plan = self.branches[taken].as_ref().map_err(Clone::clone)?;
        // The inputs are the condition, then the captures of each branch in order.
        let first_capture = 1 + self.branches[..taken].iter().flatten().map(|plan| plan.input_count).sum::<usize>();
        let SubgraphState { executor, results } =
            cx.state(<[Option<SubgraphState>; 2]>::default)[taken].get_or_insert_with(|| SubgraphState::new(plan));
        let captures = (first_capture..).map(|input| cx.value(input).clone());
        grow_stack(|| executor.run(captures, &[], cx.resources, results))?;
        results.drain(..).enumerate().for_each(|(output, value)| cx.set(output, value));
        Ok(())
    }
}

pub struct Loop {
    pub body: Arc<Plan>,
    /// The number of loop-carried values.
    pub carried: usize,
    /// The inferred type and shape of each scan output.
    pub scan_facts: Vec<Fact>,
}

impl Operator for Loop {
    fn infer(&self, _inputs: &Facts) -> Inferred<Shapes> {
        Err(InferError::Unknown)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        // The inputs are the trip count, the condition, the loop-carried values and then the captures.
        let optional_input = |input| cx.inputs().value(input);
        let max_iterations = optional_input(0).map_or(Ok(i64::MAX), |count| count.as_tensor()?.dense().int())?;
        let mut condition = optional_input(1).map_or(Ok(true), as_bool)?;
        let mut state: Vec<Value> = (2..2 + self.carried).map(|input| cx.value(input).clone()).collect();
        let scan_outputs = self.scan_facts.iter().map(|fact| ScanOutput::new(fact, cx.budget()));
        let mut scan_outputs = scan_outputs.collect::<Result<Vec<_>>>()?;
        let SubgraphState { executor, results } = cx.state(|| SubgraphState::new(&self.body));
        for iteration in 0..max_iterations {
            if !condition {
                break;
            }
            let captures = (2 + self.carried..).map(|input| cx.value(input).clone());
            let inputs = [Tensor::scalar(iteration)?.into()].into_iter().chain(state.drain(..)).chain(captures);
            grow_stack(|| executor.run(inputs, &[], cx.resources, results))?;
            let mut outputs = results.drain(..);
            condition = as_bool(&outputs.next().unwrap_or_default())?;
            state.extend(outputs.by_ref().take(self.carried));
            scan_outputs
                .iter_mut()
                .zip(outputs)
                .try_for_each(|(scan_output, result)| scan_output.push(result, cx.budget()))?;
        }
        state.into_iter().enumerate().for_each(|(output, value)| cx.set(output, value));
        for (output, (scan_output, fact)) in scan_outputs.into_iter().zip(&self.scan_facts).enumerate() {
            cx.set(self.carried + output, scan_output.finish(fact, cx.budget())?);
        }
        Ok(())
    }
}
