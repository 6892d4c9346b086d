//! The activations that a recurrent layer's `activations` attribute can name.

use cameo_kernels::elementwise::activation::Activation;

use crate::ops::prelude::*;

#[derive(Clone, Copy, PartialEq)]
#[allow(unpredictable_function_pointer_comparisons)] // At worst, two equal nodes are not merged.
pub enum CellActivation {
    /// An activation that has a SIMD kernel.
    Kernel(Activation),
    /// A scalar function of x, α and β, with the values of α and β.
    Scalar(fn(f64, f64, f64) -> f64, f32, f32),
}

impl CellActivation {
    /// Reads the node's activations, or uses `defaults`. Each consumes the next α and β only if it has those
    /// parameters.
    pub fn read_all(reader: &AttributeReader, defaults: Vec<&str>) -> Result<Vec<CellActivation>> {
        let names: Vec<Text> = reader.get_or("activations", defaults.into_iter().map(Text::from).collect())?;
        let mut alphas = reader.list::<f32>("activation_alpha")?.into_iter();
        let mut betas = reader.list::<f32>("activation_beta")?.into_iter();
        let mut alpha = |default| alphas.next().unwrap_or(default);
        let mut beta = |default| betas.next().unwrap_or(default);
        let named = |name: &Text| {
            use CellActivation::{Kernel, Scalar};
            Ok(match &name.to_string_lossy().to_ascii_lowercase()[..] {
                "relu" => Kernel(Activation::RELU),
                "tanh" => Kernel(Activation::Tanh),
                "sigmoid" => Kernel(Activation::Sigmoid),
                "leakyrelu" => Kernel(Activation::LeakyRelu(alpha(0.01))),
                "hardsigmoid" => Kernel(Activation::HardSigmoid(alpha(0.2), beta(0.5))),
                "affine" => Scalar(|x, alpha, beta| alpha * x + beta, alpha(1.0), beta(0.0)),
                "scaledtanh" => Scalar(|x, alpha, beta| alpha * (beta * x).tanh(), alpha(1.0), beta(1.0)),
                "thresholdedrelu" => Scalar(|x, alpha, _| if x > alpha { x } else { 0.0 }, alpha(1.0), 0.0),
                "elu" => Scalar(|x, alpha, _| if x < 0.0 { alpha * x.exp_m1() } else { x }, alpha(1.0), 0.0),
                "softsign" => Scalar(|x, _, _| x / (1.0 + x.abs()), 0.0, 0.0),
                "softplus" => Scalar(|x, _, _| x.larger(0.0) + (-x.abs()).exp().ln_1p(), 0.0, 0.0),
                _ => bail!(Unsupported, "the activation {name:?} is not supported"),
            })
        };
        names.iter().map(named).collect()
    }

    pub fn exact(self, x: f64) -> f64 {
        match self {
            CellActivation::Kernel(activation) => activation.reference(x),
            CellActivation::Scalar(function, alpha, beta) => function(x, alpha.into(), beta.into()),
        }
    }
}
