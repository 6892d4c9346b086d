//! Pad and CenterCropPad.

use std::ops::Range;

use super::data_movement;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    data_movement("Pad", 2, Pad::read).inputs(2, 4).attributes_as_inputs(&[("pads", 1), ("value", 2)]),
    Schema::decomposed("CenterCropPad", 18, center_crop_pad).role(Role::Moves).inputs(2, 2).same_type_inputs(1),
];

/// The operator is just its `mode` attribute.
#[derive(Clone, Copy, PartialEq)]
pub enum Pad {
    Constant,
    Reflect,
    Edge,
    Wrap,
}

/// One axis of a tensor that is being padded.
#[derive(Clone, Copy, PartialEq)]
struct Axis {
    input_len: usize,
    output_len: usize,
    /// The pads before and after the data. Negative ones crop.
    pads: [i64; 2],
    /// The elements at one position, in the input and in the output.
    strides: [usize; 2],
}

/// How to pad each line of the last axis by a few elements, worked out once for all.
struct Line {
    /// Where in the output the input goes. It is empty if that is too short to be worth a copy.
    data: Range<usize>,
    /// Each other position, and its source.
    edges: smallvec::SmallVec<[(usize, Option<usize>); Line::MAX_EDGES]>,
}

impl Line {
    const MAX_EDGES: usize = 8;

    fn of(mode: Pad, axis: &Axis) -> Option<Line> {
        let [before, after] = [usize::try_from(axis.pads[0]).ok()?, usize::try_from(axis.pads[1]).ok()?];
        (axis.strides[0] == 1 && before + after <= Line::MAX_EDGES).then(|| {
            let data = if axis.output_len <= Line::MAX_EDGES { 0..0 } else { before..before + axis.input_len };
            let edges = (0..data.start).chain(data.end..axis.output_len);
            Line { edges: edges.map(|at| (at, mode.source(at, axis.input_len, axis.pads))).collect(), data }
        })
    }

    #[inline(always)]
    fn fill<T: Clone>(&self, input: &[T], output: &mut [T], value: &T) {
        if !self.data.is_empty() {
            output[self.data.clone()].clone_from_slice(&input[..self.data.len()]);
        }
        for &(position, source) in &self.edges {
            output[position].clone_from(source.map_or(value, |source| &input[source]));
        }
    }
}

/// Regroups ONNX's `pads` list as `[before, after]` for each axis.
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
    axes.iter().enumerate().for_each(|(i, &axis)| by_axis[axis] = [pads[i].clone(), pads[axes.len() + i].clone()]);
    Ok(by_axis)
}

/// The size of a dim after negative pads have cropped it.
fn cropped_len(dim: usize, pads: [i64; 2]) -> i64 {
    pads.iter().fold(dim as i64, |len, &pad| len.saturating_add(pad.min(0)))
}

impl Pad {
    const PADS: usize = 1;
    const VALUE: usize = 2;
    const AXES: usize = 3;

    /// The pads before and after each axis, if they are known and the padding is a constant zero.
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

    /// Maps an output position along an axis to an input position, or to `None` for the constant value. Negative pads
    /// crop first.
    #[inline(always)]
    fn source(self, position: usize, dim: usize, [before, after]: [i64; 2]) -> Option<usize> {
        let first = before.min(0).saturating_neg();
        let len = cropped_len(dim, [before, after]);
        let position = position as i64 - before.max(0);
        let within = match self {
            _ if (0..len).contains(&position) => position,
            Pad::Constant => return None,
            Pad::Edge => position.clamp(0, len - 1),
            Pad::Wrap => position.rem_euclid(len),
            Pad::Reflect if (1 - len..2 * len - 1).contains(&position) => len - 1 - (position.abs() - (len - 1)).abs(),
            Pad::Reflect => len - 1 - (position.rem_euclid((2 * len - 2).max(1)) - (len - 1)).abs(),
        };
        Some((first + within) as usize)
    }

    /// Pads recursively along `axes`. `input` is one whole sub-tensor over those axes. `output` covers `positions` of
    /// the outermost of them.
    fn fill<T: Clone>(self, input: &[T], output: &mut [T], positions: Range<usize>, axes: &[Axis], value: &T) {
        let [axis, inner_axes @ ..] = axes else { unreachable!("an axis is padded") };
        let Some(next) = inner_axes.first() else { return self.fill_line(input, output, positions, axis, value) };
        let line = (inner_axes.len() == 1).then(|| Line::of(self, next)).flatten();
        for (position, item) in positions.zip(output.chunks_exact_mut(axis.strides[1])) {
            let source = self.source(position, axis.input_len, axis.pads).map(|at| &input[at * axis.strides[0]..]);
            match (source, &line) {
                (None, _) => item.fill(value.clone()),
                (Some(source), Some(line)) => line.fill(source, item, value),
                (Some(source), None) if inner_axes.len() == 1 => {
                    self.fill_line(source, item, 0..next.output_len, next, value)
                }
                (Some(source), None) => self.fill(source, item, 0..next.output_len, inner_axes, value),
            }
        }
    }

    /// [`Pad::fill`] for the innermost padded axis, along which the data takes a single copy.
    #[inline(always)]
    fn fill_line<T: Clone>(self, input: &[T], output: &mut [T], positions: Range<usize>, axis: &Axis, value: &T) {
        let (&Axis { input_len, output_len, pads, strides: [len, _] }, first) = (axis, positions.start);
        let start = pads[0].clamp(first as i64, positions.end as i64) as usize;
        let end = (output_len as i64 - pads[1].max(0)).clamp(start as i64, positions.end as i64) as usize;
        let mut copy = |position: usize, count: usize| {
            let items = &mut output[(position - first) * len..][..count * len];
            match (self.source(position, input_len, pads), items) {
                (None, [item]) => item.clone_from(value),
                (None, items) => items.fill(value.clone()),
                (Some(source), [item]) => item.clone_from(&input[source * len]),
                (Some(source), items) => items.clone_from_slice(&input[source * len..][..count * len]),
            }
        };
        if start < end {
            copy(start, end - start);
        }
        for position in (first..start).chain(end..positions.end) {
            copy(position, 1);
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
        inputs.check_type(Pad::VALUE, Types::of(&[inputs.dtype(0)]))?;
        let dims = inputs.dims(0)?;
        let (pads, axes) = match inputs.list(Pad::PADS).and_then(|pads| Ok((pads, inputs.optional_ints(Pad::AXES)?))) {
            Err(InferError::Unknown) => return output_dims(dims.iter().map(|_| Dim::Unknown)),
            known => known?,
        };
        let pads = pads_by_axis(&pads, axes, dims.len(), Dim::Fixed(0))?;
        output_dims(dims.iter().zip(&pads).map(|(dim, [before, after])| dim + before + after))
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
            *self == Pad::Constant || input.dims.iter().zip(&pads).all(|(&dim, &pads)| cropped_len(dim, pads) > 0),
            ShapeMismatch,
            "a tensor that is empty, or cropped to nothing, can only be padded with a constant"
        );
        let padded_axes = pads.iter().rposition(|&pads| pads != [0, 0]).map_or(0, |last| last + 1);
        let strides = |axis: usize| [input.dims, output.dims].map(|dims| dims[axis + 1..].iter().product());
        let axes: List<Axis> = (0..padded_axes)
            .map(|axis| Axis {
                input_len: input.dims[axis],
                output_len: output.dims[axis],
                pads: pads[axis],
                strides: strides(axis),
            })
            .filter(|axis| axis.input_len != 1 || axis.pads != [0, 0])
            .collect();
        let Some(item_len) = axes.first().map(|axis| axis.strides[1]) else {
            output.copy_from(input);
            return Ok(());
        };
        with_stored!(input.dtype, T => {
            let value = cx.optional(Pad::VALUE).and_then(|value| value.stored::<T>().first().cloned());
            let value = value.unwrap_or_default();
            cx.parallel().for_each_chunk(output.stored(), TASK_ELEMENTS.next_multiple_of(item_len), &|start, items| {
                self.fill(input.stored::<T>(), items, start / item_len..(start + items.len()) / item_len, &axes, &value);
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
