//! Fuses the Quantize after an int8 GEMM or convolution into it, and then the quantized Add of a residual block.

use cameo_kernels::elementwise::activation::Activation;
use cameo_kernels::gemm::int8::Addend;

use super::matching::{dequantized, epilogue_of, int8_gemm, quantize, quantizes, with_epilogue};
use crate::graph::VariableId;
use crate::infer::TypedNode;
use crate::ops::{Dequantize, Facts, FusedEpilogue, Int8Epilogue};
use crate::optimize::rewrite::pattern::{Match, Pattern, Var, any_unary, one_of, op};
use crate::optimize::rewrite::{Fusion, Rewriter};

pub const QUANTIZE: Fusion = Fusion {
    name: "a Quantize into an int8 GEMM",
    pattern: || quantize(int8_gemm().bind(GEMM)),
    replace: fuse_quantize,
};

pub const ADD: Fusion = Fusion { name: "a quantized Add into an int8 GEMM", pattern: add_pattern, replace: fuse_add };

const GEMM: Var = Var(0);
const RESULT: Var = Var(1);
const OTHER: Var = Var(2);
const SUM: Var = Var(3);
const ACTIVATED: Var = Var(4);

fn fuse_quantize(graph: &mut Rewriter, found: &Match) -> Option<VariableId> {
    let (gemm, quantization) = (found.node(GEMM), quantizes(graph, found.root));
    graph.require(graph.is_read_once(found[GEMM]), "other nodes read the result without it")?;
    graph.require(has_plain_residual(graph, gemm), "a residual before it may broadcast")?;
    graph.copy(&with_epilogue(gemm, Int8Epilogue { quantization, ..epilogue_of(gemm)? }), &gemm.inputs)
}

/// Whether it has no float residual, or one of exactly the dims of its sums.
fn has_plain_residual(graph: &Rewriter, gemm: &TypedNode) -> bool {
    let (Some(residual), Some(operator)) = (gemm.input(FusedEpilogue::RESIDUAL), gemm.operator()) else { return true };
    let operands = graph.facts_of(&gemm.inputs[..FusedEpilogue::BIAS]);
    let of_sums = operator.infer(&Facts::new(&operands, 1)).ok().and_then(|mut dims| dims.swap_remove(0));
    of_sums.is_some() && of_sums == graph.fact(residual).dims
}

fn add_pattern() -> Pattern {
    let sum = || (op::<Dequantize>([int8_gemm().bind(GEMM)]).bind(RESULT) + op::<Dequantize>([]).bind(OTHER)).bind(SUM);
    quantize(one_of([sum(), any_unary(sum()).bind(ACTIVATED)]))
}

fn fuse_add(graph: &mut Rewriter, found: &Match) -> Option<VariableId> {
    let (gemm, epilogue) = (found.node(GEMM), epilogue_of(found.node(GEMM))?);
    let ((_, of_result), (other, from)) = (dequantized(graph, found[RESULT])?, dequantized(graph, found[OTHER])?);
    let bounds = match found.has(ACTIVATED).then(|| graph.activation_of(found.node(ACTIVATED))) {
        None => (f32::NEG_INFINITY, f32::INFINITY),
        Some(Some(Activation::Clamp(low, high))) => (low, high),
        Some(_) => return None,
    };
    epilogue.quantization.filter(|own| epilogue.addend.is_none() && own.zero == of_result.zero)?;
    let is_alone =
        [GEMM, RESULT, SUM, ACTIVATED].into_iter().all(|step| !found.has(step) || graph.is_read_once(found[step]));
    (is_alone && other != found[GEMM] && graph.dims(other)? == graph.dims(found[GEMM])?).then_some(())?;
    let addend = Addend { result_scale: of_result.scale, from, bounds, to: quantizes(graph, found.root)? };
    let mut inputs = gemm.inputs.clone();
    inputs.resize(Int8Epilogue::ADDEND, None);
    inputs.push(Some(other));
    graph.copy(&with_epilogue(gemm, Int8Epilogue { addend: Some(addend), ..epilogue }), &inputs)
}
