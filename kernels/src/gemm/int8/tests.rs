//! Tests of the int8 GEMMs against scalar references, including saturation and wraparound.

use bytemuck::{cast_slice, cast_slice_mut};

use super::*;
use crate::elementwise::activation::Activation;
use crate::gemm::{self, Epilogue, Source};
use crate::quantize::linear::{Int8Slice, Quantization};
use crate::quantize::rows::RowFormat;
use crate::quantize::rows::tests::dequantized;
use crate::simd::Isa;
use crate::testing::{assert_close, random_bytes, random_floats};
use crate::threads::{ParallelContext, ThreadPool};

fn packed(layout: Int8Layout, weights: Int8Slice) -> Vec<u32> {
    let mut rhs = vec![7; layout.packed_bytes() / 4];
    layout.pack(ParallelContext::default(), weights, cast_slice_mut(&mut rhs));
    rhs
}

fn check(sizes @ [m, k, n]: [usize; 3], [a, b, zeros]: [&[u8]; 3], lhs_zero: u8) {
    let pool = ThreadPool::new(2).unwrap();
    let bias: Vec<i32> = (-9..).take(n).collect();
    for [a_signed, b_signed] in [[false, true], [false, false], [true, true], [true, false]] {
        let value = |byte: u8, signed| if signed { i64::from(byte as i8) } else { i64::from(byte) };
        let reference = |index: usize| {
            let (row, column) = (index / n, index % n);
            let lhs = |i: usize| value(a[row * k + i], a_signed) - value(lhs_zero, a_signed);
            let rhs = |i: usize| value(b[i * n + column], b_signed) - value(zeros[column % zeros.len()], b_signed);
            (0..k).fold(i64::from(bias[column]), |sum, i| sum + lhs(i) * rhs(i)) as i32
        };
        let expected: Vec<i32> = (0..m * n).map(reference).collect();
        let (lhs, rhs_zeros) = (Int8Slice { bits: a, signed: a_signed }, Int8Slice { bits: zeros, signed: b_signed });
        for isa in Isa::available_for_int8() {
            let (parallel, layout) = (ParallelContext::new(&pool), Int8Layout::matrix(isa, k, n));
            let rhs = packed(layout, Int8Slice { bits: b, signed: b_signed });
            let gemm =
                Int8Gemm { lhs, layout, rhs: cast_slice(&rhs), terms: Int8Terms { lhs_zero, rhs_zeros, bias: &bias } };
            let (mut sums, mut floats) = (vec![7; expected.len()], vec![7.0; expected.len()]);
            let (mut scratch, float_bias) = (vec![7; gemm.scratch_len()], random_floats(n, 4));
            gemm.run(parallel, m, &mut scratch, Int8Output::Sums(&mut sums));
            assert!(sums == expected, "{isa:?} {sizes:?} {a_signed} {b_signed}");
            let epilogue = Epilogue { bias: Some(&float_bias), ..Epilogue::default() };
            gemm.run(parallel, m, &mut scratch, Int8Output::Floats { scales: &[0.3], epilogue, output: &mut floats });
            assert!((0..sums.len()).all(|index| floats[index] == sums[index] as f32 * 0.3 + float_bias[index % n]));
        }
    }
}

#[test]
fn int8_gemm_matches_the_reference() {
    let tails = (1..70).map(|n| [1 + n % 7, n % 9, n]);
    for sizes @ [m, k, n] in tails.chain([[4, 8, 64], [7, 13, 65], [70, 67, 130], [200, 2052, 33]]) {
        for zeros in [1, n] {
            check(sizes, [&random_bytes(m * k, 1), &random_bytes(k * n, 2), &random_bytes(zeros, 3)], 201);
        }
    }
}

#[test]
fn pairs_on_either_side_of_saturation_are_exact() {
    for pair in [[64, 64], [64, 65], [-64, -64], [-65, -64], [-128, 127], [-128, -1], [127, 2]] {
        let mut weights = [1; 24];
        weights[14..16].copy_from_slice(&pair.map(|weight: i8| weight as u8));
        check([2, 24, 1], [&[0xff; 48], &weights, &[0]], 0);
    }
}

#[test]
fn extremes_do_not_saturate_and_long_sums_wrap() {
    for (a, b) in [(0xff, 0x7f), (0xff, 0x80), (0x80, 0x80), (0xff, 0xff), (0x7f, 0x00)] {
        check([5, 9, 2], [&[a; 45], &[b; 18], &[!b]], !a);
    }
    check([1, 70_000, 1], [&[0xff; 70_000], &[0x80; 70_000], &[0]], 0);
}

/// All scales are powers of two, so that there are many ties and no rounding but the last.
#[test]
fn requantizing_equals_the_float_steps() {
    let activations = [Activation::Identity, Activation::RELU, Activation::Clamp(-3.0, 6.0), Activation::Abs];
    let cases = (1..=130).step_by(3).zip(activations.into_iter().cycle());
    for (isa, (n, activation)) in
        Isa::available_for_int8().into_iter().flat_map(|isa| cases.clone().map(move |case| (isa, case)))
    {
        let (m, parallel, layout) = (n % 60 + 1, ParallelContext::default(), Int8Layout::matrix(isa, 5, n));
        let (a, b, other) = (random_bytes(m * 5, 1), random_bytes(5 * n, 2), random_bytes(m * n, 3));
        let rhs = packed(layout, Int8Slice { bits: &b, signed: true });
        let terms = Int8Terms { lhs_zero: 128, rhs_zeros: Int8Slice { bits: &[0], signed: true }, bias: &[0] };
        let gemm = Int8Gemm { lhs: Int8Slice { bits: &a, signed: false }, layout, rhs: cast_slice(&rhs), terms };
        let quarters = Vec::from_iter(other.iter().map(|&byte| f32::from(byte) / 4.0 - 30.0));
        let scales = &Vec::from_iter((0..n).map(|column| 0.5f32.powi(6 + column as i32 % 3)))[..];
        let epilogue = Epilogue { bias: Some(&quarters[..n]), residual: (n % 5 == 0).then_some(&quarters), activation };
        let (mut scratch, mut floats) = (vec![7; gemm.scratch_len()], vec![7.0; m * n]);
        gemm.run(parallel, m, &mut scratch, Int8Output::Floats { scales, epilogue, output: &mut floats });

        let quantization = |scale, zero, signed| Quantization { scale, zero, signed };
        let to = quantization(1.0, 101, n % 2 == 0);
        let addend = Addend {
            result_scale: 1.0,
            from: quantization(0.5, 3, n % 7 < 3),
            bounds: (-70.0, 1e9),
            to: quantization(2.0, 77, n % 11 < 5),
        };
        let (mut expected, mut found, mut other_floats) = (vec![7; m * n], vec![7; m * n], vec![7.0; m * n]);
        to.quantize(isa, &floats, &mut expected);
        for addend in [None, Some(addend)] {
            if let Some(Addend { from, to: of_sums, .. }) = addend {
                to.dequantize(isa, &expected, &mut floats);
                from.dequantize(isa, &other, &mut other_floats);
                floats.iter_mut().zip(&other_floats).for_each(|(sum, other)| *sum = (*sum + other).max(-70.0));
                of_sums.quantize(isa, &floats, &mut expected);
            }
            let requantization = Requantization { to, addend: addend.map(|addend| (addend, &other[..])) };
            gemm.run(
                parallel,
                m,
                &mut scratch,
                Int8Output::Quantized { scales, epilogue, requantization, output: &mut found },
            );
            assert!(found == expected, "{isa:?} {n} {activation:?} {addend:?}");
        }
    }
}

/// Random rows, and the floats that they stand for.
fn quantized_rows(isa: Isa, format: RowFormat, values: &[f32]) -> (Vec<u8>, Vec<f64>) {
    let mut rows = vec![7; values.len() / format.k * format.row_bytes()];
    format.quantize(isa, ParallelContext::default(), values, &mut rows);
    let floats = dequantized(format, &rows);
    (rows, floats)
}

fn product([m, k, n]: [usize; 3], lhs: &[f64], weight: impl Fn(usize, usize) -> f64) -> Vec<f64> {
    (0..m * n).map(|at| (0..k).map(|i| lhs[at / n * k + i] * weight(i, at % n)).sum()).collect()
}

#[test]
fn nbits_gemm_is_exact_for_the_quantized_rows() {
    let pool = ThreadPool::new(2).unwrap();
    let sizes = [[1usize, 16, 1], [2, 100, 70], [3, 256, 17], [4, 2100, 33], [7, 33, 130], [53, 700, 48]];
    let cases = sizes
        .into_iter()
        .flat_map(|sizes| [(2, 16), (2, 64), (4, 16), (4, 32), (4, 512), (8, 32), (8, 128)].map(|of| (sizes, of)));
    for (number, (sizes @ [m, k, n], (bits, block))) in cases.enumerate() {
        let (blocks, parallel) = (k.div_ceil(block), ParallelContext::new(&pool));
        let words: Vec<u32> = random_bytes(n * blocks * block * bits / 8, 1)
            .as_chunks()
            .0
            .iter()
            .map(|&word| u32::from_le_bytes(word))
            .collect();
        let scales =
            Vec::from_iter(random_floats(n * blocks, 2).into_iter().map(|scale| half::f16::from_f32(scale).to_f32()));
        let zeros = (number % 2 == 0)
            .then(|| Vec::from_iter(random_bytes(n * blocks, 3).iter().map(|&zero| f32::from(zero >> (8 - bits)))));
        let weight = |i: usize, column: usize| {
            let (bit, at) = ((column * blocks * block + i) * bits, column * blocks + i / block);
            let zero = zeros.as_ref().map_or((1 << (bits - 1)) as f32, |zeros| zeros[at]);
            f64::from((words[bit / 32] >> (bit % 32) & ((1 << bits) - 1)) as f32 - zero) * f64::from(scales[at])
        };
        // Values at the ends of their range make products that could saturate.
        let values = Vec::from_iter(
            random_floats(m * k, 4).iter().map(|value| (3.0 * value).clamp(-1.0, 1.0) / (1 << bits) as f32),
        );
        for isa in Isa::available_for_int8() {
            let layout = NBitsLayout { isa, bits, block, k, n };
            let (rows, floats) = quantized_rows(isa, NBitsLayout::row_format(k, block), &values);
            let (mut quantized, mut output) = (vec![7u32; layout.packed_bytes() / 4], vec![7.0; m * n]);
            layout.pack(parallel, &words, cast_slice_mut(&mut quantized));
            let by_block = |values: &Vec<f32>| {
                let mut packed = vec![7.0; gemm::packed_len(isa, blocks, n)];
                gemm::pack(isa, parallel, &Source::matrix(values, [blocks, n], [1, blocks]), &mut packed);
                packed
            };
            let (scales, zeros) = (by_block(&scales), zeros.as_ref().map(by_block));
            let mut narrow = vec![7u32; scales.len() / 2];
            assert!(NBitsLayout::narrow_scales(&scales, cast_slice_mut(&mut narrow)));
            assert!(!NBitsLayout::narrow_scales(&[1.0, 0.1], cast_slice_mut(&mut [0u32])));
            for scales in [cast_slice(&scales), cast_slice(&narrow)] {
                let weights = NBitsWeights { quantized: cast_slice(&quantized), scales, zeros: zeros.as_deref() };
                layout.run(parallel, &rows, weights, &Epilogue::default(), &mut output);
                assert_close(&output, &product(sizes, &floats, weight), 2e-5, (isa, sizes, bits, block));
            }
        }
    }
}

#[test]
fn dynamic_gemm_is_exact_for_weights_that_need_no_rounding() {
    let pool = ThreadPool::new(2).unwrap();
    for sizes @ [m, k, n] in [[1, 16, 1], [2, 100, 70], [7, 129, 17], [50, 1100, 33], [200, 64, 130]] {
        let format = RowFormat::unsigned(k, 128);
        // Each block starts with the largest weight, which sets its scale, and no pair is larger.
        let random = random_bytes(k * n, 1);
        let weight = |i: usize, column: usize| match i % format.block {
            0 => -127.0 / 128.0,
            1 => 0.0,
            _ => f64::from(random[i * n + column] as i8 / 3) / 128.0,
        };
        let (weights, values) =
            (Vec::from_iter((0..k * n).map(|at| weight(at / n, at % n) as f32)), random_floats(m * k, 2));
        let (bias, residual) = (random_floats(n, 3), random_floats(m * n, 4));
        for isa in Isa::available_for_int8() {
            let (layout, parallel) = (DynamicLayout { isa, format, taps: 1, n }, ParallelContext::new(&pool));
            let (rows, floats) = quantized_rows(isa, format, &values);
            let (mut packed, mut output) = (vec![7u32; layout.packed_bytes() / 4], vec![7.0; m * n]);
            layout.pack(parallel, &weights, [0, n, 1], cast_slice_mut(&mut packed));
            let epilogue = Epilogue { bias: Some(&bias), residual: Some(&residual), activation: Activation::Abs };
            layout.run(parallel, &rows, cast_slice(&packed), &epilogue, &mut output);
            let mut expected = product(sizes, &floats, weight);
            expected
                .iter_mut()
                .enumerate()
                .for_each(|(at, sum)| *sum = (*sum + f64::from(bias[at % n] + residual[at])).abs());
            assert_close(&output, &expected, 2e-5, (isa, sizes));
        }
    }
}

#[test]
fn dynamic_gemm_does_not_saturate() {
    for isa in Isa::available_for_int8() {
        let (format, parallel) = (RowFormat::unsigned(32, 128), ParallelContext::default());
        let layout = DynamicLayout { isa, format, taps: 1, n: 1 };
        let (mut packed, mut output) = (vec![7u32; layout.packed_bytes() / 4], [7.0]);
        layout.pack(parallel, &[-1.0; 32], [0, 1, 1], cast_slice_mut(&mut packed));
        layout.run(
            parallel,
            &quantized_rows(isa, format, &[1.0; 32]).0,
            cast_slice(&packed),
            &Epilogue::default(),
            &mut output,
        );
        assert_close(&output, &[-32.0], 0.01, isa);
    }
}
