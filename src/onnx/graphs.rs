//! Protos to graphs: resolves names, captures and calls of the model's functions.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use cameo_kernels::threads::ParallelContext;
use prost::bytes::Bytes;

use super::attributes::{self, Call, Given};
use super::proto::{self, kind, text};
use super::sniff::FETCH_AGAIN;
use super::{Weights, order, ports};
use crate::error::{Result, bail, check_cancellation, ensure, error};
use crate::graph::{
    Attribute, Attributes, CALL, Constant, Document, Graph, Node, Origin, PRIVATE, STANDARD, Size, Subgraph, Tally,
    VariableId, domain_name,
};
use crate::limits::MAX_NESTING;

pub fn read_document(model: &proto::Model, weights: &Weights, parallel: ParallelContext) -> Result<Document> {
    let proto = model.graph.as_ref().ok_or_else(|| error!(InvalidModel, "it has no graph"))?;
    // The imports follow the graph in a file, and only the first models had none.
    let imports = !model.opset_import.is_empty() || model.ir_version < 3;
    ensure!(imports, InvalidModel, "it imports no operator set, so it is truncated or damaged; {FETCH_AGAIN}");
    let functions = model
        .functions
        .iter()
        .map(|function| ((domain(&function.domain), &function.name[..], &function.overload[..]), function));
    let reader = Reader {
        model,
        weights,
        parallel,
        opsets: Opsets::new(&model.opset_import),
        functions: functions.collect(),
        bodies: RefCell::default(),
        values: RefCell::default(),
        tally: Tally::default(),
    };
    let scope = reader.graph(proto, &Setting { opsets: &reader.opsets, call: None, depth: 0 })?;

    let texts = [&model.producer_name, &model.producer_version, &model.domain, &model.doc_string].into_iter();
    let texts = texts.chain(proto.input.iter().chain(&proto.output).flat_map(ports::names));
    reader.count_names(texts.chain(model.metadata_props.iter().flat_map(|entry| [&entry.key, &entry.value])))?;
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
        inputs: proto.input.iter().map(ports::port).collect::<Result<Vec<_>>>()?.into(),
        outputs: proto.output.iter().map(ports::port).collect::<Result<Vec<_>>>()?.into(),
        metadata: model
            .metadata_props
            .iter()
            .map(|entry| (text(&entry.key), text(&entry.value)))
            .chain(properties)
            .collect(),
        names: OnceLock::new(),
    })
}

/// The standard's domain has two spellings.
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
        // Byte by byte, for the reason that `is_same_domain` gives.
        self.0.binary_search_by(|(other, _)| other.iter().cmp(domain)).ok().map(|index| self.0[index].1)
    }
}

/// All that a function's body depends on: the function, the depth and the call's attributes. Protos are known by address.
type BodyKey<'a> = (usize, usize, Vec<(&'a [u8], usize)>);

fn address<T>(proto: &T) -> usize {
    std::ptr::from_ref(proto).addr()
}

struct Reader<'a> {
    model: &'a proto::Model,
    weights: &'a Weights,
    parallel: ParallelContext<'a>,
    opsets: Opsets<'a>,
    functions: HashMap<FunctionKey<'a>, &'a proto::Function>,
    /// Equal calls share a body, so one that doubles at every level is measured without being made.
    bodies: RefCell<HashMap<BodyKey<'a>, (Arc<Graph>, Size)>>,
    /// The attributes and initializers that were read within functions, by address. All calls share them.
    values: RefCell<HashMap<usize, Attribute>>,
    tally: Tally,
}

/// What the nodes of a graph take from their surroundings.
#[derive(Clone, Copy)]
struct Setting<'s, 'a> {
    opsets: &'s Opsets<'a>,
    /// Within a function.
    call: Option<&'s Call<'a>>,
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

/// A node's own name, or else that of its first output.
fn name_of(node: &proto::Node) -> &Bytes {
    [&node.name].into_iter().chain(&node.output).find(|name| !name.is_empty()).unwrap_or(&node.name)
}

/// What is not UTF-8 grows threefold.
fn size_as_text(name: &Bytes) -> usize {
    if name.is_ascii() { name.len() } else { 3 * name.len() }
}

/// A list of names without the empty ones at its end.
fn named(names: &[Bytes]) -> &[Bytes] {
    &names[..names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1)]
}

impl<'a> Reader<'a> {
    // This and those below stay out of the frames that recurse through subgraphs.
    #[inline(never)]
    fn count_names<'b>(&self, names: impl Iterator<Item = &'b Bytes>) -> Result<()> {
        let (parts, bytes) = names.fold((0, 0), |(parts, bytes), name| (parts + 1, bytes + size_as_text(name)));
        self.tally.add(Size { nodes: 0, parts, bytes })
    }

    /// What `read` makes of a proto, which is called once however often its function is.
    #[inline(never)]
    fn once<T>(&self, proto: &T, setting: &Setting, read: impl FnOnce() -> Result<Attribute>) -> Result<Attribute> {
        check_cancellation(self.parallel)?;
        if let Some(value) = self.values.borrow().get(&address(proto)) {
            return Ok(value.clone());
        }
        let value = read()?;
        let bytes = if let Attribute::Tensor(constant) = &value { constant.memory() } else { value.bytes() };
        self.tally.add(Size { bytes, ..Size::default() })?;
        if setting.call.is_some() {
            self.values.borrow_mut().insert(address(proto), value.clone());
        }
        Ok(value)
    }

    fn initializer<T>(
        &self,
        proto: &T,
        setting: &Setting,
        read: fn(&Weights, &T) -> Result<Constant>,
    ) -> Result<Constant> {
        match self.once(proto, setting, || read(self.weights, proto).map(Attribute::Tensor))? {
            Attribute::Tensor(constant) => Ok(constant),
            _ => unreachable!("no attribute lies at the address of a tensor"),
        }
    }

    fn graph(&self, proto: &'a proto::Graph, setting: &Setting<'_, 'a>) -> Result<Scope> {
        let ports = proto.input.iter().chain(&proto.output);
        let tensors = proto.initializer.iter().chain(proto.sparse_initializer.iter().map(|tensor| &tensor.values));
        self.count_names(ports.flat_map(ports::names).chain(tensors.map(|tensor| &tensor.name)))?;
        let mut scope = Scope { captures: (setting.depth > 0).then(Vec::new), ..Scope::default() };
        scope.define_inputs(proto.input.iter().map(|input| &input.name))?;
        scope.graph.input_ranks = proto.input.iter().map(|input| Some(ports::port(input).ok()?.dims?.len())).collect();
        for tensor in &proto.initializer {
            scope.initialize(&tensor.name, self.initializer(tensor, setting, Weights::dense))?;
        }
        for tensor in &proto.sparse_initializer {
            scope.initialize(&tensor.values.name, self.initializer(tensor, setting, Weights::sparse))?;
        }
        self.fill(scope, &proto.node, proto.output.iter().map(|output| &output.name), setting)
    }

    fn fill<'b>(
        &self,
        mut scope: Scope,
        nodes: &'a [proto::Node],
        outputs: impl Iterator<Item = &'b Bytes>,
        setting: &Setting<'_, 'a>,
    ) -> Result<Scope> {
        ensure!(
            setting.depth < MAX_NESTING,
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
            defined.push(named(&node.output).iter().map(|name| scope.define(name, None)).collect::<Result<Vec<_>>>()?);
        }
        for (proto, outputs) in nodes.iter().zip(defined) {
            let origin = Arc::new(Origin { name: text(name_of(proto)), op_type: text(&proto.op_type) });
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
        proto: &'a proto::Node,
        origin: Arc<Origin>,
        outputs: Vec<VariableId>,
        scope: &mut Scope,
        setting: &Setting<'_, 'a>,
    ) -> Result<Node> {
        check_cancellation(self.parallel)?;
        ensure!(!proto.op_type.is_empty(), InvalidModel, "it names no operator");
        let input = |name: &Bytes| (!name.is_empty()).then(|| scope.resolve(name)).transpose();
        let inputs = named(&proto.input).iter().map(input).collect::<Result<_>>()?;
        let given = attributes::given(proto, setting.call)?;
        if let Some(function) = self.functions.get(&(domain(&proto.domain), &proto.op_type[..], &proto.overload[..])) {
            let body = Subgraph { graph: self.body(function, given, setting.depth + 1)?, captures: Vec::new() };
            let attributes = Attributes::default().with("body", Attribute::Graph(body));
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

        let read = |(name, attribute): Given<'a>| {
            let (name, nested) = (text(name), attribute.graph.is_some());
            let placed =
                |error: crate::Error| if nested { error } else { error.within(format_args!("attribute {name:?}")) };
            let value = self.attribute(attribute, scope, setting).map_err(placed)?;
            Ok((name, value))
        };
        let attributes = Attributes::new(given.into_iter().map(read).collect::<Result<_>>()?)
            .map_err(|name| error!(InvalidModel, "the attribute {name:?} is given twice"))?;
        let (opset, domain) = (self.opset(domain(&proto.domain), setting)?, text(domain(&proto.domain)));
        ensure!(domain != PRIVATE, InvalidModel, "the domain {PRIVATE} is Cameo's own");
        Ok(Node { origin, domain, op_type: text(&proto.op_type), opset, inputs, outputs, attributes })
    }

    fn opset(&self, name: &[u8], setting: &Setting) -> Result<i64> {
        match setting.opsets.version(name).or_else(|| self.opsets.version(name)) {
            Some(version) => Ok(version),
            // Tools that add a node often forget its import.
            None if !name.is_empty() || self.model.ir_version < 3 => Ok(1),
            None => bail!(InvalidModel, "the model imports no opset of the domain {}", domain_name(STANDARD)),
        }
    }

    /// A function's body, with the attributes of one call.
    #[inline(never)]
    fn body(&self, function: &'a proto::Function, given: Vec<Given<'a>>, depth: usize) -> Result<Arc<Graph>> {
        let key = (address(function), depth, given.iter().map(|&(name, value)| (name, address(value))).collect());
        if let Some((graph, size)) = self.bodies.borrow().get(&key) {
            return self.tally.add(*size).map(|()| graph.clone());
        }
        let before = self.tally.size();
        let defaults = function.attribute_defaults.iter().map(|attribute| &attribute.name);
        let domains = function.opset_import.iter().map(|opset| &opset.domain);
        self.count_names(function.input.iter().chain(&function.output).chain(defaults).chain(domains))?;
        let (mut scope, opsets, call) =
            (Scope::default(), Opsets::new(&function.opset_import), Call::new(given, function));
        scope.define_inputs(function.input.iter())?;
        let setting = Setting { opsets: &opsets, call: Some(&call), depth };
        let graph = Arc::new(self.fill(scope, &function.node, function.output.iter(), &setting)?.graph);
        let after = self.tally.size();
        let size = Size { nodes: after.nodes - before.nodes, parts: after.parts - before.parts, bytes: 0 };
        self.bodies.borrow_mut().insert(key, (graph.clone(), size));
        Ok(graph)
    }

    fn attribute(
        &self,
        proto: &'a proto::Attribute,
        scope: &mut Scope,
        setting: &Setting<'_, 'a>,
    ) -> Result<Attribute> {
        if attributes::kind_of(proto)? != kind::GRAPH {
            return self.once(proto, setting, || attributes::value(proto, self.weights));
        }
        let graph = proto.graph.as_ref().ok_or_else(attributes::no_value)?;
        let inner = self.graph(graph, &Setting { depth: setting.depth + 1, ..*setting })?;
        // Each graph on the way out may capture them in turn.
        self.count_names(inner.captures.iter().flatten())?;
        let captures = inner.captures.iter().flatten().map(|name| scope.resolve(name)).collect::<Result<_>>()?;
        Ok(Attribute::Graph(Subgraph { graph: Arc::new(inner.graph), captures }))
    }
}
