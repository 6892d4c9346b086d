//! Model data, models and their runs.

use std::ffi::{CStr, CString, c_char};
use std::ptr;
use std::time::Duration;

use ort_sys::OrtErrorCode::{ORT_INVALID_ARGUMENT, ORT_INVALID_GRAPH};

use super::raw::*;
use super::{Tensor, Value, call, lent, owners};
use crate::dtype::DType;
use crate::status::Result;

owners! {
    pub ModelData(cameo_model_data, cameo_delete_model_data);
    pub Model(cameo_model, cameo_delete_model);
    pub RunOptions(cameo_run_options, cameo_delete_run_options);
    TableBuilder(cameo_profile_table_builder, cameo_delete_profile_table_builder);
    Table(cameo_profile_table, cameo_delete_profile_table);
    ModelBuilder(cameo_model_builder, cameo_delete_model_builder);
    Timeline(cameo_timeline, cameo_delete_timeline);
}

/// A copy of what is known of an input or an output.
#[derive(Clone)]
pub struct Port {
    pub name: CString,
    pub is_optional: bool,
    pub kind: Option<cameo_kind>,
    pub dtype: Option<DType>,
    pub key_dtype: Option<DType>,
    /// Of the tensor, or of each in a sequence.
    pub dims: Option<Vec<i64>>,
    pub dim_names: Vec<CString>,
}

impl Port {
    pub fn is_tensor(&self) -> bool {
        self.kind == Some(CAMEO_KIND_TENSOR)
    }
}

/// Dims for an input, in place of those that it declares.
#[derive(Clone, PartialEq)]
pub struct InputProfile {
    pub name: CString,
    pub dtype: DType,
    pub dims: Vec<i64>,
}

pub struct Step {
    pub node: CString,
    pub op_type: CString,
    pub time: Duration,
}

/// Copies a string that a getter has just given.
fn copied(text: *const c_char) -> CString {
    // SAFETY: it lives as long as its handle, and ends in NUL.
    unsafe { CStr::from_ptr(text) }.into()
}

/// Copies the ports that a pair of getters gives.
macro_rules! ports {
    ($handle:expr, $count:ident, $port:ident) => {
        (0..call!($count($handle) => out)?).map(|index| copy_port(call!($port($handle, index) => out)?)).collect()
    };
}

fn copy_port(port: *const cameo_port) -> Result<Port> {
    // SAFETY: they live as long as the port's owner.
    let copy = |dims| unsafe { lent(dims) }.to_vec();
    let dims = call!(cameo_port_get_dims(port) => dims, rank);
    let dims = dims.or_else(|_| call!(cameo_port_get_item_dims(port) => dims, rank)).ok().map(copy);
    let dim_name = |axis| call!(cameo_port_get_dim_name(port, axis) => out).map(copied);
    Ok(Port {
        name: copied(call!(cameo_port_get_name(port) => out)?),
        is_optional: call!(cameo_port_is_optional(port) => out)?,
        kind: call!(cameo_port_get_kind(port) => out).ok(),
        dtype: call!(cameo_port_get_dtype(port) => out).and_then(DType::from_engine).ok(),
        key_dtype: call!(cameo_port_get_key_dtype(port) => out).and_then(DType::from_engine).ok(),
        dim_names: (0..dims.as_ref().map_or(0, Vec::len)).map(dim_name).collect::<Result<_>>()?,
        dims,
    })
}

impl ModelData {
    pub fn open(path: &CStr) -> Result<Self> {
        call!(cameo_make_model_data_from_onnx(path.as_ptr()) => out).map(ModelData)
    }

    pub fn from_bytes(bytes: &[u8], folder: Option<&CStr>) -> Result<Self> {
        let folder = folder.map_or(ptr::null(), CStr::as_ptr);
        call!(cameo_make_model_data_from_onnx_bytes(bytes.as_ptr().cast(), bytes.len(), folder) => out).map(ModelData)
    }

    pub fn inputs(&self) -> Result<Vec<Port>> {
        ports!(self.0, cameo_model_data_get_input_count, cameo_model_data_get_input_port)
    }

    pub fn overridable_inputs(&self) -> Result<Vec<Port>> {
        ports!(self.0, cameo_model_data_get_overridable_input_count, cameo_model_data_get_overridable_input_port)
    }

    pub fn outputs(&self) -> Result<Vec<Port>> {
        ports!(self.0, cameo_model_data_get_output_count, cameo_model_data_get_output_port)
    }

    pub fn metadata(&self) -> Result<Vec<(CString, CString)>> {
        let entry = |index| {
            let (key, value) = call!(cameo_model_data_get_metadata(self.0, index) => key, value)?;
            Ok((copied(key), copied(value)))
        };
        (0..call!(cameo_model_data_get_metadata_count(self.0) => out)?).map(entry).collect()
    }

    pub fn build<'a>(
        &self,
        profiles: impl IntoIterator<Item = &'a InputProfile>,
        options: &[(CString, CString)],
    ) -> Result<Model> {
        let shapes = TableBuilder(call!(cameo_make_profile_table_builder() => out)?);
        for InputProfile { name, dtype, dims } in profiles {
            let (name, dtype) = (name.as_ptr(), dtype.for_engine());
            call!(cameo_profile_table_builder_add_input_profile(shapes.0, name, dtype, dims.as_ptr(), dims.len()))?;
        }
        let table = call!(cameo_build_profile_table(shapes.0, self.0) => out);
        let table = Table(table.map_err(|error| error.recoded(ORT_INVALID_ARGUMENT, ORT_INVALID_GRAPH))?);
        let builder = ModelBuilder(call!(cameo_make_model_builder(table.0) => out)?);
        for (key, value) in options {
            call!(cameo_model_builder_set_option(builder.0, key.as_ptr(), value.as_ptr()))?;
        }
        call!(cameo_build_model(builder.0, self.0) => out).map(Model)
    }
}

impl Model {
    pub fn try_clone(&self) -> Result<Model> {
        call!(cameo_model_clone(self.0) => out).map(Model)
    }

    pub fn outputs(&self) -> Result<Vec<Port>> {
        ports!(self.0, cameo_model_get_output_count, cameo_model_get_output_port)
    }

    pub fn set_input(&mut self, name: &CStr, tensor: &Tensor) -> Result {
        call!(cameo_model_set_input(self.0, name.as_ptr(), tensor.0))
    }

    pub fn set_input_value(&mut self, name: &CStr, value: &Value) -> Result {
        call!(cameo_model_set_input_value(self.0, name.as_ptr(), value.0))
    }

    pub fn bind_output(&mut self, name: &CStr, view: &Tensor) -> Result {
        call!(cameo_model_bind_output(self.0, name.as_ptr(), view.0))
    }

    pub fn run(&mut self, options: Option<&RunOptions>) -> Result {
        call!(cameo_model_run(self.0, RunOptions::or_null(options)))
    }

    pub fn run_timed(&mut self, options: Option<&RunOptions>) -> Result<Vec<Step>> {
        let timeline = Timeline(call!(cameo_model_run_timed(self.0, RunOptions::or_null(options)) => out)?);
        let step = |index| {
            let (node, op_type, _) = call!(cameo_timeline_get_step_names(timeline.0, index) => node, op_type, kind)?;
            let (nanoseconds, ..) = call!(cameo_timeline_get_step_cost(timeline.0, index) => time, operations, bytes)?;
            Ok(Step { node: copied(node), op_type: copied(op_type), time: Duration::from_nanos(nanoseconds) })
        };
        (0..call!(cameo_timeline_get_step_count(timeline.0) => out)?).map(step).collect()
    }

    /// A writable view that owns its elements, and their address.
    pub fn take_output(&mut self, name: &CStr) -> Result<(Tensor, *mut u8)> {
        let (tensor, data) = call!(cameo_model_take_output(self.0, name.as_ptr()) => tensor, data)?;
        Ok((Tensor(tensor), data.cast()))
    }

    pub fn output_value(&mut self, name: &CStr) -> Result<Value> {
        call!(cameo_model_get_output_value(self.0, name.as_ptr()) => out).map(Value)
    }

    pub fn clear(&mut self) -> Result {
        call!(cameo_model_clear(self.0))
    }

    pub fn reset(&mut self) -> Result {
        call!(cameo_model_reset(self.0))
    }
}

impl RunOptions {
    pub fn new() -> Result<Self> {
        call!(cameo_make_run_options() => out).map(RunOptions)
    }

    pub fn cancel(&self) -> Result {
        call!(cameo_run_options_cancel(self.0))
    }

    fn or_null(options: Option<&Self>) -> *const cameo_run_options {
        options.map_or(ptr::null(), |options| options.0)
    }
}
