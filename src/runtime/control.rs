//! If and Loop, which run plans of their own.

use std::sync::Arc;

use super::{Executor, Plan};
use crate::error::{Result, ensure};
use crate::ops::{Context, Fact, Facts, Inferred, Operator, Shapes, Unsettled};
use crate::tensor::{Bool, Budget, Shape, Tensor, Text, Value};

fn truth(value: &Value) -> Result<bool> {
    Ok(value.as_tensor()?.dense().single()?.values::<Bool>()?[0].get())
}

pub struct If {
    pub branches: [Result<Arc<Plan>>; 2],
}

/// A subgraph's executor, and room for its outputs.
struct Running(Executor, Vec<Value>);

impl Running {
    fn new(plan: &Arc<Plan>) -> Self {
        Running(Executor::new(plan.clone()), Vec::new())
    }
}

impl Operator for If {
    fn infer(&self, _inputs: &Facts) -> Inferred<Shapes> {
        Err(Unsettled::Unknown)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let taken = usize::from(!truth(cx.value(0))?);
        let plan = self.branches[taken].as_ref().map_err(Clone::clone)?;
        let first = 1 + self.branches[..taken].iter().flatten().map(|plan| plan.input_count).sum::<usize>();
        let Running(executor, results) =
            cx.state(<[Option<Running>; 2]>::default)[taken].get_or_insert_with(|| Running::new(plan));
        executor.run((first..).map(|input| cx.value(input).clone()), &[], cx.resources, results)?;
        results.drain(..).enumerate().for_each(|(output, value)| cx.set(output, value));
        Ok(())
    }
}

pub struct Loop {
    pub body: Arc<Plan>,
    pub carried: usize,
    /// What is known of the body's outputs that are stacked.
    pub scanned: Vec<Fact>,
}

impl Operator for Loop {
    fn infer(&self, _inputs: &Facts) -> Inferred<Shapes> {
        Err(Unsettled::Unknown)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let most_turns = cx.optional(0).map_or(Ok(i64::MAX), |count| count.int())?;
        let mut going = cx.optional(1).is_none() || truth(cx.value(1))?;
        let mut state: Vec<Value> = (2..2 + self.carried).map(|input| cx.value(input).clone()).collect();
        let mut stacks: Vec<Stack> = self.scanned.iter().map(|_| Stack::default()).collect();
        let (Running(executor, results), true_value) =
            (cx.state(|| Running::new(&self.body)), Tensor::scalar(Bool::from(true))?);
        for turn in 0..most_turns {
            if !going {
                break;
            }
            let captures = (2 + self.carried..).map(|input| cx.value(input).clone());
            let inputs = [Tensor::scalar(turn)?.into(), true_value.clone().into()]
                .into_iter()
                .chain(state.drain(..))
                .chain(captures);
            executor.run(inputs, &[], cx.resources, results)?;
            let mut outputs = results.drain(..);
            going = truth(&outputs.next().unwrap_or_default())?;
            state.extend(outputs.by_ref().take(self.carried));
            stacks.iter_mut().zip(outputs).try_for_each(|(stack, item)| stack.push(item.as_tensor()?, cx.budget()))?;
        }
        state.into_iter().enumerate().for_each(|(output, value)| cx.set(output, value));
        for (output, (stack, fact)) in stacks.into_iter().zip(&self.scanned).enumerate() {
            cx.set(self.carried + output, stack.finish(fact, cx.budget())?);
        }
        Ok(())
    }
}

/// Tensors of one shape, copied end to end.
#[derive(Default)]
struct Stack {
    /// Its first dim is the room that there is.
    items: Option<Tensor>,
    count: usize,
}

/// Copies the elements of `from` to `to`, from element `at` on, as many as fit.
fn copy_into(to: &mut Tensor, at: usize, from: &Tensor) {
    fn copy<T: Clone>(to: &mut [T], from: &[T]) {
        let len = to.len().min(from.len());
        to[..len].clone_from_slice(&from[..len]);
    }
    match to.dtype() {
        crate::tensor::DType::String => copy(&mut to.dense_mut().stored::<Text>()[at..], from.dense().stored()),
        dtype => copy(&mut to.dense_mut().stored::<u8>()[dtype.bytes_for(at)..], from.dense().stored()),
    }
}

impl Stack {
    fn with_room(&self, item: &Tensor, item_dims: &[usize], room: usize, budget: &Budget) -> Result<Tensor> {
        let mut items = Tensor::zeros(item.dtype(), &[&[room], item_dims].concat(), budget)?;
        self.items.iter().for_each(|old| copy_into(&mut items, 0, old));
        Ok(items)
    }

    fn push(&mut self, item: &Tensor, budget: &Budget) -> Result<()> {
        ensure!(!item.dtype().is_packed(), Unsupported, "outputs of type {} cannot be scanned", item.dtype());
        if let Some(earlier) = self.items.as_ref().map(|items| &items.dims()[1..]) {
            ensure!(
                earlier == item.dims(),
                ShapeMismatch,
                "a scanned output has the dims {earlier:?}, and then {:?}",
                item.dims()
            );
        }
        if self.items.as_ref().is_none_or(|items| items.dims()[0] == self.count) {
            self.items = Some(self.with_room(item, item.dims(), (2 * self.count).max(1), budget)?);
        }
        self.items.iter_mut().for_each(|items| copy_into(items, self.count * item.len(), item));
        self.count += 1;
        Ok(())
    }

    fn finish(self, fact: &Fact, budget: &Budget) -> Result<Tensor> {
        if let Some(items) = &self.items {
            return self.with_room(items, &items.dims()[1..], self.count, budget);
        }
        let item_dims = fact.dims.iter().flatten().map(|dim| dim.fixed().unwrap_or(0) as usize);
        Tensor::zeros(fact.dtype(), &[0].into_iter().chain(item_dims).collect::<Shape>(), budget)
    }
}
