//! Packing a strided matrix into panels, for the microkernels whose items are 32 bits wide.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use half::f16;
use half::slice::HalfFloatSliceExt;

use crate::gemm::panels::Tile;
use crate::gemm::strides::Strides;
use crate::simd::{Bf16Pair, Simd};
use crate::threads::{Disjoint, ParallelContext};
use crate::transpose::transpose_block;

/// The rows that are copied at a time; even, so that pairs stay together.
const BLOCK_ROWS: usize = 32;
/// The widest panel of any instruction set.
const MAX_WIDTH: usize = 64;
/// The panels that a task fills side by side, so that it reads long runs of a row-major source.
const TASK_PANELS: usize = 4;
const TASK_ROWS: usize = 16 * BLOCK_ROWS;
/// Items under which waking another thread costs more than it saves.
const MIN_PARALLEL_ITEMS: usize = 1 << 14;

/// A matrix to pack, where it lies.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    /// Only moved, unless it is rounded to 16 bits, so every bit is kept.
    pub(crate) data: &'a [f32],
    /// Where each row starts.
    pub(crate) rows: Strides,
    pub(crate) columns: usize,
    pub(crate) column_stride: usize,
}

impl<'a> Source<'a> {
    /// A matrix of `[k, n]` floats, with a stride for each axis.
    pub fn matrix(data: &'a [f32], [k, n]: [usize; 2], [row_stride, column_stride]: [usize; 2]) -> Self {
        Source { data, rows: Strides::new(&[(k, row_stride)]), columns: n, column_stride }
    }

    /// Likewise, of words that each hold several quantized weights of their column.
    pub fn quantized(words: &'a [u32], sizes: [usize; 2], strides: [usize; 2]) -> Self {
        Source::matrix(cast_slice(words), sizes, strides)
    }

    /// Fills `target`, whose rows are `width` long, with these rows from column `first` on.
    fn copy_block<S: Simd>(&self, s: S, rows: Range<usize>, first: usize, width: usize, target: &mut [f32]) {
        let starts = &mut [0; BLOCK_ROWS][..rows.len()];
        self.rows.fill(rows.start, starts);
        let (data, columns, stride) =
            (&self.data[first * self.column_stride..], width.min(self.columns - first), self.column_stride);
        let target = &mut target[..starts.len() * width];
        if columns < width {
            target.fill(0.0);
        }
        s.vectorize(
            #[inline(always)]
            || {
                if stride == 1 {
                    for (row, &start) in target.chunks_exact_mut(width).zip(&*starts) {
                        s.map([&data[start..][..columns]], &mut row[..columns], |[weights]| weights);
                    }
                } else if self.rows.step() == Some(1) {
                    let data = &data[starts[0]..][..(columns - 1) * stride + starts.len()];
                    // SAFETY: `data` reaches to the end of the last column, and there is a row of `width` for each start.
                    unsafe {
                        transpose_block(
                            s,
                            (data.as_ptr(), stride),
                            [columns, starts.len()],
                            (target.as_mut_ptr(), width),
                        )
                    }
                } else {
                    for column in 0..columns {
                        let values = &data[column * stride..];
                        for (row, &start) in starts.iter().enumerate() {
                            target[row * width + column] = values[start];
                        }
                    }
                }
            },
        )
    }
}

/// An item is one element of the source.
pub(in crate::gemm) fn pack_words<S: Simd>(s: S, parallel: ParallelContext, source: &Source, storage: &mut [u8]) {
    for_each_block(parallel, Tile::of::<S>(1), source, 1, storage, &|rows, first, width, target| {
        source.copy_block(s, rows, first, width, target)
    });
}

/// An item is a [`Bf16Pair`].
pub(super) fn pack_bf16<S: Simd>(s: S, parallel: ParallelContext, source: &Source, storage: &mut [u8]) {
    for_each_block(parallel, Tile::of::<S>(1), source, 2, storage, &|rows, first, width, target| {
        let floats = &mut [0.0; BLOCK_ROWS * MAX_WIDTH][..2 * target.len()];
        source.copy_block(s, rows, first, width, floats);
        s.vectorize(
            #[inline(always)]
            || {
                for (pairs, rows) in cast_slice_mut(target).chunks_exact_mut(width).zip(floats.chunks_exact(2 * width))
                {
                    for ((pair, &even), &odd) in pairs.iter_mut().zip(&rows[..width]).zip(&rows[width..]) {
                        *pair = Bf16Pair::new(even, odd);
                    }
                }
            },
        );
    });
}

/// A row of items is two rows of f16.
pub(super) fn pack_f16<S: Simd>(s: S, parallel: ParallelContext, source: &Source, storage: &mut [u8]) {
    for_each_block(parallel, Tile::of::<S>(1), source, 2, storage, &|rows, first, width, target| {
        let floats = &mut [0.0; BLOCK_ROWS * MAX_WIDTH][..2 * target.len()];
        source.copy_block(s, rows, first, width, floats);
        cast_slice_mut::<_, f16>(target).convert_from_f32_slice(floats);
    });
}

/// Is given some rows of the source, the first column of a panel, that panel's width, and its items for those rows.
type BlockPacker<'a> = dyn Fn(Range<usize>, usize, usize, &mut [f32]) + Sync + 'a;

/// A row of items holds `group` rows of the source.
fn for_each_block(
    parallel: ParallelContext,
    tile: Tile,
    source: &Source,
    group: usize,
    storage: &mut [u8],
    pack: &BlockPacker,
) {
    let (k, n) = (source.rows.len(), source.columns);
    let panel_rows = k.div_ceil(group);
    assert_eq!(storage.len(), panel_rows * tile.padded(n) * size_of::<f32>());
    if storage.is_empty() {
        return;
    }
    let storage = cast_slice_mut::<_, f32>(storage);
    let parallel = if storage.len() < MIN_PARALLEL_ITEMS { parallel.serial() } else { parallel };
    let (storage, task_columns, row_tasks) =
        (Disjoint::new(storage), TASK_PANELS * tile.columns, k.div_ceil(TASK_ROWS));
    let pack_block = |row: usize, column: usize| {
        let (rows, width) = (row..k.min(row + BLOCK_ROWS), tile.padded(tile.columns.min(n - column)));
        // SAFETY: these rows of this panel lie in the storage, and in no other task.
        let target =
            unsafe { storage.slice(column * panel_rows + row / group * width, rows.len().div_ceil(group) * width) };
        pack(rows, column, width, target);
    };
    parallel.for_each(n.div_ceil(task_columns) * row_tasks, &|task, _| {
        let (left, top) = (task / row_tasks * task_columns, task % row_tasks * TASK_ROWS);
        let columns = (left..n.min(left + task_columns)).step_by(tile.columns);
        let rows = (top..k.min(top + TASK_ROWS)).step_by(BLOCK_ROWS);
        // In the order in which the source lies.
        if source.column_stride == 1 {
            rows.for_each(|row| columns.clone().for_each(|column| pack_block(row, column)));
        } else {
            columns.for_each(|column| rows.clone().for_each(|row| pack_block(row, column)));
        }
    });
}
