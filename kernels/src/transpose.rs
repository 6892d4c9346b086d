//! Transposes and axis permutations of 32-bit and 8-bit elements.

use crate::simd::Simd;
use crate::simd::{Isa, dispatch};
use crate::threads::{Disjoint, ParallelContext};

/// The approximate number of elements per task.
const TASK_SIZE: usize = 1 << 14;

/// Transposes each of the matrices of `[rows, columns]` in `input`.
pub fn transpose(isa: Isa, parallel: ParallelContext, input: &[u32], [rows, columns]: [usize; 2], output: &mut [u32]) {
    assert_eq!(input.len(), output.len());
    let size = rows * columns;
    permute(isa, parallel, input, &[[input.len() / size.max(1), size], [columns, 1], [rows, columns]], output);
}

/// Copies a strided view of `input` to `output`. Each of `axes` is `[output dim, input stride]`. Some axis other than
/// the last must have an input stride of 1.
pub fn permute(isa: Isa, parallel: ParallelContext, input: &[u32], axes: &[[usize; 2]], output: &mut [u32]) {
    for_each_block(parallel, input, axes, output, &|(source, from), size, (target, to)| {
        // SAFETY: the blocks lie within the slices, and do not overlap.
        dispatch!(isa, |s| unsafe { transpose_block(s, (source.cast(), from), size, (target.cast(), to)) })
    });
}

/// As [`permute`].
pub fn permute_bytes(isa: Isa, parallel: ParallelContext, input: &[u8], axes: &[[usize; 2]], output: &mut [u8]) {
    for_each_block(parallel, input, axes, output, &|source, [rows, columns], target| {
        // SAFETY: the blocks lie within the slices, and do not overlap.
        dispatch!(isa, |_s| unsafe {
            if !transpose_narrow(source, [rows, columns], target) {
                for column in 0..columns {
                    for row in 0..rows {
                        *target.0.add(column * target.1 + row) = *source.0.add(row * source.1 + column);
                    }
                }
            }
        })
    });
}

/// Copies a matrix of `[rows, columns]`. Each slice comes with its row stride. For short rows, this is several times
/// faster than a call of `memcpy` for each.
pub fn copy_rows(isa: Isa, source: (&[f32], usize), [rows, columns]: [usize; 2], target: (&mut [f32], usize)) {
    dispatch!(isa, |s| for row in 0..rows {
        s.map(
            [&source.0[row * source.1..][..columns]],
            &mut target.0[row * target.1..][..columns],
            #[inline(always)]
            |[values]| values,
        );
    })
}

/// Takes the arguments of [`transpose_block`].
type BlockKernel<'k, T> = dyn Fn((*const T, usize), [usize; 2], (*mut T, usize)) + Sync + 'k;

fn for_each_block<T: Send + Sync>(
    parallel: ParallelContext,
    input: &[T],
    axes: &[[usize; 2]],
    output: &mut [T],
    kernel: &BlockKernel<T>,
) {
    assert_eq!(axes.iter().map(|[dim, _]| dim).product::<usize>(), output.len());
    if output.is_empty() {
        return;
    }
    assert!(axes.iter().map(|[dim, stride]| (dim - 1) * stride).sum::<usize>() < input.len());
    let (&[rows, source_stride], outer) = axes.split_last().expect("there are two axes");
    let contiguous_axis = outer.iter().rposition(|&[_, stride]| stride == 1).expect("an axis has a stride of 1");
    let columns = outer[contiguous_axis][0];
    let target_stride = axes[contiguous_axis + 1..].iter().map(|[dim, _]| dim).product();
    let width = columns.min((TASK_SIZE / rows).max(64).next_multiple_of(16));
    let height = rows.min((TASK_SIZE / width).next_multiple_of(16));
    let (row_tiles, column_tiles) = (rows.div_ceil(height), columns.div_ceil(width));
    let tiles = output.len() / (rows * columns) * column_tiles * row_tiles;
    let tiles_per_task = (TASK_SIZE / (width * height)).max(1);
    let output = Disjoint::new(output);
    parallel.for_each(tiles.div_ceil(tiles_per_task), &|task, _| {
        for tile in task * tiles_per_task..tiles.min((task + 1) * tiles_per_task) {
            let (row, column) = (tile % row_tiles * height, tile / row_tiles % column_tiles * width);
            let (mut from, mut to) = (row * source_stride + column, column * target_stride + row);
            let (mut matrix, mut step) = (tile / row_tiles / column_tiles, rows);
            for (axis, &[dim, stride]) in outer.iter().enumerate().rev() {
                if axis != contiguous_axis {
                    from += matrix % dim * stride;
                    to += matrix % dim * step;
                    matrix /= dim;
                }
                step *= dim;
            }
            let size = [height.min(rows - row), width.min(columns - column)];
            kernel((input[from..].as_ptr(), source_stride), size, (output.as_ptr().wrapping_add(to), target_stride));
        }
    });
}

/// Transposes one matrix. The source and the target are each a pointer and a row stride.
///
/// # Safety
/// `rows` × `columns` elements must be readable at the source. `columns` × `rows` must be writable at the target, and
/// not overlap the source.
#[inline(always)]
pub(crate) unsafe fn transpose_block<S: Simd>(
    s: S,
    (source, source_stride): (*const f32, usize),
    [rows, columns]: [usize; 2],
    (target, target_stride): (*mut f32, usize),
) {
    // SAFETY: every access is to a row and a column of the matrices.
    unsafe {
        if transpose_narrow((source, source_stride), [rows, columns], (target, target_stride)) {
            return;
        }
        for column in (0..columns).step_by(S::LANES) {
            for row in (0..rows).step_by(S::LANES) {
                let from = (source.add(row * source_stride + column), source_stride);
                let to = (target.add(column * target_stride + row), target_stride);
                if rows - row >= S::LANES && columns - column >= S::LANES {
                    transpose_square(s, from, [S::LANES; 2], to);
                } else {
                    transpose_square(s, from, [S::LANES.min(rows - row), S::LANES.min(columns - column)], to);
                }
            }
        }
    }
}

/// As [`transpose_block`], where one side is in the cache. The other, with the longer stride, is walked a few rows at a
/// time, which the processor can prefetch.
///
/// # Safety
/// As for [`transpose_block`].
pub(crate) unsafe fn transpose_band(
    isa: Isa,
    (source, source_stride): (*const f32, usize),
    [rows, columns]: [usize; 2],
    (target, target_stride): (*mut f32, usize),
) {
    let together = if source_stride > target_stride { isa.lanes() } else { rows.max(1) };
    // SAFETY: the caller's promise.
    dispatch!(isa, |s| unsafe {
        for row in (0..rows).step_by(together) {
            let (from, to) = ((source.add(row * source_stride), source_stride), (target.add(row), target_stride));
            transpose_block(s, from, [together.min(rows - row), columns], to);
        }
    })
}

/// Transposes a matrix if one side is a small constant, for which the compiler finds shuffles that waste no lanes.
///
/// # Safety
/// As for [`transpose_block`].
#[inline(always)]
unsafe fn transpose_narrow<T: Copy>(
    (source, source_stride): (*const T, usize),
    [rows, columns]: [usize; 2],
    (target, target_stride): (*mut T, usize),
) -> bool {
    macro_rules! narrow {
        ($($short:literal)*) => {
            match () {
                $(() if rows == $short && target_stride == $short => {
                    interleave(source, source_stride, std::slice::from_raw_parts_mut(target.cast::<[T; $short]>(), columns));
                }
                () if columns == $short && source_stride == $short => {
                    deinterleave(std::slice::from_raw_parts(source.cast::<[T; $short]>(), rows), target, target_stride);
                })*
                () => return false,
            }
        };
    }
    // SAFETY: the caller's promise.
    unsafe { narrow!(2 3 4) }
    true
}

/// # Safety
/// As for [`transpose_block`], with neither side over `LANES`.
#[inline(always)]
#[allow(clippy::needless_range_loop)] // Loops of a fixed count keep the square in registers.
unsafe fn transpose_square<S: Simd>(
    s: S,
    (source, source_stride): (*const f32, usize),
    [rows, columns]: [usize; 2],
    (target, target_stride): (*mut f32, usize),
) {
    let mut square = [s.splat(0.0); 16];
    // SAFETY: the caller's promise.
    unsafe {
        for row in 0..S::LANES {
            square[row] = s.load_some(source.add(row.min(rows - 1) * source_stride), columns);
        }
        s.transpose(&mut square);
        for column in 0..S::LANES {
            if column < columns {
                s.store_some(target.add(column * target_stride), rows, square[column]);
            }
        }
    }
}

/// # Safety
/// `N` rows as long as `groups` must be readable at `source`.
#[inline(always)]
unsafe fn interleave<T: Copy, const N: usize>(source: *const T, stride: usize, groups: &mut [[T; N]]) {
    for (column, group) in groups.iter_mut().enumerate() {
        for (row, to) in group.iter_mut().enumerate() {
            // SAFETY: the caller's promise.
            *to = unsafe { *source.add(row * stride + column) };
        }
    }
}

/// # Safety
/// `N` rows as long as `groups` must be writable at `target`.
#[inline(always)]
unsafe fn deinterleave<T: Copy, const N: usize>(groups: &[[T; N]], target: *mut T, stride: usize) {
    for (row, group) in groups.iter().enumerate() {
        for (column, &value) in group.iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe { *target.add(column * stride + row) = value };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::on_every_isa;

    /// Signalling NaNs, which any arithmetic would change.
    fn numbered(len: usize) -> Vec<u32> {
        (0..len).map(|index| 0x7f80_0001 + index as u32).collect()
    }

    #[test]
    fn transpose_matches_the_reference() {
        let tails = (1..34).flat_map(|rows| (1..34).map(move |columns| [rows, columns]));
        let larger = [[3, 7000], [7000, 3], [2, 41], [41, 4], [7, 40], [33, 47], [300, 290]];
        for (isa, [rows, columns]) in on_every_isa(tails.chain(larger)) {
            let input = numbered(3 * rows * columns);
            let mut output = vec![0; input.len()];
            transpose(isa, ParallelContext::default(), &input, [rows, columns], &mut output);
            let reference = |index: usize| {
                input[index / (rows * columns) * rows * columns + index % rows * columns + index / rows % columns]
            };
            assert!((0..input.len()).all(|index| output[index] == reference(index)), "{isa:?} {rows}x{columns}");

            let as_bytes = |words: &[u32]| Vec::from_iter(words.iter().map(|word| (word % 251) as u8));
            let (axes, mut bytes) = ([[3, rows * columns], [columns, 1], [rows, columns]], vec![0; input.len()]);
            permute_bytes(isa, ParallelContext::default(), &as_bytes(&input), &axes, &mut bytes);
            assert!(bytes == as_bytes(&output), "{isa:?} {rows}x{columns}");
        }
    }

    #[test]
    fn permute_handles_axes_between_and_around_the_transposed_pair() {
        let (input, axes) = (numbered(4000), [[2, 0], [5, 19], [19, 1], [2, 2000], [18, 100]]);
        let offset = |index: usize| {
            axes.iter()
                .rev()
                .fold((0, index), |(offset, index), [dim, stride]| (offset + index % dim * stride, index / dim))
                .0
        };
        for isa in Isa::available() {
            let mut output = vec![0; 2 * 5 * 19 * 2 * 18];
            permute(isa, ParallelContext::default(), &input, &axes, &mut output);
            assert!(output.iter().enumerate().all(|(index, &value)| value == input[offset(index)]), "{isa:?}");
        }
    }
}
