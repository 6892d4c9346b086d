"""Embedding and reranking."""

import ctypes as c
import os
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from ._arrays import Array, string_arguments, to_array
from ._folder import load
from ._library import Handle, Option, get, get_list, make
from ._run_options import RunOptions, handle_of


class TruncationWarning(UserWarning):
    """Some texts were longer than the model takes. Passing `overflow="truncate"` says that this is expected."""


class TextResults(np.ndarray[Any, np.dtype[np.float32]]):
    """Vectors or scores, which know how long their texts were. What is computed from them is a plain array."""

    token_counts: list[int]
    truncated_counts: list[int]
    """The number of tokens that were cut from each text."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)


class Encoder:
    def __init__(
        self, kind: str, path: str | os.PathLike[str], run_options: RunOptions | None, options: dict[str, Option]
    ) -> None:
        self._handle, self._warns = load(kind, path, run_options, options), "overflow" not in options
        self.max_length: int = get(c.c_size_t, f"{kind}_get_max_length", self._handle)
        """The most tokens that the model sees at once."""

    def _results(self, handle: Handle) -> TextResults:
        values: Array = to_array(make("tensor", "text_results_get_values", handle), writable=True)
        results = values.view(TextResults)
        results.token_counts = get_list(c.c_size_t, "text_results_get_token_counts", handle)
        results.truncated_counts = get_list(c.c_size_t, "text_results_get_truncated_counts", handle)
        if self._warns and any(results.truncated_counts):
            message = f"texts were cut at {self.max_length} tokens: see `.truncated_counts`, and the option `overflow`"
            warnings.warn(message, TruncationWarning, stacklevel=3)
        return results


def text_arguments(texts: str | bytes | Iterable[str | bytes]) -> tuple[Any, Any, int]:
    strings, lengths = string_arguments([texts] if isinstance(texts, str | bytes) else texts, "surrogatepass")
    return strings, lengths, len(strings)


class Embedder(Encoder):
    """An embedding model, from its folder or one of the ONNX files in it. Calls from several threads share batches.

    The keywords are the C API's options, such as `threads`, `precision`, `pooling`, `normalize` and `overflow`.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, run_options: RunOptions | None = None, **options: Option
    ) -> None:
        super().__init__("embedder", path, run_options, options)
        self.width: int = get(c.c_size_t, "embedder_get_width", self._handle)

    def embed(
        self,
        texts: str | bytes | Iterable[str | bytes],
        prompt_name: str | None = None,
        *,
        run_options: RunOptions | None = None,
    ) -> TextResults:
        """Float32 [texts, width]. `prompt_name` is "query", "document" or one of the folder's."""
        return self._results(
            make("text_results", "embed", self._handle, *text_arguments(texts), prompt_name, handle_of(run_options))
        )


class Reranker(Encoder):
    """A cross-encoder, from its folder or one of the ONNX files in it. Calls from several threads share batches.

    The keywords are the C API's options, such as `threads`, `precision`, `activation` and `overflow`.
    """

    def __init__(
        self, path: str | os.PathLike[str], *, run_options: RunOptions | None = None, **options: Option
    ) -> None:
        super().__init__("reranker", path, run_options, options)

    def score(
        self,
        query: str | bytes,
        passages: str | bytes | Iterable[str | bytes],
        *,
        run_options: RunOptions | None = None,
    ) -> TextResults:
        """Float32 [passages]. Higher is better."""
        text = query.encode(errors="surrogatepass") if isinstance(query, str) else query
        return self._results(
            make(
                "text_results",
                "rerank",
                self._handle,
                text,
                len(text),
                *text_arguments(passages),
                handle_of(run_options),
            )
        )
