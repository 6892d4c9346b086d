//! `MatMulNBits`, and its generic kernel. Weights are dequantized a few rows at a time, so they stay small in memory.

use cameo_kernels::Isa;
use cameo_kernels::gemm::{self, Epilogue, Lhs};
use cameo_kernels::quantize::blocks::{QuantizedRow, dot};

use super::blocks::{BlockLayout, element_count};
use super::nbits_packed::PackedMatMulNBits;
use crate::ops::domains::MICROSOFT;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("MatMulNBits", 1, matmul_nbits)
        .types(Types::F32.and(Types::HALVES))
        .inputs(3, 6)
        .same_type_inputs(1)
        .domain(MICROSOFT),
    Schema::private("GenericMatMulNBits").types(Types::F32).inputs(3, 5).same_type_inputs(1),
];

const WEIGHTS: usize = 1;
const SCALES: usize = 2;
const ZERO_POINTS: usize = 3;
/// `g_idx`: for each index along K, the block whose scale and zero point apply.
const G_IDX: usize = 4;

/// The number of weight rows that a task dequantizes.
const TASK_ROWS: usize = 24;
/// Up to this many input rows, dot products are faster than a tiled GEMM.
const MAX_DOT_ROWS: usize = 4;

fn matmul_nbits<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    ensure!(
        !node.get_or("weight_prepacked", false)?,
        Unsupported,
        "weights that are packed for a GPU are not supported"
    );
    let (a, layout) = (node.input(0), BlockLayout::read(node)?);
    let n = layout.n as i64;
    let mut inputs: Vec<_> = (0..=G_IDX).map(|input| node.optional(input)).collect();
    let bias = node.optional(5).map(|bias| bias.reshape([n]));
    let is_constant = node.input(WEIGHTS).fact().constant().is_some_and(|weights| weights.bytes() > 0);
    if is_constant && inputs[G_IDX].is_none() && matches!(layout.bits, 4 | 8) {
        let inputs = [Some(a), inputs[WEIGHTS], None, None, inputs[SCALES], inputs[ZERO_POINTS]];
        return node.body.apply(PackedMatMulNBits::new(layout), &inputs).plus(bias).done();
    }
    inputs[0] = Some(call!(Flatten(a), axis = -1i64));
    let result = node.body.apply(GenericMatMulNBits(layout), &inputs).transpose([1, 0]);
    result.reshape_to(&[call!(Shape(a), end = -1i64), node.body.list(&[n])]).plus(bias).done()
}

/// The fallback for any bit width, and for weights that are not constant. It computes the transposed result, weights ×
/// inputᵀ, since the GEMM reads its LHS without packing.
#[derive(PartialEq)]
pub struct GenericMatMulNBits(pub BlockLayout);

impl Buildable for GenericMatMulNBits {
    const OP: PrivateOp = PrivateOp::GenericMatMulNBits;
}

/// Dequantizes a row whose blocks are assigned by `g_idx`.
fn dequantize_reordered(isa: Isa, row: QuantizedRow, g_idx: &[i32], weights: &mut [f32]) {
    QuantizedRow { block: weights.len(), scales: &[1.0], zeros: &[0.0], ..row }.dequantize(isa, weights);
    for (weight, &block) in weights.iter_mut().zip(g_idx) {
        *weight = (*weight - row.zeros[block as usize]) * row.scales[block as usize];
    }
}

impl Operator for GenericMatMulNBits {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let [m, k] = inputs.ranked(0)?;
        self.0.check(inputs, &k, [WEIGHTS, SCALES, ZERO_POINTS])?;
        inputs.check_type(G_IDX, Types::of(&[DType::I32]))?;
        let g_idx_len = element_count(inputs, G_IDX);
        let fits = !g_idx_len.differs(self.0.k)
            || g_idx_len.is(self.0.padded_k() as i64)
            || !element_count(inputs, WEIGHTS).differs(0);
        ensure!(fits, ShapeMismatch, "its g_idx has {g_idx_len} elements, but K is {}", self.0.k);
        output_dims([self.0.n.into(), m])
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (isa, parallel) = (cx.isa(), cx.parallel());
        let (input, output) = (cx.values::<f32>(0)?, cx.output_values::<f32>(0)?);
        let (quantized, scales) = (cx.values::<u8>(WEIGHTS)?, cx.values::<f32>(SCALES)?);
        let zero_points = cx.optional(ZERO_POINTS);
        if quantized.is_empty() {
            output.fill(0.0);
            return Ok(());
        }
        let BlockLayout { k, bits, block_size, .. } = self.0;
        let m = cx.dims(0)[0];
        let (blocks, padded_k) = (self.0.block_count(), self.0.padded_k());
        let g_idx = cx.optional_values::<i32>(G_IDX)?.map(|g_idx| &g_idx[..k]);
        if let Some(stray) = g_idx.into_iter().flatten().find(|&&block| block as usize >= blocks) {
            bail!(IndexOutOfRange, "its g_idx names block {stray} of {blocks}");
        }
        let dequantize_row = |index: usize, zeros: &mut [f32], weights: &mut [f32]| {
            self.0.read_zero_points(zero_points, index, zeros);
            let (quantized, scales) = (&quantized[index * (padded_k / 8 * bits)..], &scales[index * blocks..]);
            let row = QuantizedRow { bits, block: block_size, quantized, scales, zeros };
            match g_idx {
                Some(g_idx) => dequantize_reordered(isa, row, g_idx, weights),
                None => row.dequantize(isa, weights),
            }
        };

        let uses_gemm = m > MAX_DOT_ROWS;
        let packed_len = if uses_gemm { gemm::packed_len(isa, k, m) } else { 0 };
        let thread_len = (TASK_ROWS * padded_k + blocks).next_multiple_of(16);
        let scratch = cx.scratch::<f32>(packed_len + parallel.threads() * thread_len)?;
        let (storage, scratch) = scratch.split_at_mut(packed_len);
        let rhs = uses_gemm.then(|| gemm::pack(isa, parallel, &gemm::Source::matrix(input, [k, m], [1, k]), storage));

        parallel.for_each_chunk_with(output, TASK_ROWS * m, scratch, &|start, results, scratch| {
            let (weights, zeros) = scratch[..TASK_ROWS * padded_k + blocks].split_at_mut(TASK_ROWS * padded_k);
            let (first, count) = (start / m, results.len() / m);
            if let Some(rhs) = &rhs {
                for (weights, index) in weights.chunks_mut(padded_k).zip(first..first + count) {
                    dequantize_row(index, zeros, weights);
                }
                let lhs = Lhs::new(weights, count, k, padded_k);
                gemm::gemm(parallel.serial(), &lhs, rhs, &Epilogue::default(), results, m);
                return;
            }
            for (sums, index) in results.chunks_mut(m).zip(first..) {
                dequantize_row(index, zeros, &mut weights[..padded_k]);
                sums.iter_mut().zip(input.chunks(k)).for_each(|(sum, x)| *sum = dot(isa, x, &weights[..k]));
            }
        });
        Ok(())
    }
}
