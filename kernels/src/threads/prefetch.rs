//! Has an idle worker fetch its share of the next weights.
//!
//! With few rows, a GEMM takes as long as reading its weights does, and memory would rest between two of them.

use super::shards::part;
use crate::simd::{Isa, Simd, dispatch};

/// Half of a small L2 cache.
const MAX_BYTES: usize = 256 << 10;
const CACHE_LINE: usize = 64;
/// The lines between two looks for work.
const BURST: usize = 8;

#[derive(Default)]
pub(super) struct Prefetcher {
    weights: [usize; 2],
    left: std::ops::Range<usize>,
}

impl Prefetcher {
    /// `weights` is an address and a length, which need not be valid.
    pub fn advance(&mut self, weights @ [address, len]: [usize; 2], thread: usize, threads: usize) {
        if std::mem::replace(&mut self.weights, weights) != weights {
            let share = part(len, threads, thread);
            self.left = share.start..share.end.min(share.start + MAX_BYTES);
        }
        if self.left.is_empty() {
            return std::hint::spin_loop();
        }
        dispatch!(Isa::best(), |s| for _ in 0..BURST {
            s.prefetch(std::ptr::without_provenance(address.wrapping_add(self.left.start)));
            self.left.start += CACHE_LINE;
        })
    }
}
