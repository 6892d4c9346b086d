"""An embedder beside ONNX Runtime on sorted batches, from text to vectors."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

import cases
from cases import Array
from page import Table
from processes import apart
from suites import Report, Settings

Embed = Callable[[list[str]], Array]

MODELS = ["minilm"]
FILES = ["config.json", "tokenizer.json", "onnx/model.onnx", "onnx/model_quantized.onnx"]
THREADS, MAX_LENGTH, BATCH = 2, 256, 16


def cameo(precision: str, folder: Path) -> Embed:
    import cameo_onnx

    options = {"pooling": "mean", "normalize": "true", "overflow": "truncate", "precision": precision}
    return cameo_onnx.Embedder(folder, run_options=None, threads=THREADS, max_length=MAX_LENGTH, **options).embed


def onnx_runtime(file: str, folder: Path) -> Embed:
    import tokenizers

    session, tokenizer = cases.session(folder / file, THREADS), tokenizers.Tokenizer.from_file(str(folder / FILES[1]))
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_LENGTH)

    def embed(texts: list[str]) -> Array:
        rows = sorted(enumerate(row.ids for row in tokenizer.encode_batch_fast(texts)), key=lambda row: len(row[1]))
        sums = np.empty((len(texts), 384), np.float32)
        for start in range(0, len(rows), BATCH):
            places, batch = zip(*rows[start : start + BATCH], strict=True)
            ids = np.array([row + [0] * (len(batch[-1]) - len(row)) for row in batch])
            (tokens,) = session.run(None, {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": ids * 0})
            sums[list(places)] = (np.sign(ids)[:, None].astype(np.float32) @ tokens)[:, 0]
        return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))

    return embed


def lap(load: Callable[[Path], Embed], folder: Path) -> tuple[float, Array]:
    paragraphs = sorted({" ".join(part.split()) for text in topics.values() for part in text.split("\n\n")})
    embed, texts = (
        load(folder),
        np.random.default_rng(0).permutation([text for text in paragraphs if len(text) > 30]).tolist(),
    )
    embed(texts[600:800])
    start = time.perf_counter()
    vectors = embed(texts[:600])
    return time.perf_counter() - start, vectors


def run(settings: Settings) -> Report:
    from huggingface_hub import hf_hub_download

    folder = [Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", name)) for name in FILES][0].parent
    sides = {
        "ONNX Runtime, float32": partial(onnx_runtime, FILES[2]),
        "ONNX Runtime, the published int8 file": partial(onnx_runtime, FILES[3]),
        "Cameo, float32": partial(cameo, "f32"),
        "Cameo, `precision=int8`": partial(cameo, "int8"),
    }
    laps = [[apart(partial(lap, load, folder)) for load in sides.values()] for _ in range(settings.rounds)]
    times, vectors = (
        [min(seconds for seconds, _ in lane) for lane in zip(*laps, strict=True)],
        [found for _, found in laps[0]],
    )
    cases.check("Cameo's embedder", vectors[2:3], vectors[:1], 1e-4)
    table = Table("Engine", "Passages a second", "Speed-up", "Cosine")
    for name, seconds, found in zip(sides, times, vectors, strict=True):
        table.add(name, f"{600 / seconds:.0f}", times[0] / seconds, f"{(found * vectors[0]).sum(1).mean():.4f}")
    plain, int8 = times[0] / times[2], times[0] / times[3]
    headline = f"{plain:.2f}× ONNX Runtime on sorted batches, and {int8:.2f}× with `precision=int8`"
    return Report(str(table), headline=headline)
