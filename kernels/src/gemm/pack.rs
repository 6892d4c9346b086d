//! Rearranging the right matrix as its [`Layout`] says.

use half::f16;

use super::layout::tile_shape;
use super::{Format, Layout, Packed, Strides};
use crate::isa::{Isa, dispatch};
use crate::simd::Simd;
use crate::simd::multiplier::{Multiplier, pair, with_pairs};
use crate::threads::{Disjoint, ParallelContext};
use crate::transpose::transpose_block;

/// The rows that are copied at a time; even, so that pairs stay together.
const ROWS_AT_ONCE: usize = 32;
/// The widest panel of any instruction set.
const WIDEST: usize = 64;
/// The panels that a task fills side by side, so that it reads long stretches of a row-major source.
const PANELS_AT_ONCE: usize = 4;
/// The rows of a task.
const TASK_ROWS: usize = 16 * ROWS_AT_ONCE;
/// Words under which waking another thread costs more than it saves.
const WORTH_SHARING: usize = 1 << 14;

/// A matrix to pack, where it lies. For a format of codes or bytes, it is a matrix of their words.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub(crate) data: &'a [f32],
    /// Where each row starts.
    pub(crate) rows: Strides,
    pub(crate) columns: usize,
    pub(crate) column_stride: usize,
    pub(crate) factor: f32,
}

impl<'a> Source<'a> {
    /// A matrix of `[depth, columns]` with a stride for each.
    pub fn matrix(data: &'a [f32], [depth, columns]: [usize; 2], [row_stride, column_stride]: [usize; 2]) -> Self {
        Source { data, rows: Strides::new(&[(depth, row_stride)]), columns, column_stride, factor: 1.0 }
    }

    /// The matrix times `factor`.
    pub fn times(self, factor: f32) -> Self {
        Source { factor, ..self }
    }
}

impl Format {
    /// A format of 16 bits that holds every one of `weights` exactly, as one does where a model was trained in it.
    pub fn lossless_half(isa: Isa, weights: &[f32]) -> Option<Format> {
        let all_lack = |bits: u32| {
            let union = |chunk: &[f32]| chunk.iter().fold(0, |union, weight| union | weight.to_bits());
            dispatch!(isa, |_s| weights.chunks(1024).all(|chunk| union(chunk) & bits == 0))
        };
        let is_f16 = |weight: &f32| f16::from_f32(*weight).to_f32().to_bits() == weight.to_bits();
        if all_lack(0xffff) { Some(Format::Bf16) } else { weights.iter().all(is_f16).then_some(Format::F16) }
    }
}

/// The length of what [`pack`] writes; `usize::MAX` where that overflows.
pub fn packed_len(isa: Isa, depth: usize, columns: usize) -> usize {
    Layout::floats(isa, depth, columns).packed_len()
}

/// Packs `source` into panels of `f32`.
pub fn pack<'a>(isa: Isa, parallel: ParallelContext, source: &Source, storage: &'a mut [f32]) -> Packed<'a> {
    Layout::floats(isa, source.rows.len(), source.columns).pack(parallel, source, storage)
}

impl Layout {
    /// Packs `source` into `storage`, which is [`Layout::packed_len`] long and best aligned to a cache line.
    pub fn pack<'a>(self, parallel: ParallelContext, source: &Source, storage: &'a mut [f32]) -> Packed<'a> {
        let (halves, words) = (self.halves().is_some(), self.format.words(self.depth));
        let rows = if halves { self.depth } else { words };
        assert_eq!((source.rows.len(), source.columns, storage.len()), (rows, self.columns, self.packed_len()));
        if self.format == Format::Narrow {
            copy_columns(source, storage);
            return self.of(storage);
        }
        let parallel = if storage.len() < WORTH_SHARING { parallel.serial() } else { parallel };
        let ((lanes, full_width), target) = (tile_shape(self.isa), Disjoint::new(storage));
        let (task_columns, row_tasks) = (PANELS_AT_ONCE * full_width, rows.div_ceil(TASK_ROWS));
        parallel.for_each(self.columns.div_ceil(task_columns) * row_tasks, &|task, _| {
            let (left, top) = (task / row_tasks * task_columns, task % row_tasks * TASK_ROWS);
            let copy = |column: usize, row: usize| {
                let (width, count) =
                    (full_width.min(self.columns - column).next_multiple_of(lanes), ROWS_AT_ONCE.min(rows - row));
                let (first, len) = if halves { (row / 2, count.div_ceil(2)) } else { (row, count) };
                // SAFETY: these rows of this panel lie in the storage, and in no other task.
                let part = unsafe { target.slice(column * words + first * width, len * width) };
                self.pack_part(source, [row, column], [count, width], part);
            };
            let columns = (left..self.columns.min(left + task_columns)).step_by(full_width);
            let rows = (top..rows.min(top + TASK_ROWS)).step_by(ROWS_AT_ONCE);
            if source.column_stride == 1 {
                rows.for_each(|row| columns.clone().for_each(|column| copy(column, row)));
            } else {
                columns.for_each(|column| rows.clone().for_each(|row| copy(column, row)));
            }
        });
        self.of(storage)
    }

    /// Whether it rounds to f16 or to bf16, if it does either.
    fn halves(&self) -> Option<bool> {
        matches!(self.format, Format::F16 | Format::Bf16 | Format::Bf16Products).then_some(self.format == Format::F16)
    }

    /// Fills `part` with `count` rows of `width`, from a row and a column of the source on.
    fn pack_part(&self, source: &Source, [row, column]: [usize; 2], [count, width]: [usize; 2], part: &mut [f32]) {
        let starts = &mut [0; ROWS_AT_ONCE][..count];
        source.rows.fill(row, starts);
        let Some(f16) = self.halves() else { return copy_rows(self.isa, source, column, starts, part) };
        let floats = &mut [0.0; ROWS_AT_ONCE * WIDEST][..2 * part.len()];
        copy_rows(self.isa, source, column, starts, &mut floats[..count * width]);
        if f16 {
            half::slice::HalfFloatSliceExt::convert_from_f32_slice(bytemuck::cast_slice_mut::<_, f16>(part), floats);
            return;
        }
        dispatch!(
            self.isa,
            |_s| for (words, rows) in part.chunks_exact_mut(width).zip(floats.chunks_exact(2 * width)) {
                for ((word, &first), &second) in words.iter_mut().zip(&rows[..width]).zip(&rows[width..]) {
                    *word = pair(first, second);
                }
            }
        );
    }
}

/// Rounds rows of `depth` values to words of two bf16. A row of an odd length ends in a zero.
/// The instruction set must [multiply those](Isa::has_bf16).
pub fn round_to_pairs(isa: Isa, parallel: ParallelContext, values: &[f32], depth: usize, pairs: &mut [f32]) {
    // Rows of an even length are as good as one.
    let depth = if depth.is_multiple_of(2) { values.len().clamp(2, 2 * WORTH_SHARING) } else { depth };
    let words = depth.div_ceil(2);
    assert_eq!(pairs.len(), values.len() / depth * words + values.len() % depth / 2);
    parallel.for_each_chunk(pairs, WORTH_SHARING.next_multiple_of(words), &|start, pairs| {
        let rows = pairs.chunks_mut(words).zip(values[start / words * depth..].chunks(depth));
        with_pairs!(isa, |m| m.vectorize(
            #[inline(always)]
            || for (pairs, row) in rows {
                m.pair_row(row, pairs);
            }
        ))
    });
}

fn copy_columns(source: &Source, storage: &mut [f32]) {
    let depth = source.rows.len();
    for (at, weight) in storage.iter_mut().enumerate() {
        let mut start = [0];
        source.rows.fill(at % depth, &mut start);
        *weight = source.data[start[0] + at / depth * source.column_stride] * source.factor;
    }
}

/// Fills `rows` with the rows that begin at `starts`, from column `first` on.
fn copy_rows(isa: Isa, source: &Source, first: usize, starts: &[usize], rows: &mut [f32]) {
    let (width, data) = (rows.len() / starts.len(), &source.data[first * source.column_stride..]);
    let columns = width.min(source.columns - first);
    if columns < width {
        rows.fill(0.0);
    }
    dispatch!(isa, |s| {
        if source.column_stride == 1 {
            for (row, &start) in rows.chunks_exact_mut(width).zip(starts) {
                s.map([&data[start..][..columns]], &mut row[..columns], |[weights]| weights);
            }
        } else if source.rows.step() == Some(1) {
            let data = &data[starts[0]..][..(columns - 1) * source.column_stride + starts.len()];
            // SAFETY: `data` reaches to the end of the last column, and there is a row of `width` for each start.
            unsafe {
                transpose_block(
                    s,
                    (data.as_ptr(), source.column_stride),
                    [columns, starts.len()],
                    (rows.as_mut_ptr(), width),
                )
            }
        } else {
            for column in 0..columns {
                let values = &data[column * source.column_stride..];
                for (row, &start) in starts.iter().enumerate() {
                    rows[row * width + column] = values[start];
                }
            }
        }
        // Words that are no floats must keep their bits.
        if source.factor != 1.0 {
            rows.iter_mut().for_each(|weight| *weight *= source.factor);
        }
    })
}
