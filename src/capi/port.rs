//! What is known of an input or an output before a run.

use std::ffi::{CString, c_char};

use super::arguments::{Out, item, lend, shared, to_c_string};
use super::dtype::cameo_dtype;
use super::error::{cameo_error, guard};
use crate::error::{Result, error};
use crate::graph::Port;

/// The description of an input or an output. It belongs to the handle that gave it, and is not deleted.
pub struct cameo_port {
    pub(super) port: Port,
    name: CString,
    dims: Option<Vec<i64>>,
    dim_names: Vec<CString>,
}

impl From<&Port> for cameo_port {
    fn from(port: &Port) -> Self {
        cameo_port {
            name: to_c_string(&port.name),
            dims: port.dims.as_ref().map(|dims| dims.iter().map(|dim| dim.map_or(-1, |dim| dim as i64)).collect()),
            dim_names: port.dim_names.iter().map(|name| to_c_string(name)).collect(),
            port: port.clone(),
        }
    }
}

impl cameo_port {
    pub(super) fn dtype(&self) -> Result<cameo_dtype> {
        self.port
            .ty
            .map(|ty| ty.dtype as i32)
            .ok_or_else(|| error!(Unsupported, "{:?} has no type that Cameo supports", self.port.name))
    }

    pub(super) fn dims(&self) -> Result<&[i64]> {
        self.dims
            .as_deref()
            .ok_or_else(|| error!(UnknownRank, "the rank of {:?} is not known before a run", self.port.name))
    }
}

/// The inputs and outputs that a handle describes.
pub(super) struct Ports {
    pub(super) inputs: Vec<cameo_port>,
    pub(super) outputs: Vec<cameo_port>,
}

impl Ports {
    pub(super) fn new(inputs: &[Port], outputs: &[Port]) -> Self {
        Ports { inputs: inputs.iter().map(Into::into).collect(), outputs: outputs.iter().map(Into::into).collect() }
    }
}

/// Gets its name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_port_get_name(port: *const cameo_port, out: *mut *const c_char) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(shared(port, "port")?.name.as_ptr()))
}

/// Gets the type of its elements.
///
/// Errors: UNIMPLEMENTED if the model states none, or one that Cameo lacks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_port_get_dtype(port: *const cameo_port, out: *mut cameo_dtype) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(shared(port, "port")?.dtype()?))
}

/// Gets its dims, with -1 for each that varies from run to run.
///
/// Errors: FAILED_PRECONDITION if its rank is unknown.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_port_get_dims(
    port: *const cameo_port,
    dims: *mut *const i64,
    rank: *mut usize,
) -> *mut cameo_error {
    guard(|| lend(shared(port, "port")?.dims()?, (dims, "dims"), (rank, "rank")))
}

/// Gets the model's name for one of its dims, such as "batch"; empty where there is none.
///
/// Errors: FAILED_PRECONDITION if its rank is unknown; OUT_OF_RANGE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_port_get_dim_name(
    port: *const cameo_port,
    axis: usize,
    out: *mut *const c_char,
) -> *mut cameo_error {
    guard(|| {
        let port = shared(port, "port")?;
        item(port.dims()?, axis, "axis")?;
        Out::new(out, "out")?.set(port.dim_names.get(axis).map_or(c"", |name| name).as_ptr())
    })
}
