"""Tokenizing beside `tokenizers` and `sentencepiece`, and text to embedding beside `tokenizers` with ONNX Runtime."""

import os
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

import cases
import zoo
from cases import Array
from page import Table, pair
from processes import apart
from suites import Report, Settings

Result = TypeVar("Result")

TOKENIZERS = ["bert-uncased", "bert-cased", "gpt2", "t5", "t5.model", "xlm-r", "xlm-r.model"]
MODELS = [*TOKENIZERS, "embedding"]
LINES, BATCHES, LAP_SECONDS = 2000, [1, 32], 0.3
# MiniLM's tokenizer is this one, with padding and truncation.
EMBEDDING_TOKENIZER = "bert-uncased"

os.environ["TOKENIZERS_PARALLELISM"] = "false"


def timed(work: Callable[[], Result]) -> tuple[float, Result]:
    times: list[float] = []
    result, end = work(), time.perf_counter() + LAP_SECONDS
    while (start := time.perf_counter()) < end or len(times) < 3:
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def lines_of(kind: str, count: int) -> list[str]:
    import tokenizing

    return list((tokenizing.english_lines if kind == "English" else tokenizing.mixed_lines)(count))


def cameo_ids(name: str, kind: str) -> tuple[float, list[list[int]]]:
    """Its time includes making the padded tensor of ids."""
    import cameo_onnx
    import tokenizing

    tokenizer, lines = cameo_onnx.Tokenizer(tokenizing.download(name)), lines_of(kind, LINES)
    return timed(lambda: tokenizer.encode(lines)["input_ids"])[0], tokenizer.encode(lines).ids


def reference_ids(name: str, kind: str) -> tuple[float, list[list[int]]]:
    """Each in its quickest way: all the lines in one call, without offsets."""
    import sentencepiece
    import tokenizers

    import tokenizing

    path, lines = str(tokenizing.download(name)), lines_of(kind, LINES)
    if name.endswith(".model"):
        return timed(partial(sentencepiece.SentencePieceProcessor(path).encode, lines, num_threads=1))
    seconds, encodings = timed(partial(tokenizers.Tokenizer.from_file(path).encode_batch_fast, lines))
    return seconds, [encoding.ids for encoding in encodings]


def cameo_vectors(batch: int, threads: int) -> tuple[float, Array]:
    import cameo_onnx
    import tokenizing

    model = cameo_onnx.Model(zoo.case("minilm_1x16") / "model.onnx", threads=threads)
    tokenizer, lines = cameo_onnx.Tokenizer(tokenizing.download(EMBEDDING_TOKENIZER)), lines_of("English", batch)

    def embed() -> Array:
        encoding = tokenizer.encode(lines)
        states = model.run(encoding)["last_hidden_state"]
        return cameo_onnx.normalize(cameo_onnx.pool(states, encoding["attention_mask"]))

    return timed(embed)


def reference_vectors(batch: int, threads: int) -> tuple[float, Array]:
    import tokenizers

    import tokenizing

    session, lines = cases.session(zoo.case("minilm_1x16") / "model.onnx", threads), lines_of("English", batch)
    tokenizer = tokenizers.Tokenizer.from_file(str(tokenizing.download(EMBEDDING_TOKENIZER)))
    tokenizer.enable_padding()

    def embed() -> Any:
        rows = tokenizer.encode_batch_fast(lines)
        ids, mask = np.array([row.ids for row in rows]), np.array([row.attention_mask for row in rows])
        (states,) = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})
        sums = (mask[:, None].astype(np.float32) @ states)[:, 0]
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    return timed(embed)


def race(tasks: list[Callable[[], tuple[float, Result]]], rounds: int) -> tuple[list[float], list[Result]]:
    laps = [list(map(apart, tasks)) for _ in range(rounds)]
    return [min(seconds for seconds, _ in lane) for lane in zip(*laps, strict=True)], [result for _, result in laps[0]]


def run(settings: Settings) -> Report:
    tables = []
    if names := [name for name in settings.models if name in TOKENIZERS]:
        tables.append(Table("Tokenizer", "Lines", "MB a second", "Speed-up"))
    for name, kind in ((name, kind) for name in names for kind in ("English", "mixed")):
        (ours, theirs), ids = race([partial(side, name, kind) for side in (cameo_ids, reference_ids)], settings.rounds)
        if ids[0] != ids[1]:
            raise cases.Wrong(f"Cameo gives other ids than the reference for {name}")
        size = len("".join(lines_of(kind, LINES)).encode()) / 1e6
        tables[-1].add(name, kind, pair(size / ours, size / theirs, decimals=1), theirs / ours)
    if "embedding" in settings.models:
        zoo.case("minilm_1x16")
        tables.append(Table("Texts to embed", "Threads", "Milliseconds", "Speed-up"))
        for batch, threads in ((batch, threads) for batch in BATCHES for threads in settings.threads):
            tasks = [partial(side, batch, threads) for side in (cameo_vectors, reference_vectors)]
            (ours, theirs), vectors = race(list(tasks), settings.rounds)
            cases.check("Cameo's embedding", vectors[:1], vectors[1:], 1e-4)
            tables[-1].add(batch, threads, pair(ours * 1e3, theirs * 1e3, decimals=2), theirs / ours)
    return Report("\n\n".join(map(str, tables)), peers=("tokenizers", "sentencepiece", "onnxruntime"))
