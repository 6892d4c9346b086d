//! Rewrites the parts of tract's graph that tract-cuda would run incorrectly or slowly.

use tract_onnx::tract_core::broadcast::multi_broadcast;
use tract_onnx::tract_core::internal::*;
use tract_onnx::tract_core::ops::array::{Gather, MultiBroadcastTo};
use tract_onnx::tract_core::ops::binary::TypedBinOp;
use tract_onnx::tract_core::ops::einsum::prefix_matmul::{PrefixMatMul, rewrite_einsum_to_prefix_matmul};
use tract_onnx::tract_core::ops::element_wise::ElementWiseOp;
use tract_onnx::tract_core::ops::logic::comp_ne;
use tract_onnx::tract_core::ops::math::{IsNan, Sign};
use tract_onnx::tract_core::ops::nn::Softmax;

use crate::backend::compiled::check_indices;

/// tract-cuda is configured to leave nodes with this marker in their name on the CPU.
pub const ON_THE_CPU: &str = "(kept on the CPU)";

/// CUDA's limit on the y and z dims of a launch grid.
const MAX_GRID_DIM: i64 = 65_535;

pub fn rewrite(model: &mut TypedModel) -> TractResult<()> {
    rewrite_einsum_to_prefix_matmul(model, false)?;
    Rewriter::default()
        .with_rule_for("canonical-matmul", canonicalize_matmul)
        .with_rule_for("checked-gather", checked_gather)
        .with_rule_for("nan-by-comparison", nan_by_comparison)
        .rewrite(&(), model)?;
    for id in 0..model.nodes.len() {
        let node = model.node(id);
        for output in &node.outputs {
            let fits_i32 = volume(&output.fact.shape).is_some_and(|elements| i32::try_from(elements).is_ok());
            ensure!(fits_i32, "{} has more elements than the GPU's kernels can count", node.name);
        }
        if needs_the_cpu(node, &model.node_input_facts(id)?) {
            model.node_mut(id).name += &format!(" {ON_THE_CPU}");
        }
    }
    Ok(())
}

fn volume(dims: &[TDim]) -> Option<i64> {
    dims.iter().product::<TDim>().as_i64()
}

fn needs_the_cpu(node: &TypedNode, inputs: &[&TypedFact]) -> bool {
    if let Some(gather) = node.op_as::<Gather>() {
        let blocks = [&inputs[0].shape[..gather.axis], &inputs[1].shape[..]];
        return blocks.into_iter().any(|dims| volume(dims) > Some(MAX_GRID_DIM));
    }
    let has_many_axes = node.op_as::<Softmax>().is_some_and(|softmax| softmax.axes.len() != 1);
    let drops_nan = node.op_as::<ElementWiseOp>().is_some_and(|op| op.0.is::<Sign>());
    // The kernels compute these through float32, or divide by zero silently.
    let unsafe_on_integers = |op: &TypedBinOp| ["Min", "Max", "Pow", "Div"].contains(&op.0.name());
    has_many_axes || drops_nan || (node.op_as().is_some_and(unsafe_on_integers) && inputs[0].datum_type.is_integer())
}

/// Rewrites a matmul to the one form that tract-cuda runs directly: K is the last axis of both operands, and their
/// batch dims are equal or absent. Otherwise tract-cuda copies and transposes a weight for each batch item in every
/// run, and broadcasts some unequal batch dims incorrectly.
fn canonicalize_matmul(
    _: &(),
    model: &TypedModel,
    node: &TypedNode,
    name: &str,
    op: &PrefixMatMul,
) -> TractResult<Option<TypedModelPatch>> {
    let facts = model.node_input_facts(node.id)?;
    let batch_rank = facts[0].rank() - 2;
    let batches = [&facts[0].shape[..batch_rank], &facts[1].shape[..batch_rank]];
    let is_unbatched = batches.map(|batch| volume(batch) == Some(1));
    // cuBLAS rejects empty operands.
    ensure!(volume(&facts[0].shape) != Some(0), "an operand of {name} is empty");
    let canonical = PrefixMatMul { transpose_a: false, transpose_b: true, transpose_c: false, ..*op };
    rule_if!(*op != canonical || batches[0] != batches[1]);

    let mut patch = TypedModelPatch::default();
    let mut operands = patch.taps(model, &node.inputs)?;
    let mut wire = |op: Box<dyn TypedOp>, inputs: &[OutletId]| -> TractResult<(OutletId, TVec<TDim>)> {
        let output = patch.wire_node(format!("{name}.{}", patch.nodes.len()), op, inputs)?[0];
        Ok((output, patch.outlet_fact(output)?.shape.to_tvec()))
    };
    let transposition = || Box::new(AxisOp::Move(batch_rank, batch_rank + 1));
    let mut shapes = [facts[0].shape.to_tvec(), facts[1].shape.to_tvec()];
    for (side, needs_transpose) in [op.transpose_a, !op.transpose_b].into_iter().enumerate() {
        if needs_transpose {
            (operands[side], shapes[side]) = wire(transposition(), &[operands[side]])?;
        }
    }
    // An operand that is shared by the whole batch becomes the RHS. Swapping the operands transposes the result.
    let swapped = if is_unbatched[0] == is_unbatched[1] { op.transpose_c } else { is_unbatched[0] };
    if swapped {
        operands.swap(0, 1);
        shapes.swap(0, 1);
    }
    let mut result = if is_unbatched[0] != is_unbatched[1] {
        // Fold the LHS's batch dims into its rows, so that one GEMM does the whole batch.
        let rows: TVec<TDim> = shapes[0][..=batch_rank].into();
        let mut joined = tvec![1.to_dim(); batch_rank];
        joined.push(rows.iter().product());
        let all_rows = wire(Box::new(AxisOp::Reshape(0, rows.clone(), joined.clone())), &[operands[0]])?.0;
        let result = wire(Box::new(canonical), &[all_rows, operands[1]])?.0;
        wire(Box::new(AxisOp::Reshape(0, joined, rows)), &[result])?.0
    } else {
        let batch = multi_broadcast(&batches)?;
        for (operand, shape) in operands.iter_mut().zip(shapes).filter(|(_, shape)| shape[..batch_rank] != *batch) {
            let shape = batch.iter().chain(&shape[batch_rank..]).collect();
            *operand = wire(Box::new(MultiBroadcastTo { shape }), &[*operand])?.0;
        }
        wire(Box::new(canonical), &operands)?.0
    };
    if swapped != op.transpose_c {
        result = wire(transposition(), &[result])?.0;
    }
    patch.shunt_outside(model, node.id.into(), result)?;
    Ok(Some(patch))
}

/// Rewrites IsNaN(x) as x != x. IsNaN has no GPU kernel, and PyTorch exports one after each attention softmax, so all
/// the scores would be copied to the CPU.
fn nan_by_comparison(
    _: &(),
    model: &TypedModel,
    node: &TypedNode,
    _name: &str,
    op: &ElementWiseOp,
) -> TractResult<Option<TypedModelPatch>> {
    rule_if!(op.0.is::<IsNan>());
    TypedModelPatch::replace_single_op(model, node, &[node.inputs[0]; 2], TypedBinOp(comp_ne(), None)).map(Some)
}

/// Checks a Gather's indices before they reach the GPU, where a bad index would read another tensor or break CUDA for
/// the whole process.
fn checked_gather(
    _: &(),
    model: &TypedModel,
    node: &TypedNode,
    name: &str,
    op: &Gather,
) -> TractResult<Option<TypedModelPatch>> {
    let facts = model.node_input_facts(node.id)?;
    let check = CheckIndices { length: facts[0].shape[op.axis].to_usize()?, node: name.into() };
    if let Some(indices) = &facts[1].konst {
        return check_indices(indices, check.length, name).map(|()| None);
    }
    rule_if!(!model.node(node.inputs[1].node).op_is::<CheckIndices>());
    let mut patch = TypedModelPatch::default();
    let inputs = patch.taps(model, &node.inputs)?;
    let indices = patch.wire_node(format!("{name}.indices"), check, &[inputs[1]])?[0];
    let gathered = patch.wire_node(name, op.clone(), &[inputs[0], indices])?[0];
    patch.shunt_outside(model, node.id.into(), gathered)?;
    Ok(Some(patch))
}

/// Checks indices and passes them through. tract-cuda does not know this operator, so it runs on the CPU.
#[derive(Clone, Debug, PartialEq, Eq)]
struct CheckIndices {
    length: usize,
    node: String,
}

impl Op for CheckIndices {
    fn name(&self) -> StaticName {
        "CheckIndices".into()
    }

    op_as_typed_op!();
}

impl EvalOp for CheckIndices {
    op_out_of_plan!();

    fn eval(&self, _: &EvalContext, inputs: TVec<TValue>) -> TractResult<TVec<TValue>> {
        check_indices(&inputs[0], self.length, &self.node).map(|()| inputs)
    }
}

impl TypedOp for CheckIndices {
    fn output_facts(&self, inputs: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        Ok(tvec![inputs[0].without_value()])
    }

    as_op!();
}
