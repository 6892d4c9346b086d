"""Each operator alone, beside ONNX Runtime. Lists the cases in which Cameo is furthest behind."""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import onnx

import cases
from operator_cases import CASES, Case, Fed
from page import Table
from steady import Result, settle
from suites import Report, Settings

MODELS = list(CASES)
# Below this, a call from Python is mostly overhead.
LEAST_SECONDS = 1e-4


def build(case: Case) -> tuple[bytes, cases.Feed]:
    nodes, inputs = case
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> case () => (y) {{ {nodes} }}')
    feed = {name: value.values() for name, value in inputs.items() if isinstance(value, Fed)}
    for name, value in inputs.items():
        if isinstance(value, Fed):
            element = onnx.helper.np_dtype_to_tensor_dtype(feed[name].dtype)
            model.graph.input.append(onnx.helper.make_tensor_value_info(name, element, value.dims))
        else:
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in model.graph.node[-1].output[1:])
    return model.SerializeToString(), feed


def seconds(run: Callable[[], Any]) -> float:
    times: list[float] = []
    while len(times) < 3 or sum(times) < 0.01:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure(name: str, rounds: int) -> list[Result]:
    import cameo_onnx

    model, feed = build(CASES[name])
    ours, peer = cameo_onnx.Model(model, threads=1), cases.session(model)
    found, expected = (
        [np.asarray(array, np.float64) for array in arrays]
        for arrays in (ours.run(feed).values(), peer.run(None, feed))
    )
    cases.check(f"Cameo's {name}", found, expected, 2e-4)
    return settle(([seconds(partial(ours.run, feed)), seconds(partial(peer.run, None, feed))] for _ in count()), rounds)


def run(settings: Settings) -> Report:
    times = {name: measure(name, settings.rounds) for name in settings.models}
    ratios = {name: peer.ratio for name, (_, peer) in times.items() if peer.time >= LEAST_SECONDS}
    for name, (ours, peer) in times.items():
        print(f"    {name}: {ours.time * 1e3:.3f} / {peer.time * 1e3:.3f} ms", file=sys.stderr)
    table = Table("Case", "Cameo, ms", "ONNX Runtime", "Speed-up")
    for name in sorted(ratios, key=ratios.__getitem__)[:5]:
        table.add(name, *(result.time * 1e3 for result in times[name]), ratios[name])
    mean = statistics.geometric_mean([ratio.value for ratio in ratios.values()] or [1])
    return Report(
        f"{table}\n\nSpeed: {mean:.2f}× ONNX Runtime's, over the {len(ratios)} cases that take it 0.1 ms or more."
    )
