//! `Linear`: a GEMM whose RHS is a single matrix, nearly always constant weights.

use cameo_kernels::elementwise::activation::Activation;
use cameo_kernels::gemm::{self, Format, Layout, Lhs};
use cameo_kernels::host::FloatMode;

use super::FusedEpilogue;
use crate::ops::prelude::*;

#[derive(Clone, Copy, PartialEq)]
pub struct Linear {
    /// Whether the weights are stored as `[N, K]`.
    transposed: bool,
    format: Format,
    /// Whether the model lets its operands be rounded to int8, whatever the option `precision` says.
    pub allows_int8: bool,
    pub epilogue: FusedEpilogue,
}

pub fn packed_matrix(layout: Layout, source: &gemm::Source, resources: Resources) -> Result<Buffer> {
    let mut packed = Buffer::blank(layout.packed_bytes(), resources.budget)?;
    layout.pack(resources.parallel, source, packed.bytes_mut());
    Ok(packed)
}

impl Linear {
    pub fn new(transposed: bool) -> Self {
        Linear { transposed, format: Format::F32, allows_int8: false, epilogue: FusedEpilogue::default() }
    }

    pub fn allowing_int8(self) -> Self {
        Linear { allows_int8: true, ..self }
    }

    pub fn with_format(self, format: Format) -> Self {
        Linear { format, ..self }
    }

    /// [`Operator::infer`], for an input of these `dims`.
    pub fn infer_for(&self, inputs: &Facts, mut dims: Dims) -> Inferred<Shapes> {
        let weights = self.k_and_n(inputs.ranked(1)?);
        let fits = dims.last().is_some_and(|k| !k.differs(&weights[0]));
        ensure!(fits, ShapeMismatch, "dims {} and {} cannot be multiplied", DisplayDims(&dims), DisplayDims(&weights));
        dims.pop();
        dims.push(weights[1].clone());
        FusedEpilogue::infer(inputs, dims)
    }

    /// K and N, from the dims of the weights.
    pub fn k_and_n<T>(&self, [first, second]: [T; 2]) -> [T; 2] {
        if self.transposed { [second, first] } else { [first, second] }
    }
}

impl Buildable for Linear {
    const OP: PrivateOp = PrivateOp::Linear;
}

impl TakesEpilogue for Linear {
    fn with_activation(&self, activation: Activation) -> Instance {
        Instance::new(Linear { epilogue: FusedEpilogue { activation }, ..*self })
    }

    fn output_channel_axis(&self) -> usize {
        usize::from(!self.transposed)
    }
}

impl Operator for Linear {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        self.infer_for(inputs, inputs.own_dims(0)?)
    }

    fn pack(&self, input: usize, weights: TensorRef, resources: Resources) -> Result<Option<Buffer>> {
        let (1, &[height, width]) = (input, weights.dims) else { return Ok(None) };
        let [k, n] = self.k_and_n([height, width]);
        let source = gemm::Source::matrix(weights.values()?, [k, n], self.k_and_n([width, 1]));
        packed_matrix(Layout { isa: resources.isa, format: self.format, k, n }, &source, resources).map(Some)
    }

    fn packing_granularity(&self, input: usize, _: DType, dims: &[usize], resources: Resources) -> Option<usize> {
        (input == 1 && dims.len() == 2 && self.transposed).then(|| gemm::panel_width(resources.isa))
    }

    fn multiply_adds(&self, input_dims: &[&[usize]], results: usize) -> usize {
        results.saturating_mul(input_dims[0].last().copied().unwrap_or(0))
    }

    fn open_epilogue(&self, _inputs: &Facts) -> Option<&dyn TakesEpilogue> {
        self.epilogue.is_open().then_some(self)
    }

    fn row_axes(&self, inputs: &Facts, output: &[Dim], axis: usize) -> Option<RowAxes> {
        FusedEpilogue::row_axes(inputs, output, axis)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (input, parallel, mut spare) = (cx.input(0), cx.parallel(), None);
        let [k, n] = self.k_and_n([cx.dims(1)[0], cx.dims(1)[1]]);
        let leading = &input.dims[..input.rank() - 1];
        let (isa, values, m) = (cx.isa(), input.values()?, leading.iter().product::<usize>());
        // A single row is bound by loading the weights, so the input is not rounded to bf16.
        let format = if self.format == Format::Bf16Dot && m == 1 { Format::Bf16 } else { self.format };
        let rhs = Layout { isa, format, k, n }.view(cx.packed(self, 1, &mut spare)?.bytes());
        let _mode = (cx.is_packed(1) && self.epilogue.may_flush()).then(|| FloatMode::new(true));
        let dims = || leading.iter().copied().chain([n]).collect();
        if format == Format::Bf16Dot {
            let (row_len, pairs) = (k.div_ceil(2), cx.scratch(m * k.div_ceil(2))?);
            gemm::round_to_bf16(isa, parallel, values, k, pairs);
            let lhs = Lhs::new(pairs, m, row_len, row_len);
            return self
                .epilogue
                .run(cx, dims, |epilogue, output| gemm::gemm_bf16(parallel, &lhs, &rhs, &epilogue, output, n));
        }
        let lhs = Lhs::new(values, m, k, k);
        self.epilogue.run(cx, dims, |epilogue, output| gemm::gemm(parallel, &lhs, &rhs, &epilogue, output, n))
    }
}
