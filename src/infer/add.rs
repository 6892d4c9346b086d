//! Adding one node to a typed graph.

use std::sync::Arc;

use super::pending::PendingNode;
use super::{Action, TypedGraph, build, fold};
use crate::error::{Result, ensure, error};
use crate::graph::{Attribute, Attributes, Origin, VariableId};
use crate::limits::SMALL_TENSOR_BYTES;
use crate::ops::{
    AttributeReader, Cast, Contents, Decomposition, Fact, Facts, Implementation, InferError, Instance, OpType,
    Operator, Role, Wire,
};
use crate::tensor::{DType, Tensor, Type, Types, check_headroom_after};

impl TypedGraph {
    /// Adds a node, or its decomposition or folded value, and returns its outputs.
    pub(super) fn add(&mut self, mut pending: PendingNode) -> Result<Vec<VariableId>> {
        self.check_headroom_to_grow()?;
        self.move_attributes_to_inputs(&mut pending)?;
        pending.schema.check(&Facts::new(&self.facts_of(&pending.inputs), pending.outputs))?;
        let attributes = pending.attributes.clone();
        let reader = AttributeReader::new(pending.schema.name, pending.opset, &attributes, pending.outputs);
        match pending.schema.implementation {
            Implementation::Native(parse) => {
                let operator = Instance::parsed(parse(&reader)?, pending.opset, attributes.clone());
                reader.check_all_read()?;
                self.add_operator(pending, operator)
            }
            Implementation::Decomposed(decompose) => self.add_decomposition(&pending, &reader, decompose),
            Implementation::Control(_) => unreachable!("subgraphs are lowered with the graph around them"),
            Implementation::Supplied => unreachable!("neither a model nor an OpType can name {}", pending.schema.name),
        }
    }

    /// Adds the nodes that `decompose` builds in place of `pending`.
    fn add_decomposition(
        &mut self,
        pending: &PendingNode,
        reader: &AttributeReader,
        decompose: for<'a> fn(&Decomposition<'a>) -> Result<Vec<Wire<'a>>>,
    ) -> Result<Vec<VariableId>> {
        let input_dtype = pending.inputs.first().copied().flatten().map(|first| self.fact(first).dtype());
        let inputs = self.widen_inputs(pending)?;
        let outputs = build(self, &pending.origin, |body| {
            let outputs = decompose(&Decomposition { body, inputs: body.wires(&inputs), reader })?;
            Ok(outputs.iter().map(|output| output.id).collect::<Vec<_>>())
        })?;
        reader.check_all_read()?;
        ensure!(
            outputs.len() >= pending.outputs,
            InvalidModel,
            "it has {} outputs, and gives {}",
            pending.outputs,
            outputs.len()
        );
        // If the first input was widened to f32, the f32 outputs go back to its type.
        let model_dtype = |&id: &VariableId| match (self.fact(id).dtype(), input_dtype) {
            (DType::F32, Some(narrow)) if pending.schema.compute_type(narrow) != narrow => narrow,
            (dtype, _) => dtype,
        };
        let dtypes = outputs[..pending.outputs].iter().map(model_dtype).collect();
        self.narrow_outputs(&pending.origin, outputs, dtypes)
    }

    /// Adds a node whose operator was constructed directly.
    pub(super) fn add_supplied(&mut self, pending: PendingNode, operator: Instance) -> Result<Vec<VariableId>> {
        self.check_headroom_to_grow()?;
        pending.schema.check(&Facts::new(&self.facts_of(&pending.inputs), pending.outputs))?;
        self.add_operator(pending, operator)
    }

    /// Adds a node that has been checked against its schema: infers its outputs, and folds it if possible.
    pub(super) fn add_operator(&mut self, mut pending: PendingNode, operator: Instance) -> Result<Vec<VariableId>> {
        let model_types = self.output_types(&pending, &*operator)?;
        pending.inputs = self.widen_inputs(&pending)?;
        let facts = self.infer(&pending, &*operator)?;
        let origin = pending.origin.clone();
        let outputs = match fold::fold(self, &pending, &operator, &facts) {
            Some(constants) => constants.into_iter().map(|constant| self.add_constant(constant)).collect(),
            None => {
                let outputs: Vec<_> = facts.into_iter().map(|fact| self.add_variable(fact)).collect();
                self.push(pending.into_node(Action::Operator(operator), outputs.clone()));
                outputs
            }
        };
        self.narrow_outputs(&origin, outputs, model_types.iter().map(|ty| ty.dtype).collect())
    }

    fn output_types(&self, pending: &PendingNode, operator: &dyn Operator) -> Result<Vec<Type>> {
        let inputs = self.facts_of(&pending.inputs);
        (0..pending.outputs).map(|output| operator.output_type(output, &Facts::new(&inputs, pending.outputs))).collect()
    }

    fn infer(&self, pending: &PendingNode, operator: &dyn Operator) -> Result<Vec<Fact>> {
        let inputs = self.facts_of(&pending.inputs);
        let inputs = Facts::new(&inputs, pending.outputs);
        let shapes = match operator.infer(&inputs) {
            Ok(shapes) => shapes,
            Err(InferError::Unknown) => smallvec::smallvec![None],
            Err(InferError::Error(error)) => return Err(error),
        };
        let fact = |(output, ty): (usize, Type)| Fact::new(ty, shapes[output.min(shapes.len() - 1)].clone()).settled();
        let mut facts =
            self.output_types(pending, operator)?.into_iter().enumerate().map(fact).collect::<Result<Vec<_>>>()?;
        if operator.gives_empty_container(&inputs) {
            facts.iter_mut().for_each(|fact| fact.contents = Contents::Empty);
        }
        if let [fact] = &mut facts[..]
            && Types::of(&[DType::I64, DType::I32, DType::Bool]).has(fact.dtype())
            && pending.schema.role != Role::Contains
            && let Some(dims) = fact.fixed_dims().filter(|dims| dims.len() <= 1)
            && DType::I64.bytes_for(dims.iter().product()) <= SMALL_TENSOR_BYTES
            && let Ok(contents) = operator.contents(&inputs)
            && contents.len() == dims.iter().product::<usize>()
        {
            fact.contents = Contents::Dims(contents.into_vec());
        }
        // `Fact::memory` does not count shared dims, so release this reference to them first.
        drop(shapes);
        check_headroom_after(facts.iter().map(Fact::memory).sum())?;
        Ok(facts)
    }

    fn move_attributes_to_inputs(&mut self, pending: &mut PendingNode) -> Result<()> {
        for &(name, input) in pending.schema.attributes_as_inputs {
            let Some(attribute) = pending.attributes.remove(name) else { continue };
            let data =
                pending.inputs.first().copied().flatten().ok_or_else(|| error!(InvalidModel, "input 0 is missing"))?;
            let tensor = match &attribute {
                Attribute::Int(value) => Tensor::list(&[*value]),
                Attribute::Ints(values) => Tensor::list(values),
                Attribute::Float(value) => Tensor::scalar(*value)?.cast(self.fact(data).dtype()),
                Attribute::Floats(values) => Tensor::list(values),
                other => Err(error!(InvalidModel, "the attribute {name:?} cannot be {}", other.kind())),
            }?;
            pending.inputs.resize(pending.inputs.len().max(input + 1), None);
            ensure!(
                pending.inputs[input].is_none(),
                InvalidModel,
                "it has {name:?} both as an attribute and as an input"
            );
            pending.inputs[input] = Some(self.add_constant(tensor.into()));
        }
        Ok(())
    }

    /// Casts the inputs to the types that the operator computes in.
    fn widen_inputs(&mut self, pending: &PendingNode) -> Result<Vec<Option<VariableId>>> {
        let moves_wide_values = self.moves_wide_values(pending);
        let mut widen = |id: VariableId| {
            let dtype = self.fact(id).dtype();
            let carrier = if moves_wide_values && Types::HALVES.has(dtype) {
                DType::F32
            } else {
                pending.schema.compute_type(dtype)
            };
            match self.before_narrowing(id) {
                _ if carrier == dtype => Ok(id),
                Some(wide) => Ok(wide),
                None => self.convert(&pending.origin, OpType::Cast, id, carrier),
            }
        };
        pending.inputs.iter().map(|input| input.map(&mut widen).transpose()).collect()
    }

    /// The wider value that an operator computed for `id`. A chain of operators stays in that type, unless the model
    /// itself casts in between.
    pub fn before_narrowing(&self, id: VariableId) -> Option<VariableId> {
        self.producer(id).filter(|node| node.downcast::<Cast>().is_some_and(|cast| cast.is_implicit))?.input(0)
    }

    /// Whether the node only moves 16-bit floats that were all computed in `f32`, or are constants, and so can stay in that.
    fn moves_wide_values(&self, pending: &PendingNode) -> bool {
        let is_native = !matches!(pending.schema.implementation, Implementation::Decomposed(_));
        let halves = pending.inputs.iter().flatten().filter(|&&id| Types::HALVES.has(self.fact(id).dtype()));
        let mut computed = halves.filter(|&&id| self.fact(id).constant().is_none()).peekable();
        is_native
            && matches!(pending.schema.role, Role::Moves | Role::Views)
            && computed.peek().is_some()
            && computed.all(|&id| self.before_narrowing(id).is_some())
    }

    /// Casts the outputs back to `dtypes`, the types that they have in the model.
    fn narrow_outputs(
        &mut self,
        origin: &Arc<Origin>,
        outputs: Vec<VariableId>,
        dtypes: Vec<DType>,
    ) -> Result<Vec<VariableId>> {
        let narrow = |(id, dtype): (VariableId, DType)| {
            if self.fact(id).dtype() == dtype { Ok(id) } else { self.convert(origin, OpType::ImplicitCast, id, dtype) }
        };
        outputs.into_iter().zip(dtypes).map(narrow).collect()
    }

    fn convert(&mut self, origin: &Arc<Origin>, op_type: OpType, id: VariableId, to: DType) -> Result<VariableId> {
        Ok(self.add(PendingNode::newest(origin, op_type, vec![Some(id)], Attributes::default().with("to", to), 1))?[0])
    }
}
