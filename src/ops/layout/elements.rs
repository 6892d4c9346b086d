//! `GatherElements`, and the per-element indexing that it shares with `ScatterElements`.
//!
//! Exporters broadcast a few indices over whole rows with `Expand`. The private `Broadcast*` forms of these operators
//! take that node's two inputs instead of its large result.

use std::ops::Range;

use super::{check_indices, data_movement, gather_row, indices, resolve_index};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    data_movement("GatherElements", 11, GatherElements::read).inputs(2, 2),
    Schema::private("BroadcastGatherElements").role(Role::Moves).inputs(3, 3).same_type_inputs(1),
];

/// The dims of the indices in input 1, broadcast to the shape in input number `shape_input` if that is present. Checks
/// that they fit the data in input 0.
pub fn element_index_dims(inputs: &Facts, axis: i64, shape_input: usize) -> Inferred<Dims> {
    inputs.check_type(1, Types::INTEGERS)?;
    let index_dims = if inputs.has(shape_input) {
        broadcast(inputs.dims(1)?, &inputs.list(shape_input)?)?
    } else {
        inputs.own_dims(1)?
    };
    let Ok(dims) = inputs.dims(0) else { return Ok(index_dims) };
    let axis = resolve_axis(axis, dims.len())?;
    let exceeds =
        |other: usize| other != axis && index_dims[other].fixed().zip(dims[other].fixed()).is_some_and(|(a, b)| a > b);
    let fits = dims.len() == index_dims.len() && !(0..dims.len()).any(exceeds);
    ensure!(
        fits,
        ShapeMismatch,
        "indices of dims {} do not fit data of dims {}",
        DisplayDims(&index_dims),
        DisplayDims(dims)
    );
    Ok(index_dims)
}

/// The offsets into input 0 that the indices in input 1 refer to.
pub struct ElementOffsets<'a> {
    indices: &'a [i64],
    /// Steps through the indices, and through the data along every axis except the indexed one.
    walk: Walk<2>,
    axis: IndexedAxis,
}

/// The axis of the data that the indices select along.
#[derive(Clone, Copy)]
struct IndexedAxis {
    len: usize,
    stride: usize,
}

/// The data offsets for a run of consecutive elements.
pub enum Run<'a> {
    /// Consecutive offsets, starting at this one.
    Contiguous(usize),
    /// Indices into one row along the last axis.
    InRow {
        start: usize,
        len: usize,
        indices: &'a [i64],
    },
    Strided(StridedOffsets<'a>),
}

impl<'a> ElementOffsets<'a> {
    /// `dims` are the dims of the data, and `index_dims` those that the indices are broadcast to.
    pub fn new(cx: &mut Context<'a>, dims: &[usize], axis: i64, index_dims: &[usize]) -> Result<Self> {
        let indices = if index_dims.contains(&0) { &[] } else { indices(cx, 1)? };
        let (axis, mut strides) = (resolve_axis(axis, dims.len())?, row_major(dims));
        check_indices(cx.resources, indices, dims[axis])?;
        let axis = IndexedAxis { len: dims[axis], stride: std::mem::take(&mut strides[axis]) as usize };
        Ok(ElementOffsets {
            indices,
            walk: Walk::new(index_dims, [&broadcast_strides(cx.dims(1), index_dims.len()), &strides]),
            axis,
        })
    }

    /// Calls `visit` for each run in `elements`, with its range relative to `elements.start` and its data offsets.
    #[inline]
    pub fn for_runs(&self, elements: Range<usize>, mut visit: impl FnMut(Range<usize>, Run)) {
        self.walk.for_runs(elements, |run, starts| {
            let [index, base] = starts.map(|start| start as usize);
            let [index_step, step] = self.walk.steps.map(|step| step as usize);
            let strided = StridedOffsets { indices: self.indices, index, index_step, base, step, axis: self.axis };
            let offsets = match (index_step, step, self.axis.stride) {
                (0, 1, _) => Run::Contiguous(strided.offset()),
                (1, 0, 1) => {
                    Run::InRow { start: base, len: self.axis.len, indices: &self.indices[index..][..run.len()] }
                }
                _ => Run::Strided(strided),
            };
            visit(run, offsets);
        });
    }
}

/// A cursor over the data offsets of a run. It does not know where the run ends.
pub struct StridedOffsets<'a> {
    indices: &'a [i64],
    index: usize,
    index_step: usize,
    base: usize,
    step: usize,
    axis: IndexedAxis,
}

impl StridedOffsets<'_> {
    #[inline]
    fn offset(&self) -> usize {
        self.base.wrapping_add(resolve_index(self.indices[self.index], self.axis.len).wrapping_mul(self.axis.stride))
    }

    #[inline]
    pub fn advance(&mut self) -> usize {
        let offset = self.offset();
        (self.index, self.base) = (self.index.wrapping_add(self.index_step), self.base.wrapping_add(self.step));
        offset
    }

    /// The time goes to cache misses, and the shorter the loop, the more of them overlap.
    #[inline(never)]
    fn gather<T: Clone>(mut self, data: &[T], output: &mut [T]) {
        let (IndexedAxis { len, stride }, (1, 1)) = (self.axis, (self.index_step, self.step)) else {
            return output.iter_mut().for_each(|to| to.clone_from(&data[self.advance()]));
        };
        let data = &data[self.base..];
        for (column, (to, &index)) in (0..output.len()).zip(output.iter_mut().zip(&self.indices[self.index..])) {
            to.clone_from(&data[resolve_index(index, len).wrapping_mul(stride).wrapping_add(column)]);
        }
    }
}

/// Holds the `axis` attribute.
#[derive(Clone, PartialEq)]
pub struct GatherElements(i64);

/// When constructed directly, it is the private form, which broadcasts its indices.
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
        output_dims(element_index_dims(inputs, self.0, 2)?)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let output = cx.output(0)?;
        let offsets = ElementOffsets::new(cx, cx.dims(0), self.0, output.dims)?;
        with_stored!(output.dtype, T => {
            let data = cx.input(0).stored::<T>();
            cx.parallel().for_each_chunk(output.stored::<T>(), TASK_ELEMENTS / 2, &|start, chunk| {
                offsets.for_runs(start..start + chunk.len(), |run, offsets| match offsets {
                    Run::Contiguous(first) => chunk[run.clone()].clone_from_slice(&data[first..][..run.len()]),
                    Run::InRow { start, len, indices } => gather_row(&data[start..][..len], indices, &mut chunk[run]),
                    Run::Strided(offsets) => offsets.gather(data, &mut chunk[run]),
                });
            });
        });
        Ok(())
    }
}
