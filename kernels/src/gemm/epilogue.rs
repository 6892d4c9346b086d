//! What is done to a GEMM's results before they are stored.

use crate::elementwise::activation::Activation;

/// What is done to each result before it is stored: `activation(sum + bias + residual)`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Epilogue<'a> {
    /// A term for each column.
    pub bias: Option<&'a [f32]>,
    /// A term for each element, laid out as the output is.
    pub residual: Option<&'a [f32]>,
    /// Applied last.
    pub activation: Activation,
}

impl Epilogue<'_> {
    /// Whether it has terms for so many columns and elements.
    #[inline]
    pub(crate) fn covers(&self, columns: usize, elements: usize) -> bool {
        self.bias.is_none_or(|bias| columns <= bias.len()) && self.residual.is_none_or(|terms| elements <= terms.len())
    }

    /// The same, for the part of the output that starts at this column, and so at this element.
    #[inline]
    pub(crate) fn starting_at(self, column: usize, element: usize) -> Self {
        Epilogue {
            bias: self.bias.map(|bias| &bias[column..]),
            residual: self.residual.map(|terms| &terms[element..]),
            ..self
        }
    }
}
