//! The values, views and buffers that are bound to a model's inputs and outputs.

use std::sync::Arc;

use super::profile::Ports;
use crate::error::{Error, Reason, Result, bail, ensure};
use crate::graph::Port;
use crate::tensor::{Budget, Tensor, Value};

/// An output that is fed back as an input of the next run, such as a KV cache. Both are given by index.
#[derive(Clone)]
pub struct State {
    pub input: usize,
    pub output: usize,
    pub initial: Tensor,
    /// Whether the state is stored as BSHD (`[batch, sequence, heads, size]`), although the caller sees BHSD.
    pub bshd: bool,
}

#[derive(Clone)]
pub struct Bindings {
    pub ports: Arc<Ports>,
    /// The value of each needed input, once it is set.
    pub inputs: Vec<Option<Value>>,
    /// The view bound to each output, if any.
    pub outputs: Vec<Option<Tensor>>,
    pub states: Vec<State>,
    /// The pairs of an input and an output that may be the same view.
    pub in_place_pairs: Arc<[[usize; 2]]>,
    /// The names of the inputs and outputs that have an attached buffer.
    attached: Vec<String>,
}

/// Checks a value's type and dims against the port.
pub fn check_fits_port(port: &Port, role: &str, value: &Value) -> Result<()> {
    let name = &port.name;
    let type_matches = value.ty().map_or(port.optional, |ty| port.ty.is_none_or(|declared| declared == ty));
    ensure!(type_matches, TypeMismatch, "the {role} {name:?} is {port}, but was given {}", value.describe());
    if let Value::Tensor(tensor) = value {
        let dims = tensor.dims();
        ensure!(
            port.admits(dims),
            ShapeMismatch,
            "the {role} {name:?} is {port}, but was given {tensor:?}{}",
            advice(port, dims)
        );
    }
    Ok(())
}

/// How to mend the usual mistakes in dims that do not fit.
fn advice(port: &Port, dims: &[usize]) -> &'static str {
    match *dims {
        _ if port.admits(&[&[1], dims].concat()) => "; add a batch dim of 1 in front",
        [batch, height, width, channels] if port.admits(&[batch, channels, height, width]) => {
            "; transpose it so that the channels come before the height and width"
        }
        _ => "",
    }
}

impl Bindings {
    pub fn new(ports: Arc<Ports>) -> Self {
        Bindings {
            inputs: vec![None; ports.inputs.len()],
            outputs: vec![None; ports.outputs.len()],
            states: Vec::new(),
            in_place_pairs: Arc::default(),
            attached: Vec::new(),
            ports,
        }
    }

    /// The bindings for a clone of the model: only the states, at their initial values.
    pub fn fork(&self) -> Self {
        let (states, in_place_pairs) = (self.states.clone(), self.in_place_pairs.clone());
        let mut fork = Bindings { states, in_place_pairs, ..Bindings::new(self.ports.clone()) };
        fork.reset_states();
        fork
    }

    fn is_attached(&self, name: &str) -> bool {
        self.attached.iter().any(|other| other == name)
    }

    pub fn check_unattached(&self, name: &str) -> Result<()> {
        ensure!(!self.is_attached(name), BufferAttached, "{name:?} has an attached buffer");
        Ok(())
    }

    pub fn output_index(&self, name: &str) -> Result<usize> {
        let names = || self.ports.outputs.iter().map(|port| &*port.name);
        self.ports.outputs.position(name).ok_or_else(|| Error::no_such(Reason::OutputNotFound, "output", name, names()))
    }

    /// A name that is both an input and an output is attached as the input.
    pub fn attach(&mut self, name: &str, view: Tensor) -> Result<()> {
        ensure!(!self.is_attached(name), DuplicateName, "{name:?} already has a buffer");
        let state = self.ports.inputs.position(name).is_some_and(|input| self.is_state(input));
        ensure!(!state, DuplicateName, "{name:?} is a state, and so cannot have a buffer");
        let mut changed = self.clone();
        match self.ports.outputs.position(name).filter(|_| self.ports.inputs.position(name).is_none()) {
            Some(output) => changed.outputs[output] = Some(view),
            None => changed.set_input(name, view.into())?,
        }
        changed.check_no_overlap()?;
        changed.attached.push(name.into());
        *self = changed;
        Ok(())
    }

    pub fn set_input(&mut self, name: &str, value: Value) -> Result<()> {
        self.check_unattached(name)?;
        let Ports { inputs, unused_inputs, .. } = &*self.ports;
        match (inputs.position(name), unused_inputs.position(name)) {
            (Some(input), _) => {
                check_fits_port(&inputs[input], "input", &value)?;
                let value = if self.is_state(input) {
                    self.convert_state_layout(input, value.as_tensor()?, &Budget::default())?.into()
                } else {
                    value
                };
                self.inputs[input] = Some(value);
                Ok(())
            }
            (_, Some(input)) => check_fits_port(&unused_inputs[input], "input", &value),
            _ => Err(Error::no_such(
                Reason::InputNotFound,
                "input",
                name,
                inputs.iter().chain(unused_inputs).map(|port| &*port.name),
            )),
        }
    }

    /// Returns the output's index.
    pub fn bind_output(&mut self, name: &str, view: Option<Tensor>) -> Result<usize> {
        let output = self.output_index(name)?;
        self.check_unattached(name)?;
        if let Some(view) = &view {
            ensure!(view.is_writable(), NotWritable, "only a writable view can be bound to the output {name:?}");
            check_fits_port(&self.ports.outputs[output], "output", &view.clone().into())?;
            ensure!(
                !view.overlaps_itself(),
                Overlap,
                "the elements of the view for the output {name:?} overlap each other"
            );
            self.check_disjoint(output, view)?;
        }
        self.outputs[output] = view;
        Ok(output)
    }

    fn check_disjoint(&self, output: usize, view: &Tensor) -> Result<()> {
        // Only clones of one view count as the same buffer.
        let updated = self.in_place_pairs.iter().find(|pair| pair[1] == output).map(|pair| pair[0]);
        let is_updated = |input: usize, tensor: &Tensor| {
            updated == Some(input)
                && tensor.shares_memory_with(view)
                && tensor.dims() == view.dims()
                && view.is_row_major()
        };
        let inputs = self.inputs.iter().enumerate().map(|(input, value)| match value {
            Some(Value::Tensor(tensor)) if !is_updated(input, tensor) => Some(tensor),
            _ => None,
        });
        let outputs = self.outputs.iter().enumerate().map(|(other, view)| view.as_ref().filter(|_| other != output));
        let mut others = inputs.zip(&self.ports.inputs).chain(outputs.zip(&self.ports.outputs));
        match others.find(|(other, _)| other.is_some_and(|other| other.overlaps(view))) {
            Some((_, port)) => bail!(
                Overlap,
                "the memory of the output {:?} overlaps that of {:?}",
                self.ports.outputs[output].name,
                port.name
            ),
            None => Ok(()),
        }
    }

    fn check_no_overlap(&self) -> Result<()> {
        self.outputs
            .iter()
            .enumerate()
            .try_for_each(|(output, view)| view.as_ref().map_or(Ok(()), |view| self.check_disjoint(output, view)))
    }

    pub fn check_ready(&self) -> Result<()> {
        if let Some((port, _)) =
            self.ports.inputs.iter().zip(&self.inputs).find(|(port, input)| input.is_none() && !port.optional)
        {
            bail!(InputNotSet, "the input {:?} ({port}) is not set", port.name);
        }
        self.check_no_overlap()
    }

    /// Unbinds everything but the attached buffers, and resets the states.
    pub fn reset(&mut self) {
        for (input, port) in self.inputs.iter_mut().zip(&self.ports.inputs) {
            if !self.attached.contains(&port.name) {
                *input = None;
            }
        }
        for (output, port) in self.outputs.iter_mut().zip(&self.ports.outputs) {
            if !self.attached.contains(&port.name) {
                *output = None;
            }
        }
        self.reset_states();
    }
}
