//! The steps that a product or a convolution takes over from the nodes after it.

use cameo_kernels::elementwise::activation::Activation;
use cameo_kernels::elementwise::arithmetic::Arithmetic;
use cameo_kernels::gemm::Epilogue;

use crate::ops::elementwise::zip_into;
use crate::ops::prelude::*;

/// `activation(result + bias + residual)`. The bias is input 2, and has a term for each place along
/// the last axis. The residual is input 3, and broadcasts as in `Add`.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct FusedEpilogue {
    pub activation: Activation,
}

impl FusedEpilogue {
    pub const BIAS: usize = 2;
    pub const RESIDUAL: usize = 3;

    /// Whether further steps may join it. Nothing can follow an activation.
    pub fn is_open(&self) -> bool {
        self.activation == Activation::Identity
    }

    /// The output's dims, from those of the bare result.
    pub fn infer(inputs: &Facts, dims: Dims) -> Inferred<Shapes> {
        inputs.expect_dims(FusedEpilogue::BIAS, &dims[dims.len() - 1..])?;
        one(if inputs.has(FusedEpilogue::RESIDUAL) {
            broadcast(&dims, inputs.dims(FusedEpilogue::RESIDUAL)?)?
        } else {
            dims
        })
    }

    /// For a GEMM whose rows are those of its first input.
    pub fn row_axes(inputs: &Facts, output: &[Dim], axis: usize) -> Option<RowAxes> {
        (axis + 1 < output.len() && !inputs.has(FusedEpilogue::RESIDUAL)).then(|| vec![Some(axis)])
    }

    /// For a residual that does not broadcast. The node's own inputs start at `first`.
    #[inline]
    pub fn for_kernel<'a>(&self, cx: &Context<'a>, first: usize) -> Result<Epilogue<'a>> {
        let (bias, residual) =
            (cx.optional_values(first + FusedEpilogue::BIAS)?, cx.optional_values(first + FusedEpilogue::RESIDUAL)?);
        Ok(Epilogue { bias, residual, activation: self.activation })
    }

    /// Has `kernel` compute the result, and ends it. `dims` gives those of the bare result.
    #[inline]
    pub fn run(
        &self,
        cx: &mut Context,
        dims: impl FnOnce() -> Shape,
        kernel: impl FnOnce(Epilogue, &mut [f32]),
    ) -> Result<()> {
        let (epilogue, output) = (self.for_kernel(cx, 0)?, cx.output(0)?);
        let fits =
            |(terms, dims): &(TensorRef, Shape)| [terms.len(), output.len()] == [dims.iter().product::<usize>(); 2];
        let Some((residual, dims)) =
            cx.optional(FusedEpilogue::RESIDUAL).map(|terms| (terms, dims())).filter(|pair| !fits(pair))
        else {
            kernel(epilogue, output.values()?);
            return Ok(());
        };
        // The residual does broadcast, which could not be ruled out when the nodes were fused.
        let (isa, mut result) = (cx.isa(), Buffer::of_floats(dims.iter().product(), cx.budget())?);
        kernel(Epilogue { bias: epilogue.bias, ..Epilogue::default() }, result.floats_mut());
        zip_into(cx.resources, [TensorRef::of(&dims, result.floats()), residual], output, &|a, b, sums| {
            Arithmetic::Add.map(isa, a, b, sums);
            self.activation.apply(isa, sums);
        })
    }
}
