//! Products with weights of a few bits, which are widened a few rows at a time and so stay small.

use cameo_kernels::Isa;
use cameo_kernels::gemm::{self, Epilogue, Lhs};
use cameo_kernels::quantize::blocks::{Row, dot};

use super::blocks::{Blocks, count};
use super::nbits_packed::PackedMatMulNBits;
use crate::ops::domains::MICROSOFT;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[
    Schema::decomposed("MatMulNBits", 1, matmul_nbits)
        .of(Types::F32.and(Types::HALVES))
        .inputs(3, 6)
        .alike(1)
        .within(MICROSOFT),
    Schema::private("GenericMatMulNBits").of(Types::F32).inputs(3, 5).alike(1),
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
    let (a, blocks) = (node.input(0), Blocks::read(node)?);
    let columns = blocks.outputs as i64;
    let mut inputs: Vec<_> = (0..=BLOCK_OF).map(|input| node.optional(input)).collect();
    let bias = node.optional(5).map(|bias| bias.reshape([columns]));
    let is_stored = node.input(CODES).fact().constant().is_some_and(|codes| codes.bytes() > 0);
    if is_stored && inputs[BLOCK_OF].is_none() && matches!(blocks.bits, 4 | 8) {
        let inputs = [Some(a), inputs[CODES], None, None, inputs[SCALES], inputs[ZEROS]];
        return node.body.apply(PackedMatMulNBits::new(blocks), &inputs).plus(bias).done();
    }
    inputs[0] = Some(call!(Flatten(a), axis = -1i64));
    let product = node.body.apply(GenericMatMulNBits(blocks), &inputs).transpose([1, 0]);
    product.reshape_to(&[call!(Shape(a), end = -1i64), node.body.list(&[columns])]).plus(bias).done()
}

/// For any width of weights, constant or not. It gives the weights times the transposed input, since a GEMM reads its
/// LHS without packing it.
#[derive(PartialEq)]
struct GenericMatMulNBits(Blocks);

impl Buildable for GenericMatMulNBits {
    const OP: PrivateOp = PrivateOp::GenericMatMulNBits;
}

/// Decodes a row whose weights do not take their scales in order.
fn decode_reordered(isa: Isa, row: Row, block_of: &[i32], weights: &mut [f32]) {
    Row { block: weights.len(), scales: &[1.0], zeros: &[0.0], ..row }.decode(isa, weights);
    for (weight, &block) in weights.iter_mut().zip(block_of) {
        *weight = (*weight - row.zeros[block as usize]) * row.scales[block as usize];
    }
}

impl Operator for GenericMatMulNBits {
    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let [rows, depth] = inputs.ranked(0)?;
        self.0.check(inputs, &depth, [CODES, SCALES, ZEROS])?;
        inputs.expect_type(BLOCK_OF, Types::of(&[DType::I32]))?;
        let order = count(inputs, BLOCK_OF);
        let fits = !order.differs(self.0.depth) || order.is(self.0.width() as i64) || !count(inputs, CODES).differs(0);
        ensure!(fits, ShapeMismatch, "its g_idx has {order} elements, but K is {}", self.0.depth);
        one([self.0.outputs.into(), rows])
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (isa, parallel, input, output) = (cx.isa(), cx.parallel(), cx.values::<f32>(0)?, cx.results::<f32>(0)?);
        let (codes, scales, stored_zeros) = (cx.values::<u8>(CODES)?, cx.values::<f32>(SCALES)?, cx.optional(ZEROS));
        if codes.is_empty() {
            output.fill(0.0);
            return Ok(());
        }
        let (Blocks { depth, bits, block, .. }, rows, blocks, width) =
            (&self.0, cx.dims(0)[0], self.0.blocks(), self.0.width());
        let block_of = cx.optional_values::<i32>(BLOCK_OF)?.map(|block_of| &block_of[..*depth]);
        if let Some(stray) = block_of.into_iter().flatten().find(|&&block| block as usize >= blocks) {
            bail!(IndexOutOfRange, "its g_idx names block {stray} of {blocks}");
        }
        let decode = |at: usize, zeros: &mut [f32], weights: &mut [f32]| {
            self.0.read_zeros(stored_zeros, at, zeros);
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
                    &Lhs::new(weights, count, *depth, width),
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
