//! One step of each kind of cell, for one sequence.

use bytemuck::{cast_slice, cast_slice_mut};
use cameo_kernels::Isa;
use cameo_kernels::elementwise::activation::Activation;
use cameo_kernels::recurrent::lstm_step;

use super::functions::Function;
use super::real::Real;
use crate::ops::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Rnn,
    Gru,
    Lstm,
}

impl Kind {
    /// How many times the size of the state the weights have rows.
    pub fn gates(self) -> usize {
        match self {
            Kind::Rnn => 1,
            Kind::Gru => 3,
            Kind::Lstm => 4,
        }
    }

    fn default_functions(self) -> &'static [&'static str] {
        match self {
            Kind::Rnn => &["Tanh"],
            Kind::Gru => &["Sigmoid", "Tanh"],
            Kind::Lstm => &["Sigmoid", "Tanh", "Tanh"],
        }
    }
}

pub struct Cell {
    pub kind: Kind,
    /// Of a GRU: whether the reset gate scales the candidate's product, rather than the state in it.
    pub resets_product: bool,
    /// Of an LSTM: whether it forgets as much as it takes in.
    coupled: bool,
    /// f, g and h of the standard's equations.
    functions: Vec<Function>,
    clip: Option<f32>,
}

/// Sets each of `targets` to a function of itself and of the elements of `a` and `b` at its place.
pub fn update<T: Copy>(targets: &mut [T], a: &[T], b: &[T], function: impl Fn(T, T, T) -> T) {
    targets.iter_mut().zip(a).zip(b).for_each(|((target, &a), &b)| *target = function(*target, a, b));
}

pub fn add<T: Number>(sums: &mut [T], terms: &[T]) {
    sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum = sum.plus(term));
}

impl Cell {
    pub fn read(reader: &AttributeReader) -> Result<Self> {
        let kind = reader.choice("kind", &[("RNN", Kind::Rnn), ("GRU", Kind::Gru), ("LSTM", Kind::Lstm)])?;
        let (defaults, directions) = (kind.default_functions(), reader.required::<usize>("directions")?);
        let (all, wanted) = (Function::read_all(reader, defaults.repeat(directions))?, defaults.len() * directions);
        // The standard's own default for an RNN has two, whatever the direction.
        let fits = all.len() == wanted || (kind == Kind::Rnn && all.len() == 2);
        ensure!(fits, InvalidModel, "it names {} activations, and needs {wanted}", all.len());
        let clip = reader.get::<f32>("clip")?;
        ensure!(clip.is_none_or(|clip| clip > 0.0), InvalidModel, "the attribute \"clip\" must be positive");
        Ok(Cell {
            kind,
            resets_product: kind == Kind::Gru && reader.get_or("linear_before_reset", false)?,
            coupled: kind == Kind::Lstm && reader.get_or("input_forget", false)?,
            functions: all[reader.required::<usize>("direction")? * defaults.len()..][..defaults.len()].to_vec(),
            clip,
        })
    }

    /// Clips a gate, and applies the cell's function of that number.
    fn activate<T: Real>(&self, isa: Isa, function: usize, gate: &mut [T]) {
        if let Some(clip) = self.clip {
            T::apply(isa, Function::Kernel(Activation::Clamp(-clip, clip)), gate);
        }
        T::apply(isa, self.functions[function], gate);
    }

    /// The sum of the products of the state, in `gates`, and of the input, through the first function.
    pub fn open<T: Real>(&self, isa: Isa, gates: &mut [T], input: &[T]) {
        add(gates, input);
        self.activate(isa, 0, gates);
    }

    /// Ends a GRU's step. Its gates are open, and `candidate` is the product for that, with its bias.
    pub fn gru<T: Real>(&self, isa: Isa, gates: &[T], candidate: &mut [T], input: &[T], state: &mut [T]) {
        let ((kept, reset), input) = (gates.split_at(state.len()), &input[gates.len()..]);
        if self.resets_product {
            update(candidate, reset, input, |product, reset, input| product.times(reset).plus(input));
        } else {
            add(candidate, input);
        }
        self.activate(isa, 1, candidate);
        update(state, kept, candidate, |old, kept, new| T::ONE.minus(kept).times(new).plus(kept.times(old)));
    }

    /// An LSTM's step, from the products of the state, in `gates`, and of the input.
    pub fn lstm<T: Real>(
        &self,
        isa: Isa,
        (gates, input): (&mut [T], &[T]),
        peepholes: Option<&[T]>,
        memory: &mut [T],
        state: &mut [T],
    ) {
        use Activation::{Sigmoid, Tanh};
        let is_usual =
            matches!(self.functions[..], [Function::Kernel(Sigmoid), Function::Kernel(Tanh), Function::Kernel(Tanh)]);
        if is_usual && T::DTYPE == DType::F32 && !self.coupled && self.clip.is_none() && peepholes.is_none() {
            return lstm_step(
                isa,
                [cast_slice(gates), cast_slice(input)],
                cast_slice_mut(memory),
                cast_slice_mut(state),
            );
        }
        add(gates, input);
        let size = state.len();
        let mut gates = gates.chunks_exact_mut(size);
        let [input, output, forget, candidate] = std::array::from_fn(|_| gates.next().expect("it has four gates"));
        let open = |number: usize, gate: &mut [T], memory: &[T]| {
            if let Some(peepholes) = peepholes {
                update(gate, &peepholes[number * size..], memory, |sum, weight, seen| sum.plus(weight.times(seen)));
            }
            self.activate(isa, 0, gate);
        };
        open(0, input, memory);
        if self.coupled {
            forget.iter_mut().zip(&*input).for_each(|(forget, &input)| *forget = T::ONE.minus(input));
        } else {
            open(2, forget, memory);
        }
        self.activate(isa, 1, candidate);
        memory.iter_mut().zip(&*forget).for_each(|(memory, &forget)| *memory = memory.times(forget));
        update(memory, input, candidate, |memory, input, candidate| memory.plus(input.times(candidate)));
        open(1, output, memory);
        // The memory is not a gate, so it is not clipped.
        candidate.copy_from_slice(memory);
        T::apply(isa, self.functions[2], candidate);
        update(state, output, candidate, |_, output, shown| output.times(shown));
    }
}
