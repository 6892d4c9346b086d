//! Fetching what the next block needs while this one multiplies.

use crate::simd::Simd;

/// In floats.
pub(super) const CACHE_LINE: usize = 16;

/// Rows of a matrix. They are never read through it, so any address will do.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: *const f32,
    pub stride: usize,
    pub rows: usize,
    pub width: usize,
}

/// The processor cannot foresee short rows that lie far apart, and stalls if it is asked for many at once.
pub(super) struct Prefetcher {
    spans: [Span; 4],
    rows_per_step: usize,
}

impl Prefetcher {
    /// To be done with in this many steps.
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
                for column in (0..span.width).step_by(CACHE_LINE) {
                    s.prefetch(span.start.wrapping_add(column).cast());
                }
                (span.start, span.rows) = (span.start.wrapping_add(span.stride), span.rows - 1);
            }
        }
    }
}
