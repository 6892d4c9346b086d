use super::*;
use crate::simd::{Isa, Simd, dispatch};
use crate::testing::{assert_close, noise};
use crate::threads::ParallelContext;
use crate::threads::ThreadPool;

fn at<T: Copy>(tensor: &Strided<T>, place: [usize; 4]) -> T {
    tensor.values[place.iter().zip(tensor.strides).map(|(at, stride)| at * stride).sum::<usize>()]
}

fn plain_row(a: &Attention, [batch, head, query]: [usize; 3]) -> Vec<f64> {
    let (group, softcap) = (head / (a.query_dims[1] / a.value_dims[1]), f64::from(a.softcap));
    let score = |key: usize| {
        let term = |k| f64::from(at(&a.queries, [batch, head, query, k]) * at(&a.keys, [batch, group, key, k]));
        let scaled = (0..a.query_dims[3]).map(term).sum::<f64>() * f64::from(a.scale);
        let capped = if softcap == 0.0 { scaled } else { softcap * (scaled / softcap).tanh() };
        let [term, replaced] = [a.mask, a.replaced]
            .map(|terms| terms.map_or(0.0, |terms| f64::from(at(&terms, [batch, head, query, key]))));
        if replaced == 0.0 { capped + term } else { term }
    };
    let scores: Vec<_> = a.visible(batch, query).map(|key| (key, score(key))).collect();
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
        |k| weights.iter().map(|&(key, weight)| weight * f64::from(at(&a.values, [batch, group, key, k]))).sum();
    (0..a.value_dims[3]).map(column).map(|sum: f64| sum / total).collect()
}

fn check(a: &Attention, case: &str) {
    let ([batch, heads, queries, _], pool) = (a.query_dims, ThreadPool::new(3).unwrap());
    let place = |row: usize| match a.output_bshd {
        true => [row / heads / queries, row % heads, row / heads % queries],
        false => [row / heads / queries, row / queries % heads, row % queries],
    };
    let expected: Vec<_> = (0..batch * heads * queries).flat_map(|row| plain_row(a, place(row))).collect();
    let rounding = Isa::available().into_iter().filter(|isa| isa.has_bf16()).map(|isa| (isa, true));
    for (isa, bf16) in Isa::available().into_iter().map(|isa| (isa, false)).chain(rounding) {
        let a = Attention { bf16, ..*a };
        let [alone, shared] = [ParallelContext::default(), ParallelContext::new(&pool)].map(|parallel| {
            let mut output = vec![7.0; expected.len()];
            a.run(isa, parallel, &mut vec![f32::NAN; a.scratch_len() * parallel.threads()], &mut output);
            output
        });
        // Each of four factors is off by up to 2⁻⁹.
        let tolerance = if a.rounds() { 2e-2 } else { 1e-5 };
        assert_close(&alone, &expected, tolerance, (isa, bf16, case, a.query_dims, a.value_dims));
        assert!(alone.iter().zip(shared).all(|(a, b)| a.to_bits() == b.to_bits()));
    }
}

#[test]
fn attention_matches_a_plain_loop() {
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
    for (seed, (queries, keys, width, value_width)) in (0..).zip(sizes.into_iter().chain(tails)) {
        let (bshd, query_dims, value_dims) =
            (seed % 2 == 1, [2, 2, queries, width], [2, 1 + seed as usize % 2, keys, value_width]);
        let dims = [query_dims, [2, value_dims[1], keys, width], value_dims];
        let numbers = [0, 1, 2].map(|input| noise(dims[input].iter().product(), 3 * seed + input as u64));
        let [q, k, v] = [0, 1, 2].map(|input| {
            let [_, heads, rows, width] = dims[input];
            let [head, row] = if bshd { [width, heads * width] } else { [rows * width, width] };
            Strided { values: &numbers[input][..], strides: [heads * rows * width, head, row, 1] }
        });
        let bare = Attention {
            query_dims,
            value_dims,
            queries: q,
            keys: k,
            values: v,
            mask: None,
            replaced: None,
            bounds: [None; 2],
            sinks: None,
            scale: 1.5,
            softcap: 0.0,
            undefined: [Undefined::Nan, Undefined::ZeroIfMasked, Undefined::ZeroWeights][seed as usize % 3],
            output_bshd: bshd,
            bf16: false,
        };
        check(&bare, "bare");
        let terms = noise(2 * queries * keys, 9);
        for strides in [[0, queries * keys, keys, 1], [keys, 0, 0, 1], [0, 0, 1, 0]] {
            check(&Attention { mask: Some(Strided { values: &terms, strides }), softcap: 2.0, ..bare }, "noisy mask");
        }
        for hidden in [f32::MIN, f32::NEG_INFINITY] {
            // The first query sees nothing, and the last ones not the first keys.
            let sees = |query: usize, key: usize| (query.saturating_sub(30)..query).contains(&key);
            let terms: Vec<_> =
                (0..queries * keys).map(|at| if sees(at / keys, at % keys) { 0.0 } else { hidden }).collect();
            let mask = Some(Strided { values: &terms[..], strides: [0, 0, keys, 1] });
            check(&Attention { mask, ..bare }, "band");
            let mut spoiled = noise(numbers[1].len(), 1);
            *spoiled.last_mut().unwrap() = f32::NAN;
            let keys = Strided { values: &spoiled, ..k };
            check(&Attention { mask, replaced: mask, keys, ..bare }, "a band that replaces a NaN");
        }
        let places: Vec<_> = (-3..300).collect();
        let bounds = [0, 70].map(|prefetcher| Some(Strided { values: &places[prefetcher..], strides: [5, 0, 1, 0] }));
        check(&Attention { bounds, ..bare }, "window");
        check(&Attention { bounds: [None, bounds[0]], sinks: Some(&[0.5, -2.0]), ..bare }, "causal, with sinks");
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
            |[x]| crate::elementwise::math::decay(s, x)
        ));
        assert_close(&weights, &expected, 3e-7, isa);
    }
}
