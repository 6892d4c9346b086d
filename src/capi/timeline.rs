//! Per-step profiling of a run.

use std::ffi::{CString, c_char};

use super::arguments::{Out, delete, exclusive, item, shared, to_c_string};
use super::error::{cameo_error, guard};
use super::model::cameo_model;
use super::run_options::cameo_run_options;
use crate::runtime::{RunOptions, Timeline};

/// The profile of one run, with a step for each node that remains after optimization.
pub struct cameo_timeline {
    timeline: Timeline,
    names: Vec<[CString; 3]>,
    trace: CString,
}

/// Like cameo_model_run, and also times each step.
///
/// Errors: those of cameo_model_run; UNIMPLEMENTED if the backend has no steps to time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_run_timed(
    model: *mut cameo_model,
    options: *const cameo_run_options,
    out: *mut *mut cameo_timeline,
) -> *mut cameo_error {
    guard(|| {
        let (out, none) = (Out::new(out, "out")?, RunOptions::default());
        let timeline =
            exclusive(model, "model")?.model.run_timed(options.as_ref().map_or(&none, |options| &options.0))?;
        let names =
            timeline.steps.iter().map(|step| [&*step.node, &step.op_type, step.kind].map(to_c_string)).collect();
        out.give(cameo_timeline { names, trace: to_c_string(&timeline.chrome_trace()), timeline })
    })
}

/// Gets the number of steps in the timeline.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_timeline_get_step_count(
    timeline: *const cameo_timeline,
    out: *mut usize,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(shared(timeline, "timeline")?.names.len()))
}

/// Gets the name and operator type of the model's node that a step came from, and the kind of step that ran
/// for it. Kinds may change between versions.
///
/// Errors: OUT_OF_RANGE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_timeline_get_step_names(
    timeline: *const cameo_timeline,
    index: usize,
    node: *mut *const c_char,
    op_type: *mut *const c_char,
    kind: *mut *const c_char,
) -> *mut cameo_error {
    guard(|| {
        let outs = [Out::new(node, "node")?, Out::new(op_type, "op_type")?, Out::new(kind, "kind")?];
        let names = item(&shared(timeline, "timeline")?.names, index, "step")?;
        outs.into_iter().zip(names).try_for_each(|(out, name)| out.set(name.as_ptr()))
    })
}

/// Gets a step's time; the multiplications and additions in its matmuls and convolutions, counted for the
/// naive algorithm; and the total size of its inputs and outputs.
///
/// Errors: OUT_OF_RANGE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_timeline_get_step_cost(
    timeline: *const cameo_timeline,
    index: usize,
    nanoseconds: *mut u64,
    operations: *mut u64,
    bytes: *mut u64,
) -> *mut cameo_error {
    guard(|| {
        let outs =
            [Out::new(nanoseconds, "nanoseconds")?, Out::new(operations, "operations")?, Out::new(bytes, "bytes")?];
        let step = item(&shared(timeline, "timeline")?.timeline.steps, index, "step")?;
        outs.into_iter()
            .zip([step.duration.as_nanos() as u64, step.operations, step.bytes])
            .try_for_each(|(out, count)| out.set(count))
    })
}

/// Gets the timeline as JSON in Chrome's trace format, which Perfetto opens.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_timeline_get_chrome_trace(
    timeline: *const cameo_timeline,
    out: *mut *const c_char,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(shared(timeline, "timeline")?.trace.as_ptr()))
}

/// Frees a timeline.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_delete_timeline(timeline: *mut cameo_timeline) {
    delete(timeline);
}
