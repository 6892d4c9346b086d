//! Profile tables and their builder.

use std::collections::HashMap;
use std::ffi::c_char;
use std::sync::Mutex;

use cameo_kernels::host::fork;

use super::arguments::{Out, delete, dynamic_dims, exclusive, shared, text, write_array};
use super::dtype::cameo_dtype;
use super::error::{cameo_error, guard};
use super::model_data::cameo_model_data;
use super::port::cameo_port;
use super::run_options::{cameo_run_options, or_default};
use crate::error::Result;
use crate::model::{ProfileTable, ProfileTableBuilder};
use crate::tensor::DType;

/// Chooses a model's input shapes, outputs and custom operators.
pub struct cameo_profile_table_builder(pub(super) ProfileTableBuilder);

/// The type and dims of each variable that the chosen outputs need.
pub struct cameo_profile_table {
    pub(super) table: ProfileTable,
    /// The variables that have been queried. Entries are never removed, so pointers to their dims stay valid.
    ports: Mutex<HashMap<String, cameo_port>>,
}

impl cameo_profile_table {
    fn describe(&self, name: &str, visit: impl FnOnce(&cameo_port) -> Result<()>) -> Result<()> {
        let mut ports = fork::lock(&self.ports);
        if !ports.contains_key(name) {
            ports.insert(name.into(), (&self.table.variable(name)?).into());
        }
        visit(&ports[name])
    }
}

/// Creates a builder with no profiles and no output names.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_profile_table_builder(
    out: *mut *mut cameo_profile_table_builder,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.give(cameo_profile_table_builder(ProfileTableBuilder::default())))
}

/// Overrides an input's declared rank and dims. A dim of -1 is dynamic. An input that has an initializer is
/// constant unless it has a profile.
///
/// Errors: ALREADY_EXISTS; INVALID_ARGUMENT for an unknown type, or a dim under -1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_profile_table_builder_add_input_profile(
    builder: *mut cameo_profile_table_builder,
    name: *const c_char,
    dtype: cameo_dtype,
    dims: *const i64,
    rank: usize,
) -> *mut cameo_error {
    guard(|| {
        let (builder, name) = (exclusive(builder, "builder")?, text(name, "name")?);
        let dims = dynamic_dims(dims, rank).map_err(|error| error.context(format_args!("the profile of {name:?}")))?;
        builder.0.add_input_profile(name, DType::from_number(dtype.into())?, &dims).map(drop)
    })
}

/// Requests an output, which may be any variable of the main graph. If none is requested, the declared
/// outputs are used. Nodes that no output needs are pruned.
///
/// Errors: ALREADY_EXISTS.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_profile_table_builder_add_output_name(
    builder: *mut cameo_profile_table_builder,
    name: *const c_char,
) -> *mut cameo_error {
    guard(|| exclusive(builder, "builder")?.0.add_output_name(text(name, "name")?).map(drop))
}

/// Frees a profile table builder.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_delete_profile_table_builder(builder: *mut cameo_profile_table_builder) {
    delete(builder);
}

/// Checks every node that the outputs need, and runs type and shape inference. A NULL builder uses the inputs
/// and outputs that the model declares.
///
/// Errors: NOT_FOUND for a name that the model lacks; INVALID_ARGUMENT if a type, a shape or a node
/// is wrong; UNIMPLEMENTED, listing every operator that Cameo lacks; RESOURCE_EXHAUSTED; those of
/// custom operators.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_build_profile_table(
    builder: *const cameo_profile_table_builder,
    data: *const cameo_model_data,
    out: *mut *mut cameo_profile_table,
) -> *mut cameo_error {
    cameo_build_profile_table_with_options(builder, data, std::ptr::null(), out)
}

/// Like cameo_build_profile_table, with cancellation and a timeout from `options`, which may be NULL.
///
/// Errors: also CANCELLED; DEADLINE_EXCEEDED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_build_profile_table_with_options(
    builder: *const cameo_profile_table_builder,
    data: *const cameo_model_data,
    options: *const cameo_run_options,
    out: *mut *mut cameo_profile_table,
) -> *mut cameo_error {
    guard(|| {
        let out = Out::new(out, "out")?;
        let default_builder = ProfileTableBuilder::default();
        let builder = builder.as_ref().map_or(&default_builder, |builder| &builder.0);
        let table = builder.build_with(&shared(data, "data")?.data, or_default(options))?;
        out.give(cameo_profile_table { table, ports: Mutex::default() })
    })
}

/// Gets the element type of an input, an output or an intermediate variable.
///
/// Errors: NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_profile_table_get_dtype(
    table: *const cameo_profile_table,
    name: *const c_char,
    out: *mut cameo_dtype,
) -> *mut cameo_error {
    guard(|| shared(table, "table")?.describe(text(name, "name")?, |port| Out::new(out, "out")?.set(port.dtype()?)))
}

/// Gets the dims of a variable, with -1 for each dynamic dim.
///
/// Errors: NOT_FOUND; FAILED_PRECONDITION if its rank is unknown.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_profile_table_get_dims(
    table: *const cameo_profile_table,
    name: *const c_char,
    dims: *mut *const i64,
    rank: *mut usize,
) -> *mut cameo_error {
    guard(|| {
        shared(table, "table")?
            .describe(text(name, "name")?, |port| write_array(port.dims()?, (dims, "dims"), (rank, "rank")))
    })
}

/// Frees a profile table.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_delete_profile_table(table: *mut cameo_profile_table) {
    delete(table);
}
