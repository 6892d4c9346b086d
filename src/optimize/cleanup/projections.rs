//! Removing the copies around a dense layer.
//!
//! Where one layer gives the queries, keys and values, and its result is then cut up, each part gets a layer of its own.
//! Attention reads those as they are. One large product is only 1 to 3% faster than three, and the copies cost more.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use cameo_kernels::elementwise::arithmetic::Arithmetic;

use crate::graph::VariableId;
use crate::infer::{Editor, TypedGraph, TypedNode};
use crate::ops::{Dequantize, Dim, Gather, Linear, Reshape, Role, Slice, Split, Wire, product, resolve_axis};
use crate::optimize::rewrite::{PassContext, Rewriter, Transposed, either_way, rewrite_outputs};

/// With fewer rows, the copies cost less than more steps would.
const MIN_ROWS: i64 = 16;
/// A part's columns must be a multiple of this, and at least twice as many, to fill the GEMM's tiles.
const COLUMNS: i64 = 32;

/// A `Linear` of constant weights, and the bias that is added to it.
struct Layer {
    linear: TypedNode,
    bias: Option<VariableId>,
}

impl Layer {
    fn of(graph: &Rewriter, id: VariableId) -> Option<Layer> {
        let is_bias = |&(product, bias): &(VariableId, VariableId)| {
            graph.is_read_once(product)
                && graph.fact(bias).rank() == Some(1)
                && graph.dims(product).is_some_and(|dims| graph.is_constant_along(bias, dims, 1))
        };
        let sum = graph.producer(id).filter(|node| node.arithmetic() == Some(Arithmetic::Add));
        let (product, bias) = sum.and_then(|sum| either_way(sum).find(is_bias)).unzip();
        let linear = graph.made_by::<Linear>(product.unwrap_or(id)).filter(|node| node.inputs.len() == 2)?;
        graph.fact(linear.input(1)?).constant()?;
        Some(Layer { linear: linear.clone(), bias })
    }

    /// Adds it again for another input. `select` gets the weights or the bias, and the axis of their columns.
    fn apply<'a>(&self, body: Editor<'a>, input: Wire<'a>, select: impl Fn(Wire<'a>, usize) -> Wire<'a>) -> Wire<'a> {
        let axis = self.linear.downcast::<Linear>().map_or(1, |linear| linear.k_and_n([0, 1])[1]);
        let weights = self.linear.input(1).map(|weights| select(body.wire(weights), axis));
        body.copy(&self.linear, &[Some(input), weights])[0].plus(self.bias.map(|bias| select(body.wire(bias), 0)))
    }
}

/// A layer whose input was flattened for it, as Gemm needs, reads it as it was. What follows can then be fused.
pub fn unflatten(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let result = node.input(0).filter(|&result| node.is::<Reshape>() && graph.is_read_once(result))?;
    let layer = Layer::of(graph, result)?;
    let flat = layer.linear.input(0)?;
    let source = graph.input_of::<Reshape>(flat)?;
    let ((width, rows), (columns, restored)) =
        (graph.dims(source)?.split_last()?, graph.dims(node.outputs[0])?.split_last()?);
    if rows != restored || graph.dims(flat)?.last()? != width || graph.dims(result)?.last()? != columns {
        return None;
    }
    graph.build(node, |body| layer.apply(body, body.wire(source), |whole, _| whole).id)
}

/// How a layer's result is arranged before it is cut up.
#[derive(Clone)]
struct Arrangement {
    /// The number of the dims before its columns.
    leading: usize,
    /// The dims that its columns are split into.
    columns: Vec<i64>,
    /// Of the Transpose that follows.
    order: Vec<i64>,
}

impl Arrangement {
    fn of(graph: &Rewriter, id: VariableId) -> Option<(Layer, Arrangement)> {
        let plain = Transposed { source: id, order: (0..graph.fact(id).rank()? as i64).collect() };
        let Transposed { source, order } = Transposed::of(graph, id).unwrap_or(plain);
        let result = graph.input_of::<Reshape>(source).unwrap_or(source);
        let (layer, (_, rows)) = (Layer::of(graph, result)?, graph.dims(result)?.split_last()?);
        let columns = graph.dims(source)?.strip_prefix(rows)?.iter().map(Dim::fixed).collect::<Option<Vec<_>>>()?;
        let fits = [source, result].iter().all(|&between| between == id || graph.is_read_once(between))
            && graph.dims(result)?.last()?.is(columns.iter().product())
            && product(rows).fixed().is_none_or(|rows| rows >= MIN_ROWS)
            // The passes for quantized layers need the weights as they are.
            && graph.made_by::<Dequantize>(layer.linear.input(0)?).is_none();
        fits.then_some((layer, Arrangement { leading: rows.len(), columns, order }))
    }

    fn apply<'a>(&self, result: Wire<'a>) -> Wire<'a> {
        let target = [vec![0; self.leading], self.columns.clone()].concat();
        let split = if self.columns.len() == 1 { result } else { result.reshape(target) };
        if self.order.is_sorted() { split } else { split.transpose(self.order.clone()) }
    }

    /// Without an axis of the arranged result, which is one of the columns' and has size 1.
    fn without(mut self, axis: usize) -> Self {
        let dropped = self.order.remove(axis);
        self.columns.remove(dropped as usize - self.leading);
        self.order.iter_mut().for_each(|source| *source -= i64::from(*source > dropped));
        self
    }
}

/// The axis along which a Split, Slice or Gather selects, and the range of each output.
fn selection(graph: &Rewriter, node: &TypedNode) -> Option<(usize, Vec<Range<i64>>)> {
    let dims = graph.dims(node.input(0)?)?;
    let (axis, first) = match (node.downcast::<Split>(), node.downcast::<Gather>()) {
        (Some(split), _) => (split.axis, 0),
        (_, Some(gather)) if graph.dims(node.input(1)?)?.is_empty() => (gather.axis, graph.only_int(node.input(1)?)?),
        _ if node.is::<Slice>() && node.input(Slice::STEPS).is_none_or(|steps| graph.only_int(steps) == Some(1)) => {
            (graph.only_int(node.input(Slice::AXES)?)?, graph.only_int(node.input(Slice::STARTS)?)?)
        }
        _ => return None,
    };
    let axis = resolve_axis(axis, dims.len()).ok()?;
    let whole = dims[axis].fixed()?;
    let mut end = Some(if first < 0 { first + whole } else { first }).filter(|first| (0..whole).contains(first))?;
    let range = |&output: &VariableId| {
        let len = if node.is::<Gather>() { 1 } else { graph.dims(output)?.get(axis)?.fixed()? };
        end += len;
        Some(end - len..end)
    };
    Some((axis, node.outputs.iter().map(range).collect::<Option<_>>()?))
}

/// The result of a part's own layer, how it is arranged, and the axis along which it was selected.
type Part = (VariableId, Arrangement, usize);

fn parts(graph: &mut Rewriter, node: &TypedNode) -> Option<Vec<Part>> {
    let ((axis, ranges), source) = (selection(graph, node)?, node.input(0)?);
    let (layer, whole) = Arrangement::of(graph, source)?;
    let (cut, input) = ((whole.order[axis] as usize).checked_sub(whole.leading)?, layer.linear.input(0)?);
    let others = whole.columns.iter().product::<i64>() / whole.columns[cut];
    let widths = Vec::from_iter(ranges.iter().map(|range| others * (range.end - range.start)));
    let is_computed_once = graph.readers(source)? as i64 * widths.iter().sum::<i64>() <= others * whole.columns[cut];
    if !is_computed_once || widths.iter().any(|width| *width < 2 * COLUMNS || width % COLUMNS != 0) {
        return None;
    }
    let part = |range: Range<i64>| {
        let result = graph.build(node, |body| {
            let selected = layer.apply(body, body.wire(input), |all, axis| {
                let mut dims = Vec::from_iter(all.fact().dims.iter().flatten().filter_map(Dim::fixed));
                let split = [&dims[..axis], &whole.columns, &dims[axis + 1..]].concat();
                dims[axis] = others * (range.end - range.start);
                all.reshape(split).slice((axis + cut) as i64, [range.start], [range.end]).reshape(dims)
            });
            selected.id
        })?;
        // The budget for folding may be spent.
        Layer::of(graph, result)?;
        let mut own = whole.clone();
        own.columns[cut] = range.end - range.start;
        Some((result, own, axis))
    };
    ranges.into_iter().map(part).collect()
}

pub fn split(graph: &mut TypedGraph, context: &PassContext) {
    let (mut read_whole, mut known) = (HashSet::<_>::from_iter(graph.outputs.clone()), HashMap::<_, Part>::new());
    for node in graph.take_needed_nodes() {
        let selects = node.is::<Split>() || node.is::<Slice>() || node.is::<Gather>();
        read_whole.extend(node.inputs.iter().skip(usize::from(selects)).flatten());
        graph.push(node);
    }
    rewrite_outputs(graph, context, |graph, node| {
        let source = node.input(0)?;
        let (parts, drops_axis) = match known.get(&source) {
            // A Squeeze goes before the Transpose, which attention can then absorb.
            Some(part @ &(_, _, axis)) => {
                let (dims, after) = (graph.dims(source)?, graph.dims(node.outputs[0])?);
                let squeezes = dims[axis].is(1) && dims[..axis].iter().chain(&dims[axis + 1..]).eq(after);
                (Some(vec![part.clone()]).filter(|_| squeezes && node.schema.role == Role::Views)?, true)
            }
            None if read_whole.contains(&source) => return None,
            None => (parts(graph, node)?, node.is::<Gather>()),
        };
        let arrange = |part: Part| {
            let arrangement = if drops_axis { part.1.clone().without(part.2) } else { part.1.clone() };
            let output = graph.build(node, |body| arrangement.apply(body.wire(part.0)).id)?;
            known.extend((!drops_axis).then_some((output, part)));
            Some(output)
        };
        parts.into_iter().map(arrange).collect()
    });
}
