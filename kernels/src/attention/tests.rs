//! Tests of the attention kernels against a scalar reference.

use super::*;
use crate::simd::{Isa, Simd, dispatch};
use crate::testing::{assert_close, random_floats};
use crate::threads::ParallelContext;
use crate::threads::ThreadPool;

fn element<T: Copy>(tensor: &Strided<T>, indices: [usize; 4]) -> T {
    tensor.values[indices.iter().zip(tensor.strides).map(|(index, stride)| index * stride).sum::<usize>()]
}

fn reference_row(a: &Attention, [batch, head, query]: [usize; 3]) -> Vec<f64> {
    let (group, softcap) = (head / (a.query_dims[1] / a.value_dims[1]), f64::from(a.softcap));
    let score = |key: usize| {
        let term =
            |k| f64::from(element(&a.queries, [batch, head, query, k]) * element(&a.keys, [batch, group, key, k]));
        let scaled = (0..a.query_dims[3]).map(term).sum::<f64>() * f64::from(a.scale);
        let capped = if softcap == 0.0 { scaled } else { softcap * (scaled / softcap).tanh() };
        let [term, replaced] = [a.mask, a.replaced]
            .map(|terms| terms.map_or(0.0, |terms| f64::from(element(&terms, [batch, head, query, key]))));
        if replaced == 0.0 { capped + term } else { term }
    };
    let scores: Vec<_> = a.visible_keys(batch, query).map(|key| (key, score(key))).collect();
    let sink = a.sinks.map_or(f64::NEG_INFINITY, |sinks| sinks[head].into());
    let largest = scores.iter().fold(sink, |largest, (_, score)| largest.max(*score));
    if largest == f64::NEG_INFINITY && a.undefined != Undefined::ZeroWeights {
        return vec![if a.undefined == Undefined::Nan { f64::NAN } else { 0.0 }; a.value_dims[3]];
    }
    let mut weights: Vec<_> = scores.iter().map(|&(key, score)| (key, (score - largest).exp())).collect();
    let mut total = weights.iter().map(|(_, weight)| weight).sum::<f64>() + (sink - largest).exp();
    if total.is_nan() && a.undefined == Undefined::ZeroWeights {
        weights.iter_mut().for_each(|(_, weight)| *weight = 0.0);
        total = 1.0;
    }
    let column =
        |k| weights.iter().map(|&(key, weight)| weight * f64::from(element(&a.values, [batch, group, key, k]))).sum();
    (0..a.value_dims[3]).map(column).map(|sum: f64| sum / total).collect()
}

fn check(a: &Attention, case: &str) {
    let ([batch, heads, queries, _], pool) = (a.query_dims, ThreadPool::new(3).unwrap());
    let indices = |row: usize| match a.output_bshd {
        true => [row / heads / queries, row % heads, row / heads % queries],
        false => [row / heads / queries, row / queries % heads, row % queries],
    };
    let expected: Vec<_> = (0..batch * heads * queries).flat_map(|row| reference_row(a, indices(row))).collect();
    let rounding = Isa::available().into_iter().filter(|isa| isa.has_bf16()).map(|isa| (isa, true));
    for (isa, bf16) in Isa::available().into_iter().map(|isa| (isa, false)).chain(rounding) {
        let a = Attention { bf16, ..*a };
        let [serial, threaded] = [ParallelContext::default(), ParallelContext::new(&pool)].map(|parallel| {
            let mut output = vec![7.0; expected.len()];
            a.run(isa, parallel, &mut vec![f32::NAN; a.scratch_len() * parallel.threads()], &mut output);
            output
        });
        // Each of the four GEMM operands has a rounding error of up to 2⁻⁹.
        let tolerance = if a.uses_bf16() { 2e-2 } else { 1e-5 };
        assert_close(&serial, &expected, tolerance, (isa, bf16, case, a.query_dims, a.value_dims));
        assert!(serial.iter().zip(threaded).all(|(a, b)| a.to_bits() == b.to_bits()));
    }
}

#[test]
fn attention_matches_the_reference() {
    let sizes = [
        (1, 70, 64, 83),
        (3, 17, 5, 1),
        (5, 1, 1, 7),
        (23, 140, 19, 8),
        (40, 64, 16, 33),
        (133, 131, 8, 9),
        (70, 67, 35, 20),
    ];
    let tails = (1..=17).flat_map(|tail| [(1 + tail % 4, 18 - tail, tail, tail), (4 + tail, tail, 18 - tail, tail)]);
    for (seed, (queries, keys, head_size, value_head_size)) in (0..).zip(sizes.into_iter().chain(tails)) {
        let (bshd, query_dims, value_dims) =
            (seed % 2 == 1, [2, 2, queries, head_size], [2, 1 + seed as usize % 2, keys, value_head_size]);
        let dims = [query_dims, [2, value_dims[1], keys, head_size], value_dims];
        let data = [0, 1, 2].map(|input| random_floats(dims[input].iter().product(), 3 * seed + input as u64));
        let [q, k, v] = [0, 1, 2].map(|input| {
            let [_, heads, rows, head_size] = dims[input];
            let [head, row] = if bshd { [head_size, heads * head_size] } else { [rows * head_size, head_size] };
            Strided { values: &data[input][..], strides: [heads * rows * head_size, head, row, 1] }
        });
        let unmasked = Attention {
            query_dims,
            value_dims,
            queries: q,
            keys: k,
            values: v,
            mask: None,
            bias: None,
            replaced: None,
            bounds: [None; 2],
            sinks: None,
            scale: 1.5,
            softcap: 0.0,
            undefined: [Undefined::Nan, Undefined::ZeroIfMasked, Undefined::ZeroWeights][seed as usize % 3],
            output_bshd: bshd,
            bf16: false,
        };
        check(&unmasked, "bare");
        let terms = random_floats(2 * queries * keys, 9);
        for strides in [[0, queries * keys, keys, 1], [keys, 0, 0, 1], [0, 0, 1, 0]] {
            check(
                &Attention { mask: Some(Strided { values: &terms, strides }), softcap: 2.0, ..unmasked },
                "noisy mask",
            );
        }
        for mask_value in [f32::MIN, f32::NEG_INFINITY] {
            // The first query sees nothing, and the last ones not the first keys.
            let sees = |query: usize, key: usize| (query.saturating_sub(30)..query).contains(&key);
            let terms: Vec<_> =
                (0..queries * keys).map(|at| if sees(at / keys, at % keys) { 0.0 } else { mask_value }).collect();
            let mask = Some(Strided { values: &terms[..], strides: [0, 0, keys, 1] });
            check(&Attention { mask, ..unmasked }, "band");
            let mut with_nan = random_floats(data[1].len(), 1);
            *with_nan.last_mut().unwrap() = f32::NAN;
            let keys = Strided { values: &with_nan, ..k };
            check(&Attention { mask, bias: None, replaced: mask, keys, ..unmasked }, "a band that replaces a NaN");
        }
        let positions: Vec<_> = (-3..300).collect();
        let bounds = [0, 70].map(|start| Some(Strided { values: &positions[start..], strides: [5, 0, 1, 0] }));
        check(&Attention { bounds, ..unmasked }, "window");
        check(&Attention { bounds: [None, bounds[0]], sinks: Some(&[0.5, -2.0]), ..unmasked }, "causal, with sinks");
    }
}

#[test]
fn weights_are_close_to_the_exponential() {
    let scores: Vec<f32> = (0..20_000).map(|step| step as f32 / -199.0).chain([f32::NEG_INFINITY, f32::NAN]).collect();
    let expected: Vec<_> = scores.iter().map(|&score| f64::from(score).exp()).collect();
    for isa in Isa::available() {
        let mut weights = vec![0.0; scores.len()];
        dispatch!(isa, |s| s.map(
            [&scores],
            &mut weights,
            #[inline(always)]
            |[x]| crate::elementwise::math::exp_nonpositive(s, x)
        ));
        assert_close(&weights, &expected, 3e-7, isa);
    }
}
