"""The zoo beside ONNX Runtime and OpenVINO: a run, the first result, and peak memory."""

from statistics import geometric_mean

import zoo
from engines import Cameo, OnnxRuntime, OpenVino
from laps import Lane, race
from page import OVER_BEST, Table, pair
from suites import Report, Settings

MODELS = zoo.RACED


def run(settings: Settings) -> Report:
    times = "Cameo, ms", "ONNX Runtime", "OpenVINO"
    table, rows = Table("Model", *times, "× ONNX Runtime", OVER_BEST, "First result, ms", "Peak, MiB"), []
    for name in settings.models:
        case = zoo.case(name)
        for threads in settings.threads:
            lanes = [
                Lane(engine, case, threads, zoo.tolerance(name)) for engine in (Cameo(), OnnxRuntime(), OpenVino())
            ]
            ours, peer, *vino = race(lanes, settings.rounds)
            label, best = f"{name}, {threads} thread{'s' * (threads > 1)}", min(other.ratio for other in (peer, *vino))
            pairs = pair(ours.first_ms, peer.first_ms), pair(ours.peak_mib, peer.peak_mib)
            if table.add(label, ours.run_ms, peer.run_ms, vino[0].run_ms if vino else "–", peer.ratio, best, *pairs):
                rows.append(
                    (peer.ratio.value, best.value, peer.first_ms / ours.first_ms, ours.peak_mib / peer.peak_mib)
                )
    speed, over_best, start, memory = map(geometric_mean, zip(*rows, strict=True))
    summary = (
        f"{speed:.2f}× ONNX Runtime in {memory:.2f}× its memory, and {over_best:.2f}× the better of it and OpenVINO"
    )
    text = f"{table}\n\nSpeed: {summary}.\nAt best, the first result comes {start:.1f}× as soon."
    return Report(text, ("onnxruntime", "openvino"), summary)
