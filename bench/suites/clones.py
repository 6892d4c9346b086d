"""The memory that a further clone adds."""

import ctypes
from functools import partial
from pathlib import Path

import cases
import zoo
from page import Table
from processes import apart, memory_mib
from suites import Report, Settings

MODELS = ["mobilenetv2", "resnet50", "minilm_8x128", "distilgpt2"]
CLONES = 4


def resident() -> float:
    """Without the memory that is free but kept by malloc, in which a clone could hide."""
    ctypes.CDLL(None).malloc_trim(0)
    return memory_mib("VmRSS")


def measure(case: Path) -> tuple[float, float, float]:
    """The MiB that building adds, that the first run adds, and that each clone adds once it has run."""
    import cameo_onnx

    feed, expected = cases.read(case, "input")[0], list(cases.read(case, "output")[0].values())
    empty, model = resident(), cameo_onnx.Model(case / "model.onnx", threads=1)
    built, sessions = resident(), [model.session()]
    sessions[0].run(feed)
    ran = resident()
    for _ in range(CLONES):
        sessions.append(model.session())
        sessions[-1].run(feed)
    cloned = resident()
    for session in sessions:
        cases.check(f"A clone of {case.name}", list(session.run(feed).values()), expected, zoo.tolerance(case.name))
    return built - empty, ran - built, (cloned - ran) / CLONES


def run(settings: Settings) -> Report:
    table = Table("Model", "Built, MiB", "Its first run adds", "A clone that has run adds")
    for name in settings.models:
        table.add(name, *(f"{mib:.1f}" for mib in apart(partial(measure, zoo.case(name)))))
    return Report(str(table), peers=())
