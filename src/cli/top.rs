//! `--top` and `--labels`: the best classes of a classifier's output.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Result;
use super::compare::floats;
use super::lines::Lines;
use crate::Tensor;

const DEFAULT_COUNT: usize = 5;

#[derive(clap::Args)]
pub struct TopArguments {
    /// Show the N largest values in each row of a float output, with their indices
    #[arg(long, value_name = "N")]
    top: Option<std::num::NonZeroUsize>,
    /// The names of the classes: one on each line, or a .json list, or a config.json with id2label; implies --top 5
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
}

pub struct Top {
    count: usize,
    labels: Option<Vec<String>>,
}

impl TopArguments {
    pub fn read(&self) -> Result<Option<Top>> {
        let labels = self.labels.as_deref().map(read_labels).transpose()?;
        let count = self.top.map(usize::from).or(labels.is_some().then_some(DEFAULT_COUNT));
        Ok(count.map(|count| Top { count, labels }))
    }
}

fn read_labels(path: &Path) -> Result<Vec<String>> {
    let mut lines = Lines::open(Some(path))?;
    let mut labels = std::iter::from_fn(|| lines.next().transpose()).collect::<Result<Vec<_>>>()?;
    if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
        labels.truncate(labels.iter().rposition(|label| !label.trim().is_empty()).map_or(0, |last| last + 1));
        return Ok(labels);
    }
    let refusal = |cause: &dyn std::fmt::Display| format!("\"{}\": {cause}", path.display());
    let file: Value = serde_json::from_str(&labels.join("\n")).map_err(|cause| refusal(&cause))?;
    let names: Option<Vec<&Value>> = match file.get("id2label").unwrap_or(&file) {
        Value::Array(list) => Some(list.iter().collect()),
        Value::Object(by_id) => (0..by_id.len()).map(|id| by_id.get(&id.to_string())).collect(),
        _ => None,
    };
    let names = names.and_then(|names| names.into_iter().map(|name| name.as_str().map(String::from)).collect());
    Ok(names.ok_or_else(|| refusal(&"it must be a list of names, or have a name for each id from 0 on"))?)
}

/// The length of the last axis. Those of 1 after it do not count, which a convolutional classifier leaves.
fn classes(tensor: &Tensor) -> usize {
    let dims = tensor.dims();
    dims.iter().skip(1).rfind(|&&dim| dim != 1).or(dims.last()).copied().unwrap_or(1)
}

impl Top {
    /// Fails if the labels are for none of these outputs.
    pub fn check(&self, outputs: &[Tensor]) -> Result<()> {
        let counts = Vec::from_iter(outputs.iter().map(classes));
        match &self.labels {
            Some(labels) if !counts.contains(&labels.len()) => {
                Err(format!("there are {} labels, but the outputs have {counts:?} classes", labels.len()).into())
            }
            _ => Ok(()),
        }
    }

    /// The best classes of each row, as lines of text and as JSON. `None` if the tensor is not of floats.
    pub fn describe(&self, tensor: &Tensor, row_names: &[&str]) -> Result<Option<(String, Value)>> {
        let Some(values) = floats(tensor)?.filter(|values| !values.is_empty()) else { return Ok(None) };
        let labels = self.labels.as_ref().filter(|labels| labels.len() == classes(tensor));
        let (rows, mut text, mut all) = (values.chunks(classes(tensor)), String::new(), Vec::new());
        let count = rows.len();
        for (number, row) in rows.enumerate() {
            match row_names.get(number).filter(|_| row_names.len() == count) {
                _ if count == 1 => {}
                Some(name) => write!(text, "\n  {name}:")?,
                None => write!(text, "\n  row {number}:")?,
            }
            let mut order = Vec::from_iter(0..row.len());
            order.sort_by(|&a, &b| row[b].partial_cmp(&row[a]).unwrap_or(row[a].is_nan().cmp(&row[b].is_nan())));
            let mut best = Vec::new();
            for index in order.into_iter().take(self.count) {
                let label = labels.map(|labels| &labels[index]);
                write!(text, "\n  {index:6}  {:8.4}", row[index])?;
                label.iter().try_for_each(|label| write!(text, "  {}", label.replace(char::is_control, " ")))?;
                best.push(json!({"index": index, "value": row[index], "label": label}));
            }
            all.push(best);
        }
        Ok(Some((text, all.into())))
    }
}
