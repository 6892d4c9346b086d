//! Profile tables: the inferred type and dims of each variable, for chosen input shapes and outputs.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use cameo_kernels::threads::ParallelContext;

use super::ModelData;
use crate::error::{Error, Reason, Result, ensure, error};
use crate::graph::{Document, Port, PortList, VariableId};
use crate::infer::{Lowered, lower};
use crate::ops::{CustomKernel, CustomNode, CustomOperators, Fact, Resources};
use crate::optimize::{Int8Layer, MissedFusion, Precision, Report, optimize};
use crate::runtime::RunOptions;
use crate::stack::with_large_stack;
use crate::tensor::{Budget, DType, checked_count};

/// Chooses a model's input shapes and outputs. The default uses those that the model declares.
#[derive(Clone, Debug, Default)]
pub struct ProfileTableBuilder {
    profiles: BTreeMap<String, Port>,
    outputs: Vec<String>,
    /// The names in `outputs`, for detecting duplicates.
    named: HashSet<String>,
    operators: CustomOperators,
}

impl ProfileTableBuilder {
    /// Overrides an input's declared rank and dims. A dim of `None` is dynamic.
    pub fn add_input_profile(&mut self, name: &str, dtype: DType, dims: &[Option<usize>]) -> Result<&mut Self> {
        ensure!(!self.profiles.contains_key(name), DuplicateName, "the input {name:?} already has a profile");
        checked_count(&dims.iter().map(|dim| dim.unwrap_or(1)).collect::<Vec<_>>())?;
        let profile = Port { name: name.into(), ty: Some(dtype.into()), dims: Some(dims.into()), ..Port::default() };
        self.profiles.insert(name.into(), profile);
        Ok(self)
    }

    /// Requests a variable as an output. Any variable of the main graph is allowed.
    pub fn add_output_name(&mut self, name: &str) -> Result<&mut Self> {
        ensure!(self.named.insert(name.into()), DuplicateName, "the output {name:?} was already named");
        self.outputs.push(name.into());
        Ok(self)
    }

    /// Registers a custom operator, which overrides any built-in operator with the same domain and name.
    ///
    /// `prepare` is called at least once for each node when a table is built. It checks the node, sets each output's
    /// `ty` and any known `dims`, and returns the node's kernel.
    pub fn add_operator(
        &mut self,
        domain: &str,
        op_type: &str,
        prepare: impl Fn(&CustomNode, &mut [Port]) -> Result<CustomKernel> + Send + Sync + 'static,
    ) -> Result<&mut Self> {
        self.operators.add(domain, op_type, Arc::new(prepare)).map(|()| self)
    }

    /// Checks every node that the outputs need, and runs type and shape inference.
    pub fn build(&self, data: &ModelData) -> Result<ProfileTable> {
        self.build_with(data, &RunOptions::default())
    }

    /// Like [`ProfileTableBuilder::build`], with cancellation and a timeout from `options`.
    pub fn build_with(&self, data: &ModelData, options: &RunOptions) -> Result<ProfileTable> {
        let document = &*data.document;
        document.check_headroom_for_handle()?;
        if let Some(unknown) = self.profiles.keys().find(|name| document.inputs.position(name).is_none()) {
            return Err(Error::no_such(
                Reason::InputNotFound,
                "input",
                unknown,
                data.inputs().iter().map(|input| &*input.name),
            ));
        }
        let output_ids = self.output_ids(document)?;
        let SelectedInputs { ids: input_ids, ports: inputs, unused: unused_inputs } =
            self.inputs(document, &output_ids)?;
        let facts = input_ids.iter().zip(&inputs).map(|(&id, port)| Ok((id, fact(port)?))).collect::<Result<_>>()?;
        let lowered = options.run_cancellable("build", ParallelContext::default(), |parallel| {
            lower(&document.graph, facts, &output_ids, &self.operators, parallel)
        })?;
        let mut has_custom_operators = false;
        document
            .graph
            .visit_nodes(&output_ids, &mut |node| has_custom_operators |= self.operators.find(node).is_some());
        let output = |(&id, &typed): (&VariableId, &VariableId)| {
            let (name, fact) = (document.graph.name(id), lowered.graph.fact(typed));
            let declared = document.outputs.named(name).cloned().unwrap_or_default();
            let item_dims = declared.item_dims.filter(|_| declared.ty == Some(fact.ty));
            let same_rank = declared.dims.as_ref().map(Vec::len) == fact.rank();
            Port {
                optional: declared.optional,
                dim_names: if same_rank || item_dims.is_some() { declared.dim_names } else { Vec::new() },
                item_dims,
                ..fact.port(name)
            }
        };
        document.check_headroom_for_handle()?;
        let outputs: Vec<_> = output_ids.iter().zip(&lowered.graph.outputs).map(output).collect();
        let ports =
            Arc::new(Ports { inputs: inputs.into(), unused_inputs: unused_inputs.into(), outputs: outputs.into() });
        Ok(ProfileTable(Arc::new(Table {
            document: data.document.clone(),
            lowered,
            input_ids,
            output_ids,
            ports,
            has_custom_operators,
        })))
    }

    fn output_ids(&self, document: &Document) -> Result<Vec<VariableId>> {
        let find = |name: &String| {
            let declared = document.outputs.iter().map(|output| &*output.name);
            document.find(name).ok_or_else(|| {
                Error::no_such(Reason::OutputNotFound, "output or intermediate variable", name, declared)
            })
        };
        let mut ids = if self.outputs.is_empty() {
            document.graph.outputs.clone()
        } else {
            self.outputs.iter().map(find).collect::<Result<_>>()?
        };
        let mut seen = HashSet::new();
        ids.retain(|&id| seen.insert(id));
        ensure!(!ids.is_empty(), InvalidModel, "the graph declares no outputs, and none was named");
        Ok(ids)
    }

    /// Applies the profiles to the graph's inputs, and separates the inputs that `outputs` depend on from the rest.
    fn inputs(&self, document: &Document, outputs: &[VariableId]) -> Result<SelectedInputs> {
        let graph = &document.graph;
        let mut needed = vec![false; graph.variables.len()];
        let reads = graph.needed_nodes(outputs).into_iter().flat_map(|node| node.reads());
        reads.chain(outputs.iter().copied()).for_each(|id| needed[id.0] = true);
        let mut selected = SelectedInputs::default();
        for (&id, declared) in graph.inputs.iter().zip(&document.inputs) {
            let port = match self.profiles.get(&declared.name) {
                Some(profile) if declared.ty.is_some_and(|ty| Some(ty) != profile.ty) => {
                    return Err(error!(
                        TypeMismatch,
                        "the input {:?} is {declared}, but its profile is {profile}", declared.name
                    ));
                }
                Some(profile) => Port { optional: declared.optional, ..profile.clone() },
                None if graph.variables[id.0].constant.is_some() => continue,
                None => declared.clone(),
            };
            if needed[id.0] {
                selected.ids.push(id);
                selected.ports.push(port);
            } else {
                selected.unused.push(port);
            }
        }
        Ok(selected)
    }
}

#[derive(Default)]
struct SelectedInputs {
    /// The inputs that the outputs depend on.
    ids: Vec<VariableId>,
    /// The port of each input in `ids`.
    ports: Vec<Port>,
    unused: Vec<Port>,
}

fn fact(port: &Port) -> Result<Fact> {
    let ty = port.ty.ok_or_else(|| error!(Unsupported, "the input {:?} has no type that Cameo supports", port.name))?;
    Ok(Fact::new(ty, Fact::dims_of_port(port)))
}

/// The type and dims of each variable that the chosen outputs need. Clones are cheap.
#[derive(Clone)]
pub struct ProfileTable(pub(super) Arc<Table>);

pub(super) struct Table {
    pub document: Arc<Document>,
    pub lowered: Lowered,
    pub input_ids: Vec<VariableId>,
    pub output_ids: Vec<VariableId>,
    pub ports: Arc<Ports>,
    /// Whether any needed node uses a custom operator.
    pub has_custom_operators: bool,
}

/// The inputs and outputs of a model that is built from a table.
pub(super) struct Ports {
    pub inputs: PortList,
    /// The inputs that no output needs. Setting one is allowed, and has no effect.
    pub unused_inputs: PortList,
    pub outputs: PortList,
}

impl Ports {
    /// A name that is both an input and an output resolves to the input.
    pub fn named(&self, name: &str) -> Option<&Port> {
        [&self.inputs, &self.unused_inputs, &self.outputs].into_iter().find_map(|ports| ports.named(name))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.inputs.iter().chain(&self.outputs).chain(&self.unused_inputs).map(|port| &*port.name)
    }
}

impl ProfileTable {
    /// The inputs that a run needs.
    pub fn inputs(&self) -> &[Port] {
        &self.0.ports.inputs
    }

    /// The outputs that a run produces.
    pub fn outputs(&self) -> &[Port] {
        &self.0.ports.outputs
    }

    /// The patterns that nearly match a fusion, with the reason why each was not fused. Each build also logs them.
    pub fn missed_fusions(&self) -> Result<Vec<MissedFusion>> {
        Ok(self.optimizer_report(Precision::F32)?.missed)
    }

    /// The layers that `precision=int8` considers, and why it leaves any of them in float32.
    pub fn int8_layers(&self) -> Result<Vec<Int8Layer>> {
        Ok(self.optimizer_report(Precision::Int8)?.int8_layers)
    }

    fn optimizer_report(&self, precision: Precision) -> Result<Report> {
        let typed = &self.0.lowered.graph;
        typed.check_headroom_for_work()?;
        with_large_stack(|| optimize(&mut typed.clone(), precision, Resources::serial(&Budget::default())))
    }

    /// The inferred type and dims of an input, an output or an intermediate variable.
    pub fn variable(&self, name: &str) -> Result<Port> {
        let Table { document, lowered, ports, .. } = &*self.0;
        let inner = || Some(lowered.graph.fact(lowered.variables[document.find(name)?.0]?).port(name));
        ports.named(name).cloned().or_else(inner).ok_or_else(|| {
            let others =
                document.graph.variables.iter().zip(&lowered.variables).filter(|(_, lowered)| lowered.is_some());
            let others = others
                .map(|(variable, _)| &*variable.name)
                .filter(|name| !name.is_empty() && ports.named(name).is_none());
            Error::no_such(Reason::VariableNotFound, "variable", name, ports.names().chain(others))
        })
    }
}
