"""Times one engine on one model, in a process of its own, and prints the figures as JSON."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx

Array = npt.NDArray[Any]
Feed = dict[str, Array]
# From the number of a feed to the outputs.
Run = Callable[[int], list[Array]]
Opener = Callable[[Path, list[Feed], list[str], int], Run]


def cameo() -> Opener:
    import binding

    def opened(path: Path, feeds: list[Feed], outputs: list[str], threads: int) -> Run:
        model = binding.Model(path, threads=threads)
        tensors = [{name: binding.to_tensor(array) for name, array in feed.items()} for feed in feeds]

        def run(feed: int) -> list[Array]:
            for name, tensor in tensors[feed].items():
                binding.call("model_set_input", model.handle, name, tensor)
            binding.call("model_run", model.handle, None)
            return [model.output(name) for name in outputs]

        return run

    return opened


def onnx_runtime() -> Opener:
    import onnxruntime

    def opened(path: Path, feeds: list[Feed], outputs: list[str], threads: int) -> Run:
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads, settings.log_severity_level = threads, 4
        session = onnxruntime.InferenceSession(str(path), settings, providers=["CPUExecutionProvider"])
        return lambda feed: session.run(outputs, feeds[feed])

    return opened


ENGINES = {"cameo": cameo, "onnxruntime": onnx_runtime}


def read_tensors(case: Path, kind: str, data_set: int) -> Feed:
    files = sorted(case.glob(f"test_data_set_{data_set}/{kind}_*.pb"))
    return {tensor.name: onnx.numpy_helper.to_array(tensor).copy() for tensor in map(onnx.load_tensor, files)}


def distance(actual: Array, expected: Array) -> float:
    """The L2 distance, relative to how much the expected values vary."""
    if actual.shape != expected.shape:
        return float("inf")
    return float(np.linalg.norm(actual.astype(np.float64) - expected) / np.linalg.norm(expected - expected.mean()))


def peak_mib() -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def measure(opener: Opener, case: Path, threads: int) -> dict[str, float]:
    feeds, expected = ([read_tensors(case, kind, number) for number in (0, 1)] for kind in ("input", "output"))
    before, start = peak_mib(), time.perf_counter()
    run = opener(case / "model.onnx", feeds, list(expected[0]), threads)
    run(0)
    first = time.perf_counter() - start
    times: list[float] = []
    while len(times) < 4 or sum(times) < 1:
        start = time.perf_counter()
        run(len(times) % 2)
        times.append(time.perf_counter() - start)
    errors = [distance(*pair) for feed in (0, 1) for pair in zip(run(feed), expected[feed].values(), strict=True)]
    return {"run": statistics.median(times), "first": first, "mib": peak_mib() - before, "error": float(np.max(errors))}


if __name__ == "__main__":
    print(json.dumps(measure(ENGINES[sys.argv[1]](), Path(sys.argv[2]), int(sys.argv[3]))))
