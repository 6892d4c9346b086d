//! Accounting of memory against a model's `memory_limit` and the limit of the process.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::headroom::{check_headroom, check_headroom_after, refused};
use super::process_limit::Claim;
use super::region::Region;
use crate::error::{Result, error};

/// Roughly the bytes that a tensor's handle and the allocator add to a buffer.
pub const BUFFER_OVERHEAD: usize = 256;
/// Smaller allocations need no [`Claim`]: they are touched at once, so the system's free memory already reflects them.
const MIN_CLAIMED_BYTES: usize = 64 << 10;

/// A limit on the bytes in use at once. Clones share one count. The default budget has only the limit of the process.
#[derive(Clone, Debug, Default)]
pub struct Budget {
    account: Option<Arc<Account>>,
    /// The region that large buffers come from, if not from the allocator.
    pub(super) region: Option<Arc<Region>>,
}

#[derive(Debug)]
struct Account {
    limit: usize,
    used: AtomicUsize,
}

/// Bytes that count against a budget until this is dropped.
pub struct Charge {
    account: Option<Arc<Account>>,
    bytes: usize,
    _claim: Claim,
}

impl Budget {
    pub fn limited_to(limit: usize) -> Self {
        Budget { account: Some(Arc::new(Account { limit, used: AtomicUsize::new(0) })), region: None }
    }

    /// A budget that shares this one's limit and count, and takes its large buffers from `region`.
    pub fn within(&self, region: &Arc<Region>) -> Self {
        Budget { account: self.account.clone(), region: Some(region.clone()) }
    }

    pub fn is_limited(&self) -> bool {
        self.account.is_some()
    }

    /// Counts bytes that are about to be allocated.
    pub fn charge(&self, bytes: usize) -> Result<Charge> {
        let mut charge = self.charge_existing(bytes)?;
        if bytes >= MIN_CLAIMED_BYTES {
            charge._claim = Claim::new(bytes)?;
        }
        Ok(charge)
    }

    /// Counts bytes that are in memory already.
    pub fn charge_existing(&self, bytes: usize) -> Result<Charge> {
        if let Some(Account { limit, used }) = self.account.as_deref() {
            let within = |used: usize| used.checked_add(bytes).filter(|total| total <= limit);
            used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, within).map_err(|used| {
                error!(MemoryLimit, "{bytes} bytes more, with {used} in use, would pass the memory limit of {limit}")
            })?;
        }
        Ok(Charge { account: self.account.clone(), bytes, _claim: Claim::default() })
    }

    /// Counts the bytes that a collection is about to allocate, and checks that the system has them.
    pub fn reserve(&self, bytes: usize) -> Result<Charge> {
        // The limit of the process is checked twice, and must not count these bytes both times.
        drop(self.charge_existing(bytes)?);
        check_headroom(bytes)?;
        self.charge(bytes)
    }

    /// Allocates `len` copies of `value` against the budget, for a length that the model controls.
    pub fn vector<T: Clone>(&self, len: usize, value: T) -> Result<Counted<T>> {
        let bytes = len.saturating_mul(size_of::<T>());
        let _charge = self.charge(bytes)?;
        let mut items = Vec::new();
        items.try_reserve_exact(len).map_err(|_| refused(bytes))?;
        check_headroom_after(bytes + BUFFER_OVERHEAD)?;
        items.resize(len, value);
        Ok(Counted { items, _charge })
    }
}

/// A vector that counts against a budget until it is dropped.
pub struct Counted<T> {
    items: Vec<T>,
    _charge: Charge,
}

impl<T> Deref for Counted<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<T> DerefMut for Counted<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        if let Some(account) = &self.account {
            account.used.fetch_sub(self.bytes, Ordering::Relaxed);
        }
    }
}
