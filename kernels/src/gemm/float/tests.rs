use half::{bf16, f16};

use super::*;
use crate::elementwise::activation::Activation;
use crate::gemm::{BlockScales, Source};
use crate::testing::{assert_close, bytes, noise};
use crate::threads::ThreadPool;

const FORMATS: [Format; 7] =
    [Format::F32, Format::Narrow, Format::F16, Format::Bf16, Format::Bf16Dot, Format::Int4Blocks, Format::Int8Blocks];

fn layouts(k: usize, columns: usize) -> impl Iterator<Item = Layout> {
    let all =
        Isa::available().into_iter().flat_map(move |isa| FORMATS.map(|format| Layout { isa, format, k, n: columns }));
    all.filter(move |layout| match layout.format {
        Format::Narrow => Format::plain(layout.isa, k, columns) == Format::Narrow,
        Format::Bf16Dot => layout.isa.has_bf16(),
        _ => true,
    })
}

fn packed(layout: Layout, parallel: ParallelContext, source: &Source) -> Vec<f32> {
    let mut storage = vec![f32::NAN; layout.packed_bytes() / 4];
    layout.pack(parallel, source, bytemuck::cast_slice_mut(&mut storage));
    storage
}

/// Packs noise from either order, and gives `multiply` the result and the row-major weights that it stands for.
fn with_weights<R>(
    layout: Layout,
    parallel: ParallelContext,
    variant: usize,
    multiply: impl FnOnce(Packed, &[f64]) -> R,
) -> R {
    let Layout { isa, format, k, n: columns } = layout;
    let places = (0..k).flat_map(|row| (0..columns).map(move |column| (row, column)));
    if let Format::Int4Blocks | Format::Int8Blocks = format {
        let (bits, block, words) =
            (if format == Format::Int4Blocks { 4 } else { 8 }, 16 << (variant % 3), layout.source_words());
        let codes: Vec<u32> =
            bytes(4 * words * columns, 2).as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        let (blocks, shifted) = (k.div_ceil(block), variant.is_multiple_of(2));
        let factors: Vec<f32> = noise(blocks * columns, 5).iter().map(|factor| factor / (1 << bits) as f32).collect();
        let shifts = noise(blocks * columns, 6);
        let weight = |(row, column): (usize, usize)| {
            let code = codes[column * words + row * bits / 32] >> (row * bits % 32) & ((1 << bits) - 1);
            let at = row / block * columns + column;
            let shift = if shifted { f64::from(shifts[at]) } else { 0.0 };
            (f64::from(code) - f64::from(1 << (bits - 1)) + shift) * f64::from(factors[at])
        };
        let exact: Vec<f64> = places.map(weight).collect();
        let [factors, shifts] = [&factors, &shifts].map(|list| {
            packed(
                Layout::floats(isa, blocks, columns),
                parallel,
                &Source::matrix(list, [blocks, columns], [columns, 1]),
            )
        });
        let storage = packed(layout, parallel, &Source::quantized(&codes, [words, columns], [1, words]));
        let scales = BlockScales { block, scales: &factors, shifts: shifted.then_some(&shifts) };
        return multiply(layout.view(bytemuck::cast_slice(&storage)).with_scales(scales), &exact);
    }
    let (weights, strides) = (noise(k * columns, 2), if variant.is_multiple_of(2) { [columns, 1] } else { [1, k] });
    let stored = |weight: f32| match format {
        Format::F16 => f16::from_f32(weight).to_f64(),
        Format::Bf16 | Format::Bf16Dot => bf16::from_f32(weight).to_f64(),
        _ => weight.into(),
    };
    let exact: Vec<f64> = places.map(|(row, column)| stored(weights[row * strides[0] + column * strides[1]])).collect();
    multiply(
        layout.view(bytemuck::cast_slice(&packed(layout, parallel, &Source::matrix(&weights, [k, columns], strides)))),
        &exact,
    )
}

/// Multiplies matrices whose rows may have gaps between them, and compares with a plain loop.
fn check(layout: Layout, parallel: ParallelContext, rows: usize, variant: usize, gaps: bool) -> Vec<f32> {
    let Layout { isa, format, k, n: columns } = layout;
    // Without the gaps, the last row ends at a guard page.
    let (lhs_stride, stride) = if gaps { (k + 3, columns + 2) } else { (k.max(1), columns) };
    let (mut a, bias, residual) = (noise(rows * lhs_stride, 1), noise(columns, 3), noise(rows * stride, 4));
    let epilogue = Epilogue {
        bias: (variant & 2 != 0).then_some(&bias[..]),
        residual: (variant & 4 != 0).then_some(&residual[..]),
        activation: [Activation::Identity, Activation::RELU, Activation::Gelu][variant % 3],
    };
    let mut pairs = vec![Bf16Pair::new(f32::NAN, f32::NAN); rows * lhs_stride.div_ceil(2)];
    if format == Format::Bf16Dot {
        round_to_bf16(isa, parallel, &a, lhs_stride, &mut pairs);
        a.iter_mut().for_each(|value| *value = bf16::from_f32(*value).to_f32());
    }
    with_weights(layout, parallel, variant, |rhs, b| {
        let mut output = vec![7.0; rows * stride];
        if format == Format::Bf16Dot {
            gemm_bf16(
                parallel,
                &Lhs::new(&pairs, rows, k.div_ceil(2), lhs_stride.div_ceil(2)),
                &rhs,
                &epilogue,
                &mut output,
                stride,
            );
        } else {
            gemm(
                parallel,
                &Lhs::new(&a, rows, k, lhs_stride),
                &rhs.backwards(variant % 5 < 2),
                &epilogue,
                &mut output,
                stride,
            );
        }
        let plain = |at: usize| {
            let (row, column) = (at / stride, at % stride);
            if column >= columns {
                return 7.0;
            }
            let sum: f64 = (0..k).map(|at| f64::from(a[row * lhs_stride + at]) * b[at * columns + column]).sum();
            let added =
                epilogue.bias.map_or(0.0, |bias| bias[column]) + epilogue.residual.map_or(0.0, |terms| terms[at]);
            epilogue.activation.exact(sum + f64::from(added))
        };
        assert_close(&output, &(0..output.len()).map(plain).collect::<Vec<_>>(), 3e-5, (layout, rows, variant));
        output
    })
}

#[test]
fn every_tile_size_matches_a_plain_loop() {
    for rows in 0..14 {
        for columns in (0..70).chain([127, 129]) {
            for layout in layouts((rows + columns) % 19, columns) {
                for gaps in [true, false] {
                    check(layout, ParallelContext::default(), rows, rows * 7 + columns, gaps);
                }
            }
        }
    }
}

#[test]
fn a_single_row_meets_any_number_of_panels() {
    for columns in (0..450).step_by(8) {
        layouts(35, columns).for_each(|layout| _ = check(layout, ParallelContext::default(), 1, columns / 8, false));
    }
}

#[test]
fn large_products_match_a_plain_loop_and_do_not_depend_on_the_threads() {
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
    for (variant, [rows, k, columns]) in sizes.into_iter().enumerate() {
        for layout in layouts(k, columns) {
            let [alone, shared] = [ParallelContext::default(), ParallelContext::new(&pool)]
                .map(|parallel| check(layout, parallel, rows, variant + 4, variant < 6));
            assert_eq!(alone, shared);
        }
    }
}

#[test]
fn only_weights_that_lose_nothing_are_found_to_fit_16_bits() {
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
