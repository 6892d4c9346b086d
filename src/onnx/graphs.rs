//! Converts protos to graphs: resolves names, subgraph captures and calls of the model's local functions.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use cameo_kernels::threads::ParallelContext;
use prost::bytes::Bytes;

use super::attributes::{self, CallAttributes, NamedAttribute};
use super::proto::{self, kind, text};
use super::scope::Scope;
use super::sniff::FETCH_AGAIN;
use super::{TensorReader, ports, toposort};
use crate::error::{Result, bail, check_cancellation, ensure, error};
use crate::graph::{
    Attribute, Attributes, CALL, Constant, Document, Graph, Node, Origin, PRIVATE, STANDARD, Size, SizeTracker,
    Subgraph, VariableId, domain_name,
};
use crate::limits::MAX_NESTING;

pub fn read_document(
    model: &proto::Model,
    tensor_reader: &TensorReader,
    parallel: ParallelContext,
) -> Result<Document> {
    let proto = model.graph.as_ref().ok_or_else(|| error!(InvalidModel, "it has no graph"))?;
    // Opset imports come after the graph in a file, and only models before IR version 3 may lack them.
    let has_imports = !model.opset_import.is_empty() || model.ir_version < 3;
    ensure!(has_imports, InvalidModel, "it imports no operator set, so it is truncated or damaged; {FETCH_AGAIN}");
    let functions = model
        .functions
        .iter()
        .map(|function| ((domain(&function.domain), &function.name[..], &function.overload[..]), function));
    let reader = Reader {
        model,
        tensor_reader,
        parallel,
        opsets: Opsets::new(&model.opset_import),
        functions: functions.collect(),
        bodies: RefCell::default(),
        values: RefCell::default(),
        tally: SizeTracker::default(),
    };
    let scope = reader.graph(proto, &ReadContext { opsets: &reader.opsets, call: None, depth: 0 })?;

    let texts = [&model.producer_name, &model.producer_version, &model.domain, &model.doc_string].into_iter();
    let texts = texts.chain(proto.input.iter().chain(&proto.output).flat_map(ports::names));
    reader.count_names(texts.chain(model.metadata_props.iter().flat_map(|entry| [&entry.key, &entry.value])))?;
    Ok(Document {
        graph: scope.graph,
        inputs: proto.input.iter().map(ports::port).collect::<Result<Vec<_>>>()?.into(),
        outputs: proto.output.iter().map(ports::port).collect::<Result<Vec<_>>>()?.into(),
        metadata: metadata(model, proto),
        names: OnceLock::new(),
    })
}

/// The model's `metadata_props`, followed by the header fields that are set, under keys that start with `onnx.`.
fn metadata(model: &proto::Model, graph: &proto::Graph) -> Vec<(String, String)> {
    let model_version = model.model_version.map(|version| version.to_string()).unwrap_or_default();
    let header = [
        ("producer_name", text(&model.producer_name)),
        ("producer_version", text(&model.producer_version)),
        ("domain", text(&model.domain)),
        ("model_version", model_version),
        ("doc_string", text(&model.doc_string)),
        ("graph_name", text(&graph.name)),
        ("graph_doc_string", text(&graph.doc_string)),
    ];
    let header =
        header.into_iter().filter(|(_, value)| !value.is_empty()).map(|(key, value)| (format!("onnx.{key}"), value));
    model.metadata_props.iter().map(|entry| (text(&entry.key), text(&entry.value))).chain(header).collect()
}

/// Normalizes the standard domain, which may be spelled `""` or `"ai.onnx"`.
fn domain(name: &[u8]) -> &[u8] {
    if name == b"ai.onnx" { STANDARD.as_bytes() } else { name }
}

/// A function's domain, name and overload.
type FunctionKey<'a> = (&'a [u8], &'a [u8], &'a [u8]);

/// Each domain's newest imported version, sorted by domain.
struct Opsets<'a>(Vec<(&'a [u8], i64)>);

impl<'a> Opsets<'a> {
    fn new(imports: &'a [proto::Opset]) -> Self {
        let mut versions: Vec<_> = imports.iter().map(|opset| (domain(&opset.domain), opset.version)).collect();
        versions.sort_unstable_by_key(|&(domain, version)| (domain, std::cmp::Reverse(version)));
        versions.dedup_by_key(|&mut (domain, _)| domain);
        Opsets(versions)
    }

    fn version(&self, domain: &[u8]) -> Option<i64> {
        // Compares byte by byte to avoid `memcmp`; see `is_same_domain`.
        self.0.binary_search_by(|(other, _)| other.iter().cmp(domain)).ok().map(|index| self.0[index].1)
    }
}

/// Everything that an instantiated function body depends on. Protos are identified by their address.
#[derive(PartialEq, Eq, Hash)]
struct BodyKey<'a> {
    function: usize,
    depth: usize,
    /// The name and address of each attribute of the call.
    attributes: Vec<(&'a [u8], usize)>,
}

fn address<T>(proto: &T) -> usize {
    std::ptr::from_ref(proto).addr()
}

struct Reader<'a> {
    model: &'a proto::Model,
    tensor_reader: &'a TensorReader,
    parallel: ParallelContext<'a>,
    opsets: Opsets<'a>,
    functions: HashMap<FunctionKey<'a>, &'a proto::Function>,
    /// Identical calls share a body, so a model that doubles in size at every level of calls is measured without being
    /// expanded.
    bodies: RefCell<HashMap<BodyKey<'a>, (Arc<Graph>, Size)>>,
    /// The attributes and initializers that were read inside functions, by proto address. All calls share them.
    values: RefCell<HashMap<usize, Attribute>>,
    tally: SizeTracker,
}

/// What the nodes of a graph inherit from the enclosing graph or function.
#[derive(Clone, Copy)]
struct ReadContext<'s, 'a> {
    opsets: &'s Opsets<'a>,
    /// Set inside a function body.
    call: Option<&'s CallAttributes<'a>>,
    depth: usize,
}

/// A node's own name, or else that of its first output.
fn name_of(node: &proto::Node) -> &Bytes {
    [&node.name].into_iter().chain(&node.output).find(|name| !name.is_empty()).unwrap_or(&node.name)
}

/// An upper bound on the size as a `String`: each invalid UTF-8 byte becomes a three-byte replacement character.
fn size_as_text(name: &Bytes) -> usize {
    if name.is_ascii() { name.len() } else { 3 * name.len() }
}

/// Drops the empty names at the end of a list.
fn trim_trailing_empty(names: &[Bytes]) -> &[Bytes] {
    &names[..names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1)]
}

impl<'a> Reader<'a> {
    // `inline(never)`, here and below, keeps the stack frames small in the recursion through subgraphs.
    #[inline(never)]
    fn count_names<'b>(&self, names: impl Iterator<Item = &'b Bytes>) -> Result<()> {
        let (parts, bytes) = names.fold((0, 0), |(parts, bytes), name| (parts + 1, bytes + size_as_text(name)));
        self.tally.add(Size { nodes: 0, parts, bytes })
    }

    /// Reads a proto with `read`. Inside a function the result is cached, so all calls share one value.
    #[inline(never)]
    fn read_cached<T>(
        &self,
        proto: &T,
        context: &ReadContext,
        read: impl FnOnce() -> Result<Attribute>,
    ) -> Result<Attribute> {
        check_cancellation(self.parallel)?;
        if let Some(value) = self.values.borrow().get(&address(proto)) {
            return Ok(value.clone());
        }
        let value = read()?;
        let bytes = if let Attribute::Tensor(constant) = &value { constant.memory() } else { value.bytes() };
        self.tally.add(Size { bytes, ..Size::default() })?;
        if context.call.is_some() {
            self.values.borrow_mut().insert(address(proto), value.clone());
        }
        Ok(value)
    }

    fn initializer<T>(
        &self,
        proto: &T,
        context: &ReadContext,
        read: fn(&TensorReader, &T) -> Result<Constant>,
    ) -> Result<Constant> {
        match self.read_cached(proto, context, || read(self.tensor_reader, proto).map(Attribute::Tensor))? {
            Attribute::Tensor(constant) => Ok(constant),
            _ => unreachable!("no attribute lies at the address of a tensor"),
        }
    }

    fn graph(&self, proto: &'a proto::Graph, context: &ReadContext<'_, 'a>) -> Result<Scope> {
        let ports = proto.input.iter().chain(&proto.output);
        let tensors = proto.initializer.iter().chain(proto.sparse_initializer.iter().map(|tensor| &tensor.values));
        self.count_names(ports.flat_map(ports::names).chain(tensors.map(|tensor| &tensor.name)))?;
        let mut scope = Scope::new(context.depth > 0);
        scope.define_inputs(proto.input.iter().map(|input| &input.name))?;
        scope.graph.input_ranks = proto.input.iter().map(|input| Some(ports::port(input).ok()?.dims?.len())).collect();
        for tensor in &proto.initializer {
            scope.initialize(&tensor.name, self.initializer(tensor, context, TensorReader::dense))?;
        }
        for tensor in &proto.sparse_initializer {
            scope.initialize(&tensor.values.name, self.initializer(tensor, context, TensorReader::sparse))?;
        }
        self.read_nodes(scope, &proto.node, proto.output.iter().map(|output| &output.name), context)
    }

    /// Reads the nodes and outputs of a graph or function body into `scope`, and sorts the nodes.
    fn read_nodes<'b>(
        &self,
        mut scope: Scope,
        nodes: &'a [proto::Node],
        outputs: impl Iterator<Item = &'b Bytes>,
        context: &ReadContext<'_, 'a>,
    ) -> Result<Scope> {
        ensure!(
            context.depth < MAX_NESTING,
            LimitExceeded,
            "graphs and functions are nested more than {MAX_NESTING} deep, or recursive"
        );
        let bytes =
            nodes.iter().map(|node| [name_of(node), &node.op_type, &node.op_type, &node.domain].map(size_as_text));
        let bytes = bytes.flatten().sum();
        self.tally.add(Size { nodes: nodes.len(), parts: 1, bytes })?;
        let attributes = nodes.iter().flat_map(|node| &node.attribute).map(|attribute| &attribute.name);
        self.count_names(nodes.iter().flat_map(|node| node.input.iter().chain(&node.output)).chain(attributes))?;
        let mut defined = Vec::with_capacity(nodes.len());
        for node in nodes {
            defined.push(
                trim_trailing_empty(&node.output)
                    .iter()
                    .map(|name| scope.define(name, None))
                    .collect::<Result<Vec<_>>>()?,
            );
        }
        for (proto, outputs) in nodes.iter().zip(defined) {
            let origin = Arc::new(Origin { name: text(name_of(proto)), op_type: text(&proto.op_type) });
            let node = self.node(proto, origin.clone(), outputs, &mut scope, context);
            // A limit applies to the whole model, and a path of nested nodes would bury the message.
            let add_context = |error: crate::Error| {
                if error.reason() == crate::Reason::LimitExceeded { error } else { error.context(origin) }
            };
            scope.graph.nodes.push(node.map_err(add_context)?);
        }
        for name in outputs {
            let output = scope.resolve(name).map_err(|error| error.context("graph output"))?;
            scope.graph.outputs.push(output);
        }
        toposort::sort_nodes(&mut scope.graph)?;
        Ok(scope)
    }

    fn node(
        &self,
        proto: &'a proto::Node,
        origin: Arc<Origin>,
        outputs: Vec<VariableId>,
        scope: &mut Scope,
        context: &ReadContext<'_, 'a>,
    ) -> Result<Node> {
        check_cancellation(self.parallel)?;
        ensure!(!proto.op_type.is_empty(), InvalidModel, "it names no operator");
        let input = |name: &Bytes| (!name.is_empty()).then(|| scope.resolve(name)).transpose();
        let inputs = trim_trailing_empty(&proto.input).iter().map(input).collect::<Result<_>>()?;
        let named_attributes = attributes::resolve(proto, context.call)?;
        if let Some(function) = self.functions.get(&(domain(&proto.domain), &proto.op_type[..], &proto.overload[..])) {
            let body = Subgraph {
                graph: self.function_body(function, named_attributes, context.depth + 1)?,
                captures: Vec::new(),
            };
            let attributes = Attributes::default().with("body", Attribute::Graph(body));
            let (domain, op_type) = (PRIVATE.into(), CALL.into());
            return Ok(Node { origin, domain, op_type, opset: 1, inputs, outputs, attributes });
        }

        let read = |(name, attribute): NamedAttribute<'a>| {
            let name = text(name);
            let nested = attribute.graph.is_some();
            let add_context =
                |error: crate::Error| if nested { error } else { error.context(format_args!("attribute {name:?}")) };
            let value = self.attribute(attribute, scope, context).map_err(add_context)?;
            Ok((name, value))
        };
        let attributes = Attributes::new(named_attributes.into_iter().map(read).collect::<Result<_>>()?)
            .map_err(|name| error!(InvalidModel, "the attribute {name:?} is given twice"))?;
        let opset = self.opset(domain(&proto.domain), context)?;
        let domain = text(domain(&proto.domain));
        ensure!(domain != PRIVATE, InvalidModel, "the domain {PRIVATE} is Cameo's own");
        Ok(Node { origin, domain, op_type: text(&proto.op_type), opset, inputs, outputs, attributes })
    }

    fn opset(&self, name: &[u8], context: &ReadContext) -> Result<i64> {
        match context.opsets.version(name).or_else(|| self.opsets.version(name)) {
            Some(version) => Ok(version),
            // Tools that add a node often forget its import.
            None if !name.is_empty() || self.model.ir_version < 3 => Ok(1),
            None => bail!(InvalidModel, "the model imports no opset of the domain {}", domain_name(STANDARD)),
        }
    }

    /// Instantiates a function's body with the attributes of one call.
    #[inline(never)]
    fn function_body(
        &self,
        function: &'a proto::Function,
        named_attributes: Vec<NamedAttribute<'a>>,
        depth: usize,
    ) -> Result<Arc<Graph>> {
        let attributes = named_attributes.iter().map(|&(name, value)| (name, address(value))).collect();
        let key = BodyKey { function: address(function), depth, attributes };
        if let Some((graph, size)) = self.bodies.borrow().get(&key) {
            return self.tally.add(*size).map(|()| graph.clone());
        }
        let before = self.tally.size();
        let defaults = function.attribute_defaults.iter().map(|attribute| &attribute.name);
        let domains = function.opset_import.iter().map(|opset| &opset.domain);
        self.count_names(function.input.iter().chain(&function.output).chain(defaults).chain(domains))?;
        let opsets = Opsets::new(&function.opset_import);
        let call = CallAttributes::new(named_attributes, function);
        let mut scope = Scope::default();
        scope.define_inputs(function.input.iter())?;
        let context = ReadContext { opsets: &opsets, call: Some(&call), depth };
        let graph = Arc::new(self.read_nodes(scope, &function.node, function.output.iter(), &context)?.graph);
        let after = self.tally.size();
        let size = Size { nodes: after.nodes - before.nodes, parts: after.parts - before.parts, bytes: 0 };
        self.bodies.borrow_mut().insert(key, (graph.clone(), size));
        Ok(graph)
    }

    fn attribute(
        &self,
        proto: &'a proto::Attribute,
        scope: &mut Scope,
        context: &ReadContext<'_, 'a>,
    ) -> Result<Attribute> {
        if attributes::kind_of(proto)? != kind::GRAPH {
            return self.read_cached(proto, context, || attributes::value(proto, self.tensor_reader));
        }
        let graph = proto.graph.as_ref().ok_or_else(attributes::no_value)?;
        let inner = self.graph(graph, &ReadContext { depth: context.depth + 1, ..*context })?;
        // Each enclosing graph may have to capture these names too.
        self.count_names(inner.captures.iter().flatten())?;
        let captures = inner.captures.iter().flatten().map(|name| scope.resolve(name)).collect::<Result<_>>()?;
        Ok(Attribute::Graph(Subgraph { graph: Arc::new(inner.graph), captures }))
    }
}
