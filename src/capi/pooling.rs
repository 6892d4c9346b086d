//! Pools token embeddings into one embedding for each text, and normalizes embeddings.

use super::arguments::Out;
use super::error::{cameo_error, guard};
use super::tensor::{cameo_tensor, tensor_of};
use crate::error::bail;
use crate::text::Pooling;

/// How a text's token embeddings are pooled into one. Masked tokens are always ignored.
pub type cameo_pooling = i32;

/// The mean of all tokens.
pub const CAMEO_POOLING_MEAN: cameo_pooling = 0;
/// The first token, such as "[CLS]".
pub const CAMEO_POOLING_FIRST: cameo_pooling = 1;
/// The last token, for a causal model.
pub const CAMEO_POOLING_LAST: cameo_pooling = 2;

/// Pools floats with dims [rows, length, width] into a float32 tensor with dims [rows, width]. The mask may
/// be NULL; otherwise it has dims [rows, length], with zeros for the tokens to ignore. A row with no tokens
/// gives zeros.
///
/// Errors: INVALID_ARGUMENT for other types or dims; RESOURCE_EXHAUSTED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_tensor_pool(
    tensor: *const cameo_tensor,
    mask: *const cameo_tensor,
    pooling: cameo_pooling,
    out: *mut *mut cameo_tensor,
) -> *mut cameo_error {
    guard(|| {
        let pooling = match pooling {
            CAMEO_POOLING_MEAN => Pooling::Mean,
            CAMEO_POOLING_FIRST => Pooling::First,
            CAMEO_POOLING_LAST => Pooling::Last,
            _ => bail!(InvalidArgument, "there is no pooling {pooling}"),
        };
        Out::new(out, "out")?.give(tensor_of(tensor)?.pool(mask.as_ref().map(|mask| &mask.tensor), pooling)?.into())
    })
}

/// Creates a float32 copy of a float tensor, with each vector along the last axis scaled to an L2 norm of 1.
/// Zero vectors stay zero.
///
/// Errors: INVALID_ARGUMENT for another type, or a scalar; RESOURCE_EXHAUSTED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_tensor_normalize(
    tensor: *const cameo_tensor,
    out: *mut *mut cameo_tensor,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.give(tensor_of(tensor)?.normalize()?.into()))
}
