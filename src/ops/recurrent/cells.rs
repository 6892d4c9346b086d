//! One time step of an RNN, GRU or LSTM cell, for one sequence.

use bytemuck::{cast_slice, cast_slice_mut};
use cameo_kernels::Isa;
use cameo_kernels::elementwise::activation::Activation;
use cameo_kernels::recurrent::lstm_step;

use super::functions::CellActivation;
use super::real::Real;
use crate::ops::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Rnn,
    Gru,
    Lstm,
}

impl Kind {
    /// The number of gates. The weights have this many times `hidden_size` rows.
    pub fn gates(self) -> usize {
        match self {
            Kind::Rnn => 1,
            Kind::Gru => 3,
            Kind::Lstm => 4,
        }
    }

    fn default_activations(self) -> &'static [&'static str] {
        match self {
            Kind::Rnn => &["Tanh"],
            Kind::Gru => &["Sigmoid", "Tanh"],
            Kind::Lstm => &["Sigmoid", "Tanh", "Tanh"],
        }
    }
}

#[derive(Clone, PartialEq)]
pub struct Cell {
    pub kind: Kind,
    /// For a GRU: whether the reset gate is applied after the candidate's matmul, rather than to the state before it.
    pub linear_before_reset: bool,
    /// For an LSTM: whether the forget gate is one minus the input gate.
    input_forget: bool,
    /// The activations f, g and h of ONNX's equations.
    functions: Vec<CellActivation>,
    clip: Option<f32>,
}

/// Sets `targets[i]` to `function(targets[i], a[i], b[i])`.
pub fn update<T: Copy>(targets: &mut [T], a: &[T], b: &[T], function: impl Fn(T, T, T) -> T) {
    targets.iter_mut().zip(a).zip(b).for_each(|((target, &a), &b)| *target = function(*target, a, b));
}

pub fn add<T: Number>(sums: &mut [T], terms: &[T]) {
    sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum = sum.plus(term));
}

impl Cell {
    pub fn read(reader: &AttributeReader) -> Result<Self> {
        let kind = reader.choice("kind", &[("RNN", Kind::Rnn), ("GRU", Kind::Gru), ("LSTM", Kind::Lstm)])?;
        let defaults = kind.default_activations();
        let directions = reader.required::<usize>("directions")?;
        let all = CellActivation::read_all(reader, defaults.repeat(directions))?;
        let wanted = defaults.len() * directions;
        // ONNX's own default for an RNN lists two activations, whatever the direction.
        let fits = all.len() == wanted || (kind == Kind::Rnn && all.len() == 2);
        ensure!(fits, InvalidModel, "it names {} activations, and needs {wanted}", all.len());
        let clip = reader.get::<f32>("clip")?;
        ensure!(clip.is_none_or(|clip| clip > 0.0), InvalidModel, "the attribute \"clip\" must be positive");
        Ok(Cell {
            kind,
            linear_before_reset: kind == Kind::Gru && reader.get_or("linear_before_reset", false)?,
            input_forget: kind == Kind::Lstm && reader.get_or("input_forget", false)?,
            functions: all[reader.required::<usize>("direction")? * defaults.len()..][..defaults.len()].to_vec(),
            clip,
        })
    }

    /// Clips a gate, and applies the activation with index `function`.
    fn activate<T: Real>(&self, isa: Isa, function: usize, gate: &mut [T]) {
        if let Some(clip) = self.clip {
            T::apply(isa, CellActivation::Kernel(Activation::Clamp(-clip, clip)), gate);
        }
        T::apply(isa, self.functions[function], gate);
    }

    /// Adds the projected input to `gates`, which holds the projected state, and applies the first activation.
    pub fn activate_gates<T: Real>(&self, isa: Isa, gates: &mut [T], input: &[T]) {
        add(gates, input);
        self.activate(isa, 0, gates);
    }

    /// Finishes a GRU step. `gates` are already activated, and `candidate` holds the candidate's projected state and
    /// bias.
    pub fn gru<T: Real>(&self, isa: Isa, gates: &[T], candidate: &mut [T], input: &[T], state: &mut [T]) {
        let ((update_gate, reset), input) = (gates.split_at(state.len()), &input[gates.len()..]);
        if self.linear_before_reset {
            update(candidate, reset, input, |product, reset, input| product.times(reset).plus(input));
        } else {
            add(candidate, input);
        }
        self.activate(isa, 1, candidate);
        update(state, update_gate, candidate, |old, update_gate, new| {
            T::ONE.minus(update_gate).times(new).plus(update_gate.times(old))
        });
    }

    /// Runs an LSTM step. `gates` holds the projected state, and `input` the projected input.
    pub fn lstm<T: Real>(
        &self,
        isa: Isa,
        (gates, input): (&mut [T], &[T]),
        peepholes: Option<&[T]>,
        cell_state: &mut [T],
        state: &mut [T],
    ) {
        use Activation::{Sigmoid, Tanh};
        let has_default_activations = matches!(
            self.functions[..],
            [CellActivation::Kernel(Sigmoid), CellActivation::Kernel(Tanh), CellActivation::Kernel(Tanh)]
        );
        if has_default_activations
            && T::DTYPE == DType::F32
            && !self.input_forget
            && self.clip.is_none()
            && peepholes.is_none()
        {
            return lstm_step(
                isa,
                [cast_slice(gates), cast_slice(input)],
                cast_slice_mut(cell_state),
                cast_slice_mut(state),
            );
        }
        add(gates, input);
        let size = state.len();
        let mut gates = gates.chunks_exact_mut(size);
        let [input, output, forget, candidate] = std::array::from_fn(|_| gates.next().expect("it has four gates"));
        let activate_gate = |peephole: usize, gate: &mut [T], cell_state: &[T]| {
            if let Some(peepholes) = peepholes {
                update(gate, &peepholes[peephole * size..], cell_state, |sum, weight, state| {
                    sum.plus(weight.times(state))
                });
            }
            self.activate(isa, 0, gate);
        };
        activate_gate(0, input, cell_state);
        if self.input_forget {
            forget.iter_mut().zip(&*input).for_each(|(forget, &input)| *forget = T::ONE.minus(input));
        } else {
            activate_gate(2, forget, cell_state);
        }
        self.activate(isa, 1, candidate);
        cell_state.iter_mut().zip(&*forget).for_each(|(cell_state, &forget)| *cell_state = cell_state.times(forget));
        update(cell_state, input, candidate, |cell_state, input, candidate| cell_state.plus(input.times(candidate)));
        activate_gate(1, output, cell_state);
        // The cell state is not a gate, so it is not clipped.
        candidate.copy_from_slice(cell_state);
        T::apply(isa, self.functions[2], candidate);
        update(state, output, candidate, |_, output, activated| output.times(activated));
    }
}
