//! Encodes text to token ids.

use std::ffi::c_char;

use super::arguments::{Out, array, byte_strings, delete, exclusive, shared, text, write_array};
use super::error::{cameo_error, guard};
use super::model::cameo_model;
use super::tensor::cameo_tensor;
use super::tokenizer::cameo_tokenizer;
use crate::text::Encoding;

/// A batch of tokenized texts: one row for each text, all padded to the same length.
pub struct cameo_encoding(Encoding);

/// Encodes the `length` bytes at `text` as one row. A NUL is ordinary text, and each invalid UTF-8 byte
/// becomes U+FFFD.
///
/// Errors: INVALID_ARGUMENT if truncation cannot meet "max_length", or if the text needs an unknown
/// token and the vocabulary has none; RESOURCE_EXHAUSTED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_tokenizer_encode(
    tokenizer: *const cameo_tokenizer,
    text: *const c_char,
    length: usize,
    out: *mut *mut cameo_encoding,
) -> *mut cameo_error {
    guard(|| {
        let (tokenizer, text) = (shared(tokenizer, "tokenizer")?, array(text.cast::<u8>(), length, "text")?);
        Out::new(out, "out")?.give(cameo_encoding(tokenizer.0.encode(text)?))
    })
}

/// Encodes `count` rows on the calling thread. If `seconds` is not NULL, each row is a pair of texts, such as
/// a question and a passage. If a lengths array is NULL, its texts are NUL-terminated.
///
/// Errors: as cameo_tokenizer_encode.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_tokenizer_encode_batch(
    tokenizer: *const cameo_tokenizer,
    texts: *const *const c_char,
    lengths: *const usize,
    seconds: *const *const c_char,
    second_lengths: *const usize,
    count: usize,
    out: *mut *mut cameo_encoding,
) -> *mut cameo_error {
    guard(|| {
        let (tokenizer, texts) = (shared(tokenizer, "tokenizer")?, byte_strings(texts, lengths, count, "texts")?);
        let seconds = byte_strings(seconds, second_lengths, if seconds.is_null() { 0 } else { count }, "seconds")?;
        let rows = texts.iter().enumerate().map(|(row, &text)| (text, seconds.get(row).copied()));
        Out::new(out, "out")?.give(cameo_encoding(tokenizer.0.encode_batch(rows)?))
    })
}

/// Creates one of the encoding's tensors, which are int64 with dims [rows, length]:
///
/// - "input_ids"
/// - "attention_mask": 1 for a token, and 0 for padding
/// - "token_type_ids": as the tokenizer's file defines them
/// - "sequence_ids": 0 or 1 for a token of the first or second text, and -1 for any other token
/// - "offsets", with dims [rows, length, 2]: each token's start and end in its text, in bytes; 0 and 0 for
///   a token that comes from neither text
///
/// Errors: NOT_FOUND; RESOURCE_EXHAUSTED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_encoding_get_tensor(
    encoding: *const cameo_encoding,
    name: *const c_char,
    out: *mut *mut cameo_tensor,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.give(shared(encoding, "encoding")?.0.tensor(text(name, "name")?)?.into()))
}

/// Gets the number of tokens that "max_length" truncated from each of the `rows` rows. For a pair, the count
/// covers both texts. The array is valid as long as the encoding.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_encoding_get_truncated_counts(
    encoding: *const cameo_encoding,
    counts: *mut *const usize,
    rows: *mut usize,
) -> *mut cameo_error {
    guard(|| write_array(shared(encoding, "encoding")?.0.truncated_counts(), (counts, "counts"), (rows, "rows")))
}

/// Sets whichever of these inputs the model has: "input_ids", "attention_mask" (or "input_mask") and
/// "token_type_ids" (or "segment_ids"). They are converted to int32 if the model takes that. After a failure,
/// some of them may have been set.
///
/// Errors: NOT_FOUND without "input_ids"; those of cameo_model_set_input.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_model_set_encoding(
    model: *mut cameo_model,
    encoding: *const cameo_encoding,
) -> *mut cameo_error {
    guard(|| exclusive(model, "model")?.model.set_encoding(&shared(encoding, "encoding")?.0))
}

/// Frees an encoding.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_delete_encoding(encoding: *mut cameo_encoding) {
    delete(encoding);
}
