"""Times Cameo beside ONNX Runtime, and prints a Markdown table."""

import argparse
import json
import re
import statistics
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import binding
import engines
import zoo

Figures = dict[str, float]


def tolerance(name: str) -> float:
    """The int8 model is judged against the f32 one, from which ONNX Runtime's is 0.2 away."""
    return {"minilm_int8_1x128": 0.27, "piper": 2e-3}.get(name, 2e-4)


def race(case: Path, threads: int, rounds: int) -> list[Figures]:
    """The best figures of each engine. They take turns, so that a slow spell of the machine hits both."""

    def lap(engine: str) -> Figures:
        command = [sys.executable, engines.__file__, engine, str(case), str(threads)]
        figures: Figures = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        if not figures["error"] <= tolerance(case.name):
            sys.exit(f"{engine} is off by {figures['error']:.1e} on {case.name}")
        return figures

    (case / "model.onnx").read_bytes()  # so that neither waits for the disk
    laps = [[lap(engine) for engine in engines.ENGINES] for _ in range(rounds)]
    return [{key: min(figures[key] for figures in lane) for key in lane[0]} for lane in zip(*laps, strict=True)]


def machine() -> str:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    isa = binding.library.cameo_get_instruction_set
    isa.restype = binding.c.c_char_p
    return f"{found[1] if found else 'An unknown processor'}, {isa().decode()}; ONNX Runtime {version('onnxruntime')}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="The models are: " + " ".join(zoo.MODELS))
    parser.add_argument("models", nargs="*", help="all but mlp by default, whose time from Python is the binding's")
    parser.add_argument("--zoo", type=Path, required=True, help="the folder that the models are kept in")
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    names = arguments.models or sorted(set(zoo.MODELS) - {"mlp"})
    if unknown := set(names) - set(zoo.MODELS):
        parser.error(f"there is no model {unknown.pop()}")
    for name in names:
        zoo.build(arguments.zoo / name)

    print(f"{machine()} Pairs are Cameo / ONNX Runtime.\n")
    print("| Model | Threads | Run, ms | Speed-up | To the first result, ms | Peak, MiB |\n|---|--:|--:|--:|--:|--:|")
    rows = []
    for name in names:
        for threads in arguments.threads:
            ours, peer = race(arguments.zoo / name, threads, arguments.rounds)
            rows.append({key: max(peer[key], 1e-9) / max(ours[key], 1e-9) for key in ("run", "first")})
            print(
                f"| {name} | {threads} | {ours['run'] * 1e3:.2f} / {peer['run'] * 1e3:.2f} | {rows[-1]['run']:.2f}"
                f" | {ours['first'] * 1e3:.0f} / {peer['first'] * 1e3:.0f} | {ours['mib']:.0f} / {peer['mib']:.0f} |",
                flush=True,
            )
    run, first = (statistics.geometric_mean(row[key] for row in rows) for key in ("run", "first"))
    print(f"\nGeometric means: {run:.2f}× ONNX Runtime's speed, and {first:.2f}× as soon to the first result.")


if __name__ == "__main__":
    main()
