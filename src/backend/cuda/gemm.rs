//! A GEMM that checks cuBLAS's status. tract-cuda's GEMM ignores it, and returns an output that was never written.

use cudarc::cublas::sys::cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
use cudarc::cublas::{Gemm, GemmConfig, StridedBatchedConfig};
use tract_cuda::kernels::matmul::GgmlGemm;
use tract_cuda::kernels::{get_cuda_view, get_cuda_view_mut};
use tract_cuda::ops::{CudaFusedAxisOp, CudaGgmlGemm};
use tract_gpu::tensor::DeviceTensorExt;
use tract_onnx::tract_core::internal::*;

/// Up to this many rows, and with an even K, tract-cuda uses its own kernels and checks their launches.
const MAX_KERNEL_ROWS: usize = 16;

/// Replaces each of tract-cuda's GEMMs with [`CheckedGemm`], including those wrapped in a `CudaFusedAxisOp`.
pub fn check_gemms(model: &mut TypedModel) {
    for node in &mut model.nodes {
        let op = if node.op_is::<CudaFusedAxisOp>() {
            &mut node.op_as_mut::<CudaFusedAxisOp>().expect("it is one").op
        } else {
            &mut node.op
        };
        if op.is::<CudaGgmlGemm>() {
            *op = Box::new(CheckedGemm);
        }
    }
}

/// Computes LHS × RHSᵀ. `rewrite` has made the batch dims of both equal.
#[derive(Clone, Debug, PartialEq, Eq)]
struct CheckedGemm;

impl Op for CheckedGemm {
    fn name(&self) -> StaticName {
        CudaGgmlGemm.name()
    }

    op_as_typed_op!();
}

impl EvalOp for CheckedGemm {
    op_out_of_plan!();

    fn eval(&self, context: &EvalContext, inputs: TVec<TValue>) -> TractResult<TVec<TValue>> {
        let (lhs, rhs) = (inputs[0].to_device_tensor()?, inputs[1].to_device_tensor()?);
        let ([lhs_batch @ .., m, k], [rhs_batch @ .., n, _]) = (lhs.shape(), rhs.shape()) else {
            bail!("not matrices")
        };
        let (batch, m, n, k) = (lhs_batch.iter().product::<usize>(), *m, *n, *k);
        ensure!(
            lhs.datum_type() == f32::datum_type() && batch == rhs_batch.iter().product::<usize>(),
            "an unexpected GEMM"
        );
        if m <= MAX_KERNEL_ROWS && k.is_multiple_of(2) {
            return CudaGgmlGemm.eval(context, inputs);
        }
        let dims = GgmlGemm.output_shape(lhs.shape(), rhs.shape());
        let output = tract_gpu::turn_handler::make_tensor_for_node(context, f32::datum_type(), &dims)?;
        // cuBLAS is column-major, so it computes the transposed result, with M and N swapped. `rewrite` has checked
        // that the sizes fit in i32.
        let gemm = GemmConfig {
            transa: CUBLAS_OP_T,
            transb: CUBLAS_OP_N,
            m: n as i32,
            n: m as i32,
            k: k as i32,
            alpha: 1f32,
            lda: k as i32,
            ldb: k as i32,
            beta: 0.0,
            ldc: n as i32,
        };
        let [stride_a, stride_b, stride_c] = [n * k, m * k, m * n].map(|size| size as i64);
        let config = StridedBatchedConfig { gemm, batch_size: batch as i32, stride_a, stride_b, stride_c };
        tract_cuda::with_cuda_stream(|stream| {
            let (a, b, mut c) = (get_cuda_view(rhs), get_cuda_view(lhs), get_cuda_view_mut(&output));
            // SAFETY: the tensors are float32, and have the sizes in `config`.
            unsafe {
                let (a, b) =
                    a.transmute::<f32>(rhs.len()).zip(b.transmute::<f32>(lhs.len())).context("a short input")?;
                let mut c = c.transmute_mut::<f32>(output.len()).context("a short output")?;
                stream.cublas().gemm_strided_batched(config, &a, &b, &mut c).context("cuBLAS failed")
            }
        })?;
        Ok(tvec![output.into_tensor().into_tvalue()])
    }
}

impl TypedOp for CheckedGemm {
    fn output_facts(&self, inputs: &[&TypedFact]) -> TractResult<TVec<TypedFact>> {
        CudaGgmlGemm.output_facts(inputs)
    }

    as_op!();
}
