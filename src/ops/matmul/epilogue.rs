//! The epilogue of a GEMM or convolution: the following nodes that have been fused into it.

use cameo_kernels::elementwise::activation::Activation;
use cameo_kernels::elementwise::arithmetic::Arithmetic;
use cameo_kernels::gemm::Epilogue;

use crate::ops::elementwise::zip_into;
use crate::ops::prelude::*;

/// `activation(result + bias + residual)`. The bias is input 2, with one value per index of the last axis. The residual
/// is input 3, and broadcasts as in `Add`.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct FusedEpilogue {
    pub activation: Activation,
}

impl FusedEpilogue {
    pub const BIAS: usize = 2;
    pub const RESIDUAL: usize = 3;

    /// Whether more nodes can be fused into the epilogue. Nothing can follow an activation.
    pub fn is_open(&self) -> bool {
        self.activation == Activation::Identity
    }

    /// Whether the kernel may flush subnormals to zero. Weight decay leaves many in dead filters, and so in their results.
    pub fn may_flush(&self) -> bool {
        !self.activation.needs_subnormals()
    }

    /// The output dims, given the `dims` of the result before the epilogue.
    pub fn infer(inputs: &Facts, dims: Dims) -> Inferred<Shapes> {
        inputs.expect_dims(FusedEpilogue::BIAS, &dims[dims.len() - 1..])?;
        output_dims(if inputs.has(FusedEpilogue::RESIDUAL) {
            broadcast(&dims, inputs.dims(FusedEpilogue::RESIDUAL)?)?
        } else {
            dims
        })
    }

    /// [`Operator::row_axes`] for a GEMM whose output rows correspond to the rows of its first input.
    pub fn row_axes(inputs: &Facts, output: &[Dim], axis: usize) -> Option<RowAxes> {
        (axis + 1 < output.len() && !inputs.has(FusedEpilogue::RESIDUAL)).then(|| vec![Some(axis)])
    }

    /// The epilogue for a kernel to apply. The residual must not broadcast. The input indices are offset by `first`.
    #[inline]
    pub fn for_kernel<'a>(&self, cx: &Context<'a>, first: usize) -> Result<Epilogue<'a>> {
        let (bias, residual) =
            (cx.optional_values(first + FusedEpilogue::BIAS)?, cx.optional_values(first + FusedEpilogue::RESIDUAL)?);
        Ok(Epilogue { bias, residual, activation: self.activation })
    }

    /// Runs `kernel` and applies the epilogue. `dims` returns the dims of the result before the epilogue.
    #[inline]
    pub fn run(
        &self,
        cx: &mut Context,
        dims: impl FnOnce() -> Shape,
        kernel: impl FnOnce(Epilogue, &mut [f32]),
    ) -> Result<()> {
        let (epilogue, output) = (self.for_kernel(cx, 0)?, cx.output(0)?);
        let is_same_size = |(residual, dims): &(TensorRef, Shape)| {
            [residual.len(), output.len()] == [dims.iter().product::<usize>(); 2]
        };
        let Some((residual, dims)) =
            cx.optional(FusedEpilogue::RESIDUAL).map(|residual| (residual, dims())).filter(|pair| !is_same_size(pair))
        else {
            kernel(epilogue, output.values()?);
            return Ok(());
        };
        // The residual broadcasts, which could not be ruled out when the nodes were fused, so it is added in a second
        // pass.
        let (isa, mut result) = (cx.isa(), Buffer::of_floats(dims.iter().product(), cx.budget())?);
        kernel(Epilogue { bias: epilogue.bias, ..Epilogue::default() }, result.floats_mut());
        zip_into(cx.resources, [TensorRef::of(&dims, result.floats()), residual], output, &|a, b, sums| {
            Arithmetic::Add.map(isa, a, b, sums);
            self.activation.apply(isa, sums);
        })
    }
}
