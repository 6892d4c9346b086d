"""What holds for every class."""

import ctypes
import gc
import itertools
import os
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pytest
from gi.repository import Cameo, Gio, GLib, GObject

from support import DIGITS, FLOAT32, Pending, adder, graph, refused, start, tensor

GIR_PATH = Path(os.environ["CAMEO_GIR"])
GIR = ElementTree.parse(GIR_PATH)
C_NAME = "{http://www.gtk.org/introspection/c/1.0}identifier"
TYPE_NAME = "{http://www.gtk.org/introspection/glib/1.0}get-type"
CLASSES = {node.attrib["name"]: node for node in GIR.findall(".//{*}class") if not node.get("abstract")}
TOKENIZER = str(Path(__file__).with_name("tokenizer.json"))


def test_every_export_can_be_introspected() -> None:
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", GIR_PATH.with_name("libcameo-glib.so")], text=True)
    usable = [node for node in GIR.iter() if node.get("introspectable") != "0"]
    described = {node.get(C_NAME) or node.get(TYPE_NAME) for node in usable if not node.tag.endswith("member")}
    assert {line.split()[-1] for line in symbols.splitlines()} == described - {None}


def test_a_backend_is_refused_for_the_reason_that_its_check_gives() -> None:
    assert Cameo.check_backend(Cameo.Backend.CPU)
    try:
        Cameo.check_backend(Cameo.Backend.CUDA)
    except GLib.Error as error:
        with refused(Cameo.Error.UNAVAILABLE, error.message):
            Cameo.Model.new(DIGITS, Cameo.ModelOptions(backend=Cameo.Backend.CUDA))


def test_the_library_describes_itself() -> None:
    assert Cameo.get_version().count(".") == 2 and Cameo.get_instruction_set()
    assert GLib.quark_to_string(Cameo.error_quark()) == "gcameo-error-quark"
    assert (Cameo.Error.NOT_FOUND, Cameo.DataType.INT64, Cameo.PixelFormat.BGRA) == (5, 7, 5)


@pytest.mark.parametrize(
    ("options", "use"),
    [
        (Cameo.ModelOptions, lambda options: Cameo.ModelBuilder.new(Cameo.ModelData.new(DIGITS), None, options)),
        (Cameo.TokenizerOptions, lambda options: Cameo.Tokenizer.new(TOKENIZER, options)),
        (Cameo.PixelOptions, lambda options: Cameo.PixelConverter.new(FLOAT32, 8, 8, options)),
    ],
)
def test_the_library_knows_every_property_and_choice(options: Any, use: Any) -> None:
    for spec in options.list_properties():
        default = options().get_property(spec.name)
        if spec.value_type.is_a(GObject.TYPE_ENUM):
            values = list(type(default).__enum_values__)
        else:
            values = ["a" if default is None else default]
        for value in values:
            use(options(**{spec.name: value}))


def candidates(parameter: ElementTree.Element) -> list[Any]:
    """Values that PyGObject may let through for a parameter, none of them of much use."""
    if parameter.find("{*}array") is not None:
        return [None, [], [None], [-1], ["?"]]
    name = parameter.findall("{*}type")[0].attrib["name"]
    if name in CLASSES:
        return [None, GObject.new(getattr(Cameo, name))]
    return {
        "utf8": [None, "?"],
        "filename": [None, ""],
        "GLib.Bytes": [None, GLib.Bytes.new(b"")],
        "GLib.List": [None, [None]],
        "Value": [None, GObject.new(Cameo.Tensor)],
        "Gio.AsyncResult": [None, Gio.SimpleAsyncResult()],
        "Gio.AsyncReadyCallback": [Pending()],
        "Gio.Cancellable": [None],
    }.get(name, [0, 1, (1 << 31) - 1])


def working_object(name: str) -> Any:
    data, tokenizer = graph({"a": (FLOAT32, [1])}, [], ["a"]), Cameo.Tokenizer.new(TOKENIZER)
    return {
        "Decoder": Cameo.Decoder.new(tokenizer),
        "Model": adder(),
        "ModelBuilder": Cameo.ModelBuilder.new(data.build()),
        "ModelDataBuilder": data,
        "PixelConverter": Cameo.PixelConverter.new(FLOAT32, 2, 2),
        "Tensor": tensor([[[1]]]),
        "Tokenizer": tokenizer,
    }.get(name)


@pytest.mark.parametrize("name", CLASSES)
def test_no_call_crashes_or_warns(name: str) -> None:
    """Objects that were made without their constructors are among the receivers and the arguments."""
    kind = getattr(Cameo, name)
    for node in CLASSES[name].findall(f"*[@{C_NAME}]"):
        parameters = node.findall("{*}parameters/{*}parameter")
        lengths = {int(array.get("length", -1)) for array in node.findall("{*}parameters//{*}array")}
        given = [
            candidates(parameter)
            for place, parameter in enumerate(parameters)
            if place not in lengths and parameter.get("direction") != "out" and parameter.get("name") != "user_data"
        ]
        if node.tag.endswith("method"):
            given.insert(0, [None, GObject.new(kind), working_object(name)])
        for arguments in itertools.product(*given):
            with suppress(GLib.Error, TypeError):
                getattr(kind, node.attrib["name"])(*arguments)


class Heap(ctypes.Structure):
    """glibc's mallinfo2."""

    _fields_ = [(name, ctypes.c_size_t) for name in ("a", "b", "c", "d", "mapped", "e", "f", "in_use", "g", "h")]


def allocated() -> int:
    gc.collect()
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = Heap
    heap = mallinfo2()
    return int(heap.mapped + heap.in_use)


def growth(rounds: int, one_round: Callable[[], object]) -> float:
    """In bytes for each round. The least that malloc gives is 32."""
    for _ in range(200):
        one_round()
    before = allocated()
    for _ in range(rounds):
        one_round()
    grown = allocated() - before
    print(f"{rounds} rounds of {one_round.__name__}: {before} bytes allocated before, and {grown} more after")
    return grown / rounds


ONES = np.ones((16, 16), np.float32)


def test_memory_stays_flat() -> None:
    def make_run_and_drop() -> None:
        model = adder()
        model.run({"a": ONES, "b": ONES})["sum"].to_numpy()
        model.get_inputs()[0].get_shape()
        with suppress(GLib.Error):
            model.run({"c": ONES})

    assert growth(10_000, make_run_and_drop) < 24


def test_asynchronous_runs_leave_nothing_of_theirs() -> None:
    def run_async() -> None:
        start(adder(), {"a": ONES, "b": ONES}, Gio.Cancellable()).outputs()

    # PyGObject 3.42 loses about 50 bytes with a callback of any library. A task alone is larger than this bound.
    assert growth(4000, run_async) < 128
