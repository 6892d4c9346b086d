//! Splits attention into tasks, by heads and by blocks of queries.

use std::cell::OnceCell;
use std::ops::Range;

use super::operands::{Attention, Head, Strided};
use super::prefetch::CACHE_LINE;
use super::{block, gather, single};
use crate::simd::{Fma, Isa, Simd, dispatch, with_bf16_dot, with_token};
use crate::threads::{Disjoint, ParallelContext};

/// Up to this many queries per head use the single-query kernel, since a block would leave most lanes idle.
const MAX_UNBLOCKED_QUERIES: usize = 4;
/// With fewer queries per head, rounding the keys and values to bf16 costs more than it saves.
const MIN_BF16_QUERIES: usize = 32;
/// Below this many multiplications, waking another thread costs more than it saves.
const MIN_PARALLEL_WORK: usize = 1 << 14;
/// A masked key with a larger element is not skipped, since its score might outweigh the mask.
const MAX_SKIPPED_KEY: f32 = 1e9;

impl Attention<'_> {
    /// The scratch length that each thread needs.
    pub fn scratch_len(&self) -> usize {
        self.scratch_lens().into_iter().fold(0, usize::saturating_add)
    }

    pub(super) fn uses_bf16(&self) -> bool {
        self.bf16 && self.query_dims[2] >= MIN_BF16_QUERIES
    }

    /// The scratch lengths for one head's copied keys, its copied values, and the kernel's workspace. Keys and values
    /// are copied only if their rows are not contiguous, or to round them to bf16.
    fn scratch_lens(&self) -> [usize; 3] {
        let ([.., q_len, head_size], [.., kv_len, value_head_size]) = (self.query_dims, self.value_dims);
        let copy_len =
            |tensor: Strided<f32>, head_size| if tensor.strides[2] == head_size { 0 } else { kv_len * head_size };
        let workspace = block::scratch_len(head_size, value_head_size).max(kv_len);
        let lens = if q_len <= MAX_UNBLOCKED_QUERIES {
            [0, 0, kv_len]
        } else if self.uses_bf16() {
            [kv_len * head_size.div_ceil(2), kv_len.div_ceil(2) * value_head_size, workspace]
        } else {
            [copy_len(self.keys, head_size), copy_len(self.values, value_head_size), workspace]
        };
        lens.map(|len| len.next_multiple_of(CACHE_LINE))
    }

    /// Computes the attention. `scratch` must have [`Attention::scratch_len`] elements per thread.
    pub fn run(&self, isa: Isa, parallel: ParallelContext, scratch: &mut [f32], output: &mut [f32]) {
        // Exporters emit an all-zero mask when nothing is masked. Detecting that once saves a scan per head.
        let ([batch, heads, q_len, _], kv_len) = (self.query_dims, self.value_dims[2]);
        let mask = self.mask.filter(|mask| !mask.is_zero(isa, [batch, heads, q_len, kv_len]));
        Attention { mask, ..*self }.run_tasks(isa, parallel, scratch, output);
    }

    fn run_tasks(&self, isa: Isa, parallel: ParallelContext, scratch: &mut [f32], output: &mut [f32]) {
        let [batch, heads, q_len, head_size] = self.query_dims;
        let [_, kv_heads, kv_len, value_head_size] = self.value_dims;
        assert!(output.len() == batch * heads * q_len * value_head_size && heads.is_multiple_of(kv_heads));
        let work = (batch * heads * q_len * head_size).saturating_mul(kv_len);
        let parallel = if work >= MIN_PARALLEL_WORK { parallel } else { parallel.serial() };
        let output = &Disjoint::new(output);
        let is_bias_moderate = self.bias.is_none_or(|bias| bias.values.iter().all(|&term| term <= MAX_SKIPPED_KEY));

        // A group is one KV head of one batch item, with the query heads that share it. Each task copies the keys and
        // values of its group, so a group is split only as far as needed to occupy the threads.
        let blocks = QueryBlocks::new(isa, q_len);
        let group_heads = heads / kv_heads;
        let group_blocks = group_heads * blocks.count;
        let groups = batch * kv_heads;
        let threads = parallel.threads();
        let splits = if groups.is_multiple_of(threads) { 1 } else { (4 * threads).div_ceil(groups) };
        let splits = splits.min(group_blocks);

        parallel.for_each_chunk_with(&mut vec![(); groups * splits], 1, scratch, &|task, _, mut scratch| {
            let (group, split) = (task / splits, task % splits);
            let (batch, kv_head) = (group / kv_heads, group % kv_heads);
            let [key_buffer, value_buffer, scratch] =
                self.scratch_lens().map(|len| scratch.split_off_mut(..len).expect("the scratch is their sum"));

            let visible = self.visible_to_any(batch, 0..q_len);
            let [copy_keys, copy_values]: [gather::CopyFn; 2] = if self.uses_bf16() {
                [gather::bf16_column_pairs, gather::bf16_row_pairs]
            } else {
                [gather::contiguous_rows; 2]
            };
            let (input_keys, input_values) = (self.keys.head(batch, kv_head), self.values.head(batch, kv_head));
            let keys = copy_keys(isa, input_keys, visible.clone(), head_size, key_buffer);
            let values = copy_values(isa, input_values, visible.clone(), value_head_size, value_buffer);
            let is_in_range = OnceCell::new();
            let may_skip_masked = &|| {
                *is_in_range.get_or_init(|| {
                    is_bias_moderate
                        && input_keys.is_within(isa, visible.clone(), head_size, MAX_SKIPPED_KEY)
                        && input_values.is_within(isa, visible.clone(), value_head_size, f32::MAX)
                })
            };

            let task_blocks = split * group_blocks / splits..(split + 1) * group_blocks / splits;
            for block in task_blocks.take_while(|_| !parallel.is_cancelled()) {
                let index = kv_head * group_heads + block / blocks.count;
                let head = Head { attention: self, batch, index, keys, values, may_skip_masked, output, parallel };
                let queries = blocks.queries(block % blocks.count);
                // SAFETY: each block of each head belongs to one task.
                unsafe {
                    if !head.attend(isa, queries.clone(), scratch) {
                        Head { keys: input_keys, values: input_values, ..head }
                            .recompute_non_finite(isa, queries, scratch);
                    }
                }
            }
        });
    }
}

/// The split of one head's queries into blocks. The blocks are of nearly equal size, since a leftover block of a single
/// vector could not keep the FMA units busy.
struct QueryBlocks {
    q_len: usize,
    lanes: usize,
    vectors: usize,
    count: usize,
}

impl QueryBlocks {
    fn new(isa: Isa, q_len: usize) -> Self {
        if q_len <= MAX_UNBLOCKED_QUERIES {
            return QueryBlocks { q_len, lanes: 1, vectors: q_len, count: q_len };
        }
        let (lanes, tile_vectors) = dispatch!(isa, |s| tile_size(s));
        let vectors = q_len.div_ceil(lanes);
        QueryBlocks { q_len, lanes, vectors, count: vectors.div_ceil(tile_vectors) }
    }

    fn queries(&self, block: usize) -> Range<usize> {
        let start = |block: usize| self.q_len.min(block * self.vectors / self.count * self.lanes);
        start(block)..start(block + 1)
    }
}

impl Head<'_> {
    /// Computes one block of [`QueryBlocks`]. Returns false if its non-finite outputs must be recomputed.
    ///
    /// # Safety
    /// Nothing else may access the output rows of these queries during the call.
    #[inline(always)]
    unsafe fn attend(&self, isa: Isa, queries: Range<usize>, scratch: &mut [f32]) -> bool {
        // SAFETY: the caller's promise.
        unsafe {
            if self.attention.query_dims[2] <= MAX_UNBLOCKED_QUERIES {
                single::attend(isa, self, queries.start, scratch, self.result(queries.start));
                true
            } else if self.attention.uses_bf16() {
                with_bf16_dot!(isa, |dot| block::attend(dot, self, queries, scratch))
            } else {
                with_token!(isa, |s| block::attend(Fma(s), self, queries, scratch))
            }
        }
    }

    /// Recomputes, with the single-query kernel, each of these queries whose output is not finite.
    ///
    /// # Safety
    /// Nothing else may access the output rows of these queries during the call.
    #[cold]
    unsafe fn recompute_non_finite(&self, isa: Isa, queries: Range<usize>, scratch: &mut [f32]) {
        for query in queries.take_while(|_| !self.parallel.is_cancelled()) {
            // SAFETY: the caller's promise.
            let result = unsafe { self.result(query) };
            if !result.iter().all(|x| x.is_finite()) {
                single::attend(isa, self, query, scratch, result);
            }
        }
    }
}

fn tile_size<S: Simd>(_: S) -> (usize, usize) {
    (S::LANES, S::TILE_VECTORS)
}
