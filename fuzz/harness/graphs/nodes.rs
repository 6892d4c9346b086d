//! Changes to a graph's operators and to how they are joined.

use cameo::{Bool, Tensor};
use prost::bytes::Bytes;

use super::super::Chance;
use super::proto::{Attribute, Graph, Model, Node, Opset, ValueInfo, kind};
use super::{EXAMPLES, attributes, tensors};

fn new_name(chance: &mut Chance) -> Bytes {
    format!("v{:x}", chance.bits() as u16).into()
}

fn undeclared(name: &Bytes) -> ValueInfo {
    ValueInfo { name: name.clone(), ty: None }
}

fn node(op_type: &'static str, input: &[&Bytes], output: Vec<Bytes>, attribute: Vec<Attribute>) -> Node {
    Node {
        op_type: op_type.into(),
        input: input.iter().copied().cloned().collect(),
        output,
        attribute,
        ..Node::default()
    }
}

fn add_constant(graph: &mut Graph, tensor: &Tensor, chance: &mut Chance) -> Bytes {
    let name = new_name(chance);
    graph.initializer.push(tensors::stored(&name, tensor));
    name
}

/// The variables that the node at `at` may read.
fn names_before(graph: &Graph, at: usize) -> Vec<Bytes> {
    let results = graph.node[..at].iter().flat_map(|node| &node.output);
    let given = graph.initializer.iter().map(|tensor| &tensor.name).chain(graph.input.iter().map(|input| &input.name));
    results.chain(given).cloned().collect()
}

pub fn mutate(graph: &mut Graph, chance: &mut Chance) {
    if graph.node.is_empty() {
        return;
    }
    let at = chance.below(graph.node.len());
    let names = names_before(graph, at);
    let Graph { node: nodes, output: outputs, .. } = graph;
    let chosen = &mut nodes[at];
    match chance.below(12) {
        0..=2 => chance.edit(&mut chosen.input, |chance, _| {
            chance.among(&names).filter(|_| chance.percent(70)).cloned().unwrap_or_default()
        }),
        3 => {
            let old = chosen.output.clone();
            chance
                .edit(&mut chosen.output, |chance, _| if chance.percent(50) { new_name(chance) } else { Bytes::new() });
            outputs.retain(|output| !old.contains(&output.name) || chosen.output.contains(&output.name));
            outputs.extend(chosen.output.iter().filter(|name| !name.is_empty() && !old.contains(name)).map(undeclared));
        }
        4 => chance.edit(outputs, |chance, old| chance.among(&names).map_or(old.clone(), undeclared)),
        5 | 6 => {
            let peers = chance.among(EXAMPLES.values()).expect("there are seeds");
            let peer = chance.one_of(peers);
            (chosen.op_type, chosen.domain) = (peer.op_type.clone(), peer.domain.clone());
            chosen.attribute = peer.attribute.clone();
            chosen.input.resize_with(peer.input.len(), || chance.among(&names).cloned().unwrap_or_default());
        }
        _ => interpose(graph, at, chance),
    }
}

/// Passes an input or an output of a node through a new one, of a kind that the passes look for.
fn interpose(graph: &mut Graph, at: usize, chance: &mut Chance) {
    let (name, is_output) = (new_name(chance), chance.percent(40));
    let Node { input, output, .. } = &mut graph.node[at];
    let Some(edge) = chance.among(if is_output { output } else { input }) else { return };
    let old = std::mem::replace(edge, name.clone());
    let (from, to) = if is_output { (&name, vec![old]) } else { (&old, vec![name.clone()]) };
    let new = match chance.below(10) {
        0 | 1 => {
            node(chance.pick(&["Identity", "Relu", "Transpose", "Shape", "Sigmoid", "Squeeze"]), &[from], to, vec![])
        }
        2 => node("Cast", &[from], to, vec![attributes::int("to", tensors::any_type(chance) as i64)]),
        3 => node("Concat", &[from, from], to, vec![attributes::int("axis", chance.below(4) as i64 - 1)]),
        4..=6 => {
            let other = chance.among(names_before(graph, at)).unwrap_or_default();
            node(chance.pick(&["Add", "Mul", "Sub", "Div", "MatMul"]), &[from, &other], to, vec![])
        }
        _ => {
            // These make tensors that are too large to be in a file, or that are empty and huge.
            let size = |_| if chance.percent(20) { chance.int(1) } else { chance.pick(&[1, 1, 1, 0, 2, 40, 300]) };
            let list = Vec::from_iter((0..8).map(size));
            let list = &list[..chance.pick(&[1, 1, 2, 2, 3, 4, 4, 8])];
            let list = add_constant(graph, &Tensor::from_slice(&[list.len()], list).unwrap(), chance);
            node(
                chance.pick(&["Expand", "Tile", "Tile", "Pad", "Reshape", "Gather", "Unsqueeze"]),
                &[from, &list],
                to,
                vec![],
            )
        }
    };
    graph.node.insert(at + usize::from(is_output), new);
}

pub fn change_opset(model: &mut Model, chance: &mut Chance) {
    if let Some(opset) = chance.among(&mut model.opset_import) {
        opset.version = 1 + chance.below(if opset.domain.is_empty() { 30 } else { 5 }) as i64;
    }
}

/// Adds the donor's graph, with one of its inputs joined to a result of the model's.
pub fn graft(model: &mut Model, donor: Model, chance: &mut Chance) {
    let (Some(graph), Some(mut added)) = (&mut model.graph, donor.graph) else { return };
    let Some(result) = chance.among(&graph.output).map(|output| output.name.clone()) else { return };
    let joined = if chance.percent(70) { added.input.first() } else { chance.among(&added.input) };
    let Some(joined) = joined.map(|input| input.name.clone()) else { return };
    added.input.retain(|input| input.name != joined);
    added.initializer.retain(|tensor| tensor.name != joined);
    let suffix = new_name(chance);
    rename(&mut added, &|name| if *name == joined { result.clone() } else { [&**name, &suffix].concat().into() });
    graph.output.retain(|output| output.name != result);
    graph.node.append(&mut added.node);
    graph.initializer.append(&mut added.initializer);
    graph.input.append(&mut added.input);
    graph.output.append(&mut added.output);
    let is_new = |opset: &Opset| model.opset_import.iter().all(|known| known.domain != opset.domain);
    let opsets = Vec::from_iter(donor.opset_import.into_iter().filter(is_new));
    model.opset_import.extend(opsets);
}

fn rename(graph: &mut Graph, new: &dyn Fn(&Bytes) -> Bytes) {
    let attributes = graph.node.iter_mut().flat_map(|node| &mut node.attribute);
    attributes.flat_map(|attribute| &mut attribute.graph).for_each(|subgraph| rename(subgraph, new));
    let edges = graph.node.iter_mut().flat_map(|node| node.input.iter_mut().chain(&mut node.output));
    let ports = graph.input.iter_mut().chain(&mut graph.output).map(|port| &mut port.name);
    let names = edges.chain(ports).chain(graph.initializer.iter_mut().map(|tensor| &mut tensor.name));
    names.filter(|name| !name.is_empty()).for_each(|name| *name = new(name));
}

/// Moves all the nodes into the branches of an If, or into a Loop that may feed a result back.
pub fn wrap(graph: &mut Graph, chance: &mut Chance) {
    let mut body = Graph { node: std::mem::take(&mut graph.node), output: graph.output.clone(), ..Graph::default() };
    graph.output.iter_mut().for_each(|output| *output = undeclared(&new_name(chance)));
    let results = Vec::from_iter(graph.output.iter().map(|output| output.name.clone()));
    let subgraph = |name: &'static str, body: &Graph| Attribute {
        name: name.into(),
        kind: kind::GRAPH,
        graph: Some(body.clone().into()),
        ..Attribute::default()
    };
    let truth = add_constant(graph, &Tensor::from_slice(&[], &[Bool::from(true)]).unwrap(), chance);
    if chance.percent(30) {
        let branches = vec![subgraph("then_branch", &body), subgraph("else_branch", &body)];
        return graph.node.push(node("If", &[&truth], results, branches));
    }
    let trips = add_constant(graph, &Tensor::from_slice(&[], &[chance.below(4) as i64]).unwrap(), chance);
    let [trip, going, carried] = [(); 3].map(|()| new_name(chance));
    let initial = chance.among(&graph.input).filter(|_| chance.percent(60)).map(|input| input.name.clone());
    rename(&mut body, &|name| if Some(name) == initial.as_ref() { carried.clone() } else { name.clone() });
    body.input = [&trip, &going].into_iter().chain(initial.as_ref().and(Some(&carried))).map(undeclared).collect();
    body.output.insert(0, undeclared(&going));
    let inputs = Vec::from_iter([&trips, &truth].into_iter().chain(&initial));
    graph.node.push(node("Loop", &inputs, results, vec![subgraph("body", &body)]));
}
