//! The exact product of bytes, on which the quantized products and convolutions are built.

use cameo_kernels::elementwise::activation::Activation;
use cameo_kernels::gemm::Epilogue;
use cameo_kernels::gemm::int8::{Int8Gemm, Int8Layout, Int8Slice};

use super::BYTES;
use crate::ops::matmul::FusedEpilogue;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::private("QuantizedGemm").role(Role::Converts).of(BYTES).inputs(2, 8).alike(1)];

/// `MatMul` of int8 or uint8 tensors of two dims or more, less their zero points. With scales it gives floats,
/// and only then has an epilogue.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct QuantizedGemm {
    epilogue: FusedEpilogue,
}

impl QuantizedGemm {
    pub const SCALES: usize = 6;
}

/// A single value.
const LHS_ZERO: usize = 4;
/// Each of these has a value for each column, or one for all.
const RHS_ZEROS: usize = 5;
const SCALES: usize = QuantizedGemm::SCALES;
/// Integers, which are added before the factors apply.
const INTEGER_BIAS: usize = 7;

fn bytes(tensor: TensorRef) -> Int8Slice {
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
        let unfit = || error!(ShapeMismatch, "dims {} and {} cannot be multiplied", Shown(a), Shown(b));
        let (a_stack, [rows, depth]) = a.split_last_chunk().ok_or_else(unfit)?;
        let (b_stack, [_, columns]) =
            b.split_last_chunk().filter(|(_, [other, _])| !depth.differs(other)).ok_or_else(unfit)?;
        for (input, what) in [(RHS_ZEROS, "zero points"), (SCALES, "scales"), (INTEGER_BIAS, "terms of a bias")] {
            let count = if inputs.has(input) { inputs.dims(input).map_or(Dim::Unknown, product) } else { 1.into() };
            ensure!(
                !count.differs(1) || !count.differs(columns),
                ShapeMismatch,
                "{count} {what} do not fit {columns} columns"
            );
        }
        FusedEpilogue::infer(
            inputs,
            broadcast(a_stack, b_stack)?.into_iter().chain([rows.clone(), columns.clone()]).collect(),
        )
    }

    fn pack(&self, input: usize, weights: TensorRef, resources: Resources) -> Result<Option<Buffer>> {
        let (1, [stack @ .., depth, columns]) = (input, weights.dims) else { return Ok(None) };
        let (sizes, rhs) = (Int8Layout { isa: resources.isa, k: *depth, n: *columns }, bytes(weights));
        let (len, size) = (sizes.packed_bytes(), depth * columns);
        let mut packed = Buffer::new(len.saturating_mul(stack.iter().product()), resources.budget)?;
        for (at, packed) in packed.bytes_mut().chunks_mut(len.max(1)).enumerate() {
            sizes.pack(resources.parallel, Int8Slice { bits: &rhs.bits[at * size..][..size], ..rhs }, packed);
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
        let (isa, parallel, lhs, mut spare) = (cx.isa(), cx.parallel(), bytes(cx.input(0)), None);
        let [(a_stack, &[rows, _]), (b_stack, &[depth, columns])] =
            [0, 1].map(|input| cx.dims(input).split_last_chunk().expect("the rule checked the rank"));
        let rank = a_stack.len().max(b_stack.len());
        let along = |stack: &[usize], axis: usize| (axis + stack.len()).checked_sub(rank).map_or(1, |axis| stack[axis]);
        let stack =
            (0..rank).map(|axis| if along(a_stack, axis) == 1 { along(b_stack, axis) } else { along(a_stack, axis) });
        let dims: Shape = stack.chain([rows, columns]).collect();
        // A stack times one matrix is one tall matrix times it.
        let (a_stack, rank, rows) = if b_stack.is_empty() {
            (b_stack, 0, rows * a_stack.iter().product::<usize>())
        } else {
            (a_stack, rank, rows)
        };
        let stack = Walk::new(&dims[..rank], [&broadcast_strides(a_stack, rank), &broadcast_strides(b_stack, rank)]);

        let (weights, rhs) = (Int8Layout { isa, k: depth, n: columns }, cx.packed(self, 1, &mut spare)?.bytes());
        let lhs_zero = cx.optional(LHS_ZERO).map_or(0, |zero| zero.stored()[0]);
        let rhs_zeros =
            cx.optional(RHS_ZEROS).map_or(Int8Slice { bits: &[0], signed: cx.dtype(1) == DType::I8 }, bytes);
        let (bias, size, len) =
            (cx.optional_values(INTEGER_BIAS)?.unwrap_or(&[0]), rows * columns, weights.packed_bytes());
        let gemm = |[a, b]: [usize; 2]| {
            let lhs = Int8Slice { bits: &lhs.bits[a * rows * depth..][..rows * depth], ..lhs };
            Int8Gemm { m: rows, lhs, lhs_zero, layout: weights, rhs: &rhs[b * len..][..len], rhs_zeros, bias }
        };
        let scratch = cx.scratch(weights.scratch_len(rows))?;
        let Some(scales) = cx.optional_values(SCALES)? else {
            let output = cx.results::<i32>(0)?;
            stack.for_each(output.len() / size, |at, which| {
                gemm(which).to_i32(parallel, scratch, &mut output[at * size..][..size])
            });
            return Ok(());
        };
        self.epilogue.run(
            cx,
            || dims,
            |epilogue, output| {
                stack.for_each(output.len() / size, |at, which| {
                    let epilogue =
                        Epilogue { residual: epilogue.residual.map(|terms| &terms[at * size..]), ..epilogue };
                    gemm(which).to_f32(parallel, scales, &epilogue, scratch, &mut output[at * size..][..size]);
                })
            },
        )
    }
}
