//! I/O bindings: inputs and outputs that stay set from run to run.

use std::ffi::{CStr, CString, c_char};
use std::sync::{Arc, Mutex};

use ort_sys::{OrtIoBinding, OrtValue};

use super::run_options::{Controls, RunOptions};
use super::{Core, INITIALIZERS, INPUTS, Session};
use crate::allocator::Allocator;
use crate::boundary::{Handle, Out, handles, lock};
use crate::engine;
use crate::memory_info::MemoryInfo;
use crate::status::{Result, ensure};
use crate::value::Value;

pub struct Binding {
    core: Arc<Core>,
    inputs: Vec<(CString, Value)>,
    /// In the order in which they were bound. A run changes them through a `const` handle.
    outputs: Mutex<Vec<(CString, Output)>>,
}

handles!(Binding: OrtIoBinding);

struct Output {
    value: Option<Value>,
    /// Whether the client gave the value. If not, it is the last run's result.
    is_given: bool,
}

impl Output {
    /// Writes over the last result if it has the same dims, as programs that fetch it only once expect.
    fn update(&mut self, result: Value) {
        let tensors = self.value.as_ref().and_then(Value::as_tensor).zip(result.as_tensor());
        if tensors.is_none_or(|(last, new)| last.assign(new).is_err()) {
            self.value = Some(result);
        }
    }
}

fn put<T>(entries: &mut Vec<(CString, T)>, name: &CStr, item: T) -> Result {
    match entries.iter_mut().find(|(other, _)| **other == *name) {
        Some((_, old)) => *old = item,
        None => entries.push((name.into(), item)),
    }
    Ok(())
}

pub fn create(session: &Session, out: Out<*mut OrtIoBinding>) -> Result {
    out.give(Binding { core: session.core.clone(), inputs: Vec::new(), outputs: Mutex::default() })
}

pub fn bind_input(binding: &mut Binding, name: &CStr, value: &Value) -> Result {
    let mut ports = [INPUTS, INITIALIZERS].into_iter().flat_map(|kind| &binding.core.ports[kind]);
    ensure!(ports.any(|port| *port.name == *name), "the model has no input {name:?}");
    put(&mut binding.inputs, name, value.clone())
}

/// As in ONNX Runtime, the name is checked only by a run.
pub fn bind_output(binding: &Binding, name: &CStr, value: &Value) -> Result {
    put(&mut lock(&binding.outputs), name, Output { value: Some(value.clone()), is_given: true })
}

pub fn bind_output_to_place(binding: &Binding, name: &CStr, place: &MemoryInfo) -> Result {
    place.expect_host()?;
    put(&mut lock(&binding.outputs), name, Output { value: None, is_given: false })
}

pub fn clear_inputs(binding: &mut Binding) {
    binding.inputs.clear();
}

pub fn clear_outputs(binding: &Binding) {
    lock(&binding.outputs).clear();
}

/// The CPU has nothing under way between calls.
pub fn synchronize(_: &Binding) -> Result {
    Ok(())
}

pub fn run(session: &Session, options: Option<&RunOptions>, binding: &Binding) -> Result {
    let (mut outputs, controls) = (lock(&binding.outputs), Controls::new(options, &session.core.logger));
    let inputs: Vec<_> = binding.inputs.iter().map(|(name, value)| (&**name, value)).collect();
    // The last run's results are not written to directly: the dims may change, and they may be this run's inputs.
    let fetches: Vec<_> =
        outputs.iter().map(|(name, output)| (&**name, output.value.as_ref().filter(|_| output.is_given))).collect();
    let results = session.core.run(&controls, &inputs, &fetches)?;
    for ((_, output), result) in outputs.iter_mut().zip(results) {
        result.into_iter().for_each(|result| output.update(result));
    }
    Ok(())
}

pub fn output_names(
    binding: &Binding,
    allocator: Allocator,
    names: Out<*mut c_char>,
    lengths: Out<*mut usize>,
    count: Out<usize>,
) -> Result {
    let outputs = lock(&binding.outputs);
    let (texts, sizes): (Vec<_>, Vec<_>) =
        outputs.iter().map(|(name, _)| (name.to_bytes(), name.count_bytes())).unzip();
    let (texts, sizes) = (allocator.copy(&texts.concat())?, allocator.copy(&sizes)?);
    names.set(texts.hand_over()).and(lengths.set(sizes.hand_over())).and(count.set(outputs.len()))
}

pub fn output_values(
    binding: &Binding,
    allocator: Allocator,
    values: Out<*mut *mut OrtValue>,
    count: Out<usize>,
) -> Result {
    // An output has no value before its first run.
    let value =
        |(_, output): &(CString, Output)| output.value.clone().map_or_else(|| Ok(engine::Value::none()?.into()), Ok);
    let handles = lock(&binding.outputs).iter().map(value).collect::<Result<Vec<_>>>()?;
    let array: *mut *mut OrtValue = allocator.allocate(handles.len() * size_of::<*mut OrtValue>())?.hand_over();
    count.set(handles.len())?;
    for (index, handle) in handles.into_iter().enumerate() {
        // SAFETY: the array has room for each.
        unsafe { array.add(index).write_unaligned(handle.into_raw()) };
    }
    values.set(array)
}
