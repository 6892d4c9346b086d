"""The ten architectures of tests/models beside ONNX Runtime."""

from statistics import geometric_mean

import real
from engines import Cameo, OnnxRuntime
from laps import Lane, race
from page import Table, pair
from suites import Report, Settings

MODELS = real.MODELS


def run(settings: Settings) -> Report:
    table, speeds = Table("Model, threads", "Run, ms", "Speed-up", "First result, ms", "Peak, MiB"), []
    for name in settings.models:
        case = real.case(name)
        for threads in settings.threads:
            lanes = [Lane(engine, case, threads, real.TOLERANCE) for engine in (Cameo(), OnnxRuntime())]
            ours, peer = race(lanes, settings.rounds)
            pairs = pair(ours.first_ms, peer.first_ms), pair(ours.peak_mib, peer.peak_mib)
            if table.add(f"{name}, {threads}", pair(ours.run_ms, peer.run_ms, decimals=2), peer.ratio, *pairs):
                speeds.append(peer.ratio.value)
    return Report(f"{table}\n\nSpeed: {geometric_mean(speeds):.2f}× ONNX Runtime's, and at least {min(speeds):.2f}×.")
