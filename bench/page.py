"""Writes Markdown: tables, the line that says where figures come from, and the text between markers."""

import ctypes
import re
import sys
from importlib.metadata import version
from pathlib import Path

from steady import Ratio

PEERS = {"onnxruntime": "ONNX Runtime", "openvino": "OpenVINO", "torch": "PyTorch"}
# The heading of the column that the chart shows.
OVER_BEST = "× the best peer"


class Table:
    """Rows are echoed as they come, since a suite takes minutes."""

    def __init__(self, *headings: str) -> None:
        self.lines: list[str] = []
        self.add(*headings)
        self.lines.append("|---|" + "--:|" * (len(headings) - 1))

    def add(self, *cells: str | int | float | Ratio) -> bool:
        """Withholds all the figures of a row in which a ratio is not steady, and then returns false."""
        texts = [f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells]
        print("   ", *texts, sep="  ", file=sys.stderr)
        is_steady = all(cell.is_steady for cell in cells if isinstance(cell, Ratio))
        if not is_steady:
            texts[1:] = ["not steady", *[""] * (len(cells) - 2)]
        self.lines.append(f"| {' | '.join(texts)} |")
        return is_steady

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


def split(path: Path, suite: str) -> tuple[str, str, str] | None:
    """The text before, between and after a suite's markers, if the file has them."""
    pattern = f"(.*<!-- bench:{suite} -->)(.*)(<!-- /bench:{suite} -->.*)"
    found = re.fullmatch(pattern, path.read_text(), re.DOTALL)
    return (found[1], found[2], found[3]) if found else None


def rewrite(path: Path, suite: str, text: str) -> None:
    if parts := split(path, suite):
        path.write_text(parts[0] + text + parts[2])


def speed_ups(section: str) -> dict[str, float]:
    """The rows of a section's table that have a figure under `OVER_BEST`."""
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in section.splitlines() if line.startswith("|")]
    column = rows[0].index(OVER_BEST) if rows and OVER_BEST in rows[0] else None
    return {row[0]: float(row[column].split()[0]) for row in rows[2:] if column and "±" in row[column]}
