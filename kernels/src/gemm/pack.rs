//! The right matrix, rearranged into panels as wide as a tile.
//!
//! A panel holds its columns row after row, so a tile reads it straight through. The last panel
//! is only as many vectors wide as its columns need, filled up with zeros.

use super::Lattice;
use crate::isa::{Isa, dispatch};
use crate::simd::Simd;
use crate::threads::Team;

/// A matrix to pack, where it lies.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub(crate) data: &'a [f32],
    /// Where each row starts.
    pub(crate) rows: Lattice,
    pub(crate) columns: usize,
    pub(crate) column_stride: usize,
    pub(crate) factor: f32,
}

impl<'a> Source<'a> {
    /// A matrix of `[depth, columns]` with a stride for each.
    pub fn matrix(data: &'a [f32], [depth, columns]: [usize; 2], [row_stride, column_stride]: [usize; 2]) -> Self {
        Source { data, rows: Lattice::new(&[(depth, row_stride)]), columns, column_stride, factor: 1.0 }
    }

    /// The matrix times `factor`.
    pub fn times(self, factor: f32) -> Self {
        Source { factor, ..self }
    }
}

/// A packed matrix, which also fixes the instruction set that multiplies by it.
#[derive(Clone, Copy)]
pub struct Packed<'a> {
    pub(crate) isa: Isa,
    pub(crate) depth: usize,
    pub(crate) columns: usize,
    /// The columns of a full panel.
    pub(crate) width: usize,
    lanes: usize,
    data: &'a [f32],
}

#[inline(always)]
fn tile_shape<S: Simd>(_: S) -> (usize, usize) {
    (S::LANES, S::LANES * S::TILE_VECTORS)
}

/// The columns of a full panel.
pub fn panel_width(isa: Isa) -> usize {
    dispatch!(isa, |s| tile_shape(s)).1
}

/// The length of a packed matrix of this size; `usize::MAX` where that overflows.
pub fn packed_len(isa: Isa, depth: usize, columns: usize) -> usize {
    let (lanes, _) = dispatch!(isa, |s| tile_shape(s));
    columns.div_ceil(lanes).saturating_mul(lanes).saturating_mul(depth)
}

/// Packs `source` into `storage`, which is [`packed_len`] long and best aligned to a cache line.
pub fn pack<'a>(isa: Isa, team: Team, source: &Source, storage: &'a mut [f32]) -> Packed<'a> {
    const ROWS_AT_ONCE: usize = 32;
    const WORTH_SHARING: usize = 1 << 14;

    let (depth, full_width) = (source.rows.len(), panel_width(isa));
    assert_eq!(storage.len(), packed_len(isa, depth, source.columns));
    let team = if storage.len() < WORTH_SHARING { team.alone() } else { team };
    team.for_each_chunk(storage, depth * full_width, &|start, panel| {
        let (first_column, width) = (start / depth, panel.len() / depth);
        let columns = width.min(source.columns - first_column);
        let data = &source.data[first_column * source.column_stride..];
        let mut starts = [0; ROWS_AT_ONCE];
        for (index, rows) in panel.chunks_mut(ROWS_AT_ONCE * width).enumerate() {
            let starts = &mut starts[..rows.len() / width];
            source.rows.fill(index * ROWS_AT_ONCE, starts);
            if columns < width {
                rows.fill(0.0);
            }
            dispatch!(isa, |_s| copy_rows(source, data, starts, columns, rows));
        }
    });
    Packed::new(isa, depth, source.columns, storage)
}

/// Copies along whichever axis the source is nearer to contiguous.
#[inline(always)]
fn copy_rows(source: &Source, data: &[f32], starts: &[usize], columns: usize, rows: &mut [f32]) {
    let width = rows.len() / starts.len();
    if source.column_stride == 1 {
        for (row, &start) in rows.chunks_exact_mut(width).zip(starts) {
            row.iter_mut().zip(&data[start..start + columns]).for_each(|(to, from)| *to = from * source.factor);
        }
    } else {
        for column in 0..columns {
            let values = &data[column * source.column_stride..];
            for (row, &start) in starts.iter().enumerate() {
                rows[row * width + column] = values[start] * source.factor;
            }
        }
    }
}

impl<'a> Packed<'a> {
    /// Names again what [`pack`] wrote to `data`.
    pub fn new(isa: Isa, depth: usize, columns: usize, data: &'a [f32]) -> Self {
        assert_eq!(data.len(), packed_len(isa, depth, columns));
        let (lanes, width) = dispatch!(isa, |s| tile_shape(s));
        Packed { isa, depth, columns, width, lanes, data }
    }

    pub(crate) fn panels(&self) -> usize {
        self.columns.div_ceil(self.width)
    }

    /// The first column of a panel, and how many it has.
    pub(crate) fn columns_of(&self, panel: usize) -> (usize, usize) {
        (panel * self.width, self.width.min(self.columns - panel * self.width))
    }

    /// Where a row of a panel starts.
    pub(crate) fn address(&self, panel: usize, row: usize) -> *const f32 {
        let (first, columns) = self.columns_of(panel);
        self.data[first * self.depth + row * columns.next_multiple_of(self.lanes)..].as_ptr()
    }
}
