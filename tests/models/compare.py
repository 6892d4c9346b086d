"""Exports real models, and compares Cameo with ONNX Runtime on them. scripts/real-models runs this."""

import argparse
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import transformers

from architectures import ARCHITECTURES, DECODER, Feeds, decoder_feeds, exported
from binding import CameoError, Model
from speech import kokoro, kokoro_feeds, log_levels

Run = Callable[[Feeds], list[Any]]

TOLERANCE = 1e-3  # of an output's largest magnitude
MIN_CORRELATION = 0.93  # of the log levels of speech
NAMES = [*ARCHITECTURES, "kokoro"]
PROMPT, NEW_TOKENS = "The three largest cities in Europe are", 32


class Disagreement(Exception):
    pass


def relative_error(ours: Any, theirs: Any) -> float:
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        raise Disagreement(f"an output is {ours.dtype}{ours.shape}, not {theirs.dtype}{theirs.shape}")
    if not theirs.any():
        raise Disagreement("an output is empty or all zeros, which shows nothing")
    error = float(np.abs(ours - theirs).max() / np.abs(theirs).max())
    if not error <= (TOLERANCE if theirs.dtype.kind == "f" else 0):
        raise Disagreement(f"an output of {ours.dtype}{ours.shape} is off by {error:.1e} of its largest value")
    return error


def generate(run: Run, prompt: list[int]) -> list[int]:
    """Greedy decoding from an empty cache; after the prompt, each step sees one token."""
    feeds, tokens = decoder_feeds(np.array([prompt]), 0), list[int]()
    for _ in range(NEW_TOKENS):
        logits, *cache = run(feeds)
        tokens.append(int(logits[0, -1].argmax()))
        mask = np.ones((1, len(prompt) + len(tokens)), np.int64)
        feeds = dict(zip(feeds, [np.array([tokens[-1:]]), mask, *cache], strict=True))
    return tokens


def compare_generation(ours: Run, theirs: Run) -> str:
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(DECODER)
    found, expected = (generate(run, tokenizer.encode(PROMPT)) for run in (ours, theirs))
    if found != expected:
        raise Disagreement(f"it generates {tokenizer.decode(found)!r}, not {tokenizer.decode(expected)!r}")
    return f"the same {NEW_TOKENS} tokens: {tokenizer.decode(found)!r}"


def compare_speech(ours: Run, theirs: Run) -> str:
    found, expected = (run(kokoro_feeds())[0] for run in (ours, theirs))
    if found.shape != expected.shape or not np.isfinite(found).all():
        raise Disagreement(f"the audio is not finite, or is {found.shape} and not {expected.shape}")
    correlation = np.corrcoef(log_levels(found).ravel(), log_levels(expected).ravel())[0, 1]
    if not correlation >= MIN_CORRELATION:
        raise Disagreement(f"the log levels correlate at only {correlation:.3f}")
    return f"{found.size} samples, whose log levels correlate at {correlation:.3f}"


def compare(name: str, path: Path, threads: int) -> str:
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])
    ours: Run = Model(path, threads=threads).run

    def theirs(feeds: Feeds) -> Any:
        return session.run(None, feeds)

    if name == "kokoro":
        return compare_speech(ours, theirs)
    pairs = [pair for feeds in ARCHITECTURES[name].feeds for pair in zip(ours(feeds), theirs(feeds), strict=True)]
    verdict = f"agrees within {max(relative_error(*pair) for pair in pairs):.1e}"
    return f"{verdict}; {compare_generation(ours, theirs)}" if name == "smollm2" else verdict


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/real-models", description="Compares Cameo with ONNX Runtime.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default all: {', '.join(NAMES)}")
    parser.add_argument("--cache", type=Path, required=True, help="the folder that keeps the exported models")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"there is no model {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore")
    failures = 0
    for name in arguments.names or NAMES:
        try:
            path = exported(name, arguments.cache) if name in ARCHITECTURES else kokoro()
            verdict = compare(name, path, arguments.threads)
        except (CameoError, Disagreement) as error:
            verdict, failures = f"FAILED: {error}", failures + 1
        source = "published" if name not in ARCHITECTURES else "dynamo" if ARCHITECTURES[name].dynamo else "TorchScript"
        print(f"{name:12} {source:12} {verdict}", flush=True)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
