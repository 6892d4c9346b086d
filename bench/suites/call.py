"""A tiny model called from C with attached buffers, beside ONNX Runtime from C with preallocated outputs."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

import cases
import peer
import zoo
from page import Table, pair
from suites import Report, Settings

MODELS = ["mlp"]


def run(settings: Settings) -> Report:
    [name] = settings.models
    case = zoo.case(name)
    inputs = np.array([feed["input"] for feed in cases.read(case, "input")])
    expected = [outputs["output"].ravel() for outputs in cases.read(case, "output")]
    with tempfile.TemporaryDirectory() as folder:
        program, includes = f"{folder}/call", [f"-I{cases.ROOT / 'include'}", f"-I{peer.headers()}"]
        subprocess.run(["cc", "-O2", *includes, Path(__file__).with_suffix(".c"), "-ldl", "-o", program], check=True)
        command = [
            program,
            str(settings.library),
            str(peer.library()),
            str(case / "model.onnx"),
            str(10 * settings.rounds),
        ]
        lines = subprocess.run(command, input=inputs.tobytes(), stdout=subprocess.PIPE, check=True).stdout.splitlines()
    ours, theirs = np.loadtxt(lines)
    for who, line in (("Cameo", ours), ("ONNX Runtime", theirs)):
        cases.check(f"{who} on {name}", np.split(line[1:], 2), expected, zoo.tolerance(name))
    table = Table("Model", "A call, µs", "Speed-up")
    table.add(name, pair(ours[0], theirs[0], decimals=2), theirs[0] / ours[0])
    return Report(str(table))
