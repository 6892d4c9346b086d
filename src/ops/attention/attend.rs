//! `Attend`: `softmax(cap(scale · Q Kᵀ) + mask) V`, a block of queries at a time, so that its memory
//! is linear in the lengths.
//!
//! | Input | Dims | |
//! |---|---|---|
//! | 0 queries | `[batch, heads, queries, width]` | |
//! | 1 keys | `[batch, groups, keys, width]` | Neighbouring heads share a group. |
//! | 2 values | `[batch, groups, keys, value width]` | |
//! | 3 mask | broadcasts to `[batch, heads, queries, keys]` | Optional, as are the rest. It is added. |
//! | 4 first | broadcasts to `[batch, 1, queries, 1]` | The first key that a query sees, as int64. |
//! | 5 end | the same | The key after its last. A query that sees none gives zeros. |
//! | 6 sinks | `[heads]` | One more score in each softmax, which has no value. |
//!
//! The output is `[batch, heads, queries, value width]`. The switches `queries_by_token`, `keys_by_token`,
//! `values_by_token` and `output_by_token` each swap axes 1 and 2 of one tensor. `scale` is 1/√width
//! by default; `softcap` is `c` in `c · tanh(score / c)`, or 0. With `masked_rows_are_zero`, a query
//! whose mask is all -∞ gives zeros, not NaN. With `broadcasts`, the first four inputs broadcast
//! together as they would through `MatMul` and `Add`.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use cameo_kernels::Isa;
use cameo_kernels::activation::Activation;
use cameo_kernels::arithmetic::Arithmetic;
use cameo_kernels::gemm::{self, Epilogue, Left, gemm, pack, packed_len};
use cameo_kernels::normalization::attention_weights;
use cameo_kernels::threads::Team;

use super::heads::{Order, Rows};
use crate::ops::layout::copy_strided;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] =
    &[Schema::native("Attend", 1, Attend::read).of(Types::F32).inputs(3, 7).alike(4).within(PRIVATE)];

const MASK: usize = 3;
const FIRST: usize = 4;
const END: usize = 5;
const SINKS: usize = 6;

/// The queries whose scores are held at once: whole tiles, and few enough for the L2 cache.
const BLOCK: usize = 48;
/// Multiplications under which waking another thread costs more than it saves.
const WORTH_SHARING: usize = 1 << 16;
const CACHE_LINE: usize = 16;

struct Attend {
    /// Of the queries, keys, values and output.
    orders: [Order; 4],
    scale: Option<f32>,
    softcap: f32,
    masked_rows_are_zero: bool,
    broadcasts: bool,
}

impl Attend {
    fn read(settings: &Settings) -> Built {
        let order = |name| Order::read(settings, name);
        built(Attend {
            orders: [
                order("queries_by_token")?,
                order("keys_by_token")?,
                order("values_by_token")?,
                order("output_by_token")?,
            ],
            scale: settings.get("scale")?,
            softcap: settings.or("softcap", 0.0)?,
            masked_rows_are_zero: settings.or("masked_rows_are_zero", false)?,
            broadcasts: settings.or("broadcasts", false)?,
        })
    }

    /// The dims that the queries, keys and values, given by head, stand for once they are broadcast.
    fn spread(&self, [queries, keys, values]: [[Dim; 4]; 3], mask: &[Dim]) -> Result<[[Dim; 4]; 3]> {
        if !self.broadcasts {
            return Ok([queries, keys, values]);
        }
        let stack = broadcast(&broadcast(&queries[..2], &keys[..2])?, &values[..2])?;
        let scores = broadcast(&[&stack[0], &stack[1], &queries[2], &keys[2]].map(Dim::from), mask)?;
        let [batch, heads, rows, columns] = &scores[..] else {
            bail!(ShapeMismatch, "the mask has the dims {}", Shown(mask))
        };
        // One head of keys and values serves all as it is.
        let groups = if keys[1].is(1) && values[1].is(1) { &keys[1] } else { heads };
        let spread = [
            [batch, heads, rows, &queries[3]],
            [batch, groups, columns, &keys[3]],
            [batch, groups, &values[2], &values[3]],
        ];
        Ok(spread.map(|dims| dims.map(Dim::from)))
    }

    /// The queries, keys and values. One that does broadcast, which is rare, is copied into `copies`.
    fn operands<'a, 'b: 'a>(
        &self,
        cx: &Context<'b>,
        copies: &'a mut [Option<Tensor>; 3],
    ) -> Result<[TensorRef<'a>; 3]> {
        let mut operands = [0, 1, 2].map(|input| cx.input(input));
        let by_head =
            [0, 1, 2].map(|input| self.orders[input].swap([0, 1, 2, 3].map(|axis| cx.dims(input)[axis].into())));
        let spread = self.spread(by_head, &dims_of(cx.optional(MASK).map_or(&[], |mask| mask.dims)))?;
        for (((operand, copy), dims), order) in operands.iter_mut().zip(copies).zip(spread).zip(self.orders) {
            let dims = order.swap(dims).map(|dim| dim.fixed().unwrap_or(0) as usize);
            if dims != operand.dims {
                let copy = copy.insert(Tensor::zeros(DType::F32, &dims, cx.budget())?);
                copy_strided(
                    cx.resources,
                    *operand,
                    0,
                    &Walk::new(&dims, [&broadcast_strides(operand.dims, 4)]),
                    copy.dense_mut(),
                )?;
                *operand = copy.dense();
            }
        }
        Ok(operands)
    }
}

fn expect_broadcast(inputs: &Facts, input: usize, name: &str, full: &[Dim]) -> Result<()> {
    let Some(dims) = inputs.has(input).then(|| inputs.dims(input).ok()).flatten() else { return Ok(()) };
    let fits = dims.iter().rev().zip(full.iter().rev()).all(|(dim, full)| dim.is(1) || !dim.differs(full));
    let fits = fits && dims.len() <= full.len();
    ensure!(fits, ShapeMismatch, "the dims {} of {name} do not broadcast to {}", Shown(dims), Shown(full));
    Ok(())
}

impl Operator for Attend {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        inputs.expect_type(SINKS, Types::F32)?;
        let by_head = |input: usize| Inferred::Ok(self.orders[input].swap(inputs.ranked(input)?));
        let mask = if inputs.has(MASK) && self.broadcasts { inputs.dims(MASK)? } else { &[] };
        let [[batch, heads, queries, width], key_dims, value_dims] =
            self.spread([by_head(0)?, by_head(1)?, by_head(2)?], mask)?;
        let (groups, keys, value_width) = (key_dims[1].clone(), key_dims[2].clone(), value_dims[3].clone());
        let shared = heads.fixed().zip(groups.fixed());
        ensure!(
            shared.is_none_or(|(heads, groups)| (heads as u64).is_multiple_of(groups as u64)),
            ShapeMismatch,
            "{heads} heads of queries cannot share {groups} heads of keys"
        );
        for (name, dims, width) in [("keys", &key_dims, &width), ("values", &value_dims, &value_width)] {
            let expected = [&batch, &groups, &keys, width].map(Dim::from);
            let fits = !dims.iter().zip(&expected).any(|(dim, expected)| dim.differs(expected));
            ensure!(fits, ShapeMismatch, "by head, the {name} have the dims {}, not {}", Shown(dims), Shown(&expected));
        }
        inputs.expect_dims(SINKS, std::slice::from_ref(&heads))?;
        expect_broadcast(inputs, MASK, "the mask", &[&batch, &heads, &queries, &keys].map(Dim::from))?;
        for bound in [FIRST, END] {
            expect_broadcast(inputs, bound, "the lengths", &[batch.clone(), 1.into(), queries.clone(), 1.into()])?;
        }
        one(self.orders[3].swap([batch, heads, queries, value_width]))
    }

    fn products_per_result(&self, inputs: Inputs) -> usize {
        let [keys, values] = [1, 2].map(|input| Rows::new(inputs.dims(input), self.orders[input]));
        keys.length.saturating_mul(keys.width + values.width) / values.width
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let mut copies = [None, None, None];
        let tensors = self.operands(cx, &mut copies)?;
        let operand =
            |input: usize| Result::Ok((tensors[input].values()?, Rows::new(tensors[input].dims, self.orders[input])));
        let (queries, keys, values, output) = (operand(0)?, operand(1)?, operand(2)?, cx.output(0)?);
        if keys.1.length == 0 {
            output.values::<f32>()?.fill(0.0);
            return Ok(());
        }
        let work = Work {
            settings: self,
            isa: cx.isa(),
            queries,
            keys,
            values,
            mask: Broadcast::of(cx, MASK)?,
            bounds: [Broadcast::of(cx, FIRST)?, Broadcast::of(cx, END)?],
            sinks: cx.optional_values(SINKS)?,
            output_rows: Rows::new(output.dims, self.orders[3]),
            output: Mutex::new(output.values()?),
        };
        let worth_sharing = tensors[0].len().saturating_mul(keys.1.length) >= WORTH_SHARING;
        let team = if worth_sharing { cx.team() } else { cx.team().alone() };
        // A task packs its keys and values, so a group is divided only as far as the threads need.
        let (groups, blocks) = (tensors[0].dims[0] * keys.1.heads, work.blocks_of_head() * work.heads_of_group());
        let parts = if groups.is_multiple_of(team.size()) { 1 } else { (4 * team.size()).div_ceil(groups).min(blocks) };
        let scratch_len = work.scratch_lens().into_iter().fold(0, usize::saturating_add);
        let scratch = cx.scratch(scratch_len.saturating_mul(team.size()))?;
        team.for_each_chunk_with(&mut vec![(); groups * parts], 1, scratch, &|task, _, scratch| {
            let (group, part) = (task / parts, task % parts);
            let blocks = part * blocks / parts..(part + 1) * blocks / parts;
            work.group(team.alone(), [group / keys.1.heads, group % keys.1.heads], blocks, scratch);
        });
        Ok(())
    }
}

/// An input that is read as if it had all four dims of the scores.
struct Broadcast<'a, T> {
    values: &'a [T],
    strides: Strides,
}

impl<'a, T: Element> Broadcast<'a, T> {
    fn of(cx: &Context<'a>, input: usize) -> Result<Option<Self>> {
        Ok(cx.optional_values(input)?.map(|values| Broadcast { values, strides: broadcast_strides(cx.dims(input), 4) }))
    }

    /// Its values for some keys of one query, or a single one that stands for all.
    fn row(&self, query: [usize; 3], keys: Range<usize>) -> &'a [T] {
        let start: usize = query.iter().zip(&self.strides).map(|(&at, &stride)| at * stride as usize).sum();
        &self.values[start..][if self.strides[3] == 0 { 0..1 } else { keys }]
    }
}

struct Work<'a> {
    settings: &'a Attend,
    isa: Isa,
    queries: (&'a [f32], Rows),
    keys: (&'a [f32], Rows),
    values: (&'a [f32], Rows),
    mask: Option<Broadcast<'a, f32>>,
    bounds: [Option<Broadcast<'a, i64>>; 2],
    sinks: Option<&'a [f32]>,
    /// The rows of different tasks may alternate, so each block is copied in under a lock.
    output: Mutex<&'a mut [f32]>,
    output_rows: Rows,
}

impl Work<'_> {
    fn heads_of_group(&self) -> usize {
        self.queries.1.heads / self.keys.1.heads
    }

    fn blocks_of_head(&self) -> usize {
        self.queries.1.length.div_ceil(BLOCK)
    }

    /// Of the scores. Odd in cache lines, so that the rows of a tile fall on different sets.
    fn row_stride(&self) -> usize {
        (self.keys.1.length.div_ceil(CACHE_LINE) | 1) * CACHE_LINE
    }

    /// For packed keys, packed values, a block of scores, and a block of results.
    fn scratch_lens(&self) -> [usize; 4] {
        let (Rows { length, width, .. }, value_width) = (self.keys.1, self.values.1.width);
        let (rows, row) = (BLOCK.min(self.queries.1.length), self.row_stride());
        let results = (rows * value_width).next_multiple_of(CACHE_LINE);
        [packed_len(self.isa, width, length), packed_len(self.isa, length, value_width), rows * row, results]
    }

    fn visible(&self, batch: usize, query: usize) -> Range<usize> {
        let keys = self.keys.1.length;
        let [first, end] = self.bounds.each_ref().map(|bound| {
            bound.as_ref().map(|bound| bound.row([batch, 0, query], 0..1)[0].clamp(0, keys as i64) as usize)
        });
        first.unwrap_or(0)..end.unwrap_or(keys)
    }

    /// Computes some of the blocks of the heads that share a group's keys.
    fn group(&self, team: Team, [batch, group]: [usize; 2], blocks: Range<usize>, mut scratch: &mut [f32]) {
        let ((queries, q), (keys, k), (values, v), isa) = (self.queries, self.keys, self.values, self.isa);
        let [packed_keys, packed_values, scores, results] =
            self.scratch_lens().map(|len| scratch.split_off_mut(..len).expect("the scratch is their sum"));
        // The part of a cache that no query sees is never read.
        let seen = (0..q.length).map(|query| self.visible(batch, query)).filter(|keys| !keys.is_empty());
        let seen = seen.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(0..0);
        let (count, stride, softcap) = (seen.len(), self.row_stride(), self.settings.softcap);

        let scale = self.settings.scale.unwrap_or(1.0 / (q.width as f32).sqrt());
        let (factor, activation) =
            if softcap == 0.0 { (scale, Activation::Identity) } else { (scale / softcap, Activation::Tanh) };
        let keys = gemm::Source::matrix(&keys[k.start(batch, group, seen.start)..], [k.width, count], [1, k.stride]);
        let keys = pack(isa, team, &keys.times(factor), &mut packed_keys[..packed_len(isa, k.width, count)]);
        let values =
            gemm::Source::matrix(&values[v.start(batch, group, seen.start)..], [count, v.width], [v.stride, 1]);
        let values = pack(isa, team, &values, &mut packed_values[..packed_len(isa, count, v.width)]);

        for block in blocks.take_while(|_| !team.is_interrupted()) {
            let head = group * self.heads_of_group() + block / self.blocks_of_head();
            let first = block % self.blocks_of_head() * BLOCK;
            let rows = first..q.length.min(first + BLOCK);
            let left = Left::new(&queries[q.start(batch, head, first)..], rows.len(), q.width, q.stride);
            gemm(team, &left, &keys, &Epilogue { activation, ..Epilogue::default() }, scores, stride);
            let mut sums = [0.0; BLOCK];
            for ((query, row), sum) in rows.clone().zip(scores.chunks_mut(stride)).zip(&mut sums) {
                *sum = self.weigh([batch, head, query], seen.start, &mut row[..count]);
            }
            gemm(team, &Left::new(scores, rows.len(), count, stride), &values, &Epilogue::default(), results, v.width);
            let mut output = self.output.lock().unwrap_or_else(PoisonError::into_inner);
            for ((query, result), sum) in rows.zip(results.chunks(v.width)).zip(sums) {
                let row = &mut output[self.output_rows.start(batch, head, query)..][..v.width];
                Arithmetic::Mul.map(isa, result, &[1.0 / sum], row);
            }
        }
    }

    /// Turns a query's scores, from key `origin` on, into weights, and gives what its result is to be divided by.
    fn weigh(&self, query: [usize; 3], origin: usize, row: &mut [f32]) -> f32 {
        let keys = self.visible(query[0], query[2]);
        let mask =
            self.mask.as_ref().filter(|_| !keys.is_empty()).map_or(&[0.0][..], |mask| mask.row(query, keys.clone()));
        if keys.is_empty() || self.settings.masked_rows_are_zero && mask.iter().all(|&term| term == f32::NEG_INFINITY) {
            row.fill(0.0);
            return 1.0;
        }
        let (first, end) = (keys.start - origin, keys.end - origin);
        if self.settings.softcap != 0.0 {
            row[first..end].iter_mut().for_each(|score| *score *= self.settings.softcap);
        }
        row[..first].fill(0.0);
        row[end..].fill(0.0);
        attention_weights(
            self.isa,
            &mut row[first..end],
            mask,
            self.sinks.map_or(f32::NEG_INFINITY, |sinks| sinks[query[1]]),
        )
    }
}
