//! Streams the tokens of a request.

use std::ffi::c_char;

use super::arguments::{Out, delete, exclusive, shared, write_array};
use super::error::{cameo_error, guard};
use super::generator::{cameo_generator, cameo_request};
use super::run_options::{cameo_run_options, or_default};
use crate::error::{Result, error};
use crate::tasks::{FinishReason, Generation, Token};
use crate::tensor::Text;

/// Why a generation has ended: one of the constants CAMEO_FINISH_*.
pub type cameo_finish_reason = i32;

/// More tokens follow.
pub const CAMEO_FINISH_NONE: cameo_finish_reason = 0;
/// The model gave an end-of-sequence token, or the output's grammar is complete.
pub const CAMEO_FINISH_END: cameo_finish_reason = 1;
/// One of the request's stop tokens or stop strings came.
pub const CAMEO_FINISH_STOP: cameo_finish_reason = 2;
/// "max_tokens" or the context length was reached, so the text may be cut short.
pub const CAMEO_FINISH_LENGTH: cameo_finish_reason = 3;

/// A request that has been started. Its tokens are computed as they are taken.
pub struct cameo_generation {
    generation: Generation,
    latest: Option<(Token, Text)>,
}

impl cameo_generation {
    fn latest(&self) -> Result<&(Token, Text)> {
        self.latest.as_ref().ok_or_else(|| error!(NoResult, "there is no token yet: call cameo_generation_next first"))
    }
}

/// Starts a request.
///
/// Errors: OUT_OF_RANGE for a prompt that leaves no room in the context, or an id that the model lacks;
/// INVALID_ARGUMENT for a schema or a grammar that cannot be used; those of cameo_generator_encode.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_generate(
    generator: *const cameo_generator,
    request: *const cameo_request,
    out: *mut *mut cameo_generation,
) -> *mut cameo_error {
    guard(|| {
        let generation = shared(generator, "generator")?.0.generate(&shared(request, "request")?.0)?;
        Out::new(out, "out")?.give(cameo_generation { generation, latest: None })
    })
}

/// Moves to the next token, and gets its id; -1 after the last. The call may also compute tokens of other
/// requests. Any error ends the generation, and only this one. `run_options` may be NULL.
///
/// Errors: CANCELLED; DEADLINE_EXCEEDED; RESOURCE_EXHAUSTED if the KV cache cannot hold this request even alone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_generation_next(
    generation: *mut cameo_generation,
    run_options: *const cameo_run_options,
    id: *mut i64,
) -> *mut cameo_error {
    guard(|| {
        let (cameo_generation { generation, latest }, id) = (exclusive(generation, "generation")?, Out::new(id, "id")?);
        let Some(token) = generation.next_with(or_default(run_options))? else { return id.set(-1) };
        let text = token.text.as_str().into();
        id.set(latest.insert((token, text)).0.id)
    })
}

/// Gets the text that the latest token completes. It may be empty, is whole UTF-8 characters followed by a NUL,
/// and is valid until the next token.
///
/// Errors: FAILED_PRECONDITION before the first token.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_generation_get_text(
    generation: *const cameo_generation,
    text: *mut *const c_char,
    length: *mut usize,
) -> *mut cameo_error {
    guard(|| write_array(shared(generation, "generation")?.latest()?.1.as_bytes(), (text, "text"), (length, "length")))
}

/// Gets the logarithm of the probability that the model gave the latest token; NaN without the option "logprobs".
///
/// Errors: FAILED_PRECONDITION before the first token.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_generation_get_logprob(
    generation: *const cameo_generation,
    out: *mut f32,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(shared(generation, "generation")?.latest()?.0.logprob.unwrap_or(f32::NAN)))
}

/// Gets why the latest token is the last, or CAMEO_FINISH_NONE.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_generation_get_finish_reason(
    generation: *const cameo_generation,
    out: *mut cameo_finish_reason,
) -> *mut cameo_error {
    guard(|| {
        Out::new(out, "out")?.set(
            match shared(generation, "generation")?.latest.as_ref().and_then(|(token, _)| token.finish_reason) {
                None => CAMEO_FINISH_NONE,
                Some(FinishReason::End) => CAMEO_FINISH_END,
                Some(FinishReason::Stop) => CAMEO_FINISH_STOP,
                Some(FinishReason::Length) => CAMEO_FINISH_LENGTH,
            },
        )
    })
}

/// Gets the number of tokens in the prompt.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_generation_get_prompt_length(
    generation: *const cameo_generation,
    out: *mut usize,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(shared(generation, "generation")?.generation.prompt_len()))
}

/// Frees a generation, and abandons its request if that has not ended.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_delete_generation(generation: *mut cameo_generation) {
    delete(generation);
}
