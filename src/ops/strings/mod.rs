//! Strings.

mod edit;
mod hash;
mod ngrams;
mod pattern;
mod print;
mod split;

use super::prelude::*;
use crate::limits::MAX_TEXT_BYTES;
use crate::tensor::Charge;

pub const SCHEMAS: &[&[Schema]] =
    &[edit::SCHEMAS, hash::SCHEMAS, ngrams::SCHEMAS, pattern::SCHEMAS, print::SCHEMAS, split::SCHEMAS];

const fn on_strings(name: &'static str, since: i64, build: fn(&AttributeReader) -> Built) -> Schema {
    Schema::native(name, since, build).of(Types::STRING)
}

fn utf8(text: &Text) -> Result<&str> {
    str::from_utf8(text.as_bytes()).map_err(|fault| error!(InvalidValue, "a string is not UTF-8: {fault}"))
}

/// Counts so many bytes of strings, or of the work on them, until the charge is dropped.
fn afford(cx: &Context, bytes: usize) -> Result<Charge> {
    ensure!(bytes <= MAX_TEXT_BYTES, LimitExceeded, "its strings would take more than {MAX_TEXT_BYTES} bytes");
    cx.budget().reserve(bytes)
}
