//! Where the results along one axis come from.

use super::separable::OUTSIDE;
use crate::ops::prelude::*;
use crate::ops::vision::Real;
use crate::ops::vision::filter::Filter;
use crate::tensor::{Budget, Counted};

/// How a place in the output is taken to one in the input.
#[derive(Clone, Copy, PartialEq)]
pub enum Transformation {
    HalfPixel,
    HalfPixelSymmetric,
    PytorchHalfPixel,
    AlignCorners,
    Asymmetric,
    TfHalfPixel,
    Crop,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    HalfDown,
    HalfUp,
    Down,
    Up,
    /// Up where the axis shrinks, and down elsewhere, as it was before opset 11.
    ByDirection,
}

pub struct Stretch {
    pub transformation: Transformation,
    pub input: usize,
    pub output: usize,
    pub scale: f64,
    /// The start and end of the crop, as fractions.
    pub region: [f64; 2],
}

impl Stretch {
    pub fn changes_nothing(&self) -> bool {
        self.input == self.output && self.scale == 1.0 && self.region == [0.0, 1.0]
    }

    /// `None` if it is cropped from outside the input.
    fn source<T: Real>(&self, place: usize) -> Option<f64> {
        let (x, scale, half) = (T::of(place), T::from_f64(self.scale), T::HALF);
        let (input, output, [start, end]) = (T::of(self.input), T::of(self.output), self.region.map(T::from_f64));
        let (last, single) = (input - T::ONE, self.output == 1);
        let source = match self.transformation {
            Transformation::PytorchHalfPixel | Transformation::AlignCorners if single => T::ZERO,
            Transformation::HalfPixel | Transformation::PytorchHalfPixel => (x + half) / scale - half,
            Transformation::HalfPixelSymmetric => last * half + (x - (output - T::ONE) * half) / scale,
            Transformation::AlignCorners => x * last / (output - T::ONE),
            Transformation::Asymmetric => x / scale,
            Transformation::TfHalfPixel => (x + half) / scale,
            Transformation::Crop if single => half * (start + end) * last,
            Transformation::Crop => start * last + x * (end - start) * last / (output - T::ONE),
        };
        (self.transformation != Transformation::Crop || (T::ZERO..=last).contains(&source)).then(|| source.to_f64())
    }

    /// Single precision decides ties as the frameworks that models come from do, but cannot count a long axis.
    fn source_for(&self, dtype: DType, place: usize) -> Option<f64> {
        let is_long = self.input.max(self.output) >> (f32::MANTISSA_DIGITS - 2) > 0;
        if dtype == DType::F64 || is_long { self.source::<f64>(place) } else { self.source::<f32>(place) }
    }

    pub fn nearest(&self, dtype: DType, rounding: Rounding, budget: &Budget) -> Result<Counted<usize>> {
        // So near to halfway is halfway, missed by the rounding of the scale.
        const TIE: f64 = 1e-6;
        let mut places = budget.vector(self.output, OUTSIDE)?;
        for (at, place) in places.iter_mut().enumerate() {
            let Some(source) = self.source_for(dtype, at) else { continue };
            let rounded = match rounding {
                Rounding::HalfDown => (source - 0.5 - TIE).ceil(),
                Rounding::HalfUp => (source + 0.5 + TIE).floor(),
                Rounding::ByDirection if self.scale < 1.0 => source.ceil(),
                Rounding::Down | Rounding::ByDirection => source.floor(),
                Rounding::Up => source.ceil(),
            };
            *place = (rounded as usize).min(self.input - 1);
        }
        Ok(places)
    }

    pub fn taps<T: Real>(&self, blending: Blending, budget: &Budget) -> Result<Counted<(usize, T)>> {
        let narrowing = if blending.antialias { self.scale.min(1.0) } else { 1.0 };
        let radius = (blending.filter.radius() as f64 / narrowing).ceil() as usize;
        let mut table = budget.vector(self.output.saturating_mul(2 * radius), (OUTSIDE, T::ZERO))?;
        for (at, taps) in table.chunks_exact_mut(2 * radius).enumerate() {
            let Some(source) = self.source_for(T::DTYPE, at) else { continue };
            let mut total = T::ZERO;
            for (tap, place) in taps.iter_mut().zip(source.floor() as i64 + 1 - radius as i64..) {
                let inside = place.clamp(0, self.input as i64 - 1);
                let counts = inside == place || !blending.exclude_outside;
                let weight = if counts { blending.filter.weight((place as f64 - source) * narrowing) } else { 0.0 };
                *tap = (inside as usize, T::from_f64(weight));
                total = total + tap.1;
            }
            if total != T::ZERO {
                taps.iter_mut().for_each(|(_, weight)| *weight = *weight / total);
            }
        }
        Ok(table)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Blending {
    pub filter: Filter,
    /// Whether the filter widens as the axis shrinks.
    pub antialias: bool,
    /// Whether pixels beyond the edge have no weight. Otherwise they repeat the edge.
    pub exclude_outside: bool,
}
