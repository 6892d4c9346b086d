"""Models the speed-up on more cores than this machine has, from the times of a run's tasks.

A model with N threads splits its work as it would on N cores. Confined to one core, it shows what each task takes, and
what is left outside its parallel loops. The tasks are then dealt out to N imagined cores as the thread pool deals them.
"""

import json
import os
import statistics
import sys
from collections import defaultdict, deque
from dataclasses import dataclass
from functools import partial
from heapq import heappop, heappush
from pathlib import Path
from typing import Any

import numpy as np

import cases
import zoo
from page import Table
from processes import apart
from suites import Report, Settings

# A task must be shorter than the system's time slice, and those of Whisper's attention are not.
MODELS = ["resnet50", "mobilenetv2", "vit_base", "minilm_8x128", "minilm_1x16"]
CORES = 4, 16, 64

Event = dict[str, Any]


@dataclass
class Step:
    """Times are in microseconds."""

    kind: str
    serial: float
    loops: list[tuple[int, list[float]]]  # the threads that each may use, and its tasks


def traces(case: Path, threads: int, runs: int, cores: int) -> list[list[Event]]:
    import cameo_onnx

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
    model, feed = cameo_onnx.Model(case / "model.onnx", threads=threads), cases.read(case, "input")[0]
    model.run(feed)
    return [json.loads(model.profile(feed).chrome_trace) for _ in range(runs)]


def loops_of(trace: list[Event]) -> list[list[Event]]:
    loops = defaultdict(list)
    for event in sorted((event for event in trace if event["tid"] > 1), key=lambda event: event["args"]["index"]):
        loops[event["args"]["loop"]].append(event)
    return [loops[number] for number in sorted(loops)]


def start(events: list[Event]) -> float:
    return float(min(event["ts"] for event in events))


def end(events: list[Event]) -> float:
    return float(max(event["ts"] + event["dur"] for event in events))


def steps_of(trace: list[Event]) -> list[Step]:
    steps, loops = [], deque(loops_of(trace))
    for event in (event for event in trace if event["tid"] == 1):
        steps.append(step := Step(event["name"], event["dur"], []))
        while loops and start(loops[0]) < end([event]):
            tasks = loops.popleft()
            step.serial -= end(tasks) - start(tasks)
            step.loops.append((tasks[0]["args"]["threads"], [task["dur"] for task in tasks]))
    return steps


def fastest(runs: tuple[Step, ...]) -> Step:
    """Each part's least time, since the threads interrupt each other on one core."""
    loops = zip(*(step.loops for step in runs), strict=True)
    least = [(same[0][0], np.min([tasks for _, tasks in same], axis=0).tolist()) for same in loops]
    return Step(runs[0].kind, min(step.serial for step in runs), least)


def measure(case: Path, threads: int, runs: int) -> list[Step]:
    return [fastest(same) for same in zip(*map(steps_of, traces(case, threads, runs, 1)), strict=True)]


def dispatch_cost(case: Path) -> float:
    """On two cores, the median time from the end of one loop's last task until both threads work on the next."""
    costs = []
    for loops in map(loops_of, traces(case, 2, 9, 2)):
        for before, tasks in zip(loops, loops[1:], strict=False):
            if helped := [task for task in tasks if task["tid"] == 3]:
                costs.append(max(start(helped), start(tasks)) - end(before))
    return statistics.median(costs)


def makespan(threads: int, tasks: list[float]) -> float:
    """Each thread takes from the front of its own range, and then from the back of the next that has any left."""
    ranges = [deque(tasks[len(tasks) * own // threads : len(tasks) * (own + 1) // threads]) for own in range(threads)]
    free = [(0.0, thread) for thread in range(threads)]
    for _ in tasks:
        time, thread = heappop(free)
        task = ranges[thread].popleft() if ranges[thread] else next(filter(None, ranges[thread:] + ranges)).pop()
        heappush(free, (time + task, thread))
    return max(free)[0]


def run(settings: Settings) -> Report:
    dispatch = apart(partial(dispatch_cost, zoo.case("minilm_1x16")))
    table = Table("Model", "One core, ms", *(f"{cores} cores" for cores in CORES))
    for name in settings.models:
        alone, *spread = (apart(partial(measure, zoo.case(name), cores, 2 + settings.rounds)) for cores in (1, *CORES))
        speed_ups, total = [], sum(step.serial for step in alone)
        for cores, steps in zip(CORES, spread, strict=True):
            kinds: dict[str, float] = defaultdict(float)
            for step in steps:
                kinds[step.kind] += step.serial + sum(dispatch + makespan(*loop) for loop in step.loops)
            print(f"    {cores} cores, µs:", {kind: round(time) for kind, time in kinds.items()}, file=sys.stderr)
            speed_ups.append(f"{total / sum(kinds.values()):.1f}×")
        table.add(name, total / 1e3, *speed_ups)
    return Report(f"{table}\n\nDispatching a loop was measured at {dispatch:.1f} µs.", peers=())
