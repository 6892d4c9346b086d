//! The description of a node that a custom operator's callbacks receive.

use std::collections::BTreeMap;
use std::ffi::c_char;
use std::ptr;

use super::arguments::{Out, item, shared, text};
use super::error::{cameo_error, guard};
use super::port::cameo_port;
use super::tensor::cameo_tensor;
use crate::ops::CustomNode;

/// A node of a custom operator. A callback borrows the node and everything obtained from it; do not delete
/// them.
pub struct cameo_node {
    opset: i64,
    inputs: Vec<Option<cameo_port>>,
    constants: Vec<Option<cameo_tensor>>,
    attributes: BTreeMap<String, cameo_tensor>,
    output_count: usize,
}

impl cameo_node {
    pub(super) fn new(node: &CustomNode, output_count: usize) -> Self {
        cameo_node {
            opset: node.opset,
            inputs: node.inputs.iter().map(|port| port.as_ref().map(Into::into)).collect(),
            constants: node.constants.iter().map(|tensor| tensor.clone().map(Into::into)).collect(),
            attributes: node.attributes.iter().map(|(name, tensor)| (name.clone(), tensor.clone().into())).collect(),
            output_count,
        }
    }
}

pub(super) fn or_null<T>(handle: Option<&T>) -> *const T {
    handle.map_or(ptr::null(), ptr::from_ref)
}

/// Gets the opset version that the model imports for the node's domain.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_node_get_opset(node: *const cameo_node, out: *mut i64) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(shared(node, "node")?.opset))
}

/// Gets the number of the node's inputs, not counting omitted ones at the end.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_node_get_input_count(node: *const cameo_node, out: *mut usize) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(shared(node, "node")?.inputs.len()))
}

/// Gets an input's inferred type and dims; NULL if the input is omitted.
///
/// Errors: OUT_OF_RANGE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_node_get_input_port(
    node: *const cameo_node,
    index: usize,
    out: *mut *const cameo_port,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(or_null(item(&shared(node, "node")?.inputs, index, "input")?.as_ref())))
}

/// Gets the value of an input that is a small constant, such as a shape; NULL for any other input.
///
/// Errors: OUT_OF_RANGE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_node_get_constant_input(
    node: *const cameo_node,
    index: usize,
    out: *mut *const cameo_tensor,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(or_null(item(&shared(node, "node")?.constants, index, "input")?.as_ref())))
}

/// Gets the number of the node's outputs, not counting omitted ones at the end.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_node_get_output_count(node: *const cameo_node, out: *mut usize) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(shared(node, "node")?.output_count))
}

/// Gets an attribute as a tensor; NULL if the node lacks it. An integer, a float or a string becomes an
/// int64, float32 or string scalar, and a list becomes a 1-D tensor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_node_get_attribute(
    node: *const cameo_node,
    name: *const c_char,
    out: *mut *const cameo_tensor,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(or_null(shared(node, "node")?.attributes.get(text(name, "name")?))))
}
