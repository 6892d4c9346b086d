"""Times Cameo beside its peers, and writes the figures into docs/performance.md and README.md."""

import argparse
import importlib
import os
import pkgutil
import sys
import time
import traceback
from pathlib import Path

import chart
import page
import suites
from cases import ROOT
from steady import MIN_ROUNDS
from suites import Report, Settings, Skipped

SUITES = {file.name: importlib.import_module(f"suites.{file.name}") for file in pkgutil.iter_modules(suites.__path__)}
PAGE = ROOT / "docs/performance.md"
# The chart's columns: the suites in each, and their titles.
CHART = [
    {"zoo": "Float32, over ONNX Runtime or OpenVINO", "embeddings": "Embeddings, over ONNX Runtime"},
    {"quantized": "Quantized, over ONNX Runtime or OpenVINO", "generation": "Generation, over llama.cpp or GenAI"},
]


def parse() -> argparse.Namespace:
    listing = "\n".join(f"{name}: {suite.__doc__}\n    {' '.join(suite.MODELS)}" for name, suite in SUITES.items())
    parser = argparse.ArgumentParser(
        prog="bench/run", description=__doc__, epilog=listing, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    library = os.environ.get("CAMEO_LIBRARY", ROOT / "build/libcameo.so")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="all by default")
    parser.add_argument("--print", action="store_true", help="print the figures, and write nothing")
    parser.add_argument("--library", type=Path, default=library, help="time this library, with python/ beside it")
    parser.add_argument("--models", nargs="+", metavar="NAME", help="only these; implies --print")
    parser.add_argument("--threads", nargs="+", type=int, help="instead of 1 and 2; implies --print")
    parser.add_argument("--rounds", type=int, default=MIN_ROUNDS, help="at least so many; a spread takes 5")
    arguments = parser.parse_args()
    arguments.suites = arguments.suites or list(SUITES)
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()}")
    if unknown := set(arguments.models or []).difference(*(SUITES[name].MODELS for name in arguments.suites)):
        parser.error(f"no chosen suite has the model {unknown.pop()}")
    if min([arguments.rounds, *(arguments.threads or [])]) < 1:
        parser.error("rounds and threads must be at least 1")
    if not arguments.library.is_file():
        parser.error(f"there is no library {arguments.library}")
    return arguments


def charted(suite: str) -> dict[str, float]:
    parts = page.split(PAGE, suite)
    rows = page.speed_ups(parts[1]) if parts else {}
    return {name.removesuffix(", 2 threads"): value for name, value in rows.items() if not name.endswith("1 thread")}


def publish(name: str, report: Report, text: str) -> None:
    page.rewrite(PAGE, name, f"\n{text}\n")
    page.rewrite(ROOT / "README.md", name, report.headline)
    rows = {suite: charted(suite) for column in CHART for suite in column}
    for model in [model for model in rows["zoo"] if "int8" in model]:
        rows["quantized"][model] = rows["zoo"].pop(model)
    columns = [[(title, rows[suite]) for suite, title in column.items()] for column in CHART]
    (ROOT / "docs/speed.svg").write_text(chart.speed_ups("Cameo's speed over the best peer's, on two threads", columns))


def main() -> None:
    arguments = parse()
    library, failed = arguments.library.resolve(), []
    os.environ["CAMEO_LIBRARY"] = str(library)
    sys.path.insert(0, str(library.parent / "python"))
    for name in arguments.suites:
        models = [model for model in SUITES[name].MODELS if not arguments.models or model in arguments.models]
        if not models:
            continue
        start = time.monotonic()
        try:
            report = SUITES[name].run(Settings(library, models, arguments.threads or [1, 2], arguments.rounds))
        except Skipped as reason:
            print(f"## {name} is skipped: {reason}\n", flush=True)
            continue
        except Exception:  # the other suites' minutes are still worth having
            traceback.print_exc()
            failed.append(name)
            continue
        text = f"{report.text}\n\n{page.provenance(library, report.peers)}"
        print(f"## {name}, in {time.monotonic() - start:.0f} s\n\n{text}\n", flush=True)
        if not (arguments.print or arguments.models or arguments.threads):
            publish(name, report, text)
    if failed:
        sys.exit(f"These suites failed, and their sections are unchanged: {', '.join(failed)}")


if __name__ == "__main__":
    main()
