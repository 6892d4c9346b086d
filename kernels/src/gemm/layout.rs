//! How the right matrix is stored.
//!
//! It is cut into panels as wide as a tile. A panel holds its columns row after row, so a tile reads
//! it straight through. The last panel is only as many vectors wide as its columns need, filled up
//! with zeros. A row is of 32-bit words, each of which has one or more weights of its column.

use crate::isa::{Isa, with_token};
use crate::simd::Simd;

/// The weights of a column that are decoded together, under one scale.
pub(super) const CODE_STEP: usize = 16;

/// What the words of a packed matrix hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// One `f32`.
    F32,
    /// One `f32`, but column after column and not in panels: for columns too few to fill a vector.
    Narrow,
    /// Two f16, which are multiplied as `f32`. A row of words is two rows of them.
    F16,
    /// Two bf16, which are multiplied as `f32`.
    Bf16,
    /// The same words, multiplied as they are by a left matrix from [`round_to_pairs`](super::round_to_pairs).
    /// The instruction set must [have that](Isa::has_bf16).
    Bf16Products,
    /// Eight codes, the first in the lowest bits. See [`Packed::scaled`].
    Codes4,
    /// Four codes, likewise.
    Codes8,
    /// Four signed bytes, for [`integer`](crate::integer) alone.
    Bytes,
}

impl Format {
    /// The format that keeps every bit of any weights, and is fastest at this size.
    pub fn plain(isa: Isa, depth: usize, columns: usize) -> Format {
        let lanes = tile_shape(isa).0;
        if 4 * columns <= lanes && depth >= 4 * lanes { Format::Narrow } else { Format::F32 }
    }

    /// The rows of words that `depth` weights take.
    #[inline]
    pub fn words(self, depth: usize) -> usize {
        match self {
            Format::F32 | Format::Narrow => depth,
            Format::F16 | Format::Bf16 | Format::Bf16Products => depth.div_ceil(2),
            Format::Codes4 => depth.div_ceil(CODE_STEP) * (CODE_STEP / 8),
            Format::Codes8 => depth.div_ceil(CODE_STEP) * (CODE_STEP / 4),
            Format::Bytes => depth.div_ceil(4),
        }
    }

    /// Whether its weights become `f32` before they are multiplied.
    pub(super) fn is_widened(self) -> bool {
        matches!(self, Format::F16 | Format::Bf16 | Format::Codes4 | Format::Codes8)
    }
}

/// The lanes of a vector, and the columns of a full panel.
#[inline]
pub(crate) fn tile_shape(isa: Isa) -> (usize, usize) {
    #[inline(always)]
    fn shape<S: Simd>(_: S) -> (usize, usize) {
        (S::LANES, S::LANES * S::TILE_VECTORS)
    }
    with_token!(isa, |s| shape(s))
}

/// The columns of a full panel.
pub fn panel_width(isa: Isa) -> usize {
    tile_shape(isa).1
}

/// Everything that fixes the bytes of a packed matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The instruction set that multiplies by it.
    pub isa: Isa,
    /// What its words hold.
    pub format: Format,
    /// Its rows.
    pub depth: usize,
    /// Its columns.
    pub columns: usize,
}

impl Layout {
    /// Panels of `f32`.
    pub fn floats(isa: Isa, depth: usize, columns: usize) -> Self {
        Layout { isa, format: Format::F32, depth, columns }
    }

    /// The words of the packed matrix; `usize::MAX` where that overflows.
    #[inline]
    pub fn packed_len(&self) -> usize {
        let lanes = if self.format == Format::Narrow { 1 } else { tile_shape(self.isa).0 };
        (self.columns.saturating_add(lanes - 1) & !(lanes - 1)).saturating_mul(self.format.words(self.depth))
    }

    /// Names again what [`Layout::pack`] wrote to `data`.
    #[inline]
    pub fn of(self, data: &[f32]) -> Packed<'_> {
        assert_eq!(data.len(), self.packed_len());
        assert!(self.format != Format::Bf16Products || self.isa.has_bf16());
        let (Layout { isa, format, depth, columns }, (lanes, width)) = (self, tile_shape(self.isa));
        Packed { isa, format, depth, columns, width, lanes, data, scales: None, backwards: false, continues: false }
    }
}

/// A packed matrix, which also fixes the instruction set that multiplies by it.
#[derive(Clone, Copy)]
pub struct Packed<'a> {
    pub(crate) isa: Isa,
    pub(crate) format: Format,
    pub(crate) depth: usize,
    pub(crate) columns: usize,
    /// The columns of a full panel.
    pub(crate) width: usize,
    pub(super) lanes: usize,
    pub(super) data: &'a [f32],
    pub(super) scales: Option<Scales<'a>>,
    pub(super) backwards: bool,
    pub(super) continues: bool,
}

/// What turns codes into weights: `(code - middle of the codes' range + shift) × factor`.
#[derive(Clone, Copy)]
pub struct Scales<'a> {
    /// The codes of a column that share a factor and a shift: a power of two from 16 on.
    pub block: usize,
    /// A matrix of `f32` panels, with a row for each block.
    pub factors: &'a [f32],
    /// Likewise.
    pub shifts: Option<&'a [f32]>,
}

impl<'a> Packed<'a> {
    /// Names again what [`pack`](super::pack) wrote to `data`.
    pub fn new(isa: Isa, depth: usize, columns: usize, data: &'a [f32]) -> Self {
        Layout::floats(isa, depth, columns).of(data)
    }

    /// Gives a matrix of codes its scales, without which it cannot be multiplied by.
    pub fn scaled(self, scales: Scales<'a>) -> Self {
        assert!(scales.block.is_power_of_two() && scales.block >= CODE_STEP);
        let len = Layout::floats(self.isa, self.depth.div_ceil(scales.block), self.columns).packed_len();
        assert!(scales.factors.len() == len && scales.shifts.is_none_or(|shifts| shifts.len() == len));
        Packed { scales: Some(scales), ..self }
    }

    /// Has a single row meet the panels from the last to the first. Weights that are used over and
    /// over in alternating order are found in a cache that holds only a part of them.
    pub fn backwards(self, backwards: bool) -> Self {
        Packed { backwards, ..self }
    }

    /// Says that the matrix after it in memory is multiplied by next, so that fetching that can start early.
    pub(crate) fn continued(self) -> Self {
        Packed { continues: true, ..self }
    }

    #[inline]
    pub(crate) fn panels(&self) -> usize {
        (self.columns + self.width - 1) >> self.width.trailing_zeros()
    }

    /// The first column of a panel, and how many it has.
    #[inline]
    pub(crate) fn columns_of(&self, panel: usize) -> (usize, usize) {
        (panel * self.width, self.width.min(self.columns - panel * self.width))
    }

    /// The words in a row of a panel.
    #[inline]
    pub(super) fn width_of(&self, panel: usize) -> usize {
        (self.columns_of(panel).1 + self.lanes - 1) & !(self.lanes - 1)
    }

    /// Where a row of words of a panel starts.
    #[inline]
    pub(crate) fn address(&self, panel: usize, row: usize) -> *const f32 {
        self.data[panel * self.width * self.format.words(self.depth) + row * self.width_of(panel)..].as_ptr()
    }
}
