"""Cameo's tokenizers through the C API, the references' files, and seeded lines to try them on."""

import ctypes as c
import os
import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from binding import Handle, call, get, to_array

# The name of each tokenizer, with its repository on huggingface.co and its file.
PUBLISHED = {
    "bert-uncased": ("google-bert/bert-base-uncased", "tokenizer.json"),
    "bert-cased": ("google-bert/bert-base-cased", "tokenizer.json"),
    "gpt2": ("openai-community/gpt2", "tokenizer.json"),
    "t5": ("google-t5/t5-small", "tokenizer.json"),
    "t5.model": ("google-t5/t5-small", "spiece.model"),
    "xlm-r": ("FacebookAI/xlm-roberta-base", "tokenizer.json"),
    "xlm-r.model": ("FacebookAI/xlm-roberta-base", "sentencepiece.bpe.model"),
    "roberta": ("FacebookAI/roberta-base", "tokenizer.json"),
    "mpnet": ("sentence-transformers/all-mpnet-base-v2", "tokenizer.json"),
    "flan-t5": ("google/flan-t5-small", "tokenizer.json"),
    "smollm2": ("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json"),
    "whisper": ("openai/whisper-tiny", "tokenizer.json"),
}

MEAN, FIRST, LAST = range(3)

WORDS = """the of and to in is that it was for on are as with they at be this from have or by one had not but what all
were when we there can an your which their said if will each about how up out them then she many some so these would
lighthouse harbour tokenization unbelievably internationalization The A I don't it's we've they're I'LL can't 42 3.14
1,000,000 2024-02-29 e.g. (see) "quoted" well-known user@example.org C++ a_b ... -- ?! , . , .""".split()  # noqa: SIM905
FOREIGN = """naïve Straße İstanbul ǅungla Ångström tiếng Việt ΟΔΥΣΣΕΥΣ γλώσσα привет Ёлка שָׁלוֹם مَرْحَبًا ﷺ नमस्ते क्षि
தமிழ் สวัสดี ქართული 你好世界 東京タワー ｶﾞｷﾞ ＡＢＣ１２ 안녕하세요 한 ﬁne ½ ² Ⅻ
㍿ ™ … “so” — ٣٤ 😀 👍🏽 👩‍👩‍👧 🇯🇵 ❤️ 1️⃣ 𝒳 𠮷""".split()  # noqa: SIM905
MARKERS = [
    "[SEP]",
    "[MASK]",
    "[UNK]",
    "<s>",
    "</s>",
    "<unk>",
    "<mask>",
    "<pad>",
    "<|endoftext|>",
    "<extra_id_0>",
    "##",
    "▁",
]
GAPS = [
    *"\t\r\v\f\0\x01\x1f\x7f\x85\xa0\xad\u1680\u2003\u200b\u200d\u2028\u202f\u3000\ufeff\ufffd",
    "",
    "",
    "  ",
    "   ",
]
MARKS = "\u0300\u0301\u0308\u0323\u0327\u0345\u05b4\u093c\u20dd\u3099\ufe0f"
# Each is the range that a made-up word takes its characters from.
BLOCKS = [(0x21, 0x7F), (0xA1, 0x250), (0x370, 0x700), (0x900, 0x1200), (0x1E00, 0x2800), (0x3000, 0x3400)]
BLOCKS += [(0x4E00, 0xA000), (0xAC00, 0xD7A4), (0xF900, 0x10000), (0x1F300, 0x1FB00), (0x10000, 0x32400)]


def download(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(*PUBLISHED[name]))


def english_lines(count: int) -> list[str]:
    chance = random.Random(0)
    return [" ".join(chance.choices(WORDS, k=chance.randrange(5, 40))) for _ in range(count)]


def mixed_lines(count: int, seed: int = 0) -> list[str]:
    """Many scripts, emoji, combining marks, odd whitespace and special tokens. None has a line feed."""
    chance = random.Random(seed)

    def word() -> str:
        if chance.random() < 0.2:
            block = chance.choice(BLOCKS)
            text = "".join(chr(chance.randrange(*block)) for _ in range(chance.randrange(1, 7)))
        else:
            text = chance.choice(chance.choices([WORDS, FOREIGN, MARKERS], [10, 8, 1])[0])
        marks = chance.choices(MARKS, k=chance.choices([0, 1, 3], [16, 2, 1])[0])
        return text * chance.choices([1, 2, 25], [100, 3, 1])[0] + "".join(marks)

    def gap(usual: str) -> str:
        return usual if chance.random() < 0.75 else "".join(chance.choices(GAPS, k=chance.randrange(1, 3)))

    return [gap("") + gap(" ").join(word() + gap("") for _ in range(chance.randrange(20))) for _ in range(count)]


def spelling_all(normalizer: Any = None, pre_tokenizer: Any = None) -> Any:
    """Its ids show every byte of the text, and where each word starts."""
    import tokenizers
    from tokenizers import models, pre_tokenizers

    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    vocab = {piece: number for number, piece in enumerate(alphabet + [f"##{symbol}" for symbol in alphabet])}
    tokenizer = tokenizers.Tokenizer(models.BPE(vocab, [], continuing_subword_prefix="##"))
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizer, to_bytes] if pre_tokenizer else [to_bytes])
    return tokenizer


def strings(texts: Sequence[str | bytes]) -> tuple[Any, Any]:
    encoded = [text.encode() if isinstance(text, str) else text for text in texts]
    return (c.c_char_p * len(texts))(*encoded), (c.c_size_t * len(texts))(*map(len, encoded))


def id_arguments(ids: Sequence[int]) -> tuple[Any, Any]:
    return (c.c_int64 * len(ids))(*ids), c.c_size_t(len(ids))


def get_text(name: str, *arguments: Any) -> str:
    text, length = c.c_void_p(), c.c_size_t()
    call(name, *arguments, c.byref(text), c.byref(length))
    return c.string_at(text, length.value).decode()


class Encoding:
    def __init__(self, handle: Handle) -> None:
        self.handle = handle

    def tensor(self, name: str) -> Handle:
        return Handle("tensor", "encoding_get_tensor", self.handle, name)

    def __getitem__(self, name: str) -> Any:
        return to_array(self.tensor(name))

    def truncated_counts(self) -> list[int]:
        counts, rows = c.POINTER(c.c_size_t)(), c.c_size_t()
        call("encoding_get_truncated_counts", self.handle, c.byref(counts), c.byref(rows))
        return list(counts[: rows.value])

    def rows(self) -> list[list[int]]:
        """The ids, without padding."""
        return [ids[mask == 1].tolist() for ids, mask in zip(self["input_ids"], self["attention_mask"], strict=True)]


class Tokenizer:
    def __init__(self, source: Path | bytes, **options: str | int) -> None:
        if isinstance(source, bytes):
            self.handle = Handle("tokenizer", "make_tokenizer_from_bytes", source, c.c_size_t(len(source)))
        else:
            self.handle = Handle("tokenizer", "make_tokenizer_from_file", os.fsencode(source))
        for key, value in options.items():
            call(
                "tokenizer_set_option", self.handle, key, str(value).lower() if isinstance(value, bool) else str(value)
            )

    def encode(self, text: str | bytes) -> Encoding:
        text = text.encode() if isinstance(text, str) else text
        return Encoding(Handle("encoding", "tokenizer_encode", self.handle, text, c.c_size_t(len(text))))

    def ids(self, text: str | bytes) -> list[int]:
        return list(np.ravel(self.encode(text)["input_ids"]).tolist())

    def batch(self, texts: Sequence[str | bytes], seconds: Sequence[str] | None = None) -> Encoding:
        arguments = *strings(texts), *(strings(seconds) if seconds else (None, None)), c.c_size_t(len(texts))
        return Encoding(Handle("encoding", "tokenizer_encode_batch", self.handle, *arguments))

    def decode(self, ids: Sequence[int]) -> str:
        text = Handle("tensor", "tokenizer_decode", self.handle, *id_arguments(ids))
        return get_text("tensor_get_string", text, c.c_size_t(0))

    def stream(self, ids: Sequence[int]) -> list[str]:
        decoder = Handle("decoder", "make_decoder", self.handle)
        texts = [get_text("decoder_push", decoder, *id_arguments([one])) for one in ids]
        return [*texts, get_text("decoder_finish", decoder)]

    def piece(self, number: int) -> str:
        return get_text("tokenizer_get_piece", self.handle, c.c_int64(number))

    def id(self, piece: str) -> int:
        return int(get(c.c_int64, "tokenizer_get_id", self.handle, piece, c.c_size_t(len(piece.encode()))))

    def __len__(self) -> int:
        return int(get(c.c_size_t, "tokenizer_get_piece_count", self.handle))
