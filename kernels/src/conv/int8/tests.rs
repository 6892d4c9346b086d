//! Tests of the int8 convolutions and pools against scalar references, at the full range of values.

use bytemuck::{cast_slice, cast_slice_mut};

use super::pooling::{Int8Pool, Means};
use super::{Int8Convolution, Int8Operands};
use crate::conv::window::{Axis, Window};
use crate::gemm::Epilogue;
use crate::gemm::int8::{DynamicLayout, Int8Output, Int8Terms};
use crate::quantize::linear::{Int8Slice, Quantization};
use crate::quantize::rows::RowFormat;
use crate::simd::Isa;
use crate::testing::{assert_close, random_bytes, random_floats, reference_taps, windows};
use crate::threads::{ParallelContext, ThreadPool};

fn value(slice: Int8Slice, at: usize) -> i32 {
    if slice.signed { (slice.bits[at] as i8).into() } else { slice.bits[at].into() }
}

#[test]
fn convolutions_are_exact() {
    let pool = ThreadPool::new(2).unwrap();
    let depthwise = [2, 17, 32, 64, 100].map(|groups| [groups, 1, 1]);
    let others = [[1, 3, 20], [1, 8, 70], [1, 5, 1], [8, 4, 4], [6, 3, 5], [2, 20, 18], [12, 1, 2], [2, 2, 3]];
    let cases =
        windows().into_iter().flat_map(|window| depthwise.into_iter().chain(others).map(move |sizes| (window, sizes)));
    for (number, (window, [groups, group_inputs, group_outputs])) in cases.enumerate() {
        let (inputs, outputs, taps) = (groups * group_inputs, groups * group_outputs, window.taps());
        let (symmetric, is_narrow) = (number % 3 > 0, number % 5 == 0);
        let images = random_bytes(window.input_pixels() * inputs, 1);
        let filters = random_bytes(outputs * group_inputs * taps, 2)
            .into_iter()
            .map(|weight| (weight as i8 >> u8::from(is_narrow)) as u8);
        let (filters, zeros) = (Vec::from_iter(filters), if symmetric { vec![0] } else { random_bytes(outputs, 3) });
        let input = Int8Slice { bits: &images, signed: number % 4 == 0 };
        let [weights, rhs_zeros] =
            [&filters, &zeros].map(|bits| Int8Slice { bits, signed: symmetric || number % 2 == 0 });
        let bias = Vec::from_iter((-9..).take(outputs));
        let terms = Int8Terms { lhs_zero: 201, rhs_zeros, bias: &bias };
        let zero = value(Int8Slice { bits: &[201], ..input }, 0);
        let reference = |pixels: &[Option<usize>], output: usize| {
            let product = |at: usize| {
                let x = value(input, pixels[at % taps]? * inputs + output / group_outputs * group_inputs + at / taps);
                Some(
                    (x - zero)
                        * (value(weights, output * group_inputs * taps + at) - value(rhs_zeros, output % zeros.len())),
                )
            };
            bias[output] + (0..group_inputs * taps).filter_map(product).sum::<i32>()
        };
        let all_taps = reference_taps(&window);
        let expected =
            Vec::from_iter(all_taps.iter().flat_map(|pixels| (0..outputs).map(|output| reference(pixels, output))));
        let adjacent_taps = if window.axes[2].dilation == 1 { window.axes[2].kernel } else { 1 };
        for isa in Isa::available_for_int8() {
            let conv = Int8Convolution { isa, groups, group_inputs, group_outputs, taps, adjacent_taps, symmetric };
            let (parallel, mut packed) = (ParallelContext::new(&pool), vec![7u32; conv.packed_bytes() / 4]);
            conv.pack(parallel, weights, cast_slice_mut(&mut packed));
            let operands = Int8Operands { input, packed: cast_slice(&packed), terms };
            let (mut scratch, mut sums) = (vec![7; conv.scratch_len(&window, &operands)], vec![7; expected.len()]);
            conv.run(parallel, &window, &operands, &mut scratch, Int8Output::Sums(&mut sums));
            assert!(sums == expected, "case {number}: {conv:?} {window:?}");
        }
    }
}

#[test]
fn dynamic_convolutions_are_close() {
    for (window, (inputs, n)) in windows().into_iter().zip([(20, 33), (130, 5)].into_iter().cycle()) {
        let (taps, format) = (window.taps(), RowFormat::unsigned(inputs, 128));
        let (images, filters) = (random_floats(window.input_pixels() * inputs, 1), random_floats(n * inputs * taps, 2));
        let reference = |pixels: &[Option<usize>], output: usize| -> f64 {
            let product = |at: usize| {
                Some(images[pixels[at % taps]? * inputs + at / taps] * filters[output * inputs * taps + at])
            };
            (0..inputs * taps).filter_map(product).map(f64::from).sum::<f64>() / ((inputs * taps) as f64).sqrt()
        };
        let expected = Vec::from_iter(
            reference_taps(&window).iter().flat_map(|pixels| (0..n).map(|output| reference(pixels, output))),
        );
        for isa in Isa::available_for_int8() {
            let (layout, parallel) = (DynamicLayout { isa, format, taps, n }, ParallelContext::default());
            let (mut packed, mut rows) =
                (vec![7u32; layout.packed_bytes() / 4], vec![7; window.input_pixels() * format.row_bytes()]);
            layout.pack(parallel, &filters, [1, taps, inputs * taps], cast_slice_mut(&mut packed));
            format.quantize(isa, parallel, &images, &mut rows);
            let (mut scratch, mut output) = (vec![7; layout.scratch_bytes(&window)], vec![7.0; expected.len()]);
            layout.convolve(
                parallel,
                (&window, &rows),
                cast_slice(&packed),
                &Epilogue::default(),
                &mut scratch,
                &mut output,
            );
            output.iter_mut().for_each(|sum| *sum /= ((inputs * taps) as f32).sqrt());
            assert_close(&output, &expected, 0.015, (isa, window));
        }
    }
}

#[test]
fn pools_match_the_reference() {
    let huge = Axis { input: 70_000, output: 3, kernel: 70_000, stride: 1, dilation: 1, pad_before: 1, pad_after: 1 };
    let cases = windows().into_iter().flat_map(|window| [1, 8, 37, 64, 115].map(|channels| (window, channels)));
    for (number, (window, channels)) in cases.chain([(Window::new(1, &[huge]), 2)]).enumerate() {
        let (images, parallel) = (random_bytes(window.input_pixels() * channels, 1), ParallelContext::default());
        let input = Int8Slice { bits: &images, signed: number % 2 == 0 };
        let (from, counts_padding) = (Quantization { scale: 0.25, zero: 77, signed: input.signed }, number % 3 == 0);
        let (mut maxima, mut means) = (Vec::new(), Vec::new());
        for (taps, channel) in
            reference_taps(&window).iter().flat_map(|taps| (0..channels).map(move |channel| (taps, channel)))
        {
            let values = taps.iter().flatten().map(|pixel| value(input, pixel * channels + channel));
            maxima.push(values.clone().max().unwrap_or(-i32::from(from.flip())) as u8);
            let count = if counts_padding { taps.len() } else { values.clone().count().max(1) };
            means.push(values.map(|value| f64::from(value - 77) / 4.0).sum::<f64>() / count as f64);
        }
        for isa in Isa::available() {
            let pool = Int8Pool { isa, window: &window, channels };
            let (mut bytes, mut floats, mut rounded) =
                (vec![7; means.len()], vec![7.0; means.len()], vec![7; means.len()]);
            pool.max(parallel, input, &mut bytes);
            assert!(bytes == maxima, "{isa:?} {window:?} {channels}");
            pool.average(parallel, (&images, from), counts_padding, Means::Floats(&mut floats));
            assert_close(&floats, &means, 1e-6, (isa, window, channels));
            pool.average(parallel, (&images, from), counts_padding, Means::Quantized(from, &mut bytes));
            from.quantize(isa, &floats, &mut rounded);
            assert!(bytes == rounded);
        }
    }
}
