//! Tests of the float GEMM against a scalar reference, for every weight format.

use half::{bf16, f16};

use super::*;
use crate::elementwise::activation::Activation;
use crate::gemm::{BlockScales, Source};
use crate::testing::{assert_close, random_bytes, random_floats};
use crate::threads::ThreadPool;

const FORMATS: [Format; 7] =
    [Format::F32, Format::Narrow, Format::F16, Format::Bf16, Format::Bf16Dot, Format::Int4Blocks, Format::Int8Blocks];

fn layouts(k: usize, n: usize) -> impl Iterator<Item = Layout> {
    let all = Isa::available().into_iter().flat_map(move |isa| FORMATS.map(|format| Layout { isa, format, k, n }));
    all.filter(move |layout| match layout.format {
        Format::Narrow => Format::plain(layout.isa, k, n) == Format::Narrow,
        Format::Bf16Dot => layout.isa.has_bf16(),
        _ => true,
    })
}

fn packed(layout: Layout, parallel: ParallelContext, source: &Source) -> Vec<f32> {
    let mut storage = vec![f32::NAN; layout.packed_bytes() / 4];
    layout.pack(parallel, source, bytemuck::cast_slice_mut(&mut storage));
    storage
}

/// Packs random weights, from a row-major or column-major source depending on `variant`. Calls `multiply` with the
/// packed weights and their exact values in row-major order.
fn with_weights<R>(
    layout: Layout,
    parallel: ParallelContext,
    variant: usize,
    multiply: impl FnOnce(Packed, &[f64]) -> R,
) -> R {
    let Layout { isa, format, k, n } = layout;
    let indices = (0..k).flat_map(|row| (0..n).map(move |column| (row, column)));
    if let Format::Int4Blocks | Format::Int8Blocks = format {
        let bits = if format == Format::Int4Blocks { 4 } else { 8 };
        let block = 16 << (variant % 3);
        let words = layout.source_words();
        let quantized: Vec<u32> =
            random_bytes(4 * words * n, 2).as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        let (blocks, shifted) = (k.div_ceil(block), variant.is_multiple_of(2));
        let scales: Vec<f32> = random_floats(blocks * n, 5).iter().map(|scale| scale / (1 << bits) as f32).collect();
        let shifts = random_floats(blocks * n, 6);
        let weight = |(row, column): (usize, usize)| {
            let value = quantized[column * words + row * bits / 32] >> (row * bits % 32) & ((1 << bits) - 1);
            let index = row / block * n + column;
            let shift = if shifted { f64::from(shifts[index]) } else { 0.0 };
            (f64::from(value) - f64::from(1 << (bits - 1)) + shift) * f64::from(scales[index])
        };
        let exact: Vec<f64> = indices.map(weight).collect();
        let [scales, shifts] = [&scales, &shifts]
            .map(|list| packed(Layout::floats(isa, blocks, n), parallel, &Source::matrix(list, [blocks, n], [n, 1])));
        let storage = packed(layout, parallel, &Source::quantized(&quantized, [words, n], [1, words]));
        let scales = BlockScales { block, scales: &scales, shifts: shifted.then_some(&shifts) };
        return multiply(layout.view(bytemuck::cast_slice(&storage)).with_scales(scales), &exact);
    }
    let (weights, strides) = (random_floats(k * n, 2), if variant.is_multiple_of(2) { [n, 1] } else { [1, k] });
    let stored = |weight: f32| match format {
        Format::F16 => f16::from_f32(weight).to_f64(),
        Format::Bf16 | Format::Bf16Dot => bf16::from_f32(weight).to_f64(),
        _ => weight.into(),
    };
    let exact: Vec<f64> =
        indices.map(|(row, column)| stored(weights[row * strides[0] + column * strides[1]])).collect();
    multiply(
        layout.view(bytemuck::cast_slice(&packed(layout, parallel, &Source::matrix(&weights, [k, n], strides)))),
        &exact,
    )
}

/// Runs one GEMM and compares it with a scalar reference. With `gaps`, row strides are larger than the rows.
fn check(layout: Layout, parallel: ParallelContext, m: usize, variant: usize, gaps: bool) -> Vec<f32> {
    let Layout { isa, format, k, n } = layout;
    // Without the gaps, the last row ends at a guard page.
    let (lhs_stride, stride) = if gaps { (k + 3, n + 2) } else { (k.max(1), n) };
    let (mut a, bias, residual) = (random_floats(m * lhs_stride, 1), random_floats(n, 3), random_floats(m * stride, 4));
    let epilogue = Epilogue {
        bias: (variant & 2 != 0).then_some(&bias[..]),
        residual: (variant & 4 != 0).then_some(&residual[..]),
        activation: [Activation::Identity, Activation::RELU, Activation::Gelu][variant % 3],
    };
    let mut pairs = vec![Bf16Pair::new(f32::NAN, f32::NAN); m * lhs_stride.div_ceil(2)];
    if format == Format::Bf16Dot {
        round_to_bf16(isa, parallel, &a, lhs_stride, &mut pairs);
        a.iter_mut().for_each(|value| *value = bf16::from_f32(*value).to_f32());
    }
    with_weights(layout, parallel, variant, |rhs, b| {
        let mut output = vec![7.0; m * stride];
        if format == Format::Bf16Dot {
            gemm_bf16(
                parallel,
                &Lhs::new(&pairs, m, k.div_ceil(2), lhs_stride.div_ceil(2)),
                &rhs,
                &epilogue,
                &mut output,
                stride,
            );
        } else {
            gemm(
                parallel,
                &Lhs::new(&a, m, k, lhs_stride),
                &rhs.backwards(variant % 5 < 2),
                &epilogue,
                &mut output,
                stride,
            );
        }
        let reference = |index: usize| {
            let (row, column) = (index / stride, index % stride);
            if column >= n {
                return 7.0;
            }
            let sum: f64 = (0..k).map(|index| f64::from(a[row * lhs_stride + index]) * b[index * n + column]).sum();
            let added =
                epilogue.bias.map_or(0.0, |bias| bias[column]) + epilogue.residual.map_or(0.0, |terms| terms[index]);
            epilogue.activation.reference(sum + f64::from(added))
        };
        assert_close(&output, &(0..output.len()).map(reference).collect::<Vec<_>>(), 3e-5, (layout, m, variant));
        output
    })
}

#[test]
fn every_tile_size_matches_the_reference() {
    for m in 0..14 {
        for n in (0..70).chain([127, 129]) {
            for layout in layouts((m + n) % 19, n) {
                for gaps in [true, false] {
                    check(layout, ParallelContext::default(), m, m * 7 + n, gaps);
                }
            }
        }
    }
}

#[test]
fn gemv_handles_any_number_of_panels() {
    for n in (0..450).step_by(8) {
        layouts(35, n).for_each(|layout| _ = check(layout, ParallelContext::default(), 1, n / 8, false));
    }
}

#[test]
fn large_gemms_match_the_reference_for_any_thread_count() {
    let pool = ThreadPool::new(3).unwrap();
    let sizes = [
        [1, 1101, 300],
        [200, 513, 70],
        [49, 1030, 130],
        [400, 64, 16],
        [17, 600, 200],
        [3, 90, 900],
        [450, 301, 1],
        [5, 77, 4],
    ];
    for (variant, [m, k, n]) in sizes.into_iter().enumerate() {
        for layout in layouts(k, n) {
            let [serial, threaded] = [ParallelContext::default(), ParallelContext::new(&pool)]
                .map(|parallel| check(layout, parallel, m, variant + 4, variant < 6));
            assert_eq!(serial, threaded);
        }
    }
}

#[test]
fn a_16_bit_format_is_chosen_only_if_lossless() {
    let among_ones = |weight: f32| {
        let mut weights = [1.0; 3000];
        weights[2999] = weight;
        Format::lossless_half(Isa::best(), &weights)
    };
    assert_eq!(among_ones(2f32.powi(100)), Some(Format::Bf16));
    assert_eq!(among_ones(1.0 + 2f32.powi(-10)), Some(Format::F16));
    assert_eq!(among_ones(1.0 + 2f32.powi(-11)), None);
    assert_eq!(among_ones((1.0 + 2f32.powi(-10)) * 2f32.powi(-15)), None);
    assert_eq!(among_ones((1.0 + 2f32.powi(-10)) * 2f32.powi(16)), None);
}

#[test]
fn short_rows_match_the_reference_and_the_microkernel() {
    let pool = ThreadPool::new(2).unwrap();
    let sizes = (1..=4).flat_map(|k| (1..=4).flat_map(move |n| [2, 5, 17, 1001].map(|m| (m, k, n))));
    for (variant, (m, k, n)) in sizes.enumerate() {
        for layout in Isa::available().into_iter().map(|isa| Layout::floats(isa, k, n)) {
            check(layout, ParallelContext::new(&pool), m, variant, false);
            let values = random_floats(m * k, 1);
            // Only without gaps in the output are the rows short.
            let [short, tiled] = [n, n + 1].map(|stride| {
                let (lhs, mut output) = (Lhs::new(&values, m, k, k), vec![0.0; m * stride]);
                with_weights(layout, ParallelContext::default(), 0, |rhs, _| {
                    gemm(ParallelContext::default(), &lhs, &rhs, &Epilogue::default(), &mut output, stride)
                });
                Vec::from_iter(output.chunks(stride).flat_map(|row| &row[..n]).copied())
            });
            assert!(short == tiled, "{layout:?} {m}");
        }
    }
}
