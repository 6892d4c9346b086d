//! Accumulates a Loop's scan outputs, which collect one result from each iteration.

use crate::error::{Result, ensure};
use crate::ops::Fact;
use crate::tensor::{Budget, DType, Kind, Sequence, Shape, Tensor, Text, Value};

pub enum ScanOutput {
    Stacked(Stack),
    Listed(Sequence),
}

impl ScanOutput {
    /// Stacks the results if `fact` describes a tensor, and otherwise collects them in a sequence.
    pub fn new(fact: &Fact, budget: &Budget) -> Result<Self> {
        match fact.ty.kind {
            Kind::Tensor => Ok(ScanOutput::Stacked(Stack::default())),
            _ => Sequence::with_capacity(fact.ty.item()?, 0, budget).map(ScanOutput::Listed),
        }
    }

    pub fn push(&mut self, result: Value, budget: &Budget) -> Result<()> {
        match self {
            ScanOutput::Stacked(stack) => stack.push(result.as_tensor()?, budget),
            ScanOutput::Listed(items) => items.push(result, budget),
        }
    }

    pub fn finish(self, fact: &Fact, budget: &Budget) -> Result<Value> {
        match self {
            ScanOutput::Stacked(stack) => stack.finish(fact, budget).map(Value::from),
            ScanOutput::Listed(items) => Ok(items.into()),
        }
    }
}

/// Tensors of one shape, stacked along a new first axis.
#[derive(Default)]
pub struct Stack {
    /// The first dim is the capacity, of which `count` items are used.
    items: Option<Tensor>,
    count: usize,
}

/// Copies as many elements of `from` as fit into `to`, starting at element `offset`.
fn copy_into(to: &mut Tensor, offset: usize, from: &Tensor) {
    fn copy<T: Clone>(to: &mut [T], from: &[T]) {
        let len = to.len().min(from.len());
        to[..len].clone_from_slice(&from[..len]);
    }
    match to.dtype() {
        DType::String => copy(&mut to.dense_mut().stored::<Text>()[offset..], from.dense().stored()),
        dtype => copy(&mut to.dense_mut().stored::<u8>()[dtype.bytes_for(offset)..], from.dense().stored()),
    }
}

impl Stack {
    /// A copy of the items so far, in a tensor that has the given capacity.
    fn with_capacity(&self, item: &Tensor, item_dims: &[usize], capacity: usize, budget: &Budget) -> Result<Tensor> {
        let mut items = Tensor::zeros(item.dtype(), &[&[capacity], item_dims].concat(), budget)?;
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
            self.items = Some(self.with_capacity(item, item.dims(), (2 * self.count).max(1), budget)?);
        }
        self.items.iter_mut().for_each(|items| copy_into(items, self.count * item.len(), item));
        self.count += 1;
        Ok(())
    }

    fn finish(self, fact: &Fact, budget: &Budget) -> Result<Tensor> {
        if let Some(items) = &self.items {
            return self.with_capacity(items, &items.dims()[1..], self.count, budget);
        }
        let item_dims = fact.dims.iter().flatten().skip(1).map(|dim| dim.fixed().unwrap_or(0) as usize);
        Tensor::zeros(fact.dtype(), &[0].into_iter().chain(item_dims).collect::<Shape>(), budget)
    }
}
