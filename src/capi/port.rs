//! Ports: the name, type and dims of an input or output, as known before a run.

use std::ffi::{CString, c_char};

use super::arguments::{Out, item, shared, to_c_string, write_array};
use super::dtype::cameo_dtype;
use super::error::{cameo_error, guard};
use super::value::{cameo_kind, key_dtype_of, kind_of};
use crate::error::{Result, error};
use crate::graph::Port;
use crate::tensor::Type;

/// Describes an input or an output. It is owned by the handle that it came from; do not delete it.
pub struct cameo_port {
    pub(super) port: Port,
    name: CString,
    dims: Option<Vec<i64>>,
    item_dims: Option<Vec<i64>>,
    dim_names: Vec<CString>,
}

impl From<&Port> for cameo_port {
    fn from(port: &Port) -> Self {
        let signed = |dims: &[Option<usize>]| dims.iter().map(|dim| dim.map_or(-1, |dim| dim as i64)).collect();
        cameo_port {
            name: to_c_string(&port.name),
            dims: port.dims.as_deref().map(signed),
            item_dims: port.item_dims.as_deref().map(signed),
            dim_names: port.dim_names.iter().map(|name| to_c_string(name)).collect(),
            port: port.clone(),
        }
    }
}

impl cameo_port {
    fn ty(&self) -> Result<Type> {
        self.port.ty.ok_or_else(|| error!(Unsupported, "{:?} has no type that Cameo supports", self.port.name))
    }

    pub(super) fn dtype(&self) -> Result<cameo_dtype> {
        Ok(self.ty()?.dtype as i32)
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

/// Gets the port's name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_port_get_name(port: *const cameo_port, out: *mut *const c_char) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(shared(port, "port")?.name.as_ptr()))
}

/// Gets the port's kind. For an optional this is the kind of the contained value, never CAMEO_KIND_NONE.
///
/// Errors: UNIMPLEMENTED if the model states no type, or one that Cameo lacks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_port_get_kind(port: *const cameo_port, out: *mut cameo_kind) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(kind_of(shared(port, "port")?.ty()?)))
}

/// Tells whether the model declares the port as an optional. An optional input is empty until it is set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_port_is_optional(port: *const cameo_port, out: *mut bool) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(shared(port, "port")?.port.optional))
}

/// Gets the key type of the port's maps.
///
/// Errors: as cameo_port_get_kind; INVALID_ARGUMENT unless it is a map or a sequence of maps.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_port_get_key_dtype(port: *const cameo_port, out: *mut cameo_dtype) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(key_dtype_of(shared(port, "port")?.ty()?)?))
}

/// Gets the element type of the port's tensors, or the value type of its maps.
///
/// Errors: UNIMPLEMENTED if the model states none, or one that Cameo lacks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_port_get_dtype(port: *const cameo_port, out: *mut cameo_dtype) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(shared(port, "port")?.dtype()?))
}

/// Gets the port's dims, with -1 for each dynamic dim.
///
/// Errors: FAILED_PRECONDITION if its rank is unknown, or it is not a tensor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_port_get_dims(
    port: *const cameo_port,
    dims: *mut *const i64,
    rank: *mut usize,
) -> *mut cameo_error {
    guard(|| write_array(shared(port, "port")?.dims()?, (dims, "dims"), (rank, "rank")))
}

/// Gets the dims that the model declares for each tensor of a sequence, with -1 for each dynamic dim.
///
/// Errors: FAILED_PRECONDITION if it declares none, or the port is not a sequence of tensors.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_port_get_item_dims(
    port: *const cameo_port,
    dims: *mut *const i64,
    rank: *mut usize,
) -> *mut cameo_error {
    guard(|| {
        let port = shared(port, "port")?;
        let unknown = || error!(UnknownRank, "{:?} is not a sequence whose tensors have a known rank", port.port.name);
        write_array(port.item_dims.as_deref().ok_or_else(unknown)?, (dims, "dims"), (rank, "rank"))
    })
}

/// Gets the model's name for one of the port's dims or item dims, such as "batch"; empty if it has none.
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
        item(port.item_dims.as_deref().map_or_else(|| port.dims(), Ok)?, axis, "axis")?;
        Out::new(out, "out")?.set(port.dim_names.get(axis).map_or(c"", |name| name).as_ptr())
    })
}
