//! The step of the usual LSTM.

use crate::elementwise::math::{sigmoid_flushed, tanh};
use crate::simd::Simd;
use crate::simd::lanes;
use crate::simd::{Isa, dispatch};

/// Updates `memory` and `state`. The gates are the sums of the two `products`, each of which has
/// those for the input, the output, forgetting and the candidate, in that order.
pub fn lstm_step(isa: Isa, products: [&[f32]; 2], memory: &mut [f32], state: &mut [f32]) {
    let size = state.len();
    assert!(memory.len() == size && products.iter().all(|gates| gates.len() == 4 * size));
    dispatch!(isa, |s| {
        // In two short passes the processor overlaps the vectors; in one, each would wait for its own first half.
        for at in (0..size).step_by(lanes(s)) {
            let (input, forget, candidate) =
                (gate(s, products, 0, at), gate(s, products, 2, at), gate(s, products, 3, at));
            let kept = s.mul(s.read(&memory[at..]), sigmoid_flushed(s, forget));
            s.write(&mut memory[at..], s.mul_add(sigmoid_flushed(s, input), tanh(s, candidate), kept));
        }
        for at in (0..size).step_by(lanes(s)) {
            let output = sigmoid_flushed(s, gate(s, products, 1, at));
            s.write(&mut state[at..], s.mul(output, tanh(s, s.read(&memory[at..]))));
        }
    })
}

#[inline(always)]
fn gate<S: Simd>(s: S, products: [&[f32]; 2], number: usize, at: usize) -> S::F32 {
    let size = products[0].len() / 4;
    let part = number * size + at..(number + 1) * size;
    s.add(s.read(&products[0][part.clone()]), s.read(&products[1][part]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::elementwise::activation::Activation;
    use crate::testing::{assert_close, noise, on_every_isa};

    #[test]
    fn a_step_matches_the_equations() {
        for (isa, size) in on_every_isa(1..44) {
            let (first, second, mut memory, mut state) =
                (noise(4 * size, 1), noise(4 * size, 2), noise(size, 3), vec![7.0; size]);
            let sum = |gate: usize, at: usize| f64::from(first[gate * size + at]) + f64::from(second[gate * size + at]);
            let open = |gate: usize, at: usize| Activation::Sigmoid.exact(sum(gate, at));
            let updated: Vec<f64> =
                (0..size).map(|at| open(2, at) * f64::from(memory[at]) + open(0, at) * sum(3, at).tanh()).collect();
            lstm_step(isa, [&first, &second], &mut memory, &mut state);
            assert_close(&memory, &updated, 1e-6, isa);
            assert_close(&state, &(0..size).map(|at| open(1, at) * updated[at].tanh()).collect::<Vec<_>>(), 1e-6, isa);
        }
    }
}
