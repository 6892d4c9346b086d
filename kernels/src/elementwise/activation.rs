//! Activations and other unary functions, standalone or fused into another kernel's epilogue.

use crate::elementwise::math;
use crate::simd::Simd;
use crate::simd::{Isa, dispatch};

/// A function of one `f32`. NaN gives NaN.
///
/// `Exp`, `Log`, `Sigmoid`, `Tanh`, `Erf`, `Sin`, `Cos`, `Softplus`, `Elu(1.0, 1.0)` and `Swish(1.0)` have a relative
/// error of at most 3e-7; `Mish` of 5e-7; and `Power` of 3e-7 · (1 + |ln y|), where y is the exact result. Subnormal
/// results are not flushed to zero. They may be off by one more ULP, or by |x| ULPs for `Swish` and `Mish`. The error
/// of the GELUs is at most 2e-7 · |x|.
#[derive(Clone, Copy, Debug, Default)]
pub enum Activation {
    /// x.
    #[default]
    Identity,
    /// min(max(x, low), high), given `(low, high)`.
    Clamp(f32, f32),
    /// x, times this slope where it is negative.
    LeakyRelu(f32),
    /// αx + β, clamped to [0, 1].
    HardSigmoid(f32, f32),
    /// x times `HardSigmoid(1/6, 1/2)`.
    HardSwish,
    /// 1 / (1 + e⁻ˣ).
    Sigmoid,
    /// x · sigmoid(αx).
    Swish(f32),
    /// The hyperbolic tangent.
    Tanh,
    /// x times the standard normal CDF.
    Gelu,
    /// GELU's approximation by tanh.
    GeluTanh,
    /// eˣ.
    Exp,
    /// The error function.
    Erf,
    /// The square root.
    Sqrt,
    /// |x|.
    Abs,
    /// -x.
    Negative,
    /// x².
    Square,
    /// 1 / x.
    Reciprocal,
    /// The natural logarithm.
    Log,
    /// x to a finite, non-integer power.
    Power(f32),
    /// The sine.
    Sin,
    /// The cosine.
    Cos,
    /// ln(1 + eˣ).
    Softplus,
    /// x · tanh(softplus(x)).
    Mish,
    /// γ times x, or times α(eˣ - 1) where x is negative.
    Elu(f32, f32),
}

/// Parameters are compared bit for bit, since 0.0 and -0.0 can give different results.
impl PartialEq for Activation {
    fn eq(&self, other: &Self) -> bool {
        use Activation::*;

        let parameters = |activation: Activation| match activation {
            Clamp(a, b) | HardSigmoid(a, b) | Elu(a, b) => [a, b].map(f32::to_bits),
            LeakyRelu(a) | Swish(a) | Power(a) => [a.to_bits(), 0],
            Identity | HardSwish | Sigmoid | Tanh | Gelu | GeluTanh | Exp | Erf | Sqrt | Abs | Negative | Square
            | Reciprocal | Log | Sin | Cos | Softplus | Mish => [0, 0],
        };
        std::mem::discriminant(self) == std::mem::discriminant(other) && parameters(*self) == parameters(*other)
    }
}

/// A strided matrix to transform. The source and the target have the same row stride.
#[derive(Clone, Copy)]
pub(crate) struct Block {
    pub source: *const f32,
    pub target: *mut f32,
    pub rows: usize,
    pub columns: usize,
    pub stride: usize,
}

impl Activation {
    /// max(x, 0).
    pub const RELU: Activation = Activation::Clamp(0.0, f32::INFINITY);

    /// Applies the function to each of `input`.
    pub fn map(self, isa: Isa, input: &[f32], output: &mut [f32]) {
        assert_eq!(input.len(), output.len());
        let block =
            Block { source: input.as_ptr(), target: output.as_mut_ptr(), rows: 1, columns: input.len(), stride: 0 };
        // SAFETY: the block is the two slices.
        unsafe { self.map_block(isa, block) }
    }

    /// Applies the function to each of `values`, in place.
    pub fn apply(self, isa: Isa, values: &mut [f32]) {
        let target = values.as_mut_ptr();
        // SAFETY: the block is the slice.
        unsafe { self.map_block(isa, Block { source: target, target, rows: 1, columns: values.len(), stride: 0 }) }
    }

    /// Whether a subnormal argument or result can matter: the function magnifies it, or it is a probability whose
    /// logarithm may be taken.
    pub fn needs_subnormals(self) -> bool {
        use Activation::*;
        matches!(self, Sigmoid | Exp | Softplus | Log | Sqrt | Power(_) | Reciprocal)
    }

    /// Splits the activation into clamp bounds, which kernels apply in registers, and any function that needs a
    /// separate pass.
    pub(crate) fn split(self) -> ((f32, f32), Option<Activation>) {
        let unbounded = (f32::NEG_INFINITY, f32::INFINITY);
        match self {
            Activation::Identity => (unbounded, None),
            Activation::Clamp(low, high) => ((low, high), None),
            other => (unbounded, Some(other)),
        }
    }

    /// # Safety
    /// The block's source must be readable and its target writable. They must be identical or disjoint.
    pub(crate) unsafe fn map_block(self, isa: Isa, mut block: Block) {
        if block.stride == block.columns {
            (block.rows, block.columns) = (1, block.rows * block.columns);
        }
        macro_rules! map_with {
            (|$s:ident, $x:ident| $value:expr) => {
                // SAFETY: the caller's promise.
                dispatch!(isa, |$s| unsafe {
                    map_vectors(
                        $s,
                        block,
                        #[inline(always)]
                        |$x| $value,
                    )
                })
            };
        }
        match self {
            Activation::Identity => map_with!(|s, x| x),
            Activation::Clamp(low, high) => map_with!(|s, x| clamp(s, x, (low, high))),
            Activation::LeakyRelu(slope) => {
                map_with!(|s, x| s.select(s.less(x, s.splat(0.0)), s.mul(x, s.splat(slope)), x))
            }
            Activation::HardSigmoid(alpha, beta) => map_with!(|s, x| hard_sigmoid(s, x, alpha, beta)),
            Activation::HardSwish => map_with!(|s, x| s.mul(x, hard_sigmoid(s, x, 1.0 / 6.0, 0.5))),
            Activation::Sigmoid => map_with!(|s, x| math::sigmoid(s, x)),
            Activation::Swish(alpha) => map_with!(|s, x| s.mul(x, math::sigmoid(s, s.mul(x, s.splat(alpha))))),
            Activation::Tanh => map_with!(|s, x| math::tanh(s, x)),
            Activation::Gelu => map_with!(|s, x| math::gelu(s, x)),
            Activation::GeluTanh => map_with!(|s, x| math::gelu_tanh(s, x)),
            Activation::Exp => map_with!(|s, x| math::exp(s, x)),
            Activation::Erf => map_with!(|s, x| math::erf(s, x)),
            Activation::Sqrt => map_with!(|s, x| s.sqrt(x)),
            Activation::Abs => map_with!(|s, x| s.abs(x)),
            Activation::Negative => map_with!(|s, x| s.sub(s.splat(-0.0), x)),
            Activation::Square => map_with!(|s, x| s.mul(x, x)),
            Activation::Reciprocal => map_with!(|s, x| s.div(s.splat(1.0), x)),
            Activation::Log => map_with!(|s, x| math::log(s, x)),
            Activation::Power(exponent) => map_with!(|s, x| math::power(s, x, exponent)),
            Activation::Sin => map_with!(|s, x| math::sin_or_cos::<_, false>(s, x)),
            Activation::Cos => map_with!(|s, x| math::sin_or_cos::<_, true>(s, x)),
            Activation::Softplus => map_with!(|s, x| math::softplus(s, x)),
            Activation::Mish => map_with!(|s, x| math::mish(s, x)),
            Activation::Elu(alpha, gamma) => map_with!(|s, x| s.mul(math::elu(s, x, alpha), s.splat(gamma))),
        }
    }

    /// A straightforward double-precision implementation, which is the reference for tests.
    pub fn reference(self, x: f64) -> f64 {
        let sigmoid = |x: f64| if x < 0.0 { x.exp() / (1.0 + x.exp()) } else { 1.0 / (1.0 + (-x).exp()) };
        let clamp = |x: f64, low: f64, high: f64| if x.is_nan() { x } else { x.max(low).min(high) };
        match self {
            Activation::Identity => x,
            Activation::Clamp(low, high) => clamp(x, low.into(), high.into()),
            Activation::LeakyRelu(slope) => x * if x < 0.0 { slope.into() } else { 1.0 },
            Activation::HardSigmoid(alpha, beta) => clamp(x * f64::from(alpha) + f64::from(beta), 0.0, 1.0),
            Activation::HardSwish => x * clamp(x / 6.0 + 0.5, 0.0, 1.0),
            Activation::Sigmoid => sigmoid(x),
            Activation::Swish(alpha) => x * sigmoid(x * f64::from(alpha)),
            Activation::Tanh => x.tanh(),
            Activation::Gelu => 0.5 * x * libm::erfc(-x / 2f64.sqrt()),
            Activation::GeluTanh => {
                0.5 * x * (1.0 + (std::f64::consts::FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh())
            }
            Activation::Exp => x.exp(),
            Activation::Erf => libm::erf(x),
            Activation::Sqrt => x.sqrt(),
            Activation::Abs => x.abs(),
            Activation::Negative => -x,
            Activation::Square => x * x,
            Activation::Reciprocal => x.recip(),
            Activation::Log => x.ln(),
            Activation::Power(exponent) => x.powf(exponent.into()),
            Activation::Sin => x.sin(),
            Activation::Cos => x.cos(),
            Activation::Softplus => x.max(0.0) + (-x.abs()).exp().ln_1p(),
            Activation::Mish => x * Activation::Softplus.reference(x).tanh(),
            Activation::Elu(alpha, gamma) => f64::from(gamma) * if x < 0.0 { f64::from(alpha) * x.exp_m1() } else { x },
        }
    }
}

#[inline(always)]
pub(crate) fn clamp<S: Simd>(s: S, x: S::F32, (low, high): (f32, f32)) -> S::F32 {
    s.min(s.splat(high), s.max(s.splat(low), x))
}

#[inline(always)]
fn hard_sigmoid<S: Simd>(s: S, x: S::F32, alpha: f32, beta: f32) -> S::F32 {
    clamp(s, s.mul_add(x, s.splat(alpha), s.splat(beta)), (0.0, 1.0))
}

/// # Safety
/// As for [`Activation::map_block`].
#[inline(always)]
unsafe fn map_vectors<S: Simd>(s: S, block: Block, function: impl Fn(S::F32) -> S::F32) {
    for row in 0..block.rows {
        for column in (0..block.columns).step_by(S::LANES) {
            let (offset, count) = (row * block.stride + column, S::LANES.min(block.columns - column));
            // SAFETY: `count` lanes from `offset` lie within the row.
            unsafe {
                s.store_some(block.target.add(offset), count, function(s.load_some(block.source.add(offset), count)))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Activation::*;
    use super::*;
    use crate::testing::{assert_close, random_floats};

    const ALL: [Activation; 24] = [
        Identity,
        Clamp(-0.5, 0.25),
        LeakyRelu(0.1),
        HardSigmoid(0.2, 0.5),
        HardSwish,
        Sigmoid,
        Swish(1.7),
        Tanh,
        Gelu,
        GeluTanh,
        Exp,
        Erf,
        Sqrt,
        Abs,
        Negative,
        Square,
        Reciprocal,
        Log,
        Power(-0.25),
        Sin,
        Cos,
        Softplus,
        Mish,
        Elu(1.6, 1.1),
    ];

    fn mapped(function: Activation, isa: Isa, input: &[f32]) -> Vec<f32> {
        let mut output = vec![f32::NAN; input.len()];
        function.map(isa, input, &mut output);
        output
    }

    #[test]
    fn every_function_matches_the_reference_at_every_length() {
        for isa in Isa::available() {
            for (function, len) in ALL.into_iter().flat_map(|f| (0..35).map(move |len| (f, len))) {
                let mut values: Vec<f32> = random_floats(len, 1).iter().map(|x| x * 4.0).collect();
                let expected: Vec<f64> = values.iter().map(|&x| function.reference(x.into())).collect();
                assert_close(&mapped(function, isa, &values), &expected, 1e-6, (isa, function));
                function.apply(isa, &mut values);
                assert_close(&values, &expected, 1e-6, (isa, function));
            }
        }
    }

    #[test]
    fn the_stated_error_bounds_hold() {
        let positive = (1..f32::MAX.to_bits()).step_by(20_011).map(f32::from_bits);
        let dense = (1e-3f32.to_bits()..110f32.to_bits()).step_by(2003).map(f32::from_bits);
        let input: Vec<f32> = positive.chain(dense).flat_map(|x| [x, -x]).collect();
        let functions = [Exp, Sigmoid, Tanh, Erf, Swish(1.0), Gelu, GeluTanh];
        for function in functions.into_iter().chain([Log, Power(0.75), Sin, Cos, Softplus, Mish, Elu(1.0, 1.0)]) {
            let expected: Vec<f64> = input.iter().map(|&x| function.reference(x.into())).collect();
            for isa in Isa::available() {
                for ((&x, y), &exact) in input.iter().zip(mapped(function, isa, &input)).zip(&expected) {
                    let bound = match function {
                        Gelu | GeluTanh => 2e-7 * f64::from(x.abs()).max(1e-35),
                        Power(_) => 3e-7 * (1.0 + exact.ln().abs()) * exact,
                        Mish => 5e-7 * exact.abs(),
                        _ => 3e-7 * exact.abs(),
                    };
                    let ulps = if matches!(function, Swish(_) | Mish) { x.abs().clamp(1.0, 110.0) } else { 1.0 };
                    let bound = bound + f64::from(ulps) * f64::from(f32::from_bits(1));
                    let same = y == exact as f32 || y.is_nan() && exact.is_nan();
                    assert!(
                        same || (f64::from(y) - exact).abs() <= bound,
                        "{isa:?} {function:?}({x}) = {y}, not {exact}"
                    );
                }
            }
        }
    }

    #[test]
    fn extremes_give_the_limits_and_nan_gives_nan() {
        let input = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, f32::MIN, 0.0, 200.0, -200.0];
        for isa in Isa::available() {
            for function in ALL {
                let expected: Vec<f64> =
                    input.iter().map(|&x| f64::from(function.reference(x.into()) as f32)).collect();
                assert_close(&mapped(function, isa, &input), &expected, 1e-6, (isa, function));
            }
        }
    }
}
