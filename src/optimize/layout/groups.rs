//! Sinking a Transpose past the nodes that regroup channels or pixels: reshapes, and group normalization.

use cameo_kernels::elementwise::arithmetic::Arithmetic;

use super::sink::transpose;
use crate::graph::VariableId;
use crate::infer::TypedNode;
use crate::ops::{ChannelsLastReshape, Dim, LayerNorm, Reshape, call, inverse_order, product};
use crate::optimize::rewrite::{Rewriter, Transposed, either_way};
use crate::tensor::DType;

/// The order that moves the `count` axes after the batch to the end.
fn to_end(rank: usize, count: usize) -> Vec<i64> {
    let mut order: Vec<i64> = (0..rank as i64).collect();
    order[1..].rotate_left(count);
    order
}

/// Past a `Reshape` that splits or joins channels, or pixels, and does not mix them.
pub fn past_reshape(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let (found, target) = (Transposed::of(graph, node.input(0)?)?, node.input(1)?);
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
    let reshape = ChannelsLastReshape { channel_axes: [from, to], allow_zero: node.downcast::<Reshape>()?.allow_zero };
    graph.build(node, |body| {
        let inputs = [transpose(body.wire(found.source), first), target].map(|id| Some(body.wire(id)));
        transpose(body.apply(reshape, &inputs), last)
    })
}

/// Group normalization as it is lowered: a LayerNorm of `[batch, groups, rest]`, perhaps with a scale and a bias.
struct GroupNorm {
    /// Of `[batch, groups, rest]`.
    grouped: VariableId,
    epsilon: f32,
    scale: Option<VariableId>,
    bias: Option<VariableId>,
}

impl GroupNorm {
    /// The one whose last node is `node`.
    fn ending_at(graph: &Rewriter, node: &TypedNode) -> Option<GroupNorm> {
        // Only a bias after a scale. In any other order they would have to be combined.
        let (node, bias) = peel(graph, node, Arithmetic::Add)?;
        let (node, scale) = peel(graph, node, Arithmetic::Mul)?;
        match (node.downcast()?, &node.inputs[..]) {
            (&LayerNorm { axis: -1 | 2, epsilon, centred: true }, &[Some(grouped)]) => {
                Some(GroupNorm { grouped, epsilon, scale, bias })
            }
            _ => None,
        }
    }
}

/// If `node` is this arithmetic with a constant for each group, the node before it and the constant. Else itself.
fn peel<'a>(
    graph: &'a Rewriter,
    node: &'a TypedNode,
    arithmetic: Arithmetic,
) -> Option<(&'a TypedNode, Option<VariableId>)> {
    if node.arithmetic() != Some(arithmetic) {
        return Some((node, None));
    }
    let (value, constant) = either_way(node).find(|&(value, constant)| is_of_groups(graph, constant, value))?;
    Some((graph.producer(value)?, Some(constant)))
}

/// Past a group or instance normalization. `node` is the one that gives its result the dims of the images again.
pub fn past_group_norm(graph: &mut Rewriter, node: &TypedNode) -> Option<VariableId> {
    let last = if node.is::<Reshape>() { graph.producer(node.input(0)?)? } else { node };
    let GroupNorm { grouped, epsilon, scale, bias } = GroupNorm::ending_at(graph, last)?;
    let [batch, Dim::Fixed(groups @ 1..), _] = graph.dims(grouped)? else { return None };
    let (mut images, groups) = (grouped, *groups);
    while let Some(source) = graph.input_of::<Reshape>(images) {
        images = source;
    }
    let (found, dims) = (Transposed::from_channels_last(graph, images)?, graph.dims(images)?);
    let group_size = dims[1].fixed().filter(|&channels| channels > 0 && channels % groups == 0)? / groups;
    if dims[0] != *batch || dims != graph.dims(node.outputs[0])? || graph.fact(images).dtype() != DType::F32 {
        return None;
    }
    graph.build(node, |body| {
        let x = body.wire(found.source);
        let by_channel = |constant| call!(Expand(body.wire(constant), [groups, group_size])).reshape([-1]);
        let moments = call!(3 of GroupMoments(x), groups = groups, epsilon = epsilon);
        let (mean, mut factor, mut term) = (moments[0], moments[1], moments[2]);
        if let Some(scale) = scale.map(by_channel) {
            (factor, term) = (factor * scale, term * scale);
        }
        let term = term.plus(bias.map(by_channel));
        transpose((x - mean) * factor + term, found.order)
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
