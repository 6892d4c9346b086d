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
    import binding

    run, delays = LONG_RUNS[name], []
    model = binding.Model(run.model(), threads=threads)
    for feed in run.feeds(run.size).items():
        model.set_input(*feed)
    for timeout in TIMEOUTS_MS:
        options, start = binding.run_options(timeout * 1000), time.perf_counter()
        try:
            binding.call("model_run", model.handle, options)
        except binding.CameoError as error:
            if error.code != binding.DEADLINE_EXCEEDED:
                raise RuntimeError(f"{name}: {error}") from None
        else:
            break
        delays.append((time.perf_counter() - start) * 1000 - timeout)
    return max(delays)


def run(settings: Settings) -> Report:
    table = Table("Node", f"Longest delay on {pair(*settings.threads)} threads, ms")
    for name in settings.models:
        delays = (apart(partial(longest_delay_ms, name, threads)) for threads in settings.threads)
        table.add(name, pair(*delays, decimals=1))
    return Report(str(table), peers=())
