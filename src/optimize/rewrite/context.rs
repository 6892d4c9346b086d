//! What all passes of one build share.

use std::cell::RefCell;

use super::report::Report;
use crate::graph::Constant;
use crate::infer::FoldingBudget;
use crate::ops::Resources;

pub struct PassContext<'a> {
    pub resources: Resources<'a>,
    /// Whether GEMMs may round their operands to bf16.
    pub bf16: bool,
    pub report: RefCell<Report>,
    budget: RefCell<FoldingBudget>,
}

impl<'a> PassContext<'a> {
    pub fn new(resources: Resources<'a>, bf16: bool, budget: FoldingBudget) -> Self {
        PassContext { resources, bf16, report: RefCell::default(), budget: budget.into() }
    }

    /// Whether a pass may load a constant to look at its values. The cost is taken from the folding budget.
    pub fn may_read(&self, constant: &Constant) -> bool {
        self.budget.borrow_mut().take_reading(constant)
    }
}
