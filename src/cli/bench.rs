//! `cameo bench`: times a model.

use std::fmt::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::{Kind, Model, ModelData, Port, RunOptions, Tensor};
use serde_json::{Value, json};

use super::compare::Distance;
use super::info::port_lines;
use super::setup::Setup;
use super::synthetic::{Generator, SIZES, Sizes};
use super::{Report, Result, profile};

/// Time a model. Inputs that are not given are generated: noise for floats, and ones for integers. With the option
/// precision, also show how far the outputs are from those of float32
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cameo bench model.onnx --dim batch=8 --dim sequence=128 --threads 2")]
pub struct Bench {
    #[command(flatten)]
    setup: Setup,
    #[command(flatten)]
    sizes: Sizes,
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

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

fn describe_inputs(inputs: &[(String, Tensor)]) -> Vec<String> {
    port_lines(inputs.iter().map(|(name, tensor)| (&**name, format!("{tensor:?}"))))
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
    /// Reads the inputs that were given, and generates the other required ones, of the first size that the model takes.
    /// Also returns the time of that first run.
    fn find_inputs(&self, data: &ModelData, model: &mut Model) -> Result<(Vec<(String, Tensor)>, Duration)> {
        self.sizes.check(data.inputs())?;
        let (given, ports, head_size) =
            (self.setup.read_inputs(data)?.tensors, model.inputs().to_vec(), self.setup.head_size());
        given.iter().try_for_each(|(name, tensor)| model.set_input(name, tensor.clone()))?;
        let is_missing = |port: &&Port| !port.optional && given.iter().all(|(name, _)| *name != port.name);
        let (mut failure, mut tried) = (None, String::new());
        for size in SIZES {
            let generator = Generator { sizes: &self.sizes, size, head_size, ports: &ports, given: &given };
            let generate = |port: &Port| Ok((port.name.clone(), generator.generate(port)?));
            let generated = ports.iter().filter(is_missing).map(generate).collect::<Result<Vec<_>>>()?;
            let described = describe_inputs(&generated).join(", ");
            if failure.is_some() && described == tried {
                break;
            }
            generated.iter().try_for_each(|(name, tensor)| model.set_input(name, tensor.clone()))?;
            match time_run(model) {
                Ok(time) => return Ok(([given.clone(), generated].concat(), time)),
                Err(error) if generated.is_empty() => return Err(error),
                Err(error) => _ = failure.get_or_insert(format!("({described}): {error}")),
            }
            tried = described;
        }
        let advice = "give real inputs as files, or sizes with --dim NAME=SIZE or --shape INPUT=2x3x4";
        Err(format!("the model fails on made-up inputs {}; {advice}", failure.unwrap_or_default()).into())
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

        let (inputs, first) = self.find_inputs(&data, &mut model)?;
        let times = self.time_runs(&mut model)?;
        let [load, first, fastest, median, slowest] =
            [load, first, times[0], times[times.len() / 2], times[times.len() - 1]].map(milliseconds);

        let isa = crate::instruction_set();
        let runs = times.len();
        let mut text = String::new();
        describe_inputs(&inputs).iter().try_for_each(|line| writeln!(text, "{line}"))?;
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
