//! Software prefetching of the next block's operands while the current block is computed.

use crate::simd::Simd;

/// The size of a cache line, in floats.
pub(super) const CACHE_LINE: usize = 16;

/// Matrix rows to prefetch. They are never dereferenced, so the address need not be valid.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: *const f32,
    pub stride: usize,
    pub rows: usize,
    pub columns: usize,
}

/// Prefetches a few rows per step. The hardware prefetcher misses short rows with a large stride, and the processor
/// stalls if many prefetches are issued at once.
pub(super) struct Prefetcher {
    spans: [Span; 4],
    rows_per_step: usize,
}

impl Prefetcher {
    /// Spreads the rows over `steps` calls of [`Prefetcher::step`].
    pub(super) fn new(spans: [Span; 4], steps: usize) -> Self {
        Prefetcher {
            spans,
            rows_per_step: spans.iter().map(|span| span.rows.div_ceil(steps.max(1))).max().unwrap_or(0),
        }
    }

    #[inline(always)]
    pub(super) fn step<S: Simd>(&mut self, s: S) {
        for span in &mut self.spans {
            for _ in 0..self.rows_per_step.min(span.rows) {
                for column in (0..span.columns).step_by(CACHE_LINE) {
                    s.prefetch(span.start.wrapping_add(column).cast());
                }
                (span.start, span.rows) = (span.start.wrapping_add(span.stride), span.rows - 1);
            }
        }
    }
}
