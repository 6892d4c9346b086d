//! State: an output that is an input of the next run. Its value is simply that input's.

use super::bindings::{Bindings, expect_fit, position};
use crate::error::{Error, Reason, Result, ensure, error};
use crate::ops::{Resources, axis_within, copy_part};
use crate::tensor::{Budget, Kind, Shape, Tensor, Value};

/// Its input and its output, by their position.
#[derive(Clone)]
pub struct State {
    pub input: usize,
    pub output: usize,
    initial: Tensor,
}

impl Bindings {
    pub fn add_state(&mut self, input_name: &str, output_name: &str, initial: Option<&Tensor>) -> Result<()> {
        let names = || self.ports.inputs.iter().map(|port| &*port.name);
        let input = position(&self.ports.inputs, input_name)
            .ok_or_else(|| Error::no_such(Reason::InputNotFound, "needed input", input_name, names()))?;
        let output = self.output_index(output_name)?;
        self.expect_unattached(input_name)?;
        ensure!(!self.is_state(input), DuplicateName, "{input_name:?} is already a state");
        let (port, source) = (&self.ports.inputs[input], &self.ports.outputs[output]);
        let unfit = || format!("the output {output_name:?}, {source}, cannot feed the input {input_name:?}, {port}");
        let ty = port.ty.filter(|ty| ty.kind == Kind::Tensor && source.ty == port.ty);
        let ty = ty.ok_or_else(|| error!(TypeMismatch, "{}", unfit()))?;
        let agree = |(a, b): (&Option<usize>, &Option<usize>)| a.zip(*b).is_none_or(|(a, b)| a == b);
        let both = port.dims.as_ref().zip(source.dims.as_ref());
        ensure!(
            both.is_none_or(|(a, b)| a.len() == b.len() && a.iter().zip(b).all(agree)),
            ShapeMismatch,
            "{}",
            unfit()
        );
        let initial = match (initial, port.fixed_dims()) {
            (Some(initial), _) => initial.owned(&Budget::default()),
            (None, Some(dims)) => Tensor::zeros(ty.dtype, &dims, &Budget::default()),
            (None, None) => {
                Err(error!(ShapeMismatch, "the state {input_name:?} is {port}, so it needs an initial value"))
            }
        }?;
        self.set_input(input_name, initial.clone().into())?;
        self.states.push(State { input, output, initial });
        Ok(())
    }

    pub fn is_state(&self, input: usize) -> bool {
        self.states.iter().any(|state| state.input == input)
    }

    pub fn reset_states(&mut self) {
        self.states.iter().for_each(|state| self.inputs[state.input] = Some(state.initial.clone().into()));
    }

    /// The position of a state's input.
    fn find_state(&self, name: &str) -> Result<usize> {
        let names = || self.states.iter().map(|state| &*self.ports.inputs[state.input].name);
        let input = position(&self.ports.inputs, name).filter(|&input| self.is_state(input));
        input.ok_or_else(|| Error::no_such(Reason::InputNotFound, "state", name, names()))
    }

    fn state_at(&self, input: usize) -> Result<&Tensor> {
        self.inputs[input].as_ref().expect("a state always has a value").as_tensor()
    }

    pub fn state(&self, name: &str) -> Result<Tensor> {
        self.state_at(self.find_state(name)?).cloned()
    }

    /// Of one state, or of all. On failure none has changed.
    pub fn truncate_states(&mut self, name: Option<&str>, axis: i64, len: usize, budget: &Budget) -> Result<()> {
        let chosen = name.map(|name| self.find_state(name)).transpose()?;
        let inputs = self.states.iter().map(|state| state.input).filter(|&input| chosen.is_none_or(|one| one == input));
        let shorten = |input: usize| {
            let port = &self.ports.inputs[input];
            let shorter = truncated(self.state_at(input)?, axis, len, budget)
                .map_err(|error| error.within(format_args!("the state {:?}", port.name)))?
                .into();
            expect_fit(port, "state", &shorter).map(|()| (input, shorter))
        };
        let shortened = inputs.map(shorten).collect::<Result<Vec<_>>>()?;
        shortened.into_iter().for_each(|(input, value)| self.inputs[input] = Some(value));
        Ok(())
    }

    /// Frees the room that truncating, or a failed run, left after each state.
    pub fn reclaim_room(&mut self) {
        for state in &self.states {
            if let Some(Value::Tensor(tensor)) = &mut self.inputs[state.input] {
                tensor.reclaim_room();
            }
        }
    }

    /// Takes the states from a run's outputs. On failure none has changed. `next` is empty room to work in.
    pub fn advance_states(&mut self, outputs: &[Value], next: &mut Vec<Value>, budget: &Budget) -> Result<()> {
        for state in &self.states {
            expect_fit(&self.ports.inputs[state.input], "state", &outputs[state.output])?;
            next.push(outputs[state.output].as_tensor()?.owned(budget)?.into());
        }
        self.states.iter().zip(next.drain(..)).for_each(|(state, value)| self.inputs[state.input] = Some(value));
        Ok(())
    }
}

fn truncated(tensor: &Tensor, axis: i64, len: usize, budget: &Budget) -> Result<Tensor> {
    let (axis, mut dims) = (axis_within(axis, tensor.dims().len())?, Shape::from(tensor.dims()));
    ensure!(len <= dims[axis], IndexOutOfRange, "it is {tensor:?}, and has no {len} entries along axis {axis}");
    ensure!(!tensor.dtype().is_packed(), Unsupported, "elements of type {} cannot be truncated", tensor.dtype());
    dims[axis] = len;
    if dims[..] == *tensor.dims() {
        return Ok(tensor.clone());
    }
    if let Some(prefix) = tensor.prefix(&dims).filter(|_| dims[..axis].iter().all(|&dim| dim == 1)) {
        return Ok(prefix);
    }
    let mut copy = Tensor::zeros(tensor.dtype(), &dims, budget)?;
    if !copy.is_empty() {
        copy_part(Resources::serial(budget), tensor.dense(), axis, 0, copy.dense_mut())?;
    }
    Ok(copy)
}
