//! Concrete shapes and their strides.

use smallvec::{SmallVec, smallvec};

use crate::error::{Result, ensure, error};
use crate::limits::{MAX_DIMS, MAX_ELEMENTS};

/// A list that needs no allocation at the ranks of real models.
pub type List<T> = SmallVec<[T; 8]>;
pub type Shape = List<usize>;
/// Strides in elements, not bytes.
pub type Strides = List<isize>;

/// The number of elements, checked against the limits. If this succeeds, no product of a subset of the dims overflows.
pub fn checked_count(dims: &[usize]) -> Result<usize> {
    ensure!(dims.len() <= MAX_DIMS, LimitExceeded, "a rank of {} is over the limit of {MAX_DIMS}", dims.len());
    let product = dims.iter().fold(1usize, |product, &dim| product.saturating_mul(dim.max(1)));
    ensure!(product <= MAX_ELEMENTS, LimitExceeded, "a tensor of dims {dims:?} is too large");
    Ok(dims.iter().product())
}

/// Checks and converts the signed dims that files and callers give.
pub fn shape_from_signed(dims: &[i64]) -> Result<Shape> {
    let unsigned =
        |&dim| usize::try_from(dim).map_err(|_| error!(InvalidArgument, "the dims {dims:?} include a negative one"));
    let shape: Shape = dims.iter().map(unsigned).collect::<Result<_>>()?;
    checked_count(&shape)?;
    Ok(shape)
}

pub fn row_major(dims: &[usize]) -> Strides {
    let mut strides: Strides = smallvec![1; dims.len()];
    for axis in (1..dims.len()).rev() {
        strides[axis - 1] = strides[axis] * dims[axis] as isize;
    }
    strides
}

/// The strides that broadcast a row-major tensor to `rank` dims: 0 for its dims of 1 and for the added leading dims.
pub fn broadcast_strides(dims: &[usize], rank: usize) -> Strides {
    let own = dims.iter().zip(row_major(dims)).map(|(&dim, stride)| if dim == 1 { 0 } else { stride });
    std::iter::repeat_n(0, rank - dims.len()).chain(own).collect()
}

/// The products of the dims before `axis`, at it, and after it.
pub fn split_at_axis(dims: &[usize], axis: usize) -> [usize; 3] {
    [dims[..axis].iter().product(), dims[axis], dims[axis + 1..].iter().product()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_dim_does_not_hide_an_overflow() {
        assert!(checked_count(&[0, usize::MAX / 2, 4]).is_err());
        assert_eq!(checked_count(&[3, 0, 4]).unwrap(), 0);
    }
}
