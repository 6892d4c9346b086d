use half::{bf16, f16};

use super::*;
use crate::isa::Isa;
use crate::testing::{assert_close, bytes, noise};
use crate::threads::ThreadPool;

const FORMATS: [Format; 7] =
    [Format::F32, Format::Narrow, Format::F16, Format::Bf16, Format::Bf16Products, Format::Codes4, Format::Codes8];

fn layouts(depth: usize, columns: usize) -> impl Iterator<Item = Layout> {
    let all =
        Isa::available().into_iter().flat_map(move |isa| FORMATS.map(|format| Layout { isa, format, depth, columns }));
    all.filter(move |layout| match layout.format {
        Format::Narrow => Format::plain(layout.isa, depth, columns) == Format::Narrow,
        Format::Bf16Products => layout.isa.has_bf16(),
        _ => true,
    })
}

fn packed(layout: Layout, parallel: ParallelContext, source: &Source) -> Vec<f32> {
    let mut storage = vec![f32::NAN; layout.packed_len()];
    layout.pack(parallel, source, &mut storage);
    storage
}

/// Packs noise from either order, and gives `multiply` the result and the row-major weights that it stands for.
fn with_weights<R>(
    layout: Layout,
    parallel: ParallelContext,
    variant: usize,
    multiply: impl FnOnce(Packed, &[f64]) -> R,
) -> R {
    let Layout { isa, format, depth, columns } = layout;
    let places = (0..depth).flat_map(|k| (0..columns).map(move |column| (k, column)));
    if let Format::Codes4 | Format::Codes8 = format {
        let (bits, block, words) =
            (if format == Format::Codes4 { 4 } else { 8 }, 16 << (variant % 3), format.words(depth));
        let codes: Vec<f32> =
            bytes(4 * words * columns, 2).as_chunks().0.iter().map(|&word| f32::from_le_bytes(word)).collect();
        let (blocks, shifted) = (depth.div_ceil(block), variant.is_multiple_of(2));
        let factors: Vec<f32> = noise(blocks * columns, 5).iter().map(|factor| factor / (1 << bits) as f32).collect();
        let shifts = noise(blocks * columns, 6);
        let weight = |(k, column): (usize, usize)| {
            let code = codes[column * words + k * bits / 32].to_bits() >> (k * bits % 32) & ((1 << bits) - 1);
            let at = k / block * columns + column;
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
        let storage = packed(layout, parallel, &Source::matrix(&codes, [words, columns], [1, words]));
        let scales = Scales { block, factors: &factors, shifts: shifted.then_some(&shifts) };
        return multiply(layout.of(&storage).scaled(scales), &exact);
    }
    let (weights, strides) =
        (noise(depth * columns, 2), if variant.is_multiple_of(2) { [columns, 1] } else { [1, depth] });
    let stored = |weight: f32| match format {
        Format::F16 => f16::from_f32(weight).to_f64(),
        Format::Bf16 | Format::Bf16Products => bf16::from_f32(weight).to_f64(),
        _ => weight.into(),
    };
    let exact: Vec<f64> =
        places.map(|(k, column)| stored(0.5 * weights[k * strides[0] + column * strides[1]])).collect();
    multiply(
        layout.of(&packed(layout, parallel, &Source::matrix(&weights, [depth, columns], strides).times(0.5))),
        &exact,
    )
}

/// Multiplies matrices whose rows may have gaps between them, and compares with a plain loop.
fn check(layout: Layout, parallel: ParallelContext, rows: usize, variant: usize, gaps: bool) -> Vec<f32> {
    let Layout { isa, format, depth, columns } = layout;
    // Without the gaps, the last row ends at a guard page.
    let (left_stride, stride) = if gaps { (depth + 3, columns + 2) } else { (depth.max(1), columns) };
    let (mut a, bias, residual) = (noise(rows * left_stride, 1), noise(columns, 3), noise(rows * stride, 4));
    let epilogue = Epilogue {
        bias: (variant & 2 != 0).then_some(&bias[..]),
        residual: (variant & 4 != 0).then_some(&residual[..]),
        activation: [Activation::Identity, Activation::RELU, Activation::Gelu][variant % 3],
    };
    let mut pairs = vec![f32::NAN; rows * left_stride.div_ceil(2)];
    let left = if format == Format::Bf16Products {
        round_to_pairs(isa, parallel, &a, left_stride, &mut pairs);
        a.iter_mut().for_each(|value| *value = bf16::from_f32(*value).to_f32());
        Left::new(&pairs, rows, depth.div_ceil(2), left_stride.div_ceil(2))
    } else {
        Left::new(&a, rows, depth, left_stride)
    };
    with_weights(layout, parallel, variant, |right, b| {
        let mut output = vec![7.0; rows * stride];
        gemm(parallel, &left, &right.backwards(variant % 5 < 2), &epilogue, &mut output, stride);
        let plain = |at: usize| {
            let (row, column) = (at / stride, at % stride);
            if column >= columns {
                return 7.0;
            }
            let sum: f64 = (0..depth).map(|k| f64::from(a[row * left_stride + k]) * b[k * columns + column]).sum();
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
    for (variant, [rows, depth, columns]) in sizes.into_iter().enumerate() {
        for layout in layouts(depth, columns) {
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
