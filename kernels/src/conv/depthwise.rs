//! Convolution in which each channel has a filter of its own.

use super::{Convolution, Operands};
use crate::activation::{Activation, clamp};
use crate::gemm::Epilogue;
use crate::isa::Isa;
use crate::simd::Simd;
use crate::stencil::{Stencil, Stop, slide};
use crate::threads::Team;
use crate::window::Window;

/// Puts the channels last, as they are in the images.
pub(super) fn pack(conv: &Convolution, weights: &[f32], packed: &mut [f32]) {
    for (index, &weight) in weights.iter().enumerate() {
        packed[index % conv.taps * conv.groups + index / conv.taps] = weight;
    }
}

pub(super) fn run(conv: &Convolution, team: Team, window: &Window, operands: Operands) {
    let Operands { input, packed, epilogue, output, .. } = operands;
    let (bounds, afterwards) = epilogue.activation.split();
    slide(
        conv.isa,
        team,
        &Filters { weights: packed, epilogue, bounds, afterwards },
        window,
        conv.groups,
        input,
        output,
    );
}

struct Filters<'a> {
    weights: &'a [f32],
    epilogue: Epilogue<'a>,
    bounds: (f32, f32),
    afterwards: Option<Activation>,
}

impl Stencil for Filters<'_> {
    #[inline(always)]
    fn start<S: Simd>(&self, s: S, channel: usize) -> S::F32 {
        match self.epilogue.bias {
            Some(bias) => s.read(&bias[channel..]),
            None => s.splat(0.0),
        }
    }

    #[inline(always)]
    unsafe fn step<S: Simd>(&self, s: S, sum: S::F32, value: S::F32, at: usize, count: usize) -> S::F32 {
        // SAFETY: there is a weight for each tap and channel, as `Convolution::run` checked.
        s.mul_add(value, unsafe { s.load_some(self.weights.as_ptr().add(at), count) }, sum)
    }

    #[inline(always)]
    fn finish<S: Simd>(&self, s: S, sum: S::F32, _stop: &Stop, at: usize) -> S::F32 {
        let sum = match self.epilogue.residual {
            Some(residual) => s.add(sum, s.read(&residual[at..])),
            None => sum,
        };
        clamp(s, sum, self.bounds)
    }

    fn afterwards(&self, isa: Isa, output: &mut [f32]) {
        if let Some(activation) = self.afterwards {
            activation.apply(isa, output);
        }
    }
}
