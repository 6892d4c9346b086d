from pathlib import Path
from typing import Any

import numpy as np
import pytest
from gi.repository import Cameo, Gio, GLib

from support import DIGITS, FLOAT32, INT64, Pending, adder, build, graph, listed, refused, tensor


def describe(ports: list[Any]) -> list[Any]:
    return [(port.get_name(), port.get_value_type(), port.get_shape()) for port in ports]


@pytest.mark.parametrize("kind", [Cameo.ModelData, Cameo.Model])
def test_ports_and_metadata(kind: Any) -> None:
    assert describe(kind.new(DIGITS).get_inputs()) == [("pixels", FLOAT32, [-1, 1, 28, 28])]
    assert describe(kind.new(DIGITS).get_outputs()) == [("probabilities", FLOAT32, [-1, 10])]
    assert kind.new(DIGITS).get_metadata()["onnx.producer_name"] == "pytorch"
    (port,) = kind.new(DIGITS).get_inputs()
    assert (port.get_kind(), port.get_dimension_name(0)) == (Cameo.Kind.TENSOR, "batch")
    assert port.has_shape() and not port.is_optional()


def test_only_an_input_with_an_initializer_is_overridable() -> None:
    assert Cameo.ModelData.new(DIGITS).get_overridable_inputs() == []


def test_every_way_of_loading_gives_the_same_model() -> None:
    loaded, read, built = Pending(), Pending(), Pending()
    Cameo.Model.load_async(DIGITS, Cameo.ModelOptions(threads=1, optimize=False), None, loaded)
    Cameo.ModelData.load_async(DIGITS, None, read)
    Cameo.ModelBuilder.new(Cameo.ModelData.load_finish(read.wait())).build_async(None, built)
    built.wait()
    from_bytes = Cameo.ModelData.new_from_bytes(GLib.Bytes.new(Path(DIGITS).read_bytes()))
    stroke = np.zeros((1, 1, 28, 28), np.float32)
    stroke[..., 5:23, 13:15] = 1
    for model in (
        Cameo.Model.new(DIGITS).clone(),
        Cameo.Model.load_finish(loaded.wait()),
        built.source.build_finish(built.result),
        Cameo.ModelBuilder.new(from_bytes, Cameo.ProfileTable.new(from_bytes)).build(),
    ):
        assert model.run({"pixels": stroke})["probabilities"].to_numpy()[0, 1] > 0.9


def test_a_load_fails_or_is_cancelled() -> None:
    with refused(Cameo.Error.NOT_FOUND, "[file_not_found]"):
        Cameo.Model.new("missing.onnx")
    foreign, cancelled, cancellable = Pending(), Pending(), Gio.Cancellable()
    Cameo.Model.load_async(__file__, None, None, foreign)
    Cameo.Model.load_async(DIGITS, None, cancellable, cancelled)
    cancellable.cancel()
    with refused(Cameo.Error.INVALID_ARGUMENT):
        Cameo.Model.load_finish(foreign.wait())
    with refused(Gio.IOErrorEnum.CANCELLED):
        Cameo.Model.load_finish(cancelled.wait())


def test_options_reach_the_library() -> None:
    options = Cameo.ModelOptions(memory_limit=100)
    assert (options.props.memory_limit, options.props.backend, options.props.optimize) == (100, Cameo.Backend.CPU, True)
    with refused(Cameo.Error.RESOURCE_EXHAUSTED, "[memory_limit]"):
        Cameo.Model.new(DIGITS, options)
    for name in ("threads", "backend", "device", "precision"):
        with refused(Cameo.Error.INVALID_ARGUMENT, name):
            Cameo.Model.new(DIGITS, Cameo.ModelOptions(**{name: 99999}))


def test_a_profile_table_chooses_shapes_and_outputs() -> None:
    data = graph({"x": (FLOAT32, [-1])}, ["minus = Neg x", "y = Relu minus"], ["y"]).build()
    profiles = Cameo.ProfileTableBuilder()
    profiles.add_input_profile("x", FLOAT32, [1, 2])
    profiles.add_output_name("minus")
    table = profiles.build(data)
    assert (table.get_value_type("minus"), table.get_shape("minus")) == (FLOAT32, [1, 2])
    outputs = Cameo.ModelBuilder.new(data, table).build().run({"x": tensor([[1, 2]])})
    assert {name: listed(value) for name, value in outputs.items()} == {"minus": [[-1, -2]]}
    with refused(Cameo.Error.NOT_FOUND, "nothing"):
        table.get_shape("nothing")
    with refused(Cameo.Error.ALREADY_EXISTS):
        profiles.add_output_name("minus")


@pytest.mark.parametrize(
    ("kind", "value"),
    [("int", 1 << 40), ("float", 0.5), ("string", "é"), ("ints", [1, 2]), ("floats", [0.5]), ("strings", ["a", "b"])],
)
def test_attributes(kind: str, value: Any) -> None:
    builder = graph({}, ["y = Constant"], ["y"])
    getattr(builder, f"add_attribute_{kind}")(f"value_{kind}", value)
    builder.add_node("", "Constant", [], ["z"])
    builder.add_attribute_tensor("value", tensor([3]))
    builder.add_output("z")
    outputs = build(builder).run({})
    assert (listed(outputs["y"]), listed(outputs["z"])) == (value, [3])


def test_wrong_inputs_are_refused_and_none_is_left_from_an_earlier_run() -> None:
    model, one = adder(), tensor([[1]])
    for inputs, code, text in [
        ({"a": one}, Cameo.Error.FAILED_PRECONDITION, "[input_not_set]"),
        ({"a": one, "b": one, "c": one}, Cameo.Error.NOT_FOUND, "[input_not_found]"),
        ({"a": one, "b": tensor([[1]], np.int8)}, Cameo.Error.INVALID_ARGUMENT, "[type_mismatch]"),
        ({"a": one, "b": tensor([1])}, Cameo.Error.INVALID_ARGUMENT, "[shape_mismatch]"),
        ({"a": one, "b": None}, Cameo.Error.INVALID_ARGUMENT, '"b"'),
    ]:
        assert listed(model.run({"a": one, "b": one})["sum"]) == [[2]]
        with refused(code, text):
            model.run(inputs)
    for wrong in ({None: one}, {"a": "text"}, {"a": Gio.Cancellable()}, [one], None):
        with pytest.raises(TypeError):
            model.run(wrong)


def test_outputs_are_a_mapping_in_the_order_of_the_model() -> None:
    outputs = build(graph({"x": (FLOAT32, [])}, ["b = Neg x", "a = Abs x"], ["b", "x", "a"])).run({"x": tensor(-2)})
    assert list(outputs) == ["b", "x", "a"] and [listed(value) for value in outputs.values()] == [2, -2, 2]
    assert outputs["a"] is outputs.get_tensor("a") and "a" in outputs and outputs.get("c") is None
    with refused(Cameo.Error.NOT_FOUND, "[output_not_found]"):
        outputs.get_tensor("c")


def test_state() -> None:
    builder = graph({"past": (INT64, [-1]), "new": (INT64, [1])}, ["present = Concat past new"], ["present"])
    builder.add_attribute_int("axis", 0)
    model = build(builder, past=("present", tensor([], np.int64)))
    assert [listed(model.run({"new": np.array([n])})["present"]) for n in (1, 2)] == [[1], [1, 2]]
    with refused(Cameo.Error.FAILED_PRECONDITION, '"new" is not set'):
        model.run({})

    snapshot = model.get_state("past")
    model.props.return_states = False
    model.truncate_state(None, 0, 1)
    assert len(model.run({"new": np.array([3])})) == 0
    assert listed(model.get_state("past")) == [1, 3]

    clone = model.clone()
    assert listed(clone.get_state("past")) == []
    assert len(clone.run({"past": snapshot, "new": np.array([4])})) == 0
    assert listed(clone.get_state("past")) == [1, 2, 4]

    model.reset_state()
    assert listed(model.get_state("past")) == []
    with refused(Cameo.Error.NOT_FOUND):
        model.get_state("new")
    with refused(Cameo.Error.OUT_OF_RANGE):
        model.truncate_state("past", -1, 5)
