"""Writes Markdown: tables, the line that says where figures come from, and the text between markers."""

import ctypes
import re
import sys
from importlib.metadata import version
from pathlib import Path

PEERS = {"onnxruntime": "ONNX Runtime", "openvino": "OpenVINO", "torch": "PyTorch"}


class Table:
    """Rows are echoed as they come, since a suite takes minutes."""

    def __init__(self, *headings: str) -> None:
        self.lines: list[str] = []
        self.add(*headings)
        self.lines.append("|---|" + "--:|" * (len(headings) - 1))

    def add(self, *cells: str | int | float) -> None:
        texts = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
        self.lines.append(f"| {' | '.join(texts)} |")
        print("   ", self.lines[-1], file=sys.stderr)

    def __str__(self) -> str:
        return "\n".join(self.lines)


def pair(*figures: float, decimals: int = 0) -> str:
    return " / ".join(f"{figure:.{decimals}f}" for figure in figures)


def processor(field: str) -> str:
    found = re.search(rf"^{field}\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else "unknown"


def library_says(library: Path, what: str) -> str:
    function = ctypes.CDLL(str(library))[f"cameo_get_{what}"]
    function.restype = ctypes.c_char_p
    return str(function().decode())


def provenance(library: Path, peers: tuple[str, ...]) -> str:
    versions = [f"Cameo {library_says(library, 'version')} ({library_says(library, 'instruction_set')})"]
    versions += [f"{PEERS.get(package, package)} {version(package)}" for package in peers]
    return f"*{processor('model name')}; {', '.join(versions)}.*"


def rewrite(path: Path, suite: str, text: str) -> None:
    opening, closing = f"<!-- bench:{suite} -->", f"<!-- /bench:{suite} -->"
    before, _, rest = path.read_text().partition(opening)
    _, found, after = rest.partition(closing)
    if not found:
        raise ValueError(f"{path} lacks {opening} or {closing}")
    path.write_text(before + opening + text + closing + after)
