"""SmolLM2-135M decoding with a KV cache, beside ONNX Runtime."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import cases
import decoder
from cases import Array
from decoder import NEW_TOKENS, PROMPT_TOKENS, empty_cache, text_feed
from page import Table, pair
from processes import apart
from suites import Report, Settings

# From the new tokens and the length of the text with them, to the logits of the next.
Step = Callable[[Array, int], Array]

# Rounding the activations amplifies the last bit, so level 4 is judged loosely, against the model without it.
TOLERANCES = {"f32": 1e-3, "q4": 1e-3, "q4_level4": 0.15}
MODELS = list(TOLERANCES)


def cameo(path: Path, threads: int) -> Step:
    """The cache is state, which stays in the model."""
    import cameo_onnx

    data = cameo_onnx.ModelData(path)
    logits, *presents = (port.name for port in data.outputs)
    pairs = zip(empty_cache().items(), presents, strict=True)
    states = [cameo_onnx.State(past, present, empty) for (past, empty), present in pairs]
    session = cameo_onnx.Model(data, states=states, threads=threads).session()

    def step(ids: Array, length: int) -> Array:
        return np.ravel(session.run(text_feed(ids, length))[logits]).copy()

    return step


def onnx_runtime(path: Path, threads: int) -> Step:
    """Its arrays share memory with its tensors, so the cache is not copied. An I/O binding is slower from Python."""
    session, cache = cases.session(path, threads), empty_cache()

    def step(ids: Array, length: int) -> Array:
        logits, *presents = session.run(None, text_feed(ids, length) | cache)
        cache.update(zip(list(cache), presents, strict=True))
        return np.ravel(logits).copy()  # or keeping them would keep its memory from being reused

    return step


def lap(engine: Callable[[Path, int], Step], case: Path, threads: int) -> tuple[float, float, int]:
    """Tokens a second, the prompt's milliseconds, and how many of the tokens chosen are the expected ones."""
    exact = case.with_name(case.name.removesuffix("_level4"))
    text, step = np.load(exact / "text.npz"), engine(case / "model.onnx", threads)
    tokens, expected = text["tokens"], text["logits"]
    found, times, seen = [], [], 0
    for length in range(PROMPT_TOKENS, PROMPT_TOKENS + NEW_TOKENS + 1):
        start = time.perf_counter()
        found.append(step(tokens[seen:length], length))
        times.append(time.perf_counter() - start)
        seen = length
    who = f"{engine.__name__} on {case.name}"
    cases.check(who, found, list(expected), TOLERANCES[case.name])
    chosen = np.argmax(found, axis=1) == tokens[PROMPT_TOKENS:]
    if exact == case and not chosen.all():
        raise cases.Wrong(f"{who} chooses another token at step {chosen.argmin()}")
    return 1 / statistics.median(times[1:]), times[0] * 1e3, int(chosen[1:].sum())


def run(settings: Settings) -> Report:
    table = Table("Weights", "Threads", "Tokens a second", "Speed-up", "Prompt, ms", f"Same tokens, of {NEW_TOKENS}")
    for name in settings.models:
        decoder.case(name.removesuffix("_level4"))
        case = decoder.case(name)
        for threads in settings.threads:
            tasks = [partial(lap, engine, case, threads) for engine in (cameo, onnx_runtime)]
            laps = [list(map(apart, tasks)) for _ in range(settings.rounds)]
            rates, prompts, same = zip(*map(max, zip(*laps, strict=True)), strict=True)
            table.add(name, threads, pair(*rates, decimals=1), rates[0] / rates[1], pair(*prompts), pair(*same))
    return Report(str(table))
