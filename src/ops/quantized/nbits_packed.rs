//! The fast paths of `MatMulNBits`, for constant weights. They stay quantized in the GEMM's packed panels.

use bytemuck::cast_slice;
use cameo_kernels::elementwise::activation::Activation;
use cameo_kernels::gemm::int8::{NBitsLayout, NBitsWeights};
use cameo_kernels::gemm::{self, BlockScales, Epilogue, Format, Layout, Lhs, Source};
use cameo_kernels::quantize::rows::RowFormat;

use super::blocks::{BlockLayout, ExpectedInput};
use super::rows::float_dims;
use crate::ops::matmul::{FusedEpilogue, packed_matrix};
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::private("PackedMatMulNBits")
    .types(Types::F32.and(Types::of(&[DType::U8])))
    .inputs(2, 6)
    .same_type_inputs(1)];

const WEIGHTS: usize = 1;
const SCALES: usize = 4;
const ZERO_POINTS: usize = 5;

/// Its input is float32, for weights of 4 or 8 bits; or quantized rows, for weights of 2, 4 or 8 bits.
#[derive(Clone, Copy, PartialEq)]
pub struct PackedMatMulNBits {
    pub blocks: BlockLayout,
    takes_int8: bool,
    epilogue: FusedEpilogue,
}

impl PackedMatMulNBits {
    pub fn new(blocks: BlockLayout) -> Self {
        PackedMatMulNBits { blocks, takes_int8: false, epilogue: FusedEpilogue::default() }
    }

    /// The operator for an input from a `QuantizeRows` of the format that it returns too.
    pub fn with_int8_input(blocks: BlockLayout) -> (Self, RowFormat) {
        let operator = PackedMatMulNBits { takes_int8: true, ..PackedMatMulNBits::new(blocks) };
        (operator, NBitsLayout::row_format(blocks.k, blocks.block_size))
    }

    /// Multiplies the bytes of its input by the packed weights, scales and zero points. The last may be empty.
    pub fn multiply(
        &self,
        resources: Resources,
        rows: &[u8],
        packed: [&[u8]; 3],
        epilogue: &Epilogue,
        output: &mut [f32],
    ) {
        let (BlockLayout { k, n, block_size, .. }, [quantized, scales, shifts]) = (self.blocks, packed);
        let shifts = (!shifts.is_empty()).then(|| cast_slice(shifts));
        if self.takes_int8 {
            let weights = NBitsWeights { quantized, scales, zeros: shifts };
            return self.int8_layout(resources.isa).run(resources.parallel, rows, weights, epilogue, output);
        }
        let rhs = self.layout(resources.isa).view(quantized).with_scales(BlockScales {
            block: block_size,
            scales: cast_slice(scales),
            shifts,
        });
        gemm::gemm(resources.parallel, &Lhs::new(cast_slice(rows), output.len() / n, k, k), &rhs, epilogue, output, n)
    }

    fn int8_layout(&self, isa: cameo_kernels::Isa) -> NBitsLayout {
        let BlockLayout { k, n, bits, block_size, .. } = self.blocks;
        NBitsLayout { isa, bits, block: block_size, k, n }
    }

    fn layout(&self, isa: cameo_kernels::Isa) -> Layout {
        let format = if self.blocks.bits == 4 { Format::Int4Blocks } else { Format::Int8Blocks };
        Layout { isa, format, k: self.blocks.k, n: self.blocks.n }
    }
}

/// Packed scales, as float16 if that is exact.
fn narrowed(scales: Buffer, resources: Resources) -> Result<Buffer> {
    let mut narrow = Buffer::blank(scales.len() / 2, resources.budget)?;
    Ok(if NBitsLayout::narrow_scales(scales.floats(), narrow.bytes_mut()) { narrow } else { scales })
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
    fn output_type(&self, _output: usize, _inputs: &Facts) -> Result<Type> {
        Ok(DType::F32.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let format = NBitsLayout::row_format(self.blocks.k, self.blocks.block_size);
        let mut dims = if self.takes_int8 { float_dims(format, inputs.dims(0)?) } else { inputs.own_dims(0)? };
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
            WEIGHTS if self.takes_int8 => {
                let layout = self.int8_layout(resources.isa);
                let mut packed = Buffer::blank(layout.packed_bytes(), resources.budget)?;
                layout.pack(resources.parallel, cast_slice(stored.stored::<u8>()), packed.bytes_mut());
                Ok(Some(packed))
            }
            WEIGHTS => {
                let (layout, words) = (self.layout(resources.isa), cast_slice(stored.stored::<u8>()));
                let source = Source::quantized(words, [layout.source_words(), n], [1, words.len() / n]);
                packed_matrix(layout, &source, resources).map(Some)
            }
            SCALES if self.takes_int8 => {
                pack_per_block(stored.values()?)?.map(|wide| narrowed(wide, resources)).transpose()
            }
            SCALES => pack_per_block(stored.values()?),
            ZERO_POINTS => {
                let mut shifts = Buffer::of_floats(n * blocks, resources.budget)?;
                for (row, shifts) in shifts.floats_mut().chunks_exact_mut(blocks).enumerate() {
                    self.blocks.read_zero_points(Some(stored), row, shifts);
                    if !self.takes_int8 {
                        shifts.iter_mut().for_each(|zero| *zero = (1 << (bits - 1)) as f32 - *zero);
                    }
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
        let (resources, [weights, scales, shifts]) = (cx.resources, &mut [None, None, None]);
        let shifts = cx.inputs().layout(ZERO_POINTS).map(|_| cx.packed(self, ZERO_POINTS, shifts)).transpose()?;
        let (weights, scales) = (cx.packed(self, WEIGHTS, weights)?, cx.packed(self, SCALES, scales)?);
        let (rows, packed) = (cx.input(0), [weights.bytes(), scales.bytes(), shifts.map_or(&[], Buffer::bytes)]);
        let dims = || rows.dims[..rows.rank() - 1].iter().copied().chain([self.blocks.n]).collect();
        self.epilogue
            .run(cx, dims, |epilogue, output| self.multiply(resources, rows.stored(), packed, &epilogue, output))
    }
}
