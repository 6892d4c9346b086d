//! `Sdpa`: `softmax(cap(scale · Q Kᵀ) + mask) V`, a block of queries at a time, so that its memory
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
//! | 7 replaced | broadcasts to the mask | Where it is not zero, the mask is not added to the score, but replaces it. |
//!
//! The output is `[batch, heads, queries, value width]`. A tensor in the BSHD layout has its axes 1 and 2 swapped.

use cameo_kernels::attention::{Attention, Strided, Undefined};

use super::heads::{HeadLayout, Rows};
use crate::ops::layout::copy_strided;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::private("Sdpa").of(Types::F32).inputs(3, 8).alike(4)];

const MASK: usize = 3;
const FIRST: usize = 4;
const END: usize = 5;
const SINKS: usize = 6;
const REPLACED: usize = 7;

#[derive(Clone, Copy, PartialEq)]
pub struct Sdpa {
    /// Of the queries, keys, values and output.
    pub layouts: [HeadLayout; 4],
    /// 1/√width by default.
    pub scale: Option<f32>,
    /// `c` in `c · tanh(score / c)`, or 0.
    pub softcap: f32,
    pub undefined: Undefined,
    /// Whether the first four inputs broadcast together, as they would through `MatMul` and `Add`.
    pub broadcasts: bool,
    /// How many heads the keys and values count as when they broadcast, if their own are repeated.
    pub heads: Option<usize>,
    /// Whether the operands of both GEMMs may be rounded to bf16.
    pub bf16: bool,
}

impl Buildable for Sdpa {
    const OP: PrivateOp = PrivateOp::Sdpa;
}

impl Sdpa {
    /// The dims that the queries, keys and values, given by head, stand for once they are broadcast.
    fn spread(&self, [queries, keys, values]: [[Dim; 4]; 3], mask: &[Dim]) -> Result<[[Dim; 4]; 3]> {
        if !self.broadcasts {
            return Ok([queries, keys, values]);
        }
        let served = |dims: &[Dim; 4]| [dims[0].clone(), self.heads.map_or_else(|| dims[1].clone(), Dim::from)];
        let stack = broadcast(&broadcast(&queries[..2], &served(&keys))?, &served(&values))?;
        let scores = broadcast(&[&stack[0], &stack[1], &queries[2], &keys[2]].map(Dim::from), mask)?;
        let [batch, heads, rows, columns] = &scores[..] else {
            bail!(ShapeMismatch, "the mask has the dims {}", Shown(mask))
        };
        let own = broadcast(&keys[1..2], &values[1..2])?;
        // One head of keys and values serves all as it is.
        let groups = if self.heads.is_some() || own[0].is(1) { &own[0] } else { heads };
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
        let bhsd =
            [0, 1, 2].map(|input| self.layouts[input].swap([0, 1, 2, 3].map(|axis| cx.dims(input)[axis].into())));
        let spread = self.spread(bhsd, &dims_of(cx.optional(MASK).map_or(&[], |mask| mask.dims)))?;
        for (((operand, copy), dims), order) in operands.iter_mut().zip(copies).zip(spread).zip(self.layouts) {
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

impl Operator for Sdpa {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        inputs.expect_type(SINKS, Types::F32)?;
        let bhsd = |input: usize| Inferred::Ok(self.layouts[input].swap(inputs.ranked(input)?));
        let mask = if inputs.has(MASK) && self.broadcasts { inputs.dims(MASK)? } else { &[] };
        let [[batch, heads, queries, width], key_dims, value_dims] =
            self.spread([bhsd(0)?, bhsd(1)?, bhsd(2)?], mask)?;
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
        for mask in [MASK, REPLACED] {
            expect_broadcast(inputs, mask, "the mask", &[&batch, &heads, &queries, &keys].map(Dim::from))?;
        }
        for bound in [FIRST, END] {
            expect_broadcast(inputs, bound, "the lengths", &[batch.clone(), 1.into(), queries.clone(), 1.into()])?;
        }
        one(self.layouts[3].swap([batch, heads, queries, value_width]))
    }

    fn multiply_adds(&self, input_dims: &[&[usize]], results: usize) -> usize {
        let [keys, values] = [1, 2].map(|input| Rows::new(input_dims[input], self.layouts[input]));
        results.saturating_mul(keys.length.saturating_mul(keys.width + values.width) / values.width)
    }

    fn row_axes(&self, inputs: &Facts, output: &[Dim], axis: usize) -> Option<RowAxes> {
        let [query_axis, output_axis] = [0, 3].map(|tensor| self.layouts[tensor].sequence_axis());
        let has_own_queries = inputs.dims(0).ok()?.get(query_axis) == output.get(axis);
        if axis != output_axis || !has_own_queries || [FIRST, END, SINKS].into_iter().any(|input| inputs.has(input)) {
            return None;
        }
        let mut axes = vec![None; REPLACED + 1];
        axes[0] = Some(query_axis);
        for mask in [MASK, REPLACED] {
            axes[mask] = broadcast_row_axis(inputs, mask, &output[axis], 2)?;
        }
        Some(axes)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let mut copies = [None, None, None];
        let (tensors, output) = (self.operands(cx, &mut copies)?, cx.results(0)?);
        let [query_dims, _, value_dims] =
            [0, 1, 2].map(|input| self.layouts[input].swap([0, 1, 2, 3].map(|axis| tensors[input].dims[axis])));
        if value_dims[2] == 0 {
            output.fill(0.0);
            return Ok(());
        }
        let operand = |input: usize| {
            let dims = tensors[input].dims;
            let strides = self.layouts[input].swap([dims[1] * dims[2] * dims[3], dims[2] * dims[3], dims[3], 1]);
            tensors[input].values().map(|values| Strided { values, strides })
        };
        let attention = Attention {
            query_dims,
            value_dims,
            queries: operand(0)?,
            keys: operand(1)?,
            values: operand(2)?,
            mask: broadcast_input(cx, MASK)?,
            replaced: broadcast_input(cx, REPLACED)?,
            bounds: [broadcast_input(cx, FIRST)?, broadcast_input(cx, END)?],
            sinks: cx.optional_values(SINKS)?,
            scale: self.scale.unwrap_or(1.0 / (query_dims[3].max(1) as f32).sqrt()),
            softcap: self.softcap,
            undefined: self.undefined,
            output_bshd: self.layouts[3] == HeadLayout::Bshd,
            bf16: self.bf16,
        };
        let scratch = cx.scratch(attention.scratch_len().saturating_mul(cx.parallel().threads()))?;
        attention.run(cx.isa(), cx.parallel(), scratch, output);
        Ok(())
    }
}

/// An input that is read as if it had all four dims of the scores.
fn broadcast_input<'a, T: Element>(cx: &Context<'a>, input: usize) -> Result<Option<Strided<'a, T>>> {
    Ok(cx.optional_values(input)?.map(|values| {
        let strides = broadcast_strides(cx.dims(input), 4);
        Strided { values, strides: std::array::from_fn(|axis| strides[axis] as usize) }
    }))
}
