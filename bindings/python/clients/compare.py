"""Runs unchanged libraries from PyPI on ONNX Runtime and on Cameo, a process for each. Their results must agree."""

import multiprocessing
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[3]
ROUNDS, RUNS = 3, 3
LINES = ["Cameo runs ONNX models", "Invoice 2041: 17 boxes", "The quick brown fox jumps"]
FILES = [
    "Cargo.toml",
    "README.md",
    "src/lib.rs",
    "bench/race.py",
    "docs/speed.svg",
    "examples-c/first.c",
    "scripts/test",
]

Work = Callable[[], list[Any]]


def rapidocr(_speech: Any) -> Work:
    from PIL import Image, ImageDraw, ImageFont
    from rapidocr_onnxruntime import RapidOCR

    picture, reader = Image.new("RGB", (900, 420), "white"), RapidOCR()
    for row, line in enumerate(LINES):
        ImageDraw.Draw(picture).text((40, 50 + 110 * row), line, "black", ImageFont.load_default(52))
    return lambda: [text for _, text, _ in reader(np.array(picture))[0]]


def magika(_speech: Any) -> Work:
    from magika import Magika

    detector = Magika()
    return lambda: [str(result.output.label) for result in detector.identify_paths([ROOT / name for name in FILES])]


def faster_whisper_vad(speech: Any) -> Work:
    from faster_whisper.vad import get_speech_timestamps

    return lambda: [(segment["start"], segment["end"]) for segment in get_speech_timestamps(speech)]


def babble() -> Any:
    """Three stretches of made-up words at 16 kHz, with silence between them."""
    import onnxruntime
    from huggingface_hub import hf_hub_download

    voice = hf_hub_download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
    speaker, parts = onnxruntime.InferenceSession(voice), []
    for seed in range(3):
        phonemes = np.random.default_rng(seed).integers(14, 40, (1, 120)) * (np.arange(120) % 2)
        feed = {"input": phonemes, "input_lengths": np.array([120]), "scales": np.array([0, 1, 0], np.float32)}
        audio = speaker.run(None, feed)[0].ravel()
        parts += [np.interp(np.arange(0, audio.size, 22050 / 16000), np.arange(audio.size), audio), np.zeros(64000)]
    return np.concatenate(parts).astype(np.float32)


def lap(client: Callable[[Any], Work], speech: Any, on_cameo: bool) -> tuple[float, list[Any]]:
    if on_cameo:
        import cameo_onnx

        cameo_onnx.install_as_onnxruntime()
    work, times = client(speech), []
    result = work()
    for _ in range(RUNS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    assert ("cameo_onnx" in sys.modules["onnxruntime"].InferenceSession.__module__) == on_cameo
    return min(times), result


def main() -> None:
    speech = babble()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for client in (rapidocr, magika, faster_whisper_vad):
            laps = [[pool.submit(lap, client, speech, side).result() for side in (True, False)] for _ in range(ROUNDS)]
            (our_time, ours), (their_time, theirs) = map(min, zip(*laps, strict=True))
            print(
                f"{client.__name__}: {our_time * 1e3:.1f} ms on Cameo, {their_time * 1e3:.1f} on ONNX Runtime; {ours}"
            )
            if ours != theirs or len(ours) < 3:
                sys.exit(f"error: ONNX Runtime gives {theirs}")


if __name__ == "__main__":
    main()
