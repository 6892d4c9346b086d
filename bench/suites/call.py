"""A tiny model called from C with attached buffers, beside ONNX Runtime from C with preallocated outputs."""

import os
import shutil
import subprocess
import tempfile
from importlib.metadata import distribution
from pathlib import Path

import numpy as np

import cases
import zoo
from page import Table, pair
from suites import Report, Settings

MODELS = ["mlp"]
# Only its header is used. The C API is a table that only grows, so an older header serves a newer library.
HEADER_PACKAGE = "onnxruntime-cpp=1.24.2=*_cpu"


def peers_header() -> Path:
    """The folder of onnxruntime_c_api.h, which the wheel lacks."""
    if folder := os.environ.get("ONNXRUNTIME_INCLUDE"):
        return Path(folder)
    prefix = cases.CACHE / "onnxruntime-cpp"
    if not (prefix / "include").exists():
        if not shutil.which("micromamba"):
            raise FileNotFoundError("install micromamba, or set ONNXRUNTIME_INCLUDE to onnxruntime_c_api.h's folder")
        options = ["--quiet", "--yes", "--no-deps", "--channel", "conda-forge", "--prefix"]
        subprocess.run(["micromamba", "create", *options, str(prefix), HEADER_PACKAGE], check=True)
    return next(prefix.glob("include/**/onnxruntime_c_api.h")).parent


def run(settings: Settings) -> Report:
    [name] = settings.models
    case, wheel = zoo.case(name), distribution("onnxruntime")
    peer = wheel.locate_file(f"onnxruntime/capi/libonnxruntime.so.{wheel.version}")
    inputs = np.array([feed["input"] for feed in cases.read(case, "input")])
    expected = [outputs["output"].ravel() for outputs in cases.read(case, "output")]
    with tempfile.TemporaryDirectory() as folder:
        program, includes = f"{folder}/call", [f"-I{cases.ROOT / 'include'}", f"-I{peers_header()}"]
        subprocess.run(["cc", "-O2", *includes, Path(__file__).with_suffix(".c"), "-ldl", "-o", program], check=True)
        command = [program, str(settings.library), str(peer), str(case / "model.onnx"), str(10 * settings.rounds)]
        lines = subprocess.run(command, input=inputs.tobytes(), stdout=subprocess.PIPE, check=True).stdout.splitlines()
    ours, theirs = np.loadtxt(lines)
    for who, line in (("Cameo", ours), ("ONNX Runtime", theirs)):
        cases.check(f"{who} on {name}", np.split(line[1:], 2), expected, zoo.tolerance(name))
    table = Table("Model", "A call, µs", "Speed-up")
    table.add(name, pair(ours[0], theirs[0], decimals=2), theirs[0] / ours[0])
    return Report(str(table))
