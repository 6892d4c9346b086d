//! String operators.

mod edit;
mod format;
mod hash;
mod ngrams;
mod pattern;
mod split;

use super::prelude::*;
use crate::limits::MAX_TEXT_BYTES;
use crate::tensor::Charge;

pub const SCHEMAS: &[&[Schema]] =
    &[edit::SCHEMAS, hash::SCHEMAS, ngrams::SCHEMAS, pattern::SCHEMAS, format::SCHEMAS, split::SCHEMAS];

const fn string_op(name: &'static str, since: i64, build: fn(&AttributeReader) -> Built) -> Schema {
    Schema::native(name, since, build).types(Types::STRING)
}

fn utf8(text: &Text) -> Result<&str> {
    str::from_utf8(text.as_bytes()).map_err(|cause| error!(InvalidValue, "a string is not UTF-8: {cause}"))
}

/// Checks `bytes` of string data or working memory against the limit, and reserves them until the charge is dropped.
fn reserve_text(cx: &Context, bytes: usize) -> Result<Charge> {
    ensure!(bytes <= MAX_TEXT_BYTES, LimitExceeded, "its strings would take more than {MAX_TEXT_BYTES} bytes");
    cx.budget().reserve(bytes)
}
