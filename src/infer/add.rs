//! Adding one node to a typed graph.

use std::sync::Arc;

use super::request::Request;
use super::{Action, TypedGraph, TypedNode, build, fold};
use crate::error::{Result, ensure, error};
use crate::graph::{Attribute, Attributes, Origin, VariableId};
use crate::limits::SMALL_TENSOR_BYTES;
use crate::ops::{
    AttributeReader, Cast, Contents, Decomposition, Fact, Facts, Implementation, Instance, OpType, Operator, Role,
    Unsettled,
};
use crate::tensor::{DType, Tensor, Type, Types, expect_room_after};

impl TypedGraph {
    /// Adds a node, or whatever stands for it, and gives its outputs.
    pub(super) fn add(&mut self, mut request: Request) -> Result<Vec<VariableId>> {
        self.expect_room_to_grow()?;
        self.move_attributes_to_inputs(&mut request)?;
        let (schema, origin, attributes) = (request.schema, request.origin.clone(), request.attributes.clone());
        schema.check(&Facts::new(&self.facts_of(&request.inputs), request.outputs))?;
        let reader = AttributeReader::new(schema.name, request.opset, &attributes, request.outputs);
        let (outputs, dtypes) = match schema.implementation {
            Implementation::Native(read) => {
                let operator = Instance::parsed(read(&reader)?, request.opset, attributes.clone());
                reader.expect_all_read()?;
                return self.add_operator(request, operator);
            }
            Implementation::Decomposed(decompose) => {
                let narrow = request.inputs.first().copied().flatten().map(|first| self.fact(first).dtype());
                let inputs = self.widened_inputs(&request)?;
                let outputs = build(self, &origin, |body| {
                    decompose(&Decomposition {
                        body,
                        inputs: inputs.iter().map(|input| input.map(|id| body.wire(id))).collect(),
                        reader: &reader,
                    })
                    .map(|outputs| outputs.iter().map(|output| output.id).collect::<Vec<_>>())
                })?;
                reader.expect_all_read()?;
                ensure!(
                    outputs.len() >= request.outputs,
                    InvalidModel,
                    "it has {} outputs, and gives {}",
                    request.outputs,
                    outputs.len()
                );
                let restored = |&id: &VariableId| match (self.fact(id).dtype(), narrow) {
                    (DType::F32, Some(narrow)) if schema.carrier(narrow) != narrow => narrow,
                    (dtype, _) => dtype,
                };
                let dtypes: Vec<_> = outputs[..request.outputs].iter().map(restored).collect();
                (outputs, dtypes)
            }
            Implementation::Control(_) => unreachable!("subgraphs are lowered with the graph around them"),
            Implementation::Supplied => {
                unreachable!("neither a model nor an OpType can name {}", schema.name)
            }
        };
        self.narrowed(&origin, outputs, dtypes)
    }

    /// Adds a node whose operator was built as a value.
    pub(super) fn add_supplied(&mut self, request: Request, operator: Instance) -> Result<Vec<VariableId>> {
        self.expect_room_to_grow()?;
        request.schema.check(&Facts::new(&self.facts_of(&request.inputs), request.outputs))?;
        self.add_operator(request, operator)
    }

    /// Adds a node that has its operator, and has been checked against its schema.
    pub(super) fn add_operator(&mut self, mut request: Request, operator: Instance) -> Result<Vec<VariableId>> {
        let stated = self.output_types(&request, &*operator)?;
        request.inputs = self.widened_inputs(&request)?;
        let facts = self.infer(&request, &*operator)?;
        let origin = request.origin.clone();
        let outputs = match fold::fold(self, &request, &operator, &facts) {
            Some(constants) => constants.into_iter().map(|constant| self.add_constant(constant)).collect(),
            None => {
                let outputs: Vec<_> = facts.into_iter().map(|fact| self.add_variable(fact)).collect();
                self.push(request.into_node(Action::Operator(operator), outputs.clone()));
                outputs
            }
        };
        self.narrowed(&origin, outputs, stated.iter().map(|ty| ty.dtype).collect())
    }

    fn output_types(&self, request: &Request, operator: &dyn Operator) -> Result<Vec<Type>> {
        let inputs = self.facts_of(&request.inputs);
        (0..request.outputs).map(|output| operator.output_type(output, &Facts::new(&inputs, request.outputs))).collect()
    }

    fn infer(&self, request: &Request, operator: &dyn Operator) -> Result<Vec<Fact>> {
        let inputs = self.facts_of(&request.inputs);
        let inputs = Facts::new(&inputs, request.outputs);
        let shapes = match operator.infer(&inputs) {
            Ok(shapes) => shapes,
            Err(Unsettled::Unknown) => smallvec::smallvec![None],
            Err(Unsettled::Error(error)) => return Err(error),
        };
        let fact = |(output, ty): (usize, Type)| Fact::new(ty, shapes[output.min(shapes.len() - 1)].clone()).settled();
        let mut facts =
            self.output_types(request, operator)?.into_iter().enumerate().map(fact).collect::<Result<Vec<_>>>()?;
        if operator.gives_empty_container(&inputs) {
            facts.iter_mut().for_each(|fact| fact.contents = Contents::Vacant);
        }
        if let [fact] = &mut facts[..]
            && Types::of(&[DType::I64, DType::I32, DType::Bool]).has(fact.dtype())
            && request.schema.role != Role::Contains
            && let Some(dims) = fact.fixed_dims().filter(|dims| dims.len() <= 1)
            && DType::I64.bytes_for(dims.iter().product()) <= SMALL_TENSOR_BYTES
            && let Ok(contents) = operator.contents(&inputs)
            && contents.len() == dims.iter().product::<usize>()
        {
            fact.contents = Contents::Dims(contents.into_vec());
        }
        // Until now the new dims were shared with it, and so counted as nobody's.
        drop(shapes);
        expect_room_after(facts.iter().map(Fact::memory).sum())?;
        Ok(facts)
    }

    fn move_attributes_to_inputs(&mut self, request: &mut Request) -> Result<()> {
        for &(name, input) in request.schema.attributes_as_inputs {
            let Some(attribute) = request.attributes.remove(name) else { continue };
            let data =
                request.inputs.first().copied().flatten().ok_or_else(|| error!(InvalidModel, "input 0 is missing"))?;
            let tensor = match &attribute {
                Attribute::Int(value) => Tensor::list(&[*value]),
                Attribute::Ints(values) => Tensor::list(values),
                Attribute::Float(value) => Tensor::scalar(*value)?.cast(self.fact(data).dtype()),
                Attribute::Floats(values) => Tensor::list(values),
                other => Err(error!(InvalidModel, "the attribute {name:?} cannot be {}", other.kind())),
            }?;
            request.inputs.resize(request.inputs.len().max(input + 1), None);
            ensure!(
                request.inputs[input].is_none(),
                InvalidModel,
                "it has {name:?} both as an attribute and as an input"
            );
            request.inputs[input] = Some(self.add_constant(tensor.into()));
        }
        Ok(())
    }

    /// The inputs in the types that the operator takes them in.
    fn widened_inputs(&mut self, request: &Request) -> Result<Vec<Option<VariableId>>> {
        let mut widen = |id: VariableId| {
            let (dtype, carrier) = (self.fact(id).dtype(), request.schema.carrier(self.fact(id).dtype()));
            // A chain of operators stays in the wider type, unless the model itself casts.
            let is_implicit_cast = |node: &&TypedNode| node.downcast::<Cast>().is_some_and(|cast| cast.is_implicit);
            match self.producer(id).filter(is_implicit_cast).and_then(|node| node.input(0)) {
                _ if carrier == dtype => Ok(id),
                Some(wide) => Ok(wide),
                None => self.convert(&request.origin, OpType::Cast, id, carrier),
            }
        };
        request.inputs.iter().map(|input| input.map(&mut widen).transpose()).collect()
    }

    fn narrowed(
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
        Ok(self.add(Request::newest(origin, op_type, vec![Some(id)], Attributes::default().with("to", to), 1))?[0])
    }
}
