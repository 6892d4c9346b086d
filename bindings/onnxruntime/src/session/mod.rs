//! Sessions: opening one, and asking about its inputs and outputs.

pub mod background;
pub mod binding;
mod clones;
pub mod metadata;
mod models;
pub mod options;
pub mod profile;
pub mod run;
pub mod run_options;

use std::ffi::{c_char, c_void};
use std::sync::Arc;

use ort_sys::OrtErrorCode::{ORT_INVALID_GRAPH, ORT_INVALID_PROTOBUF};
use ort_sys::OrtLoggingLevel::ORT_LOGGING_LEVEL_INFO;
use ort_sys::{OrtMemoryInfo, OrtSession, OrtTypeInfo};

use crate::allocator::Allocator;
use crate::boundary::{Array, ArrayMut, Handle, Ignored, Out, Path, handles};
use crate::engine::{self, ModelData, Port};
use crate::environment::Environment;
use crate::logging::Logger;
use crate::memory_info;
use crate::status::{Result, ensure, item};
use crate::type_info::TypeInfo;
use background::Worker;
use metadata::Metadata;
use models::Models;
use options::SessionOptions;
use profile::Profiler;

pub struct Session {
    core: Arc<Core>,
    worker: Worker,
}

handles!(Session: OrtSession);

/// What a run needs. Runs in the background, and I/O bindings, share it.
struct Core {
    /// By `INPUTS`, `OUTPUTS` and `INITIALIZERS`.
    ports: [Vec<Port>; 3],
    models: Models,
    /// Whether each run gives its working memory back.
    lacks_arena: bool,
    metadata: Metadata,
    logger: Logger,
    profiler: Option<Profiler>,
}

pub const INPUTS: usize = 0;
pub const OUTPUTS: usize = 1;
pub const INITIALIZERS: usize = 2;
const PORT_KINDS: [&str; 3] = ["input", "output", "overridable initializer"];

impl Session {
    fn new(environment: &Environment, data: Result<ModelData>, options: Option<&SessionOptions>) -> Result<Self> {
        let data = data.map_err(|error| error.recoded(ORT_INVALID_GRAPH, ORT_INVALID_PROTOBUF))?;
        let (defaults, options) = (environment.defaults(), options.cloned().unwrap_or_default());
        let (mut inputs, outputs, initializers) = (data.inputs()?, data.outputs()?, data.overridable_inputs()?);
        let (metadata, settings) = (Metadata::new(data.metadata()?), options.for_engine(&defaults)?);
        let logger = defaults.logger.with(&options.log);
        let note = format_args!("Cameo {} builds the model with the options {settings:?}", engine::version());
        logger.log(ORT_LOGGING_LEVEL_INFO, note);

        let profiles =
            inputs.iter_mut().filter(|input| input.is_tensor()).filter_map(|input| options.fix_dims(input)).collect();
        let models = Models::new(data, profiles, settings, &inputs, &initializers)?;
        let inferred = models.outputs()?;
        let outputs = outputs.into_iter().map(|declared| describe_output(declared, &inferred)).collect();
        let profiler = options.profile_prefix.as_deref().map(Profiler::start).transpose()?;
        let core = Core {
            ports: [inputs, outputs, initializers],
            models,
            lacks_arena: options.lacks_arena,
            metadata,
            logger,
            profiler,
        };
        Ok(Session { core: core.into(), worker: Worker::default() })
    }
}

/// What the model declares, corrected and completed by what was inferred. Programs allocate outputs by it.
fn describe_output(declared: Port, inferred: &[Port]) -> Port {
    let Some(mut port) = inferred.iter().find(|port| port.name == declared.name).cloned() else { return declared };
    match (&mut port.dims, declared.dims) {
        (Some(dims), Some(declared)) if dims.len() == declared.len() => {
            dims.iter_mut().zip(declared).filter(|(dim, _)| **dim < 0).for_each(|(dim, declared)| *dim = declared);
        }
        (Some(_), _) => {}
        (None, dims) => (port.dims, port.dim_names) = (dims, declared.dim_names),
    }
    forget_names_of_fixed_dims(&mut port);
    port
}

fn forget_names_of_fixed_dims(port: &mut Port) {
    let fixed = port.dim_names.iter_mut().zip(port.dims.iter().flatten()).filter(|(_, dim)| **dim >= 0);
    fixed.for_each(|(name, _)| *name = Default::default());
}

pub fn open(
    environment: &Environment,
    path: Path,
    options: Option<&SessionOptions>,
    out: Out<*mut OrtSession>,
) -> Result {
    out.give(Session::new(environment, ModelData::open(&path.0), options)?)
}

pub fn open_beside_weights(
    environment: &Environment,
    path: Path,
    options: Option<&SessionOptions>,
    _container: Ignored,
    out: Out<*mut OrtSession>,
) -> Result {
    open(environment, path, options, out)
}

pub fn read(
    environment: &Environment,
    bytes: Array<c_void>,
    size: usize,
    options: Option<&SessionOptions>,
    out: Out<*mut OrtSession>,
) -> Result {
    let data = ModelData::from_bytes(bytes.bytes().items(size)?, options.and_then(SessionOptions::data_folder));
    out.give(Session::new(environment, data, options)?)
}

pub fn read_beside_weights(
    environment: &Environment,
    bytes: Array<c_void>,
    size: usize,
    options: Option<&SessionOptions>,
    _container: Ignored,
    out: Out<*mut OrtSession>,
) -> Result {
    read(environment, bytes, size, options, out)
}

fn port<const KIND: usize>(session: &Session, index: usize) -> Result<&Port> {
    item(&session.core.ports[KIND], index, PORT_KINDS[KIND])
}

pub fn port_count<const KIND: usize>(session: &Session, out: Out<usize>) -> Result {
    out.set(session.core.ports[KIND].len())
}

pub fn port_name<const KIND: usize>(
    session: &Session,
    index: usize,
    allocator: Allocator,
    out: Out<*mut c_char>,
) -> Result {
    allocator.give_text(&port::<KIND>(session, index)?.name, out)
}

pub fn port_type<const KIND: usize>(session: &Session, index: usize, out: Out<*mut OrtTypeInfo>) -> Result {
    out.give(TypeInfo::of_port(port::<KIND>(session, index)?))
}

pub fn port_places<const KIND: usize>(
    session: &Session,
    places: ArrayMut<*const OrtMemoryInfo>,
    count: usize,
) -> Result {
    let ports = &session.core.ports[KIND];
    ensure!(count >= ports.len(), "there are {} {}s, but there is room for {count}", ports.len(), PORT_KINDS[KIND]);
    places.fill(count, ports.iter().map(|_| memory_info::CPU.as_raw()))
}
