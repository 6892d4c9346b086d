//! Builds a model from a profile table, options and the caller's buffers.

use std::borrow::Cow;
use std::cell::Cell;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use cameo_kernels::Isa;
use cameo_kernels::host::processors;
use cameo_kernels::threads::ParallelContext;

use super::bindings::Bindings;
use super::instance::start_pool;
use super::log::{Log, LogLevel};
use super::options::Options;
use super::{Model, ModelData, ProfileTable, ProfileTableBuilder};
use crate::backend::{Backend, Program};
use crate::error::{Error, Reason, Result, ensure, error};
use crate::graph::Port;
use crate::ops::Resources;
use crate::optimize::{Precision, Report};
use crate::runtime::RunOptions;
use crate::stack::with_large_stack;
use crate::tensor::{Kind, RawView, Tensor, check_bytes};

/// Builds any number of models for one profile table.
#[derive(Clone)]
pub struct ModelBuilder {
    table: ProfileTable,
    options: Options,
    bindings: Bindings,
    log: Log,
}

impl ModelBuilder {
    /// Creates a builder with the default options and no buffers.
    pub fn new(table: &ProfileTable) -> Self {
        ModelBuilder {
            table: table.clone(),
            options: Options::default(),
            bindings: Bindings::new(table.0.ports.clone()),
            log: Log::default(),
        }
    }

    /// Sets `threads`, `backend`, `device`, `precision`, `subnormals`, `memory_limit` or `optimize`; see `docs/c-api.md`.
    pub fn set_option(&mut self, key: &str, value: &str) -> Result<&mut Self> {
        self.options.set(key, value).map(|()| self)
    }

    /// Sends the log messages of the built models to `log`, on the thread that builds or runs the model. Errors are
    /// returned, not logged.
    pub fn set_log_callback(&mut self, log: impl Fn(LogLevel, &str) + Send + Sync + 'static) -> &mut Self {
        self.log = Log::to(log);
        self
    }

    /// Makes every model built from here read an input from, or write an output to, the `size` bytes at `data`.
    ///
    /// # Safety
    /// The memory must stay valid while any such model lives. During a run nothing else may write to it, or read it
    /// if it is an output's. The same applies to input tensors that a custom operator keeps.
    pub unsafe fn attach_external_buffer(&mut self, name: &str, data: *mut u8, size: usize) -> Result<&mut Self> {
        let ports = &self.table.0.ports;
        let port = ports
            .named(name)
            .ok_or_else(|| Error::no_such(Reason::VariableNotFound, "input or output", name, ports.names()))?;
        // SAFETY: the caller guarantees that the memory is valid and not aliased.
        let view = unsafe { view_for(port, data, size) }
            .map_err(|error| error.context(format_args!("the buffer for {name:?}")))?;
        self.bindings.attach(name, view).map(|()| self)
    }

    /// Adds a state: after each successful run, `output` becomes the next run's `input`. The state has the input's
    /// name. Without `initial` it starts as zeros, which requires fixed dims.
    pub fn add_state(&mut self, input: &str, output: &str, initial: Option<&Tensor>) -> Result<&mut Self> {
        self.bindings.add_state(input, output, initial).map(|()| self)
    }

    /// Optimizes the graph, and reads and packs the weights.
    pub fn build(&self, data: &ModelData) -> Result<Model> {
        self.build_with(data, &RunOptions::default())
    }

    /// Like [`ModelBuilder::build`], with cancellation and a timeout from `options`.
    pub fn build_with(&self, data: &ModelData, options: &RunOptions) -> Result<Model> {
        let start = Instant::now();
        let table = &*self.table.0;
        self.check_compatible(data)?;
        data.store.check_unchanged()?;
        let threads = self.options.threads();
        let pool = start_pool(threads)?;
        let budget = self.options.budget();
        let mut typed = Cow::Borrowed(&table.lowered.graph);
        table.document.check_headroom_for_handle()?;
        let mut bindings = self.bindings.clone();
        if self.options.optimize && self.options.backend == Backend::Cpu && !bindings.states.is_empty() {
            typed.check_headroom_for_work()?;
            bindings.append_in_place(typed.to_mut())?;
        }
        let report = Cell::default();
        let program = Program {
            graph: &table.document.graph,
            inputs: &table.input_ids,
            outputs: &table.output_ids,
            typed: &typed,
            optimize: self.options.optimize,
            precision: self.options.precision,
            device: self.options.device,
            report: &report,
        };
        let awake = pool.keep_awake();
        let session = options.run_cancellable("build", ParallelContext::new(&pool), |parallel| {
            with_large_stack(|| {
                self.options.backend.prepare(program, Resources { isa: Isa::best(), parallel, budget: &budget })
            })
        })?;
        drop(awake);
        bindings.in_place_pairs = session.in_place_pairs().into();
        table.document.check_headroom_for_handle()?;
        if self.log.is_enabled() {
            self.log_build(threads, start);
            self.log_optimizer(report.take());
        }
        Ok(Model::new(session, bindings, Arc::new(pool), budget, self.options.flushes_subnormals, self.log.clone()))
    }

    /// Checks that the profile table, the options and `data` agree with each other.
    fn check_compatible(&self, data: &ModelData) -> Result<()> {
        let table = &*self.table.0;
        ensure!(
            Arc::ptr_eq(&table.document, &data.document),
            WrongModelData,
            "the profile table was built from other model data"
        );
        let runnable = !table.has_custom_operators || self.options.backend == Backend::Cpu;
        ensure!(runnable, Unsupported, "only the backend \"cpu\" runs custom operators");
        let has_device = self.options.device == 0 || self.options.backend == Backend::Cuda;
        ensure!(has_device, InvalidOptionValue, "the option \"device\" needs the backend \"cuda\"");
        Ok(())
    }

    fn log_optimizer(&self, report: Report) {
        for missed in report.missed {
            self.log.emit(LogLevel::Info, format_args!("not fused: {missed}"));
        }
        for layer in report.int8_layers {
            if let Some(reason) = layer.stays_float {
                self.log.emit(LogLevel::Info, format_args!("not rounded to int8: node {:?}: {reason}", layer.node));
            }
        }
        if let Some(fault) = report.fault {
            self.log.emit(LogLevel::Warning, format_args!("an optimization was skipped, by a bug in Cameo: {fault}"));
        }
    }

    fn log_build(&self, threads: usize, start: Instant) {
        let log = &self.log;
        let isa = Isa::best().name();
        let processors = processors();
        let time = start.elapsed();
        let backend = format!("{:?}", self.options.backend).to_lowercase();
        log.emit(
            LogLevel::Info,
            format_args!("built in {time:.1?}, with backend={backend} and threads={threads} on {isa}"),
        );
        if threads > processors {
            log.emit(
                LogLevel::Warning,
                format_args!("threads={threads} is more than the {processors} that can run at once"),
            );
        }
        if self.options.precision == Precision::Bf16 && !Isa::best().has_bf16() {
            log.emit(
                LogLevel::Warning,
                format_args!("precision=bf16 stays at f32, since {isa} here has no such products"),
            );
        }
    }
}

impl Model {
    /// Builds a model from an ONNX file, with its declared inputs and outputs and the default options.
    pub fn open(path: impl AsRef<Path>) -> Result<Model> {
        let data = ModelData::open(path)?;
        ModelBuilder::new(&ProfileTableBuilder::default().build(&data)?).build(&data)
    }
}

/// # Safety
/// As for [`ModelBuilder::attach_external_buffer`].
unsafe fn view_for(port: &Port, data: *mut u8, size: usize) -> Result<Tensor> {
    let tensor = port.ty.filter(|ty| ty.kind == Kind::Tensor).zip(port.fixed_dims());
    let (ty, dims) = tensor.ok_or_else(|| {
        error!(ShapeMismatch, "it needs a tensor of fixed dims, not {port}; give the inputs a profile")
    })?;
    check_bytes(ty.dtype, &dims, size)?;
    let view = RawView { writable: true, ..RawView::new(ty.dtype, &dims, data, size) };
    // SAFETY: the caller guarantees that the memory is valid and not aliased.
    unsafe { Tensor::from_raw_view(view) }
}
