//! `GroupedMatMul`, for mixture-of-experts layers: multiplies each row by the weights of the experts that it is routed
//! to.

use cameo_kernels::gemm::{self, Epilogue, Lhs, Packed};

use crate::ops::layout::{ANY, expect, expect_rank};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("GroupedMatMul", 29, grouped_matmul).inputs(3, 4).same_type_inputs(2),
    Schema::native("ExpertMatMul", 1, |reader| built(ExpertMatMul { transposed: reader.required("transposed")? }))
        .types(Types::F32)
        .inputs(3, 4)
        .same_type_inputs(2)
        .domain(PRIVATE),
];

fn grouped_matmul<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [rows, weights, expert_ids] = node.first();
    let bias = node.optional(3);
    let transposed = node.get_or("transB", false)?;
    if rows.dtype() == DType::F32 {
        return call!(ExpertMatMul(rows, weights, expert_ids, bias), transposed = transposed).done();
    }
    let (rows, weights) = (expect_rank(rows, "input", 2), expect_rank(weights, "weights", 3));
    let weights = if transposed { weights.transpose([0, 2, 1]) } else { weights };
    let expert_ids = expect(expert_ids, "group_indices", &[rows.dim(0), node.body.list(&[ANY])]);
    let results = call!(Squeeze(call!(MatMul(rows.unsqueeze([1, 2]), call!(Gather(weights, expert_ids)))), [2]));
    results
        .plus(bias.map(|bias| call!(Gather(expect(bias, "bias", &[weights.dim(0), weights.dim(2)]), expert_ids))))
        .done()
}

struct ExpertMatMul {
    /// Whether each expert's weights are stored as `[N, K]`.
    transposed: bool,
}

impl ExpertMatMul {
    fn k_and_n<T>(&self, [first, second]: [T; 2]) -> [T; 2] {
        if self.transposed { [second, first] } else { [first, second] }
    }
}

impl Operator for ExpertMatMul {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        inputs.check_type(2, Types::SIGNED)?;
        let ([rows, top_k], [experts, height, width]) = (inputs.ranked(2)?, inputs.ranked(1)?);
        let [k, n] = self.k_and_n([height, width]);
        inputs.expect_dims(0, &[rows.clone(), k])?;
        inputs.expect_dims(3, &[experts, n.clone()])?;
        output_dims([rows, top_k, n])
    }

    fn pack(&self, input: usize, weights: TensorRef, resources: Resources) -> Result<Option<Buffer>> {
        let (1, &[experts, height, width]) = (input, weights.dims) else { return Ok(None) };
        let size @ [k, n] = self.k_and_n([height, width]);
        let strides = self.k_and_n([width, 1]);
        let len = gemm::packed_len(resources.isa, k, n);
        let mut packed = Buffer::of_floats(len.saturating_mul(experts), resources.budget)?;
        for (matrix, storage) in
            weights.values()?.chunks((height * width).max(1)).zip(packed.floats_mut().chunks_mut(len.max(1)))
        {
            gemm::pack(resources.isa, resources.parallel, &gemm::Source::matrix(matrix, size, strides), storage);
        }
        Ok(Some(packed))
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let ([k, n], isa, parallel, mut spare) =
            (self.k_and_n([cx.dims(1)[1], cx.dims(1)[2]]), cx.isa(), cx.parallel(), None);
        let (weights, len) = (cx.packed(self, 1, &mut spare)?.floats(), gemm::packed_len(isa, k, n));
        for_each_expert(cx, [k, n], 0, |expert, rows, epilogue, _, output| {
            let rhs = Packed::new(isa, k, n, &weights[expert * len..][..len]);
            gemm::gemm(parallel, &Lhs::new(rows, output.len() / n, k, k), &rhs, epilogue, output, n);
        })
    }
}

/// Runs an operator whose inputs are rows, the experts' weights, each row's experts, and a bias. It calls
/// `multiply(expert, rows, epilogue, scratch, output)` for the rows of each expert, with `scratch_per_row` floats for each.
pub fn for_each_expert(
    cx: &mut Context,
    [k, n]: [usize; 2],
    scratch_per_row: usize,
    multiply: impl Fn(usize, &[f32], &Epilogue, &mut [f32], &mut [f32]),
) -> Result<()> {
    /// The maximum number of rows that are gathered for one GEMM.
    const BLOCK: usize = 192;
    let _ids_charge = cx.budget().charge(cx.input(2).len() * size_of::<i64>())?;
    let (rows, expert_ids, bias) = (cx.values::<f32>(0)?, cx.input(2).ints()?, cx.optional_values::<f32>(3)?);
    let experts = cx.dims(1)[0];
    if let Some(expert_id) = expert_ids.iter().find(|expert_id| !(0..experts as i64).contains(expert_id)) {
        bail!(IndexOutOfRange, "the group index {expert_id} is out of range for {experts} groups");
    }
    // Sorts the output rows by expert, so that each expert's rows can go through one GEMM.
    let mut output_rows = cx.budget().vector(expert_ids.len(), 0)?;
    output_rows.iter_mut().zip(0..).for_each(|(output_row, index)| *output_row = index);
    output_rows.sort_unstable_by_key(|&output_row| expert_ids[output_row]);

    let block = BLOCK.min(output_rows.len());
    let (gathered, rest) = cx.scratch::<f32>(block * (k + n + scratch_per_row))?.split_at_mut(block * k);
    let ((results, scratch), output) = (rest.split_at_mut(block * n), cx.output_values::<f32>(0)?);
    for output_rows in
        output_rows.chunk_by(|&a, &b| expert_ids[a] == expert_ids[b]).flat_map(|output_rows| output_rows.chunks(block))
    {
        cx.resources.check_cancellation()?;
        for (row, output_row) in output_rows.iter().enumerate() {
            gathered[row * k..][..k].copy_from_slice(&rows[output_row / cx.dims(2)[1] * k..][..k]);
        }
        let (expert, count) = (expert_ids[output_rows[0]] as usize, output_rows.len());
        let epilogue = Epilogue { bias: bias.map(|bias| &bias[expert * n..]), ..Epilogue::default() };
        multiply(expert, &gathered[..count * k], &epilogue, scratch, &mut results[..count * n]);
        for (output_row, result) in output_rows.iter().zip(results.chunks(n)) {
            output[output_row * n..][..n].copy_from_slice(result);
        }
    }
    Ok(())
}
