//! Data movement operators, which create, rearrange and select elements without computing on them.

mod concat;
mod contrib_aliases;
mod elements;
mod expect;
mod gather;
mod gather_dims;
mod generate;
mod pad;
mod reshape;
mod scatter;
mod slice;
mod transpose;

pub use concat::{Concat, Split, concat_dims, concat_into, copy_part};
pub use elements::GatherElements;
pub use expect::{ANY, ExpectDims, expect, expect_rank};
pub use gather::Gather;
pub use gather_dims::{DimSource, GatherDims};
pub use generate::up_to;
pub use pad::Pad;
pub use reshape::{ChannelsLastReshape, Reshape, ShapeOf};
pub use scatter::Scatter;
pub use slice::Slice;
pub use transpose::{Expand, Transpose, inverse_order};

use cameo_kernels::transpose::{permute, permute_bytes};

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[
    elements::SCHEMAS,
    expect::SCHEMAS,
    contrib_aliases::SCHEMAS,
    gather::SCHEMAS,
    generate::SCHEMAS,
    concat::SCHEMAS,
    gather_dims::SCHEMAS,
    pad::SCHEMAS,
    reshape::SCHEMAS,
    scatter::SCHEMAS,
    slice::SCHEMAS,
    transpose::SCHEMAS,
];

/// The schema of an operator whose first input is data of any type, and whose other inputs are parameters.
const fn data_movement(name: &'static str, since: i64, build: fn(&AttributeReader) -> Built) -> Schema {
    Schema::native(name, since, build).role(Role::Moves).same_type_inputs(1)
}

/// Fills `output` by following the strides of `walk` through `input`, starting at element `origin`.
pub fn copy_strided(
    resources: Resources,
    input: TensorRef,
    origin: usize,
    walk: &Walk<1>,
    output: TensorMut,
) -> Result<()> {
    if let bits @ (8 | 32) = input.dtype.bits()
        && let Some(axes) = walk.as_transpose()
    {
        match bits {
            8 => permute_bytes(resources.isa, resources.parallel, &input.stored()[origin..], &axes, output.stored()),
            _ => permute(resources.isa, resources.parallel, &input.stored()[origin..], &axes, output.stored()),
        }
        return Ok(());
    }
    with_stored!(input.dtype, T => {
        resources.parallel.for_each_chunk(output.stored::<T>(), TASK_ELEMENTS, &|start, chunk| {
            walk.gather(input.stored::<T>(), origin, start, chunk)
        });
    });
    Ok(())
}

/// An input of indices as int64, which it nearly always is already. Other types are converted in scratch memory.
pub fn indices<'a>(cx: &mut Context<'a>, input: usize) -> Result<&'a [i64]> {
    let tensor = cx.input(input);
    if tensor.dtype == DType::I64 {
        return tensor.values();
    }
    let wide = cx.scratch::<i64>(tensor.len())?;
    crate::tensor::convert(tensor, TensorMut::of(tensor.dims, wide))?;
    Ok(wide)
}

/// Fails unless every index is in `-len..len`.
fn check_indices(resources: Resources, indices: &[i64], len: usize) -> Result<()> {
    for range in resources.parallel.cancellable_ranges(indices.len()) {
        // The sign of this tells whether any is outside, and it vectorizes.
        let margins = |index: i64| index.wrapping_add(len as i64) | (len as i64 - 1).wrapping_sub(index);
        if indices[range.clone()].iter().fold(0, |all, &index| all | margins(index)) < 0 {
            indices[range].iter().try_for_each(|&index| index_within(index, len).map(drop))?;
        }
    }
    resources.check_cancellation()
}

/// Resolves a possibly negative index that has passed [`check_indices`].
#[inline]
fn resolve_index(index: i64, len: usize) -> usize {
    (index as usize).wrapping_add(if index < 0 { len } else { 0 })
}

/// Sets `output[i]` to `row[indices[i]]`.
#[inline]
fn gather_row<T: Clone>(row: &[T], indices: &[i64], output: &mut [T]) {
    for (to, &index) in output.iter_mut().zip(indices) {
        to.clone_from(row.get(index as usize).unwrap_or_else(|| &row[resolve_index(index, row.len())]));
    }
}
