//! Valid models of every operator, changed a little so that most still load, and then run.
//!
//! An input is an ONNX model. An initializer that is also among the graph's inputs is taken out and
//! fed to the run, and `model_version` seeds the other choices.

mod attributes;
mod nodes;
#[allow(dead_code, reason = "the library uses the rest")]
#[path = "../../../src/onnx/proto.rs"]
mod proto;
mod tensors;

use std::collections::BTreeMap;
use std::sync::{LazyLock, OnceLock};

use cameo::{Code, Model, ModelData, Port, ProfileTableBuilder, Result, Tensor, Value};
use prost::Message;
use prost::bytes::Bytes;

use super::{Chance, Target, running, watch};

/// See the module.
pub static TARGET: Target = Target { name: "graphs", bytewise_percent: 0, check, mutate, seeds: OnceLock::new() };

static DONORS: LazyLock<Vec<proto::Model>> =
    LazyLock::new(|| TARGET.seeds().iter().filter_map(|seed| proto::Model::decode(&**seed).ok()).collect());

/// The seeds' nodes, by their operator.
static EXAMPLES: LazyLock<BTreeMap<Bytes, Vec<&proto::Node>>> = LazyLock::new(|| {
    let mut examples: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for node in DONORS.iter().flat_map(|model| &model.graph).flat_map(|graph| &graph.node) {
        examples.entry(node.op_type.clone()).or_default().push(node);
    }
    examples
});

/// These give other results in each run.
const RANDOM: [&str; 4] = ["Random", "Bernoulli", "Multinomial", "Dropout"];
/// With these, a float that is rounded otherwise can change dims, or fail a run.
const DECIDING: [&str; 10] =
    ["NonZero", "Unique", "Compress", "NonMaxSuppression", "Cast", "Arg", "TopK", "Range", "If", "Loop"];

/// The property tests would otherwise pass over a new operator.
pub fn expect_a_seed_for_each_operator() {
    let mut lacking = Vec::from_iter(cameo::operators().iter().map(|operator| operator.op_type));
    lacking.retain(|name| !EXAMPLES.contains_key(name.as_bytes()));
    assert!(lacking.is_empty(), "give these operators a generator, or a seed in fuzz/seeds: {lacking:?}");
}

fn mutate(input: &[u8], chance: &mut Chance) -> Vec<u8> {
    let mut model = proto::Model::decode(input).unwrap_or_default();
    model.model_version = Some(chance.below(1 << 14) as i64);
    let graph = model.graph.get_or_insert_default();
    match chance.below(100) {
        0..=4 => nodes::change_opset(&mut model, chance),
        5..=9 => nodes::graft(&mut model, chance.one_of(&DONORS).clone(), chance),
        10..=11 => nodes::wrap(graph, chance),
        12..=19 => tensors::change_feeding(graph, chance),
        20..=22 if !model.functions.is_empty() => {
            let function = chance.among(&mut model.functions).expect("there is one");
            let mut body = proto::Graph { node: std::mem::take(&mut function.node), ..Default::default() };
            mutate_graph(&mut body, chance);
            function.node = body.node;
        }
        _ => mutate_graph(graph, chance),
    }
    model.encode_to_vec()
}

fn mutate_graph(graph: &mut proto::Graph, chance: &mut Chance) {
    let subgraphs = graph.node.iter_mut().flat_map(|node| &mut node.attribute).flat_map(|found| &mut found.graph);
    if let Some(subgraph) = chance.among(subgraphs).filter(|_| chance.percent(50)) {
        return mutate_graph(subgraph, chance);
    }
    match chance.below(10) {
        0..=2 => chance.among(&mut graph.node).into_iter().for_each(|node| attributes::mutate(node, chance)),
        3..=4 => nodes::mutate(graph, chance),
        _ => tensors::mutate(graph, chance),
    }
}

fn check(input: &[u8]) {
    let Ok(mut model) = proto::Model::decode(input) else { return };
    let chance = &mut Chance::new(model.model_version.unwrap_or(0) as u64);
    let Some(graph) = &mut model.graph else { return };
    let is_fed = |tensor: &mut proto::Tensor| graph.input.iter().any(|input| input.name == tensor.name);
    let fed = graph.initializer.extract_if(.., is_fed);
    let given: BTreeMap<_, _> = fed.filter_map(|tensor| Tensor::from_proto(&tensor.encode_to_vec()).ok()).collect();
    let Ok(data) = ModelData::from_bytes(&model.encode_to_vec(), None) else { return };
    let Ok(table) = ProfileTableBuilder::default().build(&data) else { return };
    let feed = |port: &Port| given.get(&port.name).cloned().map(Value::from).or_else(|| running::made_up(port, chance));
    let feeds = table.inputs().iter().map(feed).collect::<Option<Vec<_>>>();

    let threads = if chance.percent(3) { "3" } else { "1" };
    let precision = if chance.percent(10) { "bf16" } else { "f32" };
    let optimized = running::build(&table, &data, &[("threads", threads), ("precision", precision)]);
    let plain = running::build(&table, &data, &[("threads", "1"), ("optimize", "false")]);
    let Some(feeds) = feeds else { return };
    let expected = plain.and_then(|mut plain| running::run(&mut plain, &feeds));
    let operators = Vec::from_iter(data.operators().into_iter().map(|operator| operator.op_type));
    let has_any = |starts: &[&str]| operators.iter().any(|name| starts.iter().any(|start| name.starts_with(start)));
    let report = |kind: &str, message| watch::report(&format!("{kind} {}", operators.join(" ")), message);

    let found = optimized.and_then(|mut model| {
        let found = running::run(&mut model, &feeds);
        run_other_shapes(&mut model, &feeds, chance);
        if let (Ok(first), Ok(last)) = (&found, running::run(&mut model, &feeds))
            && !has_any(&RANDOM)
            && !first.iter().zip(&last).all(|(first, last)| running::same_bits(first, last))
        {
            report("unsteady", format!("the same inputs gave other results: {first:?}, then {last:?}"));
        }
        found
    });
    if !has_any(&RANDOM) && !has_any(&DECIDING) && !agree(&expected, &found) {
        report("optimized", format!("it gives {expected:?} as it stands, and {found:?} optimized"));
    }
}

/// Whether the passes kept the types and dims. They may drop a node that would fail, and need other memory.
fn agree(plain: &Result<Vec<Value>>, optimized: &Result<Vec<Value>>) -> bool {
    match (plain, optimized) {
        (Ok(plain), Ok(optimized)) => plain.iter().zip(optimized).all(|(a, b)| running::alike(a, b, |_, _| true)),
        (Ok(_), Err(error)) => matches!(error.code(), Code::ResourceExhausted | Code::DeadlineExceeded),
        (Err(_), _) => true,
    }
}

/// Runs with one size replaced by another, in most of the free dims that have it.
fn run_other_shapes(model: &mut Model, feeds: &[Value], chance: &mut Chance) {
    let sizes = Vec::from_iter(feeds.iter().filter_map(|feed| feed.as_tensor().ok()).flat_map(Tensor::dims));
    for _ in 0..2 {
        let (old, new) = (chance.among(&sizes).map(|&&size| size), chance.size());
        let resize = |(port, feed): (&Port, &Value)| {
            let tensor = feed.as_tensor().ok()?;
            let size = |(axis, &size): (usize, &usize)| {
                let is_free = port.dims.as_ref().is_none_or(|dims| dims.get(axis) == Some(&None));
                if is_free && Some(size) == old && chance.percent(90) { new } else { size }
            };
            running::refilled(tensor, &Vec::from_iter(tensor.dims().iter().enumerate().map(size))).map(Value::from)
        };
        let resized = model.inputs().iter().zip(feeds).map(resize).zip(feeds);
        let resized = Vec::from_iter(resized.map(|(resized, feed)| resized.unwrap_or_else(|| feed.clone())));
        _ = running::run(model, &resized);
    }
}
