"""precision=bf16 beside ONNX Runtime's float32, on two threads."""

from statistics import geometric_mean

import zoo
from engines import Cameo, OnnxRuntime
from laps import Lane, race
from page import Table, library_says, pair, processor
from suites import Report, Settings, Skipped

MODELS = ["resnet50", "vgg16", "minilm_8x128", "vit_base", "whisper_encoder"]
THREADS = 2
TOLERANCE = 0.15  # OpenVINO's bf16 is up to 0.09 away


def run(settings: Settings) -> Report:
    wide = library_says(settings.library, "instruction_set").startswith("avx512")
    if not (wide and "avx512_bf16" in processor("flags").split()):
        raise Skipped("it needs a processor with AVX-512 BF16")
    table, speeds = Table("Model", "Run, ms", "Speed-up"), []
    for name in settings.models:
        case = zoo.case(name)
        lanes = [
            Lane(Cameo({"precision": "bf16"}), case, THREADS, TOLERANCE),
            Lane(OnnxRuntime(), case, THREADS, zoo.tolerance(name)),
        ]
        ours, peer = race(lanes, settings.rounds)
        if table.add(name, pair(ours.run_ms, peer.run_ms, decimals=2), peer.ratio):
            speeds.append(peer.ratio.value)
    return Report(f"{table}\n\nSpeed: {geometric_mean(speeds):.2f}× ONNX Runtime's in float32.")
