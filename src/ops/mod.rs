//! Operators by family, and their registry.

mod attention;
mod containers;
mod conv;
mod custom;
mod elementwise;
mod framework;
mod layout;
mod legacy;
mod matmul;
mod ml;
mod normalize;
mod quantized;
mod random;
mod recurrent;
mod reduce;
pub mod registry;
mod signal;
mod strings;
mod training;
mod vision;

pub use conv::STAGE_INPUTS;
pub use custom::{CUSTOM, CustomCall, CustomKernel, CustomNode, CustomOperators, custom_operator};
pub use elementwise::MAX_FUSED_INPUTS;
pub use framework::*;
pub use layout::inverse_order;
pub use layout::{copy_part, copy_strided};
pub use matmul::FusedEpilogue;
pub use quantized::QUANTIZED_GEMM_SCALES;

/// What every family is written with.
mod prelude {
    pub use smallvec::smallvec;

    pub use super::framework::*;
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
