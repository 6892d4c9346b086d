"""Files in int8, int4 and float16 beside ONNX Runtime and OpenVINO, on two threads."""

from functools import partial
from statistics import geometric_mean

import quantized
from engines import Cameo, OnnxRuntime, OpenVino
from laps import Lane, race
from page import OVER_BEST, Table, pair
from processes import apart
from suites import Report, Settings

MODELS = list(quantized.MODELS)
THREADS = 2


def run(settings: Settings) -> Report:
    table = Table("Model", "Cameo, ms", "ONNX Runtime", "OpenVINO", "× ONNX Runtime", OVER_BEST, "Peak, MiB")
    speeds = []
    for name in settings.models:
        case = quantized.case(name)
        tolerance = apart(partial(quantized.tolerance, case))
        lanes = [Lane(engine, case, THREADS, tolerance) for engine in (Cameo(), OnnxRuntime(), OpenVino())]
        ours, peer, *vino = race(lanes, settings.rounds)
        times = ours.run_ms, peer.run_ms, vino[0].run_ms if vino else "–"
        best = min(other.ratio for other in (peer, *vino))
        if table.add(name, *times, peer.ratio, best, pair(ours.peak_mib, peer.peak_mib)):
            speeds.append((peer.ratio.value, best.value))
    over_peer, over_best = map(geometric_mean, zip(*speeds, strict=True))
    summary = f"{over_peer:.2f}× ONNX Runtime, and {over_best:.2f}× the better of it and OpenVINO"
    return Report(f"{table}\n\nSpeed: {summary}.", ("onnxruntime", "openvino"), summary)
