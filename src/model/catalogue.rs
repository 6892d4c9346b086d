//! The operators that this build has.

use std::ops::RangeInclusive;

use crate::graph::{PRIVATE, domain_name};
use crate::ops::{Schema, registry};

/// An operator, over the opsets in which it has one definition here.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OperatorSupport {
    /// Its domain; `ai.onnx` for the standard's.
    pub domain: &'static str,
    /// Its name.
    pub op_type: &'static str,
    /// The versions of its domain.
    pub opsets: RangeInclusive<i64>,
    /// The element types of its first input, in words.
    pub types: String,
    /// Always false: every operator is in every build.
    pub bridged: bool,
}

/// Every operator of this build, by domain and name.
pub fn operators() -> Vec<OperatorSupport> {
    let describe = |schema: &Schema| {
        let versions = registry::all().filter(|other| (other.domain, other.name) == (schema.domain, schema.name));
        let next = versions.map(|other| other.since).filter(|&since| since > schema.since).min();
        OperatorSupport {
            domain: domain_name(schema.domain),
            op_type: schema.name,
            opsets: schema.since
                ..=next.map_or(registry::newest_opset(schema.domain).unwrap_or(schema.since), |next| next - 1),
            types: schema.types.to_string(),
            bridged: false,
        }
    };
    let mut operators: Vec<_> = registry::all().filter(|schema| schema.domain != PRIVATE).map(describe).collect();
    operators.sort_by_key(|operator| {
        (operator.domain != domain_name(""), operator.domain, operator.op_type, *operator.opsets.start())
    });
    operators
}
