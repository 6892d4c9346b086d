"""Ten times the batch, image or sequence: the growth of time against the growth of the arithmetic."""

import json
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cases
import decoder
import real
import zoo
from cases import Feed
from engines import Cameo, OnnxRuntime
from laps import Lane, race
from page import Table, pair
from suites import Report, Settings


def signal(*dims: int) -> Feed:
    return {"input": zoo.normal(*dims)}


def prompt(_batch: int, length: int) -> Feed:
    return decoder.text_feed(zoo.tokens(1, length)["input_ids"], length) | decoder.empty_cache()


# The model, what makes its inputs, and from which dims.
ROWS: list[tuple[str, Callable[..., Feed], tuple[int, ...], tuple[int, ...]]] = [
    ("convnext_v2", signal, (1, 3, 128, 128), (10, 3, 128, 128)),
    ("lraspp", signal, (1, 3, 160, 160), (1, 3, 400, 640)),
    ("dinov2", signal, (1, 3, 84, 84), (1, 3, 252, 280)),
    ("minilm", zoo.tokens, (1, 64), (10, 64)),
    ("minilm", zoo.tokens, (1, 50), (1, 500)),
    ("smollm2", prompt, (1, 16), (1, 160)),
]
MODELS = list(dict.fromkeys(row[0] for row in ROWS))


def multiplications(folder: Path, feed: Feed) -> int:
    """Of the products and convolutions, from the shapes that ONNX Runtime records in a run of the unchanged graph."""
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    settings.add_session_config_entry("session.disable_prepacking", "1")  # or the weights' shapes are left out
    settings.enable_profiling, settings.profile_file_prefix = True, str(folder / "profile")
    session = cases.session(folder / "model.onnx", settings=settings)
    session.run(None, feed)
    profile, total = Path(session.end_profiling()), 0
    for node in (event["args"] for event in json.loads(profile.read_text())):
        if node.get("op_name") in ("Conv", "Gemm", "MatMul"):
            shapes = node["input_type_shape"][:2] + node["output_type_shape"]
            left, right, result = (dims for shape in shapes for dims in shape.values())
            depths = {"Conv": math.prod(right[1:]), "Gemm": math.prod(left) // result[0], "MatMul": left[-1]}
            total += math.prod(result) * depths[node["op_name"]]
    profile.unlink()
    return total


def build(name: str, feed: Feed, folder: Path) -> None:
    path = cases.link(folder, zoo.case("minilm_1x16") / "model.onnx" if name == "minilm" else real.model(name))
    (folder / "multiplications").write_text(str(multiplications(folder, feed)))
    cases.save(folder, path, real.with_mirror(feed))


def run(settings: Settings) -> Report:
    table = Table("Model", "Input", "Arithmetic grows", "Cameo, ms", "Time grows", "Time over arithmetic")
    for name, make, *sizes in (row for row in ROWS if row[0] in settings.models):
        labels = ["x".join(map(str, dims)) for dims in sizes]
        both = [
            cases.cached(cases.CACHE / "scaling" / f"{name}_{label}", partial(build, name, make(*dims)))
            for label, dims in zip(labels, sizes, strict=True)
        ]
        less, more = (int((case / "multiplications").read_text()) for case in both)
        lanes = [Lane(engine, case, 1, real.TOLERANCE) for engine in (Cameo(), OnnxRuntime()) for case in both]
        small, large, peers_small, peers_large = (figures.run_ms for figures in race(lanes, settings.rounds))
        growths = large / small, peers_large / peers_small
        excess = pair(*(growth * less / more for growth in growths), decimals=2)
        table.add(
            name, " → ".join(labels), more / less, f"{small:.1f} → {large:.1f}", pair(*growths, decimals=1), excess
        )
    return Report(str(table))
