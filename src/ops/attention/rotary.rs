//! Rotary position embeddings.

use super::SINGLES;
use super::heads::{HeadLayout, Heads, count_to};
use crate::ops::domains::MICROSOFT;
use crate::ops::layout::{ANY, expect, expect_rank};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("RotaryEmbedding", 23, |node| {
        embedding(node, [node.input(1), node.input(2)], |_| Ok(node.optional(3)))
    })
    .of(SINGLES)
    .inputs(3, 4)
    .alike(3),
    Schema::decomposed("RotaryEmbedding", 1, microsofts).of(SINGLES).inputs(4, 4).alike(1).within(MICROSOFT),
    Schema::native("Rotate", 1, Rotate::read).of(Types::F32).inputs(3, 4).alike(3).within(PRIVATE),
    Schema::native("RotateHalf", 1, |_| plain(broadcast_dims, rotate_halves))
        .of(Types::F32)
        .inputs(3, 3)
        .within(PRIVATE),
];

fn microsofts<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    node.expect_default(&["is_packed_batching"], 0i64)?;
    node.expect_default(&["scale"], 1f32)?;
    let [_, positions, cosines, sines] = node.first();
    embedding(node, [cosines, sines], |length| {
        let from_first = || (positions.reshape([1]) + count_to(length)).unsqueeze([0]);
        Ok(Some(if positions.rank()? < 2 { from_first() } else { positions }))
    })
}

/// `positions` is given the length of the sequence.
fn embedding<'a>(
    node: &Decomposition<'a>,
    [cosines, sines]: [Wire<'a>; 2],
    positions: impl FnOnce(Wire<'a>) -> Result<Option<Wire<'a>>>,
) -> Result<Vec<Wire<'a>>> {
    let (x, count, rotated_width) =
        (node.input(0), node.get_or("num_heads", 0usize)?, node.get_or("rotary_embedding_dim", 0usize)?);
    let heads = match (x.rank()?, count) {
        (4, _) => Heads::bhsd(x, "the input"),
        (_, 1..) => Heads::split(x, "the input", count),
        _ => {
            let (x, width) = (expect_rank(x, "the input", 3), cosines.dim(-1) * 2.0);
            ensure!(rotated_width == 0, InvalidModel, "rotary_embedding_dim needs num_heads");
            Heads {
                wire: x.reshape(node.body.concat(&[node.body.list(&[0i64, 0, -1]), width], 0)),
                order: HeadLayout::Bshd,
            }
        }
    };
    let positions = positions(heads.length())?;
    let width = if rotated_width == 0 { heads.dims()[3] } else { node.body.list(&[rotated_width as i64]) };
    let rows = node.body.list(&vec![ANY; if positions.is_some() { 1 } else { 2 }]);
    let cosines = expect(cosines, "cos_cache", &[rows, width / 2.0]);
    rotated(heads, [cosines, sines], positions, node.get_or("interleaved", false)?).joined().done()
}

/// Turns the first pairs of each row by the angles of its position. Without `positions`, the tables
/// of cosines and sines have a row for each token.
pub fn rotated<'a>(
    x: Heads<'a>,
    [cosines, sines]: [Wire<'a>; 2],
    positions: Option<Wire<'a>>,
    interleaved: bool,
) -> Heads<'a> {
    Heads { wire: call!(Rotate(x.wire, cosines, sines, positions), interleaved = interleaved, bshd = x.is_bshd()), ..x }
}

struct Rotate {
    order: HeadLayout,
    /// Whether a pair is two neighbours, and not one of each half.
    interleaved: bool,
}

impl Rotate {
    fn read(reader: &AttributeReader) -> Built {
        built(Rotate {
            order: if reader.get_or("bshd", false)? { HeadLayout::Bshd } else { HeadLayout::Bhsd },
            interleaved: reader.required("interleaved")?,
        })
    }

    fn turn(&self, row: &mut [f32], cosines: &[f32], sines: &[f32]) {
        let angles = cosines.iter().zip(sines);
        let turn =
            |x: &mut f32, y: &mut f32, (cos, sin): (&f32, &f32)| (*x, *y) = (cos * *x - sin * *y, sin * *x + cos * *y);
        if self.interleaved {
            row.as_chunks_mut().0.iter_mut().zip(angles).for_each(|([x, y], angle)| turn(x, y, angle));
        } else {
            let (xs, ys) = row.split_at_mut(cosines.len());
            xs.iter_mut().zip(ys).zip(angles).for_each(|((x, y), angle)| turn(x, y, angle));
        }
    }
}

impl Operator for Rotate {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        inputs.expect_type(3, Types::of(&[DType::I64]))?;
        let [batch, _, length, width] = self.order.swap(inputs.ranked(0)?);
        let [items, tokens, pairs] = if inputs.has(3) {
            let ([items, tokens], [_, pairs]) = (inputs.ranked(3)?, inputs.ranked(1)?);
            [items, tokens, pairs]
        } else {
            inputs.ranked(1)?
        };
        ensure!(
            (items.is(1) || !items.differs(&batch)) && !tokens.differs(&length),
            ShapeMismatch,
            "there are positions for [{items}, {tokens}] tokens, not [{batch}, {length}]"
        );
        let fits = (&width - &pairs * 2).fixed().is_none_or(|rest| rest >= 0);
        ensure!(fits, ShapeMismatch, "a head of width {width} has no {pairs} pairs to rotate");
        if let Ok(table) = inputs.dims(1) {
            inputs.expect_dims(2, table)?;
        }
        one(inputs.ranked::<4>(0)?)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (x, cosines, sines) = (cx.values::<f32>(0)?, cx.values(1)?, cx.values(2)?);
        let (dims, table, positions) = (cx.dims(0), cx.dims(1), cx.optional_values::<i64>(3)?);
        if let Some(position) = positions.into_iter().flatten().find(|at| !(0..table[0] as i64).contains(at)) {
            bail!(IndexOutOfRange, "the position {position} is out of range for a cache of {}", table[0]);
        }
        let (width, pairs, items) = (dims[3], table[table.len() - 1], cx.optional(3).map_or(table, |ids| ids.dims)[0]);
        let length = self.order.swap([0, dims[1], dims[2], 0])[2];
        cx.parallel().for_each_chunk(cx.results::<f32>(0)?, TASK.next_multiple_of(width), &|start, rows| {
            rows.copy_from_slice(&x[start..][..rows.len()]);
            for (row, number) in rows.chunks_mut(width).zip(start / width..) {
                let place = [number / dims[2] / dims[1], number / dims[2] % dims[1], number % dims[2], 0];
                let [batch, _, token, _] = self.order.swap(place);
                let token = batch % items * length + token;
                let first = positions.map_or(token, |positions| positions[token] as usize) * pairs;
                self.turn(row, &cosines[first..][..pairs], &sines[first..][..pairs]);
            }
        });
        Ok(())
    }
}

/// `x · cos + (-second half of x, first half) · sin`. The three inputs have four dims, the last of one even size.
fn rotate_halves(cx: &mut Context) -> Result<()> {
    let (inputs, output) = ([cx.values::<f32>(0)?, cx.values(1)?, cx.values(2)?], cx.output(0)?);
    let (strides, dims) = ([0, 1, 2].map(|input| broadcast_strides(cx.dims(input), 4)), output.dims);
    let (width, half) = (dims[3], dims[3] / 2);
    cx.parallel().for_each_chunk(output.values::<f32>()?, TASK.next_multiple_of(width), &|start, rows| {
        for (row, number) in rows.chunks_mut(width).zip(start / width..) {
            let place = [number / dims[2] / dims[1], number / dims[2] % dims[1], number % dims[2]];
            let [x, cos, sin] = [0, 1, 2].map(|input| {
                let start: usize = place.iter().zip(&strides[input]).map(|(&at, &stride)| at * stride as usize).sum();
                (&inputs[input][start..][..half], &inputs[input][start + half..][..half])
            });
            let (first, second) = row.split_at_mut(half);
            for (at, (first, second)) in first.iter_mut().zip(second).enumerate() {
                *first = x.0[at] * cos.0[at] - x.1[at] * sin.0[at];
                *second = x.1[at] * cos.1[at] + x.0[at] * sin.1[at];
            }
        }
    });
    Ok(())
}
