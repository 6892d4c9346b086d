"""Attention's memory against the length, beside ONNX Runtime."""

from functools import partial
from pathlib import Path

import numpy as np
import onnx

import cases
from engines import Cameo, OnnxRuntime
from laps import Lane, race
from page import Table, pair
from suites import Report, Settings

MODELS = ["attention"]
LENGTHS, HEADS, SIZE = [500, 1000, 2000, 5000], 2, 64
# Spelled out, as exporters write it.
GRAPH = f"""<ir_version: 10, opset_import: ["" : 18]>
attention (float[1, {HEADS}, T, {SIZE}] q, float[1, {HEADS}, T, {SIZE}] k, float[1, {HEADS}, T, {SIZE}] v)
    => (float[1, {HEADS}, T, {SIZE}] y) <float scale = {{{SIZE**-0.5}}}> {{
    keys = Transpose<perm = [0, 1, 3, 2]>(k)
    products = MatMul(q, keys)
    scores = Mul(products, scale)
    weights = Softmax<axis = -1>(scores)
    y = MatMul(weights, v)
}}"""


def build(length: int, folder: Path) -> None:
    noise = np.random.default_rng(0).standard_normal((2, 3, 1, HEADS, length, SIZE), np.float32)
    onnx.save(onnx.parser.parse_model(GRAPH), folder / "model.onnx")
    cases.save(folder, folder / "model.onnx", [dict(zip("qkv", arrays, strict=True)) for arrays in noise])


def run(settings: Settings) -> Report:
    table = Table("Length", "Peak, MiB", "KiB for each position", "Run, ms")
    for length in LENGTHS:
        case = cases.cached(cases.CACHE / "attention" / str(length), partial(build, length))
        ours, peer = race([Lane(engine, case, 1, 2e-4) for engine in (Cameo(), OnnxRuntime())], settings.rounds)
        each = (figures.peak_mib * 1024 / length for figures in (ours, peer))
        table.add(length, pair(ours.peak_mib, peer.peak_mib), pair(*each), pair(ours.run_ms, peer.run_ms, decimals=1))
    return Report(str(table))
