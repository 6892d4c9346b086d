"""Times engines on a case. They take turns, so that a slow spell of the machine hits them all."""

import statistics
import sys
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cases
from engines import Engine
from processes import apart, memory_mib

LAP_SECONDS, FEWEST_RUNS = 0.5, 4


class Figures(NamedTuple):
    run_ms: float
    first_ms: float  # from the file to the first result
    peak_mib: float


class Lane(NamedTuple):
    engine: Engine
    case: Path
    threads: int
    tolerance: float


def lap(lane: Lane) -> Figures:
    feeds, expected = cases.read(lane.case, "input"), cases.read(lane.case, "output")
    opener = lane.engine.load()
    before, start = memory_mib("VmHWM"), time.perf_counter()
    run = opener(lane.case / "model.onnx", feeds, list(expected[0]), lane.threads)
    run(0)
    first = time.perf_counter() - start
    times: list[float] = []
    end = time.perf_counter() + LAP_SECONDS
    while (start := time.perf_counter()) < end or len(times) < FEWEST_RUNS:
        run(1 - len(times) % 2)
        times.append(time.perf_counter() - start)
    peak = memory_mib("VmHWM") - before
    for feed, outputs in enumerate(expected):
        cases.check(f"{lane.engine.name} on {lane.case.name}", run(feed), list(outputs.values()), lane.tolerance)
    return Figures(statistics.median(times) * 1e3, first * 1e3, max(peak, 1))


def best(laps: Sequence[Figures]) -> Figures:
    return Figures(*map(min, zip(*laps, strict=True)))


def race(lanes: Sequence[Lane], rounds: int) -> list[Figures]:
    laps = [[apart(partial(lap, lane)) for lane in lanes] for _ in range(rounds)]
    return list(map(best, zip(*laps, strict=True)))


def race_with_guest(lanes: Sequence[Lane], guest: Lane, rounds: int) -> tuple[list[Figures], Figures | None]:
    """The guest has no figures if it refuses the model or is wrong."""
    laps, guests = [], []
    for _ in range(rounds):
        laps.append(race(lanes, 1))
        try:
            guests += race([guest], 1)
        except (RuntimeError, cases.Wrong) as error:
            print(f"{guest.engine.name} fails on {guest.case.name}: {str(error).strip()[:100]!r}", file=sys.stderr)
    return list(map(best, zip(*laps, strict=True))), best(guests) if len(guests) == rounds else None
