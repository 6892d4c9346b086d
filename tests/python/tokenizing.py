"""The references' tokenizer files, and seeded lines to try them on."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from binding import cameo_onnx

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


class Tokenizer(cameo_onnx.Tokenizer):
    def ids(self, text: str | bytes) -> list[int]:
        """With any padding."""
        return list(np.ravel(self.encode(text)["input_ids"]).tolist())

    def stream(self, ids: Sequence[int]) -> list[str]:
        decoder = self.decoder()
        return [*map(decoder.push, ids), decoder.finish()]
