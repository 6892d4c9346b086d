//! The inputs and the epilogue that the exact int8 GEMM and convolution share.

use cameo_kernels::gemm::Epilogue;
use cameo_kernels::gemm::int8::{Addend, Int8Output, Int8Terms, Requantization};
use cameo_kernels::quantize::linear::{Int8Slice, Quantization};

use crate::ops::matmul::FusedEpilogue;
use crate::ops::prelude::*;

/// The output is int32 without scales; float32 with them; and 8-bit with a quantization too. The last two have a float
/// epilogue, and the last can also add a second quantized tensor.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Int8Epilogue {
    pub float: FusedEpilogue,
    pub quantization: Option<Quantization>,
    pub addend: Option<Addend>,
}

/// The operands of an int8 GEMM or convolution.
pub struct Int8Inputs<'a> {
    pub values: [Wire<'a>; 2],
    /// A single value for the activations. Like the scales and the bias, those of the weights are per output channel or a
    /// single value.
    pub zero_points: [Option<Wire<'a>>; 2],
    pub scales: Option<Wire<'a>>,
    /// Of int32, which is added before scaling.
    pub bias: Option<Wire<'a>>,
}

impl<'a> Int8Inputs<'a> {
    pub fn apply(self, operator: impl Buildable) -> Wire<'a> {
        let Int8Inputs { values: [x, w], zero_points: [x_zero, w_zero], scales, bias } = self;
        // The two absent inputs are the float epilogue's bias and residual, which only the optimizer sets.
        x.body.apply(operator, &[Some(x), Some(w), None, None, x_zero, w_zero, scales, bias])
    }
}

pub fn int8_slice(tensor: TensorRef) -> Int8Slice {
    Int8Slice { bits: tensor.stored(), signed: tensor.dtype == DType::I8 }
}

pub fn dtype_of(quantization: Quantization) -> DType {
    if quantization.signed { DType::I8 } else { DType::U8 }
}

impl Int8Epilogue {
    pub const LHS_ZERO: usize = 4;
    const RHS_ZEROS: usize = 5;
    pub const SCALES: usize = 6;
    const INTEGER_BIAS: usize = 7;
    pub const ADDEND: usize = 8;
    pub const INPUTS: usize = 9;

    pub fn is_open(&self) -> bool {
        self.float.is_open() && self.quantization.is_none()
    }

    pub fn output_type(&self, inputs: &Facts) -> Type {
        let unquantized = if inputs.has(Self::SCALES) { DType::F32 } else { DType::I32 };
        self.addend.map(|addend| addend.to).or(self.quantization).map_or(unquantized, dtype_of).into()
    }

    /// The output dims, given the `dims` of the sums.
    pub fn infer(&self, inputs: &Facts, dims: Dims) -> Inferred<Shapes> {
        let count_of =
            |input| if inputs.has(input) { inputs.dims(input).map_or(Dim::Unknown, product) } else { 1.into() };
        let n = &dims[dims.len() - 1];
        for (input, what) in
            [(Self::RHS_ZEROS, "zero points"), (Self::SCALES, "scales"), (Self::INTEGER_BIAS, "terms of a bias")]
        {
            let count = count_of(input);
            ensure!(!count.differs(1) || !count.differs(n), ShapeMismatch, "{count} {what} do not fit {n} columns");
        }
        if self.quantization.is_some() {
            inputs.expect_dims(FusedEpilogue::RESIDUAL, &dims)?;
            inputs.expect_dims(Self::ADDEND, &dims)?;
        }
        FusedEpilogue::infer(inputs, dims)
    }

    pub fn terms<'a>(cx: &Context<'a>) -> Result<Int8Terms<'a>> {
        let no_zeros = Int8Slice { bits: &[0], signed: cx.dtype(1) == DType::I8 };
        Ok(Int8Terms {
            lhs_zero: cx.optional(Self::LHS_ZERO).map_or(0, |zero| zero.stored()[0]),
            rhs_zeros: cx.optional(Self::RHS_ZEROS).map_or(no_zeros, int8_slice),
            bias: cx.optional_values(Self::INTEGER_BIAS)?.unwrap_or(&[0]),
        })
    }

    /// Calls `kernel` for each `part` elements of the output in turn. `dims` returns the dims of the sums.
    pub fn run(
        &self,
        cx: &mut Context,
        dims: impl FnOnce() -> Shape,
        part: usize,
        mut kernel: impl FnMut(Int8Output),
    ) -> Result<()> {
        fn from<'a>(epilogue: Epilogue<'a>, first: usize) -> Epilogue<'a> {
            Epilogue { residual: epilogue.residual.map(|residual| &residual[first..]), ..epilogue }
        }
        let (part, starts) = (part.max(1), (0..).step_by(part.max(1)));
        let Some(scales) = cx.optional_values(Self::SCALES)? else {
            cx.output_values(0)?.chunks_mut(part).for_each(|sums| kernel(Int8Output::Sums(sums)));
            return Ok(());
        };
        let Some(to) = self.quantization else {
            return self.float.run(cx, dims, |epilogue, output| {
                for (output, first) in output.chunks_mut(part).zip(starts) {
                    kernel(Int8Output::Floats { scales, epilogue: from(epilogue, first), output });
                }
            });
        };
        let (epilogue, addend) = (self.float.for_kernel(cx, 0)?, self.addend.zip(cx.optional(Self::ADDEND)));
        for (output, first) in cx.output(0)?.stored::<u8>().chunks_mut(part).zip(starts) {
            let addend = addend.map(|(addend, values)| (addend, &values.stored::<u8>()[first..][..output.len()]));
            let requantization = Requantization { to, addend };
            kernel(Int8Output::Quantized { scales, epilogue: from(epilogue, first), requantization, output });
        }
        Ok(())
    }
}
