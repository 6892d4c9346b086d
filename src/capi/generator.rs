//! Loads language models, and makes requests for them.

use std::ffi::c_char;

use super::arguments::{Out, array, delete, exclusive, file_path, shared, text};
use super::error::{cameo_error, guard};
use super::run_options::{cameo_run_options, or_default};
use super::tensor::cameo_tensor;
use crate::error::error;
use crate::tasks::{Generator, GeneratorBuilder, Request};
use crate::tensor::Tensor;

/// A language model that generates text. Threads may share it, and their requests run as one batch.
pub struct cameo_generator(pub(super) Generator);

/// A prompt and its options. It can be used for many generations.
pub struct cameo_request(pub(super) Request);

/// The options that a generator is loaded with.
pub struct cameo_generator_builder(GeneratorBuilder);

/// Creates a builder with the default options.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_generator_builder(out: *mut *mut cameo_generator_builder) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.give(cameo_generator_builder(GeneratorBuilder::default())))
}

/// Sets an option:
///
/// - "threads", "precision", "memory_limit", "optimize": as for cameo_model_builder_set_option
/// - "context_length": the most tokens of a prompt and its answer; "0" (the default) for the folder's
/// - "cache_type": "model" (the default), "f32" or "f16"; the type of the KV cache
/// - "cache_limit": bytes for the KV cache, such as "512M"; with "0" (the default), it is part of "memory_limit"
/// - "chat_template": a Jinja template, in place of the folder's
///
/// Errors: INVALID_ARGUMENT for an unknown key or value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_generator_builder_set_option(
    builder: *mut cameo_generator_builder,
    key: *const c_char,
    value: *const c_char,
) -> *mut cameo_error {
    guard(|| exclusive(builder, "builder")?.0.set_option(text(key, "key")?, text(value, "value")?).map(drop))
}

/// Frees a builder.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_delete_generator_builder(builder: *mut cameo_generator_builder) {
    delete(builder);
}

/// Loads the model in a folder, as ONNX Runtime GenAI's builder, Optimum or transformers.js publish it. `path` may
/// also be one of its ONNX files. `builder` may be NULL, for the default options, and so may `run_options`.
///
/// Errors: NOT_FOUND and INVALID_ARGUMENT name the file or key that is missing or damaged; UNIMPLEMENTED for a
/// model that is not a decoder; those of cameo_build_model_with_options.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_generator(
    path: *const c_char,
    builder: *const cameo_generator_builder,
    run_options: *const cameo_run_options,
    out: *mut *mut cameo_generator,
) -> *mut cameo_error {
    guard(|| {
        let (out, builder) =
            (Out::new(out, "out")?, builder.as_ref().map(|builder| builder.0.clone()).unwrap_or_default());
        out.give(cameo_generator(builder.build_with(file_path(path, "path")?, or_default(run_options))?))
    })
}

/// Gets the most tokens of a prompt and its answer together.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_generator_get_context_length(
    generator: *const cameo_generator,
    out: *mut usize,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.set(shared(generator, "generator")?.0.context_length()))
}

/// Gets the ids that a request starts from, as a list of int64.
///
/// Errors: NOT_FOUND if there are messages and no chat template; INVALID_ARGUMENT if the template is damaged or
/// refuses them; RESOURCE_EXHAUSTED if it takes too long.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_generator_encode(
    generator: *const cameo_generator,
    request: *const cameo_request,
    out: *mut *mut cameo_tensor,
) -> *mut cameo_error {
    guard(|| {
        let ids = shared(generator, "generator")?.0.encode(&shared(request, "request")?.0)?;
        Out::new(out, "out")?.give(Tensor::list(&ids)?.into())
    })
}

/// Frees a generator. Its generations stay valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_delete_generator(generator: *mut cameo_generator) {
    delete(generator);
}

/// Creates a request with an empty prompt, and the settings in the generator's folder as its options.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_make_request(
    generator: *const cameo_generator,
    out: *mut *mut cameo_request,
) -> *mut cameo_error {
    guard(|| Out::new(out, "out")?.give(cameo_request(shared(generator, "generator")?.0.request())))
}

/// Makes the prompt the `length` bytes at `text`, for the model to continue.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_request_set_text(
    request: *mut cameo_request,
    text: *const c_char,
    length: usize,
) -> *mut cameo_error {
    guard(|| {
        exclusive(request, "request")?.0.set_text(array(text.cast::<u8>(), length, "text")?);
        Ok(())
    })
}

/// Makes the prompt these tokens, and no others.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_request_set_ids(
    request: *mut cameo_request,
    ids: *const i64,
    count: usize,
) -> *mut cameo_error {
    guard(|| {
        exclusive(request, "request")?.0.set_ids(array(ids, count, "ids")?);
        Ok(())
    })
}

/// Appends a message to the conversation, with the `length` bytes at `content`. A prompt of another kind is
/// replaced. The role is usually "system", "user" or "assistant".
///
/// Errors: INVALID_ARGUMENT for text that is not UTF-8.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_request_add_message(
    request: *mut cameo_request,
    role: *const c_char,
    content: *const c_char,
    length: usize,
) -> *mut cameo_error {
    guard(|| {
        let content = str::from_utf8(array(content.cast(), length, "content")?);
        let content =
            content.map_err(|cause| error!(InvalidArgument, "the argument `content` is not UTF-8: {cause}"))?;
        exclusive(request, "request")?.0.add_message(text(role, "role")?, content);
        Ok(())
    })
}

/// Makes the prompt a conversation: a JSON list of objects, each with a "role" and whatever else the chat
/// template reads, such as "content" or "tool_calls".
///
/// Errors: INVALID_ARGUMENT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_request_set_messages(
    request: *mut cameo_request,
    json: *const c_char,
) -> *mut cameo_error {
    guard(|| exclusive(request, "request")?.0.set_messages(text(json, "json")?).map(drop))
}

/// Sets an option; docs/generation.md describes them.
///
/// - "max_tokens", "timeout" (seconds), "ignore_eos"; "stop" and "stop_token", which add to a list
/// - "temperature" (0 is greedy), "top_k", "top_p", "min_p", "repetition_penalty", "seed"; "logit_bias", which
///   adds "ID=NUMBER" to a list
/// - "json_schema", "regex", "grammar": what the output must fit
/// - "tools" and "template_variables" (JSON), "add_generation_prompt": for the chat template
/// - "literal_special_tokens", "logprobs", "draft_tokens"
///
/// Errors: INVALID_ARGUMENT for an unknown key or value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_request_set_option(
    request: *mut cameo_request,
    key: *const c_char,
    value: *const c_char,
) -> *mut cameo_error {
    guard(|| exclusive(request, "request")?.0.set_option(text(key, "key")?, text(value, "value")?).map(drop))
}

/// Frees a request. Generations that were started from it stay valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cameo_delete_request(request: *mut cameo_request) {
    delete(request);
}
