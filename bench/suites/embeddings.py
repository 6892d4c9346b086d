"""An embedder beside ONNX Runtime on sorted batches, from text to vectors."""

import time
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np

import cases
from cases import Array
from page import OVER_BEST, Table, pair
from processes import apart
from steady import settle
from suites import Report, Settings

Embed = Callable[[list[str]], Array]

MODELS = ["minilm"]
FILES = ["config.json", "tokenizer.json", "onnx/model.onnx", "onnx/model_quantized.onnx"]
THREADS, MAX_LENGTH, BATCH, PASSAGES = 2, 256, 16, 300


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
    embed(texts[-50:])
    start = time.perf_counter()
    vectors = embed(texts[:PASSAGES])
    return time.perf_counter() - start, vectors


def run(settings: Settings) -> Report:
    from huggingface_hub import hf_hub_download

    folder = [Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", name)) for name in FILES][0].parent
    table, gains = Table("Precision", "Passages a second", "Cosine", OVER_BEST), []
    exact = apart(partial(lap, partial(onnx_runtime, FILES[2]), folder))[1]
    for name, precision, file, tolerance in ("float32", "f32", FILES[2], 1e-4), ("int8", "int8", FILES[3], 0.15):
        laps = [partial(lap, load, folder) for load in (partial(cameo, precision), partial(onnx_runtime, file))]
        vectors = [apart(side)[1] for side in laps]
        cases.check("Cameo's embedder", vectors[:1], [exact], tolerance)
        ours, peer = settle(([apart(side)[0] for side in laps] for _ in count()), settings.rounds)
        cosines = pair(*((found * exact).sum(1).mean() for found in vectors), decimals=4)
        if table.add(name, pair(PASSAGES / ours.time, PASSAGES / peer.time), cosines, peer.ratio):
            gains.append(f"{peer.ratio.value:.2f}× ONNX Runtime in {name}")
    return Report(str(table), headline=", and ".join(gains))
