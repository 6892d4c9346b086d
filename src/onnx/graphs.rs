//! Protos to graphs: resolves names, captures and calls of the model's functions.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Arc;

use prost::bytes::Bytes;

use super::proto::{self, kind, text};
use super::{Weights, order, ports};
use crate::error::{Result, bail, ensure, error};
use crate::graph::{
    Attribute, Attributes, CALL, Constant, Document, Graph, Node, Origin, PRIVATE, STANDARD, Subgraph, VariableId,
    domain_name, is_same_domain,
};
use crate::limits::{MOST_NESTING, MOST_NODES};
use crate::tensor::Text;

pub fn read_document(model: &proto::Model, weights: &Weights) -> Result<Document> {
    let proto = model.graph.as_ref().ok_or_else(|| error!(InvalidModel, "it has no graph"))?;
    // The imports follow the graph in a file, and only the first models had none.
    let imports = !model.opset_import.is_empty() || model.ir_version < 3;
    ensure!(imports, InvalidModel, "it imports no operator set, so it is truncated or damaged");
    let functions = model
        .functions
        .iter()
        .map(|function| ((domain(&function.domain), &function.name[..], &function.overload[..]), function));
    let reader = Reader { model, weights, functions: functions.collect(), nodes: Cell::new(0) };
    let scope = reader.graph(proto, &Setting { opsets: &model.opset_import, call: None, depth: 0 })?;

    let properties = [
        ("producer_name", text(&model.producer_name)),
        ("producer_version", text(&model.producer_version)),
        ("domain", text(&model.domain)),
        (
            "model_version",
            Some(model.model_version)
                .filter(|&version| version != 0)
                .map_or(String::new(), |version| version.to_string()),
        ),
        ("doc_string", text(&model.doc_string)),
        ("graph_name", text(&proto.name)),
        ("graph_doc_string", text(&proto.doc_string)),
    ];
    let properties = properties
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(key, value)| (format!("onnx.{key}"), value));
    Ok(Document {
        graph: scope.graph,
        inputs: proto.input.iter().map(ports::port).collect::<Result<_>>()?,
        outputs: proto.output.iter().map(ports::port).collect::<Result<_>>()?,
        metadata: model
            .metadata_props
            .iter()
            .map(|entry| (text(&entry.key), text(&entry.value)))
            .chain(properties)
            .collect(),
    })
}

/// The standard's domain has two spellings.
fn domain(name: &[u8]) -> &[u8] {
    if name == b"ai.onnx" { STANDARD.as_bytes() } else { name }
}

/// A function's domain, name and overload.
type FunctionKey<'a> = (&'a [u8], &'a [u8], &'a [u8]);

struct Reader<'a> {
    model: &'a proto::Model,
    weights: &'a Weights,
    functions: HashMap<FunctionKey<'a>, &'a proto::Function>,
    nodes: Cell<usize>,
}

/// What the nodes of a graph take from their surroundings.
#[derive(Clone, Copy)]
struct Setting<'a> {
    opsets: &'a [proto::Opset],
    /// The attributes of the call, within a function.
    call: Option<&'a [(&'a [u8], &'a proto::Attribute)]>,
    depth: usize,
}

/// A graph being read, and its names.
#[derive(Default)]
struct Scope {
    graph: Graph,
    names: HashMap<Bytes, VariableId>,
    /// The names that it takes from outer graphs; `None` if there are no such graphs.
    captures: Option<Vec<Bytes>>,
}

impl Scope {
    fn define(&mut self, name: &Bytes, constant: Option<Constant>) -> Result<VariableId> {
        let id = self.graph.add_variable(text(name), constant);
        let fresh = name.is_empty() || self.names.insert(name.clone(), id).is_none();
        ensure!(fresh, InvalidModel, "the variable {:?} is defined twice", text(name));
        Ok(id)
    }

    fn define_inputs<'a>(&mut self, names: impl Iterator<Item = &'a Bytes>) -> Result<()> {
        self.graph.inputs = names.map(|name| self.define(name, None)).collect::<Result<_>>()?;
        Ok(())
    }

    fn initialize(&mut self, name: &Bytes, constant: Result<Constant>) -> Result<()> {
        let constant = constant.map_err(|error| error.within(format_args!("initializer {:?}", text(name))))?;
        match self.names.get(name) {
            // Of two initializers with one name, other runtimes take the last.
            Some(id) => self.graph.variables[id.0].constant = Some(constant),
            None => drop(self.define(name, Some(constant))?),
        }
        Ok(())
    }

    fn resolve(&mut self, name: &Bytes) -> Result<VariableId> {
        if let Some(&id) = self.names.get(name) {
            return Ok(id);
        }
        let Some(captures) = &mut self.captures else {
            bail!(InvalidModel, "nothing defines the variable {:?}", text(name))
        };
        captures.push(name.clone());
        let id = self.define(name, None)?;
        self.graph.inputs.push(id);
        Ok(id)
    }
}

/// A list of names without the empty ones at its end.
fn named(names: &[Bytes]) -> &[Bytes] {
    &names[..names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1)]
}

impl<'a> Reader<'a> {
    fn graph(&self, proto: &proto::Graph, setting: &Setting) -> Result<Scope> {
        let mut scope = Scope { captures: (setting.depth > 0).then(Vec::new), ..Scope::default() };
        scope.define_inputs(proto.input.iter().map(|input| &input.name))?;
        scope.graph.input_ranks = proto.input.iter().map(|input| Some(ports::port(input).ok()?.dims?.len())).collect();
        for tensor in &proto.initializer {
            scope.initialize(&tensor.name, self.weights.dense(tensor))?;
        }
        for tensor in &proto.sparse_initializer {
            scope.initialize(&tensor.values.name, self.weights.sparse(tensor))?;
        }
        self.fill(scope, &proto.node, proto.output.iter().map(|output| &output.name), setting)
    }

    fn fill<'b>(
        &self,
        mut scope: Scope,
        nodes: &[proto::Node],
        outputs: impl Iterator<Item = &'b Bytes>,
        setting: &Setting,
    ) -> Result<Scope> {
        ensure!(
            setting.depth < MOST_NESTING,
            LimitExceeded,
            "graphs and functions are nested more than {MOST_NESTING} deep, or recursive"
        );
        self.nodes.set(self.nodes.get() + nodes.len() + 1);
        ensure!(self.nodes.get() <= MOST_NODES, LimitExceeded, "the model has more than {MOST_NODES} nodes");
        let mut defined = Vec::with_capacity(nodes.len());
        for node in nodes {
            defined.push(named(&node.output).iter().map(|name| scope.define(name, None)).collect::<Result<Vec<_>>>()?);
        }
        for (proto, outputs) in nodes.iter().zip(defined) {
            let name = [&proto.name].into_iter().chain(&proto.output).find(|name| !name.is_empty());
            let origin =
                Arc::new(Origin { name: name.map_or(String::new(), |name| text(name)), op_type: text(&proto.op_type) });
            let node = self.node(proto, origin.clone(), outputs, &mut scope, setting);
            // A limit is the whole model's, and the path to it would bury the message.
            let placed = |error: crate::Error| {
                if error.reason() == crate::Reason::LimitExceeded { error } else { error.within(origin) }
            };
            scope.graph.nodes.push(node.map_err(placed)?);
        }
        for name in outputs {
            let output = scope.resolve(name).map_err(|error| error.within("graph output"))?;
            scope.graph.outputs.push(output);
        }
        order::sort_nodes(&mut scope.graph)?;
        Ok(scope)
    }

    fn node(
        &self,
        proto: &proto::Node,
        origin: Arc<Origin>,
        outputs: Vec<VariableId>,
        scope: &mut Scope,
        setting: &Setting,
    ) -> Result<Node> {
        let input = |name: &Bytes| (!name.is_empty()).then(|| scope.resolve(name)).transpose();
        let inputs = named(&proto.input).iter().map(input).collect::<Result<_>>()?;
        let given = given_attributes(proto, setting)?;
        if let Some(function) = self.functions.get(&(domain(&proto.domain), &proto.op_type[..], &proto.overload[..])) {
            let attributes = Attributes::default().with("body", self.instantiate(function, given, setting.depth)?);
            return Ok(Node {
                origin,
                domain: PRIVATE.into(),
                op_type: CALL.into(),
                opset: 1,
                inputs,
                outputs,
                attributes,
            });
        }

        let mut attributes = Attributes::default();
        for (name, attribute) in given {
            let name = text(name);
            ensure!(attributes.get(&name).is_none(), InvalidModel, "the attribute {name:?} is given twice");
            let value = self.attribute(attribute, scope, setting);
            let nested = attribute.graph.is_some();
            attributes = attributes.with(
                &name,
                value.map_err(|error| if nested { error } else { error.within(format_args!("attribute {name:?}")) })?,
            );
        }
        let (opset, domain) = (self.opset(domain(&proto.domain), setting)?, text(domain(&proto.domain)));
        ensure!(domain != PRIVATE, InvalidModel, "the domain {PRIVATE} is Cameo's own");
        Ok(Node { origin, domain, op_type: text(&proto.op_type), opset, inputs, outputs, attributes })
    }

    fn opset(&self, name: &[u8], setting: &Setting) -> Result<i64> {
        let version = |opsets: &[proto::Opset]| {
            opsets.iter().filter(|opset| is_same_domain(domain(&opset.domain), name)).map(|opset| opset.version).max()
        };
        match version(setting.opsets).or_else(|| version(&self.model.opset_import)) {
            Some(version) => Ok(version),
            // Tools that add a node often forget its import.
            None if !name.is_empty() || self.model.ir_version < 3 => Ok(1),
            None => bail!(InvalidModel, "the model imports no opset of the domain {}", domain_name(STANDARD)),
        }
    }

    /// A function's body, with the attributes of one call.
    fn instantiate<'b>(
        &self,
        function: &'b proto::Function,
        mut given: Vec<(&'b [u8], &'b proto::Attribute)>,
        depth: usize,
    ) -> Result<Attribute> {
        given.extend(function.attribute_defaults.iter().map(|attribute| (&attribute.name[..], attribute)));
        let mut scope = Scope::default();
        scope.define_inputs(function.input.iter())?;
        let setting = Setting { opsets: &function.opset_import, call: Some(&given), depth: depth + 1 };
        let scope = self.fill(scope, &function.node, function.output.iter(), &setting)?;
        Ok(Attribute::Graph(Subgraph { graph: Arc::new(scope.graph), captures: Vec::new() }))
    }

    fn attribute(&self, proto: &proto::Attribute, scope: &mut Scope, setting: &Setting) -> Result<Attribute> {
        let missing = || error!(InvalidModel, "it has no value");
        Ok(match kind_of(proto) {
            kind::FLOAT => Attribute::Float(proto.float.unwrap_or_default()),
            kind::INT => Attribute::Int(proto.int.unwrap_or_default()),
            kind::STRING => Attribute::Text(proto.string.as_deref().unwrap_or_default().into()),
            kind::FLOATS => Attribute::Floats(proto.floats[..].into()),
            kind::INTS => Attribute::Ints(proto.ints[..].into()),
            kind::STRINGS => Attribute::Texts(texts(&proto.strings)),
            kind::TENSOR => Attribute::Tensor(self.weights.dense(proto.tensor.as_ref().ok_or_else(missing)?)?),
            kind::SPARSE_TENSOR => {
                Attribute::Tensor(self.weights.sparse(proto.sparse_tensor.as_ref().ok_or_else(missing)?)?)
            }
            kind::TYPE => ports::type_of(proto.ty.as_ref().ok_or_else(missing)?)
                .map_or(Attribute::Other("an unsupported type"), Attribute::Type),
            kind::GRAPH => {
                let inner = self.graph(
                    proto.graph.as_ref().ok_or_else(missing)?,
                    &Setting { depth: setting.depth + 1, ..*setting },
                )?;
                let captures =
                    inner.captures.iter().flatten().map(|name| scope.resolve(name)).collect::<Result<_>>()?;
                Attribute::Graph(Subgraph { graph: Arc::new(inner.graph), captures })
            }
            kind::UNDEFINED => return Err(missing()),
            _ => Attribute::Other("a list of tensors, graphs or types"),
        })
    }
}

/// A node's attributes, with references replaced by those of the call. One that the call lacks is left out.
fn given_attributes<'b>(node: &'b proto::Node, setting: &Setting<'b>) -> Result<Vec<(&'b [u8], &'b proto::Attribute)>> {
    let mut given = Vec::new();
    for attribute in &node.attribute {
        let value = match setting.call {
            _ if attribute.reference.is_empty() => Some(attribute),
            Some(call) => call.iter().find(|(name, _)| *name == attribute.reference).map(|&(_, value)| value),
            None => {
                bail!(InvalidModel, "the attribute {:?} is a reference, outside any function", text(&attribute.name))
            }
        };
        given.extend(value.map(|value| (&attribute.name[..], value)));
    }
    Ok(given)
}

/// Those that repeat one of the first few share its memory: a forest has a word for each node.
fn texts(strings: &[Bytes]) -> Arc<[Text]> {
    const MOST_SHARED: usize = 8;

    let mut shared: Vec<Text> = Vec::new();
    let text = |bytes: &Bytes| {
        shared.iter().find(|text| text.as_bytes() == bytes).cloned().unwrap_or_else(|| {
            let text = Text::from(bytes);
            shared.extend((shared.len() < MOST_SHARED).then(|| text.clone()));
            text
        })
    };
    strings.iter().map(text).collect()
}

/// The oldest files leave an attribute's kind to be told from its value.
fn kind_of(proto: &proto::Attribute) -> i32 {
    let clues = [
        (proto.kind != kind::UNDEFINED, proto.kind),
        (proto.float.is_some(), kind::FLOAT),
        (proto.int.is_some(), kind::INT),
        (proto.string.is_some(), kind::STRING),
        (proto.tensor.is_some(), kind::TENSOR),
        (proto.graph.is_some(), kind::GRAPH),
        (!proto.floats.is_empty(), kind::FLOATS),
        (!proto.ints.is_empty(), kind::INTS),
        (!proto.strings.is_empty(), kind::STRINGS),
    ];
    clues.into_iter().find(|&(present, _)| present).map_or(kind::UNDEFINED, |(_, kind)| kind)
}
