//! Products with weights of a few bits, which are widened a few rows at a time and so stay small.

use cameo_kernels::Isa;
use cameo_kernels::gemm::{self, Epilogue, Left};
use cameo_kernels::integer::blocks::{Row, dot};

use crate::ops::prelude::*;
use crate::ops::registry::MICROSOFT;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("MatMulNBits", 1, matmul_nbits)
        .of(Types::F32.and(Types::HALVES))
        .inputs(3, 6)
        .alike(1)
        .within(MICROSOFT),
    Schema::native("GenericMatMulNBits", 1, |reader| built(Blocks::read(reader)?))
        .of(Types::F32)
        .inputs(3, 5)
        .alike(1)
        .within(PRIVATE),
];

const CODES: usize = 1;
const SCALES: usize = 2;
const ZEROS: usize = 3;
/// Says for each place in depth which block's scale it has.
const BLOCK_OF: usize = 4;

/// The rows of weights that a task widens.
const TASK_ROWS: usize = 24;
/// The most rows of the input for which sums of products beat a tiled product.
const FEW_ROWS: usize = 4;

fn matmul_nbits<'a>(node: &Decomposition<'a>) -> Result<Vec<Wire<'a>>> {
    // It allows less precision, and does not ask for it.
    node.ignore(&["accuracy_level"]);
    ensure!(
        !node.get_or("weight_prepacked", false)?,
        Unsupported,
        "weights that are packed for a GPU are not supported"
    );
    let (a, columns) = (node.input(0), node.positive("N", None)? as i64);
    let mut inputs: Vec<_> = (0..=BLOCK_OF).map(|input| node.optional(input)).collect();
    let (attributes, bias) =
        (node.take_unread().with("N", columns), node.optional(5).map(|bias| bias.reshape([columns])));
    let is_stored = node.input(CODES).fact().constant().is_some_and(|codes| codes.bytes() > 0);
    if is_stored && inputs[BLOCK_OF].is_none() && matches!(node.get_or("bits", 4usize)?, 4 | 8) {
        let inputs = [Some(a), inputs[CODES], None, None, inputs[SCALES], inputs[ZEROS]];
        return node.body.node("PackedMatMulNBits", &inputs, attributes).plus(bias).done();
    }
    inputs[0] = Some(call!(Flatten(a), axis = -1i64));
    let product = node.body.node("GenericMatMulNBits", &inputs, attributes).transpose([1, 0]);
    product.reshape_to(&[call!(Shape(a), end = -1i64), node.body.list(&[columns])]).plus(bias).done()
}

/// How the weights are stored. As an operator, it gives the weights times the transposed input, since
/// a product reads its left factor without packing it.
#[derive(Clone, Copy)]
pub struct Blocks {
    pub depth: usize,
    pub outputs: usize,
    pub bits: usize,
    pub block: usize,
}

impl Blocks {
    pub fn read(reader: &AttributeReader) -> Result<Self> {
        let (bits, block) = (reader.get_or("bits", 4)?, reader.positive("block_size", None)?);
        ensure!((2..=8).contains(&bits), Unsupported, "its weights have {bits} bits, and may have 2 to 8");
        ensure!(
            block.is_power_of_two() && block >= 16,
            InvalidModel,
            "its block_size {block} is not a power of 2 from 16 on"
        );
        Ok(Blocks { depth: reader.positive("K", None)?, outputs: reader.positive("N", None)?, bits, block })
    }

    pub fn blocks(&self) -> usize {
        self.depth.div_ceil(self.block)
    }

    /// The depth, in whole blocks.
    fn width(&self) -> usize {
        self.blocks() * self.block
    }

    fn zero_bytes(&self) -> usize {
        (self.blocks() * self.bits).div_ceil(8)
    }

    /// The name, the types and the elements of the weights, the scales and the zero points.
    pub fn parts(&self, zeros_packed: bool) -> [(&'static str, &'static [DType], usize); 3] {
        let zeros = if zeros_packed { self.zero_bytes() } else { self.blocks() };
        [
            ("weights", &[DType::U8][..], self.width() / 8 * self.bits),
            ("scales", &[DType::F32], self.blocks()),
            ("zero points", &[DType::U8, DType::F32], zeros),
        ]
        .map(|(name, types, in_row)| (name, types, in_row.saturating_mul(self.outputs)))
    }

    /// Checks the depth of the input, and the inputs of these numbers.
    pub fn check(&self, inputs: &Facts, depth: &Dim, numbers @ [codes, _, zeros]: [usize; 3]) -> Result<()> {
        ensure!(!depth.differs(self.depth), ShapeMismatch, "its input has a depth of {depth}, but K is {}", self.depth);
        let zeros_packed = inputs.has(zeros) && inputs.dtype(zeros) == DType::U8;
        for (input, (name, types, needed)) in numbers.into_iter().zip(self.parts(zeros_packed)) {
            inputs.expect_type(input, Types::of(types))?;
            // Empty weights stand for zeros.
            let found = count(inputs, input);
            let fits = !found.differs(needed) || !count(inputs, codes).differs(0);
            ensure!(fits, ShapeMismatch, "its {name} have {found} elements, not {needed}");
        }
        Ok(())
    }

    pub fn read_zeros(&self, stored: Option<TensorRef>, row: usize, zeros: &mut [f32]) {
        match stored {
            None => zeros.fill((1 << (self.bits - 1)) as f32),
            Some(packed) if packed.dtype == DType::U8 => {
                let bytes = &packed.stored::<u8>()[row * self.zero_bytes()..];
                for (zero, bit) in zeros.iter_mut().zip((0..).step_by(self.bits)) {
                    let pair = u16::from_le_bytes([bytes[bit / 8], bytes[(bit + self.bits - 1) / 8]]);
                    *zero = (pair >> (bit % 8) & ((1 << self.bits) - 1)).into();
                }
            }
            Some(floats) => zeros.copy_from_slice(&floats.stored()[row * zeros.len()..][..zeros.len()]),
        }
    }
}

/// Decodes a row whose weights do not take their scales in order.
fn decode_reordered(isa: Isa, row: Row, block_of: &[i32], weights: &mut [f32]) {
    Row { block: weights.len(), scales: &[1.0], zeros: &[0.0], ..row }.decode(isa, weights);
    for (weight, &block) in weights.iter_mut().zip(block_of) {
        *weight = (*weight - row.zeros[block as usize]) * row.scales[block as usize];
    }
}

/// The elements of an input, if it is present and they are known.
fn count(inputs: &Facts, input: usize) -> Dim {
    inputs.has(input).then(|| inputs.dims(input).ok()).flatten().map_or(Dim::Unknown, product)
}

impl Operator for Blocks {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let [rows, depth] = inputs.ranked(0)?;
        self.check(inputs, &depth, [CODES, SCALES, ZEROS])?;
        inputs.expect_type(BLOCK_OF, Types::of(&[DType::I32]))?;
        let order = count(inputs, BLOCK_OF);
        let fits = !order.differs(self.depth) || order.is(self.width() as i64) || !count(inputs, CODES).differs(0);
        ensure!(fits, ShapeMismatch, "its g_idx has {order} elements, but K is {}", self.depth);
        one([self.outputs.into(), rows])
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (isa, parallel, input, output) = (cx.isa(), cx.parallel(), cx.values::<f32>(0)?, cx.results::<f32>(0)?);
        let (codes, scales, stored_zeros) = (cx.values::<u8>(CODES)?, cx.values::<f32>(SCALES)?, cx.optional(ZEROS));
        if codes.is_empty() {
            output.fill(0.0);
            return Ok(());
        }
        let (Blocks { depth, bits, block, .. }, rows, blocks, width) =
            (self, cx.dims(0)[0], self.blocks(), self.width());
        let block_of = cx.optional_values::<i32>(BLOCK_OF)?.map(|block_of| &block_of[..*depth]);
        if let Some(stray) = block_of.into_iter().flatten().find(|&&block| block as usize >= blocks) {
            bail!(IndexOutOfRange, "its g_idx names block {stray} of {blocks}");
        }
        let decode = |at: usize, zeros: &mut [f32], weights: &mut [f32]| {
            self.read_zeros(stored_zeros, at, zeros);
            let (codes, scales) = (&codes[at * (width / 8 * bits)..], &scales[at * blocks..]);
            let row = Row { bits: *bits, block: *block, codes, scales, zeros };
            match block_of {
                Some(block_of) => decode_reordered(isa, row, block_of, weights),
                None => row.decode(isa, weights),
            }
        };
        let packed_len = if rows > FEW_ROWS { gemm::packed_len(isa, *depth, rows) } else { 0 };
        let part = (TASK_ROWS * width + blocks).next_multiple_of(16);
        let (storage, parts) = cx.scratch::<f32>(packed_len + parallel.threads() * part)?.split_at_mut(packed_len);
        let right = (rows > FEW_ROWS)
            .then(|| gemm::pack(isa, parallel, &gemm::Source::matrix(input, [*depth, rows], [1, *depth]), storage));
        parallel.for_each_chunk_with(output, TASK_ROWS * rows, parts, &|start, results, part| {
            let (weights, zeros) = part[..TASK_ROWS * width + blocks].split_at_mut(TASK_ROWS * width);
            let (first, count) = (start / rows, results.len() / rows);
            if let Some(right) = &right {
                weights
                    .chunks_mut(width)
                    .zip(first..first + count)
                    .for_each(|(weights, at)| decode(at, zeros, weights));
                gemm::gemm(
                    parallel.serial(),
                    &Left::new(weights, count, *depth, width),
                    right,
                    &Epilogue::default(),
                    results,
                    rows,
                );
                return;
            }
            for (sums, at) in results.chunks_mut(rows).zip(first..) {
                decode(at, zeros, &mut weights[..width]);
                sums.iter_mut().zip(input.chunks(*depth)).for_each(|(sum, x)| *sum = dot(isa, x, &weights[..*depth]));
            }
        });
        Ok(())
    }
}
