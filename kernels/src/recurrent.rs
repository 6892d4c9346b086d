//! One time step of an LSTM with the default activations.

use crate::elementwise::math::{sigmoid_flushed, tanh};
use crate::simd::Simd;
use crate::simd::lanes;
use crate::simd::{Isa, dispatch};

/// Updates the `cell` and `hidden` states. The gate pre-activations are the sum of the two `projections`, each in
/// ONNX's order: input, output, forget and cell.
pub fn lstm_step(isa: Isa, projections: [&[f32]; 2], cell: &mut [f32], hidden: &mut [f32]) {
    let size = hidden.len();
    assert!(cell.len() == size && projections.iter().all(|gates| gates.len() == 4 * size));
    dispatch!(isa, |s| {
        // Two short loops let the processor overlap iterations. In a single loop, each would stall on its own first
        // half.
        for offset in (0..size).step_by(lanes(s)) {
            let (input, forget, candidate) =
                (gate(s, projections, 0, offset), gate(s, projections, 2, offset), gate(s, projections, 3, offset));
            let kept = s.mul(s.read(&cell[offset..]), sigmoid_flushed(s, forget));
            s.write(&mut cell[offset..], s.mul_add(sigmoid_flushed(s, input), tanh(s, candidate), kept));
        }
        for offset in (0..size).step_by(lanes(s)) {
            let output = sigmoid_flushed(s, gate(s, projections, 1, offset));
            s.write(&mut hidden[offset..], s.mul(output, tanh(s, s.read(&cell[offset..]))));
        }
    })
}

#[inline(always)]
fn gate<S: Simd>(s: S, projections: [&[f32]; 2], index: usize, offset: usize) -> S::F32 {
    let size = projections[0].len() / 4;
    let part = index * size + offset..(index + 1) * size;
    s.add(s.read(&projections[0][part.clone()]), s.read(&projections[1][part]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::elementwise::activation::Activation;
    use crate::testing::{assert_close, on_every_isa, random_floats};

    #[test]
    fn a_step_matches_the_equations() {
        for (isa, size) in on_every_isa(1..44) {
            let (first, second, mut cell, mut hidden) =
                (random_floats(4 * size, 1), random_floats(4 * size, 2), random_floats(size, 3), vec![7.0; size]);
            let sum = |gate: usize, offset: usize| {
                f64::from(first[gate * size + offset]) + f64::from(second[gate * size + offset])
            };
            let activated = |gate: usize, offset: usize| Activation::Sigmoid.reference(sum(gate, offset));
            let updated: Vec<f64> = (0..size)
                .map(|offset| {
                    activated(2, offset) * f64::from(cell[offset]) + activated(0, offset) * sum(3, offset).tanh()
                })
                .collect();
            lstm_step(isa, [&first, &second], &mut cell, &mut hidden);
            assert_close(&cell, &updated, 1e-6, isa);
            assert_close(
                &hidden,
                &(0..size).map(|offset| activated(1, offset) * updated[offset].tanh()).collect::<Vec<_>>(),
                1e-6,
                isa,
            );
        }
    }
}
