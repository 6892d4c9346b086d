//! Tokenizers.

use std::ffi::{c_char, c_void};

use super::arguments::{Out, array, delete, exclusive, file_path, lend, shared, text};
use super::error::{cameo_error, guard};
use crate::text::Tokenizer;

/// Turns text into a model's ids, and back.
pub struct cameo_tokenizer(pub(super) Tokenizer);

/// Reads Hugging Face's tokenizer.json or SentencePiece's .model, told apart by their contents.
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

/// As cameo_make_tokenizer_from_file, from the `size` bytes of such a file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_tokenizer_from_bytes(
    bytes: *const c_void,
    size: usize,
    out: *mut *mut cameo_tokenizer,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.give(cameo_tokenizer(Tokenizer::from_bytes(array(bytes.cast(), size, "bytes")?)?)))
}

/// Makes a tokenizer that shares this one's vocabulary, and has a copy of its options. It is cheap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_tokenizer_clone(
    tokenizer: *const cameo_tokenizer,
    out: *mut *mut cameo_tokenizer,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.give(cameo_tokenizer(shared(tokenizer, "tokenizer")?.0.clone())))
}

/// Sets an option. The first value of each is its default, unless a tokenizer.json has its own
/// truncation or padding.
///
/// - "add_special_tokens": "true" or "false"; those that a tokenizer.json puts around a text
/// - "first_token", "last_token": "" or a piece to put at that end of each row, such as "<s>"
/// - "literal_special_tokens": "false", or "true" to take any added token in a text, such as "[SEP]", as plain text
/// - "max_length": "0" for any, or the most tokens of a row, with its special ones
/// - "truncation": "longest_first", "only_first" or "only_second" of a pair
/// - "truncation_side", "padding_side": "right" or "left"
/// - "pad_to", "pad_to_multiple_of": "0" or a length; rows are always padded to the longest
/// - "pad_token": a piece; "[PAD]" or "<pad>" if there is one, or else that of id 0
/// - "skip_special_tokens": "true" or "false", in decoding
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

/// Gets the piece of an id as the vocabulary spells it, such as "##ing".
///
/// Errors: OUT_OF_RANGE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_tokenizer_get_piece(
    tokenizer: *const cameo_tokenizer,
    id: i64,
    piece: *mut *const c_char,
    length: *mut usize,
) -> *mut cameo_error {
    guard(|| lend(shared(tokenizer, "tokenizer")?.0.piece(id)?.as_bytes(), (piece, "piece"), (length, "length")))
}

/// Gets the id of the piece that is the `length` bytes at `piece`.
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
