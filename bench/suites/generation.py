"""A generator beside ONNX Runtime GenAI and llama.cpp, on SmolLM2 with 4-bit weights."""

import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from cases import CACHE
from page import Table
from processes import apart
from suites import Report, Settings

REPOSITORIES = {f"smollm2_{size.lower()}": f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M")}
MODELS = list(REPOSITORIES)
THREADS, NEW_TOKENS = 2, 48
PROMPT = "reading a prompt of 512 tokens"
# The length of each prompt, and how many run at once.
JOBS = {
    PROMPT: (512, 1),
    "writing after 64 tokens": (64, 1),
    "writing after 2,048": (2048, 1),
    "eight requests at once": (64, 8),
}


def prompts(length: int, count: int) -> list[list[int]]:
    return list(np.random.default_rng().integers(1000, 20000, (count, length)).tolist())


def rate(job: str, start: float, times: list[list[float]]) -> float:
    """`times` are those of each request's tokens. Writing is timed from when the last request has its first."""
    first, last = max(own[0] for own in times), max(own[-1] for own in times)
    return JOBS[job][0] / (first - start) if job == PROMPT else float((np.array(times) > first).sum()) / (last - first)


def cameo(folder: Path, job: str) -> float:
    import cameo_onnx

    generator = cameo_onnx.Generator(folder, threads=THREADS)

    def request(ids: list[int]) -> list[float]:
        tokens = generator.generate(ids, max_tokens=NEW_TOKENS, temperature=0, ignore_eos=True, draft_tokens=0)
        return [time.perf_counter() for _ in tokens]

    request(prompts(64, 1)[0])
    with ThreadPoolExecutor(JOBS[job][1]) as pool:
        return rate(job, time.perf_counter(), list(pool.map(request, prompts(*JOBS[job]))))


def genai(folder: Path, job: str) -> float:
    import onnxruntime_genai as peer

    config = peer.Config(str(folder))
    config.overlay(json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": THREADS}}}}))
    model = peer.Model(config)
    for length, count in [(64, 1), JOBS[job]]:
        settings, times = peer.GeneratorParams(model), []
        settings.set_search_options(min_length=length + NEW_TOKENS, max_length=length + NEW_TOKENS, batch_size=count)
        generator, start = peer.Generator(model, settings), time.perf_counter()
        generator.append_tokens(np.array(prompts(length, count), np.int32))
        for _ in range(NEW_TOKENS):
            generator.generate_next_token()
            times.append(time.perf_counter())
    return rate(job, start, [times] * count)


def llama_cpp(name: str, job: str) -> float:
    """The better figure of those with and without flash attention; 0 if it is not at hand."""
    if "LLAMA_CPP" not in os.environ:
        return 0
    program, model = (
        Path(os.environ["LLAMA_CPP"], "llama-batched-bench"),
        Path(os.environ["LLAMA_CPP_MODELS"], name, "Q4_0.gguf"),
    )
    flags = (
        "-npp {} -npl {}".format(*JOBS[job])
        + f" -ntg {NEW_TOKENS} -c 4096 -t {THREADS} -tb {THREADS} --output-format jsonl"
    )
    runs = (
        subprocess.run([program, "-m", model, "-fa", flash, *flags.split()], capture_output=True, text=True, check=True)
        for flash in ("on", "off")
    )
    results = (json.loads(line) for run in runs for line in run.stdout.splitlines() if line.startswith("{"))
    return max(float(result["speed_pp" if job == PROMPT else "speed_tg"]) for result in results)


def run(settings: Settings) -> Report:
    import families

    table = Table("Model", "Job", "Cameo", "GenAI", "llama.cpp", "Speed-up")
    gains: dict[str, list[float]] = {job: [] for job in JOBS}
    for name in settings.models:
        folder = families.published(REPOSITORIES[name], "int4", CACHE / "task-models")
        for job in JOBS:
            laps = [
                (*(apart(partial(side, folder, job)) for side in (cameo, genai)), llama_cpp(name, job))
                for _ in range(settings.rounds)
            ]
            ours, *peers = map(max, zip(*laps, strict=True))
            gains[job].append(ours / max(peers))
            table.add(name, job, *(f"{speed:.0f}" if speed else "–" for speed in (ours, *peers)), gains[job][-1])
    means = ", ".join(f"{geometric_mean(found):.2f}× {job}" for job, found in gains.items())
    peer = "the better of llama.cpp and ONNX Runtime GenAI" if "LLAMA_CPP" in os.environ else "ONNX Runtime GenAI"
    return Report(f"{table}\n\nSpeed: {means}.", ("onnxruntime-genai",), f"over {peer},\n  {means}")
