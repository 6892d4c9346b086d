//! Moving transpositions past the nodes that regroup channels or pixels.

use super::{from_channels_last, transpose, transposed};
use crate::graph::{Attribute, VariableId};
use crate::infer::TypedNode;
use crate::ops::{Dim, call, inverse_order, product};
use crate::optimize::rewrite::{Rewriter, either_way, int_attribute};
use crate::tensor::DType;

/// The order that moves the `count` axes after the batch to the end.
fn to_end(rank: usize, count: usize) -> Vec<i64> {
    let mut order: Vec<i64> = (0..rank as i64).collect();
    order[1..].rotate_left(count);
    order
}

/// Past a `Reshape` that splits or joins channels, or pixels, and does not mix them.
pub fn past_reshape(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let (found, target) = (transposed(graph, node.input(0)?)?, node.input(1)?);
    let (before, after) = (graph.dims(node.input(0)?)?, graph.dims(node.outputs[0])?);
    if before.first()? != after.first()? || found.order[0] != 0 {
        return None;
    }
    let same_channels = |&[from, to]: &[usize; 2]| product(&before[1..=from]) == product(&after[1..=to]);
    let choices = (1..after.len() - 1).flat_map(|to| (1..before.len() - 1).map(move |from| [from, to]));
    let remaining = |from: usize| found.followed_by(&to_end(before.len(), from));
    // Best where the source has its channels last already. Else, as in a shuffle, the transposition stays in another form.
    let mut choices = choices.filter(same_channels);
    let [from, to] =
        choices.clone().find(|&[from, _]| remaining(from).is_sorted()).or_else(|| choices.find(|&[_, to]| to == 1))?;
    let (first, last) = (remaining(from), inverse_order(&to_end(after.len(), to)));
    let attributes = node.attributes.clone().with("axes_before", from).with("axes_after", to);
    graph.build(node, |body| {
        let inputs = [transpose(body.wire(found.source), first), target].map(|id| Some(body.wire(id)));
        transpose(body.node("ChannelsLastReshape", &inputs, attributes), last)
    })
}

/// Past a normalization of `[batch, groups, rest]`, from the node that gives it the dims of the images again.
pub fn past_normalization(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let (mut normalize, mut steps) = (node, Vec::new());
    if node.is("Reshape") {
        normalize = graph.producer(node.input(0)?)?;
    }
    // Looking back, a term and then a factor. In any other order they would have to be combined.
    for op_type in ["Add", "Mul"] {
        if !normalize.is(op_type) {
            continue;
        }
        let (value, constant) =
            either_way(normalize).find(|&(value, constant)| is_of_groups(graph, constant, value))?;
        steps.push((normalize.is("Mul"), constant));
        normalize = graph.producer(value)?;
    }
    let (true, [Some(grouped)], Some(&Attribute::Float(epsilon))) =
        (normalize.is("LayerNorm"), &normalize.inputs[..], normalize.attributes.get("epsilon"))
    else {
        return None;
    };
    let [batch, Dim::Fixed(groups @ 1..), _] = graph.dims(*grouped)? else { return None };
    let (mut images, groups) = (*grouped, *groups);
    while let Some(reshape) = graph.made_by(images, "Reshape") {
        images = reshape.input(0)?;
    }
    let (found, dims) = (from_channels_last(graph, images)?, graph.dims(images)?);
    let size = dims[1].fixed().filter(|&channels| channels > 0 && channels % groups == 0)? / groups;
    let is_plain =
        matches!(int_attribute(normalize, "axis", -1), -1 | 2) && int_attribute(normalize, "centred", 1) != 0;
    if !is_plain
        || dims[0] != *batch
        || dims != graph.dims(node.outputs[0])?
        || graph.fact(images).dtype() != DType::F32
    {
        return None;
    }
    graph.build(node, |body| {
        let x = body.wire(found.source);
        let moments = call!(3 of GroupMoments(x), groups = groups, epsilon = epsilon);
        let (mut factor, mut term) = (moments[1], moments[2]);
        for &(is_factor, constant) in steps.iter().rev() {
            let each = call!(Expand(body.wire(constant), [groups, size])).reshape([-1]);
            (factor, term) = if is_factor { (factor * each, term * each) } else { (factor, term + each) };
        }
        transpose((x - moments[0]) * factor + term, found.order)
    })
}

/// Whether `constant` has one value for each group of `value`, or one for all.
fn is_of_groups(graph: &Rewriter, constant: VariableId, value: VariableId) -> bool {
    let (Some(constant), Some([_, groups, _])) = (graph.fact(constant).constant(), graph.dims(value)) else {
        return false;
    };
    matches!(*constant.dims(), [] | [1] | [1, 1] | [1, 1, 1])
        || matches!(*constant.dims(), [count, 1] | [1, count, 1] if groups.is(count as i64))
}
