//! The paged KV cache of one sequence. A clone shares its pages, and a shared page is copied before it is written.

use std::ops::Range;
use std::sync::Arc;

use cameo_kernels::attention::paged::{PAGE_TOKENS, PageLayout, Slots};
use cameo_kernels::threads::ParallelContext;

use crate::error::Result;
use crate::tensor::{Budget, Buffer};

/// What one attention layer keeps.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CacheLayer {
    pub layout: PageLayout,
    /// How many of the latest tokens a query sees, its own included; `None` for all.
    pub window: Option<usize>,
}

impl CacheLayer {
    /// The first position that the token at `position` sees.
    pub fn first_visible(&self, position: usize) -> usize {
        self.window.map_or(0, |window| (position + 1).saturating_sub(window))
    }
}

#[derive(Clone, Default)]
pub struct KvCache {
    /// For each layer, the pages from position 0 on. Those that have left the layer's window are `None`.
    pages: Vec<Vec<Option<Arc<Buffer>>>>,
    len: usize,
}

impl KvCache {
    /// The tokens that it holds.
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> usize {
        self.pages.iter().flatten().flatten().map(|page| page.len()).sum()
    }

    /// Makes room for `count` more tokens, in pages that nothing else shares.
    pub fn reserve(&mut self, layers: &[CacheLayer], count: usize, budget: &Budget) -> Result<()> {
        self.pages.resize(layers.len(), Vec::new());
        let written = self.len / PAGE_TOKENS..(self.len + count).div_ceil(PAGE_TOKENS);
        for (layer, pages) in layers.iter().zip(&mut self.pages) {
            pages.resize(pages.len().max(written.end), None);
            for page in &mut pages[written.clone()] {
                if page.as_mut().and_then(Arc::get_mut).is_none() {
                    let mut own = Buffer::blank(layer.layout.bytes(), budget)?;
                    page.iter().for_each(|shared| own.bytes_mut().copy_from_slice(shared.bytes()));
                    *page = Some(Arc::new(own));
                }
            }
        }
        Ok(())
    }

    /// Zeroes the reserved pages that have no token yet. The system is slow to supply new memory, so all threads ask for it.
    pub fn clear_new_pages(&mut self, parallel: ParallelContext) {
        let first = self.len.div_ceil(PAGE_TOKENS);
        let pages = self.pages.iter_mut().flat_map(|pages| &mut pages[first..]).flatten().filter_map(Arc::get_mut);
        parallel.for_each_chunk(&mut Vec::from_iter(pages), 1, &|_, page| page[0].bytes_mut().fill(0));
    }

    /// The room from [`KvCache::reserve`] in one layer, for these tokens of a batch.
    pub(super) fn slots(&mut self, layer: usize, mut tokens: Range<usize>) -> impl Iterator<Item = Slots<'_>> {
        let (mut slot, pages) = (self.len % PAGE_TOKENS, &mut self.pages[layer][self.len / PAGE_TOKENS..]);
        pages.iter_mut().map_while(move |page| {
            let (first, start) = (std::mem::take(&mut slot), tokens.start);
            tokens.start = tokens.end.min(start + PAGE_TOKENS - first);
            let page = page.as_mut().filter(|_| start < tokens.end)?;
            Some(Slots {
                page: Arc::get_mut(page).expect("the page is reserved").bytes_mut(),
                first,
                tokens: start..tokens.start,
            })
        })
    }

    pub(super) fn pages(&self, layer: usize) -> Vec<&[u8]> {
        self.pages[layer].iter().map(|page| page.as_deref().map_or(&[][..], Buffer::bytes)).collect()
    }

    /// Whether it can go on from `len` tokens. A window may have dropped the pages that this needs.
    pub fn can_rewind_to(&self, layers: &[CacheLayer], len: usize) -> bool {
        let has_window = |(layer, pages): (&CacheLayer, &Vec<Option<_>>)| {
            pages[layer.first_visible(len) / PAGE_TOKENS..len.div_ceil(PAGE_TOKENS)].iter().all(Option::is_some)
        };
        len <= self.len && layers.iter().zip(&self.pages).all(has_window)
    }

    /// Keeps the first `len` tokens, which must have been written, and frees the pages that later tokens will not read.
    pub fn set_len(&mut self, layers: &[CacheLayer], len: usize) {
        self.len = len;
        for (layer, pages) in layers.iter().zip(&mut self.pages) {
            pages.truncate(len.div_ceil(PAGE_TOKENS));
            // One more page stays, so that a prompt which differs only in its last few tokens can share the rest.
            pages[..(layer.first_visible(len) / PAGE_TOKENS).saturating_sub(1)].fill(None);
        }
    }
}
