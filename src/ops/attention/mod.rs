//! Attention, and the other fused operators of transformers.

mod causal_conv;
mod decomposition;
mod extend_cache;
mod flex;
mod fused;
mod grouped_query;
mod heads;
mod kv_cache;
mod linear;
mod multi_head;
mod norms;
mod paged;
mod ragged;
mod rotary;
mod sdpa;
mod standard;
mod window_cache;

pub use extend_cache::ExtendCache;
pub use grouped_query::with_paged_cache;
pub use heads::HeadLayout;
pub use kv_cache::{CacheLayer, KvCache};
pub use multi_head::attention_with_projection;
pub use paged::{Masking, PagedAttention, SharedBatch};
pub use ragged::{KeptTokens, RaggedSdpa};
pub use sdpa::Sdpa;

use super::prelude::*;

pub const SCHEMAS: &[&[Schema]] = &[
    sdpa::SCHEMAS,
    causal_conv::SCHEMAS,
    extend_cache::SCHEMAS,
    flex::SCHEMAS,
    fused::SCHEMAS,
    grouped_query::SCHEMAS,
    linear::SCHEMAS,
    multi_head::SCHEMAS,
    norms::SCHEMAS,
    paged::SCHEMAS,
    ragged::SCHEMAS,
    rotary::SCHEMAS,
    standard::SCHEMAS,
    window_cache::SCHEMAS,
];

/// The float types that are computed as `f32`.
pub(super) const F32_AND_HALVES: Types = Types::F32.and(Types::HALVES);

/// Rejects a node that has any of these inputs.
pub(super) fn refuse_inputs(node: &Decomposition, inputs: &[(usize, &str)]) -> Result<()> {
    match inputs.iter().find(|(input, _)| node.optional(*input).is_some()) {
        Some((_, name)) => bail!(Unsupported, "the input {name} is not supported"),
        None => Ok(()),
    }
}

/// Two optional inputs that must be both present or both absent.
fn optional_pair<'a>(node: &Decomposition<'a>, inputs: [usize; 2], names: &str) -> Result<Option<[Wire<'a>; 2]>> {
    let [a, b] = inputs.map(|input| node.optional(input));
    ensure!(a.is_some() == b.is_some(), InvalidModel, "{names} must be given together");
    Ok(a.zip(b).map(Into::into))
}
