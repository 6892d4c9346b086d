//! What all passes of one build share.

use std::cell::RefCell;

use super::report::Report;
use crate::graph::Constant;
use crate::infer::FoldingBudget;
use crate::ops::Resources;

/// What the option `precision` lets GEMMs round their operands to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Precision {
    #[default]
    F32,
    Bf16,
    Int8,
}

pub struct PassContext<'a> {
    pub resources: Resources<'a>,
    pub precision: Precision,
    pub report: RefCell<Report>,
    budget: RefCell<FoldingBudget>,
}

impl<'a> PassContext<'a> {
    pub fn new(resources: Resources<'a>, precision: Precision, budget: FoldingBudget) -> Self {
        PassContext { resources, precision, report: RefCell::default(), budget: budget.into() }
    }

    /// Whether GEMMs may round their operands to bf16, and gain by it.
    pub fn bf16(&self) -> bool {
        self.precision == Precision::Bf16 && self.resources.isa.has_bf16()
    }

    /// Attention has no int8 kernel, so it takes the nearest thing.
    pub fn may_use_bf16_in_attention(&self) -> bool {
        self.precision != Precision::F32 && self.resources.isa.has_bf16()
    }

    /// Whether a pass may load a constant to look at its values. The cost is taken from the folding budget.
    pub fn may_read(&self, constant: &Constant) -> bool {
        self.budget.borrow_mut().take_reading(constant)
    }
}
