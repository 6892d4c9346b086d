//! The tables of `cameo bench --profile`.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::{StepTime, Timeline};
use serde_json::{Value, json};

use super::Result;

/// How many of the slowest rows the text output shows.
const SHOWN: usize = 25;

/// The totals for a group of steps.
#[derive(Clone, Default)]
struct Row {
    name: String,
    steps: usize,
    seconds: f64,
    operations: f64,
    bytes: f64,
}

impl Row {
    fn add(&mut self, step: &StepTime) {
        self.steps += 1;
        self.seconds += step.duration.as_secs_f64();
        self.operations += step.operations as f64;
        self.bytes += step.bytes as f64;
    }

    /// Milliseconds, GFLOP/s and GB/s.
    fn figures(&self) -> [f64; 3] {
        let nanoseconds = (self.seconds * 1e9).max(1.0);
        [self.seconds * 1e3, self.operations / nanoseconds, self.bytes / nanoseconds]
    }
}

/// Appends a table to `text`, slowest first, and returns all the rows as JSON.
fn table(title: &str, mut rows: Vec<Row>, text: &mut String) -> Result<Value> {
    rows.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    let total: f64 = rows.iter().map(|row| row.seconds).sum();
    writeln!(text, "\n       ms  share  GFLOP/s     GB/s  steps  {title}")?;
    for row in rows.iter().take(SHOWN) {
        let [ms, flops, bytes] = row.figures();
        let share = 100.0 * row.seconds / total;
        writeln!(text, "{ms:9.3} {share:5.1}% {flops:8.1} {bytes:8.1} {:6}  {}", row.steps, row.name.escape_debug())?;
    }
    let as_json = |row: &Row| {
        let [ms, flops, bytes] = row.figures();
        json!({"name": row.name, "steps": row.steps, "ms": ms, "gflop_per_s": flops, "gb_per_s": bytes})
    };
    Ok(rows.iter().map(as_json).collect())
}

/// Makes one table by step kind and one by node, from each step's median time over `runs`.
pub fn describe(runs: &[Timeline], text: &mut String) -> Result<Value> {
    let (mut kinds, mut nodes) = (BTreeMap::new(), Vec::new());
    for index in 0..runs[0].steps.len() {
        let mut times: Vec<&StepTime> = runs.iter().map(|run| &run.steps[index]).collect();
        let step = *times.select_nth_unstable_by_key(runs.len() / 2, |step| step.duration).1;
        kinds.entry(step.kind).or_insert_with(|| Row { name: step.kind.into(), ..Row::default() }).add(step);
        nodes.push(Row { name: format!("{} {}", step.kind, step.node), ..Row::default() });
        nodes[index].add(step);
    }
    Ok(json!({"kinds": table("kind", kinds.into_values().collect(), text)?, "nodes": table("node", nodes, text)?}))
}
