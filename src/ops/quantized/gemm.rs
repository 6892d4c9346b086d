//! `QuantizedGemm`: the exact int8 GEMM that the quantized matmuls and convolutions decompose into.

use cameo_kernels::elementwise::activation::Activation;
use cameo_kernels::gemm::Epilogue;
use cameo_kernels::gemm::int8::{Int8Gemm, Int8Layout, Int8Slice};

use super::INT8_TYPES;
use crate::ops::matmul::FusedEpilogue;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] =
    &[Schema::private("QuantizedGemm").role(Role::Converts).types(INT8_TYPES).inputs(2, 8).same_type_inputs(1)];

/// `MatMul` of int8 or uint8 tensors of at least two dims, minus their zero points. The output is int32, or float32 if
/// there are scales. Only a float32 output has an epilogue.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct QuantizedGemm {
    epilogue: FusedEpilogue,
}

impl QuantizedGemm {
    pub const SCALES: usize = 6;
}

/// The zero point of the LHS: a single value.
const LHS_ZERO: usize = 4;
/// The zero points of the RHS. Like the scales and the integer bias, they are per column or a single value.
const RHS_ZEROS: usize = 5;
const SCALES: usize = QuantizedGemm::SCALES;
/// An int32 bias, which is added before scaling.
const INTEGER_BIAS: usize = 7;

fn int8_slice(tensor: TensorRef) -> Int8Slice {
    Int8Slice { bits: tensor.stored(), signed: tensor.dtype == DType::I8 }
}

impl Buildable for QuantizedGemm {
    const OP: PrivateOp = PrivateOp::QuantizedGemm;
}

impl TakesEpilogue for QuantizedGemm {
    fn with_activation(&self, activation: Activation) -> Instance {
        Instance::new(QuantizedGemm { epilogue: FusedEpilogue { activation } })
    }
}

impl Operator for QuantizedGemm {
    fn output_type(&self, _output: usize, inputs: &Facts) -> Result<Type> {
        Ok(if inputs.has(SCALES) { DType::F32 } else { DType::I32 }.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let (a, b) = (inputs.dims(0)?, inputs.dims(1)?);
        let mismatch = || error!(ShapeMismatch, "dims {} and {} cannot be multiplied", DisplayDims(a), DisplayDims(b));
        let (a_batch, [m, k]) = a.split_last_chunk().ok_or_else(mismatch)?;
        let (b_batch, [_, n]) =
            b.split_last_chunk().filter(|(_, [other, _])| !k.differs(other)).ok_or_else(mismatch)?;
        for (input, what) in [(RHS_ZEROS, "zero points"), (SCALES, "scales"), (INTEGER_BIAS, "terms of a bias")] {
            let count = if inputs.has(input) { inputs.dims(input).map_or(Dim::Unknown, product) } else { 1.into() };
            ensure!(!count.differs(1) || !count.differs(n), ShapeMismatch, "{count} {what} do not fit {n} columns");
        }
        FusedEpilogue::infer(inputs, broadcast(a_batch, b_batch)?.into_iter().chain([m.clone(), n.clone()]).collect())
    }

    fn pack(&self, input: usize, weights: TensorRef, resources: Resources) -> Result<Option<Buffer>> {
        let (1, [batch @ .., k, n]) = (input, weights.dims) else { return Ok(None) };
        let (layout, rhs) = (Int8Layout { isa: resources.isa, k: *k, n: *n }, int8_slice(weights));
        let (len, size) = (layout.packed_bytes(), k * n);
        let mut packed = Buffer::new(len.saturating_mul(batch.iter().product()), resources.budget)?;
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
        let (isa, parallel) = (cx.isa(), cx.parallel());
        let GemmBatch { output_dims, m, k, n, batch } = GemmBatch::new(cx.dims(0), cx.dims(1));
        let layout = Int8Layout { isa, k, n };
        let mut spare = None;
        let lhs = int8_slice(cx.input(0));
        let rhs = cx.packed(self, 1, &mut spare)?.bytes();
        let lhs_zero = cx.optional(LHS_ZERO).map_or(0, |zero| zero.stored()[0]);
        let rhs_zeros =
            cx.optional(RHS_ZEROS).map_or(Int8Slice { bits: &[0], signed: cx.dtype(1) == DType::I8 }, int8_slice);
        let bias = cx.optional_values(INTEGER_BIAS)?.unwrap_or(&[0]);
        let (size, rhs_len) = (m * n, layout.packed_bytes());
        let gemm = |[a, b]: [usize; 2]| {
            let lhs = Int8Slice { bits: &lhs.bits[a * m * k..][..m * k], ..lhs };
            Int8Gemm { m, lhs, lhs_zero, layout, rhs: &rhs[b * rhs_len..][..rhs_len], rhs_zeros, bias }
        };

        let scratch = cx.scratch(layout.scratch_len(m))?;
        let Some(scales) = cx.optional_values(SCALES)? else {
            let output = cx.output_values::<i32>(0)?;
            batch.for_each(output.len() / size, |index, operands| {
                gemm(operands).to_i32(parallel, scratch, &mut output[index * size..][..size])
            });
            return Ok(());
        };
        self.epilogue.run(
            cx,
            || output_dims,
            |epilogue, output| {
                batch.for_each(output.len() / size, |index, operands| {
                    let residual = epilogue.residual.map(|residual| &residual[index * size..]);
                    let epilogue = Epilogue { residual, ..epilogue };
                    gemm(operands).to_f32(parallel, scales, &epilogue, scratch, &mut output[index * size..][..size]);
                })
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
