//! Depthwise convolution, and grouped convolution with small groups.
//!
//! A small group fits in one vector, so lane permutations bring each of its input channels to each of its output
//! channels.

use super::parameters::{Convolution, Operands};
use crate::conv::stencil::{Stencil, run_stencil};
use crate::conv::window::Window;
use crate::elementwise::activation::clamp;
use crate::gemm::Epilogue;
use crate::simd::Isa;
use crate::simd::Simd;
use crate::threads::ParallelContext;

/// Packs the weights as `[distance, tap, output channel]`, where `distance` is the XOR of the input and output channel
/// indices within the group.
pub(super) fn pack(conv: &Convolution, weights: &[f32], packed: &mut [f32]) {
    let (group_size, channels) = (conv.group_inputs, conv.groups * conv.group_inputs);
    for (index, taps) in weights.chunks_exact(conv.taps).enumerate() {
        let (channel, distance) = (index / group_size, (index ^ (index / group_size)) % group_size);
        for (tap, &weight) in taps.iter().enumerate() {
            packed[(distance * conv.taps + tap) * channels + channel] = weight;
        }
    }
}

pub(super) fn run(conv: &Convolution, parallel: ParallelContext, window: &Window, operands: Operands) {
    let Operands { input, packed, epilogue, output, .. } = operands;
    let group_size = conv.group_inputs;
    let channels = conv.groups * conv.group_inputs;
    let bounds = epilogue.activation.split().0;
    assert!(epilogue.bias.is_none_or(|bias| bias.len() >= channels));
    assert!(epilogue.residual.is_none_or(|residual| residual.len() >= output.len()));
    if group_size == 1 {
        let filters = Filters::<false> { weights: packed, group_size, epilogue, bounds };
        run_stencil(conv.isa, parallel, &filters, window, channels, input, output);
    } else {
        let filters = Filters::<true> { weights: packed, group_size, epilogue, bounds };
        run_stencil(conv.isa, parallel, &filters, window, channels, input, output);
    }
}

#[derive(Clone, Copy)]
struct Filters<'a, const GROUPED: bool> {
    weights: &'a [f32],
    group_size: usize,
    epilogue: Epilogue<'a>,
    /// The clamp that is applied in registers.
    bounds: (f32, f32),
}

impl<const GROUPED: bool> Stencil for Filters<'_, GROUPED> {
    const GROUPED: bool = GROUPED;
    const INITIAL: f32 = 0.0;

    #[inline(always)]
    fn group_size(&self) -> usize {
        if GROUPED { self.group_size } else { 1 }
    }

    #[inline(always)]
    unsafe fn start<S: Simd>(&self, s: S, channel: usize, count: usize) -> S::F32 {
        match self.epilogue.bias {
            // SAFETY: `run` checked that the bias has a value for each channel.
            Some(bias) => unsafe { s.load_some(bias.as_ptr().add(channel), count) },
            None => s.splat(Self::INITIAL),
        }
    }

    #[inline(always)]
    unsafe fn weight<S: Simd>(&self, s: S, offset: usize, count: usize) -> S::F32 {
        // SAFETY: there is a weight for each distance, tap and channel, as `Convolution::run` checked.
        unsafe { s.load_some(self.weights.as_ptr().add(offset), count) }
    }

    #[inline(always)]
    fn step<S: Simd>(s: S, sum: S::F32, value: S::F32, weight: S::F32) -> S::F32 {
        s.mul_add(value, weight, sum)
    }

    #[inline(always)]
    unsafe fn finish<S: Simd>(&self, s: S, sum: S::F32, offset: usize, count: usize) -> S::F32 {
        let sum = match self.epilogue.residual {
            // SAFETY: `run` checked that the residual has a value for each output element.
            Some(residual) => s.add(sum, unsafe { s.load_some(residual.as_ptr().add(offset), count) }),
            None => sum,
        };
        clamp(s, sum, self.bounds)
    }

    fn post_process(&self, isa: Isa, _position: [usize; 3], pixels: &mut [f32]) {
        if let Some(activation) = self.epilogue.activation.split().1 {
            activation.apply(isa, pixels);
        }
    }
}
