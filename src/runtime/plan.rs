//! The execution plan: a graph as a list of steps, with packed weights and known variable lifetimes.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::graph::Origin;
use crate::ops::{Operator, PackedWeights, Role, Source};
use crate::tensor::{Charge, DType};

/// The immutable part of a model, shared by its clones. Variables are numbered with the inputs first.
pub struct Plan {
    pub(super) steps: Vec<Step>,
    pub(super) variable_count: usize,
    pub(super) input_count: usize,
    pub(super) outputs: Vec<Source>,
    /// For each output, the variable that it can be moved out of; `None` for a constant, or if a later output is the
    /// same variable.
    pub(super) last_uses: Vec<Option<usize>>,
    /// Charges the budget for weights that are shared with the model data, which no buffer of the plan accounts for.
    pub(super) _shared_weights: Option<Charge>,
}

pub(super) struct Step {
    pub origin: Arc<Origin>,
    pub operator: Arc<dyn Operator>,
    pub kind: &'static str,
    pub role: Role,
    pub sources: Vec<Source>,
    /// The step's outputs are consecutive variables starting here. Its inputs all have lower numbers.
    pub first_variable: usize,
    pub targets: SmallVec<[Target; 1]>,
    /// The variables that no later step reads, which are freed after this step.
    pub dead_after: SmallVec<[usize; 4]>,
    /// A dead input whose memory the output may overwrite.
    pub in_place_input: Option<usize>,
    /// A graph input that the step may update in place, to give a graph output.
    pub updated_input: Option<usize>,
    /// For a step that has large packed weights, those of the next such step.
    pub next_weights: Option<Arc<PackedWeights>>,
}

/// One output of a step.
pub(super) struct Target {
    pub dtype: DType,
    /// The graph output that uses this variable's memory, directly or through views.
    pub output: Option<usize>,
}
