//! What runs a prepared graph.

#[cfg(feature = "tract")]
mod compiled;
mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
#[cfg(feature = "tract")]
mod tract;
#[cfg(feature = "tract")]
mod vetted;

use std::cell::Cell;
use std::ffi::CStr;
use std::fmt;

use crate::error::{Result, bail};
use crate::graph::{Graph, VariableId};
use crate::infer::TypedGraph;
use crate::ops::Resources;
use crate::optimize::Report;
use crate::runtime::Timeline;
use crate::setting::Setting;
use crate::tensor::{Tensor, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    #[default]
    Cpu,
    /// tract on the whole graph, as a second opinion.
    Tract,
    /// tract on the whole graph, on an NVIDIA GPU.
    Cuda,
}

/// What is to be run: a part of the model's graph, and the typed form of that part.
#[cfg_attr(not(feature = "cuda"), expect(dead_code, reason = "each backend reads a part"))]
pub struct Program<'a> {
    pub graph: &'a Graph,
    pub inputs: &'a [VariableId],
    pub outputs: &'a [VariableId],
    pub typed: &'a TypedGraph,
    pub optimize: bool,
    /// Whether products may round their factors to bf16.
    pub bf16: bool,
    /// The number of the GPU.
    pub device: usize,
    /// Where the optimizer leaves what it has to say.
    pub report: &'a Cell<Report>,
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

    /// Frees the working memory that it keeps for its next run.
    fn release_memory(&mut self) {}

    /// Another that shares the weights.
    fn fork(&self) -> Box<dyn Session>;
}

impl Backend {
    pub const ALL: [Backend; 3] = [Backend::Cpu, Backend::Tract, Backend::Cuda];

    pub fn c_name(self) -> &'static CStr {
        match self {
            Backend::Cpu => c"cpu",
            Backend::Tract => c"tract",
            Backend::Cuda => c"cuda",
        }
    }

    pub fn name(self) -> &'static str {
        self.c_name().to_str().unwrap_or_default()
    }

    pub fn named(name: &str) -> Result<Backend> {
        Setting { key: "backend", value: name }.one_of(&Backend::ALL.map(|backend| (backend.name(), backend)))
    }

    /// Fails unless this build and this machine can use it.
    pub fn check(self) -> Result<()> {
        match self {
            Backend::Cpu => Ok(()),
            #[cfg(feature = "tract")]
            Backend::Tract => Ok(()),
            #[cfg(feature = "cuda")]
            Backend::Cuda => cuda::probe(0),
            #[cfg(not(feature = "cuda"))]
            _ => Err(self.not_built()),
        }
    }

    pub fn prepare(self, program: Program, resources: Resources) -> Result<Box<dyn Session>> {
        match self {
            Backend::Cpu => cpu::prepare(program, resources),
            #[cfg(feature = "tract")]
            Backend::Tract => tract::prepare(program, resources),
            #[cfg(feature = "cuda")]
            Backend::Cuda => cuda::prepare(program, resources),
            #[cfg(not(feature = "cuda"))]
            _ => Err(self.not_built()),
        }
    }

    #[cfg(not(feature = "cuda"))]
    fn not_built(self) -> crate::error::Error {
        let option = self.name().to_uppercase();
        crate::error::error!(BackendUnavailable, "this build lacks {self}, which CMake's CAMEO_{option} adds")
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "the {} backend", self.name())
    }
}

/// The values that the option `backend` takes, usable here or not.
pub fn backends() -> impl Iterator<Item = &'static str> {
    Backend::ALL.into_iter().map(Backend::name)
}

/// Fails, naming what is missing, unless this build and this machine can use the backend `name`.
pub fn check_backend(name: &str) -> Result<()> {
    Backend::named(name)?.check()
}
