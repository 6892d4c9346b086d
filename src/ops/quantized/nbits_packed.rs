//! The fast path of `MatMulNBits`, for constant 4-bit or 8-bit weights. They stay quantized in the GEMM's packed
//! panels.

use cameo_kernels::elementwise::activation::Activation;
use cameo_kernels::gemm::{self, BlockScales, Format, Layout, Lhs, Source};

use super::blocks::{BlockLayout, ExpectedInput};
use crate::ops::matmul::{FusedEpilogue, packed_matrix};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] =
    &[Schema::private("PackedMatMulNBits").types(Types::F32).inputs(2, 6).same_type_inputs(1)];

const WEIGHTS: usize = 1;
const SCALES: usize = 4;
const ZERO_POINTS: usize = 5;

#[derive(Clone, Copy, PartialEq)]
pub struct PackedMatMulNBits {
    blocks: BlockLayout,
    epilogue: FusedEpilogue,
}

impl PackedMatMulNBits {
    pub fn new(blocks: BlockLayout) -> Self {
        PackedMatMulNBits { blocks, epilogue: FusedEpilogue::default() }
    }

    fn layout(&self, isa: cameo_kernels::Isa) -> Layout {
        let format = if self.blocks.bits == 4 { Format::Int4Blocks } else { Format::Int8Blocks };
        Layout { isa, format, k: self.blocks.k, n: self.blocks.n }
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
        let k = dims.pop().ok_or_else(|| error!(ShapeMismatch, "its input is a scalar"))?;
        self.blocks.check(inputs, &k, [WEIGHTS, SCALES, ZERO_POINTS])?;
        dims.push(self.blocks.n.into());
        FusedEpilogue::infer(inputs, dims)
    }

    fn pack(&self, input: usize, stored: TensorRef, resources: Resources) -> Result<Option<Buffer>> {
        let mut expected =
            [WEIGHTS, SCALES, ZERO_POINTS].into_iter().zip(self.blocks.expected_inputs(stored.dtype == DType::U8));
        let Some((_, ExpectedInput { name, types, len: needed })) = expected.find(|&(index, _)| index == input) else {
            return Ok(None);
        };
        ensure!(types.contains(&stored.dtype), TypeMismatch, "its {name} cannot be {}", stored.dtype);
        ensure!(stored.len() == needed, ShapeMismatch, "its {name} have {} elements, not {needed}", stored.len());
        let BlockLayout { n, bits, .. } = self.blocks;
        let blocks = self.blocks.block_count();
        let pack_per_block = |values: &[f32]| {
            let source = Source::matrix(values, [blocks, n], [1, blocks]);
            packed_matrix(Layout::floats(resources.isa, blocks, n), &source, resources).map(Some)
        };
        match input {
            WEIGHTS => {
                let (layout, words) = (self.layout(resources.isa), bytemuck::cast_slice(stored.stored::<u8>()));
                let source = Source::quantized(words, [layout.source_words(), n], [1, words.len() / n]);
                packed_matrix(layout, &source, resources).map(Some)
            }
            SCALES => pack_per_block(stored.values()?),
            ZERO_POINTS => {
                let mut shifts = Buffer::of_floats(n * blocks, resources.budget)?;
                for (row, shifts) in shifts.floats_mut().chunks_exact_mut(blocks).enumerate() {
                    self.blocks.read_zero_points(Some(stored), row, shifts);
                    shifts.iter_mut().for_each(|zero| *zero = (1 << (bits - 1)) as f32 - *zero);
                }
                pack_per_block(shifts.floats())
            }
            _ => Ok(None),
        }
    }

    fn multiply_adds(&self, _input_dims: &[&[usize]], results: usize) -> usize {
        results.saturating_mul(self.blocks.k)
    }

    fn open_epilogue(&self, _inputs: &Facts) -> Option<&dyn TakesEpilogue> {
        self.epilogue.is_open().then_some(self)
    }

    fn row_axes(&self, inputs: &Facts, output: &[Dim], axis: usize) -> Option<RowAxes> {
        FusedEpilogue::row_axes(inputs, output, axis)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let BlockLayout { k, n, block_size, .. } = self.blocks;
        let parallel = cx.parallel();
        let [spare_weights, spare_scales, spare_shifts] = &mut [None, None, None];
        let scales = cx.packed(self, SCALES, spare_scales)?.floats();
        let shifts = cx.inputs().layout(ZERO_POINTS).map(|_| cx.packed(self, ZERO_POINTS, spare_shifts)).transpose()?;
        let scales = BlockScales { block: block_size, scales, shifts: shifts.map(Buffer::floats) };
        let rhs = self.layout(cx.isa()).view(cx.packed(self, WEIGHTS, spare_weights)?.bytes()).with_scales(scales);
        let input = cx.values::<f32>(0)?;
        let mut dims = Shape::from(cx.dims(0));
        *dims.last_mut().expect("shape inference checked the rank") = n;
        let lhs = Lhs::new(input, input.len() / k, k, k);
        self.epilogue.run(cx, || dims, |epilogue, output| gemm::gemm(parallel, &lhs, &rhs, &epilogue, output, n))
    }
}
