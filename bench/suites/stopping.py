"""How soon after its timeout a run ends, when one node takes long."""

import time
from functools import partial

from long_runs import LONG_RUNS
from page import Table, pair
from processes import apart
from suites import Report, Settings

MODELS = list(LONG_RUNS)
TIMEOUTS_MS = [2, 5, 11, 23, 47, 97, 199, 401]


def longest_delay_ms(name: str, threads: int) -> float:
    """A run that fails frees its memory, so each of these also has its pages to fault in and to give back."""
    import cameo_onnx

    run, delays = LONG_RUNS[name], []
    model, feeds = cameo_onnx.Model(run.model().SerializeToString(), threads=threads), run.feeds(run.size)
    for timeout in TIMEOUTS_MS:
        options, start = cameo_onnx.RunOptions(timeout / 1000), time.perf_counter()
        try:
            model.run(feeds, (), options)
            break
        except cameo_onnx.DeadlineExceededError:
            delays.append((time.perf_counter() - start) * 1000 - timeout)
    return max(delays)


def run(settings: Settings) -> Report:
    table = Table("Node", f"Longest delay on {pair(*settings.threads)} threads, ms")
    for name in settings.models:
        delays = (apart(partial(longest_delay_ms, name, threads)) for threads in settings.threads)
        table.add(name, pair(*delays, decimals=1))
    return Report(str(table), peers=())
