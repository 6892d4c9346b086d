//! Tests of the convolution kernels against a scalar reference.

use super::chain::{self, Kernel, Stage};
use super::window::Window;
use super::*;
use crate::conv::pooling::Pooling;
use crate::conv::window::Axis;
use crate::elementwise::activation::Activation;
use crate::gemm::Epilogue;
use crate::simd::Isa;
use crate::testing::{assert_close, random_floats, reference_taps, windows};
use crate::threads::ParallelContext;
use crate::threads::ThreadPool;

fn reference(conv: &Convolution, window: &Window, input: &[f32], weights: &[f32], epilogue: &Epilogue) -> Vec<f64> {
    let mut output = Vec::new();
    for taps in reference_taps(window) {
        for channel in 0..conv.groups * conv.group_outputs {
            let mut sum = f64::from(epilogue.bias.map_or(0.0, |bias| bias[channel]));
            sum += f64::from(epilogue.residual.map_or(0.0, |residual| residual[output.len()]));
            for (tap, pixel) in taps.iter().enumerate().filter_map(|(tap, &pixel)| Some((tap, pixel?))) {
                for inner in 0..conv.group_inputs {
                    let value = input[(pixel * conv.groups + channel / conv.group_outputs) * conv.group_inputs + inner];
                    sum +=
                        f64::from(value) * f64::from(weights[(channel * conv.group_inputs + inner) * conv.taps + tap]);
                }
            }
            output.push(epilogue.activation.reference(sum));
        }
    }
    output
}

#[test]
fn convolution_matches_the_reference() {
    let pool = ThreadPool::new(2).unwrap();
    let parallel = ParallelContext::new(&pool);
    let channels = [
        (1, 1, 1),
        (1, 3, 20),
        (1, 70, 67),
        (1, 200, 8),
        (2, 5, 17),
        (4, 1, 2),
        (3, 1, 1),
        (7, 1, 1),
        (115, 1, 1),
        (9, 2, 2),
        (5, 4, 4),
        (3, 8, 8),
        (1, 0, 3),
    ];
    let cases = windows().into_iter().flat_map(|window| channels.map(|channels| (window, channels)));
    let tails = (2..=17).flat_map(|tail| [(tail, 1, 1), (1, tail, 19 - tail)]).zip(windows().into_iter().cycle());
    let cases = cases.chain(tails.map(|(channels, window)| (window, channels)));
    let long = |input: usize, kernel: usize, pad: usize| {
        let output = input + 2 * pad - 2 * (kernel - 1);
        Axis { input, output, kernel, stride: 1, dilation: 2, pad_before: pad, pad_after: pad }
    };
    let long_rows = [Window::new(2, &[long(12, 5, 1), long(203, 5, 0)]), Window::new(1, &[long(2000, 101, 0)])];
    let cases =
        cases.chain(long_rows.into_iter().flat_map(|window| (1..=4).map(move |groups| (window, (groups, 1, 1)))));
    for (variant, (window, (groups, group_inputs, group_outputs))) in cases.enumerate() {
        let (taps, outputs) = (window.taps(), groups * group_outputs);
        let input = random_floats(window.input_pixels() * groups * group_inputs, 1);
        let weights = random_floats(outputs * group_inputs * taps, 2);
        let (bias, residual) = (random_floats(outputs, 3), random_floats(window.output_pixels() * outputs, 4));
        let epilogue = Epilogue {
            bias: (variant & 1 != 0).then_some(&bias[..]),
            residual: (variant & 2 != 0).then_some(&residual[..]),
            activation: [Activation::Identity, Activation::Clamp(0.0, 6.0), Activation::Swish(1.0)][variant % 5 % 3],
        };
        for input_transform in
            [InputTransform::Identity, InputTransform::Activation(Activation::Sigmoid), InputTransform::Bf16]
        {
            let on = |isa| Convolution {
                isa,
                groups,
                group_inputs,
                group_outputs,
                taps,
                input_transform,
                f16_weights: false,
            };
            let rounded = |values: &[f32]| values.iter().map(|&x| half::bf16::from_f32(x).to_f32()).collect();
            let (effective_input, effective_weights): (Vec<f32>, Vec<f32>) = match input_transform {
                InputTransform::Identity => (input.clone(), weights.clone()),
                InputTransform::Activation(function) => {
                    (input.iter().map(|&x| function.reference(x.into()) as f32).collect(), weights.clone())
                }
                InputTransform::Bf16 if group_inputs % 2 == 1 => continue,
                InputTransform::Bf16 => (rounded(&input), rounded(&weights)),
            };
            let expected = reference(&on(Isa::best()), &window, &effective_input, &effective_weights, &epilogue);
            for conv in Isa::available()
                .into_iter()
                .filter(|isa| input_transform != InputTransform::Bf16 || isa.has_bf16())
                .map(on)
            {
                let packed = packed(&conv, &weights);
                let stage = Stage { window, kernel: Kernel::Convolution { conv, packed: &packed, epilogue } };
                assert_close(&run_chain(parallel, &[stage], &input), &expected, 1e-4, (conv, window));
            }
        }
    }
}

fn packed(conv: &Convolution, weights: &[f32]) -> Vec<f32> {
    let mut packed = vec![f32::NAN; conv.packed_len()];
    conv.pack(ParallelContext::default(), weights, &mut packed);
    packed
}

fn run_chain(parallel: ParallelContext, stages: &[Stage], input: &[f32]) -> Vec<f32> {
    let mut output = vec![f32::NAN; stages[stages.len() - 1].output_len()];
    chain::run(
        parallel,
        stages,
        input,
        &mut vec![f32::NAN; chain::scratch_len(stages, parallel.threads())],
        &mut output,
    );
    output
}

/// Runs each stage on its whole input, without bands.
fn run_unfused(stages: &[Stage], input: &[f32]) -> Vec<f32> {
    stages.iter().fold(input.to_vec(), |input, stage| {
        let mut output = vec![f32::NAN; stage.output_len()];
        stage.run(ParallelContext::default(), &stage.window, &input, 0, &mut vec![f32::NAN; 1 << 23], &mut output);
        output
    })
}

#[test]
fn a_banded_chain_is_bit_identical_to_its_unfused_stages() {
    let (pool, isa) = (ThreadPool::new(3).unwrap(), Isa::best());
    // Each stage's kernel size, stride, dilation and padding. The last stage is a pool.
    let geometries = [
        [[1, 1, 1, 0], [3, 2, 1, 1], [3, 1, 1, 1]],
        [[3, 1, 3, 3], [5, 1, 1, 2], [3, 2, 1, 1]],
        [[2, 1, 1, 9], [1, 3, 1, 4], [2, 2, 1, 0]],
    ];
    let sizes = [&[83, 70][..], &[9001], &[23, 11, 12]];
    for (geometry, sizes) in geometries.into_iter().flat_map(|geometry| sizes.map(|sizes| (geometry, sizes))) {
        let (input, mut sizes) = (random_floats(2 * sizes.iter().product::<usize>() * 5, 1), sizes.to_vec());
        let windows = geometry.map(|[kernel, stride, dilation, pad]| {
            let along = |size: &mut usize| {
                let input = std::mem::replace(size, (*size + 2 * pad - (kernel - 1) * dilation - 1) / stride + 1);
                Axis { input, output: *size, kernel, stride, dilation, pad_before: pad, pad_after: pad }
            };
            Window::new(2, &sizes.iter_mut().map(along).collect::<Vec<_>>())
        });
        let convs = [(1, 5, 40, 0), (40, 1, 1, 1)].map(|(groups, group_inputs, group_outputs, stage)| {
            let taps = windows[stage].taps();
            let conv = Convolution {
                isa,
                f16_weights: false,
                groups,
                group_inputs,
                group_outputs,
                taps,
                input_transform: InputTransform::Identity,
            };
            (
                conv,
                packed(&conv, &random_floats(40 * group_inputs * taps, 2)),
                random_floats(windows[stage].output_pixels() * 40, 3),
            )
        });
        let kernels = convs.each_ref().map(|(conv, packed, residual)| Kernel::Convolution {
            conv: *conv,
            packed,
            epilogue: Epilogue { bias: None, residual: Some(residual), activation: Activation::HardSwish },
        });
        let pooling = Kernel::Pooling { isa, pooling: Pooling::AverageWithPadding, channels: 40 };
        let stages =
            [(0, kernels[0]), (1, kernels[1]), (2, pooling)].map(|(at, kernel)| Stage { window: windows[at], kernel });
        assert!(chain::scratch_len(&stages, 1) < stages[0].output_len(), "it is not run in bands");
        for count in 1..=3 {
            let (before, after) = (stages[0].transposed_input(isa), stages[count - 1].transposed_output(isa));
            for stages in [&stages[..count], &[&[before], &stages[..count], &[after]].concat()] {
                let expected = run_unfused(stages, &input);
                for parallel in [ParallelContext::default(), ParallelContext::new(&pool)] {
                    assert!(run_chain(parallel, stages, &input) == expected, "{windows:?} {count}");
                }
            }
        }
    }
}

#[test]
fn winograd_in_bands_is_bit_identical_to_whole_images() {
    let (pool, isa) = (ThreadPool::new(3).unwrap(), Isa::best());
    let axis = |input: usize, kernel: usize, stride: usize, pad: usize| {
        let output = (input + 2 * pad - kernel) / stride + 1;
        Axis { input, output, kernel, stride, dilation: 1, pad_before: pad, pad_after: pad }
    };
    for (tile, height, pad) in [(4, 150, 1), (2, 149, 1), (4, 171, 0), (4, 164, 3)] {
        let conv = Winograd2d { isa, inputs: 20, outputs: 17, tile };
        let window = Window::new(2, &[axis(height, 3, 1, pad), axis(141, 3, 1, pad)]);
        let (mut input, mut packed) = (random_floats(window.input_pixels() * 20, 1), vec![0.0; conv.packed_len()]);
        input.iter_mut().step_by(50_021).for_each(|outlier| *outlier = 1e9);
        conv.pack(ParallelContext::default(), &random_floats(20 * 17 * 9, 2), &mut packed);
        let residual = random_floats(window.output_pixels() * 17, 3);
        let epilogue = Epilogue { bias: None, residual: Some(&residual), activation: Activation::Swish(1.0) };
        let winograd = Stage { window, kernel: Kernel::Winograd { conv, packed: &packed, epilogue } };
        let halved = Window::new(2, &[1, 2].map(|at| axis(window.axes[at].output, 2, 2, 0)));
        let pooling = Stage { window: halved, kernel: Kernel::Pooling { isa, pooling: Pooling::Max, channels: 17 } };
        let stages = [winograd.transposed_input(isa), winograd, pooling];
        assert!(chain::scratch_len(&stages[..2], 1) < input.len(), "it is not run in bands");
        for stages in [&stages[1..2], &stages[..2], &stages] {
            let expected = run_unfused(stages, &input);
            for parallel in [ParallelContext::default(), ParallelContext::new(&pool)] {
                assert!(run_chain(parallel, stages, &input) == expected, "{window:?} {}", stages.len());
            }
        }
    }
}

#[test]
fn winograd_matches_the_reference_within_its_error_bound() {
    let pool = ThreadPool::new(2).unwrap();
    let axis = |input: usize, pad_before: usize, pad_after: usize| Axis {
        input,
        output: input + pad_before + pad_after - 2,
        kernel: 3,
        stride: 1,
        dilation: 1,
        pad_before,
        pad_after,
    };
    let cases = [
        ([axis(1, 1, 1), axis(3, 0, 0)], 1, 1),
        ([axis(7, 1, 1), axis(9, 0, 4)], 17, 70),
        ([axis(45, 1, 1), axis(38, 2, 0)], 5, 18),
        ([axis(8, 1, 1), axis(8, 1, 1)], 160, 48),
    ];
    let tails = (1..=17).map(|tail| ([axis(1 + tail % 4, 1, 1), axis(3 + tail % 5, 0, 0)], tail, 18 - tail));
    for (variant, ((axes, inputs, outputs), tile)) in
        cases.into_iter().chain(tails).flat_map(|case| [(case, 2), (case, 4)]).enumerate()
    {
        let window = Window::new(2, &axes);
        let (input, weights) =
            (random_floats(window.input_pixels() * inputs, 1), random_floats(outputs * inputs * 9, 2));
        let (bias, residual) = (random_floats(outputs, 3), random_floats(window.output_pixels() * outputs, 4));
        let epilogue = Epilogue {
            bias: (variant % 3 != 0).then_some(&bias[..]),
            residual: (variant % 4 < 3).then_some(&residual[..]),
            activation: [Activation::Identity, Activation::RELU, Activation::Swish(1.0)][variant % 3],
        };
        let direct = Convolution {
            isa: Isa::best(),
            f16_weights: false,
            groups: 1,
            group_inputs: inputs,
            group_outputs: outputs,
            taps: 9,
            input_transform: InputTransform::Identity,
        };
        let expected = reference(&direct, &window, &input, &weights, &epilogue);
        let size = expected.iter().fold(1.0, |size: f64, value| size.max(value.abs()));
        for conv in Isa::available().into_iter().map(|isa| Winograd2d { isa, inputs, outputs, tile }) {
            let [serial, threaded] = [ParallelContext::default(), ParallelContext::new(&pool)].map(|parallel| {
                let [mut packed, mut scratch, mut output] =
                    [conv.packed_len(), conv.scratch_len(&window, parallel.threads()), expected.len()]
                        .map(|len| vec![f32::NAN; len]);
                conv.pack(parallel, &weights, &mut packed);
                conv.run(
                    parallel,
                    &window,
                    Operands { input: &input, packed: &packed, epilogue, scratch: &mut scratch, output: &mut output },
                );
                output
            });
            assert_eq!(serial, threaded);
            assert!(
                serial.iter().zip(&expected).all(|(&found, exact)| (f64::from(found) - exact).abs() < 1e-5 * size),
                "{conv:?}"
            );
        }
    }
}

#[test]
fn winograd_1d_matches_the_reference_within_its_error_bound() {
    let pool = ThreadPool::new(2).unwrap();
    // Length, taps, dilation, padding, input channels and output channels.
    let cases = [
        (1, 2, 1, [1, 0], 1, 1),
        (2000, 5, 1, [2, 2], 32, 32),
        (1500, 7, 12, [36, 36], 20, 9),
        (300, 11, 5, [50, 0], 70, 67),
        (5, 3, 32, [32, 32], 3, 5),
        (3, 14, 1, [900, 700], 2, 3),
        (90, 9, 1, [0, 0], 400, 24),
    ];
    let tails = (1..=17).map(|tail| (30 + tail, 2 + tail % 9, 1 + tail % 3, [tail % 4, tail % 5], tail, 18 - tail));
    for (variant, (input, taps, dilation, [pad_before, pad_after], inputs, outputs)) in
        cases.into_iter().chain(tails).enumerate()
    {
        let output = input + pad_before + pad_after - (taps - 1) * dilation;
        let window =
            Window::new(2, &[Axis { input, output, kernel: taps, stride: 1, dilation, pad_before, pad_after }]);
        let (input, weights) =
            (random_floats(window.input_pixels() * inputs, 1), random_floats(outputs * inputs * taps, 2));
        let (bias, residual) = (random_floats(outputs, 3), random_floats(window.output_pixels() * outputs, 4));
        let epilogue = Epilogue {
            bias: (variant % 3 != 0).then_some(&bias[..]),
            residual: (variant % 4 < 3).then_some(&residual[..]),
            activation: [Activation::Identity, Activation::RELU, Activation::Swish(1.0)][variant % 5 % 3],
        };
        let input_activation = [Activation::Identity, Activation::Sigmoid][variant % 2];
        let effective_input: Vec<f32> = input.iter().map(|&x| input_activation.reference(x.into()) as f32).collect();
        let (isa, group_inputs, group_outputs) = (Isa::best(), inputs, outputs);
        let direct = Convolution {
            isa,
            f16_weights: false,
            groups: 1,
            group_inputs,
            group_outputs,
            taps,
            input_transform: InputTransform::Identity,
        };
        let expected = reference(&direct, &window, &effective_input, &weights, &epilogue);
        let size = expected.iter().fold(1.0, |size: f64, value| size.max(value.abs()));
        for conv in Isa::available().into_iter().map(|isa| Winograd1d { isa, inputs, outputs, taps, input_activation })
        {
            let [serial, threaded] = [ParallelContext::default(), ParallelContext::new(&pool)].map(|parallel| {
                let [mut packed, mut scratch, mut output] =
                    [conv.packed_len(), conv.scratch_len(&window, parallel.threads()), expected.len()]
                        .map(|len| vec![f32::NAN; len]);
                conv.pack(parallel, &weights, &mut packed);
                let (packed, scratch) = (&packed, &mut scratch);
                conv.run(parallel, &window, Operands { input: &input, packed, epilogue, scratch, output: &mut output });
                output
            });
            assert_eq!(serial, threaded);
            let errors = serial.iter().zip(&expected).map(|(&found, exact)| (f64::from(found) - exact).abs());
            assert!(errors.into_iter().all(|error| error < 1e-5 * size), "{conv:?}");
        }
    }
}

/// Checks that each output of `run` depends only on its own window, even if one input value is extreme.
fn expect_outliers_to_stay_in_their_windows(window: &Window, run: impl Fn(Isa, &[f32], &[f32]) -> Vec<f32>) {
    let (group_inputs, group_outputs, taps) = (19, 18, window.taps());
    let direct = Convolution {
        isa: Isa::best(),
        f16_weights: false,
        groups: 1,
        group_inputs,
        group_outputs,
        taps,
        input_transform: InputTransform::Identity,
    };
    let weights = random_floats(group_outputs * group_inputs * taps, 2);
    let outliers = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 1e9, -9999.0, f32::MIN];
    for (outlier, pixel) in outliers.into_iter().flat_map(|outlier| [0, 7, 20, 45].map(|pixel| (outlier, pixel))) {
        let mut input = random_floats(window.input_pixels() * group_inputs, 1);
        input[pixel * group_inputs + pixel % group_inputs] = outlier;
        let expected = reference(&direct, window, &input, &weights, &Epilogue::default());
        for isa in Isa::available() {
            assert_close(&run(isa, &input, &weights), &expected, 1e-4, (isa, outlier, pixel));
        }
    }
}

fn same_padded(input: usize, kernel: usize, dilation: usize) -> Axis {
    let pad = (kernel - 1) * dilation / 2;
    Axis { input, output: input, kernel, stride: 1, dilation, pad_before: pad, pad_after: pad }
}

#[test]
fn winograd_keeps_an_outlier_in_its_windows() {
    let (window, parallel) =
        (Window::new(2, &[same_padded(7, 3, 1), same_padded(9, 3, 1)]), ParallelContext::default());
    for tile in [2, 4] {
        expect_outliers_to_stay_in_their_windows(&window, |isa, input, weights| {
            let conv = Winograd2d { isa, inputs: 19, outputs: 18, tile };
            let lens = [conv.packed_len(), conv.scratch_len(&window, 1), window.output_pixels() * 18];
            let [mut packed, mut scratch, mut output] = lens.map(|len| vec![f32::NAN; len]);
            conv.pack(parallel, weights, &mut packed);
            let (packed, epilogue, scratch) = (&packed, Epilogue::default(), &mut scratch);
            conv.run(parallel, &window, Operands { input, packed, epilogue, scratch, output: &mut output });
            output
        });
    }
}

#[test]
fn winograd_1d_keeps_an_outlier_in_its_windows() {
    for (taps, dilation) in [(3, 1), (5, 1), (7, 3), (11, 2)] {
        let (window, parallel) = (Window::new(2, &[same_padded(61, taps, dilation)]), ParallelContext::default());
        expect_outliers_to_stay_in_their_windows(&window, |isa, input, weights| {
            let conv = Winograd1d { isa, inputs: 19, outputs: 18, taps, input_activation: Activation::Identity };
            let lens = [conv.packed_len(), conv.scratch_len(&window, 1), window.output_pixels() * 18];
            let [mut packed, mut scratch, mut output] = lens.map(|len| vec![f32::NAN; len]);
            conv.pack(parallel, weights, &mut packed);
            let (packed, epilogue, scratch) = (&packed, Epilogue::default(), &mut scratch);
            conv.run(parallel, &window, Operands { input, packed, epilogue, scratch, output: &mut output });
            output
        });
    }
}
