//! Fuses a QDQ MatMul or Conv, whose input and weights are both dequantized first, into an int8 GEMM.

use super::matching::dequantized;
use crate::graph::{Constant, VariableId};
use crate::infer::TypedNode;
use crate::ops::{
    BatchedMatMul, Conv, Dequantize, FoldedNode, FusedEpilogue, Int8Inputs, Linear, QuantizedGemm, Wire, integer_conv,
};
use crate::optimize::rewrite::pattern::{Match, Op, Pattern, Var, constant, one_of, op};
use crate::optimize::rewrite::{Fusion, Rewriter};
use crate::tensor::DType;

pub const QDQ: Fusion = Fusion { name: "QDQ into an int8 GEMM", pattern, replace: fuse };

/// As in the attention of a statically quantized transformer.
pub const ACTIVATIONS: Fusion = Fusion {
    name: "a QDQ MatMul of two activations",
    pattern: || op::<BatchedMatMul>([INPUT.of([]), OTHER.of([])]),
    replace: fuse_activations,
};

const OTHER: Op<Dequantize> = Op::new(2);
const INPUT: Op<Dequantize> = Op::new(0);
/// Folding has made a constant of their Dequantize.
const WEIGHTS: Var = Var(1);

/// Sums of this many products of two 8-bit differences always fit 32 bits.
const MAX_K: usize = i32::MAX as usize / (255 * 255);

fn pattern() -> Pattern {
    let operands = || [INPUT.of([]), constant(WEIGHTS)];
    one_of([op::<Linear>(operands()), op::<Conv>(operands())])
}

fn fuse(graph: &mut Rewriter, found: &Match) -> Option<VariableId> {
    let (node, (input, _)) = (found.root, found.get(INPUT));
    let weights = graph.fact(found[WEIGHTS]).constant()?.clone();
    let dequantize = FoldedNode::of(&weights).filter(|folded| folded.downcast::<Dequantize>().is_some())?;
    let channel_axis = graph.query(node, |operator, inputs| operator.open_epilogue(inputs))?.output_channel_axis();
    require_int8_operands(graph, input, &weights, dequantize, channel_axis)?;
    let conv = node.downcast::<Conv>();

    graph.try_build(node, |body| {
        let x = Quantized::new([0, 1, 2].map(|at| input.input(at).map(|id| body.wire(id))));
        let w =
            Quantized::new([0, 1, 2].map(|at| dequantize.input(at).map(|constant| body.constant(constant.clone()))));
        let result = match conv {
            Some(conv) => integer_conv(conv.clone(), x.times(w))?,
            None => {
                let values = if channel_axis == 0 { w.values.transpose([1, 0]) } else { w.values };
                x.times(Quantized { values, ..w }).apply(QuantizedGemm::default())
            }
        };
        Ok(result.plus(node.input(FusedEpilogue::BIAS).map(|bias| body.wire(bias))).id)
    })
}

fn fuse_activations(graph: &mut Rewriter, found: &Match) -> Option<VariableId> {
    let operands = [INPUT, OTHER].map(|name| found.get(name).0);
    for operand in operands {
        let (values, _) = dequantized(graph, operand.outputs[0])?;
        graph.fact(values).rank().filter(|&rank| rank >= 2)?;
    }
    let k = graph.dims(operands[0].outputs[0])?.last()?.fixed();
    graph.require(k.is_some_and(|k| k as usize <= MAX_K), "its sums could overflow 32 bits")?;
    graph.build(found.root, |body| {
        let [a, b] = operands.map(|node| Quantized::new([0, 1, 2].map(|at| node.input(at).map(|id| body.wire(id)))));
        a.times(b).apply(QuantizedGemm::default()).id
    })
}

fn require_int8_operands(
    graph: &Rewriter,
    input: &TypedNode,
    weights: &Constant,
    dequantize: &FoldedNode,
    channel_axis: usize,
) -> Option<()> {
    let (x, dims) = (graph.fact(input.input(0)?), weights.dims());
    let is_8_bits = |dtype| matches!(dtype, DType::U8 | DType::I8);
    graph
        .require(is_8_bits(x.dtype()) && is_8_bits(dequantize.input(0)?.dtype()), "an operand is not int8 or uint8")?;
    graph.require(input.schema.elementwise, "the input has more than one scale")?;
    graph.require(x.rank().is_some_and(|rank| rank >= 2), "the input is not known to have two dims or more")?;
    let is_by_channel = dequantize.downcast::<Dequantize>()?.scales_along(channel_axis, dims.len());
    graph.require(dequantize.schema.elementwise || is_by_channel, "the weights' scales are not by output channel")?;
    let k = dims.iter().product::<usize>() / dims.get(channel_axis)?.max(&1);
    graph.require(k <= MAX_K, "its sums could overflow 32 bits")
}

/// The inputs of a Dequantize, as the integer operators take them.
struct Quantized<'a> {
    values: Wire<'a>,
    scale: Wire<'a>,
    zero_point: Option<Wire<'a>>,
}

impl<'a> Quantized<'a> {
    fn new([values, scale, zero_point]: [Option<Wire<'a>>; 3]) -> Self {
        let [values, scale] = [values, scale].map(|input| input.expect("the schema requires this input"));
        // Lowering has made the zero point a float.
        Quantized { values, scale, zero_point: zero_point.map(|zero| zero.cast(values.dtype()).reshape([-1])) }
    }

    fn times(self, weights: Self) -> Int8Inputs<'a> {
        Int8Inputs {
            values: [self.values, weights.values],
            zero_points: [self.zero_point, weights.zero_point],
            scales: Some(self.scale * weights.scale.reshape([-1])),
            bias: None,
        }
    }
}
