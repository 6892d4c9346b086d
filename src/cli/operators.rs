//! `cameo operators`: lists the supported operators.

use std::fmt::Write;

use crate::OperatorSupport;
use serde_json::json;

use super::{Report, Result};

/// List the operators of this build, as a Markdown table for each domain
#[derive(clap::Args)]
#[command(after_help = "Example:\n  cameo operators | grep Conv")]
pub struct Operators;

impl Operators {
    pub fn execute(self) -> Result<Report> {
        let (mut text, mut rows) = (String::new(), Vec::new());
        for domain in crate::operators().chunk_by(|a, b| a.domain == b.domain) {
            writeln!(text, "\n## {}\n\n| Operator | Opsets | Element types |\n|---|---|---|", domain[0].domain)?;
            for OperatorSupport { domain, op_type, opsets, types, .. } in domain {
                let (first, last) = (opsets.start(), opsets.end());
                let range = if first == last { first.to_string() } else { format!("{first}–{last}") };
                writeln!(text, "| {op_type} | {range} | {types} |")?;
                rows.push(json!({
                    "domain": domain,
                    "op_type": op_type,
                    "opsets": [first, last],
                    "types": types,
                }));
            }
        }
        Ok(Report { text, json: rows.into(), failure: None })
    }
}
