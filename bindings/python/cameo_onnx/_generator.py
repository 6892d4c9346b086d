"""Text generation and chat."""

import ctypes as c
import json
import math
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from ._arrays import to_array
from ._errors import InvalidArgumentError
from ._folder import load
from ._library import Handle, Option, call, get, get_bytes, make, set_options
from ._run_options import RunOptions, handle_of
from ._text import id_arguments

Message = Mapping[str, Any]
Prompt = str | bytes | Iterable[int] | Iterable[Message]
FinishReason = Literal["end", "stop", "length"]

FINISH_REASONS: list[FinishReason | None] = [None, "end", "stop", "length"]
JSON_OPTIONS = ("json_schema", "tools", "template_variables")


class Token(NamedTuple):
    id: int
    text: str
    """What it completes, in whole characters. It may be empty."""
    logprob: float | None
    """With `logprobs=True`."""
    finish_reason: FinishReason | None
    """Set on the last token."""


class Generation(Iterator[Token]):
    """The tokens of a request, which are computed as they are taken. Dropping it abandons the request."""

    def __init__(self, handle: Handle, run_options: RunOptions | None) -> None:
        self._handle: Handle | None = handle
        self._run_options, self._lock = run_options, threading.Lock()
        self.prompt_length: int = get(c.c_size_t, "generation_get_prompt_length", handle)
        self.finish_reason: FinishReason | None = None

    def __next__(self) -> Token:
        with self._lock:
            handle = self._handle
            if not handle or (id := get(c.c_int64, "generation_next", handle, handle_of(self._run_options))) < 0:
                raise StopIteration
            text = get_bytes("generation_get_text", handle).decode()
            logprob = get(c.c_float, "generation_get_logprob", handle)
            self.finish_reason = FINISH_REASONS[get(c.c_int32, "generation_get_finish_reason", handle)]
            return Token(id, text, None if math.isnan(logprob) else logprob, self.finish_reason)

    def text(self) -> str:
        """Takes the remaining tokens, and joins their text."""
        return "".join(token.text for token in self)

    def close(self) -> None:
        """Abandons the request."""
        self._handle = None


def option_values(key: str, value: Any) -> Iterable[tuple[str, Option]]:
    if key in JSON_OPTIONS and not isinstance(value, str):
        return [(key, json.dumps(value))]
    if key == "logit_bias":
        return [(key, f"{id}={bias}") for id, bias in value.items()]
    if key in ("stop", "stop_token") and not isinstance(value, str | int):
        return [(key, item) for item in value]
    return [(key, value)]


def set_prompt(request: Handle, prompt: Prompt) -> None:
    if isinstance(prompt, str | bytes):
        text = prompt.encode(errors="surrogatepass") if isinstance(prompt, str) else prompt
        call("request_set_text", request, text, len(text))
    elif isinstance(prompt, Mapping):
        raise InvalidArgumentError("a conversation is a list of messages, not one", "invalid_argument")
    elif (items := list(prompt)) and isinstance(items[0], Mapping):
        call("request_set_messages", request, json.dumps(items, default=dict))
    else:
        call("request_set_ids", request, *id_arguments(items))  # type: ignore[arg-type]


class Generator:
    """A language model, from its folder or one of the ONNX files in it. Calls from several threads run as one batch.

    The keywords are the C API's options, such as `threads`, `precision` and `cache_type`.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, run_options: RunOptions | None = None, **options: Option
    ) -> None:
        self._handle = load("generator", path, run_options, options)
        self.context_length: int = get(c.c_size_t, "generator_get_context_length", self._handle)
        """The most tokens of a prompt and its answer together."""

    def generate(self, prompt: Prompt, *, run_options: RunOptions | None = None, **options: Any) -> Generation:
        """`prompt` is a text to continue, a list of ids, or a list of messages such as {"role": ..., "content": ...}.

        The keywords are the options of a request, such as `max_tokens`, `temperature`, `stop` and `json_schema`. One
        that is None keeps the folder's setting.
        """
        return Generation(make("generation", "generate", self._handle, self._request(prompt, options)), run_options)

    def encode_messages(self, messages: Prompt, **options: Any) -> list[int]:
        """The ids that `generate` would start from."""
        return list(
            to_array(make("tensor", "generator_encode", self._handle, self._request(messages, options))).tolist()
        )

    def _request(self, prompt: Prompt, options: Mapping[str, Any]) -> Handle:
        request = make("request", "make_request", self._handle)
        set_prompt(request, prompt)
        for key, given in options.items():
            for name, value in () if given is None else option_values(key, given):
                set_options("request", request, {name: value})
        return request
