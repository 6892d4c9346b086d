"""Builds SmolLM2-135M in float32 and with 4-bit weights, and records what ONNX Runtime generates with each."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

import cases
import real
from cases import Array, Feed

# The accuracy_level of MatMulNBits. At 4, an engine may round the activations to int8.
QUANTIZED = {"q4": None, "q4_level4": 4}
PROMPT_TOKENS, NEW_TOKENS = 64, 32
PROMPT = (
    "The lighthouse stood on a rock two miles from the shore. Its keeper rowed out every Monday with bread, oil and"
    " letters, and rowed back on Saturday if the sea allowed. In the winter of the great storm he did not come back for"
    " five weeks, and when he did, he told the people of the village that he had seen something in the water."
)


def text_feed(ids: Array, length: int) -> Feed:
    return {"input_ids": ids.reshape(1, -1), "attention_mask": np.ones((1, length), np.int64)}


def empty_cache() -> Feed:
    return {f"past_{index}": np.zeros((1, 3, 0, 64), np.float32) for index in range(60)}


def quantize(path: Path, accuracy_level: int | None) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    logging.disable(logging.INFO)
    quantizer = MatMulNBitsQuantizer(str(real.model("smollm2")), block_size=32, accuracy_level=accuracy_level)
    quantizer.process()
    quantizer.model.save_model_to_file(str(path))


def build(folder: Path) -> None:
    """The case is the first step after the prompt. `text.npz` has all the tokens, and the logits of every step."""
    import transformers

    from architectures import DECODER

    path = folder / "model.onnx"
    if folder.name in QUANTIZED:
        quantize(path, QUANTIZED[folder.name])
    else:
        cases.link(folder, real.model("smollm2"))
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(DECODER)
    tokens, peer = tokenizer.encode(PROMPT)[:PROMPT_TOKENS], cases.session(path)
    feeds, steps = [text_feed(np.array(tokens), len(tokens)) | empty_cache()], []
    for _ in range(1 + NEW_TOKENS):
        logits, *cache = peer.run(None, feeds[-1])
        steps.append(logits.ravel())
        tokens.append(int(logits.argmax()))
        feeds.append(text_feed(np.array(tokens[-1:]), len(tokens)) | dict(zip(empty_cache(), cache, strict=True)))
    np.savez(folder / "text.npz", tokens=tokens, logits=steps)
    cases.save(folder, path, [feeds[1], feeds[1] | {"input_ids": feeds[2]["input_ids"]}])


def case(name: str) -> Path:
    return cases.cached(cases.CACHE / "decoder" / name, build)
