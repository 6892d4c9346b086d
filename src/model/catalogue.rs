//! Lists the operators that this build supports.

use std::ops::RangeInclusive;

use crate::graph::{PRIVATE, domain_name};
use crate::ops::{Schema, registry};

/// A supported operator, for a range of opsets that share one implementation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OperatorSupport {
    /// The operator's domain; `ai.onnx` for the standard domain.
    pub domain: &'static str,
    /// The operator's name.
    pub op_type: &'static str,
    /// The opset versions covered.
    pub opsets: RangeInclusive<i64>,
    /// A description of the element types that the first input may have.
    pub types: String,
}

/// Every supported operator, sorted by domain and name.
pub fn operators() -> Vec<OperatorSupport> {
    let describe = |schema: &Schema| {
        let versions = registry::all().filter(|other| (other.domain, other.name) == (schema.domain, schema.name));
        let next = versions.map(|other| other.since).filter(|&since| since > schema.since).min();
        let last = next.map_or(registry::newest_opset(schema.domain).unwrap_or(schema.since), |next| next - 1);
        OperatorSupport {
            domain: domain_name(schema.domain),
            op_type: schema.name,
            opsets: schema.since..=last,
            types: schema.types.to_string(),
        }
    };
    let mut operators: Vec<_> = registry::all().filter(|schema| schema.domain != PRIVATE).map(describe).collect();
    operators.sort_by_key(|operator| {
        (operator.domain != domain_name(""), operator.domain, operator.op_type, *operator.opsets.start())
    });
    operators
}
