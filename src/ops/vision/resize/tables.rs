//! The tables of source indices and weights for resizing one axis.

use super::separable::OUTSIDE;
use crate::ops::prelude::*;
use crate::ops::vision::Real;
use crate::ops::vision::filter::Filter;
use crate::tensor::{Budget, Counted};

/// The `coordinate_transformation_mode` attribute: how an output position maps to an input coordinate.
#[derive(Clone, Copy, PartialEq)]
pub enum CoordinateMode {
    HalfPixel,
    HalfPixelSymmetric,
    PytorchHalfPixel,
    AlignCorners,
    Asymmetric,
    TfHalfPixel,
    Crop,
}

/// The `nearest_mode` attribute.
#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    HalfDown,
    HalfUp,
    Down,
    Up,
    /// Up if the axis shrinks and down otherwise, as before opset 11.
    ByDirection,
}

/// Maps the output positions of one axis to input coordinates.
pub struct AxisMapping {
    pub coordinate_mode: CoordinateMode,
    pub input: usize,
    pub output: usize,
    pub scale: f64,
    /// The start and end of the crop, as fractions.
    pub region: [f64; 2],
}

impl AxisMapping {
    pub fn is_identity(&self) -> bool {
        self.input == self.output && self.scale == 1.0 && self.region == [0.0, 1.0]
    }

    /// The input coordinate for an output position, or `None` if a crop puts it outside the input.
    fn source<T: Real>(&self, position: usize) -> Option<f64> {
        let (x, scale, half) = (T::of(position), T::from_f64(self.scale), T::HALF);
        let (input, output, [start, end]) = (T::of(self.input), T::of(self.output), self.region.map(T::from_f64));
        let (last, single) = (input - T::ONE, self.output == 1);
        let source = match self.coordinate_mode {
            CoordinateMode::PytorchHalfPixel | CoordinateMode::AlignCorners if single => T::ZERO,
            CoordinateMode::HalfPixel | CoordinateMode::PytorchHalfPixel => (x + half) / scale - half,
            CoordinateMode::HalfPixelSymmetric => last * half + (x - (output - T::ONE) * half) / scale,
            CoordinateMode::AlignCorners => x * last / (output - T::ONE),
            CoordinateMode::Asymmetric => x / scale,
            CoordinateMode::TfHalfPixel => (x + half) / scale,
            CoordinateMode::Crop if single => half * (start + end) * last,
            CoordinateMode::Crop => start * last + x * (end - start) * last / (output - T::ONE),
        };
        (self.coordinate_mode != CoordinateMode::Crop || (T::ZERO..=last).contains(&source)).then(|| source.to_f64())
    }

    /// Single precision breaks ties as the source frameworks do, but cannot represent every position on a long axis.
    fn source_for(&self, dtype: DType, position: usize) -> Option<f64> {
        let is_long = self.input.max(self.output) >> (f32::MANTISSA_DIGITS - 2) > 0;
        if dtype == DType::F64 || is_long { self.source::<f64>(position) } else { self.source::<f32>(position) }
    }

    /// The input index for each output position.
    pub fn nearest(&self, dtype: DType, rounding: Rounding, budget: &Budget) -> Result<Counted<usize>> {
        // A coordinate this close to halfway is a tie that the rounding of the scale has perturbed.
        const TIE: f64 = 1e-6;
        let mut indices = budget.vector(self.output, OUTSIDE)?;
        for (position, index) in indices.iter_mut().enumerate() {
            let Some(source) = self.source_for(dtype, position) else { continue };
            let rounded = match rounding {
                Rounding::HalfDown => (source - 0.5 - TIE).ceil(),
                Rounding::HalfUp => (source + 0.5 + TIE).floor(),
                Rounding::ByDirection if self.scale < 1.0 => source.ceil(),
                Rounding::Down | Rounding::ByDirection => source.floor(),
                Rounding::Up => source.ceil(),
            };
            *index = (rounded as usize).min(self.input - 1);
        }
        Ok(indices)
    }

    /// The input indices and normalized weights for each output position.
    pub fn taps<T: Real>(&self, interpolation: Interpolation, budget: &Budget) -> Result<Counted<(usize, T)>> {
        let filter_scale = if interpolation.antialias { self.scale.min(1.0) } else { 1.0 };
        let radius = (interpolation.filter.radius() as f64 / filter_scale).ceil() as usize;
        let mut table = budget.vector(self.output.saturating_mul(2 * radius), (OUTSIDE, T::ZERO))?;
        for (position, taps) in table.chunks_exact_mut(2 * radius).enumerate() {
            let Some(source) = self.source_for(T::DTYPE, position) else { continue };
            let mut total = T::ZERO;
            for (tap, index) in taps.iter_mut().zip(source.floor() as i64 + 1 - radius as i64..) {
                let inside = index.clamp(0, self.input as i64 - 1);
                let has_weight = inside == index || !interpolation.exclude_outside;
                let weight =
                    if has_weight { interpolation.filter.weight((index as f64 - source) * filter_scale) } else { 0.0 };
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
pub struct Interpolation {
    pub filter: Filter,
    /// Whether the filter widens as the axis shrinks.
    pub antialias: bool,
    /// Whether pixels beyond the edge have no weight. Otherwise they repeat the edge.
    pub exclude_outside: bool,
}
