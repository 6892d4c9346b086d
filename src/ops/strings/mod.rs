//! Strings.

mod edit;
mod hash;
mod ngrams;
mod pattern;
mod print;
mod split;

use super::prelude::*;
use crate::limits::MOST_TEXT_BYTES;

pub const SCHEMAS: &[&[Schema]] =
    &[edit::SCHEMAS, hash::SCHEMAS, ngrams::SCHEMAS, pattern::SCHEMAS, print::SCHEMAS, split::SCHEMAS];

const fn on_strings(name: &'static str, since: i64, build: fn(&Settings) -> Built) -> Schema {
    Schema::native(name, since, build).of(Types::STRING)
}

fn utf8(text: &Text) -> Result<&str> {
    str::from_utf8(text.as_bytes()).map_err(|fault| error!(InvalidValue, "a string is not UTF-8: {fault}"))
}

/// Checks that new strings of so many bytes in all can be had. Making one cannot fail but by aborting.
fn afford(cx: &Context, bytes: usize) -> Result<()> {
    ensure!(bytes <= MOST_TEXT_BYTES, LimitExceeded, "its strings would take more than {MOST_TEXT_BYTES} bytes");
    Buffer::new(bytes, cx.budget()).map(drop)
}

/// Strings may share their bytes, so this can be far more than the memory that they take.
fn total_bytes(texts: &[Text]) -> usize {
    texts.iter().fold(0, |total, text| text.as_bytes().len().saturating_add(total))
}
