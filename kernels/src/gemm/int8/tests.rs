//! Tests of the int8 GEMM against a scalar reference, including saturation and wraparound.

use super::*;
use crate::simd::{Integers, Isa, Simd};
use crate::testing::{random_bytes, random_floats};
use crate::threads::ThreadPool;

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
        for isa in Isa::available() {
            let (parallel, layout) = (ParallelContext::new(&pool), Int8Layout { isa, k, n });
            let mut rhs = vec![7; layout.packed_bytes() / 4];
            layout.pack(parallel, Int8Slice { bits: b, signed: b_signed }, cast_slice_mut::<i32, _>(&mut rhs));
            let gemm = Int8Gemm { m, lhs, lhs_zero, layout, rhs: cast_slice(&rhs), rhs_zeros, bias: &bias };
            let (mut sums, mut floats) = (vec![7; expected.len()], vec![7.0; expected.len()]);
            let (mut scratch, float_bias) = (vec![7; layout.scratch_len(m)], random_floats(n, 4));
            gemm.to_i32(parallel, &mut scratch, &mut sums);
            assert!(sums == expected, "{isa:?} {sizes:?} {a_signed} {b_signed}");
            gemm.to_f32(
                parallel,
                &[0.3],
                &Epilogue { bias: Some(&float_bias), ..Epilogue::default() },
                &mut scratch,
                &mut floats,
            );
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

/// No GEMM reaches this primitive on a processor with VNNI.
#[test]
fn the_baseline_dot_is_exact_where_it_cannot_saturate() {
    let lanes = |seed: u64, mask: u32| -> Vec<u32> {
        random_bytes(64, seed).as_chunks().0.iter().map(|&lane| u32::from_le_bytes(lane) & mask).collect()
    };
    for (isa, mask) in Isa::available().into_iter().flat_map(|isa| [(isa, 0xff00_00ff), (isa, 0x00ff_ff00)]) {
        let (a, b, sums, mut found) = (lanes(1, !0), lanes(2, mask), lanes(3, !0), [0u32; 16]);
        dispatch!(isa, |s| s.map(
            [&a, &b, &sums].map(|lanes| cast_slice(lanes)),
            cast_slice_mut(&mut found),
            |[a, b, sums]| { s.bits_as_f32(s.dot_u8_i8(s.bits_of(a), s.bits_of(b), s.bits_of(sums))) }
        ));
        for lane in 0..16 {
            let pairs = a[lane].to_le_bytes().into_iter().zip(b[lane].to_le_bytes());
            let products = pairs.map(|(a, b)| i32::from(a) * i32::from(b as i8)).sum();
            assert_eq!(found[lane], sums[lane].wrapping_add_signed(products), "{isa:?}");
        }
    }
}
