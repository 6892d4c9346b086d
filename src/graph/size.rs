//! Measuring a graph as it is made, against the limits and against the memory that the system has.

use std::cell::Cell;

use crate::error::{Result, ensure};
use crate::limits::{MAX_GRAPH_BYTES, MAX_GRAPH_PARTS, MAX_NODES};
use crate::tensor::expect_room;

/// About what a node takes, and each of its parts.
const NODE_BYTES: usize = 512;
const PART_BYTES: usize = 384;

#[derive(Clone, Copy, Default)]
pub struct Size {
    pub nodes: usize,
    /// Inputs, outputs, attributes and variables.
    pub parts: usize,
    /// Of names, of attributes' values, and of the constants that are in memory.
    pub bytes: usize,
}

impl Size {
    pub fn expect_within_limits(self) -> Result<()> {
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

    /// It must be within the limits.
    pub fn memory(self) -> usize {
        (self.nodes * NODE_BYTES).saturating_add(self.parts * PART_BYTES).saturating_add(self.bytes)
    }
}

/// The size so far. Functions and loops make it many times that of the file.
#[derive(Default)]
pub struct Tally {
    size: Cell<Size>,
    /// Its memory when the system last had as much again, which lets any list double.
    checked: Cell<usize>,
}

impl Tally {
    pub fn size(&self) -> Size {
        self.size.get()
    }

    pub fn add(&self, more: Size) -> Result<()> {
        let Size { nodes, parts, bytes } = self.size();
        let size =
            Size { nodes: nodes + more.nodes, parts: parts + more.parts, bytes: bytes.saturating_add(more.bytes) };
        self.size.set(size);
        size.expect_within_limits()?;
        if size.memory() > self.checked.get() + self.checked.get() / 8 {
            expect_room(size.memory())?;
            self.checked.set(size.memory());
        }
        Ok(())
    }
}
