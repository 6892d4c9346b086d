//! Splits paged attention into tasks: by sequence, KV head and block of tokens, and by span if those are too few.

use std::ops::Range;

use super::page::{PAGE_TOKENS, PageLayout};
use super::span::{Row, SPAN_PAGES, SPAN_TOKENS, Span, TILE_ROWS, merge, partial_len};
use crate::attention::operands::Strided;
use crate::simd::{Isa, dispatch, with_token};
use crate::threads::{Disjoint, ParallelContext};

/// The rows that take one span in turn while it is in the cache, about.
const BLOCK_ROWS: usize = 8 * TILE_ROWS;
/// With fewer blocks for each thread, each span is a task.
const MIN_BLOCKS_PER_THREAD: usize = 4;

/// One sequence of a batch.
pub struct PagedSequence<'a> {
    /// Its new tokens, among those of the batch.
    pub tokens: Range<usize>,
    /// Its pages from position 0 on, which already hold the new tokens. Those before the first visible key may be empty.
    pub pages: Vec<&'a [u8]>,
}

/// The arguments of one call. No size may be 0.
pub struct PagedAttention<'a> {
    #[allow(missing_docs)]
    pub isa: Isa,
    /// That of every page.
    pub layout: PageLayout,
    /// The query heads. Consecutive ones share a KV head.
    pub heads: usize,
    /// `[tokens, heads, head_size]`.
    pub queries: &'a [f32],
    /// Their tokens follow each other, and are all of the batch.
    pub sequences: &'a [PagedSequence<'a>],
    /// For each token, the positions that it attends to. If there are none, its result is zeros.
    pub visible: &'a [Range<usize>],
    /// Terms of `[1, heads, tokens, positions]` that are added to the scores.
    pub masks: [Option<Strided<'a, f32>>; 2],
    /// One extra softmax logit for each head.
    pub sinks: Option<&'a [f32]>,
    /// The scale of the scores.
    pub scale: f32,
    /// `c` in `c · tanh(score / c)`, or 0.
    pub softcap: f32,
}

/// Some tokens of one sequence, with the query heads of one KV head. Those of a token are adjacent rows.
struct Block<'a> {
    pages: &'a [&'a [u8]],
    kv_head: usize,
    tokens: Range<usize>,
    /// What any of them sees.
    keys: Range<usize>,
}

impl Block<'_> {
    fn spans(&self) -> Range<usize> {
        self.keys.start / SPAN_TOKENS..self.keys.end.div_ceil(SPAN_TOKENS)
    }
}

impl PagedAttention<'_> {
    fn group(&self) -> usize {
        self.heads / self.layout.kv_heads
    }

    fn blocks(&self) -> Vec<Block<'_>> {
        let (step, mut blocks) = (BLOCK_ROWS.div_ceil(self.group()), Vec::new());
        for kv_head in 0..self.layout.kv_heads {
            for PagedSequence { tokens, pages } in self.sequences {
                for first in tokens.clone().step_by(step) {
                    let tokens = first..tokens.end.min(first + step);
                    let visible = self.visible[tokens.clone()].iter().filter(|keys| !keys.is_empty()).cloned();
                    let keys = visible.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0);
                    blocks.push(Block { pages, kv_head, tokens, keys });
                }
            }
        }
        blocks
    }

    /// The partial results of the largest block.
    fn block_len(&self) -> usize {
        let tokens = self.sequences.iter().map(|sequence| sequence.tokens.len()).max().unwrap_or(0);
        tokens.min(BLOCK_ROWS.div_ceil(self.group())) * self.group() * partial_len(&self.layout)
    }

    /// Each block and span, if they are tasks of their own.
    fn split<'b>(blocks: &'b [Block], threads: usize) -> Vec<(&'b Block<'b>, usize)> {
        let is_split = threads > 1 && blocks.len() < MIN_BLOCKS_PER_THREAD * threads;
        blocks.iter().filter(|_| is_split).flat_map(|block| block.spans().map(move |span| (block, span))).collect()
    }

    /// The scratch memory that [`PagedAttention::run`] takes.
    pub fn scratch_len(&self, threads: usize) -> usize {
        (2 * threads + Self::split(&self.blocks(), threads).len()).saturating_mul(self.block_len())
    }

    /// Sets `output`, which is `[tokens, heads, value_size]`.
    pub fn run(&self, parallel: ParallelContext, scratch: &mut [f32], output: &mut [f32]) {
        let ends = self.sequences.iter().try_fold(0, |end, own| (own.tokens.start == end).then_some(own.tokens.end));
        assert!(ends == Some(self.visible.len()) && self.heads.is_multiple_of(self.layout.kv_heads));
        assert_eq!(output.len(), self.visible.len() * self.heads * self.layout.value_size);
        let (mut blocks, len, output) = (self.blocks(), self.block_len(), &Disjoint::new(output));
        let (scratch, partials) = scratch.split_at_mut(2 * parallel.threads() * len);
        let tasks = Self::split(&blocks, parallel.threads());
        if tasks.is_empty() {
            return parallel.for_each_chunk_with(&mut blocks, 1, scratch, &|_, block, scratch| {
                let (block, (totals, partial)) = (&block[0], scratch.split_at_mut(len));
                self.start(block, totals);
                for span in block.spans().take_while(|_| !parallel.is_cancelled()) {
                    self.attend(block, span, partial);
                    self.merge(block, totals, partial);
                }
                // SAFETY: the blocks do not overlap.
                unsafe { self.finish(block, totals, output) }
            });
        }
        parallel.for_each_chunk(&mut partials[..tasks.len() * len], len, &|start, partial| {
            let (block, span) = tasks[start / len];
            self.attend(block, span, partial);
        });
        let mut partials = partials.chunks_exact(len);
        for block in &blocks {
            self.start(block, scratch);
            partials.by_ref().take(block.spans().len()).for_each(|partial| self.merge(block, scratch, partial));
            // SAFETY: no other thread is running.
            unsafe { self.finish(block, scratch, output) }
        }
    }

    /// The token and the head of each row.
    fn rows(&self, block: &Block) -> impl Iterator<Item = (usize, usize)> + use<> {
        let heads = block.kv_head * self.group()..(block.kv_head + 1) * self.group();
        block.tokens.clone().flat_map(move |token| heads.clone().map(move |head| (token, head)))
    }

    fn start(&self, block: &Block, totals: &mut [f32]) {
        let stride = self.layout.value_stride();
        for ((_, head), total) in self.rows(block).zip(totals.chunks_exact_mut(partial_len(&self.layout))) {
            let sink = self.sinks.map(|sinks| sinks[head]).filter(|&sink| sink != f32::NEG_INFINITY);
            total.fill(0.0);
            [total[stride], total[stride + 1]] = sink.map_or([f32::MIN, 0.0], |sink| [sink, 1.0]);
        }
    }

    fn attend(&self, block: &Block, span: usize, mut partials: &mut [f32]) {
        let (layout, first) = (self.layout, span * SPAN_TOKENS);
        let read = &block.pages[block.keys.start / PAGE_TOKENS..block.keys.end.div_ceil(PAGE_TOKENS)];
        let in_span = read.iter().skip((span * SPAN_PAGES).saturating_sub(block.keys.start / PAGE_TOKENS));
        assert!(
            in_span
                .take(SPAN_PAGES)
                .all(|page| page.len() == layout.bytes() && page.as_ptr().cast::<f32>().is_aligned())
        );
        let offset = block.kv_head * (layout.bytes() / layout.kv_heads);
        let page = |page: usize| block.pages[page.min(block.pages.len() - 1)].as_ptr().wrapping_add(offset);
        let mut span = Span {
            layout,
            pages: std::array::from_fn(|at| page(span * SPAN_PAGES + at)),
            is_cold: true,
            scale: if self.softcap == 0.0 { self.scale } else { self.scale / self.softcap },
            softcap: self.softcap,
        };
        let (mut rows, mut left) = (self.rows(block), block.tokens.len() * self.group());
        while left > 0 {
            // Tiles of nearly equal heights, since a low one cannot keep the FMA units busy.
            let (height, mut tile) = (left.div_ceil(left.div_ceil(TILE_ROWS)), <[Row; TILE_ROWS]>::default());
            tile[..height]
                .iter_mut()
                .zip(&mut rows)
                .for_each(|(row, (token, head))| *row = self.row(token, head, first));
            let own = partials.split_off_mut(..height * partial_len(&layout)).expect("there is room for a block");
            // SAFETY: the pages of the span that the block sees were checked above.
            with_token!(self.isa, |s| unsafe { span.attend(s, &tile[..height], own) });
            (left, span.is_cold) = (left - height, false);
        }
    }

    fn row(&self, token: usize, head: usize, first: usize) -> Row<'_> {
        let (size, keys) = (self.layout.head_size, &self.visible[token]);
        let keys = keys.start.max(first)..keys.end.min(first + SPAN_TOKENS);
        let query = &self.queries[(token * self.heads + head) * size..][..size];
        if keys.is_empty() {
            return Row { query, ..Row::default() };
        }
        let masks = self.masks.map(|mask| {
            mask.map_or(&[][..], |mask| {
                &mask.head(0, head).row(token)[if mask.strides[3] == 0 { 0..1 } else { keys.clone() }]
            })
        });
        Row { query, visible: keys.start - first..keys.end - first, masks }
    }

    fn merge(&self, block: &Block, totals: &mut [f32], partials: &[f32]) {
        let (len, stride) = (partial_len(&self.layout), self.layout.value_stride());
        dispatch!(self.isa, |s| for row in 0..block.tokens.len() * self.group() {
            merge(s, stride, &mut totals[row * len..][..len], &partials[row * len..][..len]);
        })
    }

    /// # Safety
    /// Nothing else may use the block's part of the output.
    unsafe fn finish(&self, block: &Block, totals: &[f32], output: &Disjoint<f32>) {
        let (size, stride) = (self.layout.value_size, self.layout.value_stride());
        for ((token, head), total) in self.rows(block).zip(totals.chunks_exact(partial_len(&self.layout))) {
            let factor = if total[stride + 1] == 0.0 { 0.0 } else { 1.0 / total[stride + 1] };
            // SAFETY: the caller's promise; the output's size was checked.
            let result = unsafe { output.slice((token * self.heads + head) * size, size) };
            result.iter_mut().zip(total).for_each(|(result, sum)| *result = sum * factor);
        }
    }
}
