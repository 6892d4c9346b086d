"""The package cameo_onnx of a build, as the tests use it. CAMEO_LIBRARY says which build; build/ by default."""

import logging
import os
import shlex
import sys
from pathlib import Path

import onnx

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = Path(os.environ.get("CAMEO_LIBRARY", ROOT / "build/libcameo.so"))
# The command that starts the tool. That of another platform begins with its emulator.
TOOL = shlex.split(os.environ.get("CAMEO_TOOL_COMMAND", "")) or [ROOT / "build/cameo"]

sys.path.insert(0, str(LIBRARY.parent / "python"))
import cameo_onnx  # noqa: E402

INVALID_ARGUMENT, NOT_FOUND, RESOURCE_EXHAUSTED, OUT_OF_RANGE, UNIMPLEMENTED = 3, 5, 8, 11, 12
CANCELLED, DEADLINE_EXCEEDED, ALREADY_EXISTS, FAILED_PRECONDITION, UNAVAILABLE = 1, 4, 6, 9, 14
# Without InternalError, so that no test can take a bug of ours for a refusal.
CameoError = tuple(kind for kind in cameo_onnx.CameoError.__subclasses__() if kind is not cameo_onnx.InternalError)

# A pass whose replacement is refused only logs that, since the model still runs. No test may get past one.
optimizer_bugs = []


def note_optimizer_bug(record):
    if "by a bug in Cameo" in record.getMessage():
        optimizer_bugs.append(record.getMessage())
    return True


logging.getLogger("cameo_onnx").addFilter(note_optimizer_bug)


def encoded(source):
    return source.SerializeToString() if isinstance(source, onnx.ModelProto) else source


def model_data(source):
    return cameo_onnx.ModelData(encoded(source))


class Model:
    """A session of a model, which may be given as a ModelProto. It has one thread by default."""

    def __init__(self, source, states=(), package=cameo_onnx, **options):
        """Each state is an input, an output, and an array or None."""
        states = [package.State(*state) for state in states]
        self.model = package.Model(encoded(source), states=states, **{"threads": 1, **options})
        self.session, self.outputs = self.model.session(), self.model.outputs
        assert not optimizer_bugs, optimizer_bugs.pop()

    def clone(self):
        clone = object.__new__(Model)
        vars(clone).update(vars(self), session=self.model.session())
        return clone

    def output_names(self):
        return [port.name for port in self.outputs]

    def inferred_dims(self, output):
        """With -1 for a dim that varies; None if the rank does."""
        shape = next(port.shape for port in self.outputs if port.name == output)
        return None if shape is None else [dim if isinstance(dim, int) else -1 for dim in shape]

    def run(self, feeds, options=None):
        """All the outputs, as a list. They stay in the session too."""
        self.session.run(feeds, (), options)
        return [cameo_onnx._values.writable(self.session.output(name)) for name in self.output_names()]
