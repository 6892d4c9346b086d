//! Fuses the Cast and the scale that follow an int8 GEMM or convolution into it.

use super::matching::int8_gemm;
use crate::graph::VariableId;
use crate::ops::{Cast, Int8Epilogue};
use crate::optimize::rewrite::pattern::{Match, Var, op, var};
use crate::optimize::rewrite::{Fusion, Rewriter};
use crate::tensor::DType;

pub const SCALE: Fusion = Fusion {
    name: "a scale into an int8 GEMM",
    pattern: || op::<Cast>([int8_gemm().bind(GEMM)]).bind(FLOATS) * var(SCALES),
    replace: fuse,
};

const GEMM: Var = Var(0);
const FLOATS: Var = Var(1);
const SCALES: Var = Var(2);

fn fuse(graph: &mut Rewriter, found: &Match) -> Option<VariableId> {
    let gemm = found.node(GEMM);
    let sums = gemm.outputs[0];
    if gemm.inputs.len() > Int8Epilogue::SCALES || graph.fact(found.output()).dtype() != DType::F32 {
        return None;
    }
    let is_by_column = match graph.dims(found[SCALES])? {
        [] => true,
        [count] => count.is(1) || Some(count) == graph.dims(sums)?.last(),
        _ => false,
    };
    graph.require(is_by_column, "it is not one scale, or a list with one for each column")?;
    let is_alone = graph.is_read_once(sums) && graph.is_read_once(found[FLOATS]);
    graph.require(is_alone, "other nodes read the result without it")?;
    let mut inputs = gemm.inputs.clone();
    inputs.resize(Int8Epilogue::SCALES, None);
    inputs.push(Some(found[SCALES]));
    graph.copy(gemm, &inputs)
}
