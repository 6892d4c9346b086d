//! Convolution of channels-last images.

mod depthwise;
mod direct;
mod winograd;

pub use winograd::Winograd;

use crate::gemm::Epilogue;
use crate::isa::Isa;
use crate::threads::Team;
use crate::window::Window;

/// The sizes of a convolution's weights, which fix how they are packed and which kernel runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Convolution {
    /// The instruction set to pack for and run on.
    pub isa: Isa,
    /// Sets of channels that do not mix; at least one.
    pub groups: usize,
    /// The input channels of one group.
    pub group_inputs: usize,
    /// The output channels of one group.
    pub group_outputs: usize,
    /// The taps of the window.
    pub taps: usize,
}

/// The memory that one convolution reads and writes.
pub struct Operands<'a> {
    /// The images.
    pub input: &'a [f32],
    /// What [`Convolution::pack`] wrote.
    pub packed: &'a [f32],
    /// What is done to each result.
    pub epilogue: Epilogue<'a>,
    /// [`Convolution::scratch_len`] values.
    pub scratch: &'a mut [f32],
    /// The results.
    pub output: &'a mut [f32],
}

impl Convolution {
    fn is_depthwise(&self) -> bool {
        self.groups > 1 && self.group_inputs == 1 && self.group_outputs == 1
    }

    /// The length of the packed weights; `usize::MAX` where that overflows.
    pub fn packed_len(&self) -> usize {
        self.groups.saturating_mul(if self.is_depthwise() { self.taps } else { direct::group_len(self) })
    }

    /// Packs `weights`, which are `[outputs, group_inputs, taps]` as ONNX stores them.
    pub fn pack(&self, team: Team, weights: &[f32], packed: &mut [f32]) {
        assert_eq!(weights.len(), self.groups * self.group_outputs * self.group_inputs * self.taps);
        assert_eq!(packed.len(), self.packed_len());
        if self.is_depthwise() {
            depthwise::pack(self, weights, packed)
        } else {
            direct::pack(self, team, weights, packed)
        }
    }

    /// The scratch memory that a run needs; `usize::MAX` where that overflows.
    pub fn scratch_len(&self, window: &Window) -> usize {
        if self.is_depthwise() { 0 } else { direct::scratch_len(self, window) }
    }

    /// Convolves.
    pub fn run(&self, team: Team, window: &Window, operands: Operands) {
        assert_eq!((window.taps(), operands.packed.len()), (self.taps, self.packed_len()));
        assert_eq!(operands.input.len(), window.input_pixels() * self.groups * self.group_inputs);
        assert_eq!(operands.output.len(), window.output_pixels() * self.groups * self.group_outputs);
        match () {
            () if operands.output.is_empty() => {}
            () if self.is_depthwise() => depthwise::run(self, team, window, operands),
            () => direct::run(self, team, window, operands),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::activation::Activation;
    use crate::testing::{assert_close, noise, plain_taps, windows};
    use crate::threads::ThreadPool;
    use crate::window::Axis;

    fn plain(conv: &Convolution, window: &Window, input: &[f32], weights: &[f32], epilogue: &Epilogue) -> Vec<f64> {
        let mut output = Vec::new();
        for taps in plain_taps(window) {
            for channel in 0..conv.groups * conv.group_outputs {
                let mut sum = f64::from(epilogue.bias.map_or(0.0, |bias| bias[channel]));
                sum += f64::from(epilogue.residual.map_or(0.0, |residual| residual[output.len()]));
                for (tap, pixel) in taps.iter().enumerate().filter_map(|(tap, &pixel)| Some((tap, pixel?))) {
                    for inner in 0..conv.group_inputs {
                        let value =
                            input[(pixel * conv.groups + channel / conv.group_outputs) * conv.group_inputs + inner];
                        sum += f64::from(value)
                            * f64::from(weights[(channel * conv.group_inputs + inner) * conv.taps + tap]);
                    }
                }
                output.push(epilogue.activation.exact(sum));
            }
        }
        output
    }

    #[test]
    fn convolution_matches_a_plain_loop() {
        let pool = ThreadPool::new(2).unwrap();
        let team = Team::new(&pool);
        let channels =
            [(1, 1, 1), (1, 3, 20), (1, 70, 67), (1, 200, 8), (2, 5, 17), (4, 1, 2), (7, 1, 1), (115, 1, 1), (1, 0, 3)];
        let cases = windows().into_iter().flat_map(|window| channels.map(|channels| (window, channels)));
        for (variant, (window, (groups, group_inputs, group_outputs))) in cases.enumerate() {
            let (taps, outputs) = (window.taps(), groups * group_outputs);
            let input = noise(window.input_pixels() * groups * group_inputs, 1);
            let weights = noise(outputs * group_inputs * taps, 2);
            let (bias, residual) = (noise(outputs, 3), noise(window.output_pixels() * outputs, 4));
            let epilogue = Epilogue {
                bias: (variant & 1 != 0).then_some(&bias[..]),
                residual: (variant & 2 != 0).then_some(&residual[..]),
                activation: [Activation::Identity, Activation::Clamp(0.0, 6.0), Activation::Swish(1.0)]
                    [variant % 5 % 3],
            };
            let on = |isa| Convolution { isa, groups, group_inputs, group_outputs, taps };
            let expected = plain(&on(Isa::best()), &window, &input, &weights, &epilogue);
            for conv in Isa::available().into_iter().map(on) {
                let [mut packed, mut scratch, mut output] =
                    [conv.packed_len(), conv.scratch_len(&window), expected.len()].map(|len| vec![f32::NAN; len]);
                conv.pack(team, &weights, &mut packed);
                conv.run(
                    team,
                    &window,
                    Operands { input: &input, packed: &packed, epilogue, scratch: &mut scratch, output: &mut output },
                );
                assert_close(&output, &expected, 1e-4, (conv, window));
            }
        }
    }

    #[test]
    fn winograd_matches_a_plain_loop_within_its_bound() {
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
        for (variant, ((axes, inputs, outputs), tile)) in
            cases.into_iter().flat_map(|case| [(case, 2), (case, 4)]).enumerate()
        {
            let window = Window::new(2, &axes);
            let (input, weights) = (noise(window.input_pixels() * inputs, 1), noise(outputs * inputs * 9, 2));
            let (bias, residual) = (noise(outputs, 3), noise(window.output_pixels() * outputs, 4));
            let epilogue = Epilogue {
                bias: (variant % 3 != 0).then_some(&bias[..]),
                residual: (variant % 4 < 3).then_some(&residual[..]),
                activation: [Activation::Identity, Activation::RELU, Activation::Swish(1.0)][variant % 3],
            };
            let direct =
                Convolution { isa: Isa::best(), groups: 1, group_inputs: inputs, group_outputs: outputs, taps: 9 };
            let expected = plain(&direct, &window, &input, &weights, &epilogue);
            let size = expected.iter().fold(1.0, |size: f64, value| size.max(value.abs()));
            for conv in Isa::available().into_iter().map(|isa| Winograd { isa, inputs, outputs, tile }) {
                let [alone, shared] = [Team::default(), Team::new(&pool)].map(|team| {
                    let [mut packed, mut scratch, mut output] =
                        [conv.packed_len(), conv.scratch_len(&window, team.size()), expected.len()]
                            .map(|len| vec![f32::NAN; len]);
                    conv.pack(team, &weights, &mut packed);
                    conv.run(
                        team,
                        &window,
                        Operands {
                            input: &input,
                            packed: &packed,
                            epilogue,
                            scratch: &mut scratch,
                            output: &mut output,
                        },
                    );
                    output
                });
                assert_eq!(alone, shared);
                assert!(
                    alone.iter().zip(&expected).all(|(&found, exact)| (f64::from(found) - exact).abs() < 1e-5 * size),
                    "{conv:?}"
                );
            }
        }
    }
}
