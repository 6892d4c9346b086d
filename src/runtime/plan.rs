//! A graph as a list of steps, with its weights packed and each variable's lifetime known.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::graph::Origin;
use crate::ops::{Operator, Role, Source};
use crate::tensor::{Charge, DType};

/// All that the clones of a model share. Its variables are numbered from its inputs on.
pub struct Plan {
    pub(super) steps: Vec<Step>,
    pub(super) variable_count: usize,
    pub(super) input_count: usize,
    pub(super) outputs: Vec<Source>,
    /// For each output, its variable, unless a later output is the same.
    pub(super) last_uses: Vec<Option<usize>>,
    /// For the weights that it shares with the model's data, and that no buffer of its own counts.
    pub(super) _shared_weights: Option<Charge>,
}

pub(super) struct Step {
    pub origin: Arc<Origin>,
    pub operator: Arc<dyn Operator>,
    pub kind: &'static str,
    pub role: Role,
    pub sources: Vec<Source>,
    /// Its outputs are the variables from this one on, and its inputs come before.
    pub first_variable: usize,
    pub targets: SmallVec<[Target; 1]>,
    /// The variables that no later step reads.
    pub dying: SmallVec<[usize; 4]>,
    /// One of those whose memory the output may take over.
    pub spent: Option<usize>,
}

pub(super) struct Target {
    pub dtype: DType,
    /// The output of the graph that has this variable's memory, itself or through views.
    pub output: Option<usize>,
}
