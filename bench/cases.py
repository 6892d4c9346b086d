"""A case is a folder laid out as ONNX's own test data: a model, two sets of inputs, and ONNX Runtime's outputs."""

import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx

from processes import apart

Array = npt.NDArray[Any]
Feed = dict[str, Array]

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("CAMEO_TOOLS", ROOT / ".tools")).absolute()


class Wrong(Exception):
    """An engine's outputs are not the expected ones."""


def cached(folder: Path, build: Callable[[Path], None]) -> Path:
    """Builds the case unless it is there: apart, since that may import PyTorch. `build` must end with `save`."""
    if not (folder / "test_data_set_1/output_0.pb").exists():
        print(f"Building {folder}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        apart(partial(build, folder))
    with (folder / "model.onnx").open("rb") as model:
        while model.read(1 << 20):  # so that no engine is the one to wait for the disk
            pass
    return folder


def link(folder: Path, model: Path) -> Path:
    """Gives a case a model that is kept elsewhere."""
    path = folder / "model.onnx"
    path.unlink(missing_ok=True)
    path.hardlink_to(model)
    return path


def session(model: Path | bytes, threads: int = 1, settings: Any = None) -> Any:
    import onnxruntime

    settings = settings or onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = threads, 4
    return onnxruntime.InferenceSession(model, settings, providers=["CPUExecutionProvider"])


def save(folder: Path, reference: Path, feeds: list[Feed]) -> None:
    """Writes the inputs, and what the model `reference` makes of them."""
    peer = session(reference)
    for number, feed in enumerate(feeds):
        inputs = {port.name: feed[port.name] for port in peer.get_inputs()}
        outputs = dict(zip((port.name for port in peer.get_outputs()), peer.run(None, inputs), strict=True))
        outputs.pop("label", None)  # where two classes tie, the order of summation picks the winner
        data = folder / f"test_data_set_{number}"
        data.mkdir(exist_ok=True)
        for kind, values in (("input", inputs), ("output", outputs)):
            # Backwards, so that the file that `cached` looks for comes last.
            for index, (name, value) in reversed(list(enumerate(values.items()))):
                onnx.save_tensor(onnx.numpy_helper.from_array(value, name), data / f"{kind}_{index}.pb")


def read(case: Path, kind: str) -> list[Feed]:
    """Both sets of `input` or `output` tensors, in the model's order."""

    def data_set(folder: Path) -> Feed:
        files = sorted(folder.glob(f"{kind}_*.pb"), key=lambda file: int(file.stem.split("_")[1]))
        return {tensor.name: onnx.numpy_helper.to_array(tensor).copy() for tensor in map(onnx.load_tensor, files)}

    return [data_set(case / f"test_data_set_{number}") for number in (0, 1)]


def distance(found: Array, wanted: Array) -> float:
    """The L2 distance, relative to how much the expected values vary."""
    difference = np.linalg.norm(found.astype(np.float64) - wanted)
    return float(difference and difference / np.linalg.norm(wanted - wanted.mean()))


def check(who: str, actual: list[Array], expected: list[Array], tolerance: float) -> None:
    for found, wanted in zip(actual, expected, strict=True):
        if found.shape != wanted.shape:
            raise Wrong(f"{who} gives an output of {found.shape}, not {wanted.shape}")
        if not (off := distance(found, wanted)) <= tolerance:
            raise Wrong(f"{who} is off by {off:.1e}, and {tolerance} is allowed")
