//! Attention, where it is spelled as two products with a softmax between them.

use super::layout::transposed;
use super::pattern::Pattern::{self, Number, Op, Slot};
use super::rewrite::{Rewriter, either_way, int_attribute};
use crate::graph::{Attributes, VariableId};
use crate::infer::TypedNode;
use crate::ops::{Body, Dim, Role, Wire, call};
use crate::tensor::DType;

pub const BY_TOKEN: [i64; 4] = [0, 2, 1, 3];
/// How many biases and masks may stand between the product and the softmax.
const MOST_TERMS: usize = 3;
/// A score that is this low absorbs whatever is added to it.
const HIDDEN: f64 = -1e30;
/// How PyTorch gives zeros for a query that may see no key.
const WITHOUT_NAN: Pattern = Op("Where", &[Op("IsNotANumber", &[Slot(0)]), Number(0.0), Slot(0)]);

/// A variable without the constant factors that it was given last, and their product.
fn unscaled(graph: &Rewriter, mut id: VariableId) -> (VariableId, f64) {
    let peel = |id: VariableId| {
        let node = graph.producer(id)?;
        let same_rank = |inner: VariableId| graph.fact(inner).rank() == graph.fact(id).rank();
        let (inner, factor) = match node.schema.name {
            "Mul" => either_way(node).find_map(|(inner, factor)| Some((inner, graph.fact(factor).single()?)))?,
            "Div" => (node.input(0)?, 1.0 / graph.fact(node.input(1)?).single()?),
            _ => return None,
        };
        same_rank(inner).then_some((inner, factor))
    };
    let mut product = 1.0;
    while let Some((inner, factor)) = peel(id) {
        (id, product) = (inner, product * factor);
    }
    (id, product)
}

/// What is added to the scores.
enum Term {
    Added(VariableId),
    /// A `Where` of a condition, the scores and a number that hides them; this input is the scores.
    Hiding(TypedNode, usize),
}

impl Term {
    fn wire<'a>(&self, body: Body<'a>) -> Wire<'a> {
        match self {
            Term::Added(id) => body.wire(*id),
            Term::Hiding(node, scores) => {
                let mut inputs = [0, 1, 2].map(|input| node.input(input).map(|id| body.wire(id)));
                inputs[*scores] = Some(body.scalar(0f32));
                body.node("Where", &inputs, Attributes::default())
            }
        }
    }
}

/// The product that `id` comes from, its factor, and what is then added to it.
fn scores_of<'a>(graph: &'a Rewriter, id: VariableId, most: usize) -> Option<(&'a TypedNode, f64, Vec<Term>)> {
    let (product, scale) = unscaled(graph, id);
    if let Some(product) = graph.made_by(product, "BatchedMatMul") {
        return Some((product, scale, Vec::new()));
    }
    let (node, most) = (graph.producer(id)?, most.checked_sub(1)?);
    let before = |scores, term| {
        let (product, scale, mut terms) = scores_of(graph, scores, most)?;
        terms.push(term);
        Some((product, scale, terms))
    };
    match node.schema.name {
        "Add" => either_way(node).find_map(|(scores, term)| before(scores, Term::Added(term))),
        "Where" => {
            let hides =
                |input| node.input(input).and_then(|id| graph.fact(id).single()).is_some_and(|low| low <= HIDDEN);
            let scores = [1, 2].into_iter().find(|scores| hides(3 - scores))?;
            // Two of them could add up to -∞, where one only replaces the other.
            before(node.input(scores)?, Term::Hiding(node.clone(), scores)).filter(|(.., terms)| terms.len() == 1)
        }
        _ => None,
    }
}

/// A tensor as `source` transposed by `order`.
struct Operand {
    source: VariableId,
    order: Vec<i64>,
}

impl Operand {
    fn of(graph: &Rewriter, id: VariableId, rank: usize) -> Option<Operand> {
        let plain = || Operand { source: id, order: (0..rank as i64).collect() };
        let operand =
            transposed(graph, id).map_or_else(plain, |found| Operand { source: found.source, order: found.order });
        (graph.fact(id).rank() == Some(rank)).then_some(operand)
    }

    /// Its heads, once each, if neighbouring ones are copies; and how many those are.
    fn unrepeated(&self, graph: &Rewriter, heads: &Dim) -> Option<(Operand, i64)> {
        let repeated = graph.made_by(self.source, "Reshape").filter(|_| self.order.is_sorted())?.input(0)?;
        let spaced = graph.made_by(repeated, "Expand")?.input(0)?;
        let source = graph.producer(spaced).filter(|node| node.schema.role == Role::Views)?.input(0)?;
        let [batch, groups, length, width] = graph.dims(source)? else { return None };
        let copies = &heads.div_exact(groups);
        let has = |id, dims: &[&Dim]| graph.dims(id).is_some_and(|own| own.iter().eq(dims.iter().copied()));
        let fits = has(spaced, &[batch, groups, &Dim::Fixed(1), length, width])
            && has(repeated, &[batch, groups, copies, length, width])
            && has(self.source, &[batch, heads, length, width]);
        Operand::of(graph, source, 4).zip(groups.fixed()).filter(|_| fits)
    }

    /// The tensor in four dims, and whether its tokens come before its heads.
    fn wire<'a>(&self, body: Body<'a>) -> (Wire<'a>, bool) {
        let (source, by_token) = (body.wire(self.source), self.order == BY_TOKEN);
        let ordered = if by_token || self.order.is_sorted() { source } else { source.transpose(self.order.clone()) };
        (if self.order.len() == 3 { ordered.unsqueeze([0]) } else { ordered }, by_token)
    }
}

pub fn fuse_attention(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let output = graph.fact(node.outputs[0]);
    let rank = output
        .rank()
        .filter(|rank| node.is("BatchedMatMul") && output.dtype() == DType::F32 && (3..=4).contains(rank))?;
    let weights = node.input(0).filter(|&weights| graph.is_read_once(weights))?;
    let with_nan = WITHOUT_NAN.find(graph, graph.producer(weights)?).and_then(|slots| slots[0]);
    let softmax = graph.made_by(with_nan.unwrap_or(weights), "Softmax")?;
    let axis = int_attribute(softmax, "axis", if softmax.opset < 13 { 1 } else { -1 });
    let scores = softmax
        .input(0)
        .filter(|&scores| graph.fact(scores).rank() == Some(rank) && [-1, rank as i64 - 1].contains(&axis))?;

    let (product, scale, terms) = scores_of(graph, scores, MOST_TERMS)?;
    let ((queries, query_scale), (keys, key_scale)) =
        (unscaled(graph, product.input(0)?), unscaled(graph, product.input(1)?));
    let scale = Some((scale * query_scale * key_scale) as f32).filter(|scale| scale.is_normal())?;
    let mut operands = [
        Operand::of(graph, queries, rank)?,
        Operand::of(graph, keys, rank)?,
        Operand::of(graph, node.input(1)?, rank)?,
    ];
    operands[1].order.swap(rank - 2, rank - 1);
    let heads = graph.dims(node.outputs[0])?[1].clone();
    let grouped = match [1, 2].map(|input| operands[input].unrepeated(graph, &heads)) {
        [Some((keys, groups)), Some((values, value_groups))]
            if groups == value_groups && graph.dims(queries)?[1] == heads =>
        {
            (operands[1], operands[2]) = (keys, values);
            true
        }
        _ => false,
    };

    graph.build(node, |body| {
        let [queries, keys, values] = operands.each_ref().map(|operand| operand.wire(body));
        let attributes = Attributes::default()
            .with("scale", scale)
            .with("broadcasts", true)
            .with("grouped", grouped)
            .with("masked_rows_are_zero", with_nan.is_some())
            .with("queries_by_token", queries.1)
            .with("keys_by_token", keys.1)
            .with("values_by_token", values.1)
            // The heads are nearly always joined next, by a transposition that this one then cancels.
            .with("output_by_token", rank == 4);
        let attended = body.node(
            "Attend",
            &[
                Some(queries.0),
                Some(keys.0),
                Some(values.0),
                terms.iter().map(|term| term.wire(body)).reduce(|a, b| a + b),
            ],
            attributes,
        );
        if rank == 4 { attended.transpose(BY_TOKEN) } else { call!(Squeeze(attended, [0])) }.id
    })
}
