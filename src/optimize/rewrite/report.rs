//! What the optimizer has to say: the fusions that nearly applied, the layers that it rounds to int8, and its own faults.

use std::fmt;

use crate::error::{Code, Error};
use crate::graph::Origin;

/// Nodes that look like something Cameo fuses, and why they stay apart. The model's results are the same.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MissedFusion {
    /// What would have been fused, in words. These are not stable.
    pub fusion: &'static str,
    /// Why it was not, in words.
    pub reason: &'static str,
    /// The name of the last node of the first such place.
    pub node: String,
    /// How many such places the model has.
    pub count: usize,
}

impl fmt::Display for MissedFusion {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let MissedFusion { fusion, reason, node, count } = self;
        write!(formatter, "{fusion}, at node {node:?}")?;
        if *count > 1 {
            write!(formatter, " and {} more", count - 1)?;
        }
        write!(formatter, ": {reason}")
    }
}

/// A MatMul, convolution or recurrence with constant weights, and what `precision=int8` does with it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Int8Layer {
    /// The name of its last node.
    pub node: String,
    /// Why it stays in float32, in words; `None` if it is rounded.
    pub stays_float: Option<&'static str>,
}

#[derive(Default)]
pub struct Report {
    pub int8_layers: Vec<Int8Layer>,
    /// One for each fusion and reason.
    pub missed: Vec<MissedFusion>,
    /// The first replacement that was refused. That is a bug in its pass; the nodes stayed as they were.
    pub fault: Option<Error>,
}

impl Report {
    pub fn note_layer(&mut self, origin: &Origin, stays_float: Option<&'static str>) {
        self.int8_layers.push(Int8Layer { node: origin.name.clone(), stays_float });
    }

    pub(super) fn note_miss(&mut self, fusion: &'static str, reason: &'static str, origin: &Origin) {
        match self.missed.iter_mut().find(|missed| (missed.fusion, missed.reason) == (fusion, reason)) {
            Some(missed) => missed.count += 1,
            None => self.missed.push(MissedFusion { fusion, reason, node: origin.name.clone(), count: 1 }),
        }
    }

    pub fn note_refusal(&mut self, error: Error, origin: &Origin) {
        // A graph at its size limit is no fault of the pass.
        if error.code() != Code::ResourceExhausted {
            self.fault.get_or_insert_with(|| error.context(origin));
        }
    }
}
