//! Helpers for axes and indices, which count from the end when negative, and for broadcasting.

use super::{Dim, Dims, DisplayDims, Facts};
use crate::error::{Result, ensure, error};
use crate::tensor::List;

#[inline]
fn resolve_index(index: i64, len: usize) -> Option<usize> {
    usize::try_from(if index < 0 { index + len as i64 } else { index }).ok().filter(|&index| index < len)
}

/// Resolves a possibly negative axis to one in `0..rank`.
pub fn resolve_axis(axis: i64, rank: usize) -> Result<usize> {
    resolve_index(axis, rank)
        .ok_or_else(|| error!(ShapeMismatch, "the axis {axis} is out of range for a rank of {rank}"))
}

/// Resolves each axis as [`resolve_axis`] does, keeping the order. Duplicates are an error.
pub fn axes_within(axes: &[i64], rank: usize) -> Result<List<usize>> {
    let mut found = List::new();
    for &axis in axes {
        let axis = resolve_axis(axis, rank)?;
        ensure!(!found.contains(&axis), InvalidValue, "the axes {axes:?} name axis {axis} twice");
        found.push(axis);
    }
    Ok(found)
}

/// Resolves a possibly negative index to one in `0..len`.
#[inline]
pub fn index_within(index: i64, len: usize) -> Result<usize> {
    resolve_index(index, len)
        .ok_or_else(|| error!(IndexOutOfRange, "the index {index} is out of range for a size of {len}"))
}

/// The dims that two tensors broadcast to, as in NumPy.
pub fn broadcast(a: &[Dim], b: &[Dim]) -> Result<Dims> {
    let (longer, shorter) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut dims: Dims = longer.iter().cloned().collect();
    for (dim, other) in dims.iter_mut().rev().zip(shorter.iter().rev()) {
        *dim = dim
            .broadcast(other)
            .ok_or_else(|| error!(ShapeMismatch, "dims {} and {} do not broadcast", DisplayDims(a), DisplayDims(b)))?;
    }
    Ok(dims)
}

/// Maps `axes` of a Transpose's output to the corresponding axes of its input. `order` is the permutation.
pub fn source_axes(order: &[i64], axes: &[i64]) -> Option<Vec<i64>> {
    Some(axes_within(axes, order.len()).ok()?.iter().map(|&axis| order[axis]).collect())
}

/// Helps to implement [`Operator::row_axes`](super::Operator::row_axes) for an input that is broadcast. Finds the
/// input's axis that lines up with `rows`, which is the `from_end`th dim from the end of the broadcast shape, counting
/// from 1.
///
/// Returns `Some(None)` if the input is absent or the same for all rows, and `None` if that is only known at run time.
pub fn broadcast_row_axis(inputs: &Facts, input: usize, rows: &Dim, from_end: usize) -> Option<Option<usize>> {
    if !inputs.has(input) {
        return Some(None);
    }
    let dims = inputs.dims(input).ok()?;
    let axis = dims.len().checked_sub(from_end).filter(|&axis| !dims[axis].is(1));
    axis.is_none_or(|axis| dims[axis] == *rows).then_some(axis)
}
