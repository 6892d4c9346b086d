"""precision=int8 beside Cameo's and ONNX Runtime's float32, on two threads."""

from statistics import geometric_mean

import zoo
from engines import Cameo, OnnxRuntime
from laps import Lane, race
from page import Table, pair
from suites import Report, Settings

MODELS = ["resnet50", "minilm_8x128", "vit_base", "whisper_encoder", "distilgpt2"]
THREADS = 2
TOLERANCE = 0.15


def run(settings: Settings) -> Report:
    table, speeds = Table("Model", "int8, ms", "float32, ms", "× Cameo's float32", "× ONNX Runtime's"), []
    for name in settings.models:
        case = zoo.case(name)
        exact = (Lane(engine, case, THREADS, zoo.tolerance(name)) for engine in (Cameo(), OnnxRuntime()))
        rounded = Lane(Cameo({"precision": "int8"}), case, THREADS, TOLERANCE)
        int8, ours, peer = race([rounded, *exact], settings.rounds)
        if table.add(name, int8.run_ms, pair(ours.run_ms, peer.run_ms, decimals=2), ours.ratio, peer.ratio):
            speeds.append(peer.ratio.value)
    return Report(f"{table}\n\nSpeed: {geometric_mean(speeds):.2f}× ONNX Runtime's in float32.")
