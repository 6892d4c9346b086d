//! Rows times constant weights of 4 or 8 bits, which stay that narrow in the product's own panels.

use cameo_kernels::elementwise::activation::Activation;
use cameo_kernels::gemm::{self, BlockScales, Format, Layout, Lhs, Source};

use super::blocks::Blocks;
use crate::ops::matmul::{FusedEpilogue, packed_matrix};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::private("PackedMatMulNBits").of(Types::F32).inputs(2, 6).alike(1)];

const CODES: usize = 1;
const SCALES: usize = 4;
const ZEROS: usize = 5;

#[derive(Clone, Copy, PartialEq)]
pub struct PackedMatMulNBits {
    blocks: Blocks,
    epilogue: FusedEpilogue,
}

impl PackedMatMulNBits {
    pub fn new(blocks: Blocks) -> Self {
        PackedMatMulNBits { blocks, epilogue: FusedEpilogue::default() }
    }

    fn layout(&self, isa: cameo_kernels::Isa) -> Layout {
        let format = if self.blocks.bits == 4 { Format::Int4Blocks } else { Format::Int8Blocks };
        Layout { isa, format, k: self.blocks.depth, n: self.blocks.outputs }
    }
}

impl Buildable for PackedMatMulNBits {
    const OP: PrivateOp = PrivateOp::PackedMatMulNBits;
}

impl TakesEpilogue for PackedMatMulNBits {
    fn with_activation(&self, activation: Activation) -> Instance {
        Instance::new(PackedMatMulNBits { epilogue: FusedEpilogue { activation }, ..*self })
    }
}

impl Operator for PackedMatMulNBits {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let mut dims = inputs.own_dims(0)?;
        let depth = dims.pop().ok_or_else(|| error!(ShapeMismatch, "its input is a scalar"))?;
        self.blocks.check(inputs, &depth, [CODES, SCALES, ZEROS])?;
        dims.push(self.blocks.outputs.into());
        FusedEpilogue::infer(inputs, dims)
    }

    fn pack(&self, input: usize, stored: TensorRef, resources: Resources) -> Result<Option<Buffer>> {
        let mut parts = [CODES, SCALES, ZEROS].into_iter().zip(self.blocks.parts(stored.dtype == DType::U8));
        let Some((_, (name, types, needed))) = parts.find(|&(number, _)| number == input) else { return Ok(None) };
        ensure!(types.contains(&stored.dtype), TypeMismatch, "its {name} cannot be {}", stored.dtype);
        ensure!(stored.len() == needed, ShapeMismatch, "its {name} have {} elements, not {needed}", stored.len());
        let (Blocks { outputs, bits, .. }, blocks) = (self.blocks, self.blocks.blocks());
        let by_block = |values: &[f32]| {
            let source = Source::matrix(values, [blocks, outputs], [1, blocks]);
            packed_matrix(Layout::floats(resources.isa, blocks, outputs), &source, resources).map(Some)
        };
        match input {
            CODES => {
                let (layout, words) = (self.layout(resources.isa), bytemuck::cast_slice(stored.stored::<u8>()));
                let source = Source::quantized(words, [layout.source_words(), outputs], [1, words.len() / outputs]);
                packed_matrix(layout, &source, resources).map(Some)
            }
            SCALES => by_block(stored.values()?),
            ZEROS => {
                let mut shifts = Buffer::of_floats(outputs * blocks, resources.budget)?;
                for (row, shifts) in shifts.floats_mut().chunks_exact_mut(blocks).enumerate() {
                    self.blocks.read_zeros(Some(stored), row, shifts);
                    shifts.iter_mut().for_each(|zero| *zero = (1 << (bits - 1)) as f32 - *zero);
                }
                by_block(shifts.floats())
            }
            _ => Ok(None),
        }
    }

    fn multiply_adds(&self, _input_dims: &[&[usize]], results: usize) -> usize {
        results.saturating_mul(self.blocks.depth)
    }

    fn open_epilogue(&self, _inputs: &Facts) -> Option<&dyn TakesEpilogue> {
        self.epilogue.is_open().then_some(self)
    }

    fn row_axes(&self, inputs: &Facts, output: &[Dim], axis: usize) -> Option<RowAxes> {
        FusedEpilogue::row_axes(inputs, output, axis)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (Blocks { depth, outputs, block, .. }, parallel, [codes, factors, shifts]) =
            (self.blocks, cx.parallel(), &mut [None, None, None]);
        let scales = BlockScales {
            block,
            scales: cx.packed(self, SCALES, factors)?.floats(),
            shifts: cx.inputs().layout(ZEROS).map(|_| cx.packed(self, ZEROS, shifts)).transpose()?.map(Buffer::floats),
        };
        let right = self.layout(cx.isa()).view(cx.packed(self, CODES, codes)?.bytes()).with_scales(scales);
        let (input, mut dims) = (cx.values::<f32>(0)?, Shape::from(cx.dims(0)));
        *dims.last_mut().expect("the rule checked the rank") = outputs;
        let left = Lhs::new(input, input.len() / depth, depth, depth);
        self.epilogue.run(
            cx,
            || dims,
            |epilogue, output| gemm::gemm(parallel, &left, &right, &epilogue, output, outputs),
        )
    }
}
