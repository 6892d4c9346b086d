//! `PagedAttention`: appends the new keys and values to [paged caches](KvCache), and attends to those in place.
//!
//! Its inputs are those of [`Sdpa`](super::sdpa), in BSHD with a batch of 1. The keys and values are only the new ones,
//! and the tokens may be those of several sequences, one after the other.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cameo_kernels::attention::Strided;
use cameo_kernels::attention::paged::{self, PagedSequence};

use super::kv_cache::{CacheLayer, KvCache};
use super::sdpa::{BIAS, END, FIRST, MASK, REPLACED, SINKS, broadcast_input, check_broadcast};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::private("PagedAttention").types(Types::F32).inputs(3, 9).same_type_inputs(4)];

/// A mask value at most this low hides its key.
const HIDDEN: f32 = -1e4;

/// What decides the keys that a token sees.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Masking {
    /// The node's masks and bounds, if it has any. The batch is then one sequence.
    #[default]
    FromGraph,
    /// Causality, and each layer's window.
    Causal,
    /// Nothing is computed. Each node finds out whether its masks say just what a window would, for the last token of a
    /// sequence of this length.
    Probe(usize),
}

/// What the nodes of one model work on in a run.
#[derive(Default)]
pub struct Batch {
    pub layers: Vec<CacheLayer>,
    /// Each cache, and how many new tokens it gets.
    pub sequences: Vec<(KvCache, usize)>,
    pub masking: Masking,
    /// Set by a probe that finds masks which no window describes.
    pub has_other_masks: bool,
}

#[derive(Clone, Default)]
pub struct SharedBatch(Arc<Mutex<Batch>>);

impl SharedBatch {
    pub fn lock(&self) -> MutexGuard<'_, Batch> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl PartialEq for SharedBatch {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

#[derive(Clone, PartialEq)]
pub struct PagedAttention {
    /// Its place among the batch's layers. A decomposition leaves this to be set.
    pub cache: Option<(SharedBatch, usize)>,
    /// Defaults to 1/√head_size.
    pub scale: Option<f32>,
    pub softcap: f32,
    /// Whether the node is causal by itself, rather than through masks.
    pub is_causal: bool,
    /// The window of such a node.
    pub window: Option<usize>,
    /// Whether the model's own cache is float16.
    pub is_f16: bool,
}

impl Buildable for PagedAttention {
    const OP: PrivateOp = PrivateOp::PagedAttention;
}

impl PagedAttention {
    /// The inputs that [`Masking::Causal`] does not read.
    pub const MASKING_INPUTS: [usize; 5] = [MASK, FIRST, END, REPLACED, BIAS];

    /// What the bounds let a token see, among `len` keys.
    fn bounded(bounds: [Option<Strided<i64>>; 2], token: usize, len: usize) -> Range<usize> {
        let clamped = |bound: Strided<i64>| bound.values[token * bound.strides[2]].clamp(0, len as i64) as usize;
        bounds[0].map_or(0, clamped)..bounds[1].map_or(len, clamped)
    }

    /// The first key that the only token sees, if it sees all from there on, and its masks do nothing else.
    fn probe(masks: [Option<Strided<f32>>; 2], mut keys: Range<usize>, len: usize) -> Option<usize> {
        for mask in masks.into_iter().flatten() {
            let hidden = mask.values.iter().take_while(|&&term| term <= HIDDEN).count();
            (mask.strides[1] == 0 && mask.values[hidden..].iter().all(|&term| term == 0.0)).then_some(())?;
            keys.start = keys.start.max(hidden);
        }
        (keys.start < len && keys.end == len).then_some(keys.start)
    }
}

impl Operator for PagedAttention {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        inputs.check_type(SINKS, Types::F32).and(inputs.check_type(BIAS, Types::F32))?;
        let ([batch, tokens, heads, head_size], [.., kv_heads, value_size]) =
            (inputs.ranked(0)?, inputs.ranked::<4>(2)?);
        let sizes = [&heads, &kv_heads, &head_size, &value_size].map(Dim::fixed);
        let is_shared =
            sizes[0].zip(sizes[1]).is_none_or(|(heads, kv_heads)| (heads as u64).is_multiple_of(kv_heads as u64));
        ensure!(
            is_shared && !sizes.contains(&Some(0)),
            ShapeMismatch,
            "{heads} heads cannot share {kv_heads} of size {head_size}"
        );
        inputs.expect_dims(0, &[1.into(), tokens.clone(), heads.clone(), head_size.clone()])?;
        inputs.expect_dims(1, &[1.into(), tokens.clone(), kv_heads.clone(), head_size])?;
        inputs.expect_dims(2, &[1.into(), tokens.clone(), kv_heads, value_size.clone()])?;
        inputs.expect_dims(SINKS, std::slice::from_ref(&heads))?;
        for mask in [MASK, BIAS] {
            check_broadcast(inputs, mask, "the mask", &[1.into(), heads.clone(), tokens.clone(), Dim::Unknown])?;
        }
        for bound in [FIRST, END] {
            check_broadcast(inputs, bound, "the lengths", &[1.into(), 1.into(), tokens.clone(), 1.into()])?;
        }
        output_dims([batch, tokens, heads, value_size])
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (batch, index) = self.cache.as_ref().ok_or_else(|| error!(InvalidModel, "it has no cache"))?;
        let Batch { layers, sequences, masking, has_other_masks } = &mut *batch.lock();
        let (layer, output) = (&mut layers[*index], cx.output_values::<f32>(0)?);
        let (layout, [_, tokens, heads, _]) = (layer.layout, [0, 1, 2, 3].map(|axis| cx.dims(0)[axis]));
        let reads_masks = *masking != Masking::Causal;
        let masks = [broadcast_input(cx, MASK)?, broadcast_input(cx, BIAS)?].map(|mask| mask.filter(|_| reads_masks));
        let bounds = [broadcast_input(cx, FIRST)?, broadcast_input(cx, END)?];
        if let Masking::Probe(len) = *masking {
            match Self::probe(masks, Self::bounded(bounds, 0, len), len) {
                Some(first) if first > 0 && !self.is_causal => layer.window = Some(len - first),
                found => *has_other_masks |= found.is_none(),
            }
            output.fill(0.0);
            return Ok(());
        }

        let expected: usize = sequences.iter().map(|(_, count)| count).sum();
        ensure!(
            tokens == expected,
            ShapeMismatch,
            "it gets {tokens} tokens of the {expected} that the model was given"
        );
        let (mut slots, mut visible) = (Vec::new(), Vec::new());
        for (cache, count) in sequences.iter_mut() {
            let (own, len) = (visible.len()..visible.len() + *count, cache.len() + *count);
            for mask in [MASK, BIAS].into_iter().filter(|_| reads_masks).filter_map(|mask| cx.optional(mask)) {
                let keys = mask.dims.last().copied().unwrap_or(1);
                ensure!(keys == 1 || keys == len, ShapeMismatch, "its mask is for {keys} keys, and there are {len}");
            }
            visible.extend((cache.len()..len).enumerate().map(|(token, position)| {
                match reads_masks && !self.is_causal {
                    true => {
                        let keys = Self::bounded(bounds, token, len);
                        keys.start.max(layer.first_visible(position))..keys.end
                    }
                    false => layer.first_visible(position)..position + 1,
                }
            }));
            slots.extend(cache.slots(*index, own));
        }
        layout.append(cx.parallel(), slots, cx.values(1)?, cx.values(2)?);
        let mut end = 0;
        let sequences = Vec::from_iter(sequences.iter().map(|(cache, count)| {
            end += count;
            PagedSequence { tokens: end - count..end, pages: cache.pages(*index) }
        }));
        let attention = paged::PagedAttention {
            isa: cx.isa(),
            layout,
            heads,
            queries: cx.values(0)?,
            sequences: &sequences,
            visible: &visible,
            masks,
            sinks: cx.optional_values(SINKS)?,
            scale: self.scale.unwrap_or(1.0 / (layout.head_size as f32).sqrt()),
            softcap: self.softcap,
        };
        attention.run(cx.parallel(), cx.scratch(attention.scratch_len(cx.parallel().threads()))?, output);
        Ok(())
    }
}
