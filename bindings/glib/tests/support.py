"""Small models, and a main loop to wait in."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from gi.repository import Cameo, Gio, GLib

DIGITS = str(Path(__file__).parents[3] / "examples-c/digits.onnx")
FLOAT32, INT64, BOOL = Cameo.DataType.FLOAT32, Cameo.DataType.INT64, Cameo.DataType.BOOL
FOR_EVER = 1 << 62


def tensor(values: Any, dtype: Any = np.float32) -> Any:
    return Cameo.Tensor.from_numpy(np.array(values, dtype))


def listed(value: Any) -> Any:
    return value.to_numpy().tolist()


@contextmanager
def refused(code: Any, text: str = "") -> Iterator[None]:
    with pytest.raises(GLib.Error) as caught:
        yield
    domain = Gio.io_error_quark() if isinstance(code, Gio.IOErrorEnum) else Cameo.error_quark()
    assert caught.value.matches(domain, code), caught.value
    assert text in caught.value.message


def graph(inputs: dict[str, tuple[Any, list[int]]], nodes: Sequence[str], outputs: Sequence[str]) -> Any:
    """A node reads "y = Add a b"."""
    builder = Cameo.ModelDataBuilder.new(18)
    for name, (value_type, shape) in inputs.items():
        builder.add_input(name, value_type, shape)
    for node in nodes:
        results, (op_type, *operands) = (side.split() for side in node.split("="))
        builder.add_node("", op_type, operands, results)
    for name in outputs:
        builder.add_output(name)
    return builder


def build(builder: Any, **states: tuple[str, Any]) -> Any:
    model_builder = Cameo.ModelBuilder.new(builder.build(), None, Cameo.ModelOptions(threads=1))
    for name, (output, initial) in states.items():
        model_builder.add_state(name, output, initial)
    return model_builder.build()


def adder() -> Any:
    return build(graph({"a": (FLOAT32, [-1, -1]), "b": (FLOAT32, [-1, -1])}, ["sum = Add a b"], ["sum"]))


def counter(**states: tuple[str, Any]) -> Any:
    """Adds 1 to `start`, `steps` times. With FOR_EVER, a run lasts until it is stopped on any machine."""
    body = graph(
        {"step": (INT64, []), "going": (BOOL, []), "before": (FLOAT32, [])},
        ["still = Identity going", "after = Add before one"],
        ["still", "after"],
    )
    builder = graph({"steps": (INT64, []), "start": (FLOAT32, [])}, ["end = Loop steps yes start"], ["end"])
    builder.add_attribute_graph("body", body)
    builder.add_parameter("one", tensor(1))
    builder.add_parameter("yes", tensor(True, bool))
    return build(builder, **states)


def count(steps: int, start: float = 0) -> dict[str, Any]:
    return {"steps": tensor(steps, np.int64), "start": tensor(start)}


def spin(until: Callable[[], object]) -> None:
    while not until():
        GLib.MainContext.default().iteration(True)


class Pending:
    """A callback that keeps what it is given."""

    source: Any = None
    result: Any = None

    def __call__(self, source: Any, result: Any) -> None:
        self.source, self.result = source, result

    def wait(self) -> Any:
        spin(lambda: self.result)
        return self.result

    def outputs(self) -> Any:
        self.wait()
        return self.source.run_finish(self.result)


def start(model: Any, inputs: Any, cancellable: Any = None) -> Pending:
    pending = Pending()
    model.run_async(inputs, cancellable, pending)
    return pending
