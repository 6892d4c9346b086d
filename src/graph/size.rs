//! Tracks a graph's size while it is built, and checks it against the limits and the available memory.

use std::cell::Cell;

use crate::error::{Result, ensure};
use crate::limits::{MAX_GRAPH_BYTES, MAX_GRAPH_PARTS, MAX_NODES};
use crate::tensor::check_headroom;

/// The estimated memory for one node, and for one of [`Size::parts`].
const NODE_BYTES: usize = 512;
const PART_BYTES: usize = 384;

#[derive(Clone, Copy, Default)]
pub struct Size {
    pub nodes: usize,
    /// Inputs, outputs, attributes and variables.
    pub parts: usize,
    /// The total size of names, attribute values and in-memory constants.
    pub bytes: usize,
}

impl Size {
    pub fn check_within_limits(self) -> Result<()> {
        ensure!(self.nodes <= MAX_NODES, LimitExceeded, "the model comes to more than {MAX_NODES} nodes");
        ensure!(
            self.parts <= MAX_GRAPH_PARTS,
            LimitExceeded,
            "the model comes to more than {MAX_GRAPH_PARTS} inputs, outputs, attributes and variables"
        );
        ensure!(
            self.bytes as u64 <= MAX_GRAPH_BYTES,
            LimitExceeded,
            "the model comes to more than {MAX_GRAPH_BYTES} bytes without its weights"
        );
        Ok(())
    }

    /// The estimated memory in bytes. The size must be within the limits, or this may overflow.
    pub fn memory(self) -> usize {
        (self.nodes * NODE_BYTES).saturating_add(self.parts * PART_BYTES).saturating_add(self.bytes)
    }
}

/// A running total of a graph's size. Functions and loops can make it many times the size of the file.
#[derive(Default)]
pub struct SizeTracker {
    size: Cell<Size>,
    /// The estimated memory at the last check. That much again was available, so any `Vec` can double.
    checked: Cell<usize>,
}

impl SizeTracker {
    pub fn size(&self) -> Size {
        self.size.get()
    }

    pub fn add(&self, more: Size) -> Result<()> {
        let Size { nodes, parts, bytes } = self.size();
        let size =
            Size { nodes: nodes + more.nodes, parts: parts + more.parts, bytes: bytes.saturating_add(more.bytes) };
        self.size.set(size);
        size.check_within_limits()?;
        if size.memory() > self.checked.get() + self.checked.get() / 8 {
            check_headroom(size.memory())?;
            self.checked.set(size.memory());
        }
        Ok(())
    }
}
