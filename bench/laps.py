"""Times engines on a case. Each has a process of its own, and they take short turns."""

import statistics
import sys
import time
from collections.abc import Generator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from itertools import chain, repeat
from pathlib import Path
from typing import NamedTuple

import cases
from engines import Engine, OpenVino, Run
from processes import CONTEXT, memory_mib
from steady import Ratio, settle

LAP_SECONDS, FEWEST_RUNS = 0.1, 2
# Long enough for the last engine's threads to stop spinning.
PAUSE_SECONDS = 0.03
# The rounds before the engines get new processes, since a process can be lucky in where its memory lies.
ROUNDS_PER_LOAD = 3, 3, 12, 24, 48

# The model of this process, and what it must give.
loaded: Run
expected: list[cases.Feed]


class Figures(NamedTuple):
    run_ms: float
    ratio: Ratio  # of that to the first lane's
    first_ms: float  # from the file to the first result
    peak_mib: float


class Lane(NamedTuple):
    engine: Engine
    case: Path
    threads: int
    tolerance: float


def check(lane: Lane, feed: int) -> None:
    cases.check(f"{lane.engine.name} on {lane.case.name}", loaded(feed), list(expected[feed].values()), lane.tolerance)


def load(lane: Lane) -> tuple[float, float]:
    """Checks the outputs, and returns the milliseconds to the first result and the peak MiB."""
    global loaded, expected
    feeds, expected = cases.read(lane.case, "input"), cases.read(lane.case, "output")
    opener = lane.engine.load()
    before, start = memory_mib("VmHWM"), time.perf_counter()
    loaded = opener(lane.case / "model.onnx", feeds, list(expected[0]), lane.threads)
    loaded(0)
    first = time.perf_counter() - start
    loaded(1)
    peak = memory_mib("VmHWM") - before
    for feed in range(len(expected)):
        check(lane, feed)
    return first * 1e3, max(peak, 1)


def lap(lane: Lane) -> float:
    """The milliseconds of the median run, after one that warms the caches. One more run is checked."""
    time.sleep(PAUSE_SECONDS)
    loaded(0)
    times: list[float] = []
    while sum(times) < LAP_SECONDS or len(times) < FEWEST_RUNS:
        start = time.perf_counter()
        loaded(1 - len(times) % 2)
        times.append(time.perf_counter() - start)
    check(lane, 1 - len(times) % 2)
    return statistics.median(times) * 1e3


def rounds(lanes: Sequence[Lane], loads: list[list[tuple[float, float]]]) -> Generator[list[float], None, None]:
    """Adds what `load` returns to each lane's list in `loads`."""
    for count in chain(ROUNDS_PER_LOAD, repeat(ROUNDS_PER_LOAD[-1])):
        with ExitStack() as stack:
            processes = []
            for lane, own in zip(lanes, loads, strict=True):
                process = stack.enter_context(ProcessPoolExecutor(1, CONTEXT))
                try:
                    own.append(process.submit(load, lane).result())
                    processes.append(process)
                except (RuntimeError, cases.Wrong) as error:
                    if not isinstance(lane.engine, OpenVino):
                        raise
                    print(f"OpenVINO fails on {lane.case.name}: {str(error).strip()[:100]!r}", file=sys.stderr)
            for _ in range(count):
                yield [process.submit(lap, lane).result() for process, lane in zip(processes, lanes, strict=False)]


def race(lanes: Sequence[Lane], least_rounds: int) -> list[Figures]:
    """OpenVINO must come last. It has no figures if it refuses the model or is wrong."""
    loads: list[list[tuple[float, float]]] = [[] for _ in lanes]
    with closing(rounds(lanes, loads)) as endless:
        results = settle(endless, least_rounds)
    best = ((min(first for first, _ in own), min(peak for _, peak in own)) for own in loads if own)
    return [Figures(*result, *start) for result, start in zip(results, best, strict=True)]
