"""The generators of all differential tests, for the tests and the fuzz seeds that reuse their cases."""

import importlib.util
import itertools
from pathlib import Path


def load(path):
    """By its path, since the folder above has modules of the same names."""
    spec = importlib.util.spec_from_file_location(f"differential_{path.stem}", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def parameters_of(test):
    choices = []
    for names, rows in (mark.args[:2] for mark in getattr(test, "pytestmark", []) if mark.name == "parametrize"):
        choices.append([{names: row} if isinstance(names, str) else dict(zip(names, row, strict=True)) for row in rows])
    for parts in itertools.product(*choices):
        yield {name: value for part in parts for name, value in part.items()}


def generators():
    """Yields a name, a generator, and one choice of its parameters."""
    for path in sorted(Path(__file__).parent.glob("test_*.py")):
        for name, test in vars(load(path)).items():
            if name.startswith("test_") and hasattr(test, "__wrapped__"):
                for number, parameters in enumerate(parameters_of(test)):
                    yield f"{path.stem}-{name}-{number}", test.__wrapped__, parameters
