//! The node that computes a lazily folded constant.

use super::operator::{Instance, Operator};
use super::schema::Schema;
use crate::graph::Constant;

/// A node whose inputs are all constant. A pass can inspect it to avoid computing a weight that is only rearranged.
pub struct FoldedNode {
    pub schema: &'static Schema,
    pub operator: Instance,
    pub inputs: Vec<Option<Constant>>,
}

impl FoldedNode {
    /// The node that must run to load `constant`, if there is one.
    pub fn of(constant: &Constant) -> Option<&FoldedNode> {
        constant.producer()?.downcast_ref()
    }

    pub fn downcast<T: Operator>(&self) -> Option<&T> {
        self.operator.downcast()
    }

    pub fn input(&self, input: usize) -> Option<&Constant> {
        self.inputs.get(input)?.as_ref()
    }
}
