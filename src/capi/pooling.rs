//! From a vector for each token to one for each text.

use super::arguments::Out;
use super::error::{cameo_error, guard};
use super::tensor::{cameo_tensor, tensor_of};
use crate::error::bail;
use crate::text::Pooling;

/// Which of a text's tokens make its vector. Masked tokens never count.
pub type cameo_pooling = i32;

/// The mean of all.
pub const CAMEO_POOLING_MEAN: cameo_pooling = 0;
/// The first, such as "[CLS]".
pub const CAMEO_POOLING_FIRST: cameo_pooling = 1;
/// The last, for a model that reads only leftwards.
pub const CAMEO_POOLING_LAST: cameo_pooling = 2;

/// Makes a float32 tensor of dims [rows, width] from floats of dims [rows, length, width]. The mask has
/// the dims [rows, length], and zeros for the tokens to leave out; it may be NULL. A row with no tokens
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

/// Makes a float32 copy of some floats, with each vector along the last axis scaled to an L2 length
/// of 1. Zeros stay zeros.
///
/// Errors: INVALID_ARGUMENT for another type, or a scalar; RESOURCE_EXHAUSTED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_tensor_normalize(
    tensor: *const cameo_tensor,
    out: *mut *mut cameo_tensor,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.give(tensor_of(tensor)?.normalize()?.into()))
}
