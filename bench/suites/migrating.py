"""Programs written for ONNX Runtime, on Cameo: beside Cameo's own API, and the Go one beside ONNX Runtime."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

import cases
import peer
import zoo
from page import Table, pair
from suites import Report, Settings

MODELS = ["minilm_1x16", "minilm_8x128", "resnet18"]
SOURCES, BUILT = cases.ROOT / "bindings/onnxruntime/clients", cases.CACHE / "clients/onnxruntime"
# Many short laps, since differences of a percent are to be told from the machine's moods.
LAP_SECONDS, LAPS_A_ROUND = 0.3, 3


class Program(NamedTuple):
    name: str
    command: list[Path]
    environment: dict[str, str]

    def output(self, text: str = "") -> str:
        return subprocess.check_output(self.command, input=text, env={**os.environ, **self.environment}, text=True)


def build(library: Path) -> list[Program]:
    """Cameo's own API, three clients on Cameo, and the last of them on ONNX Runtime."""
    ours = library.parent / "onnxruntime/libcameo-onnxruntime.so"
    if not ours.exists():
        raise FileNotFoundError(f"there is no {ours}: build with CAMEO_ONNXRUNTIME on")
    BUILT.mkdir(parents=True, exist_ok=True)
    theirs = BUILT / "libonnxruntime.so.1"
    theirs.unlink(missing_ok=True)
    theirs.symlink_to(peer.library())
    for name, headers, linked in ("own", cases.ROOT / "include", library), ("linked", peer.headers(), theirs):
        options = ["-std=c++17", "-O1", "-Wall", "-Wextra", "-Werror", f"-Wl,--enable-new-dtags,-rpath,{linked.parent}"]
        source = SOURCES / f"cpp/{name}.cpp"
        subprocess.check_call(["c++", *options, "-isystem", headers, source, linked, "-o", BUILT / name])
    cargo = ["cargo", "build", "--quiet", "--release", "--locked", f"--target-dir={BUILT}"]
    subprocess.check_call(cargo, cwd=SOURCES / "rust")
    subprocess.check_call(["go", "build", "-buildvcs=false", "-o", BUILT / "go"], cwd=SOURCES / "go")

    switched = Program("The C++ program", [BUILT / "linked"], {"LD_LIBRARY_PATH": str(ours.parent)})
    loaded = switched._replace(environment={**switched.environment, "LD_TRACE_LOADED_OBJECTS": "1"}).output()
    if f"{ours.parent}/libonnxruntime.so.1" not in loaded:
        raise RuntimeError(f"the C++ program is not switched to Cameo:\n{loaded}")
    return [
        Program("Cameo's own API", [BUILT / "own"], {}),
        switched,
        Program("The ort crate", [BUILT / "release/ort-client"], {"ORT_DYLIB_PATH": str(ours)}),
        Program("The Go program", [BUILT / "go", ours], {}),
        Program("The Go program on ONNX Runtime", [BUILT / "go", theirs], {}),
    ]


def lap(program: Program, case: Path, threads: int, data_set: int) -> float:
    """The milliseconds of the median run.

    A program reads the model's path as a line, and then words: the threads, the seconds to run for and the output's
    name; and for each input its name, its type, its dims and its elements, each list after its length. It prints a
    line with the seconds of each run, and one with the output's elements.
    """
    [(output, expected)] = cases.read(case, "output")[data_set].items()
    words = [threads, LAP_SECONDS, output]
    for name, array in cases.read(case, "input")[data_set].items():
        words += [name, array.dtype, array.ndim, *array.shape, array.size, *array.ravel().tolist()]
    lines = program.output(f"{case / 'model.onnx'}\n{' '.join(map(str, words))}").splitlines()
    times, found = (np.array(line.split(), float) for line in lines)
    cases.check(f"{program.name} on {case.name}", [found], [expected.ravel()], zoo.tolerance(case.name))
    return float(np.median(times)) * 1e3


def run(settings: Settings) -> Report:
    programs = build(settings.library)
    table = Table("Model", "Threads", "Own API, ms", "C++", "`ort`", "Go, ms", "Speed-up")
    for name in settings.models:
        case = zoo.case(name)
        for threads in settings.threads:
            turns = range(LAPS_A_ROUND * settings.rounds)
            laps = [[lap(program, case, threads, turn % 2) for program in programs] for turn in turns]
            own, linked, crate, go, go_on_peer = np.min(laps, axis=0)
            extra = (f"{time / own - 1:+.1%}" for time in (linked, crate))
            table.add(name, threads, own, *extra, pair(go, go_on_peer, decimals=2), go_on_peer / go)
    return Report(str(table))
