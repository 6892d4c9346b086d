//! Loading and packing a model's constants, each once.

use std::collections::HashMap;
use std::sync::Arc;

use crate::error::Result;
use crate::graph::{Attributes, Constant};
use crate::infer::TypedNode;
use crate::ops::{Operator, PackedWeights, Resources, Source};
use crate::tensor::Tensor;

/// Everything that decides how a constant is packed.
#[derive(PartialEq)]
struct Use {
    op_type: &'static str,
    input: usize,
    attributes: Attributes,
}

struct Forms {
    /// Held so that its identity stays its own.
    _constant: Constant,
    plain: Option<Tensor>,
    packed: Vec<(Use, Arc<PackedWeights>)>,
}

pub struct Weights<'a> {
    resources: Resources<'a>,
    forms: HashMap<usize, Forms>,
}

impl<'a> Weights<'a> {
    pub fn new(resources: Resources<'a>) -> Self {
        Weights { resources, forms: HashMap::new() }
    }

    fn forms(&mut self, constant: &Constant) -> &mut Forms {
        self.forms.entry(constant.identity()).or_insert_with(|| Forms {
            _constant: constant.clone(),
            plain: None,
            packed: Vec::new(),
        })
    }

    fn load(&mut self, constant: &Constant) -> Result<Tensor> {
        let budget = self.resources.budget;
        self.forms(constant).plain.clone().map_or_else(|| constant.load(budget), Ok)
    }

    pub fn plain(&mut self, constant: &Constant) -> Result<Source> {
        let tensor = self.load(constant)?;
        Ok(Source::Constant(self.forms(constant).plain.insert(tensor).clone().into()))
    }

    /// The constant in the form that this node runs fastest with.
    pub fn for_node(
        &mut self,
        constant: &Constant,
        node: &TypedNode,
        operator: &dyn Operator,
        input: usize,
    ) -> Result<Source> {
        let wanted = Use { op_type: node.schema.name, input, attributes: node.attributes.clone() };
        if let Some((_, packed)) = self.forms(constant).packed.iter().find(|(made_for, _)| *made_for == wanted) {
            return Ok(Source::Packed(packed.clone()));
        }
        let tensor = self.load(constant)?;
        let Some(buffer) = operator.pack(input, tensor.dense(), self.resources)? else {
            return Ok(Source::Constant(self.forms(constant).plain.insert(tensor).clone().into()));
        };
        let packed = Arc::new(PackedWeights { dtype: tensor.dtype(), dims: tensor.dims().into(), buffer });
        self.forms(constant).packed.push((wanted, packed.clone()));
        Ok(Source::Packed(packed))
    }
}
