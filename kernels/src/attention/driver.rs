//! Dividing an attention among threads, by heads and by blocks of queries.

use std::cell::OnceCell;
use std::ops::Range;

use super::operands::{Attention, Head, Strided};
use super::prefetch::CACHE_LINE;
use super::{block, gather, single};
use crate::simd::{Fma, Isa, Simd, dispatch, with_bf16_dot, with_token};
use crate::threads::{Disjoint, ParallelContext};

/// Up to this many queries of a head are taken one by one, since they would leave most lanes idle.
const FEW_QUERIES: usize = 4;
/// Fewer queries of a head gain less from bf16 than it costs to round its keys and values.
const MIN_BF16_QUERIES: usize = 32;
/// Multiplications under which waking another thread costs more than it saves.
const WORTH_SHARING: usize = 1 << 14;
/// A key with a larger element may have a score that no mask outweighs.
const MAX_SKIPPED_KEY: f32 = 1e9;

impl Attention<'_> {
    /// The scratch memory that each thread needs.
    pub fn scratch_len(&self) -> usize {
        self.scratch_lens().into_iter().fold(0, usize::saturating_add)
    }

    pub(super) fn rounds(&self) -> bool {
        self.bf16 && self.query_dims[2] >= MIN_BF16_QUERIES
    }

    /// For a head's keys and values where their rows lie apart or are rounded, and for the work on some queries.
    fn scratch_lens(&self) -> [usize; 3] {
        let ([.., queries, width], [.., keys, value_width]) = (self.query_dims, self.value_dims);
        let gathered = |tensor: Strided<f32>, width| if tensor.strides[2] == width { 0 } else { keys * width };
        let work = block::scratch_len(width, value_width).max(keys);
        let lens = if queries <= FEW_QUERIES {
            [0, 0, keys]
        } else if self.rounds() {
            [keys * width.div_ceil(2), keys.div_ceil(2) * value_width, work]
        } else {
            [gathered(self.keys, width), gathered(self.values, value_width), work]
        };
        lens.map(|len| len.next_multiple_of(CACHE_LINE))
    }

    /// `scratch` has [`Attention::scratch_len`] for each of the team.
    pub fn run(&self, isa: Isa, parallel: ParallelContext, scratch: &mut [f32], output: &mut [f32]) {
        // Exporters give a mask of zeros where nothing is hidden. One look at it spares one for each head.
        let is_zero = |terms: &[f32]| terms.iter().fold(true, |zero, &term| zero & (term == 0.0));
        let mask = self.mask.filter(|mask| !dispatch!(isa, |_s| mask.values.chunks(256).all(is_zero)));
        Attention { mask, ..*self }.share_out(isa, parallel, scratch, output);
    }

    fn share_out(&self, isa: Isa, parallel: ParallelContext, scratch: &mut [f32], output: &mut [f32]) {
        let ([batch, heads, queries, width], [_, groups, keys, value_width]) = (self.query_dims, self.value_dims);
        assert!(output.len() == batch * heads * queries * value_width && heads.is_multiple_of(groups));
        let worth_sharing = (batch * heads * queries * width).saturating_mul(keys) >= WORTH_SHARING;
        let parallel = if worth_sharing { parallel } else { parallel.serial() };
        let (lanes, tile) = dispatch!(isa, |s| tile_size(s));
        let lanes = if queries <= FEW_QUERIES { 1 } else { lanes };
        // The blocks are even, since one of a single vector cannot keep the multipliers busy.
        let vectors = queries.div_ceil(lanes);
        let blocks = if queries <= FEW_QUERIES { queries } else { vectors.div_ceil(tile) };
        let edge = |block: usize| queries.min(block * vectors / blocks * lanes);
        // A task gathers its keys and values, so a group is divided only as far as the threads need.
        let (sharing, tasks) = (heads / groups, batch * groups);
        let parts = if tasks.is_multiple_of(parallel.threads()) { 1 } else { (4 * parallel.threads()).div_ceil(tasks) };
        let (parts, output) = (parts.min(sharing * blocks), &Disjoint::new(output));
        parallel.for_each_chunk_with(&mut vec![(); tasks * parts], 1, scratch, &|task, _, mut scratch| {
            let (batch, group, part) = (task / parts / groups, task / parts % groups, task % parts);
            let [key_room, value_room, scratch] =
                self.scratch_lens().map(|len| scratch.split_off_mut(..len).expect("the scratch is their sum"));
            let seen = self.seen(batch, 0..queries);
            let [key_form, value_form]: [gather::Form; 2] =
                if self.rounds() { [gather::pairs_of_columns, gather::pairs_of_rows] } else { [gather::rows; 2] };
            let (stored_keys, stored_values) = (self.keys.head(batch, group), self.values.head(batch, group));
            let keys = key_form(isa, stored_keys, seen.clone(), width, key_room);
            let values = value_form(isa, stored_values, seen.clone(), value_width, value_room);
            let ordinary = OnceCell::new();
            let may_skip = &|| {
                *ordinary.get_or_init(|| {
                    stored_keys.is_within(isa, seen.clone(), width, MAX_SKIPPED_KEY)
                        && stored_values.is_within(isa, seen.clone(), value_width, f32::MAX)
                })
            };
            let own = part * sharing * blocks / parts..(part + 1) * sharing * blocks / parts;
            for block in own.take_while(|_| !parallel.is_cancelled()) {
                let (number, block) = (group * sharing + block / blocks, block % blocks);
                let head = Head { attention: self, batch, number, keys, values, may_skip, output, parallel };
                let rows = edge(block)..edge(block + 1);
                // SAFETY: each block of each head belongs to one task.
                unsafe {
                    let is_finite = if queries <= FEW_QUERIES {
                        single::attend(isa, &head, block, scratch, head.result(block));
                        continue;
                    } else if self.rounds() {
                        with_bf16_dot!(isa, |dot| block::attend(dot, &head, rows.clone(), scratch))
                    } else {
                        with_token!(isa, |s| block::attend(Fma(s), &head, rows.clone(), scratch))
                    };
                    if !is_finite {
                        Head { keys: stored_keys, values: stored_values, ..head }.redo(isa, rows, scratch);
                    }
                }
            }
        });
    }
}

impl Head<'_> {
    /// Computes each of these results again that is not finite.
    ///
    /// # Safety
    /// Nothing else may use them meanwhile.
    #[cold]
    unsafe fn redo(&self, isa: Isa, queries: Range<usize>, scratch: &mut [f32]) {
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
