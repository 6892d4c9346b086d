//! Interpolation filters, which weight the pixels around a sample point.

#[derive(Clone, Copy, PartialEq)]
pub enum Filter {
    Linear,
    /// The Keys cubic. The parameter `a` is its slope at a distance of one pixel.
    Cubic(f64),
}

impl Filter {
    /// The weight is zero at this distance and beyond.
    pub fn radius(self) -> usize {
        if self == Filter::Linear { 1 } else { 2 }
    }

    #[inline]
    pub fn weight(self, distance: f64) -> f64 {
        let x = distance.abs();
        match self {
            Filter::Linear => (1.0 - x).max(0.0),
            Filter::Cubic(a) if x <= 1.0 => ((a + 2.0) * x - (a + 3.0)) * x * x + 1.0,
            Filter::Cubic(a) if x < 2.0 => a * (x - 1.0) * (x - 2.0) * (x - 2.0),
            Filter::Cubic(_) => 0.0,
        }
    }
}
