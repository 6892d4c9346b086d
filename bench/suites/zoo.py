"""The zoo beside ONNX Runtime and OpenVINO: a run, the first result, and peak memory."""

from statistics import geometric_mean
from typing import NamedTuple

import chart
import zoo
from engines import Cameo, OnnxRuntime, OpenVino
from laps import Lane, race_with_guest
from page import Table, pair
from suites import Report, Settings

MODELS = zoo.RACED


class Ratios(NamedTuple):
    speed: float
    speed_over_best: float
    start: float
    memory: float


def run(settings: Settings) -> Report:
    times = "Cameo, ms", "ONNX Runtime", "OpenVINO"
    table = Table("Model", "Threads", *times, "× ONNX Runtime", "× the better", "First result, ms", "Peak, MiB")
    rows: dict[str, list[Ratios]] = {name: [] for name in settings.models}
    for name in rows:
        case = zoo.case(name)
        for threads in settings.threads:
            *lanes, guest = (
                Lane(engine, case, threads, zoo.tolerance(name)) for engine in (Cameo(), OnnxRuntime(), OpenVino())
            )
            (ours, peer), vino = race_with_guest(lanes, guest, settings.rounds)
            best = min(peer.run_ms, (vino or peer).run_ms)
            speeds = peer.run_ms / ours.run_ms, best / ours.run_ms
            rows[name].append(Ratios(*speeds, peer.first_ms / ours.first_ms, ours.peak_mib / peer.peak_mib))
            pairs = pair(ours.first_ms, peer.first_ms), pair(ours.peak_mib, peer.peak_mib)
            table.add(name, threads, ours.run_ms, peer.run_ms, vino.run_ms if vino else "–", *speeds, *pairs)

    every = [(ratios, name) for name in rows for ratios in rows[name]]
    mean = means([ratios for ratios, _ in every])
    (slowest, slowest_name), (fastest, fastest_name) = min(every), max(every)
    memory, hungriest = max((ratios.memory, name) for ratios, name in every)
    summary = (
        f"- Speed: {mean.speed:.2f}× ONNX Runtime's, and {mean.speed_over_best:.2f}× the better of it and OpenVINO.\n"
        f"- To the first result: {mean.start:.2f}× as soon as ONNX Runtime.\n"
        f"- Peak memory: {mean.memory:.2f}× ONNX Runtime's, and at most {memory:.2f}× ({hungriest})."
    )
    headline = (
        f"{mean.speed:.2f}× ONNX Runtime in the mean of {len(rows)} models on one and two cores, from\n"
        f"  {slowest.speed:.2f}× ({slowest_name}) to {fastest.speed:.2f}× ({fastest_name}), and"
        f" {mean.speed_over_best:.2f}× the better of it and OpenVINO.\n"
        f"  The first result comes {mean.start:.1f}× as soon, in {mean.memory:.2f}× the memory."
    )
    bars = {name: list(means(rows[name])[:2]) for name in sorted(rows, key=lambda name: -means(rows[name]).speed)}
    series = ["over ONNX Runtime", "over the better of it and OpenVINO"]
    drawing = chart.speed_ups("Cameo's speed-up, in the mean of one and two threads", series, bars)
    return Report(f"{table}\n\n{summary}", ("onnxruntime", "openvino"), headline, drawing)


def means(rows: list[Ratios]) -> Ratios:
    return Ratios(*map(geometric_mean, zip(*rows, strict=True)))
