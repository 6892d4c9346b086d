//! The backends that run a graph: `cpu`, `tract` and `cuda`.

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
use crate::optimize::{Precision, Report};
use crate::runtime::Timeline;
use crate::setting::Setting;
use crate::tensor::{Tensor, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    #[default]
    Cpu,
    /// Runs the whole graph with tract, as an independent reference.
    Tract,
    /// Runs the whole graph with tract on an NVIDIA GPU.
    Cuda,
}

/// The input to a backend: the model's graph, the chosen inputs and outputs, and the typed graph between them.
#[cfg_attr(not(feature = "cuda"), expect(dead_code, reason = "each backend reads a part"))]
pub struct Program<'a> {
    pub graph: &'a Graph,
    pub inputs: &'a [VariableId],
    pub outputs: &'a [VariableId],
    pub typed: &'a TypedGraph,
    pub optimize: bool,
    pub precision: Precision,
    /// The GPU's index.
    pub device: usize,
    /// Receives the optimizer's report.
    pub report: &'a Cell<Report>,
}

/// One clone of a model, on one backend.
pub trait Session: Send + Sync {
    /// Runs on row-major inputs, and appends the outputs to `results`. An output that has a view in `bound` may be
    /// written directly into it, and the result is then that view.
    fn run(
        &mut self,
        inputs: &mut dyn Iterator<Item = Value>,
        bound: &[Option<Tensor>],
        resources: Resources,
        results: &mut Vec<Value>,
    ) -> Result<()>;

    /// Starts or stops timing the steps of each run, and returns the timeline recorded so far.
    fn set_timed(&mut self, _timed: bool) -> Result<Timeline> {
        bail!(Unsupported, "this backend cannot time the steps of a run")
    }

    /// Whether this session is the only other owner of the result's memory, and holds it only for later reuse.
    fn is_only_other_owner(&self, _result: &Tensor) -> bool {
        false
    }

    /// The pairs of an input and an output that may be one buffer, which a run then updates in place.
    fn in_place_pairs(&self) -> Vec<[usize; 2]> {
        Vec::new()
    }

    /// Frees the working memory that is kept between runs.
    fn release_memory(&mut self) {}

    /// Creates another session that shares the weights.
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

    /// Fails unless the backend is usable in this build and on this machine.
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

/// All values of the `backend` option, including those that are not usable here.
pub fn backends() -> impl Iterator<Item = &'static str> {
    Backend::ALL.into_iter().map(Backend::name)
}

/// Fails, naming what is missing, unless this build and this machine can use the backend `name`.
pub fn check_backend(name: &str) -> Result<()> {
    Backend::named(name)?.check()
}
