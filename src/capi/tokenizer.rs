//! Loads and configures tokenizers.

use std::ffi::{c_char, c_void};

use super::arguments::{Out, array, delete, exclusive, file_path, shared, text, write_array};
use super::error::{cameo_error, guard};
use crate::text::Tokenizer;

/// Converts text to token ids, and back.
pub struct cameo_tokenizer(pub(super) Tokenizer);

/// Reads a Hugging Face tokenizer.json or a SentencePiece .model. The format is detected from the contents.
///
/// Errors: NOT_FOUND; PERMISSION_DENIED; UNAVAILABLE; INVALID_ARGUMENT for a damaged or foreign file;
/// UNIMPLEMENTED for one with a step that Cameo lacks; RESOURCE_EXHAUSTED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_tokenizer_from_file(
    path: *const c_char,
    out: *mut *mut cameo_tokenizer,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.give(cameo_tokenizer(Tokenizer::open(file_path(path, "path")?)?)))
}

/// Like cameo_make_tokenizer_from_file, from the `size` bytes of such a file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_tokenizer_from_bytes(
    bytes: *const c_void,
    size: usize,
    out: *mut *mut cameo_tokenizer,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.give(cameo_tokenizer(Tokenizer::from_bytes(array(bytes.cast(), size, "bytes")?)?)))
}

/// Creates a tokenizer that shares this one's vocabulary and has a copy of its options. This is cheap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_tokenizer_clone(
    tokenizer: *const cameo_tokenizer,
    out: *mut *mut cameo_tokenizer,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.give(cameo_tokenizer(shared(tokenizer, "tokenizer")?.0.clone())))
}

/// Sets an option. The first value listed for each is its default, unless a tokenizer.json sets its own
/// truncation or padding.
///
/// - "add_special_tokens": "true" or "false"; whether to add the tokens that a tokenizer.json puts around a text
/// - "first_token", "last_token": "" or a token to add at that end of each row, such as "<s>"
/// - "literal_special_tokens": "false", or "true" to treat any added token in a text, such as "[SEP]", as
///   plain text
/// - "max_length": "0" for no limit, or the maximum number of tokens in a row, including special tokens
/// - "truncation": "longest_first", "only_first" or "only_second"; which text of a pair is truncated
/// - "truncation_side", "padding_side": "right" or "left"
/// - "pad_to", "pad_to_multiple_of": "0" or a length; rows are always padded to at least the longest row
/// - "pad_token": a token; by default "[PAD]" or "<pad>" if the vocabulary has one, or else the token of id 0
/// - "skip_special_tokens": "true" or "false"; applies to decoding
///
/// Errors: INVALID_ARGUMENT for an unknown key or value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_tokenizer_set_option(
    tokenizer: *mut cameo_tokenizer,
    key: *const c_char,
    value: *const c_char,
) -> *mut cameo_error {
    guard(|| exclusive(tokenizer, "tokenizer")?.0.set_option(text(key, "key")?, text(value, "value")?).map(drop))
}

/// Gets the size of the vocabulary: one more than the largest id.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_tokenizer_get_piece_count(
    tokenizer: *const cameo_tokenizer,
    out: *mut usize,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(shared(tokenizer, "tokenizer")?.0.piece_count()))
}

/// Gets the token for an id, as it appears in the vocabulary, such as "##ing".
///
/// Errors: OUT_OF_RANGE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_tokenizer_get_piece(
    tokenizer: *const cameo_tokenizer,
    id: i64,
    piece: *mut *const c_char,
    length: *mut usize,
) -> *mut cameo_error {
    guard(|| write_array(shared(tokenizer, "tokenizer")?.0.piece(id)?.as_bytes(), (piece, "piece"), (length, "length")))
}

/// Gets the id of the token in the `length` bytes at `piece`.
///
/// Errors: NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_tokenizer_get_id(
    tokenizer: *const cameo_tokenizer,
    piece: *const c_char,
    length: usize,
    out: *mut i64,
) -> *mut cameo_error {
    guard(|| {
        Out::new(out, "out")?.set(shared(tokenizer, "tokenizer")?.0.id(array(piece.cast::<u8>(), length, "piece")?)?)
    })
}

/// Frees a tokenizer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_delete_tokenizer(tokenizer: *mut cameo_tokenizer) {
    delete(tokenizer);
}
