//! The left-hand side of a GEMM, and its division into blocks along K.

use std::ops::Range;

use super::strides::Strides;

/// The most items along K that are summed in registers before the output is touched.
pub(super) const K_BLOCK: usize = 512;
/// The most segments in a block.
pub(super) const MAX_SEGMENTS: usize = 64;
/// Within a segment, blocks start on a multiple of this. No microkernel takes more of K in one step.
pub(super) const K_ALIGNMENT: usize = 16;

/// A matrix of a microkernel's LHS type. A row is `segments.len()` runs of `run` adjacent items, which is how a
/// convolution reads its windows without im2col.
#[derive(Clone, Copy)]
pub struct Lhs<'a, T = f32> {
    pub(crate) data: &'a [T],
    /// Where each row starts.
    pub(crate) rows: Strides,
    /// Where each run starts, from the start of its row.
    pub(crate) segments: Strides,
    pub(crate) run: usize,
}

/// The same part of some adjacent segments.
pub(super) struct KBlock {
    pub segments: Range<usize>,
    pub part: Range<usize>,
}

impl<'a, T> Lhs<'a, T> {
    /// `rows` rows of `k` items, `stride` apart.
    #[inline]
    pub fn new(data: &'a [T], rows: usize, k: usize, stride: usize) -> Self {
        Lhs { data, rows: Strides::new(&[(rows, stride)]), segments: Strides::new(&[]), run: k }
    }

    /// The items of a row.
    pub(super) fn k(&self) -> usize {
        self.segments.len().saturating_mul(self.run)
    }

    pub(super) fn is_in_bounds(&self) -> bool {
        let reach = self.rows.extent().saturating_add(self.segments.extent()).saturating_add(self.run) - 2;
        self.segments.len() > 0 && (self.run == 0 || reach <= self.data.len())
    }

    /// They are of nearly equal size, of at most `max_items` where that is aligned, and there is at least one.
    pub(super) fn k_blocks(&self, max_items: usize) -> impl Iterator<Item = KBlock> + Clone + use<T> {
        let (segments, run) = (self.segments.len(), self.run);
        let together = even_size(segments, (max_items / run.max(1)).clamp(1, MAX_SEGMENTS), 1);
        let piece = even_size(run, max_items, K_ALIGNMENT);
        (0..segments).step_by(together).flat_map(move |first| {
            (0..run.max(1)).step_by(piece).map(move |start| KBlock {
                segments: first..segments.min(first + together),
                part: start..run.min(start + piece),
            })
        })
    }
}

/// The size, a multiple of `unit`, that splits `total` most evenly into parts of `max` or fewer.
#[inline]
pub(super) fn even_size(total: usize, max: usize, unit: usize) -> usize {
    let size = if total <= max { total } else { total.div_ceil(total.div_ceil(max)) };
    size.max(1).next_multiple_of(unit)
}
