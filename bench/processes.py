"""Runs a function in a process of its own, so that no engine sees another's threads, memory or libraries."""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")

# Forking from a server that has imported NumPy and ONNX saves half a second each time.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["engines"])


def apart(task: Callable[[], Result]) -> Result:
    with ProcessPoolExecutor(1, CONTEXT) as pool:
        return pool.submit(task).result()


def memory_mib(field: str) -> float:
    """Of this process: `VmRSS` is what is resident, and `VmHWM` its peak."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024
