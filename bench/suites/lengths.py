"""MiniLM with a new length on every run, beside the same runs sorted by length."""

import time
from functools import partial
from pathlib import Path

import numpy as np

import cases
import zoo
from cases import Array
from engines import Cameo, Engine, OnnxRuntime
from page import Table, pair
from processes import apart
from suites import Report, Settings

MODELS = ["minilm_1x16"]
LENGTHS, REPEATS = range(8, 128, 6), 4


def lap(engine: Engine, case: Path, threads: int, order: list[int]) -> tuple[float, list[Array]]:
    """The mean milliseconds of a run, first sights of a length included, and the last output of each length."""
    feeds, outputs = [zoo.tokens(1, length) for length in LENGTHS], {}
    run = engine.load()(case / "model.onnx", feeds, list(cases.read(case, "output")[0]), threads)
    start = time.perf_counter()
    for feed in order:
        outputs[feed] = run(feed)[0]
    return (time.perf_counter() - start) * 1e3 / len(order), [outputs[feed] for feed in range(len(feeds))]


def run(settings: Settings) -> Report:
    [name] = settings.models
    case, shuffled = zoo.case(name), np.random.default_rng(0).permutation(len(LENGTHS)).tolist() * REPEATS
    table = Table("Threads", "New length, ms", "Sorted, ms", "Ratio")
    for threads in settings.threads:
        orders, times = (shuffled, sorted(shuffled)), []
        tasks = [partial(lap, engine, case, threads, order) for engine in (Cameo(), OnnxRuntime()) for order in orders]
        for _ in range(settings.rounds):
            laps = list(map(apart, tasks))
            for _, outputs in laps[:2]:
                cases.check(f"Cameo on {name}", outputs, laps[-1][1], zoo.tolerance(name))
            times.append([ms for ms, _ in laps])
        new, same = np.min(times, axis=0).reshape(2, 2).T
        table.add(threads, pair(*new, decimals=2), pair(*same, decimals=2), pair(*new / same, decimals=2))
    return Report(str(table))
