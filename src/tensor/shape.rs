//! Concrete dims, strides, and walking tensors of any layout in step.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use crate::error::{Result, ensure, error};
use crate::limits::{MAX_DIMS, MAX_ELEMENTS};

/// A list that needs no allocation at the ranks of real models.
pub type List<T> = SmallVec<[T; 8]>;
pub type Shape = List<usize>;
/// In elements.
pub type Strides = List<isize>;

/// The number of elements. Once this has passed, no product of some of the dims overflows.
pub fn checked_count(dims: &[usize]) -> Result<usize> {
    ensure!(dims.len() <= MAX_DIMS, LimitExceeded, "a rank of {} is over the limit of {MAX_DIMS}", dims.len());
    let product = dims.iter().fold(1usize, |product, &dim| product.saturating_mul(dim.max(1)));
    ensure!(product <= MAX_ELEMENTS, LimitExceeded, "a tensor of dims {dims:?} is too large");
    Ok(dims.iter().product())
}

/// Dims as files and callers give them.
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

/// The strides that show a row-major tensor as one of `rank` dims, repeating along its dims of 1.
pub fn broadcast_strides(dims: &[usize], rank: usize) -> Strides {
    let own = dims.iter().zip(row_major(dims)).map(|(&dim, stride)| if dim == 1 { 0 } else { stride });
    std::iter::repeat_n(0, rank - dims.len()).chain(own).collect()
}

/// The products of the dims before `axis`, at it, and after it.
pub fn split_at_axis(dims: &[usize], axis: usize) -> [usize; 3] {
    [dims[..axis].iter().product(), dims[axis], dims[axis + 1..].iter().product()]
}

/// A walk through some dims in row-major order, which follows `N` tensors with strides of their own.
///
/// Dims that every tensor steps through evenly are merged, so the runs are as long as can be.
pub struct Walk<const N: usize> {
    outer: List<(usize, [isize; N])>,
    run: usize,
    /// Each tensor's stride within a run.
    pub steps: [isize; N],
}

impl<const N: usize> Walk<N> {
    pub fn new(dims: &[usize], strides: [&[isize]; N]) -> Self {
        let mut axes: List<(usize, [isize; N])> = List::new();
        for (axis, &dim) in dims.iter().enumerate().filter(|&(_, &dim)| dim != 1) {
            let steps = strides.map(|strides| strides[axis]);
            match axes.last_mut() {
                Some(last) if last.1 == steps.map(|step| step.wrapping_mul(dim as isize)) => {
                    *last = (last.0 * dim, steps)
                }
                _ => axes.push((dim, steps)),
            }
        }
        let (run, steps) = axes.pop().unwrap_or((1, [0; N]));
        Walk { outer: axes, run, steps }
    }

    /// Each tensor's stride from one run of a block to the next.
    pub fn row_steps(&self) -> [isize; N] {
        self.outer.last().map_or([0; N], |&(_, strides)| strides)
    }

    /// Calls `visit(places, width, offsets)` for each block of at most `most` within `elements`: its places
    /// in the walk, counted from the start of `elements`; the width of its runs, which are evenly
    /// spaced; and where it starts in each tensor.
    #[inline]
    pub fn for_blocks(
        &self,
        elements: Range<usize>,
        most: usize,
        mut visit: impl FnMut(Range<usize>, usize, [isize; N]),
    ) {
        if elements.is_empty() {
            return;
        }
        let (mut row, mut skipped) = (elements.start / self.run, elements.start % self.run);
        let (mut index, mut offsets): (Shape, _) = (smallvec![0; self.outer.len()], [0; N]);
        let (index, outer) = (&mut index[..], &self.outer[..]);
        for (at, &(dim, strides)) in index.iter_mut().zip(outer).rev() {
            (*at, row) = (row % dim, row / dim);
            advance(&mut offsets, strides, *at as isize);
        }
        let mut done = 0;
        while done < elements.len() {
            let room = most.min(elements.len() - done);
            let (width, mut starts) = ((self.run - skipped).min(room), offsets);
            let mut rows = match index.last().zip(outer.last()) {
                Some((at, (dim, _))) if width == self.run => (dim - at).min(room / width),
                _ => 1,
            };
            advance(&mut starts, self.steps, skipped as isize);
            visit(done..done + rows * width, width, starts);
            (done, skipped) = (done + rows * width, skipped + width);
            if skipped < self.run {
                continue;
            }
            skipped = 0;
            for (at, &(dim, strides)) in index.iter_mut().zip(outer).rev() {
                let wraps = *at + rows == dim;
                advance(&mut offsets, strides, if wraps { -(*at as isize) } else { rows as isize });
                (*at, rows) = (if wraps { 0 } else { *at + rows }, 1);
                if !wraps {
                    break;
                }
            }
        }
    }

    /// Calls `visit(places, offsets)` for each run of [`Walk::for_blocks`].
    #[inline]
    pub fn for_runs(&self, elements: Range<usize>, mut visit: impl FnMut(Range<usize>, [isize; N])) {
        let row_steps = self.row_steps();
        self.for_blocks(elements, usize::MAX, |mut places, width, mut offsets| {
            while !places.is_empty() {
                visit(places.start..places.start + width, offsets);
                advance(&mut offsets, row_steps, 1);
                places.start += width;
            }
        });
    }

    /// Calls `visit` with the offsets of each of the first `count` elements.
    #[inline]
    pub fn for_each(&self, count: usize, mut visit: impl FnMut(usize, [usize; N])) {
        self.for_runs(0..count, |places, mut offsets| {
            for place in places {
                visit(place, offsets.map(|offset| offset as usize));
                advance(&mut offsets, self.steps, 1);
            }
        });
    }
}

#[inline]
fn advance<const N: usize>(offsets: &mut [isize; N], strides: [isize; N], count: isize) {
    for (offset, stride) in offsets.iter_mut().zip(strides) {
        *offset = offset.wrapping_add(stride.wrapping_mul(count));
    }
}

impl Walk<1> {
    /// Its dims and strides, if it only goes forwards, and across the elements that lie side by side.
    pub fn crosswise(&self) -> Option<List<[usize; 2]>> {
        if self.steps[0] <= 1 || !self.outer.iter().any(|&(_, strides)| strides == [1]) {
            return None;
        }
        let axes = self.outer.iter().copied().chain([(self.run, self.steps)]);
        axes.map(|(dim, [stride])| Some([dim, stride.try_into().ok()?])).collect()
    }

    /// Fills `target` with the walk's elements from number `first` on. Its origin is `source[origin]`.
    pub fn gather<T: Clone>(&self, source: &[T], origin: usize, first: usize, target: &mut [T]) {
        let [step] = self.steps;
        self.for_runs(first..first + target.len(), |places, [offset]| {
            let (run, start) = (&mut target[places], origin.wrapping_add_signed(offset));
            match step {
                0 => run.fill(source[start].clone()),
                // A copy of a known, short length needs no call.
                1 if run.len() == 2 => run[..2].clone_from_slice(&source[start..][..2]),
                1 if run.len() == 4 => run[..4].clone_from_slice(&source[start..][..4]),
                1 => run.clone_from_slice(&source[start..start + run.len()]),
                2 => {
                    let (pairs, last) = source[start..start + 2 * run.len() - 1].as_chunks::<2>();
                    run.iter_mut().zip(pairs).for_each(|(element, pair)| element.clone_from(&pair[0]));
                    run[pairs.len()].clone_from(&last[0]);
                }
                _ => {
                    let mut at = start;
                    for element in run {
                        element.clone_from(&source[at]);
                        at = at.wrapping_add_signed(step);
                    }
                }
            }
        });
    }

    /// The reverse of [`Walk::gather`], for all of `source`.
    pub fn scatter<T: Clone>(&self, source: &[T], target: &mut [T], origin: usize) {
        self.for_runs(0..source.len(), |places, [offset]| {
            let (run, start) = (&source[places], origin.wrapping_add_signed(offset));
            match self.steps {
                [1] => target[start..start + run.len()].clone_from_slice(run),
                [step] => {
                    (0..).zip(run).for_each(|(at, from)| target[start.wrapping_add_signed(at * step)].clone_from(from))
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_part_of_a_walk_visits_the_elements_that_its_strides_name() {
        let source: Vec<usize> = (0..100).collect();
        for (strides, origin) in
            [([12, 4, 1], 0), ([1, 2, 6], 0), ([0, 1, 0], 5), ([-12, 4, -1], 15), ([0, 4, 1], 0), ([30, 9, 2], 1)]
        {
            let at = |n: isize| {
                (origin as isize + n / 12 * strides[0] + n / 4 % 3 * strides[1] + n % 4 * strides[2]) as usize
            };
            let expected: Vec<usize> = (0..24).map(at).collect();
            for (first, end) in (0..24).flat_map(|first| (first..=24).map(move |end| (first, end))) {
                let mut target = vec![0; end - first];
                Walk::new(&[2, 3, 4], [&strides]).gather(&source, origin, first, &mut target);
                assert_eq!(target, expected[first..end]);
                let (walk, most, mut found) = (Walk::new(&[2, 3, 4], [&strides]), 1 + end % 9, Vec::new());
                walk.for_blocks(first..end, most, |places, width, [start]| {
                    assert!(places.start == found.len() && places.len() <= most);
                    let offset =
                        |at: usize| (at / width) as isize * walk.row_steps()[0] + (at % width) as isize * walk.steps[0];
                    found.extend((0..places.len()).map(|at| origin.wrapping_add_signed(start + offset(at))));
                });
                assert_eq!(found, target);
            }
        }
    }

    #[test]
    fn an_empty_dim_does_not_hide_an_overflow() {
        assert!(checked_count(&[0, usize::MAX / 2, 4]).is_err());
        assert_eq!(checked_count(&[3, 0, 4]).unwrap(), 0);
    }
}
