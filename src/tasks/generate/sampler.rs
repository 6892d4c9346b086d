//! Choosing a token from logits. The steps are in the order of `transformers`.

use std::collections::BTreeSet;

use cameo_kernels::Isa;
use cameo_kernels::reduce::normalization::unnormalized_softmax;

use crate::error::{Result, ensure};
use crate::ops::RandomGenerator;

#[derive(Clone, Debug)]
pub struct Sampling {
    /// 0 takes the most likely token.
    pub temperature: f32,
    /// 0 for all.
    pub top_k: usize,
    pub top_p: f32,
    pub min_p: f32,
    pub repetition_penalty: f32,
    pub logit_bias: Vec<(u32, f32)>,
    pub seed: Option<u64>,
}

impl Default for Sampling {
    fn default() -> Self {
        Sampling {
            temperature: 0.0,
            top_k: 0,
            top_p: 1.0,
            min_p: 0.0,
            repetition_penalty: 1.0,
            logit_bias: Vec::new(),
            seed: None,
        }
    }
}

pub struct Sampler {
    sampling: Sampling,
    random: Box<RandomGenerator>,
    /// The distinct tokens among the first `seen_len` of the sequence.
    seen: BTreeSet<u32>,
    seen_len: usize,
}

/// NaN is ignored.
fn largest(values: &[f32]) -> f32 {
    let (groups, rest) = values.as_chunks::<16>();
    let larger = |a: f32, b: f32| if b > a { b } else { a };
    let lanes = groups
        .iter()
        .fold([f32::NEG_INFINITY; 16], |lanes, group| std::array::from_fn(|at| larger(lanes[at], group[at])));
    lanes.iter().chain(rest).copied().fold(f32::NEG_INFINITY, larger)
}

/// The model's own, before any penalty or temperature.
pub fn log_probability(logits: &[f32], id: u32) -> f32 {
    let total = unnormalized_softmax(Isa::best(), &mut logits.to_vec(), &[0.0], f32::NEG_INFINITY);
    logits[id as usize] - largest(logits) - total.ln()
}

impl Sampler {
    pub fn new(sampling: Sampling) -> Self {
        let random = Box::new(RandomGenerator::new(sampling.seed.map(|seed| (seed ^ seed >> 32) as u32)));
        Sampler { sampling, random, seen: BTreeSet::new(), seen_len: 0 }
    }

    /// Chooses what follows `tokens`. It overwrites the logits.
    pub fn sample(&mut self, logits: &mut [f32], tokens: &[u32]) -> Result<u32> {
        let Sampling { temperature, repetition_penalty, .. } = self.sampling;
        ensure!(
            !logits.iter().fold(false, |any, logit| any | logit.is_nan()),
            InvalidValue,
            "the model gave a logit of NaN"
        );
        self.sampling.logit_bias.iter().for_each(|&(id, bias)| logits[id as usize] += bias);
        if repetition_penalty != 1.0 {
            self.seen.extend(&tokens[std::mem::replace(&mut self.seen_len, tokens.len())..]);
            for &id in &self.seen {
                let logit = &mut logits[id as usize];
                *logit = if *logit < 0.0 { *logit * repetition_penalty } else { *logit / repetition_penalty };
            }
        }
        let best = largest(logits);
        ensure!(best.is_finite(), InvalidValue, "no token can be chosen: the largest logit is {best}");
        if temperature == 0.0 {
            return Ok(logits.iter().position(|&logit| logit == best).unwrap_or(0) as u32);
        }
        logits.iter_mut().for_each(|logit| *logit = (*logit - best) / temperature);
        let total = unnormalized_softmax(Isa::best(), logits, &[0.0], f32::NEG_INFINITY);
        let candidates = self.candidates(logits, total.into());
        let mut left = self.random.uniform() * candidates.iter().map(|&(weight, _)| f64::from(weight)).sum::<f64>();
        let is_chosen = |&&(weight, _): &&(f32, u32)| {
            left -= f64::from(weight);
            left < 0.0
        };
        Ok(candidates.iter().find(is_chosen).unwrap_or(&candidates[0]).1)
    }

    /// The weights and ids that top-k, top-p and min-p leave. The largest weight is 1.
    fn candidates(&self, weights: &[f32], mut total: f64) -> Vec<(f32, u32)> {
        let Sampling { top_k, top_p, min_p, .. } = self.sampling;
        let by_weight = |a: &(f32, u32), b: &(f32, u32)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
        let has_top_k = (1..weights.len()).contains(&top_k);
        // Tokens under this are too light to be in the nucleus, even all together, and so need no sorting.
        let least = if has_top_k { 0.0 } else { (1.0 - top_p) * (total / weights.len() as f64) as f32 };
        let mut kept = Vec::from_iter(weights.iter().copied().zip(0..).filter(|&(weight, _)| weight > least.min(0.5)));
        if has_top_k && kept.len() > top_k {
            kept.select_nth_unstable_by(top_k, by_weight);
            kept.truncate(top_k);
            total = kept.iter().map(|&(weight, _)| f64::from(weight)).sum();
        }
        if has_top_k || top_p < 1.0 {
            kept.sort_unstable_by(by_weight);
            let mut left = f64::from(top_p) * total;
            let fills_nucleus = |&(weight, _): &(f32, u32)| {
                left -= f64::from(weight);
                left <= 0.0
            };
            kept.truncate(kept.iter().position(fills_nucleus).map_or(usize::MAX, |last| last + 1));
        }
        let least = min_p * kept.iter().fold(0f32, |most, &(weight, _)| most.max(weight));
        kept.retain(|&(weight, _)| weight >= least);
        kept
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROBABILITIES: [f32; 5] = [0.05, 0.5, 0.15, 0.0, 0.3];

    fn assert_frequencies(sampling: Sampling, weights: [f32; 5]) {
        let (mut sampler, mut counts) = (Sampler::new(Sampling { seed: Some(1), ..sampling.clone() }), [0f32; 5]);
        (0..20_000).for_each(|_| {
            counts[sampler.sample(&mut PROBABILITIES.map(f32::ln), &[1, 1]).unwrap() as usize] += 1.0 / 20_000.0
        });
        let is_close = |(count, weight): (&f32, f32)| {
            (count - weight / weights.iter().sum::<f32>()).abs() < 0.012 && (*count == 0.0) == (weight == 0.0)
        };
        assert!(counts.iter().zip(weights).all(is_close), "{sampling:?}: {counts:?}");
    }

    #[test]
    fn each_option_gives_its_distribution() {
        let plain = || Sampling { temperature: 1.0, ..Sampling::default() };
        assert_frequencies(Sampling::default(), [0.0, 1.0, 0.0, 0.0, 0.0]);
        assert_frequencies(plain(), PROBABILITIES);
        assert_frequencies(Sampling { temperature: 2.0, ..plain() }, PROBABILITIES.map(f32::sqrt));
        assert_frequencies(Sampling { top_k: 2, ..plain() }, [0.0, 0.5, 0.0, 0.0, 0.3]);
        assert_frequencies(Sampling { top_p: 0.81, ..plain() }, [0.0, 0.5, 0.15, 0.0, 0.3]);
        assert_frequencies(Sampling { top_p: 0.81, top_k: 3, ..plain() }, [0.0, 0.5, 0.0, 0.0, 0.3]);
        assert_frequencies(Sampling { top_p: 0.0, ..plain() }, [0.0, 1.0, 0.0, 0.0, 0.0]);
        assert_frequencies(Sampling { min_p: 0.2, ..plain() }, [0.0, 0.5, 0.15, 0.0, 0.3]);
        assert_frequencies(Sampling { repetition_penalty: 2.0, ..plain() }, [0.05, 0.25, 0.15, 0.0, 0.3]);
        let logit_bias = vec![(0, 10f32.ln()), (1, f32::NEG_INFINITY)];
        assert_frequencies(Sampling { logit_bias, ..plain() }, [0.5, 0.0, 0.15, 0.0, 0.3]);
    }
}
