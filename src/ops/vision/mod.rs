//! Resampling images, and detection.

mod experimental;
mod filter;
mod grid;
mod regions;
mod resize;
mod suppression;

use std::ops::{Add, Div, Mul, Sub};

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] =
    &[experimental::SCHEMAS, grid::SCHEMAS, regions::SCHEMAS, resize::SCHEMAS, suppression::SCHEMAS];

/// A float that formulas can be written in.
trait Real: Number + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> {
    const HALF: Self;

    fn of(count: usize) -> Self {
        Self::from_i64(count as i64)
    }
}

impl Real for f32 {
    const HALF: f32 = 0.5;
}

impl Real for f64 {
    const HALF: f64 = 0.5;
}

/// Adds `weight` times the first of `terms` to `sums`.
fn add_weighted<T: Real>(sums: &mut [T], weight: T, terms: &[T]) {
    sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum = *sum + weight * term);
}
