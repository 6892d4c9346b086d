//! State: an output that is an input of the next run. Its value is simply that input's.

use super::bindings::{Bindings, State, expect_fit};
use crate::error::{Error, Reason, Result, ensure, error};
use crate::infer::TypedGraph;
use crate::ops::{Resources, axis_within, copy_part, copy_strided};
use crate::tensor::{Budget, Kind, Shape, Tensor, Value, Walk, row_major};

impl Bindings {
    pub fn add_state(&mut self, input_name: &str, output_name: &str, initial: Option<&Tensor>) -> Result<()> {
        let names = || self.ports.inputs.iter().map(|port| &*port.name);
        let input = self
            .ports
            .inputs
            .position(input_name)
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
        self.states.push(State { input, output, initial, bshd: false });
        Ok(())
    }

    /// Has the graph append to the states in place, where it can.
    pub fn append_in_place(&mut self, graph: &mut TypedGraph) -> Result<()> {
        for index in 0..self.states.len() {
            let State { input, output, .. } = self.states[index];
            let alone = self.states.iter().filter(|state| state.output == output).count() == 1;
            let single = self.states[index].initial.dims().first() == Some(&1);
            if graph.append_in_place(input, output, alone && single)? {
                let state = &mut self.states[index];
                (state.initial, state.bshd) = (swap_heads_and_time(&state.initial, &Budget::default())?, true);
            }
        }
        self.reset_states();
        Ok(())
    }

    /// Whether the graph gives this output with its time before its heads.
    pub fn is_bshd(&self, output: usize) -> bool {
        self.states.iter().any(|state| state.output == output && state.bshd)
    }

    /// From the caller's form of a state to the one that is kept, or back.
    pub fn reordered(&self, input: usize, tensor: &Tensor, budget: &Budget) -> Result<Tensor> {
        let (owned, bshd) = (tensor.owned(budget)?, self.states.iter().any(|state| state.input == input && state.bshd));
        if bshd { swap_heads_and_time(&owned, budget) } else { Ok(owned) }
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
        let input = self.ports.inputs.position(name).filter(|&input| self.is_state(input));
        input.ok_or_else(|| Error::no_such(Reason::InputNotFound, "state", name, names()))
    }

    fn state_at(&self, input: usize) -> Result<&Tensor> {
        self.inputs[input].as_ref().expect("a state always has a value").as_tensor()
    }

    pub fn state(&self, name: &str) -> Result<Tensor> {
        let input = self.find_state(name)?;
        self.reordered(input, self.state_at(input)?, &Budget::default())
    }

    /// Of one state, or of all. On failure none has changed.
    pub fn truncate_states(&mut self, name: Option<&str>, axis: i64, len: usize, budget: &Budget) -> Result<()> {
        let chosen = name.map(|name| self.find_state(name)).transpose()?;
        let states = self.states.iter().filter(|state| chosen.is_none_or(|one| one == state.input));
        let shorten = |&State { input, bshd, .. }: &State| {
            let (port, kept) = (&self.ports.inputs[input], self.state_at(input)?);
            if bshd && [2, -2].contains(&axis) && len <= kept.dims()[1] {
                return Ok((input, truncated(kept, 1, len, budget)?));
            }
            let shorter = truncated(&self.reordered(input, kept, budget)?, axis, len, budget)
                .map_err(|error| error.within(format_args!("the state {:?}", port.name)))?;
            expect_fit(port, "state", &shorter.clone().into())?;
            Ok((input, self.reordered(input, &shorter, budget)?))
        };
        let shortened = states.map(shorten).collect::<Result<Vec<_>>>()?;
        shortened.into_iter().for_each(|(input, tensor)| self.inputs[input] = Some(tensor.into()));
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
            let (port, value) = (&self.ports.inputs[state.input], &outputs[state.output]);
            if !state.bshd {
                expect_fit(port, "state", value)?;
            } else if let kept = value.as_tensor()?
                && !port.admits(&[0, 2, 1, 3].map(|axis| kept.dims()[axis]))
            {
                expect_fit(port, "state", &swap_heads_and_time(kept, budget)?.into())?;
            }
            next.push(value.as_tensor()?.owned(budget)?.into());
        }
        self.states.iter().zip(next.drain(..)).for_each(|(state, value)| self.inputs[state.input] = Some(value));
        Ok(())
    }
}

/// A copy of a row-major tensor of four dims, with the second and third swapped.
pub fn swap_heads_and_time(tensor: &Tensor, budget: &Budget) -> Result<Tensor> {
    let (mut dims, mut strides) = (Shape::from(tensor.dims()), row_major(tensor.dims()));
    dims.swap(1, 2);
    strides.swap(1, 2);
    let mut copy = Tensor::zeros(tensor.dtype(), &dims, budget)?;
    if !copy.is_empty() {
        copy_strided(Resources::serial(budget), tensor.dense(), 0, &Walk::new(&dims, [&strides]), copy.dense_mut())?;
    }
    Ok(copy)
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
