//! The operators of a batch without padding, whose tokens are the rows of one matrix: see `optimize/unpadding`.

use std::ops::Range;

use cameo_kernels::attention::{Attention, Strided};

use super::sdpa::{BIAS, MASK, REPLACED, Sdpa, broadcast_input};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::private("KeptTokens").types(Types::of(&[DType::Bool])),
    Schema::private("RaggedSdpa").types(Types::F32).inputs(5, 9).same_type_inputs(4),
];

/// Takes whether each of `[batch, length]` tokens is needed. Gives the `[tokens, 2]` indices of those from the first needed
/// one of each sequence to its last.
#[derive(PartialEq)]
pub struct KeptTokens;

impl Buildable for KeptTokens {
    const OP: PrivateOp = PrivateOp::KeptTokens;
}

impl Operator for KeptTokens {
    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(DType::I64.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        inputs.ranked::<2>(0)?;
        output_dims([Dim::Unknown, 2.into()])
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let span = |row: &[Bool]| {
            let mut needed = row.iter().enumerate().filter(|(_, is_needed)| is_needed.get()).map(|(at, _)| at);
            needed.next().map_or(0..0, |first| first..needed.next_back().unwrap_or(first) + 1)
        };
        let spans = cx.values::<Bool>(0)?.chunks(cx.dims(0)[1].max(1)).map(span);
        let output = cx.allocate_output(0, DType::I64, &[spans.clone().map(|span| span.len()).sum(), 2])?;
        let indices = spans.zip(0..).flat_map(|(span, sequence)| span.map(move |position| [sequence, position as i64]));
        output.values::<i64>()?.as_chunks_mut().0.iter_mut().zip(indices).for_each(|(pair, indices)| *pair = indices);
        Ok(())
    }
}

/// [`Sdpa`] within each sequence, for operands of `[1, tokens, heads, size]`. Its masks are those of the padded batch.
#[derive(PartialEq)]
pub struct RaggedSdpa(pub Sdpa);

impl RaggedSdpa {
    /// The input from [`KeptTokens`].
    pub const TOKENS: usize = 4;
}

impl Buildable for RaggedSdpa {
    const OP: PrivateOp = PrivateOp::RaggedSdpa;
}

struct Sequence<'a> {
    index: usize,
    /// In the padded batch.
    positions: Range<usize>,
    first_token: usize,
    output: &'a mut [f32],
}

impl Operator for RaggedSdpa {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let ([tokens, _], [.., heads, head_size]) = (inputs.ranked(Self::TOKENS)?, inputs.ranked::<4>(0)?);
        let [.., kv_heads, value_size] = inputs.ranked::<4>(2)?;
        inputs.expect_dims(0, &[1.into(), tokens.clone(), heads.clone(), head_size.clone()])?;
        inputs.expect_dims(1, &[1.into(), tokens.clone(), kv_heads.clone(), head_size])?;
        inputs.expect_dims(2, &[1.into(), tokens.clone(), kv_heads, value_size.clone()])?;
        output_dims([1.into(), tokens, heads, value_size])
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let ([heads, head_size], [kv_heads, value_size]) =
            ([2, 3].map(|axis| cx.dims(0)[axis]), [2, 3].map(|axis| cx.dims(2)[axis]));
        let (mut output, mut sequences, mut first_token) = (cx.output_values::<f32>(0)?, Vec::new(), 0);
        for own in cx.values::<i64>(Self::TOKENS)?.as_chunks::<2>().0.chunk_by(|a, b| a[0] == b[0]) {
            let ([index, first], output) =
                (own[0].map(|at| at as usize), output.split_off_mut(..own.len() * heads * value_size));
            let output = output.expect("the output has a row for each token");
            sequences.push(Sequence { index, positions: first..first + own.len(), first_token, output });
            first_token += own.len();
        }
        let [batch, end] = sequences.iter().fold([0, 0], |[_, end], own| [own.index + 1, own.positions.end.max(end)]);
        for dims in [MASK, REPLACED, BIAS].into_iter().filter_map(|input| Some(cx.optional(input)?.dims)) {
            let fits = dims.len() <= 4
                && dims.iter().rev().zip([end, end, heads, batch]).all(|(&dim, least)| dim == 1 || dim >= least);
            ensure!(fits, ShapeMismatch, "the dims {dims:?} of the mask do not broadcast to those of the scores");
        }

        let (operands, masks) = (
            [cx.values::<f32>(0)?, cx.values(1)?, cx.values(2)?],
            [MASK, REPLACED, BIAS].map(|input| broadcast_input(cx, input)),
        );
        let [mask, replaced, bias] = masks;
        let (masks, Sdpa { scale, softcap, undefined, bf16, .. }) = ([mask?, replaced?, bias?], self.0);
        let attention = |Sequence { index, positions, first_token, .. }: &Sequence| {
            let operand = |input: usize, heads: usize, size: usize| Strided {
                values: &operands[input][first_token * heads * size..],
                strides: [0, size, heads * size, 1],
            };
            let [mask, replaced, bias] = masks.map(|mask| {
                let (Strided { values, strides }, last) = (mask?, positions.len() - 1);
                let start = index * strides[0] + positions.start * (strides[2] + strides[3]);
                Some(Strided {
                    values: &values[start..=start + (heads - 1) * strides[1] + last * (strides[2] + strides[3])],
                    strides,
                })
            });
            Attention {
                query_dims: [1, heads, positions.len(), head_size],
                value_dims: [1, kv_heads, positions.len(), value_size],
                queries: operand(0, heads, head_size),
                keys: operand(1, kv_heads, head_size),
                values: operand(2, kv_heads, value_size),
                mask,
                bias,
                replaced,
                bounds: [None; 2],
                sinks: None,
                scale: scale.unwrap_or(1.0 / (head_size as f32).sqrt()),
                softcap,
                undefined,
                output_bshd: true,
                bf16,
            }
        };
        let (isa, parallel, cost) = (cx.isa(), cx.parallel(), |own: &Sequence| own.positions.len().pow(2));
        let scratch_len = sequences.iter().map(|own| attention(own).scratch_len()).max().unwrap_or(0);
        let scratch = cx.scratch(scratch_len.saturating_mul(parallel.threads()))?;
        // A short sequence is one task, and the threads share the heads of a long one.
        let max_cost = sequences.iter().map(cost).sum::<usize>() / (8 * parallel.threads());
        let (mut short, long): (Vec<_>, Vec<_>) = sequences.into_iter().partition(|own| cost(own) <= max_cost);
        long.into_iter().for_each(|own| attention(&own).run(isa, parallel, scratch, own.output));
        parallel.for_each_chunk_with(&mut short, 1, scratch, &|_, own, scratch| {
            attention(&own[0]).run(isa, parallel.serial(), scratch, own[0].output)
        });
        Ok(())
    }
}
