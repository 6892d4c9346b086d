//! What runs a prepared graph.

mod cpu;
#[cfg(feature = "tract")]
mod tract;

use crate::error::{Result, bail};
use crate::graph::{Graph, VariableId};
use crate::infer::TypedGraph;
use crate::ops::Resources;
use crate::runtime::Timeline;
use crate::tensor::{Tensor, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    #[default]
    Cpu,
    /// tract on the whole graph, as a second opinion.
    Tract,
}

/// What is to be run: a part of the model's graph, and the typed form of that part.
#[cfg_attr(not(feature = "tract"), expect(dead_code, reason = "only tract takes the graph as it was stated"))]
pub struct Program<'a> {
    pub graph: &'a Graph,
    pub inputs: &'a [VariableId],
    pub outputs: &'a [VariableId],
    pub typed: &'a TypedGraph,
    pub optimize: bool,
    /// Whether products may round their factors to bf16.
    pub bf16: bool,
}

/// One clone of a model, on one backend.
pub trait Session: Send + Sync {
    /// Runs on row-major inputs, and appends the outputs to `results`. An output that has a view in
    /// `bound` may be written there, and its result is then that view.
    fn run(
        &mut self,
        inputs: &mut dyn Iterator<Item = Value>,
        bound: &[Option<Tensor>],
        resources: Resources,
        results: &mut Vec<Value>,
    ) -> Result<()>;

    /// Starts or stops timing the steps of its runs, and gives those that were timed so far.
    fn set_timed(&mut self, _timed: bool) -> Result<Timeline> {
        bail!(Unsupported, "this backend cannot time the steps of a run")
    }

    /// Whether nothing else shares a result's memory, and this only to reuse it later.
    fn alone_shares(&self, _result: &Tensor) -> bool {
        false
    }

    /// Another that shares the weights.
    fn fork(&self) -> Box<dyn Session>;
}

impl Backend {
    pub const NAMES: &[(&str, Backend)] = &[("cpu", Backend::Cpu), ("tract", Backend::Tract)];

    pub fn prepare(self, program: Program, resources: Resources) -> Result<Box<dyn Session>> {
        match self {
            Backend::Cpu => cpu::prepare(program, resources),
            #[cfg(feature = "tract")]
            Backend::Tract => tract::prepare(program, resources),
            #[cfg(not(feature = "tract"))]
            Backend::Tract => {
                bail!(BackendUnavailable, "this is a lean build, which has no tract backend")
            }
        }
    }
}
