//! The shape of a packed RHS.
//!
//! It is cut into panels as wide as a tile. A panel is stored row after row, so a microkernel reads it straight through.
//! The last panel is only as many vectors wide as its columns need, filled up with zeros.

use crate::simd::Simd;

/// The part of the output that a microkernel holds in registers.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    /// MR.
    pub rows: usize,
    /// NR: a power of two, and a whole number of vectors.
    pub columns: usize,
    /// Of a vector.
    pub lanes: usize,
}

impl Tile {
    /// Of this many rows, and as wide as the registers allow for six.
    pub const fn of<S: Simd>(rows: usize) -> Tile {
        Tile { rows, columns: S::LANES * S::TILE_VECTORS, lanes: S::LANES }
    }

    #[inline]
    pub fn panel_count(self, n: usize) -> usize {
        (n + self.columns - 1) >> self.columns.trailing_zeros()
    }

    /// A count of columns, rounded up to whole vectors.
    #[inline]
    pub fn padded(self, columns: usize) -> usize {
        columns.saturating_add(self.lanes - 1) & !(self.lanes - 1)
    }
}

/// Panels of a microkernel's RHS type, each item of which holds one or more weights of its column.
#[derive(Clone, Copy)]
pub(super) struct Panels<'a, T> {
    pub data: &'a [T],
    pub tile: Tile,
    /// Of each panel.
    pub rows: usize,
    pub n: usize,
}

impl<T> Panels<'_, T> {
    #[inline]
    pub fn count(&self) -> usize {
        self.tile.panel_count(self.n)
    }

    #[inline]
    pub fn columns_of(&self, panel: usize) -> usize {
        self.tile.columns.min(self.n - panel * self.tile.columns)
    }

    /// The items in a row of a panel.
    #[inline]
    pub fn width_of(&self, panel: usize) -> usize {
        self.tile.padded(self.columns_of(panel))
    }

    #[inline]
    pub fn address(&self, panel: usize, row: usize) -> *const T {
        self.data[panel * self.tile.columns * self.rows + row * self.width_of(panel)..].as_ptr()
    }
}
