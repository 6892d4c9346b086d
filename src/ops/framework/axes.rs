//! Axes and indices, which count from the end when negative, and broadcasting.

use super::{Dim, Dims, Shown};
use crate::error::{Result, ensure, error};
use crate::tensor::List;

#[inline]
fn counted_from_end(index: i64, len: usize) -> Option<usize> {
    usize::try_from(if index < 0 { index + len as i64 } else { index }).ok().filter(|&index| index < len)
}

pub fn axis_within(axis: i64, rank: usize) -> Result<usize> {
    counted_from_end(axis, rank)
        .ok_or_else(|| error!(ShapeMismatch, "the axis {axis} is out of range for a rank of {rank}"))
}

/// The axes, in their order; none may come twice.
pub fn axes_within(axes: &[i64], rank: usize) -> Result<List<usize>> {
    let mut found = List::new();
    for &axis in axes {
        let axis = axis_within(axis, rank)?;
        ensure!(!found.contains(&axis), InvalidValue, "the axes {axes:?} name axis {axis} twice");
        found.push(axis);
    }
    Ok(found)
}

#[inline]
pub fn index_within(index: i64, len: usize) -> Result<usize> {
    counted_from_end(index, len)
        .ok_or_else(|| error!(IndexOutOfRange, "the index {index} is out of range for a size of {len}"))
}

/// The dims that two tensors broadcast to, as in NumPy.
pub fn broadcast(a: &[Dim], b: &[Dim]) -> Result<Dims> {
    let (longer, shorter) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut dims: Dims = longer.iter().cloned().collect();
    for (dim, other) in dims.iter_mut().rev().zip(shorter.iter().rev()) {
        *dim = dim
            .broadcast(other)
            .ok_or_else(|| error!(ShapeMismatch, "dims {} and {} do not broadcast", Shown(a), Shown(b)))?;
    }
    Ok(dims)
}
