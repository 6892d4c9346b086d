//! Builds model data node by node.

use std::ffi::c_char;

use super::arguments::{Out, array, delete, dynamic_dims, exclusive, shared, text, texts};
use super::dtype::cameo_dtype;
use super::error::{cameo_error, guard};
use super::model_data::cameo_model_data;
use super::tensor::{cameo_tensor, tensor_of};
use crate::error::{Result, ensure};
use crate::model::{AttributeValue, ModelDataBuilder};
use crate::tensor::DType;

/// Builds a graph, whose parts may be added in any order. It copies all its arguments.
pub struct cameo_model_data_builder(ModelDataBuilder);

/// Creates an empty graph that imports version `opset` of the standard domain.
///
/// Errors: INVALID_ARGUMENT if `opset` is not positive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_model_data_builder(
    opset: i64,
    out: *mut *mut cameo_model_data_builder,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.give(cameo_model_data_builder(ModelDataBuilder::new(opset)?)))
}

/// Sets a domain's opset version. The default is 1.
///
/// Errors: INVALID_ARGUMENT if `opset` is not positive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_data_builder_set_opset(
    builder: *mut cameo_model_data_builder,
    domain: *const c_char,
    opset: i64,
) -> *mut cameo_error {
    guard(|| exclusive(builder, "builder")?.0.set_opset(text(domain, "domain")?, opset).map(drop))
}

/// Declares the next input, which is a tensor. A dim of -1 is dynamic.
///
/// Errors: ALREADY_EXISTS; INVALID_ARGUMENT for an empty name, an unknown type, or a dim under -1.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_data_builder_add_input(
    builder: *mut cameo_model_data_builder,
    name: *const c_char,
    dtype: cameo_dtype,
    dims: *const i64,
    rank: usize,
) -> *mut cameo_error {
    guard(|| {
        let (dtype, dims) = (DType::from_number(dtype.into())?, dynamic_dims(dims, rank)?);
        exclusive(builder, "builder")?.0.add_input(text(name, "name")?, dtype, &dims).map(drop)
    })
}

/// Declares the next output. Its type and dims are inferred when a profile table is built.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_data_builder_add_output(
    builder: *mut cameo_model_data_builder,
    name: *const c_char,
) -> *mut cameo_error {
    guard(|| {
        exclusive(builder, "builder")?.0.add_output(text(name, "name")?);
        Ok(())
    })
}

/// Adds an initializer, such as a layer's weights. The caller still owns the tensor.
///
/// Errors: ALREADY_EXISTS; INVALID_ARGUMENT for an empty name; RESOURCE_EXHAUSTED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_data_builder_add_parameter(
    builder: *mut cameo_model_data_builder,
    name: *const c_char,
    tensor: *const cameo_tensor,
) -> *mut cameo_error {
    guard(|| exclusive(builder, "builder")?.0.add_parameter(text(name, "name")?, tensor_of(tensor)?).map(drop))
}

/// Adds a node, given the names of its inputs and outputs. Use "" for the standard domain, and as the name of
/// an omitted input or output. Messages identify the node by its first output.
///
/// Errors: ALREADY_EXISTS if an output's name is taken.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_data_builder_add_node(
    builder: *mut cameo_model_data_builder,
    domain: *const c_char,
    op_type: *const c_char,
    inputs: *const *const c_char,
    input_count: usize,
    outputs: *const *const c_char,
    output_count: usize,
) -> *mut cameo_error {
    guard(|| {
        let (domain, op_type) = (text(domain, "domain")?, text(op_type, "op_type")?);
        let (inputs, outputs) = (texts(inputs, input_count, "inputs")?, texts(outputs, output_count, "outputs")?);
        exclusive(builder, "builder")?.0.add_node(domain, op_type, &inputs, &outputs).map(drop)
    })
}

unsafe fn add_attribute(
    builder: *mut cameo_model_data_builder,
    name: *const c_char,
    value: AttributeValue,
) -> Result<()> {
    exclusive(builder, "builder")?.0.add_attribute(text(name, "name")?, value).map(drop)
}

/// Adds an integer attribute to the last node.
///
/// Errors: FAILED_PRECONDITION if there is no node yet; ALREADY_EXISTS.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_data_builder_add_attribute_int(
    builder: *mut cameo_model_data_builder,
    name: *const c_char,
    value: i64,
) -> *mut cameo_error {
    guard(|| add_attribute(builder, name, AttributeValue::Int(value)))
}

/// Like cameo_model_data_builder_add_attribute_int, for a float.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_data_builder_add_attribute_float(
    builder: *mut cameo_model_data_builder,
    name: *const c_char,
    value: f32,
) -> *mut cameo_error {
    guard(|| add_attribute(builder, name, AttributeValue::Float(value)))
}

/// Like cameo_model_data_builder_add_attribute_int, for a string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_data_builder_add_attribute_string(
    builder: *mut cameo_model_data_builder,
    name: *const c_char,
    value: *const c_char,
) -> *mut cameo_error {
    guard(|| add_attribute(builder, name, AttributeValue::String(text(value, "value")?)))
}

/// Like cameo_model_data_builder_add_attribute_int, for a list of integers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_data_builder_add_attribute_ints(
    builder: *mut cameo_model_data_builder,
    name: *const c_char,
    values: *const i64,
    count: usize,
) -> *mut cameo_error {
    guard(|| add_attribute(builder, name, AttributeValue::Ints(array(values, count, "values")?)))
}

/// Like cameo_model_data_builder_add_attribute_int, for a list of floats.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_data_builder_add_attribute_floats(
    builder: *mut cameo_model_data_builder,
    name: *const c_char,
    values: *const f32,
    count: usize,
) -> *mut cameo_error {
    guard(|| add_attribute(builder, name, AttributeValue::Floats(array(values, count, "values")?)))
}

/// Like cameo_model_data_builder_add_attribute_int, for a list of strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_data_builder_add_attribute_strings(
    builder: *mut cameo_model_data_builder,
    name: *const c_char,
    values: *const *const c_char,
    count: usize,
) -> *mut cameo_error {
    guard(|| add_attribute(builder, name, AttributeValue::Strings(&texts(values, count, "values")?)))
}

/// Like cameo_model_data_builder_add_attribute_int, for a tensor. The caller still owns the tensor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_data_builder_add_attribute_tensor(
    builder: *mut cameo_model_data_builder,
    name: *const c_char,
    tensor: *const cameo_tensor,
) -> *mut cameo_error {
    guard(|| add_attribute(builder, name, AttributeValue::Tensor(tensor_of(tensor)?)))
}

/// Like cameo_model_data_builder_add_attribute_int, for a subgraph. The caller still owns `graph`. The
/// subgraph may read variables of the enclosing graphs, and uses the outermost graph's opsets.
///
/// Errors: also INVALID_ARGUMENT if `graph` is `builder`; RESOURCE_EXHAUSTED if graphs nest too deeply.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_data_builder_add_attribute_graph(
    builder: *mut cameo_model_data_builder,
    name: *const c_char,
    graph: *const cameo_model_data_builder,
) -> *mut cameo_error {
    guard(|| {
        ensure!(graph.is_null() || graph != builder, InvalidArgument, "a graph cannot contain itself");
        add_attribute(builder, name, AttributeValue::Graph(&shared(graph, "graph")?.0))
    })
}

/// Creates model data from the graph built so far. The nodes are checked when a profile table is built.
///
/// Errors: INVALID_ARGUMENT if nothing defines a name that is used, or there is a cycle; RESOURCE_EXHAUSTED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_build_model_data(
    builder: *const cameo_model_data_builder,
    out: *mut *mut cameo_model_data,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.give(shared(builder, "builder")?.0.build()?.into()))
}

/// Frees a model data builder.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_delete_model_data_builder(builder: *mut cameo_model_data_builder) {
    delete(builder);
}
