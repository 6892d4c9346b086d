//! Padding and cropping.

use super::mover;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    mover("Pad", 2, Pad::read).inputs(2, 4).attributes_as_inputs(&[("pads", 1), ("value", 2)]),
    Schema::decomposed("CenterCropPad", 18, center_crop_pad).role(Role::Moves).inputs(2, 2).alike(1),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Pad {
    Constant,
    Reflect,
    Edge,
    Wrap,
}

/// A size, the size once it is padded, and the pads.
type Axis = (usize, usize, [i64; 2]);

/// The pads before and after each axis.
fn pads_by_axis<T: Clone>(pads: &[T], axes: Option<List<i64>>, rank: usize, zero: T) -> Result<List<[T; 2]>> {
    let axes = axes.map_or_else(|| Ok((0..rank).collect()), |axes| axes_within(&axes, rank))?;
    ensure!(
        pads.len() == 2 * axes.len(),
        ShapeMismatch,
        "{} axes take {} pads, not {}",
        axes.len(),
        2 * axes.len(),
        pads.len()
    );
    let mut by_axis: List<_> = smallvec![[zero.clone(), zero]; rank];
    axes.iter().enumerate().for_each(|(at, &axis)| by_axis[axis] = [pads[at].clone(), pads[axes.len() + at].clone()]);
    Ok(by_axis)
}

/// What negative pads leave of a dim.
fn kept(dim: usize, pads: [i64; 2]) -> i64 {
    pads.iter().fold(dim as i64, |kept, &pad| kept.saturating_add(pad.min(0)))
}

impl Pad {
    const PADS: usize = 1;
    const VALUE: usize = 2;
    const AXES: usize = 3;

    /// The pads before and after each axis, if they are known and filled with zeros.
    pub fn zero_padding(self, inputs: &Facts) -> Option<List<[i64; 2]>> {
        let is_zero = |value: TensorRef| value.len() == 1 && value.float().is_ok_and(|value| value == 0.0);
        if self != Pad::Constant || inputs.has(Pad::VALUE) && !inputs.tensor(Pad::VALUE).is_ok_and(is_zero) {
            return None;
        }
        let (pads, axes) = (inputs.ints(Pad::PADS).ok()?, inputs.optional_ints(Pad::AXES).ok()?);
        pads_by_axis(&pads, axes, inputs.dims(0).ok()?.len(), 0).ok()
    }

    fn read(reader: &AttributeReader) -> Built {
        built(reader.choice(
            "mode",
            &[("constant", Pad::Constant), ("reflect", Pad::Reflect), ("edge", Pad::Edge), ("wrap", Pad::Wrap)],
        )?)
    }

    /// Where a place of the output comes from along a dim, if not from the constant. Negative pads crop first.
    fn source(self, place: usize, dim: usize, [before, after]: [i64; 2]) -> Option<usize> {
        let (first, kept, place) =
            (before.min(0).saturating_neg(), kept(dim, [before, after]), place as i64 - before.max(0));
        let within = match self {
            _ if (0..kept).contains(&place) => place,
            Pad::Constant => return None,
            Pad::Edge => place.clamp(0, kept - 1),
            Pad::Wrap => place.rem_euclid(kept),
            Pad::Reflect => kept - 1 - (place.rem_euclid((2 * kept - 2).max(1)) - (kept - 1)).abs(),
        };
        Some((first + within) as usize)
    }

    /// Fills `output` from `input`, both of which are what is left of their tensors at some axis. The output
    /// has the places from `first` on along that axis, with `item_len` elements at each.
    fn fill<T: Clone>(self, input: &[T], output: &mut [T], [first, item_len]: [usize; 2], axes: &[Axis], value: &T) {
        let [(dim, padded, pads), inner_axes @ ..] = axes else { unreachable!("an axis is padded") };
        let (inner, last) = (input.len() / (*dim).max(1), first + output.len() / item_len);
        // At the last padded axis, what is kept is one run.
        let start = pads[0].clamp(first as i64, last as i64) as usize;
        let end = if inner_axes.is_empty() {
            (*padded as i64 - pads[1].max(0)).clamp(start as i64, last as i64) as usize
        } else {
            start
        };
        if let Some(source) = self.source(start, *dim, *pads).filter(|_| start < end) {
            output[(start - first) * inner..(end - first) * inner]
                .clone_from_slice(&input[source * inner..][..(end - start) * inner]);
        }
        for place in (first..start).chain(end..last) {
            let item = &mut output[(place - first) * item_len..][..item_len];
            match (self.source(place, *dim, *pads).map(|source| &input[source * inner..][..inner]), inner_axes) {
                (None, _) => item.fill(value.clone()),
                (Some(source), []) => item.clone_from_slice(source),
                (Some(source), [(_, padded, _), ..]) => {
                    self.fill(source, item, [0, item_len / padded], inner_axes, value)
                }
            }
        }
    }
}

impl AnyLayout for Pad {
    fn on_source(&self, inputs: &Facts, order: &[i64]) -> Option<Relayout> {
        let axes = match inputs.optional_ints(Pad::AXES).ok()? {
            Some(axes) => source_axes(order, &axes)?,
            None => order.to_vec(),
        };
        Some(Relayout::with_axes_input(Pad::AXES, axes, order))
    }

    fn prefers_channels_last(&self) -> bool {
        true
    }
}

impl Operator for Pad {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        inputs.expect_type(Pad::VALUE, Types::of(&[inputs.dtype(0)]))?;
        let dims = inputs.dims(0)?;
        let (pads, axes) = match inputs.list(Pad::PADS).and_then(|pads| Ok((pads, inputs.optional_ints(Pad::AXES)?))) {
            Err(Unsettled::Unknown) => return one(dims.iter().map(|_| Dim::Unknown)),
            known => known?,
        };
        let pads = pads_by_axis(&pads, axes, dims.len(), Dim::Fixed(0))?;
        one(dims.iter().zip(&pads).map(|(dim, [before, after])| dim + before + after))
    }

    fn any_layout(&self) -> Option<&dyn AnyLayout> {
        Some(self)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (input, output) = (cx.input(0), cx.output(0)?);
        let pads = pads_by_axis(
            &cx.input(Pad::PADS).ints()?,
            cx.optional(Pad::AXES).map(TensorRef::ints).transpose()?,
            input.rank(),
            0,
        )?;
        ensure!(
            *self == Pad::Constant || input.dims.iter().zip(&pads).all(|(&dim, &pads)| kept(dim, pads) > 0),
            ShapeMismatch,
            "a tensor that is empty, or cropped to nothing, can only be padded with a constant"
        );
        let padded_axes = pads.iter().rposition(|&pads| pads != [0, 0]).map_or(0, |last| last + 1);
        let axes = (0..padded_axes).map(|axis| (input.dims[axis], output.dims[axis], pads[axis]));
        let axes: List<Axis> = axes.filter(|&axis| axis != (1, 1, [0, 0])).collect();
        let Some(item_len) = axes.first().map(|&(_, padded, _)| output.len() / padded) else {
            output.copy_from(input);
            return Ok(());
        };
        with_stored!(input.dtype, T => {
            let value = cx.optional(Pad::VALUE).and_then(|value| value.stored::<T>().first().cloned()).unwrap_or_default();
            cx.parallel().for_each_chunk(output.stored(), TASK.next_multiple_of(item_len), &|start, items| {
                self.fill(input.stored::<T>(), items, [start / item_len, item_len], &axes, &value);
            });
        });
        Ok(())
    }
}

fn center_crop_pad<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let x = node.input(0);
    let axes = node.get::<Vec<i64>>("axes")?.map_or_else(|| x.axes_from(0), |axes| node.body.list(&axes));
    let growth = node.input(1).cast(DType::I64) - call!(Gather(x.shape(), axes));
    let before = growth / 2.0;
    call!(Pad(x, node.body.concat(&[before, growth - before], 0), None, axes)).done()
}
