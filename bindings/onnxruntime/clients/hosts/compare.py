"""Usage: compare.py TOOL WORK. Runs each host's program by itself and under `cameo exec`, and compares the two."""

import json
import os
import subprocess
import sys
from itertools import count
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download

import families
from cases import CACHE, Array, check
from page import Table
from steady import MIN_ROUNDS, settle

HERE, TOOL, WORK = Path(__file__).parent, sys.argv[1], Path(sys.argv[2])
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def prepare_voice() -> Path:
    """sherpa-onnx wants a Piper voice's settings in its metadata, and its phonemes in a list."""
    model = onnx.load(hf_hub_download("rhasspy/piper-voices", VOICE))
    settings = json.loads(Path(hf_hub_download("rhasspy/piper-voices", f"{VOICE}.json")).read_text())
    metadata = {"model_type": "vits", "comment": "piper", "language": "English", "voice": "en-us", "has_espeak": "1"}
    onnx.helper.set_model_props(
        model, metadata | {"n_speakers": "1", "sample_rate": str(settings["audio"]["sample_rate"])}
    )
    onnx.save(model, WORK / "model.onnx")
    (WORK / "tokens.txt").write_text(
        "".join(f"{phoneme} {ids[0]}\n" for phoneme, ids in settings["phoneme_id_map"].items())
    )
    return WORK


def measure(command: list[str | Path]) -> tuple[float, Array, str]:
    environment = os.environ | {"NODE_PATH": str(WORK / "node_modules"), "ORT_DISABLE_TELEMETRY": "1"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    seconds, *values = map(float, done.stdout.split())
    if not values:
        sys.exit(f"{command} gave no results:\n{done.stderr}")
    return seconds, np.array(values), done.stderr


def compare(name: str, command: list[str | Path], tolerance: float) -> tuple[float, float]:
    """The seconds on Cameo and on ONNX Runtime, whose results must agree."""
    (theirs, expected, _), (ours, found, said) = measure(command), measure([TOOL, "exec", "--", *command])
    if "the switch took" not in said:
        sys.exit(f"{name} did not load Cameo:\n{said}")
    check(f"{name} on Cameo", [found], [expected], tolerance)
    return ours, theirs


def main() -> None:
    minilm = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    decoder = families.published(families.TOKENIZER, "int4", CACHE / "task-models")
    hosts: dict[str, tuple[list[str | Path], float]] = {
        "onnxruntime-node": (["node", HERE / "embed.js", minilm], 2e-4),
        "The Java API": (["java", "-cp", f"{WORK}/*", HERE / "Embed.java", minilm], 2e-4),
        "sherpa-onnx": ([sys.executable, HERE / "speak.py", prepare_voice()], 2e-3),
        "ONNX Runtime GenAI": ([sys.executable, HERE / "generate.py", decoder], 0),
    }
    table = Table("Client", "Cameo, ms", "ONNX Runtime", "Speed-up")
    for name, (command, tolerance) in hosts.items():
        ours, theirs = settle((compare(name, command, tolerance) for _ in count()), MIN_ROUNDS)
        table.add(name, ours.time * 1e3, theirs.time * 1e3, theirs.ratio)
    print(table)


main()
