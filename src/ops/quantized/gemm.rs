//! `QuantizedGemm`: the exact int8 GEMM that the quantized matmuls decompose into.

use cameo_kernels::elementwise::activation::Activation;
use cameo_kernels::gemm::int8::{Int8Gemm, Int8Layout};
use cameo_kernels::quantize::linear::Int8Slice;

use super::INT8_TYPES;
use super::epilogue::{Int8Epilogue, int8_slice};
use crate::ops::matmul::FusedEpilogue;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::private("QuantizedGemm")
    .role(Role::Converts)
    .types(INT8_TYPES)
    .inputs(2, Int8Epilogue::INPUTS)
    .same_type_inputs(1)];

/// `MatMul` of int8 or uint8 tensors of at least two dims, minus their zero points.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct QuantizedGemm {
    pub epilogue: Int8Epilogue,
}

impl Buildable for QuantizedGemm {
    const OP: PrivateOp = PrivateOp::QuantizedGemm;
}

impl TakesEpilogue for QuantizedGemm {
    fn with_activation(&self, activation: Activation) -> Instance {
        Instance::new(QuantizedGemm { epilogue: Int8Epilogue { float: FusedEpilogue { activation }, ..self.epilogue } })
    }
}

impl Operator for QuantizedGemm {
    fn output_type(&self, _output: usize, inputs: &Facts) -> Result<Type> {
        Ok(self.epilogue.output_type(inputs))
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let (a, b) = (inputs.dims(0)?, inputs.dims(1)?);
        let mismatch = || error!(ShapeMismatch, "dims {} and {} cannot be multiplied", DisplayDims(a), DisplayDims(b));
        let (a_batch, [m, k]) = a.split_last_chunk().ok_or_else(mismatch)?;
        let (b_batch, [_, n]) =
            b.split_last_chunk().filter(|(_, [other, _])| !k.differs(other)).ok_or_else(mismatch)?;
        self.epilogue.infer(inputs, broadcast(a_batch, b_batch)?.into_iter().chain([m.clone(), n.clone()]).collect())
    }

    fn pack(&self, input: usize, weights: TensorRef, resources: Resources) -> Result<Option<Buffer>> {
        let (1, [batch @ .., k, n]) = (input, weights.dims) else { return Ok(None) };
        let (layout, rhs) = (Int8Layout::matrix(resources.isa, *k, *n), int8_slice(weights));
        let (len, size) = (layout.packed_bytes(), k * n);
        let mut packed = Buffer::blank(len.saturating_mul(batch.iter().product()), resources.budget)?;
        for (index, packed) in packed.bytes_mut().chunks_mut(len.max(1)).enumerate() {
            layout.pack(resources.parallel, Int8Slice { bits: &rhs.bits[index * size..][..size], ..rhs }, packed);
        }
        Ok(Some(packed))
    }

    fn multiply_adds(&self, input_dims: &[&[usize]], results: usize) -> usize {
        results.saturating_mul(input_dims[0].last().copied().unwrap_or(0))
    }

    fn open_epilogue(&self, _inputs: &Facts) -> Option<&dyn TakesEpilogue> {
        self.epilogue.is_open().then_some(self)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let GemmBatch { output_dims, m, k, n, batch } = GemmBatch::new(cx.dims(0), cx.dims(1));
        let (parallel, layout, mut spare) = (cx.parallel(), Int8Layout::matrix(cx.isa(), k, n), None);
        let (lhs, rhs, terms) =
            (int8_slice(cx.input(0)), cx.packed(self, 1, &mut spare)?.bytes(), Int8Epilogue::terms(cx)?);
        let gemm = |[a, b]: [usize; 2]| Int8Gemm {
            lhs: Int8Slice { bits: &lhs.bits[a * m * k..][..m * k], ..lhs },
            layout,
            rhs: &rhs[b * layout.packed_bytes()..][..layout.packed_bytes()],
            terms,
        };
        let (scratch, mut index) = (cx.scratch(gemm([0, 0]).scratch_len())?, 0);
        self.epilogue.run(
            cx,
            || output_dims,
            m * n,
            |output| {
                let mut operands = [0; 2];
                batch.for_runs(index..index + 1, |_, offsets| operands = offsets.map(|offset| offset as usize));
                gemm(operands).run(parallel, m, scratch, output);
                index += 1;
            },
        )
    }
}

/// The sizes of each GEMM in the batch, and the walk over the operands' broadcast batch dims.
struct GemmBatch {
    output_dims: Shape,
    m: usize,
    k: usize,
    n: usize,
    batch: Walk<2>,
}

impl GemmBatch {
    #[inline]
    fn new(a: &[usize], b: &[usize]) -> Self {
        let [(a_batch, &[m, _]), (b_batch, &[k, n])] =
            [a, b].map(|dims| dims.split_last_chunk().expect("shape inference checked the rank"));
        let rank = a_batch.len().max(b_batch.len());
        let dim = |batch: &[usize], axis: usize| (axis + batch.len()).checked_sub(rank).map_or(1, |axis| batch[axis]);
        let batch_dims =
            (0..rank).map(|axis| if dim(a_batch, axis) == 1 { dim(b_batch, axis) } else { dim(a_batch, axis) });
        let output_dims: Shape = batch_dims.chain([m, n]).collect();
        // If the RHS is a single matrix, the batch dims of the LHS fold into M.
        let (a_batch, rank, m) =
            if b_batch.is_empty() { (b_batch, 0, m * a_batch.iter().product::<usize>()) } else { (a_batch, rank, m) };
        let batch =
            Walk::new(&output_dims[..rank], [&broadcast_strides(a_batch, rank), &broadcast_strides(b_batch, rank)]);
        GemmBatch { output_dims, m, k, n, batch }
    }
}
