//! Which constants may be moved past other arithmetic.
//!
//! Reordering changes only the rounding, as long as nothing overflows, underflows or cancels on the way.

use super::context::PassContext;
use crate::graph::Constant;

/// A term up to this size rounds what it is added to by less than 2⁻¹⁶. Adding and subtracting a large one is a
/// common way to round to whole numbers.
const MAX_TERM: f32 = 256.0;
/// A factor within this range of 1 moves the points of overflow and underflow by too little to matter.
const FACTOR_RANGE: f64 = 65536.0;

pub fn is_moderate_term(term: f32) -> bool {
    term.abs() <= MAX_TERM
}

pub fn is_moderate_factor(factor: f64) -> bool {
    (1.0 / FACTOR_RANGE..=FACTOR_RANGE).contains(&factor.abs())
}

/// Of the elements that are not zero.
struct Magnitudes {
    least: f32,
    /// NaN if one of them is.
    greatest: f32,
}

/// These look into constants of float32, as far as the folding budget goes. What they cannot look into is not moved.
impl PassContext<'_> {
    pub fn are_moderate_terms(&self, terms: &Constant) -> bool {
        self.magnitudes(terms).is_some_and(|terms| is_moderate_term(terms.greatest))
    }

    /// Whether each of `weights` can be multiplied by any of `factors` without overflow or underflow.
    pub fn can_scale(&self, weights: &Constant, factors: &Constant) -> bool {
        let Some(factors) = self.magnitudes(factors) else { return false };
        let (may_overflow, may_underflow) = (factors.greatest > 1.0, f64::from(factors.least) < 1.0 / FACTOR_RANGE);
        let stays_in_range = |weights: Magnitudes| {
            (weights.greatest * factors.greatest).is_finite()
                && (!may_underflow || weights.least * factors.least >= f32::MIN_POSITIVE)
        };
        factors.greatest.is_finite()
            && (!(may_overflow || may_underflow) || self.magnitudes(weights).is_some_and(stays_in_range))
    }

    fn magnitudes(&self, constant: &Constant) -> Option<Magnitudes> {
        self.may_read(constant).then_some(())?;
        let tensor = constant.load_on(self.resources.parallel, self.resources.budget).ok()?;
        // Magnitudes are ordered as their bits are, with NaN last. One less puts zero last instead.
        let bits = tensor.dense().values::<f32>().ok()?.iter().map(|x| x.abs().to_bits());
        let (below_least, greatest) = bits.fold((f32::MAX.to_bits(), 0), |(least, greatest), bits| {
            (least.min(bits.wrapping_sub(1)), greatest.max(bits))
        });
        Some(Magnitudes { least: f32::from_bits(below_least + 1), greatest: f32::from_bits(greatest) })
    }
}
