//! Decodes token ids to text.

use std::ffi::c_char;

use super::arguments::{Out, array, delete, exclusive, shared};
use super::error::{cameo_error, guard};
use super::tensor::cameo_tensor;
use super::tokenizer::cameo_tokenizer;
use crate::error::Result;
use crate::tensor::{Tensor, Text};
use crate::text::Decoder;

/// A streaming decoder, for ids that arrive a few at a time, as from a language model. Its results,
/// concatenated, equal what cameo_tokenizer_decode returns for all the ids.
pub struct cameo_decoder {
    decoder: Decoder,
    latest: Text,
}

/// Decodes ids to a tensor of one string, which cameo_tensor_get_string reads. The text is always valid
/// UTF-8, with U+FFFD for invalid bytes. Ids beyond the vocabulary are skipped.
///
/// Errors: OUT_OF_RANGE for a negative id; UNIMPLEMENTED if the file's decoder has a step that Cameo lacks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_tokenizer_decode(
    tokenizer: *const cameo_tokenizer,
    ids: *const i64,
    count: usize,
    out: *mut *mut cameo_tensor,
) -> *mut cameo_error {
    guard(|| {
        let text = shared(tokenizer, "tokenizer")?.0.decode(array(ids, count, "ids")?)?;
        Out::new(out, "out")?.give(Tensor::scalar(Text::from(text))?.into())
    })
}

/// Creates a streaming decoder with the tokenizer's current options.
///
/// Errors: UNIMPLEMENTED, as cameo_tokenizer_decode.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_decoder(
    tokenizer: *const cameo_tokenizer,
    out: *mut *mut cameo_decoder,
) -> *mut cameo_error {
    guard(|| {
        let decoder = shared(tokenizer, "tokenizer")?.0.decoder()?;
        Out::new(out, "out")?.give(cameo_decoder { decoder, latest: Text::default() })
    })
}

unsafe fn advance(
    decoder: *mut cameo_decoder,
    (text, length): (*mut *const c_char, *mut usize),
    step: impl FnOnce(&mut Decoder) -> Result<String>,
) -> Result<()> {
    let cameo_decoder { decoder, latest } = exclusive(decoder, "decoder")?;
    let (text, length) = (Out::new(text, "text")?, Out::new(length, "length")?);
    *latest = step(decoder)?.into();
    text.set(latest.as_bytes().as_ptr().cast()).and(length.set(latest.as_bytes().len()))
}

/// Adds ids, and gets the text that they complete. The text may be empty, never ends in the middle of a
/// character, and is valid until the decoder is next used.
///
/// Errors: OUT_OF_RANGE for a negative id, and then none is taken.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_decoder_push(
    decoder: *mut cameo_decoder,
    ids: *const i64,
    count: usize,
    text: *mut *const c_char,
    length: *mut usize,
) -> *mut cameo_error {
    guard(|| advance(decoder, (text, length), |decoder| decoder.push(array(ids, count, "ids")?)))
}

/// Ends the stream, and gets the remaining text: U+FFFD if a character is incomplete. The text is valid until
/// the decoder is next used, which starts a new stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_decoder_finish(
    decoder: *mut cameo_decoder,
    text: *mut *const c_char,
    length: *mut usize,
) -> *mut cameo_error {
    guard(|| advance(decoder, (text, length), Decoder::finish))
}

/// Frees a decoder.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_delete_decoder(decoder: *mut cameo_decoder) {
    delete(decoder);
}
