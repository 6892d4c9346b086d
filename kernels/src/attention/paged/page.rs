//! The layout of a page: for each KV head, its keys as `[head_size, PAGE_TOKENS]`, and then its values by token.

use std::ops::Range;

use bytemuck::{Pod, cast_slice_mut};
use half::f16;

use crate::simd::Simd;
use crate::threads::ParallelContext;

/// The tokens of one layer that a page holds.
pub const PAGE_TOKENS: usize = 64;
/// Rows of values are padded to whole vectors, on any instruction set.
const MAX_LANES: usize = 16;

/// The sizes that fix the bytes of a page.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct PageLayout {
    pub kv_heads: usize,
    pub head_size: usize,
    pub value_size: usize,
    /// Whether the elements are float16 rather than float32.
    pub is_f16: bool,
}

/// Where some new tokens go.
pub struct Slots<'a> {
    #[allow(missing_docs)]
    pub page: &'a mut [u8],
    /// The slot of the first.
    pub first: usize,
    /// Their places in the batch.
    pub tokens: Range<usize>,
}

pub(super) trait Stored: Pod {
    fn from_f32(value: f32) -> Self;

    /// # Safety
    /// A vector's worth must be readable at `source`.
    unsafe fn load<S: Simd>(s: S, source: *const Self) -> S::F32;
}

impl Stored for f32 {
    fn from_f32(value: f32) -> f32 {
        value
    }

    #[inline(always)]
    unsafe fn load<S: Simd>(s: S, source: *const f32) -> S::F32 {
        // SAFETY: the caller's promise.
        unsafe { s.load(source) }
    }
}

impl Stored for u16 {
    fn from_f32(value: f32) -> u16 {
        f16::from_f32(value).to_bits()
    }

    #[inline(always)]
    unsafe fn load<S: Simd>(s: S, source: *const u16) -> S::F32 {
        // SAFETY: the caller's promise.
        unsafe { s.load_f16(source) }
    }
}

impl PageLayout {
    pub(super) fn value_stride(&self) -> usize {
        self.value_size.next_multiple_of(MAX_LANES)
    }

    /// The elements of one KV head.
    pub(super) fn head_len(&self) -> usize {
        (self.head_size + self.value_stride()) * PAGE_TOKENS
    }

    /// The size of a page.
    pub fn bytes(&self) -> usize {
        self.head_len().saturating_mul(self.kv_heads).saturating_mul(if self.is_f16 { 2 } else { 4 })
    }

    /// Stores new tokens in their pages. `keys` and `values` are `[tokens, kv_heads, size]`.
    pub fn append(&self, parallel: ParallelContext, slots: Vec<Slots>, keys: &[f32], values: &[f32]) {
        let mut tasks = Vec::new();
        for Slots { page, first, tokens } in slots {
            let heads = page.chunks_exact_mut(self.bytes() / self.kv_heads).enumerate();
            tasks.extend(heads.map(|(head, page)| (head, Slots { page, first, tokens: tokens.clone() })));
        }
        // In the order of attention's tasks, so that a core mostly reads what it has written.
        tasks.sort_by_key(|&(head, _)| head);
        let parallel = if keys.len() > self.kv_heads * self.head_size { parallel } else { parallel.serial() };
        parallel.for_each_chunk(&mut tasks, 1, &|_, task| {
            let (head, slots) = &mut task[0];
            if self.is_f16 {
                self.write::<u16>(*head, slots, keys, values)
            } else {
                self.write::<f32>(*head, slots, keys, values)
            }
        });
    }

    /// `slots.page` is the part of this head.
    fn write<T: Stored>(&self, head: usize, slots: &mut Slots, keys: &[f32], values: &[f32]) {
        let (page_keys, page_values) = cast_slice_mut::<_, T>(slots.page).split_at_mut(self.head_size * PAGE_TOKENS);
        let page_keys = page_keys.as_chunks_mut::<PAGE_TOKENS>().0;
        for (token, slot) in slots.tokens.clone().zip(slots.first..PAGE_TOKENS) {
            let row = token * self.kv_heads + head;
            let (key, value) = (&keys[row * self.head_size..], &values[row * self.value_size..][..self.value_size]);
            page_keys.iter_mut().zip(key).for_each(|(row, &x)| row[slot] = T::from_f32(x));
            page_values[slot * self.value_stride()..].iter_mut().zip(value).for_each(|(to, &x)| *to = T::from_f32(x));
        }
    }
}
