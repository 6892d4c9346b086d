"""More threads than cores, and the CPU time of a model that is not running."""

import os
import time
from functools import partial
from pathlib import Path

import cases
import zoo
from engines import Cameo
from laps import Lane, race
from page import Table, pair
from processes import apart
from suites import Report, Settings

MODELS = ["mobilenetv2", "resnet50", "minilm_8x128", "distilgpt2"]
CORES = len(os.sched_getaffinity(0))
THREADS = 4 * CORES
IDLE_SECONDS = 1


def idle_ms(case: Path) -> float:
    import cameo_onnx

    model = cameo_onnx.Model(case / "model.onnx", threads=THREADS)
    model.run(cases.read(case, "input")[0])
    start = time.process_time()
    time.sleep(IDLE_SECONDS)
    return (time.process_time() - start) * 1000


def run(settings: Settings) -> Report:
    table = Table("Model", f"Run on {CORES} / {THREADS} threads, ms", "Ratio", "CPU time in the second after a run, ms")
    for name in settings.models:
        case = zoo.case(name)
        lanes = [Lane(Cameo(), case, threads, zoo.tolerance(name)) for threads in (CORES, THREADS)]
        fitting, crowded = (figures.run_ms for figures in race(lanes, settings.rounds))
        table.add(name, pair(fitting, crowded, decimals=1), crowded / fitting, apart(partial(idle_ms, case)))
    return Report(str(table), peers=())
