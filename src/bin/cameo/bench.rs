//! `cameo bench`.

use std::fmt::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use cameo::{DType, Kind, Port, RunOptions, Tensor, Text};
use serde_json::json;

use crate::setup::Setup;
use crate::{Report, Result, profile};

/// Time a model. Inputs that are not given are made up: noise for floats, and ones for integers
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cameo bench model.onnx --dim batch=8 --dim sequence=128 --threads 2")]
pub struct Bench {
    #[command(flatten)]
    setup: Setup,
    /// The size of a named dim in made-up inputs, which is otherwise 1; may be repeated
    #[arg(long = "dim", value_name = "NAME=SIZE", value_parser = named_size)]
    dims: Vec<(String, usize)>,
    /// The runs to time; by default, as many as take about two seconds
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

impl Bench {
    fn made_up(&self, port: &Port) -> Result<Tensor> {
        let known = port.ty.filter(|ty| ty.kind == Kind::Tensor).zip(port.dims.as_ref());
        let (ty, dims) = known.ok_or_else(|| {
            format!("the input {:?} is {port}, which cannot be made up; give it as a file", port.name)
        })?;
        let named = |axis: usize| {
            self.dims.iter().find(|(name, _)| port.dim_names.get(axis) == Some(name)).map(|&(_, size)| size)
        };
        let dims: Vec<usize> = dims.iter().enumerate().map(|(axis, dim)| dim.or(named(axis)).unwrap_or(1)).collect();
        let (count, mut values) = (dims.iter().fold(1usize, |count, &dim| count.saturating_mul(dim)), Vec::new());
        values
            .try_reserve_exact(count)
            .map_err(|_| format!("the input {:?} would be too large with the dims {dims:?}", port.name))?;
        let noise = |at: usize| (at as u32).wrapping_mul(2_654_435_761) as f32 / u32::MAX as f32;
        values.extend((0..count).map(|at| if ty.dtype.name().contains("float") { noise(at) } else { 1.0 }));
        Ok(match ty.dtype {
            DType::String => Tensor::from_slice(&dims, &vec![Text::from("text"); count]),
            dtype => Tensor::from_slice(&dims, &values)?.cast(dtype),
        }?)
    }

    pub fn execute(self) -> Result<Report> {
        const ENOUGH: Duration = Duration::from_secs(2);
        const MIN_RUNS: usize = 3;
        const PROFILED_RUNS: usize = 11;
        let start = Instant::now();
        let data = self.setup.open()?;
        let mut model = self.setup.build(&data)?;
        let load = start.elapsed();

        let names: Vec<_> =
            data.inputs().iter().flat_map(|port| &port.dim_names).filter(|name| !name.is_empty()).collect();
        if let Some((name, _)) = self.dims.iter().find(|(name, _)| !names.contains(&name)) {
            return Err(format!("no input has a dim {name:?}; there are: {names:?}").into());
        }
        let mut inputs = self.setup.read_inputs(&data)?;
        for port in model.inputs() {
            if !port.optional && inputs.iter().all(|(name, _)| *name != port.name) {
                inputs.push((port.name.clone(), self.made_up(port)?));
            }
        }
        inputs.iter().try_for_each(|(name, tensor)| model.set_input(name, tensor.clone()))?;

        let mut timed_run = || {
            let start = Instant::now();
            model.run().map(|()| start.elapsed())
        };
        let (first, start, mut times) = (timed_run()?, Instant::now(), Vec::new());
        while self
            .runs
            .map_or_else(|| times.len() < MIN_RUNS || start.elapsed() < ENOUGH, |runs| times.len() < runs as usize)
        {
            times.push(timed_run()?);
        }
        times.sort_unstable();
        let [load, first, fastest, median, slowest] =
            [load, first, times[0], times[times.len() / 2], times[times.len() - 1]].map(milliseconds);

        let (mut text, isa, runs) = (String::new(), cameo::instruction_set(), times.len());
        inputs.iter().try_for_each(|(name, tensor)| writeln!(text, "{}: {tensor:?}", name.escape_debug()))?;
        writeln!(text, "load {load:.1} ms, first run {first:.3} ms, on {isa}")?;
        writeln!(text, "{runs} runs: median {median:.4} ms, fastest {fastest:.4} ms, slowest {slowest:.4} ms")?;
        let mut json = json!({
            "inputs": inputs.iter().map(|(name, tensor)| json!({"name": name, "dims": tensor.dims()})).collect::<Vec<_>>(),
            "instruction_set": isa,
            "runs": runs,
            "load_ms": load,
            "first_ms": first,
            "median_ms": median,
            "fastest_ms": fastest,
            "slowest_ms": slowest,
        });
        if self.profile {
            let timelines = (0..runs.min(PROFILED_RUNS)).map(|_| model.run_timed(&RunOptions::default()));
            json["profile"] = profile::describe(&timelines.collect::<cameo::Result<Vec<_>>>()?, &mut text)?;
        }
        if let Some(path) = &self.trace {
            let trace = model.run_timed(&RunOptions::default())?.chrome_trace();
            std::fs::write(path, trace).map_err(|cause| format!("cannot write \"{}\": {cause}", path.display()))?;
        }
        Ok(Report { text, json, failure: None })
    }
}
