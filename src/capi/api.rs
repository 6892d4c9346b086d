//! The table of all functions.

/// The newest version of the table that this header describes.
pub const CAMEO_API_VERSION: u32 = 1;

/// A pointer to each function, for a host that loads the library at run time.
pub struct cameo_api {
    _functions: [*const (); 0],
}

struct Table<const N: usize>([*const (); N]);

// SAFETY: it holds only the addresses of functions.
unsafe impl<const N: usize> Sync for Table<N> {}

macro_rules! table {
    ($($module:ident::$function:ident,)*) => {
        static TABLE: Table<{ [$(stringify!($function)),*].len() }> = Table([$(super::$module::$function as *const ()),*]);
    };
}

// The header tool writes the struct's fields from this list. Only ever add to its end.
table! {
    error::cameo_error_get_code,
    error::cameo_error_get_message,
    error::cameo_error_get_reason,
    error::cameo_delete_error,
    dtype::cameo_get_dtype_name,
    library::cameo_get_version,
    library::cameo_get_instruction_set,
    tensor::cameo_make_tensor,
    tensor::cameo_make_string_tensor,
    tensor::cameo_tensor_clone,
    tensor::cameo_tensor_get_dtype,
    tensor::cameo_tensor_get_dims,
    tensor::cameo_tensor_get_element_count,
    tensor::cameo_tensor_get_data,
    tensor::cameo_tensor_get_string,
    tensor::cameo_tensor_equals,
    tensor::cameo_delete_tensor,
    view::cameo_make_tensor_view,
    view::cameo_make_writable_tensor_view,
    view::cameo_tensor_get_strided_data,
    view::cameo_tensor_get_dim_name,
    view::cameo_tensor_is_row_major,
    view::cameo_tensor_is_column_major,
    view::cameo_tensor_is_contiguous,
    view::cameo_tensor_is_writable,
    port::cameo_port_get_name,
    port::cameo_port_get_dtype,
    port::cameo_port_get_dims,
    port::cameo_port_get_dim_name,
    model_data::cameo_make_model_data_from_onnx,
    model_data::cameo_make_model_data_from_onnx_bytes,
    model_data::cameo_model_data_get_input_count,
    model_data::cameo_model_data_get_input_port,
    model_data::cameo_model_data_get_output_count,
    model_data::cameo_model_data_get_output_port,
    model_data::cameo_model_data_get_metadata_count,
    model_data::cameo_model_data_get_metadata,
    model_data::cameo_delete_model_data,
    profile_table::cameo_make_profile_table_builder,
    profile_table::cameo_profile_table_builder_add_input_profile,
    profile_table::cameo_profile_table_builder_add_output_name,
    profile_table::cameo_delete_profile_table_builder,
    profile_table::cameo_build_profile_table,
    profile_table::cameo_profile_table_get_dtype,
    profile_table::cameo_profile_table_get_dims,
    profile_table::cameo_delete_profile_table,
    model_builder::cameo_make_model_builder,
    model_builder::cameo_model_builder_set_option,
    model_builder::cameo_model_builder_attach_external_buffer,
    model_builder::cameo_delete_model_builder,
    run_options::cameo_make_run_options,
    run_options::cameo_run_options_set_timeout,
    run_options::cameo_run_options_cancel,
    run_options::cameo_delete_run_options,
    model::cameo_build_model,
    model::cameo_make_model_from_onnx,
    model::cameo_model_clone,
    model::cameo_model_get_input_count,
    model::cameo_model_get_input_port,
    model::cameo_model_get_output_count,
    model::cameo_model_get_output_port,
    model::cameo_model_set_input,
    model::cameo_model_bind_output,
    model::cameo_model_unbind_output,
    model::cameo_model_run,
    model::cameo_model_get_output,
    model::cameo_model_reset,
    model::cameo_delete_model,
    api::cameo_get_api,
    value::cameo_make_none_value,
    value::cameo_make_tensor_value,
    value::cameo_make_sequence_value,
    value::cameo_make_map_value,
    value::cameo_make_map_sequence_value,
    value::cameo_value_get_kind,
    value::cameo_value_get_dtype,
    value::cameo_value_get_key_dtype,
    value::cameo_value_get_tensor,
    value::cameo_value_get_item_count,
    value::cameo_value_get_item,
    value::cameo_value_get_map,
    value::cameo_delete_value,
    port::cameo_port_get_kind,
    port::cameo_port_get_key_dtype,
    port::cameo_port_is_optional,
    model::cameo_model_set_input_value,
    model::cameo_model_get_output_value,
    model_data_builder::cameo_make_model_data_builder,
    model_data_builder::cameo_model_data_builder_set_opset,
    model_data_builder::cameo_model_data_builder_add_input,
    model_data_builder::cameo_model_data_builder_add_output,
    model_data_builder::cameo_model_data_builder_add_parameter,
    model_data_builder::cameo_model_data_builder_add_node,
    model_data_builder::cameo_model_data_builder_add_attribute_int,
    model_data_builder::cameo_model_data_builder_add_attribute_float,
    model_data_builder::cameo_model_data_builder_add_attribute_string,
    model_data_builder::cameo_model_data_builder_add_attribute_ints,
    model_data_builder::cameo_model_data_builder_add_attribute_floats,
    model_data_builder::cameo_model_data_builder_add_attribute_strings,
    model_data_builder::cameo_model_data_builder_add_attribute_tensor,
    model_data_builder::cameo_model_data_builder_add_attribute_graph,
    model_data_builder::cameo_build_model_data,
    model_data_builder::cameo_delete_model_data_builder,
    error::cameo_make_error,
    node::cameo_node_get_opset,
    node::cameo_node_get_input_count,
    node::cameo_node_get_input_port,
    node::cameo_node_get_constant_input,
    node::cameo_node_get_output_count,
    node::cameo_node_get_attribute,
    operator::cameo_profile_table_builder_add_operator,
    operator::cameo_inference_set_dtype,
    operator::cameo_inference_set_dims,
    operator::cameo_inference_set_like,
    operator::cameo_call_get_input,
    operator::cameo_call_allocate_output,
    operator::cameo_call_set_output,
    operator::cameo_call_check_interruption,
    model_builder::cameo_model_builder_add_state,
    model::cameo_model_get_state,
    model::cameo_model_truncate_state,
    model::cameo_model_reset_state,
}

/// The table of all functions; NULL if `version` is 0 or newer than the library. Pass
/// CAMEO_API_VERSION. Later versions only add fields at the end. It is never freed.
#[unsafe(no_mangle)]
pub extern "C" fn cameo_get_api(version: u32) -> *const cameo_api {
    if (1..=CAMEO_API_VERSION).contains(&version) { TABLE.0.as_ptr().cast() } else { std::ptr::null() }
}
