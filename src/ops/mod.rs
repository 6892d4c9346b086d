//! The operators, grouped by family, and their registry. To add an operator, start with the `framework` module.

mod attention;
mod containers;
mod conv;
mod custom;
mod domains;
mod elementwise;
mod experts;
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

// The operators that passes match or build are exported by type.
pub use attention::{
    CacheLayer, ExtendCache, HeadLayout, KeptTokens, KvCache, Masking, PagedAttention, RaggedSdpa, Sdpa, SharedBatch,
    with_paged_cache,
};
pub use containers::Append;
pub use conv::{Conv, ConvChain, Pool, Prologue, Retiled, Stage, channels_last_order};
pub use custom::{CUSTOM, CustomCall, CustomKernel, CustomNode, CustomOperators, custom_operator};
pub use elementwise::{Cast, ElementwiseStep, FusedElementwise, IsNan, Unary, Where};
pub use framework::*;
pub use layout::{
    ChannelsLastReshape, Concat, DimSource, Expand, ExpectDims, Gather, GatherDims, GatherElements, Pad, Reshape,
    Scatter, ShapeOf, Slice, Split, Transpose, copy_part, copy_strided, inverse_order,
};
pub use matmul::{BatchedMatMul, FusedEpilogue, Linear};
pub use normalize::{LayerNorm, Softmax};
pub use quantized::{
    Dequantize, GenericMatMulNBits, Int8Conv, Int8Epilogue, Int8Inputs, Int8Linear, Int8Table, PackedMatMulNBits,
    Quantize, QuantizeRows, QuantizedAveragePool, QuantizedConv, QuantizedElementwise, QuantizedGemm, dtype_of,
    integer_conv,
};
pub use random::Generator as RandomGenerator;
pub use recurrent::Recurrence;
pub use reduce::{Reduce, ReduceKind};
pub use vision::Resize;

/// The imports that every operator family uses.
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

    /// The number of elements per parallel task, for memory-bound work.
    pub const TASK_ELEMENTS: usize = 1 << 15;
}
