//! The registry, which finds an operator's schema by domain, name and opset.

use std::collections::HashMap;

use once_cell::race::OnceBox;

use super::domains::DOMAINS;
use super::{Control, Implementation, MANY, OpType, PrivateOp, Role, Schema};
use crate::graph::{CALL, PRIVATE, is_same_domain};

const fn control(name: &'static str, kind: Control) -> Schema {
    Schema::new(name, 1, Implementation::Control(kind))
        .role(Role::Contains)
        .same_type_inputs(0)
        .inputs(0, MANY)
        .outputs(MANY)
}

const CONTROL: &[Schema] = &[
    control(CALL, Control::Call).domain(PRIVATE),
    control("If", Control::If).inputs(1, 1),
    control("Loop", Control::Loop),
    control("Scan", Control::Scan),
    control("SequenceMap", Control::SequenceMap).inputs(1, MANY),
];

static FAMILIES: &[&[&[Schema]]] = &[
    &[CONTROL],
    super::attention::SCHEMAS,
    super::experts::SCHEMAS,
    super::ml::SCHEMAS,
    super::containers::SCHEMAS,
    super::elementwise::SCHEMAS,
    super::layout::SCHEMAS,
    super::legacy::SCHEMAS,
    super::matmul::SCHEMAS,
    super::normalize::SCHEMAS,
    super::quantized::SCHEMAS,
    super::random::SCHEMAS,
    super::recurrent::SCHEMAS,
    super::reduce::SCHEMAS,
    super::signal::SCHEMAS,
    super::strings::SCHEMAS,
    super::training::SCHEMAS,
    super::vision::SCHEMAS,
    super::conv::SCHEMAS,
];

fn by_name() -> &'static HashMap<&'static str, Vec<&'static Schema>> {
    // `OnceBox` has no lock that a fork could leave held.
    static BY_NAME: OnceBox<HashMap<&str, Vec<&Schema>>> = OnceBox::new();
    BY_NAME.get_or_init(|| {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        all().for_each(|schema| by_name.entry(schema.name).or_default().push(schema));
        Box::new(by_name)
    })
}

pub fn all() -> impl Iterator<Item = &'static Schema> {
    FAMILIES.iter().copied().flatten().copied().flatten()
}

pub fn newest_opset(domain: &str) -> Option<i64> {
    DOMAINS.iter().find(|&&(name, _)| is_same_domain(name.as_bytes(), domain.as_bytes())).map(|&(_, opset)| opset)
}

pub fn find(domain: &str, op_type: &str, opset: i64) -> Option<&'static Schema> {
    let versions = by_name().get(op_type).filter(|_| newest_opset(domain).is_some_and(|newest| opset <= newest))?;
    versions
        .iter()
        .filter(|schema| is_same_domain(schema.domain.as_bytes(), domain.as_bytes()) && schema.since <= opset)
        .max_by_key(|schema| schema.since)
        .copied()
}

/// The newest schema of an operator, from the first of [`DOMAINS`] that has its name. Also returns that domain's newest
/// opset.
pub fn newest(op_type: OpType) -> (&'static Schema, i64) {
    let found = DOMAINS.iter().find_map(|&(domain, opset)| Some((find(domain, op_type.name(), opset)?, opset)));
    found.expect("a test checks that each OpType is registered")
}

pub fn private(op: PrivateOp) -> &'static Schema {
    find(PRIVATE, op.name(), 1).expect("a test checks that each PrivateOp is registered")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ops::Implementation::{Decomposed, Native, Supplied};

    #[test]
    fn no_schema_hides_another() {
        for schema in all() {
            let found = find(schema.domain, schema.name, schema.since);
            assert!(found.is_some_and(|found| std::ptr::eq(found, schema)), "{}", schema.name);
            let is_public_too = all().any(|other| other.name == schema.name && other.domain != PRIVATE);
            assert!(schema.domain != PRIVATE || !is_public_too, "{}", schema.name);
        }
    }

    #[test]
    fn each_op_type_is_registered() {
        for &op_type in OpType::ALL {
            assert!(matches!(newest(op_type).0.implementation, Native(_) | Decomposed(_)), "{op_type:?}");
        }
        for &op in PrivateOp::ALL {
            assert!(matches!(private(op).implementation, Supplied), "{op:?}");
        }
    }
}
