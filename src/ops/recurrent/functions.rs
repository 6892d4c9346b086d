//! The activations that a recurrent layer can name.

use cameo_kernels::elementwise::activation::Activation;

use crate::ops::prelude::*;

#[derive(Clone, Copy)]
pub enum Function {
    Kernel(Activation),
    /// Of the argument, α and β.
    FusedElementwise(fn(f64, f64, f64) -> f64, f32, f32),
}

impl Function {
    /// Those of the node, or else `defaults`. Each takes the next α and β only if it has a use for them.
    pub fn read_all(reader: &AttributeReader, defaults: Vec<&str>) -> Result<Vec<Function>> {
        let names: Vec<Text> = reader.get_or("activations", defaults.into_iter().map(Text::from).collect())?;
        let mut alphas = reader.list::<f32>("activation_alpha")?.into_iter();
        let mut betas = reader.list::<f32>("activation_beta")?.into_iter();
        let mut alpha = |default| alphas.next().unwrap_or(default);
        let mut beta = |default| betas.next().unwrap_or(default);
        let named = |name: &Text| {
            use Function::{FusedElementwise, Kernel};
            Ok(match &name.to_string_lossy().to_ascii_lowercase()[..] {
                "relu" => Kernel(Activation::RELU),
                "tanh" => Kernel(Activation::Tanh),
                "sigmoid" => Kernel(Activation::Sigmoid),
                "leakyrelu" => Kernel(Activation::LeakyRelu(alpha(0.01))),
                "hardsigmoid" => Kernel(Activation::HardSigmoid(alpha(0.2), beta(0.5))),
                "affine" => FusedElementwise(|x, alpha, beta| alpha * x + beta, alpha(1.0), beta(0.0)),
                "scaledtanh" => FusedElementwise(|x, alpha, beta| alpha * (beta * x).tanh(), alpha(1.0), beta(1.0)),
                "thresholdedrelu" => FusedElementwise(|x, alpha, _| if x > alpha { x } else { 0.0 }, alpha(1.0), 0.0),
                "elu" => FusedElementwise(|x, alpha, _| if x < 0.0 { alpha * x.exp_m1() } else { x }, alpha(1.0), 0.0),
                "softsign" => FusedElementwise(|x, _, _| x / (1.0 + x.abs()), 0.0, 0.0),
                "softplus" => FusedElementwise(|x, _, _| x.larger(0.0) + (-x.abs()).exp().ln_1p(), 0.0, 0.0),
                _ => bail!(Unsupported, "the activation {name:?} is not supported"),
            })
        };
        names.iter().map(named).collect()
    }

    pub fn exact(self, x: f64) -> f64 {
        match self {
            Function::Kernel(activation) => activation.exact(x),
            Function::FusedElementwise(formula, alpha, beta) => formula(x, alpha.into(), beta.into()),
        }
    }
}
