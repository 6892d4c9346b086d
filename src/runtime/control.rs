//! If and Loop, which run plans of their own.

use std::sync::Arc;

use super::executor::Subgraph;
use super::gathering::Gathering;
use super::plan::Plan;
use crate::error::Result;
use crate::ops::{Context, Fact, Facts, Inferred, Operator, Shapes, Unsettled};
use crate::stack::deeper;
use crate::tensor::{Bool, Tensor, Value};

fn truth(value: &Value) -> Result<bool> {
    Ok(value.as_tensor()?.dense().single()?.values::<Bool>()?[0].get())
}

pub struct If {
    pub branches: [Result<Arc<Plan>>; 2],
}

impl Operator for If {
    fn infer(&self, _inputs: &Facts) -> Inferred<Shapes> {
        Err(Unsettled::Unknown)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let taken = usize::from(!truth(cx.value(0))?);
        let plan = self.branches[taken].as_ref().map_err(Clone::clone)?;
        let first = 1 + self.branches[..taken].iter().flatten().map(|plan| plan.input_count).sum::<usize>();
        let Subgraph(executor, results) =
            cx.state(<[Option<Subgraph>; 2]>::default)[taken].get_or_insert_with(|| Subgraph::new(plan));
        deeper(|| executor.run((first..).map(|input| cx.value(input).clone()), &[], cx.resources, results))?;
        results.drain(..).enumerate().for_each(|(output, value)| cx.set(output, value));
        Ok(())
    }
}

pub struct Loop {
    pub body: Arc<Plan>,
    pub carried: usize,
    /// What is known of the outputs that gather a result from each turn.
    pub gathered: Vec<Fact>,
}

impl Operator for Loop {
    fn infer(&self, _inputs: &Facts) -> Inferred<Shapes> {
        Err(Unsettled::Unknown)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let given = |input| cx.inputs().value(input);
        let most_turns = given(0).map_or(Ok(i64::MAX), |count| count.as_tensor()?.dense().int())?;
        let mut going = given(1).map_or(Ok(true), truth)?;
        let mut state: Vec<Value> = (2..2 + self.carried).map(|input| cx.value(input).clone()).collect();
        let gatherings = self.gathered.iter().map(|fact| Gathering::new(fact, cx.budget()));
        let mut gatherings = gatherings.collect::<Result<Vec<_>>>()?;
        let Subgraph(executor, results) = cx.state(|| Subgraph::new(&self.body));
        for turn in 0..most_turns {
            if !going {
                break;
            }
            let captures = (2 + self.carried..).map(|input| cx.value(input).clone());
            let inputs = [Tensor::scalar(turn)?.into()].into_iter().chain(state.drain(..)).chain(captures);
            deeper(|| executor.run(inputs, &[], cx.resources, results))?;
            let mut outputs = results.drain(..);
            going = truth(&outputs.next().unwrap_or_default())?;
            state.extend(outputs.by_ref().take(self.carried));
            gatherings
                .iter_mut()
                .zip(outputs)
                .try_for_each(|(gathering, result)| gathering.push(result, cx.budget()))?;
        }
        state.into_iter().enumerate().for_each(|(output, value)| cx.set(output, value));
        for (output, (gathering, fact)) in gatherings.into_iter().zip(&self.gathered).enumerate() {
            cx.set(self.carried + output, gathering.finish(fact, cx.budget())?);
        }
        Ok(())
    }
}
