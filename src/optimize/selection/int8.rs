//! Selects the float32 layers that `precision=int8` rounds, and reports why the others stay as they are.

use cameo_kernels::conv::window::MAX_AXES;
use cameo_kernels::quantize::rows::{MAX_BLOCK, RowFormat};

use crate::graph::{Constant, VariableId};
use crate::infer::{TypedGraph, TypedNode};
use crate::ops::{Conv, Instance, Int8Conv, Int8Linear, LayerNorm, Linear, QuantizeRows, Recurrence};
use crate::optimize::rewrite::{PassContext, Precision, Rewriter, rewrite_outputs};
use crate::tensor::DType;

/// With fewer input or output channels, quantizing the input costs more than int8 saves.
const MIN_CHANNELS: usize = 32;
/// Likewise, with fewer weights.
const MIN_WEIGHTS: usize = 4096;
/// Convolutions of fewer input channels gain little, and come early, where errors matter most: ResNet-50's cause three
/// quarters of its error.
const MIN_CONV_INPUTS: usize = 80;
/// The weights of a layer that are looked at to judge it, about.
const SAMPLE_LEN: usize = 1 << 14;
/// The most that the largest weight of a block may be of the mean size of its weights, on average. At this ratio, that
/// mean is four steps of the scale.
const MAX_OUTLIER_RATIO: f32 = 32.0;
/// The same for the scale of a normalization. GPT-2's last one has 13, and its logits would be off by a tenth.
const MAX_GAIN_RATIO: f32 = 10.0;
/// The nodes that are followed back in search of where a layer's input is made.
const MAX_COPIES: usize = 8;

/// Why a layer stays in float32.
type Refusal = &'static str;

pub fn select(graph: &mut TypedGraph, context: &PassContext) {
    rewrite_outputs(graph, context, round_layer);
}

fn round_layer(graph: &mut Rewriter, node: &TypedNode) -> Option<Vec<VariableId>> {
    let (linear, conv, recurrence) =
        (node.downcast::<Linear>(), node.downcast::<Conv>(), node.downcast::<Recurrence>());
    let is_allowed = linear.is_some_and(|linear| linear.allows_int8) || recurrence.is_some_and(|own| own.allows_int8);
    (is_allowed || graph.context.precision == Precision::Int8).then_some(())?;
    let weights = graph.fact(node.input(1)?).constant().filter(|weights| weights.dtype() == DType::F32)?;
    let [inputs, outputs] = match *weights.dims() {
        [rows, columns] if recurrence.is_some() => [columns, rows],
        [rows, columns] => linear?.k_and_n([rows, columns]),
        [outputs, inputs, ref taps @ ..] if conv.is_some() && taps.len() <= MAX_AXES => [inputs, outputs],
        _ => return None,
    };
    let verdict = match () {
        () if conv.is_some_and(|conv| conv.groups > 1) => Err("it has several groups, which gain nothing"),
        () if inputs.min(outputs) < MIN_CHANNELS || weights.bytes() < 4 * MIN_WEIGHTS => Err("it is too small to gain"),
        () if conv.is_some() && inputs < MIN_CONV_INPUTS => {
            Err("it has few input channels, and would lose more than it gains")
        }
        () if is_allowed => Ok(()),
        () => judge_loss(graph, node, weights),
    };
    graph.context.report.borrow_mut().note_layer(&node.origin, verdict.err());
    let format = verdict.ok().map(|()| RowFormat::unsigned(inputs, MAX_BLOCK))?;
    graph.build(node, |body| {
        let mut inputs = body.wires(&node.inputs);
        if let Some(recurrence) = recurrence {
            let rounded = node.with_operator(Instance::new(recurrence.with_rounded_weights(format)));
            return body.copy(&rounded, &inputs).into_iter().map(|output| output.id).collect();
        }
        inputs[0] = Some(body.apply(QuantizeRows(format), &inputs[..1]));
        let of_linear = linear.map(|linear| body.apply(Int8Linear(*linear, format), &inputs));
        let of_conv = conv.map(|conv| body.apply(Int8Conv(conv.clone(), format), &inputs));
        Vec::from_iter(of_linear.or(of_conv).map(|output| output.id))
    })
}

fn judge_loss(graph: &Rewriter, node: &TypedNode, weights: &Constant) -> Result<(), Refusal> {
    let source = node.input(0).filter(|_| !node.is::<Recurrence>()).map(|input| before_copies(graph, input));
    if source.is_some_and(|source| graph.producer(source).is_none() && graph.fact(source).constant().is_none()) {
        return Err("it reads an input of the model, whose features may differ widely in size");
    }
    if source.and_then(|source| gain_ratio(graph, source)).is_some_and(|ratio| ratio > MAX_GAIN_RATIO) {
        return Err("the normalization before it makes a few channels far larger than the others");
    }
    match outlier_ratio(graph, weights) {
        Some(ratio) if ratio <= MAX_OUTLIER_RATIO => Ok(()),
        Some(_) => Err("a few of its weights are so large that the others would be lost"),
        None => Err("its weights cannot be read to judge them"),
    }
}

/// The variable that `id` is a rearrangement or a part of.
fn before_copies(graph: &Rewriter, id: VariableId) -> VariableId {
    let source = |&id: &VariableId| graph.producer(id).filter(|node| node.schema.copies)?.input(0);
    std::iter::successors(Some(id), source).take(MAX_COPIES + 1).last().unwrap_or(id)
}

/// The largest size of `values` over their mean size.
fn peak_to_mean(values: &[f32]) -> f32 {
    let (largest, sum) = values.iter().fold((0f32, 0.0), |(largest, sum), x| (largest.max(x.abs()), sum + x.abs()));
    if sum == 0.0 { 1.0 } else { largest * values.len() as f32 / sum }
}

/// That of the scale of the LayerNorm that gives `id`.
fn gain_ratio(graph: &Rewriter, id: VariableId) -> Option<f32> {
    let norm = graph.producer(id).filter(|node| node.is::<LayerNorm>())?;
    let scale = graph.fact(norm.input(LayerNorm::SCALE)?).constant().filter(|scale| graph.context.may_read(scale))?;
    Some(peak_to_mean(scale.load(graph.context.resources.budget).ok()?.dense().values().ok()?))
}

/// The mean, over the first blocks of weights as they are stored, of a block's largest size over its mean size.
fn outlier_ratio(graph: &Rewriter, weights: &Constant) -> Option<f32> {
    let (rows, len) = (weights.dims()[0], weights.bytes() / size_of::<f32>());
    let sample = weights.rows(0..rows.min(SAMPLE_LEN.div_ceil(len / rows))).unwrap_or_else(|| weights.clone());
    let sample = graph.context.may_read(&sample).then(|| sample.load(graph.context.resources.budget).ok())??;
    let blocks = sample.dense().values::<f32>().ok()?.chunks(MAX_BLOCK).take(SAMPLE_LEN / MAX_BLOCK);
    Some(blocks.clone().map(peak_to_mean).sum::<f32>() / blocks.len() as f32)
}
