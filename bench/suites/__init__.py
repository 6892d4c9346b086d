"""Each file here is a suite, with a list `MODELS` and a function `run(Settings) -> Report`.

Its report is printed, and goes between the markers that have its name in docs/performance.md, if there are any.
"""

from dataclasses import dataclass
from pathlib import Path


class Skipped(Exception):
    """This machine cannot run the suite, for the reason given."""


@dataclass
class Settings:
    library: Path
    models: list[str]  # those of the suite's that were asked for
    threads: list[int]
    rounds: int


@dataclass
class Report:
    text: str
    peers: tuple[str, ...] = ("onnxruntime",)  # the Python packages whose versions are given
    headline: str = ""  # goes between the suite's markers in README.md
