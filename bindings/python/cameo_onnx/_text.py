"""Tokenizers, and pooling of token embeddings."""

import ctypes as c
import threading
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np

from ._arrays import Array, as_array, string_arguments, to_array, to_tensor
from ._errors import InvalidArgumentError, OutOfRangeError
from ._library import Handle, Option, get, get_bytes, get_list, make, set_options
from ._model_data import Source, c_path, memory_of

Texts = str | bytes | Iterable[str | bytes]
Ids = Iterable[int] | int

POOLINGS = ["mean", "first", "last"]


def id_arguments(ids: Ids) -> tuple[object, int]:
    array = np.atleast_1d(as_array(ids if hasattr(ids, "__len__") or not isinstance(ids, Iterable) else list(ids)))
    if array.ndim > 1 or (array.size and array.dtype.kind not in "iu"):
        raise InvalidArgumentError(f"ids are a list of integers, not {array.dtype}{list(array.shape)}", "type_mismatch")
    return np.ascontiguousarray(array, np.int64).ctypes, array.size


class Encoding:
    """Tokenized texts, a row for each. `Model.run` takes it in place of a dict, and picks the arrays that it needs."""

    def __init__(self, handle: Handle) -> None:
        self._handle = handle

    def __getitem__(self, name: str) -> Array:
        """One of "input_ids", "attention_mask", "token_type_ids", "sequence_ids" and "offsets" (in bytes of UTF-8)."""
        return to_array(make("tensor", "encoding_get_tensor", self._handle, name), writable=True)

    @property
    def ids(self) -> list[list[int]]:
        """Without padding."""
        return [ids[mask == 1].tolist() for ids, mask in zip(self["input_ids"], self["attention_mask"], strict=True)]

    @property
    def truncated_counts(self) -> list[int]:
        """The number of tokens that `max_length` cut from each row."""
        return get_list(c.c_size_t, "encoding_get_truncated_counts", self._handle)


class Decoder:
    """Decodes ids that come a few at a time. `Tokenizer.decoder` makes one."""

    def __init__(self, handle: Handle) -> None:
        self._handle, self._lock = handle, threading.Lock()

    def push(self, ids: Ids) -> str:
        """The text that these ids complete. It may be empty, and never ends inside a character."""
        with self._lock:
            return get_bytes("decoder_push", self._handle, *id_arguments(ids)).decode()

    def finish(self) -> str:
        """The rest of the text. The decoder then starts anew."""
        with self._lock:
            return get_bytes("decoder_finish", self._handle).decode()


class Tokenizer:
    """From a tokenizer.json or a SentencePiece .model, or its bytes. Threads may share it.

    The keywords are the C API's options, such as `max_length` and `literal_special_tokens`.
    """

    def __init__(self, source: "Source | Tokenizer", **options: Option) -> None:
        """Given a tokenizer, it shares that one's vocabulary, and starts from its options."""
        if isinstance(source, Tokenizer):
            self._handle: Handle = make("tokenizer", "tokenizer_clone", source._handle)
        elif isinstance(source, bytes | bytearray | memoryview):
            self._handle = make("tokenizer", "make_tokenizer_from_bytes", *memory_of(source))
        else:
            self._handle = make("tokenizer", "make_tokenizer_from_file", c_path(source))
        set_options("tokenizer", self._handle, options)

    def encode(self, texts: Texts, pairs: Texts | None = None) -> Encoding:
        """One text or many. `pairs` has the second text of each row, such as a passage for each question."""

        def arguments(texts: Texts) -> tuple[Any, Any]:
            return string_arguments([texts] if isinstance(texts, str | bytes) else texts, "surrogatepass")

        firsts, seconds = arguments(texts), (None, None) if pairs is None else arguments(pairs)
        count = len(firsts[0])
        if seconds[0] is not None and len(seconds[0]) != count:
            raise InvalidArgumentError(f"there are {count} texts, but {len(seconds[0])} pairs", "size_mismatch")
        return Encoding(make("encoding", "tokenizer_encode_batch", self._handle, *firsts, *seconds, count))

    def decode(self, ids: Ids) -> str:
        return str(to_array(make("tensor", "tokenizer_decode", self._handle, *id_arguments(ids))).item())

    def decoder(self) -> Decoder:
        return Decoder(make("decoder", "make_decoder", self._handle))

    def id_to_token(self, id: int) -> str:
        if abs(id) >= 2**63:
            raise OutOfRangeError(f"the id {id} is out of range", "index_out_of_range")
        return get_bytes("tokenizer_get_piece", self._handle, id).decode(errors="replace")

    def token_to_id(self, token: str) -> int:
        encoded = token.encode()
        return int(get(c.c_int64, "tokenizer_get_id", self._handle, encoded, len(encoded)))

    def __len__(self) -> int:
        """One more than the largest id."""
        return int(get(c.c_size_t, "tokenizer_get_piece_count", self._handle))


def pool(states: Any, mask: Any = None, pooling: Literal["mean", "first", "last"] = "mean") -> Array:
    """Pools [rows, length, width] into float32 [rows, width], without the tokens whose mask is 0."""
    if pooling not in POOLINGS:
        raise InvalidArgumentError(f"there is no pooling {pooling!r}; there are: {POOLINGS}", "invalid_argument")
    mask = None if mask is None else to_tensor(mask)
    return to_array(make("tensor", "tensor_pool", to_tensor(states), mask, POOLINGS.index(pooling)), writable=True)


def normalize(vectors: Any) -> Array:
    """Scales each vector along the last axis to an L2 norm of 1, as float32."""
    return to_array(make("tensor", "tensor_normalize", to_tensor(vectors)), writable=True)
