//! Operators by family, and their registry.

mod attention;
mod classic;
mod containers;
mod custom;
mod elementwise;
mod layout;
mod legacy;
mod linear;
mod normalize;
mod quantized;
mod random;
mod recurrent;
mod reduce;
pub mod registry;
mod signal;
mod strings;
mod training;
mod unit;
mod vision;
mod windows;

pub use custom::{CUSTOM, CustomCall, CustomKernel, CustomNode, CustomOperators, custom_operator};
pub use elementwise::MOST_FORMULA_INPUTS;
pub use layout::inverse_order;
pub use layout::{copy_part, copy_strided};
pub use linear::Ending;
pub use quantized::BYTE_PRODUCT_FACTORS;
pub use unit::*;
pub use windows::STAGE_INPUTS;

/// What every family is written with.
mod prelude {
    pub use smallvec::smallvec;

    pub use super::unit::*;
    pub use crate::error::Result;
    pub(crate) use crate::error::{bail, ensure, error};
    pub use crate::graph::{Attributes, PRIVATE};
    pub use crate::tensor::{
        Bool, Budget, Buffer, DType, Element, List, Number, Shape, Stored, Strides, Tensor, TensorMut, TensorRef, Text,
        Type, Types, Walk, broadcast_strides, row_major, split_at_axis,
    };
    pub(crate) use crate::tensor::{with_stored, with_type};

    /// The elements that one thread takes at a time, in work that is bound by memory.
    pub const TASK: usize = 1 << 15;
}
