"""Files in int8, int4 and float16 beside ONNX Runtime and OpenVINO, on two threads."""

from functools import partial
from statistics import geometric_mean

import quantized
from engines import Cameo, OnnxRuntime, OpenVino
from laps import Lane, race_with_guest
from page import Table, pair
from processes import apart
from suites import Report, Settings

MODELS = list(quantized.MODELS)
THREADS = 2


def run(settings: Settings) -> Report:
    table = Table("Model", "Cameo, ms", "ONNX Runtime", "OpenVINO", "× ONNX Runtime", "× the better", "Peak, MiB")
    speeds = []
    for name in settings.models:
        case = quantized.case(name)
        tolerance = apart(partial(quantized.tolerance, case))
        *lanes, guest = (Lane(engine, case, THREADS, tolerance) for engine in (Cameo(), OnnxRuntime(), OpenVino()))
        (ours, peer), vino = race_with_guest(lanes, guest, settings.rounds)
        speeds.append((peer.run_ms / ours.run_ms, min(peer.run_ms, (vino or peer).run_ms) / ours.run_ms))
        times = ours.run_ms, peer.run_ms, vino.run_ms if vino else "–"
        table.add(name, *times, *speeds[-1], pair(ours.peak_mib, peer.peak_mib))
    over_peer, over_best = map(geometric_mean, zip(*speeds, strict=True))
    summary = f"{over_peer:.2f}× ONNX Runtime, and {over_best:.2f}× the better of it and OpenVINO"
    return Report(f"{table}\n\nSpeed: {summary}.", ("onnxruntime", "openvino"), summary)
