"""A tiny model called from C with preallocated buffers, and through Python's InferenceSession, beside ONNX Runtime."""

import importlib
import subprocess
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np

import cases
import peer
import zoo
from page import Table, pair
from processes import apart
from suites import Report, Settings

MODELS = ["mlp"]


def python_call_us(package: str, case: Path) -> float:
    ort = importlib.import_module(package)
    options, feed = ort.SessionOptions(), cases.read(case, "input")[0]
    options.intra_op_num_threads = 1
    call = partial(ort.InferenceSession(case / "model.onnx", options).run, None, feed)
    cases.check(package, call(), list(cases.read(case, "output")[0].values()), zoo.tolerance(case.name))
    return min(timeit.repeat(call, number=10_000, repeat=10)) * 100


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
    table = Table("Caller", "A call, µs", "Speed-up")
    table.add("C", pair(ours[0], theirs[0], decimals=2), theirs[0] / ours[0])
    tasks = [partial(python_call_us, package, case) for package in ("cameo_onnx", "onnxruntime")]
    our_us, their_us = map(min, zip(*(map(apart, tasks) for _ in range(settings.rounds)), strict=True))
    table.add("Python", pair(our_us, their_us, decimals=2), their_us / our_us)
    return Report(str(table))
