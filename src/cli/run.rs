//! `cameo run`: runs a model once.

use std::fmt::Write;
use std::path::PathBuf;

use crate::{DType, Tensor, Text, Value};
use serde_json::json;

use super::compare::{Tolerance, floats};
use super::files::{self, Format};
use super::inputs::{Given, Reader};
use super::setup::Setup;
use super::top::TopArguments;
use super::{Report, Result};

/// How many tensor elements or sequence items the text output shows.
const SHOWN: usize = 12;

/// Run a model once, and show, save or check its outputs
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  cameo run resnet.onnx cat.jpg dog.jpg --labels labels.txt\n  cameo run model.onnx pixels=cat.npy --save results\n  cameo run model.onnx input_0.pb --expect output_0.pb"
)]
pub struct Run {
    #[command(flatten)]
    setup: Setup,
    #[command(flatten)]
    top: TopArguments,
    /// Write each output to a file in this folder
    #[arg(long, value_name = "FOLDER")]
    save: Option<PathBuf>,
    /// The format of the saved files
    #[arg(long, value_enum, default_value_t = Format::Npy)]
    format: Format,
    /// Fail unless the outputs match these files, which are specified like the inputs
    #[arg(long, value_name = "[NAME=]FILE", num_args = 1..)]
    expect: Vec<PathBuf>,
    #[command(flatten)]
    tolerance: Tolerance,
}

/// The elements in row-major order. JSON has no NaN or infinity, so those are strings.
fn elements(tensor: &Tensor) -> Result<Vec<serde_json::Value>> {
    let narrow = !matches!(tensor.dtype(), DType::F64 | DType::Complex128);
    let float = |value: f64| match value {
        _ if !value.is_finite() => json!(value.to_string()),
        // Print as f32, to avoid the extra digits that widening to f64 adds.
        _ if narrow => json!((value as f32).to_string().parse().unwrap_or(value)),
        _ => json!(value),
    };
    Ok(match (tensor.dtype(), floats(tensor)?) {
        (_, Some(values)) => values.into_iter().map(float).collect(),
        (DType::String, _) => tensor.as_slice::<Text>()?.iter().map(|text| json!(text.to_string_lossy())).collect(),
        (DType::Bool, _) => tensor.as_bytes()?.iter().map(|&byte| json!(byte != 0)).collect(),
        (DType::U64, _) => tensor.as_slice::<u64>()?.iter().map(|value| json!(value)).collect(),
        _ => tensor.cast(DType::I64)?.as_slice::<i64>()?.iter().map(|value| json!(value)).collect(),
    })
}

fn abridged(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = (items.len() > SHOWN).then(|| "...".into());
    items.take(SHOWN).chain(more).collect::<Vec<_>>().join(", ")
}

/// Formats a value as a line of text and as JSON.
fn describe(value: &Value) -> Result<(String, serde_json::Value)> {
    Ok(match value {
        Value::Tensor(tensor) => {
            let values = elements(tensor)?;
            let text = format!("{tensor:?} {}", abridged(values.iter().map(ToString::to_string)));
            (text, json!({"type": tensor.dtype().name(), "dims": tensor.dims(), "values": values}))
        }
        Value::Sequence(sequence) => {
            let (texts, items): (Vec<_>, Vec<_>) =
                sequence.items().iter().map(describe).collect::<Result<Vec<_>>>()?.into_iter().unzip();
            (format!("[{}]", abridged(texts.into_iter())), json!({"type": "sequence", "items": items}))
        }
        Value::Map(map) => {
            let (keys, values) = (elements(map.keys())?, elements(map.values())?);
            let text =
                format!("{{{}}}", abridged(keys.iter().zip(&values).map(|(key, value)| format!("{key}: {value}"))));
            (text, json!({"type": "map", "keys": keys, "values": values}))
        }
        _ => ("none".into(), json!({"type": "none"})),
    })
}

impl Run {
    pub fn execute(self) -> Result<Report> {
        let data = self.setup.open()?;
        let (Given { tensors: inputs, pictures }, top) = (self.setup.read_inputs(&data)?, self.top.read()?);
        let mut model = self.setup.build(&data)?;
        let expected = Reader::read(&self.expect, model.outputs(), "output", &Default::default())?.tensors;
        inputs.into_iter().try_for_each(|(name, tensor)| model.set_input(&name, tensor))?;
        model.run()?;

        let mut text = String::new();
        let mut outputs = Vec::new();
        let files = Vec::from_iter(pictures.iter().filter_map(|picture| picture["file"].as_str()));
        if let Some(top) = &top {
            top.check(&Vec::from_iter(model.outputs().iter().flat_map(|port| model.output(&port.name))))?;
        }
        for port in model.outputs() {
            let value = model.output_value(&port.name)?;
            let (mut line, mut output) = describe(&value)?;
            if let (Some(top), Value::Tensor(tensor)) = (&top, &value)
                && let Some((lines, best)) = top.describe(tensor, &files)?
            {
                (line, output["top"]) = (format!("{tensor:?}{lines}"), best);
            }
            writeln!(text, "{}: {line}", port.name.escape_debug())?;
            output["name"] = json!(port.name);
            outputs.push(output);
        }
        let mut comparisons = Vec::new();
        let mut failure = None;
        for (name, tensor) in &expected {
            let difference = self.tolerance.difference(&model.output(name)?, tensor)?;
            writeln!(text, "{}: {}", name.escape_debug(), difference.as_deref().unwrap_or("as expected"))?;
            comparisons.push(json!({"name": name, "matches": difference.is_none(), "difference": difference}));
            failure = failure
                .or(difference.map(|difference| format!("the output {name:?} is not as expected: {difference}")));
        }
        let mut saved = Vec::new();
        if let Some(folder) = &self.save {
            let tensors = model
                .outputs()
                .iter()
                .map(|port| Ok((port.name.clone(), model.output(&port.name)?)))
                .collect::<Result<Vec<_>>>()?;
            saved
                .extend(files::write_all(folder, &tensors, self.format)?.iter().map(|path| path.display().to_string()));
            saved.iter().try_for_each(|path| writeln!(text, "saved {path}"))?;
        }
        Ok(Report {
            text,
            json: json!({"outputs": outputs, "pictures": pictures, "expected": comparisons, "saved": saved}),
            failure,
        })
    }
}
