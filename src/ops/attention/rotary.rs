//! Rotary position embeddings (RoPE).

use super::F32_AND_HALVES;
use super::heads::{HeadLayout, Heads, arange};
use crate::ops::domains::MICROSOFT;
use crate::ops::layout::{ANY, expect, expect_rank};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("RotaryEmbedding", 23, |node| {
        embedding(node, [node.input(1), node.input(2)], |_| Ok(node.optional(3)))
    })
    .types(F32_AND_HALVES)
    .inputs(3, 4)
    .same_type_inputs(3),
    Schema::decomposed("RotaryEmbedding", 1, contrib_embedding)
        .types(F32_AND_HALVES)
        .inputs(4, 4)
        .same_type_inputs(1)
        .domain(MICROSOFT),
    Schema::native("Rotate", 1, Rotate::read).types(Types::F32).inputs(3, 4).same_type_inputs(3).domain(PRIVATE),
    Schema::native("RotateHalf", 1, |_| plain(broadcast_dims, rotate_halves))
        .types(Types::F32)
        .inputs(3, 3)
        .domain(PRIVATE),
];

fn contrib_embedding<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    node.check_default(&["is_packed_batching"], 0i64)?;
    node.check_default(&["scale"], 1f32)?;
    let [_, positions, cosines, sines] = node.first();
    embedding(node, [cosines, sines], |length| {
        let from_first = || (positions.reshape([1]) + arange(length)).unsqueeze([0]);
        Ok(Some(if positions.rank()? < 2 { from_first() } else { positions }))
    })
}

/// The decomposition that both `RotaryEmbedding` operators share. `positions` maps the sequence length to the position
/// IDs.
fn embedding<'a>(
    node: &Decomposition<'a>,
    [cosines, sines]: [Wire<'a>; 2],
    positions: impl FnOnce(Wire<'a>) -> Result<Option<Wire<'a>>>,
) -> Result<Vec<Wire<'a>>> {
    let x = node.input(0);
    let num_heads = node.get_or("num_heads", 0usize)?;
    let rotary_dim = node.get_or("rotary_embedding_dim", 0usize)?;
    let heads = match (x.rank()?, num_heads) {
        (4, _) => Heads::bhsd(x, "the input"),
        (_, 1..) => Heads::split(x, "the input", num_heads),
        _ => {
            let (x, head_size) = (expect_rank(x, "the input", 3), cosines.dim(-1) * 2.0);
            ensure!(rotary_dim == 0, InvalidModel, "rotary_embedding_dim needs num_heads");
            Heads {
                wire: x.reshape(node.body.concat(&[node.body.list(&[0i64, 0, -1]), head_size], 0)),
                layout: HeadLayout::Bshd,
            }
        }
    };
    let positions = positions(heads.length())?;
    let rotated_size = if rotary_dim == 0 { heads.dims()[3] } else { node.body.list(&[rotary_dim as i64]) };
    let rows = node.body.list(&vec![ANY; if positions.is_some() { 1 } else { 2 }]);
    let cosines = expect(cosines, "cos_cache", &[rows, rotated_size / 2.0]);
    apply_rotary(heads, [cosines, sines], positions, node.get_or("interleaved", false)?).merged().done()
}

/// Rotates the leading pairs of each row by the angles for its position. Without `positions`, the cosine and sine
/// tables have one row per token.
pub fn apply_rotary<'a>(
    x: Heads<'a>,
    [cosines, sines]: [Wire<'a>; 2],
    positions: Option<Wire<'a>>,
    interleaved: bool,
) -> Heads<'a> {
    Heads { wire: call!(Rotate(x.wire, cosines, sines, positions), interleaved = interleaved, bshd = x.is_bshd()), ..x }
}

struct Rotate {
    layout: HeadLayout,
    /// Whether a pair is two adjacent elements (GPT-J style), rather than one from each half (GPT-NeoX style).
    interleaved: bool,
}

impl Rotate {
    fn read(reader: &AttributeReader) -> Built {
        built(Rotate {
            layout: if reader.get_or("bshd", false)? { HeadLayout::Bshd } else { HeadLayout::Bhsd },
            interleaved: reader.required("interleaved")?,
        })
    }

    fn rotate(&self, row: &mut [f32], cosines: &[f32], sines: &[f32]) {
        let angles = cosines.iter().zip(sines);
        let rotate =
            |x: &mut f32, y: &mut f32, (cos, sin): (&f32, &f32)| (*x, *y) = (cos * *x - sin * *y, sin * *x + cos * *y);
        if self.interleaved {
            row.as_chunks_mut().0.iter_mut().zip(angles).for_each(|([x, y], angle)| rotate(x, y, angle));
        } else {
            let (xs, ys) = row.split_at_mut(cosines.len());
            xs.iter_mut().zip(ys).zip(angles).for_each(|((x, y), angle)| rotate(x, y, angle));
        }
    }
}

impl Operator for Rotate {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        inputs.check_type(3, Types::of(&[DType::I64]))?;
        let [batch, _, length, head_size] = self.layout.swap(inputs.ranked(0)?);
        let [position_batch, tokens, pairs] = if inputs.has(3) {
            let ([position_batch, tokens], [_, pairs]) = (inputs.ranked(3)?, inputs.ranked(1)?);
            [position_batch, tokens, pairs]
        } else {
            inputs.ranked(1)?
        };
        ensure!(
            (position_batch.is(1) || !position_batch.differs(&batch)) && !tokens.differs(&length),
            ShapeMismatch,
            "there are positions for [{position_batch}, {tokens}] tokens, not [{batch}, {length}]"
        );
        let fits = (&head_size - &pairs * 2).fixed().is_none_or(|rest| rest >= 0);
        ensure!(fits, ShapeMismatch, "a head of width {head_size} has no {pairs} pairs to rotate");
        if let Ok(table) = inputs.dims(1) {
            inputs.expect_dims(2, table)?;
        }
        output_dims(inputs.ranked::<4>(0)?)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (x, cosines, sines) = (cx.values::<f32>(0)?, cx.values(1)?, cx.values(2)?);
        let (dims, table, positions) = (cx.dims(0), cx.dims(1), cx.optional_values::<i64>(3)?);
        if let Some(position) = positions.into_iter().flatten().find(|index| !(0..table[0] as i64).contains(index)) {
            bail!(IndexOutOfRange, "the position {position} is out of range for a cache of {}", table[0]);
        }
        let head_size = dims[3];
        let pairs = table[table.len() - 1];
        let position_batch = cx.optional(3).map_or(table, |ids| ids.dims)[0];
        let length = self.layout.swap([0, dims[1], dims[2], 0])[2];
        cx.parallel().for_each_chunk(
            cx.output_values::<f32>(0)?,
            TASK_ELEMENTS.next_multiple_of(head_size),
            &|start, rows| {
                rows.copy_from_slice(&x[start..][..rows.len()]);
                for (row, row_index) in rows.chunks_mut(head_size).zip(start / head_size..) {
                    let indices =
                        [row_index / dims[2] / dims[1], row_index / dims[2] % dims[1], row_index % dims[2], 0];
                    let [batch, _, token, _] = self.layout.swap(indices);
                    let token = batch % position_batch * length + token;
                    let first = positions.map_or(token, |positions| positions[token] as usize) * pairs;
                    self.rotate(row, &cosines[first..][..pairs], &sines[first..][..pairs]);
                }
            },
        );
        Ok(())
    }
}

/// `x · cos + rotate_half(x) · sin`, where `rotate_half(x)` is the negated second half of `x` followed by its first
/// half. All three inputs have four dims, and the same even last dim.
fn rotate_halves(cx: &mut Context) -> Result<()> {
    let (inputs, output) = ([cx.values::<f32>(0)?, cx.values(1)?, cx.values(2)?], cx.output(0)?);
    let (strides, dims) = ([0, 1, 2].map(|input| broadcast_strides(cx.dims(input), 4)), output.dims);
    let (head_size, half) = (dims[3], dims[3] / 2);
    cx.parallel().for_each_chunk(output.values::<f32>()?, TASK_ELEMENTS.next_multiple_of(head_size), &|start, rows| {
        for (row, row_index) in rows.chunks_mut(head_size).zip(start / head_size..) {
            let indices = [row_index / dims[2] / dims[1], row_index / dims[2] % dims[1], row_index % dims[2]];
            let [x, cos, sin] = [0, 1, 2].map(|input| {
                let start: usize =
                    indices.iter().zip(&strides[input]).map(|(&index, &stride)| index * stride as usize).sum();
                (&inputs[input][start..][..half], &inputs[input][start + half..][..half])
            });
            let (first, second) = row.split_at_mut(half);
            for (index, (first, second)) in first.iter_mut().zip(second).enumerate() {
                *first = x.0[index] * cos.0[index] - x.1[index] * sin.0[index];
                *second = x.1[index] * cos.1[index] + x.0[index] * sin.1[index];
            }
        }
    });
    Ok(())
}
