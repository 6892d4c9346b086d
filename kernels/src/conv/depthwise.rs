//! Convolution in which each channel has a filter of its own, or the channels mix only in small groups.
//!
//! Such a group lies within a vector, so exchanging lanes brings each of its inputs to each of its outputs.

use super::parameters::{Convolution, Operands};
use crate::conv::stencil::{Stencil, slide};
use crate::conv::window::Window;
use crate::elementwise::activation::clamp;
use crate::gemm::Epilogue;
use crate::simd::Isa;
use crate::simd::Simd;
use crate::threads::ParallelContext;

/// As `[distance between input and output, tap, channel]`.
pub(super) fn pack(conv: &Convolution, weights: &[f32], packed: &mut [f32]) {
    let (size, channels) = (conv.group_inputs, conv.groups * conv.group_inputs);
    for (index, taps) in weights.chunks_exact(conv.taps).enumerate() {
        let (channel, distance) = (index / size, (index ^ (index / size)) % size);
        for (tap, &weight) in taps.iter().enumerate() {
            packed[(distance * conv.taps + tap) * channels + channel] = weight;
        }
    }
}

pub(super) fn run(conv: &Convolution, parallel: ParallelContext, window: &Window, operands: Operands) {
    let Operands { input, packed, epilogue, output, .. } = operands;
    let (size, channels, bounds) = (conv.group_inputs, conv.groups * conv.group_inputs, epilogue.activation.split().0);
    assert!(epilogue.bias.is_none_or(|bias| bias.len() >= channels));
    assert!(epilogue.residual.is_none_or(|residual| residual.len() >= output.len()));
    if size == 1 {
        slide(
            conv.isa,
            parallel,
            &Filters::<false> { weights: packed, size, epilogue, bounds },
            window,
            channels,
            input,
            output,
        );
    } else {
        slide(
            conv.isa,
            parallel,
            &Filters::<true> { weights: packed, size, epilogue, bounds },
            window,
            channels,
            input,
            output,
        );
    }
}

#[derive(Clone, Copy)]
struct Filters<'a, const MIXES: bool> {
    weights: &'a [f32],
    /// Of a group.
    size: usize,
    epilogue: Epilogue<'a>,
    bounds: (f32, f32),
}

impl<const MIXES: bool> Stencil for Filters<'_, MIXES> {
    const MIXES: bool = MIXES;
    const START: f32 = 0.0;

    #[inline(always)]
    fn group(&self) -> usize {
        if MIXES { self.size } else { 1 }
    }

    #[inline(always)]
    unsafe fn start<S: Simd>(&self, s: S, channel: usize, count: usize) -> S::F32 {
        match self.epilogue.bias {
            // SAFETY: there is a term for each channel, as `run` checked.
            Some(bias) => unsafe { s.load_some(bias.as_ptr().add(channel), count) },
            None => s.splat(Self::START),
        }
    }

    #[inline(always)]
    unsafe fn weight<S: Simd>(&self, s: S, at: usize, count: usize) -> S::F32 {
        // SAFETY: there is a weight for each distance, tap and channel, as `Convolution::run` checked.
        unsafe { s.load_some(self.weights.as_ptr().add(at), count) }
    }

    #[inline(always)]
    fn step<S: Simd>(s: S, sum: S::F32, value: S::F32, weight: S::F32) -> S::F32 {
        s.mul_add(value, weight, sum)
    }

    #[inline(always)]
    unsafe fn finish<S: Simd>(&self, s: S, sum: S::F32, at: usize, count: usize) -> S::F32 {
        let sum = match self.epilogue.residual {
            // SAFETY: there is a term for each element, as `run` checked.
            Some(residual) => s.add(sum, unsafe { s.load_some(residual.as_ptr().add(at), count) }),
            None => sum,
        };
        clamp(s, sum, self.bounds)
    }

    fn afterwards(&self, isa: Isa, _stop: [usize; 3], pixels: &mut [f32]) {
        if let Some(activation) = self.epilogue.activation.split().1 {
            activation.apply(isa, pixels);
        }
    }
}
