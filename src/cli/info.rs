//! `cameo info`: describes the backends and a model.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use crate::{Int8Layer, MissedFusion, ModelData, OperatorUse, Port, ProfileTableBuilder};
use serde_json::{Map, Value, json};

use super::{Report, Result, folder};
use crate::model::language::cache_name;

/// Show the usable backends, and a model's inputs, outputs, operators, unsupported parts, missed fusions, and the
/// layers that precision=int8 leaves in float32
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cameo info model.onnx --json")]
pub struct Info {
    /// The ONNX file, or a model's folder
    model: Option<PathBuf>,
}

/// A line for each name and its description. A decoder's caches that are alike share one.
pub fn port_lines<'a>(ports: impl Iterator<Item = (&'a str, String)>) -> Vec<String> {
    const MIN_FOLDED: usize = 3;

    let (mut groups, mut caches) = (Vec::<(Vec<&str>, String)>::new(), BTreeMap::new());
    for (name, description) in ports {
        let tense = ["past", "present"].into_iter().find(|tense| cache_name(name, tense).is_some());
        let index =
            tense.map_or(groups.len(), |tense| *caches.entry((tense, description.clone())).or_insert(groups.len()));
        match groups.get_mut(index) {
            Some((names, _)) => names.push(name),
            None => groups.push((vec![name], description)),
        }
    }
    let lines = |(names, description): (Vec<&str>, String)| match names[..] {
        [first, .., last] if names.len() >= MIN_FOLDED => {
            vec![format!("{} to {}, {} caches: {description}", first.escape_debug(), last.escape_debug(), names.len())]
        }
        _ => names.iter().map(|name| format!("{}: {description}", name.escape_debug())).collect(),
    };
    groups.into_iter().flat_map(lines).collect()
}

fn port_json(port: &Port) -> Value {
    let dims =
        port.dims.as_ref().map(|dims| dims.iter().map(|dim| dim.map_or(-1, |dim| dim as i64)).collect::<Vec<_>>());
    let ty = port.ty.map(|ty| ty.to_string());
    json!({"name": port.name, "type": ty, "optional": port.optional, "dims": dims, "dim_names": port.dim_names})
}

fn operator_json(OperatorUse { domain, op_type, opset, count, supported, .. }: &OperatorUse) -> Value {
    json!({"domain": domain, "op_type": op_type, "opset": opset, "count": count, "supported": supported})
}

fn missed_json(MissedFusion { fusion, reason, node, count, .. }: &MissedFusion) -> Value {
    json!({"fusion": fusion, "reason": reason, "node": node, "count": count})
}

impl Info {
    pub fn execute(self) -> Result<Report> {
        let (mut text, mut backends) = (String::from("backends:\n"), Vec::new());
        for name in crate::backends() {
            let problem = crate::check_backend(name).err().map(|error| error.to_string());
            writeln!(text, "  {name}: {}", problem.as_deref().unwrap_or("usable"))?;
            backends.push(json!({"name": name, "usable": problem.is_none(), "problem": problem}));
        }
        let mut json = self.model.map_or(Ok(json!({})), |path| describe(&path, &mut text))?;
        json["backends"] = backends.into();
        Ok(Report { text, json, failure: None })
    }
}

/// Groups the layers that stay in float32 by their reason.
fn describe_int8(layers: &[Int8Layer], text: &mut String) -> Result<()> {
    const MAX_NAMES: usize = 4;

    if layers.is_empty() {
        return Ok(());
    }
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for layer in layers {
        by_reason.entry(layer.stays_float).or_default().push(&layer.node);
    }
    let rounded = by_reason.remove(&None).map_or(0, |nodes| nodes.len());
    writeln!(text, "precision=int8 rounds {rounded} of {} layers", layers.len())?;
    for (reason, nodes) in by_reason {
        let names = Vec::from_iter(nodes.iter().take(MAX_NAMES).map(|node| format!("{node:?}"))).join(", ");
        let more =
            if nodes.len() > MAX_NAMES { format!(" and {} more", nodes.len() - MAX_NAMES) } else { String::new() };
        writeln!(text, "  in float32, {names}{more}: {}", reason.unwrap_or_default())?;
    }
    Ok(())
}

/// Appends a description of the model to `text`, and returns the same as JSON.
fn describe(path: &Path, text: &mut String) -> Result<Value> {
    let data = ModelData::open(folder::model_in(path)?)?;
    let folder = path.is_dir().then(|| folder::describe(path, &data, text)).transpose()?;
    let table = ProfileTableBuilder::default().build(&data);
    let operators = data.operators();
    // Inferred outputs are more reliable than what the exporter declared.
    let outputs = table.as_ref().map_or(data.outputs(), |table| table.outputs());
    let problem = table.as_ref().err().map(|error| error.message());
    let missed = table.as_ref().map_or(Ok(Vec::new()), |table| table.missed_fusions())?;
    let layers = table.as_ref().map_or(Ok(Vec::new()), |table| table.int8_layers())?;

    for (title, ports) in [("inputs", data.inputs()), ("outputs", outputs)] {
        writeln!(text, "{title}:")?;
        let lines = port_lines(ports.iter().map(|port| (&*port.name, port.to_string())));
        lines.iter().try_for_each(|line| writeln!(text, "  {line}"))?;
    }
    writeln!(text, "operators:")?;
    for OperatorUse { domain, op_type, opset, count, supported, .. } in &operators {
        let note = if *supported { "" } else { "  NOT SUPPORTED" };
        writeln!(text, "  {count:5} {} ({} {opset}){note}", op_type.escape_debug(), domain.escape_debug())?;
    }
    if !missed.is_empty() {
        writeln!(text, "not fused:")?;
        missed.iter().try_for_each(|missed| writeln!(text, "  {missed}"))?;
    }
    describe_int8(&layers, text)?;
    writeln!(text, "metadata:")?;
    data.metadata().iter().try_for_each(|(key, value)| {
        writeln!(text, "  {}: {:.200}", key.escape_debug(), value.escape_debug().to_string())
    })?;
    writeln!(
        text,
        "{}",
        problem.map_or("Cameo can run this model.".into(), |problem| format!("Cameo cannot run this model: {problem}"))
    )?;

    Ok(json!({
        "folder": folder,
        "inputs": data.inputs().iter().map(port_json).collect::<Value>(),
        "outputs": outputs.iter().map(port_json).collect::<Value>(),
        "operators": operators.iter().map(operator_json).collect::<Value>(),
        "not_fused": missed.iter().map(missed_json).collect::<Value>(),
        "int8_layers": layers.iter().map(|layer| json!({"node": layer.node, "stays_float": layer.stays_float})).collect::<Value>(),
        "metadata": data.metadata().iter().map(|(key, value)| (key.clone(), json!(value))).collect::<Map<_, _>>(),
        "runnable": problem.is_none(),
        "problem": problem,
    }))
}
