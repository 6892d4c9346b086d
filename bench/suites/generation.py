"""A generator beside ONNX Runtime GenAI and llama.cpp, on SmolLM2 with 4-bit weights."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import repeat
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from cases import CACHE
from page import OVER_BEST, Table
from processes import apart
from steady import settle
from suites import Report, Settings

REPOSITORIES = {f"smollm2_{size.lower()}": f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M")}
MODELS = list(REPOSITORIES)
THREADS, NEW_TOKENS = 2, 48
PROMPT = "reading 512 tokens"
# The length of each prompt, and how many run at once.
JOBS = {
    PROMPT: (512, 1),
    "writing after 64": (64, 1),
    "writing after 2,048": (2048, 1),
    "eight requests": (64, 8),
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


def llama_cpp(name: str, job: str, flash_attention: str) -> float:
    program, model = (
        Path(os.environ["LLAMA_CPP"], "llama-batched-bench"),
        Path(os.environ["LLAMA_CPP_MODELS"], name, "Q4_0.gguf"),
    )
    flags = (
        "-npp {} -npl {}".format(*JOBS[job])
        + f" -ntg {NEW_TOKENS} -c 4096 -t {THREADS} -tb {THREADS} --output-format jsonl"
    )
    command = [str(program), "-m", str(model), "-fa", flash_attention, *flags.split()]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    [result] = (json.loads(line) for line in lines if line.startswith("{"))
    return float(result["speed_pp" if job == PROMPT else "speed_tg"])


def run(settings: Settings) -> Report:
    import families

    table = Table("Model and job", "Cameo", "GenAI", "llama.cpp", OVER_BEST)
    gains: dict[str, list[float]] = {}
    for name in settings.models:
        folder = families.published(REPOSITORIES[name], "int4", CACHE / "task-models")
        for job in JOBS:
            sides: list[Callable[[], float]] = [partial(apart, partial(side, folder, job)) for side in (cameo, genai)]
            if "LLAMA_CPP" in os.environ:
                sides.append(partial(llama_cpp, name, job, max("on", "off", key=partial(llama_cpp, name, job))))
            results = settle(([1 / side() for side in turns] for turns in repeat(sides)), settings.rounds)
            speeds, best = [f"{1 / result.time:.0f}" for result in results], min(peer.ratio for peer in results[1:])
            if table.add(f"{name.removeprefix('smollm2_').upper()}, {job}", *[*speeds, "–"][:3], best):
                gains.setdefault(job, []).append(best.value)
    means = ", ".join(f"{geometric_mean(found):.2f}× for {job}" for job, found in gains.items())
    peer = "the better of llama.cpp and ONNX Runtime GenAI" if "LLAMA_CPP" in os.environ else "ONNX Runtime GenAI"
    return Report(f"{table}\n\nSpeed: {means}.", ("onnxruntime-genai",), f"over {peer},\n  {means}")
