//! The time loop for one direction of a recurrent layer.

use cameo_kernels::quantize::rows::RowFormat;

use super::cells::{Cell, Kind, add, update};
use super::real::{self, Real};
use crate::ops::prelude::*;

/// The projected inputs with their biases, as `[steps, batch, gates × size]`.
const PROJECTED: usize = 0;
/// The recurrence weights. A GRU's weights for the candidate are a separate input.
const WEIGHTS: usize = 1;
const INITIAL_STATE: usize = 2;
const INITIAL_CELL_STATE: usize = 3;
const PEEPHOLES: usize = 4;
const CANDIDATE_WEIGHTS: usize = 5;
const CANDIDATE_BIAS: usize = 6;
const LENGTHS: usize = 7;

/// Outputs the hidden state after each step, the final hidden state, and an LSTM's final cell state. Steps past the end
/// of a sequence give zeros, as do the final states of an empty sequence.
#[derive(Clone, PartialEq)]
pub struct Recurrence {
    cell: Cell,
    pub size: usize,
    reverse: bool,
    /// As [`Linear::allows_int8`](crate::ops::Linear::allows_int8).
    pub allows_int8: bool,
    /// How the hidden state is quantized, if the float32 weights are rounded to int8.
    rounded: Option<RowFormat>,
}

impl Recurrence {
    pub fn read(reader: &AttributeReader) -> Built {
        let (size, reverse) = (reader.positive("hidden_size", None)?, reader.required("reverse")?);
        built(Recurrence {
            cell: Cell::read(reader)?,
            size,
            reverse,
            allows_int8: reader.required("allows_int8")?,
            rounded: None,
        })
    }

    pub fn with_rounded_weights(&self, format: RowFormat) -> Self {
        Recurrence { rounded: Some(format), ..self.clone() }
    }

    /// The number of rows in [`WEIGHTS`].
    fn width(&self) -> usize {
        self.size * (self.cell.kind.gates() - usize::from(self.cell.kind == Kind::Gru))
    }

    /// An input of weights, in the form that [`Real::matmul`] takes.
    fn weights<'a, T: Real>(&self, cx: &Context<'a>, input: usize, spare: &'a mut Option<Buffer>) -> Result<&'a [T]> {
        match cx.inputs().layout(input) {
            Some((DType::F32, _)) => Ok(bytemuck::cast_slice(cx.packed(self, input, spare)?.bytes())),
            _ => Ok(cx.optional_values(input)?.unwrap_or_default()),
        }
    }

    fn run_as<T: Real>(&self, cx: &mut Context) -> Result<()> {
        let Recurrence { ref cell, size, reverse, .. } = *self;
        let width = self.width();
        let (resources, isa) = (cx.resources, cx.isa());
        let [steps, batch, all_gates] = *cx.dims(PROJECTED) else { unreachable!("shape inference checked the rank") };
        let lengths = cx.optional(LENGTHS).map(TensorRef::ints).transpose()?;
        if let Some(length) = lengths.iter().flatten().find(|&&length| !(0..=steps as i64).contains(&length)) {
            bail!(InvalidValue, "a sequence cannot have a length of {length}, as there are {steps} steps");
        }
        let length = |sequence: usize| lengths.as_ref().map_or(steps, |lengths| lengths[sequence] as usize);

        let (projected, peepholes) = (cx.values::<T>(PROJECTED)?, cx.optional_values::<T>(PEEPHOLES)?);
        let candidate_bias = cx.optional_values::<T>(CANDIDATE_BIAS)?.unwrap_or_default();
        let history = cx.output_values::<T>(0)?;
        let len = batch * size;
        let (all, gates) = cx.scratch::<T>(len.saturating_mul(4 + width / size))?.split_at_mut(4 * len);
        let mut parts = all.chunks_exact_mut(len);
        let [state, cell_state, reset_state, candidates] =
            std::array::from_fn(|_| parts.next().expect("there are four"));
        for (part, input) in [(&mut *state, INITIAL_STATE), (&mut *cell_state, INITIAL_CELL_STATE)] {
            match cx.optional_values(input)? {
                Some(first) => part.copy_from_slice(first),
                None => part.fill(T::ZERO),
            }
        }
        let final_outputs = [cx.optional_output_values::<T>(1)?, cx.optional_output_values::<T>(2)?];
        let [spare, candidate_spare] = &mut [None, None];
        let weights = self.weights::<T>(cx, WEIGHTS, spare)?;
        let candidate_weights = self.weights::<T>(cx, CANDIDATE_WEIGHTS, candidate_spare)?;

        let mut quantized =
            self.rounded.map(|format| Buffer::blank(batch * format.row_bytes(), cx.budget())).transpose()?;
        let mut matmul = |step: usize, rows: &[T], weights: &[T], results: &mut [T]| match self
            .rounded
            .zip(quantized.as_mut())
        {
            Some((format, room)) => real::rounded_matmul(resources, (format, room.bytes_mut()), rows, weights, results),
            None => T::matmul(resources, step, rows, size, weights, results),
        };

        for step in (0..steps).map(|count| if reverse { steps - 1 - count } else { count }) {
            resources.check_cancellation()?;
            let input = |sequence: usize| &projected[(step * batch + sequence) * all_gates..][..all_gates];
            let state_range = |sequence: usize| sequence * size..(sequence + 1) * size;
            // Batches are usually sorted by length, so the sequences that have ended come last and can be skipped.
            let active = (0..batch).rfind(|&sequence| step < length(sequence)).map_or(0, |last| last + 1);
            if active == 0 {
                history[step * len..][..len].fill(T::ZERO);
                continue;
            }
            matmul(step, &state[..active * size], weights, &mut gates[..active * width]);
            if cell.kind == Kind::Gru {
                for (sequence, gates) in gates.chunks_mut(width).enumerate().take(active) {
                    cell.activate_gates(isa, gates, input(sequence));
                    update(
                        &mut reset_state[state_range(sequence)],
                        &state[state_range(sequence)],
                        &gates[size..],
                        |_, old, reset| old.times(reset),
                    );
                }
                let candidate_input = if cell.linear_before_reset { &*state } else { &*reset_state };
                let candidates = &mut candidates[..active * size];
                matmul(step, &candidate_input[..active * size], candidate_weights, candidates);
            }
            let results = history[step * len..][..len].chunks_mut(size);
            for (sequence, (gates, result)) in gates.chunks_mut(width).zip(results).enumerate() {
                if step >= length(sequence) {
                    result.fill(T::ZERO);
                    continue;
                }
                let state = &mut state[state_range(sequence)];
                match cell.kind {
                    Kind::Rnn => {
                        cell.activate_gates(isa, gates, input(sequence));
                        state.copy_from_slice(gates);
                    }
                    Kind::Gru => {
                        add(&mut candidates[state_range(sequence)], candidate_bias);
                        cell.gru(isa, gates, &mut candidates[state_range(sequence)], input(sequence), state);
                    }
                    Kind::Lstm => {
                        let cell_state = &mut cell_state[state_range(sequence)];
                        cell.lstm(isa, (gates, input(sequence)), peepholes, cell_state, state);
                    }
                }
                result.copy_from_slice(state);
            }
        }
        for (last, final_state) in final_outputs.into_iter().flatten().zip([state, cell_state]) {
            last.copy_from_slice(final_state);
            last.chunks_mut(size)
                .enumerate()
                .filter(|&(sequence, _)| length(sequence) == 0)
                .for_each(|(_, row)| row.fill(T::ZERO));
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
        inputs.check_type(LENGTHS, Types::INTEGERS)?;
        for (input, name, dims) in [
            (WEIGHTS, "recurrence weights", &[self.width().into(), size.clone()][..]),
            (CANDIDATE_WEIGHTS, "recurrence weights", &[size.clone(), size.clone()]),
            (CANDIDATE_BIAS, "biases", &state[1..]),
            (INITIAL_STATE, "initial states", &state),
            (INITIAL_CELL_STATE, "initial cell states", &state),
            (PEEPHOLES, "peepholes", &[&size * 3]),
            (LENGTHS, "sequence lengths", &state[..1]),
        ] {
            let fits = inputs.expect_dims(input, dims).is_ok();
            ensure!(fits, ShapeMismatch, "the {name} do not fit a batch of {batch} and a hidden size of {size}");
        }
        Ok(smallvec![Some(smallvec![steps, batch, size]), Some(state)])
    }

    fn pack(&self, input: usize, weights: TensorRef, resources: Resources) -> Result<Option<Buffer>> {
        if matches!(input, WEIGHTS | CANDIDATE_WEIGHTS) {
            real::pack(weights, self.rounded, resources)
        } else {
            Ok(None)
        }
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        with_type!(cx.dtype(PROJECTED), T in floats => self.run_as::<T>(cx))
    }
}
