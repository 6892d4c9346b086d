//! The results of a loop's turns, put together.

use crate::error::{Result, ensure};
use crate::ops::Fact;
use crate::tensor::{Budget, DType, Kind, Sequence, Shape, Tensor, Text, Value};

pub enum Gathering {
    Stacked(Stack),
    Listed(Sequence),
}

impl Gathering {
    /// For an output of which `fact` is known.
    pub fn new(fact: &Fact, budget: &Budget) -> Result<Self> {
        match fact.ty.kind {
            Kind::Tensor => Ok(Gathering::Stacked(Stack::default())),
            _ => Sequence::with_room(fact.ty.item()?, 0, budget).map(Gathering::Listed),
        }
    }

    pub fn push(&mut self, result: Value, budget: &Budget) -> Result<()> {
        match self {
            Gathering::Stacked(stack) => stack.push(result.as_tensor()?, budget),
            Gathering::Listed(items) => items.push(result, budget),
        }
    }

    pub fn finish(self, fact: &Fact, budget: &Budget) -> Result<Value> {
        match self {
            Gathering::Stacked(stack) => stack.finish(fact, budget).map(Value::from),
            Gathering::Listed(items) => Ok(items.into()),
        }
    }
}

/// Tensors of one shape, copied end to end.
#[derive(Default)]
pub struct Stack {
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
        DType::String => copy(&mut to.dense_mut().stored::<Text>()[at..], from.dense().stored()),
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
        let item_dims = fact.dims.iter().flatten().skip(1).map(|dim| dim.fixed().unwrap_or(0) as usize);
        Tensor::zeros(fact.dtype(), &[0].into_iter().chain(item_dims).collect::<Shape>(), budget)
    }
}
