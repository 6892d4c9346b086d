//! Strided iteration over several tensors in lockstep, and strided copies.

use std::ops::Range;

use smallvec::smallvec;

use super::shape::{List, Shape};

/// Iterates over a shape in row-major order, tracking an offset into each of `N` tensors with their own strides.
///
/// A *run* is one pass along the innermost axis. Adjacent axes are merged where every tensor's strides allow it, so
/// that runs are as long as possible.
pub struct Walk<const N: usize> {
    /// The size of each axis but the innermost, and each tensor's stride along it.
    outer: List<(usize, [isize; N])>,
    run_len: usize,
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
        let (run_len, steps) = axes.pop().unwrap_or((1, [0; N]));
        Walk { outer: axes, run_len, steps }
    }

    /// Each tensor's stride from one run of a block to the next.
    pub fn row_steps(&self) -> [isize; N] {
        self.outer.last().map_or([0; N], |&(_, strides)| strides)
    }

    /// Divides `elements` into blocks of at most `max_len`, and calls `visit(positions, width, offsets)` for each.
    ///
    /// A block is one or more evenly spaced runs, or a part of one run. `positions` is its range, relative to the
    /// start of `elements`; `width` is the length of its runs; and `offsets` is where it starts in each tensor.
    #[inline]
    pub fn for_blocks(
        &self,
        elements: Range<usize>,
        max_len: usize,
        mut visit: impl FnMut(Range<usize>, usize, [isize; N]),
    ) {
        if elements.is_empty() {
            return;
        }
        let (mut row, mut column) = (elements.start / self.run_len, elements.start % self.run_len);
        let mut index: Shape = smallvec![0; self.outer.len()];
        let mut offsets = [0; N];
        let (index, outer) = (&mut index[..], &self.outer[..]);
        for (at, &(dim, strides)) in index.iter_mut().zip(outer).rev() {
            (*at, row) = (row % dim, row / dim);
            advance(&mut offsets, strides, *at as isize);
        }
        let mut done = 0;
        while done < elements.len() {
            let limit = max_len.min(elements.len() - done);
            let width = (self.run_len - column).min(limit);
            let mut starts = offsets;
            let mut rows = match index.last().zip(outer.last()) {
                Some((at, (dim, _))) if width == self.run_len => (dim - at).min(limit / width),
                _ => 1,
            };
            advance(&mut starts, self.steps, column as isize);
            visit(done..done + rows * width, width, starts);
            done += rows * width;
            column += width;
            if column < self.run_len {
                continue;
            }
            column = 0;
            // Advance the outer index by `rows`, carrying into the slower axes.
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

    /// Calls `visit(positions, offsets)` for each run, or part of a run, within `elements`. The arguments are as in
    /// [`Walk::for_blocks`].
    #[inline]
    pub fn for_runs(&self, elements: Range<usize>, mut visit: impl FnMut(Range<usize>, [isize; N])) {
        let row_steps = self.row_steps();
        self.for_blocks(elements, usize::MAX, |mut positions, width, mut offsets| {
            while !positions.is_empty() {
                visit(positions.start..positions.start + width, offsets);
                advance(&mut offsets, row_steps, 1);
                positions.start += width;
            }
        });
    }

    /// Calls `visit` with the offsets of each of the first `count` elements.
    #[inline]
    pub fn for_each(&self, count: usize, mut visit: impl FnMut(usize, [usize; N])) {
        self.for_runs(0..count, |positions, mut offsets| {
            for position in positions {
                visit(position, offsets.map(|offset| offset as usize));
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
    /// The size and stride of each axis, if the walk is a transpose: no stride is negative, and the contiguous axis is
    /// not the innermost.
    pub fn as_transpose(&self) -> Option<List<[usize; 2]>> {
        if self.steps[0] <= 1 || !self.outer.iter().any(|&(_, strides)| strides == [1]) {
            return None;
        }
        let axes = self.outer.iter().copied().chain([(self.run_len, self.steps)]);
        axes.map(|(dim, [stride])| Some([dim, stride.try_into().ok()?])).collect()
    }

    /// Fills `target` with the walk's elements, starting at position `first`. Offsets are relative to `source[origin]`.
    pub fn gather<T: Clone>(&self, source: &[T], origin: usize, first: usize, target: &mut [T]) {
        let [step] = self.steps;
        self.for_runs(first..first + target.len(), |positions, [offset]| {
            let (run, start) = (&mut target[positions], origin.wrapping_add_signed(offset));
            match step {
                0 => run.fill(source[start].clone()),
                // A copy of a short, constant length needs no call to `memcpy`.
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
        self.for_runs(0..source.len(), |positions, [offset]| {
            let (run, start) = (&source[positions], origin.wrapping_add_signed(offset));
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
    fn any_range_of_a_walk_follows_the_strides() {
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
                let walk = Walk::new(&[2, 3, 4], [&strides]);
                let max_len = 1 + end % 9;
                let mut found = Vec::new();
                walk.for_blocks(first..end, max_len, |positions, width, [start]| {
                    assert!(positions.start == found.len() && positions.len() <= max_len);
                    let offset =
                        |at: usize| (at / width) as isize * walk.row_steps()[0] + (at % width) as isize * walk.steps[0];
                    found.extend((0..positions.len()).map(|at| origin.wrapping_add_signed(start + offset(at))));
                });
                assert_eq!(found, target);
            }
        }
    }
}
