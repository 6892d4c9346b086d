//! The exact product of bytes, on which the quantized products and convolutions are built.

use cameo_kernels::integer::{self, Bytes, Product};

use super::BYTES;
use crate::ops::prelude::*;

pub const SCHEMAS: &[Schema] = &[Schema::native("ByteProduct", 1, |_| built(ByteProduct))
    .role(Role::Converts)
    .of(BYTES)
    .inputs(2, 6)
    .alike(1)
    .within(PRIVATE)];

/// `MatMul` of factors of two dims or more, less their zero points. With [`FACTORS`] it gives floats.
struct ByteProduct;

/// A single value.
const LEFT_ZERO: usize = 2;
/// Each of these has a value for each column, or one for all.
const RIGHT_ZEROS: usize = 3;
const FACTORS: usize = 4;
/// Integers are added before the factors apply, and floats after.
const TERMS: usize = 5;

fn bytes(tensor: TensorRef) -> Bytes {
    Bytes { bits: tensor.stored(), signed: tensor.dtype == DType::I8 }
}

impl Operator for ByteProduct {
    fn output_type(&self, _output: usize, inputs: &Facts) -> Result<Type> {
        Ok(if inputs.has(FACTORS) { DType::F32 } else { DType::I32 }.into())
    }

    fn infer(&self, inputs: &Facts) -> Inferred<Shapes> {
        let (a, b) = (inputs.dims(0)?, inputs.dims(1)?);
        let unfit = || error!(ShapeMismatch, "dims {} and {} cannot be multiplied", Shown(a), Shown(b));
        let (a_stack, [rows, depth]) = a.split_last_chunk().ok_or_else(unfit)?;
        let (b_stack, [_, columns]) =
            b.split_last_chunk().filter(|(_, [other, _])| !depth.differs(other)).ok_or_else(unfit)?;
        for (input, what) in [(RIGHT_ZEROS, "zero points"), (FACTORS, "scales"), (TERMS, "terms of a bias")] {
            let count = if inputs.has(input) { inputs.dims(input).map_or(Dim::Unknown, product) } else { 1.into() };
            ensure!(
                !count.differs(1) || !count.differs(columns),
                ShapeMismatch,
                "{count} {what} do not fit {columns} columns"
            );
        }
        one(broadcast(a_stack, b_stack)?.into_iter().chain([rows.clone(), columns.clone()]))
    }

    fn pack(&self, input: usize, weights: TensorRef, resources: Resources) -> Result<Option<Buffer>> {
        let (1, [stack @ .., depth, columns]) = (input, weights.dims) else { return Ok(None) };
        let (len, size, right) = (integer::packed_len(*depth, *columns), depth * columns, bytes(weights));
        let mut packed = Buffer::new(len.saturating_mul(stack.iter().product()), resources.budget)?;
        for (at, packed) in packed.bytes_mut().chunks_mut(len.max(1)).enumerate() {
            let matrix = Bytes { bits: &right.bits[at * size..][..size], ..right };
            integer::pack(resources.team, matrix, [*depth, *columns], packed);
        }
        Ok(Some(packed))
    }

    fn products_per_result(&self, inputs: Inputs) -> usize {
        inputs.dims(0).last().copied().unwrap_or(0)
    }

    fn run(&self, cx: &mut Context) -> Result<()> {
        let (isa, team, left, mut spare) = (cx.isa(), cx.team(), bytes(cx.input(0)), None);
        let [(a_stack, &[rows, _]), (b_stack, &[depth, columns])] =
            [0, 1].map(|input| cx.dims(input).split_last_chunk().expect("the rule checked the rank"));
        // A stack times one matrix is one tall matrix times it.
        let (a_stack, rows) =
            if b_stack.is_empty() { (b_stack, rows * a_stack.iter().product::<usize>()) } else { (a_stack, rows) };
        let (right, output) = (cx.packed(self, 1, &mut spare)?.bytes(), cx.output(0)?);
        let left_zero = cx.optional(LEFT_ZERO).map_or(0, |zero| zero.stored()[0]);
        let right_zeros =
            cx.optional(RIGHT_ZEROS).map_or(Bytes { bits: &[0], signed: cx.dtype(1) == DType::I8 }, bytes);
        let (bias, terms): (&[i32], &[f32]) = match cx.optional(TERMS) {
            Some(bias) if bias.dtype == DType::I32 => (bias.stored(), &[0.0]),
            _ => (&[0], cx.optional_values(TERMS)?.unwrap_or(&[0.0])),
        };
        let factors = cx.optional_values(FACTORS)?;
        let (scratch, packed_len) =
            (cx.scratch(integer::scratch_len(rows, depth))?, integer::packed_len(depth, columns));
        let (rank, size) = (a_stack.len().max(b_stack.len()), rows * columns);
        let stack =
            Walk::new(&output.dims[..rank], [&broadcast_strides(a_stack, rank), &broadcast_strides(b_stack, rank)]);
        let output = output.stored::<i32>();
        stack.for_each(output.len() / size, |at, [a, b]| {
            let product = Product {
                sizes: [rows, depth, columns],
                left: Bytes { bits: &left.bits[a * rows * depth..][..rows * depth], ..left },
                left_zero,
                right: &right[b * packed_len..][..packed_len],
                right_zeros,
                bias,
            };
            let results = &mut output[at * size..][..size];
            match factors {
                Some(factors) => {
                    product.scaled(isa, team, [factors, terms], scratch, bytemuck::cast_slice_mut(results))
                }
                None => product.exact(isa, team, scratch, results),
            }
        });
        Ok(())
    }
}
