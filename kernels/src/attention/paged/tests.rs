use std::ops::Range;

use super::*;
use crate::simd::Isa;
use crate::testing::{on_every_isa, random_floats};
use crate::threads::{ParallelContext, ThreadPool};

const LEN: usize = 600;

/// One sequence of [`LEN`] tokens, all of which are in the cache.
struct Case {
    layout: PageLayout,
    heads: usize,
    window: usize,
    softcap: f32,
    sinks: Option<Vec<f32>>,
    operands: [Vec<f32>; 3],
    pages: Vec<Vec<f32>>,
}

impl Case {
    fn new([heads, kv_heads, head_size, value_size]: [usize; 4], variant: usize) -> Case {
        let layout = PageLayout { kv_heads, head_size, value_size, is_f16: variant & 1 != 0 };
        let exact = |len: usize| {
            Vec::from_iter(random_floats(LEN * len, 3).into_iter().rev().map(|x| half::f16::from_f32(2.0 * x).to_f32()))
        };
        let operands =
            [random_floats(LEN * heads * head_size, 1), exact(kv_heads * head_size), exact(kv_heads * value_size)];
        let mut pages = vec![vec![f32::NAN; layout.bytes() / 4]; LEN.div_ceil(PAGE_TOKENS)];
        for start in (0..LEN).step_by(2) {
            let page = bytemuck::cast_slice_mut(&mut pages[start / PAGE_TOKENS]);
            let slots = vec![Slots { page, first: start % PAGE_TOKENS, tokens: start..LEN.min(start + 2) }];
            layout.append(ParallelContext::default(), slots, &operands[1], &operands[2]);
        }
        let (window, softcap) = if variant & 2 != 0 { (70, 1.5) } else { (LEN, 0.0) };
        Case { layout, heads, window, softcap, sinks: (variant == 3).then(|| random_floats(heads, 4)), operands, pages }
    }

    fn visible(&self, position: usize) -> Range<usize> {
        (position + 1).saturating_sub(self.window)..position + 1
    }

    /// Runs these parts of the sequence as one batch, without the pages that have left their windows.
    fn run(&self, isa: Isa, threads: usize, parts: &[Range<usize>]) -> Vec<f32> {
        let (width, mut sequences, mut queries, mut visible) =
            (self.heads * self.layout.head_size, Vec::new(), Vec::new(), Vec::new());
        for part in parts {
            let mut pages = Vec::from_iter(self.pages.iter().map(|page| bytemuck::cast_slice(page)));
            pages[..self.visible(part.start).start / PAGE_TOKENS].fill(&[]);
            sequences.push(PagedSequence { tokens: visible.len()..visible.len() + part.len(), pages });
            queries.extend(&self.operands[0][part.start * width..part.end * width]);
            visible.extend(part.clone().map(|position| self.visible(position)));
        }
        let attention = PagedAttention {
            isa,
            layout: self.layout,
            heads: self.heads,
            queries: &queries,
            sequences: &sequences,
            visible: &visible,
            masks: [None; 2],
            sinks: self.sinks.as_deref(),
            scale: 0.4,
            softcap: self.softcap,
        };
        let mut output = vec![f32::NAN; visible.len() * self.heads * self.layout.value_size];
        let (pool, mut scratch) = (ThreadPool::new(threads).unwrap(), vec![f32::NAN; attention.scratch_len(threads)]);
        attention.run(ParallelContext::new(&pool), &mut scratch, &mut output);
        output
    }

    fn reference(&self, position: usize, head: usize) -> Vec<f64> {
        let (PageLayout { kv_heads, head_size, value_size, .. }, [queries, keys, values]) =
            (self.layout, &self.operands);
        let row = |key: usize| key * kv_heads + head / (self.heads / kv_heads);
        let weight = |key: usize| {
            let pairs = queries[(position * self.heads + head) * head_size..][..head_size]
                .iter()
                .zip(&keys[row(key) * head_size..]);
            let (score, cap) =
                (0.4 * pairs.map(|(&a, &b)| f64::from(a) * f64::from(b)).sum::<f64>(), f64::from(self.softcap));
            if cap == 0.0 { score.exp() } else { (cap * (score / cap).tanh()).exp() }
        };
        let weights = Vec::from_iter(self.visible(position).map(|key| (key, weight(key))));
        let total = weights.iter().map(|(_, weight)| weight).sum::<f64>()
            + self.sinks.as_ref().map_or(0.0, |sinks| f64::from(sinks[head]).exp());
        let column = |at: usize| {
            weights.iter().map(|&(key, weight)| weight * f64::from(values[row(key) * value_size + at])).sum::<f64>()
        };
        (0..value_size).map(|at| column(at) / total).collect()
    }
}

#[test]
fn results_match_the_reference_and_do_not_depend_on_the_batch() {
    let sizes = [[3, 1, 64, 64], [2, 2, 5, 19], [14, 2, 16, 112], [50, 1, 3, 1]];
    for (isa, (sizes, variant)) in
        on_every_isa(sizes.into_iter().flat_map(|sizes| (0..4).map(move |variant| (sizes, variant))))
    {
        let (case, parts) = (Case::new(sizes, variant), [0..3, 240..270, 599..600, 320..321]);
        let batch = case.run(isa, 1, &parts);
        for (position, results) in parts.into_iter().flatten().zip(batch.chunks(case.heads * case.layout.value_size)) {
            let expected = (0..case.heads).flat_map(|head| case.reference(position, head));
            let is_close =
                results.iter().zip(expected).all(|(&found, expected)| (f64::from(found) - expected).abs() < 1e-5);
            assert!(is_close, "{isa:?} {sizes:?} {variant} {position}");
            if position % 7 == 4 {
                assert_eq!(
                    case.run(isa, 3, std::slice::from_ref(&(position..position + 1))),
                    results,
                    "{isa:?} {sizes:?} {variant}"
                );
            }
        }
    }
}
