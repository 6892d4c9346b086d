//! Indices that name one element each, as `GatherElements` and `ScatterElements` take them.
//!
//! Exporters spread a few indices over whole rows with `Expand`. The private forms of these
//! operators take that node's two inputs in place of its large result.

use std::ops::Range;

use super::{expect_within, from_start, indices, mover, pick};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    mover("GatherElements", 11, GatherElements::read).inputs(2, 2),
    Schema::private("BroadcastGatherElements").role(Role::Moves).inputs(3, 3).alike(1),
];

/// The dims of the indices in input 1, once they are expanded to the list in input `spread`, if there is one.
/// They must fit the data in input 0.
pub fn element_dims(inputs: &Facts, axis: i64, spread: usize) -> Inferred<Dims> {
    inputs.expect_type(1, Types::INTEGERS)?;
    let picked =
        if inputs.has(spread) { broadcast(inputs.dims(1)?, &inputs.list(spread)?)? } else { inputs.own_dims(1)? };
    let Ok(dims) = inputs.dims(0) else { return Ok(picked) };
    let axis = axis_within(axis, dims.len())?;
    let exceeds =
        |other: usize| other != axis && picked[other].fixed().zip(dims[other].fixed()).is_some_and(|(a, b)| a > b);
    let fits = dims.len() == picked.len() && !(0..dims.len()).any(exceeds);
    ensure!(fits, ShapeMismatch, "indices of dims {} do not fit data of dims {}", Shown(&picked), Shown(dims));
    Ok(picked)
}

/// The places in input 0 that the indices in input 1 name.
pub struct Places<'a> {
    indices: &'a [i64],
    /// Through the indices, and through the data along all axes but theirs.
    walk: Walk<2>,
    /// The size of their axis, and its stride.
    axis: (usize, usize),
}

/// The places of some elements that follow one another.
pub enum Run<'a> {
    /// Side by side, from this one on.
    From(usize),
    /// Along the last axis, in the row that starts here and has this length.
    Within(usize, usize, &'a [i64]),
    Each(Each<'a>),
}

impl<'a> Places<'a> {
    /// `dims` are the data's, and `picked` those that the indices are spread over.
    pub fn new(cx: &mut Context<'a>, dims: &[usize], axis: i64, picked: &[usize]) -> Result<Self> {
        let indices = if picked.contains(&0) { &[] } else { indices(cx, 1)? };
        let (axis, mut strides) = (axis_within(axis, dims.len())?, row_major(dims));
        expect_within(cx.resources, indices, dims[axis])?;
        let axis = (dims[axis], std::mem::take(&mut strides[axis]) as usize);
        Ok(Places { indices, walk: Walk::new(picked, [&broadcast_strides(cx.dims(1), picked.len()), &strides]), axis })
    }

    /// Calls `visit` with each run within `elements`, counted from their start, and its places.
    #[inline]
    pub fn for_runs(&self, elements: Range<usize>, mut visit: impl FnMut(Range<usize>, Run)) {
        self.walk.for_runs(elements, |run, offsets| {
            let ([index, base], [index_step, step]) =
                (offsets.map(|at| at as usize), self.walk.steps.map(|step| step as usize));
            let each = Each { indices: self.indices, index, index_step, base, step, axis: self.axis };
            let places = match (index_step, step, self.axis) {
                (0, 1, _) => Run::From(each.place()),
                (1, 0, (len, 1)) => Run::Within(base, len, &self.indices[index..][..run.len()]),
                _ => Run::Each(each),
            };
            visit(run, places);
        });
    }
}

/// The places of a run, without end.
pub struct Each<'a> {
    indices: &'a [i64],
    index: usize,
    index_step: usize,
    base: usize,
    step: usize,
    axis: (usize, usize),
}

impl Each<'_> {
    #[inline]
    fn place(&self) -> usize {
        self.base.wrapping_add(from_start(self.indices[self.index], self.axis.0).wrapping_mul(self.axis.1))
    }

    #[inline]
    pub fn advance(&mut self) -> usize {
        let place = self.place();
        (self.index, self.base) = (self.index.wrapping_add(self.index_step), self.base.wrapping_add(self.step));
        place
    }
}

#[derive(Clone, PartialEq)]
pub struct GatherElements(i64);

/// As a value it is the private form.
impl Buildable for GatherElements {
    const OP: PrivateOp = PrivateOp::BroadcastGatherElements;
}

impl GatherElements {
    fn read(reader: &AttributeReader) -> Built {
        built(GatherElements(reader.get_or("axis", 0)?))
    }
}

impl Operator for GatherElements {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        one(element_dims(inputs, self.0, 2)?)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let output = cx.output(0)?;
        let places = Places::new(cx, cx.dims(0), self.0, output.dims)?;
        with_stored!(output.dtype, T => {
            let data = cx.input(0).stored::<T>();
            cx.parallel().for_each_chunk(output.stored::<T>(), TASK / 2, &|start, chunk| {
                places.for_runs(start..start + chunk.len(), |run, places| match places {
                    Run::From(first) => chunk[run.clone()].clone_from_slice(&data[first..][..run.len()]),
                    Run::Within(first, len, indices) => pick(&data[first..][..len], indices, &mut chunk[run]),
                    Run::Each(mut each) => chunk[run].iter_mut().for_each(|to| to.clone_from(&data[each.advance()])),
                });
            });
        });
        Ok(())
    }
}
