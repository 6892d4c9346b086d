//! `cameo bench`: times a model.

use std::fmt::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::{DType, Kind, Model, ModelData, Port, RunOptions, Tensor, Text};
use serde_json::{Value, json};

use super::compare::Distance;
use super::setup::Setup;
use super::{Report, Result, profile};

/// Time a model. Inputs that are not given are generated: noise for floats, and ones for integers. With the option
/// precision, also show how far the outputs are from those of float32
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cameo bench model.onnx --dim batch=8 --dim sequence=128 --threads 2")]
pub struct Bench {
    #[command(flatten)]
    setup: Setup,
    /// The size of a named dim in generated inputs, 1 by default; may be repeated
    #[arg(long = "dim", value_name = "NAME=SIZE", value_parser = named_size)]
    dims: Vec<(String, usize)>,
    /// The number of runs to time; by default, as many as take about two seconds
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    runs: Option<u32>,
    /// Also show time, GFLOP/s and GB/s for each kind of step and each node
    #[arg(long)]
    profile: bool,
    /// Write the steps of one run as a Chrome trace
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

fn named_size(text: &str) -> std::result::Result<(String, usize), &'static str> {
    text.rsplit_once('=').and_then(|(name, size)| Some((name.into(), size.parse().ok()?))).ok_or("it must be NAME=SIZE")
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

fn time_run(model: &mut Model) -> Result<Duration> {
    let start = Instant::now();
    model.run()?;
    Ok(start.elapsed())
}

/// Appends how far each tensor that `rounded` gave is from that of `unrounded`, and returns the same as JSON.
fn describe_distances(rounded: &Model, unrounded: &Model, text: &mut String) -> Result<Value> {
    let mut all = Vec::new();
    writeln!(text, "distance from float32, on these inputs:")?;
    for Port { name, .. } in rounded.outputs().iter().filter(|port| port.ty.is_some_and(|ty| ty.kind == Kind::Tensor)) {
        let (ours, exact) = (rounded.output(name)?, unrounded.output(name)?);
        write!(text, "  {}: ", name.escape_debug())?;
        all.push(if let Some(Distance { relative, cosine, largest }) = Distance::of(&ours, &exact)? {
            writeln!(
                text,
                "{:.2}% in L2 norm, cosine {cosine:.5}, largest difference {largest:.3e}",
                100.0 * relative
            )?;
            json!({"name": name, "relative": relative, "cosine": cosine, "largest": largest})
        } else {
            let is_equal = ours.equals(&exact)?;
            writeln!(text, "{}", if is_equal { "equal" } else { "differs" })?;
            json!({"name": name, "equal": is_equal})
        });
    }
    Ok(all.into())
}

impl Bench {
    fn generate_input(&self, port: &Port) -> Result<Tensor> {
        let known = port.ty.filter(|ty| ty.kind == Kind::Tensor).zip(port.dims.as_ref());
        let (ty, dims) = known.ok_or_else(|| {
            format!("the input {:?} is {port}, which cannot be made up; give it as a file", port.name)
        })?;
        let named = |axis: usize| {
            self.dims.iter().find(|(name, _)| port.dim_names.get(axis) == Some(name)).map(|&(_, size)| size)
        };
        let dims: Vec<usize> = dims.iter().enumerate().map(|(axis, dim)| dim.or(named(axis)).unwrap_or(1)).collect();
        let count = dims.iter().fold(1usize, |count, &dim| count.saturating_mul(dim));
        let mut values = Vec::new();
        values
            .try_reserve_exact(count)
            .map_err(|_| format!("the input {:?} would be too large with the dims {dims:?}", port.name))?;
        let noise = |index: usize| (index as u32).wrapping_mul(2_654_435_761) as f32 / u32::MAX as f32;
        values.extend((0..count).map(|index| if ty.dtype.name().contains("float") { noise(index) } else { 1.0 }));
        Ok(match ty.dtype {
            DType::String => Tensor::from_slice(&dims, &vec![Text::from("text"); count]),
            dtype => Tensor::from_slice(&dims, &values)?.cast(dtype),
        }?)
    }

    /// Reads the inputs that were given, and generates the other required ones.
    fn inputs(&self, data: &ModelData, model: &Model) -> Result<Vec<(String, Tensor)>> {
        let names: Vec<_> =
            data.inputs().iter().flat_map(|port| &port.dim_names).filter(|name| !name.is_empty()).collect();
        if let Some((name, _)) = self.dims.iter().find(|(name, _)| !names.contains(&name)) {
            return Err(format!("no input has a dim {name:?}; there are: {names:?}").into());
        }
        let mut inputs = self.setup.read_inputs(data)?;
        for port in model.inputs() {
            if !port.optional && inputs.iter().all(|(name, _)| *name != port.name) {
                inputs.push((port.name.clone(), self.generate_input(port)?));
            }
        }
        Ok(inputs)
    }

    /// Runs the model repeatedly, and returns the times in ascending order.
    fn time_runs(&self, model: &mut Model) -> Result<Vec<Duration>> {
        const DEFAULT_DURATION: Duration = Duration::from_secs(2);
        const MIN_RUNS: usize = 3;

        let start = Instant::now();
        let needs_more = |done: usize| match self.runs {
            Some(runs) => done < runs as usize,
            None => done < MIN_RUNS || start.elapsed() < DEFAULT_DURATION,
        };
        let mut times = Vec::new();
        while needs_more(times.len()) {
            times.push(time_run(model)?);
        }
        times.sort_unstable();
        Ok(times)
    }

    pub fn execute(self) -> Result<Report> {
        const PROFILED_RUNS: usize = 11;

        let start = Instant::now();
        let data = self.setup.open()?;
        let mut model = self.setup.build(&data)?;
        let load = start.elapsed();

        let inputs = self.inputs(&data, &model)?;
        inputs.iter().try_for_each(|(name, tensor)| model.set_input(name, tensor.clone()))?;

        let first = time_run(&mut model)?;
        let times = self.time_runs(&mut model)?;
        let [load, first, fastest, median, slowest] =
            [load, first, times[0], times[times.len() / 2], times[times.len() - 1]].map(milliseconds);

        let isa = crate::instruction_set();
        let runs = times.len();
        let mut text = String::new();
        inputs.iter().try_for_each(|(name, tensor)| writeln!(text, "{}: {tensor:?}", name.escape_debug()))?;
        writeln!(text, "load {load:.1} ms, first run {first:.3} ms, on {isa}")?;
        writeln!(text, "{runs} runs: median {median:.4} ms, fastest {fastest:.4} ms, slowest {slowest:.4} ms")?;
        let inputs_json: Vec<_> =
            inputs.iter().map(|(name, tensor)| json!({"name": name, "dims": tensor.dims()})).collect();
        let mut json = json!({
            "inputs": inputs_json,
            "instruction_set": isa,
            "runs": runs,
            "load_ms": load,
            "first_ms": first,
            "median_ms": median,
            "fastest_ms": fastest,
            "slowest_ms": slowest,
        });
        if let Some(mut unrounded) = self.setup.build_unrounded(&data)? {
            inputs.iter().try_for_each(|(name, tensor)| unrounded.set_input(name, tensor.clone()))?;
            unrounded.run()?;
            json["distance_from_f32"] = describe_distances(&model, &unrounded, &mut text)?;
        }
        if self.profile {
            let timelines = (0..runs.min(PROFILED_RUNS)).map(|_| model.run_timed(&RunOptions::default()));
            json["profile"] = profile::describe(&timelines.collect::<crate::Result<Vec<_>>>()?, &mut text)?;
        }
        if let Some(path) = &self.trace {
            let trace = model.run_timed(&RunOptions::default())?.chrome_trace();
            std::fs::write(path, trace).map_err(|cause| format!("cannot write \"{}\": {cause}", path.display()))?;
        }
        Ok(Report { text, json, failure: None })
    }
}
