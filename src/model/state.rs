//! States, such as a KV cache: outputs that are fed back as inputs of the next run. A state's value is stored as the
//! value of its input.

use super::bindings::{Bindings, State, check_fits_port};
use crate::error::{Error, Reason, Result, ensure, error};
use crate::infer::TypedGraph;
use crate::ops::{Resources, copy_part, copy_strided, resolve_axis};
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
        self.check_unattached(input_name)?;
        ensure!(!self.is_state(input), DuplicateName, "{input_name:?} is already a state");
        let (port, source) = (&self.ports.inputs[input], &self.ports.outputs[output]);
        let mismatch = || format!("the output {output_name:?}, {source}, cannot feed the input {input_name:?}, {port}");
        let ty = port.ty.filter(|ty| ty.kind == Kind::Tensor && source.ty == port.ty);
        let ty = ty.ok_or_else(|| error!(TypeMismatch, "{}", mismatch()))?;
        let agree = |(a, b): (&Option<usize>, &Option<usize>)| a.zip(*b).is_none_or(|(a, b)| a == b);
        let both = port.dims.as_ref().zip(source.dims.as_ref());
        ensure!(
            both.is_none_or(|(a, b)| a.len() == b.len() && a.iter().zip(b).all(agree)),
            ShapeMismatch,
            "{}",
            mismatch()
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

    /// Rewrites the graph to append to the states in place where it can, which may switch a state to BSHD.
    pub fn append_in_place(&mut self, graph: &mut TypedGraph) -> Result<()> {
        for index in 0..self.states.len() {
            let State { input, output, .. } = self.states[index];
            let output_is_unshared = self.states.iter().filter(|state| state.output == output).count() == 1;
            let batch_is_one = self.states[index].initial.dims().first() == Some(&1);
            if graph.append_in_place(input, output, output_is_unshared && batch_is_one)? {
                let state = &mut self.states[index];
                state.initial = swap_heads_and_sequence(&state.initial, &Budget::default())?;
                state.bshd = true;
            }
        }
        self.reset_states();
        Ok(())
    }

    /// Whether the graph produces this output as BSHD, although the caller sees BHSD.
    pub fn is_bshd(&self, output: usize) -> bool {
        self.states.iter().any(|state| state.output == output && state.bshd)
    }

    /// Converts a state from the caller's layout to the stored layout, or back.
    pub fn convert_state_layout(&self, input: usize, tensor: &Tensor, budget: &Budget) -> Result<Tensor> {
        let owned = tensor.owned(budget)?;
        let bshd = self.states.iter().any(|state| state.input == input && state.bshd);
        if bshd { swap_heads_and_sequence(&owned, budget) } else { Ok(owned) }
    }

    pub fn is_state(&self, input: usize) -> bool {
        self.states.iter().any(|state| state.input == input)
    }

    pub fn reset_states(&mut self) {
        self.states.iter().for_each(|state| self.inputs[state.input] = Some(state.initial.clone().into()));
    }

    /// The index of a state's input.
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
        self.convert_state_layout(input, self.state_at(input)?, &Budget::default())
    }

    /// Truncates the named state, or every state. On failure no state changes.
    pub fn truncate_states(&mut self, name: Option<&str>, axis: i64, len: usize, budget: &Budget) -> Result<()> {
        let chosen = name.map(|name| self.find_state(name)).transpose()?;
        let states = self.states.iter().filter(|state| chosen.is_none_or(|one| one == state.input));
        let shorten = |&State { input, bshd, .. }: &State| {
            let (port, stored) = (&self.ports.inputs[input], self.state_at(input)?);
            // The caller's sequence axis is axis 1 in BSHD, so no transpose is needed.
            if bshd && [2, -2].contains(&axis) && len <= stored.dims()[1] {
                return Ok((input, truncated(stored, 1, len, budget)?));
            }
            let shorter = truncated(&self.convert_state_layout(input, stored, budget)?, axis, len, budget)
                .map_err(|error| error.context(format_args!("the state {:?}", port.name)))?;
            check_fits_port(port, "state", &shorter.clone().into())?;
            Ok((input, self.convert_state_layout(input, &shorter, budget)?))
        };
        let shortened = states.map(shorten).collect::<Result<Vec<_>>>()?;
        shortened.into_iter().for_each(|(input, tensor)| self.inputs[input] = Some(tensor.into()));
        Ok(())
    }

    /// Lets each state append again into the spare capacity that a truncation or a failed run left behind it.
    pub fn reclaim_room(&mut self) {
        for state in &self.states {
            if let Some(Value::Tensor(tensor)) = &mut self.inputs[state.input] {
                tensor.reclaim_room();
            }
        }
    }

    /// Updates the states from a run's outputs. On failure no state changes. `next` is an empty scratch vector.
    pub fn advance_states(&mut self, outputs: &[Value], next: &mut Vec<Value>, budget: &Budget) -> Result<()> {
        for state in &self.states {
            let (port, value) = (&self.ports.inputs[state.input], &outputs[state.output]);
            if !state.bshd {
                check_fits_port(port, "state", value)?;
            } else if let stored = value.as_tensor()?
                && !port.admits(&[0, 2, 1, 3].map(|axis| stored.dims()[axis]))
            {
                check_fits_port(port, "state", &swap_heads_and_sequence(stored, budget)?.into())?;
            }
            next.push(value.as_tensor()?.owned(budget)?.into());
        }
        self.states.iter().zip(next.drain(..)).for_each(|(state, value)| self.inputs[state.input] = Some(value));
        Ok(())
    }
}

/// Copies a row-major 4-D tensor from BHSD to BSHD, or back.
pub fn swap_heads_and_sequence(tensor: &Tensor, budget: &Budget) -> Result<Tensor> {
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
    let (axis, mut dims) = (resolve_axis(axis, tensor.dims().len())?, Shape::from(tensor.dims()));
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
