//! `ConvInteger` and `QLinearConv`, and the int8 convolution that they decompose into.

use cameo_kernels::Isa;
use cameo_kernels::conv::int8::{Int8Convolution, Int8Operands};
use cameo_kernels::conv::window::MAX_AXES;
use cameo_kernels::elementwise::activation::Activation;

use super::epilogue::{Int8Epilogue, Int8Inputs, int8_slice};
use super::{INT8_TYPES, QuantizedTensor, int8_schema, integer_bias, requantized, scalar};
use crate::ops::conv::{Conv, channels_last_permutations};
use crate::ops::domains::MICROSOFT;
use crate::ops::matmul::FusedEpilogue;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    int8_schema("ConvInteger", 10, conv_integer).inputs(2, 4),
    int8_schema("QLinearConv", 10, qlinear_conv).inputs(8, 9),
    int8_schema("QLinearConv", 1, qlinear_conv).inputs(8, 9).domain(MICROSOFT),
    Schema::private("QuantizedConv")
        .role(Role::Converts)
        .types(INT8_TYPES)
        .inputs(2, Int8Epilogue::INPUTS)
        .same_type_inputs(1),
];

/// Convolves channels-last images. The result is int32, or float32 if there are scales.
pub fn integer_conv<'a>(conv: Conv, inputs: Int8Inputs<'a>) -> Result<Wire<'a>> {
    let Int8Inputs { values: [x, w], zero_points: [x_zero, w_zero], scales, bias } = inputs;
    let x = QuantizedTensor::int8(x, x_zero)?.map_zero_point(scalar);
    let w = QuantizedTensor::int8(w, w_zero)?.map_zero_point(|zero_point| zero_point.reshape([-1]));
    if w.values.rank().or_else(|_| x.values.rank())? > 2 + MAX_AXES {
        // There is no kernel, and float64 is exact.
        let w = w.map_zero_point(|zero_point| zero_point.unsqueeze(w.values.axes_from(1)));
        let inputs = [
            Some(x.minus_zero_point(DType::F64)),
            Some(w.minus_zero_point(DType::F64)),
            bias.map(|bias| bias.cast(DType::F64)),
        ];
        let sums = x.values.body.apply(conv, &inputs);
        return Ok(scales.map_or_else(|| sums.cast(DType::I32), |scales| sums.cast(DType::F32) * scales));
    }
    let middle = if w.values.dtype() == DType::U8 { 0x80 } else { 0 };
    let is_middle = |zeros: Wire| {
        zeros.fact().tensor().is_some_and(|zeros| zeros.stored::<u8>().iter().all(|&zero| zero == middle))
    };
    let operator = QuantizedConv {
        conv,
        symmetric: w.zero_point.map_or(middle == 0, is_middle),
        epilogue: Int8Epilogue::default(),
    };
    Ok(Int8Inputs { zero_points: [x.zero_point, w.zero_point], ..inputs }.apply(operator))
}

fn conv_integer<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [x, w] = node.first();
    let [last, back] = channels_last_permutations(x, w.rank().or_else(|_| x.rank())?)?;
    let (values, zero_points) = ([x.transpose(last), w], [node.optional(2), node.optional(3)]);
    integer_conv(Conv::read(node)?, Int8Inputs { values, zero_points, scales: None, bias: None })?
        .transpose(back)
        .done()
}

fn qlinear_conv<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    let [x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero] = node.first();
    let [last, back] = channels_last_permutations(x, w.rank().or_else(|_| x.rank())?)?;
    let already_last = node.get_or("channels_last", false)?;
    let inputs = Int8Inputs {
        values: [if already_last { x } else { x.transpose(last) }, w],
        zero_points: [Some(x_zero), Some(w_zero)],
        scales: Some((scalar(x_scale) * w_scale.reshape([-1]) / scalar(y_scale)).cast(DType::F32)),
        bias: integer_bias(node, 8)?,
    };
    let y = requantized(integer_conv(Conv::read(node)?, inputs)?, y_zero);
    if already_last { y } else { y.transpose(back) }.done()
}

/// A convolution of channels-last images of int8 or uint8, minus their zero points. It has at most three spatial dims.
#[derive(Clone, PartialEq)]
pub struct QuantizedConv {
    conv: Conv,
    /// See [`Int8Convolution::symmetric`].
    symmetric: bool,
    pub epilogue: Int8Epilogue,
}

impl QuantizedConv {
    pub fn with_epilogue(&self, epilogue: Int8Epilogue) -> Self {
        QuantizedConv { epilogue, ..self.clone() }
    }

    /// `None` for weights that shape inference refuses.
    fn kernel(&self, isa: Isa, weights: &[usize]) -> Option<Int8Convolution> {
        let ([outputs, group_inputs, kernel @ ..], groups) = (weights, self.conv.groups) else { return None };
        self.conv
            .geometry
            .check_axes(kernel.len())
            .ok()
            .filter(|()| outputs.is_multiple_of(groups) && !kernel.contains(&0))?;
        let adjacent_taps =
            if self.conv.geometry.dilation(kernel.len().checked_sub(1)?) == 1 { *kernel.last()? } else { 1 };
        Some(Int8Convolution {
            isa,
            groups,
            group_inputs: *group_inputs,
            group_outputs: outputs / groups,
            taps: kernel.iter().product(),
            adjacent_taps,
            symmetric: self.symmetric,
        })
    }
}

impl Buildable for QuantizedConv {
    const OP: PrivateOp = PrivateOp::QuantizedConv;
}

impl TakesEpilogue for QuantizedConv {
    fn with_activation(&self, activation: Activation) -> Instance {
        Instance::new(self.with_epilogue(Int8Epilogue { float: FusedEpilogue { activation }, ..self.epilogue }))
    }
}

impl Operator for QuantizedConv {
    fn output_type(&self, _output: usize, inputs: &Facts) -> Result<Type> {
        Ok(self.epilogue.output_type(inputs))
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        self.epilogue.infer(inputs, self.conv.result_dims(inputs.dims(0)?, inputs.dims(1)?)?)
    }

    fn pack(&self, input: usize, weights: TensorRef, resources: Resources) -> Result<Option<Buffer>> {
        let Some(kernel) = self.kernel(resources.isa, weights.dims).filter(|_| input == 1) else { return Ok(None) };
        let mut packed = Buffer::blank(kernel.packed_bytes(), resources.budget)?;
        kernel.pack(resources.parallel, int8_slice(weights), packed.bytes_mut());
        Ok(Some(packed))
    }

    fn multiply_adds(&self, input_dims: &[&[usize]], results: usize) -> usize {
        self.conv.multiply_adds(input_dims, results)
    }

    fn open_epilogue(&self, _inputs: &Facts) -> Option<&dyn TakesEpilogue> {
        self.epilogue.is_open().then_some(self)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (parallel, mut spare) = (cx.parallel(), None);
        let kernel = self.kernel(cx.isa(), cx.dims(1)).expect("shape inference checked the weights");
        let (window, dims) = self.conv.window(cx.dims(0), cx.dims(1))?;
        let packed = cx.packed(self, 1, &mut spare)?.bytes();
        let operands = Int8Operands { input: int8_slice(cx.input(0)), packed, terms: Int8Epilogue::terms(cx)? };
        let (scratch, len) = (cx.scratch(kernel.scratch_len(&window, &operands))?, dims.iter().product());
        self.epilogue.run(cx, || dims, len, |output| kernel.run(parallel, &window, &operands, scratch, output))
    }
}
