//! Running a session.

use std::ffi::{CStr, c_char};
use std::time::Instant;

use ort_sys::OrtLoggingLevel::ORT_LOGGING_LEVEL_VERBOSE;
use ort_sys::OrtValue;

use super::run_options::{Controls, RunOptions};
use super::{Core, OUTPUTS, Session};
use crate::boundary::{Array, ArrayMut};
use crate::engine::{Model, Port};
use crate::status::{Result, ensure, error};
use crate::value::Value;

/// An output that was asked for, and the value that the client has for it, if any.
pub(super) type Fetch<'a> = (&'a CStr, Option<&'a Value>);

impl Core {
    /// Gives a value for each fetch, except where the result was written to the fetch's own tensor.
    pub(super) fn run(
        &self,
        controls: &Controls,
        inputs: &[(&CStr, &Value)],
        fetches: &[Fetch],
    ) -> Result<Vec<Option<Value>>> {
        ensure!(!fetches.is_empty(), "no output was asked for");
        let ports = fetches.iter().map(|(name, _)| self.output(name)).collect::<Result<Vec<_>>>()?;
        let logged = controls.logger.as_ref().map(|logger| (logger, Instant::now()));
        let frees_memory = self.lacks_arena || controls.shrinks_arena;
        let results = self.models.lend(inputs, frees_memory, |model| {
            let bound = (0..fetches.len()).map(|index| bind(model, fetches, index)).collect::<Result<Vec<_>>>()?;
            match &self.profiler {
                Some(profiler) => profiler.run(model, controls.interrupt.as_deref()),
                None => model.run(controls.interrupt.as_deref()),
            }?;
            collect(model, fetches, &ports, &bound)
        });
        if let Some((logger, start)) = logged {
            let ending = if results.is_ok() { "ended" } else { "failed" };
            logger.log(ORT_LOGGING_LEVEL_VERBOSE, format_args!("a run {ending} after {:?}", start.elapsed()));
        }
        results
    }

    fn output(&self, name: &CStr) -> Result<&Port> {
        let outputs = &self.ports[OUTPUTS];
        outputs.iter().find(|port| *port.name == *name).ok_or_else(|| {
            let names: Vec<_> = outputs.iter().map(|port| &port.name).collect();
            error!(ORT_INVALID_ARGUMENT, "the model has no output {name:?}, but {names:?}")
        })
    }
}

/// Where an output that is asked for twice was first asked for.
fn earlier(fetches: &[Fetch], index: usize) -> Option<usize> {
    fetches[..index].iter().position(|(name, _)| *name == fetches[index].0)
}

/// Has the run write straight to a fetch's tensor, and tells whether it will. If not, the result is copied there.
fn bind(model: &mut Model, fetches: &[Fetch], index: usize) -> Result<bool> {
    let (name, target) = fetches[index];
    let view = target.and_then(|target| target.as_tensor()?.view()).filter(|_| earlier(fetches, index).is_none());
    match view.map(|view| model.bind_output(name, view)) {
        // Programs pass one tensor as a state's input and its output.
        Some(Err(error)) if error.reason == "overlap" => Ok(false),
        outcome => Ok(outcome.transpose()?.is_some()),
    }
}

fn collect(model: &mut Model, fetches: &[Fetch], ports: &[&Port], bound: &[bool]) -> Result<Vec<Option<Value>>> {
    let mut results: Vec<Option<Value>> = Vec::with_capacity(fetches.len());
    for (index, &(name, target)) in fetches.iter().enumerate() {
        if bound[index] {
            results.push(None);
            continue;
        }
        let repeated = earlier(fetches, index).and_then(|first| results[first].as_ref().or(fetches[first].1));
        let result = repeated.cloned().map_or_else(|| Value::fetch(model, ports[index]), Ok)?;
        results.push(match target.and_then(Value::as_tensor) {
            Some(target) => {
                let written = result.tensor().and_then(|result| target.assign(result));
                written.map(|()| None).map_err(|error| error.within(format_args!("the output {name:?}")))?
            }
            None => Some(result),
        });
    }
    Ok(results)
}

/// Pairs each of an array's names with its value.
pub(super) fn named<T>(names: &Array<*const c_char>, values: Vec<T>) -> Result<Vec<(&CStr, T)>> {
    Ok(names.texts(values.len())?.into_iter().zip(values).collect())
}

#[expect(clippy::too_many_arguments, reason = "the entry has them")]
pub fn run(
    session: &Session,
    options: Option<&RunOptions>,
    input_names: Array<*const c_char>,
    inputs: Array<*const OrtValue>,
    input_count: usize,
    output_names: Array<*const c_char>,
    output_count: usize,
    mut outputs: ArrayMut<*mut OrtValue>,
) -> Result {
    let inputs = named(&input_names, inputs.handles(input_count)?)?;
    let fetches = named(&output_names, outputs.handles(output_count)?)?;
    let results = session.core.run(&Controls::new(options, &session.core.logger), &inputs, &fetches)?;
    outputs.update(results);
    Ok(())
}
