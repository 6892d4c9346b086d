//! One direction of a recurrent layer, step by step.

use super::cells::{Cell, Kind, add, update};
use super::real::{self, Real};
use crate::ops::prelude::*;

/// The input's products with their biases, as `[steps, batch, gates × size]`.
const PROJECTED: usize = 0;
/// Of the state; a GRU has those for its candidate apart.
const WEIGHTS: usize = 1;
const FIRST_STATE: usize = 2;
const FIRST_MEMORY: usize = 3;
const PEEPHOLES: usize = 4;
const CANDIDATE_WEIGHTS: usize = 5;
const CANDIDATE_BIAS: usize = 6;
const LENGTHS: usize = 7;

/// Gives the state after each step, the last state, and an LSTM's last memory. Steps past the end
/// of a sequence give zeros, and so do the last state and memory of an empty one.
pub struct Recurrence {
    cell: Cell,
    size: usize,
    reverse: bool,
}

impl Recurrence {
    pub fn read(reader: &AttributeReader) -> Built {
        let (size, reverse) = (reader.positive("hidden_size", None)?, reader.required("reverse")?);
        built(Recurrence { cell: Cell::read(reader)?, size, reverse })
    }

    /// The rows of [`WEIGHTS`].
    fn width(&self) -> usize {
        self.size * (self.cell.kind.gates() - usize::from(self.cell.kind == Kind::Gru))
    }

    /// Weights as [`Real::multiply`] takes them.
    fn weights<'a, T: Real>(&self, cx: &Context<'a>, input: usize, spare: &'a mut Option<Buffer>) -> Result<&'a [T]> {
        match cx.inputs().layout(input) {
            Some((DType::F32, _)) => Ok(bytemuck::cast_slice(cx.packed(self, input, spare)?.bytes())),
            _ => Ok(cx.optional_values(input)?.unwrap_or_default()),
        }
    }

    fn run_as<T: Real>(&self, cx: &mut Context) -> Result<()> {
        let (Recurrence { cell, size, reverse }, width, resources) = (self, self.width(), cx.resources);
        let (&[steps, batch, all_gates], size, isa) = (cx.dims(PROJECTED), *size, cx.isa()) else {
            unreachable!("the rule checks the rank")
        };
        let lengths = cx.optional(LENGTHS).map(TensorRef::ints).transpose()?;
        if let Some(length) = lengths.iter().flatten().find(|&&length| !(0..=steps as i64).contains(&length)) {
            bail!(InvalidValue, "a sequence cannot have a length of {length}, as there are {steps} steps");
        }
        let length = |sequence: usize| lengths.as_ref().map_or(steps, |lengths| lengths[sequence] as usize);

        let (projected, peepholes) = (cx.values::<T>(PROJECTED)?, cx.optional_values::<T>(PEEPHOLES)?);
        let candidate_bias = cx.optional_values::<T>(CANDIDATE_BIAS)?.unwrap_or_default();
        let (history, len) = (cx.results::<T>(0)?, batch * size);
        let (all, gates) = cx.scratch::<T>(len.saturating_mul(4 + width / size))?.split_at_mut(4 * len);
        let mut parts = all.chunks_exact_mut(len);
        let [state, memory, reset_state, candidates] = std::array::from_fn(|_| parts.next().expect("there are four"));
        for (part, input) in [(&mut *state, FIRST_STATE), (&mut *memory, FIRST_MEMORY)] {
            match cx.optional_values(input)? {
                Some(first) => part.copy_from_slice(first),
                None => part.fill(T::ZERO),
            }
        }
        let lasts = [cx.optional_results::<T>(1)?, cx.optional_results::<T>(2)?];
        let [spare, candidate_spare] = &mut [None, None];
        let weights = self.weights::<T>(cx, WEIGHTS, spare)?;
        let candidate_weights = self.weights::<T>(cx, CANDIDATE_WEIGHTS, candidate_spare)?;

        for step in (0..steps).map(|count| if *reverse { steps - 1 - count } else { count }) {
            resources.check_cancellation()?;
            let input = |sequence: usize| &projected[(step * batch + sequence) * all_gates..][..all_gates];
            let own = |sequence: usize| sequence * size..(sequence + 1) * size;
            // Batches are mostly sorted by length, so the sequences that have ended are the last.
            let live = (0..batch).rfind(|&sequence| step < length(sequence)).map_or(0, |last| last + 1);
            if live == 0 {
                history[step * len..][..len].fill(T::ZERO);
                continue;
            }
            T::multiply(resources, step, &state[..live * size], size, weights, &mut gates[..live * width]);
            if cell.kind == Kind::Gru {
                for (at, gates) in gates.chunks_mut(width).enumerate().take(live) {
                    cell.open(isa, gates, input(at));
                    update(&mut reset_state[own(at)], &state[own(at)], &gates[size..], |_, old, reset| {
                        old.times(reset)
                    });
                }
                let factors = if cell.resets_product { &*state } else { &*reset_state };
                let candidates = &mut candidates[..live * size];
                T::multiply(resources, step, &factors[..live * size], size, candidate_weights, candidates);
            }
            let results = history[step * len..][..len].chunks_mut(size);
            for (at, (gates, result)) in gates.chunks_mut(width).zip(results).enumerate() {
                if step >= length(at) {
                    result.fill(T::ZERO);
                    continue;
                }
                let state = &mut state[own(at)];
                match cell.kind {
                    Kind::Rnn => {
                        cell.open(isa, gates, input(at));
                        state.copy_from_slice(gates);
                    }
                    Kind::Gru => {
                        add(&mut candidates[own(at)], candidate_bias);
                        cell.gru(isa, gates, &mut candidates[own(at)], input(at), state);
                    }
                    Kind::Lstm => cell.lstm(isa, (gates, input(at)), peepholes, &mut memory[own(at)], state),
                }
                result.copy_from_slice(state);
            }
        }
        for (last, reached) in lasts.into_iter().flatten().zip([state, memory]) {
            last.copy_from_slice(reached);
            last.chunks_mut(size).enumerate().filter(|&(at, _)| length(at) == 0).for_each(|(_, row)| row.fill(T::ZERO));
        }
        Ok(())
    }
}

impl Operator for Recurrence {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let ([steps, batch, gates], size) = (inputs.ranked(PROJECTED)?, Dim::from(self.size));
        let state: Dims = smallvec![batch.clone(), size.clone()];
        let fits = !gates.differs(&size * self.cell.kind.gates());
        ensure!(fits, ShapeMismatch, "the input weights have {gates} rows, which does not fit a hidden size of {size}");
        inputs.expect_type(LENGTHS, Types::INTEGERS)?;
        for (input, name, dims) in [
            (WEIGHTS, "recurrence weights", &[self.width().into(), size.clone()][..]),
            (CANDIDATE_WEIGHTS, "recurrence weights", &[size.clone(), size.clone()]),
            (CANDIDATE_BIAS, "biases", &state[1..]),
            (FIRST_STATE, "initial states", &state),
            (FIRST_MEMORY, "initial cell states", &state),
            (PEEPHOLES, "peepholes", &[&size * 3]),
            (LENGTHS, "sequence lengths", &state[..1]),
        ] {
            let fits = inputs.expect_dims(input, dims).is_ok();
            ensure!(fits, ShapeMismatch, "the {name} do not fit a batch of {batch} and a hidden size of {size}");
        }
        Ok(smallvec![Some(smallvec![steps, batch, size]), Some(state)])
    }

    fn pack(&self, input: usize, weights: TensorRef, resources: Resources) -> Result<Option<Buffer>> {
        if matches!(input, WEIGHTS | CANDIDATE_WEIGHTS) { real::pack(weights, resources) } else { Ok(None) }
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        with_type!(cx.dtype(PROJECTED), T in floats => self.run_as::<T>(cx))
    }
}
