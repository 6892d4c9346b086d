//! `Sdpa`, fused scaled dot-product attention: `softmax(softcap(scale · Q Kᵀ) + mask) V`. It works on a block of
//! queries at a time, so its memory is linear in the sequence lengths.
//!
//! | Input | Dims | |
//! |---|---|---|
//! | 0 queries | `[batch, heads, q_len, head_size]` | |
//! | 1 keys | `[batch, kv_heads, kv_len, head_size]` | Consecutive query heads share a KV head. |
//! | 2 values | `[batch, kv_heads, kv_len, value_head_size]` | |
//! | 3 mask | broadcasts to `[batch, heads, q_len, kv_len]` | Additive. This and the later inputs are optional. |
//! | 4 first | broadcasts to `[batch, 1, q_len, 1]` | The first key that a query attends to, as int64. |
//! | 5 end | as `first` | The exclusive end of those keys. A query with no keys gives zeros. |
//! | 6 sinks | `[heads]` | An extra softmax logit per head, with no value vector. |
//! | 7 replaced | broadcasts to the mask | Where nonzero, the mask replaces the score instead of being added. |
//! | 8 bias | as the mask | Added before the mask. |
//!
//! The output is `[batch, heads, q_len, value_head_size]`. A tensor in the BSHD layout has axes 1 and 2 swapped.

use cameo_kernels::attention::{Attention, Strided, Undefined};

use super::heads::{HeadLayout, HeadStrides};
use crate::ops::layout::copy_strided;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::private("Sdpa").types(Types::F32).inputs(3, 9).same_type_inputs(4)];

pub(super) const MASK: usize = 3;
pub(super) const FIRST: usize = 4;
pub(super) const END: usize = 5;
pub(super) const SINKS: usize = 6;
pub(super) const REPLACED: usize = 7;
pub(super) const BIAS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub struct Sdpa {
    /// The layouts of the queries, keys, values and output.
    pub layouts: [HeadLayout; 4],
    /// Defaults to 1/√head_size.
    pub scale: Option<f32>,
    /// `c` in `c · tanh(score / c)`, or 0 for no soft cap.
    pub softcap: f32,
    /// The output for a query whose softmax is undefined.
    pub undefined: Undefined,
    /// Whether the first four inputs broadcast together, as they would through `MatMul` and `Add`.
    pub broadcasts: bool,
    /// If the graph repeated the KV heads, their number after repeating, which is what takes part in broadcasting.
    pub heads: Option<usize>,
    /// Whether the operands of both GEMMs may be rounded to bf16.
    pub bf16: bool,
}

impl Buildable for Sdpa {
    const OP: PrivateOp = PrivateOp::Sdpa;
}

impl Sdpa {
    pub const MASK: usize = MASK;
    pub const BIAS: usize = BIAS;
    /// The inputs that a [ragged](super::RaggedSdpa) one lacks.
    pub const BOUNDS_AND_SINKS: [usize; 3] = [FIRST, END, SINKS];

    /// The dims of the queries, keys and values after broadcasting. All dims are in BHSD order.
    fn expanded_dims(&self, [queries, keys, values]: [[Dim; 4]; 3], mask: &[Dim]) -> Result<[[Dim; 4]; 3]> {
        if !self.broadcasts {
            return Ok([queries, keys, values]);
        }
        let outer_dims = |dims: &[Dim; 4]| [dims[0].clone(), self.heads.map_or_else(|| dims[1].clone(), Dim::from)];
        let batch_and_heads = broadcast(&broadcast(&queries[..2], &outer_dims(&keys))?, &outer_dims(&values))?;
        let scores =
            broadcast(&[&batch_and_heads[0], &batch_and_heads[1], &queries[2], &keys[2]].map(Dim::from), mask)?;
        let [batch, heads, q_len, kv_len] = &scores[..] else {
            bail!(ShapeMismatch, "the mask has the dims {}", DisplayDims(mask))
        };
        let own_kv_heads = broadcast(&keys[1..2], &values[1..2])?;
        // A single KV head is shared by all query heads, so it needs no broadcast.
        let kv_heads = if self.heads.is_some() || own_kv_heads[0].is(1) { &own_kv_heads[0] } else { heads };
        let expanded_dims = [
            [batch, heads, q_len, &queries[3]],
            [batch, kv_heads, kv_len, &keys[3]],
            [batch, kv_heads, &values[2], &values[3]],
        ];
        Ok(expanded_dims.map(|dims| dims.map(Dim::from)))
    }

    /// The queries, keys and values. In the rare case that one must be broadcast, it is expanded into `copies`.
    fn operands<'a, 'b: 'a>(
        &self,
        cx: &Context<'b>,
        copies: &'a mut [Option<Tensor>; 3],
    ) -> Result<[TensorRef<'a>; 3]> {
        let mut operands = [0, 1, 2].map(|input| cx.input(input));
        let bhsd =
            [0, 1, 2].map(|input| self.layouts[input].swap([0, 1, 2, 3].map(|axis| cx.dims(input)[axis].into())));
        let expanded_dims = self.expanded_dims(bhsd, &dims_of(cx.optional(MASK).map_or(&[], |mask| mask.dims)))?;
        for (((operand, copy), dims), layout) in operands.iter_mut().zip(copies).zip(expanded_dims).zip(self.layouts) {
            let dims = layout.swap(dims).map(|dim| dim.fixed().unwrap_or(0) as usize);
            if dims != operand.dims {
                let copy = copy.insert(Tensor::zeros(DType::F32, &dims, cx.budget())?);
                let walk = Walk::new(&dims, [&broadcast_strides(operand.dims, 4)]);
                copy_strided(cx.resources, *operand, 0, &walk, copy.dense_mut())?;
                *operand = copy.dense();
            }
        }
        Ok(operands)
    }
}

pub(super) fn check_broadcast(inputs: &Facts, input: usize, name: &str, full: &[Dim]) -> Result<()> {
    let Some(dims) = inputs.has(input).then(|| inputs.dims(input).ok()).flatten() else { return Ok(()) };
    let fits = dims.iter().rev().zip(full.iter().rev()).all(|(dim, full)| dim.is(1) || !dim.differs(full));
    let fits = fits && dims.len() <= full.len();
    ensure!(fits, ShapeMismatch, "the dims {} of {name} do not broadcast to {}", DisplayDims(dims), DisplayDims(full));
    Ok(())
}

impl Operator for Sdpa {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        inputs.check_type(SINKS, Types::F32).and(inputs.check_type(BIAS, Types::F32))?;
        let bhsd = |input: usize| Inferred::Ok(self.layouts[input].swap(inputs.ranked(input)?));
        let mask = if inputs.has(MASK) && self.broadcasts { inputs.dims(MASK)? } else { &[] };
        let [[batch, heads, q_len, head_size], key_dims, value_dims] =
            self.expanded_dims([bhsd(0)?, bhsd(1)?, bhsd(2)?], mask)?;
        let (kv_heads, kv_len, value_head_size) = (key_dims[1].clone(), key_dims[2].clone(), value_dims[3].clone());
        let shared = heads.fixed().zip(kv_heads.fixed());
        ensure!(
            shared.is_none_or(|(heads, kv_heads)| (heads as u64).is_multiple_of(kv_heads as u64)),
            ShapeMismatch,
            "{heads} heads of queries cannot share {kv_heads} heads of keys"
        );
        for (name, dims, head_size) in [("keys", &key_dims, &head_size), ("values", &value_dims, &value_head_size)] {
            let expected = [&batch, &kv_heads, &kv_len, head_size].map(Dim::from);
            let fits = !dims.iter().zip(&expected).any(|(dim, expected)| dim.differs(expected));
            ensure!(
                fits,
                ShapeMismatch,
                "by head, the {name} have the dims {}, not {}",
                DisplayDims(dims),
                DisplayDims(&expected)
            );
        }
        inputs.expect_dims(SINKS, std::slice::from_ref(&heads))?;
        for mask in [MASK, REPLACED, BIAS] {
            check_broadcast(inputs, mask, "the mask", &[&batch, &heads, &q_len, &kv_len].map(Dim::from))?;
        }
        for bound in [FIRST, END] {
            check_broadcast(inputs, bound, "the lengths", &[batch.clone(), 1.into(), q_len.clone(), 1.into()])?;
        }
        output_dims(self.layouts[3].swap([batch, heads, q_len, value_head_size]))
    }

    fn multiply_adds(&self, input_dims: &[&[usize]], results: usize) -> usize {
        let [keys, values] = [1, 2].map(|input| HeadStrides::new(input_dims[input], self.layouts[input]));
        results.saturating_mul(keys.length.saturating_mul(keys.head_size + values.head_size) / values.head_size)
    }

    fn row_axes(&self, inputs: &Facts, output: &[Dim], axis: usize) -> Option<RowAxes> {
        let [query_axis, output_axis] = [0, 3].map(|tensor| self.layouts[tensor].sequence_axis());
        let has_own_queries = inputs.dims(0).ok()?.get(query_axis) == output.get(axis);
        if axis != output_axis || !has_own_queries || [FIRST, END, SINKS].into_iter().any(|input| inputs.has(input)) {
            return None;
        }
        let mut axes = vec![None; BIAS + 1];
        axes[0] = Some(query_axis);
        for mask in [MASK, REPLACED, BIAS] {
            axes[mask] = broadcast_row_axis(inputs, mask, &output[axis], 2)?;
        }
        Some(axes)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let mut copies = [None, None, None];
        let (tensors, output) = (self.operands(cx, &mut copies)?, cx.output_values(0)?);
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
            bias: broadcast_input(cx, BIAS)?,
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

/// A view of an optional input, broadcast to the four dims of the scores.
pub(super) fn broadcast_input<'a, T: Element>(cx: &Context<'a>, input: usize) -> Result<Option<Strided<'a, T>>> {
    Ok(cx.optional_values(input)?.map(|values| {
        let strides = broadcast_strides(cx.dims(input), 4);
        Strided { values, strides: std::array::from_fn(|axis| strides[axis] as usize) }
    }))
}
