from typing import Any

import numpy as np
import pytest
from gi.repository import Cameo, GLib

from support import FLOAT32, INT64, build, graph, listed, refused, tensor


def field(number: int, *parts: bytes) -> bytes:
    content = b"".join(parts)
    assert len(content) < 128
    return bytes([number << 3 | 2, len(content)]) + content


def identity(type_proto: bytes) -> Any:
    """A model of y = Identity(x), as a file has it: a graph that is built in code takes only tensors."""
    node = field(1, field(1, b"x"), field(2, b"y"), field(4, b"Identity"))
    ports = (field(number, field(1, name), field(2, type_proto)) for number, name in ((11, b"x"), (12, b"y")))
    ir_version, opset = b"\x08\x08", field(8, b"\x10\x12")
    data = Cameo.ModelData.new_from_bytes(GLib.Bytes.new(ir_version + opset + field(7, node, *ports)))
    return Cameo.ModelBuilder.new(data).build()


FLOATS = field(1, b"\x08\x01")


def test_a_sequence_goes_through_a_model() -> None:
    model = identity(field(4, field(1, FLOATS)))
    (port,) = model.get_inputs()
    assert (port.get_kind(), port.get_value_type(), port.has_shape()) == (Cameo.Kind.SEQUENCE, FLOAT32, False)
    with refused(Cameo.Error.FAILED_PRECONDITION):
        port.get_shape()
    sequence = model.run({"x": Cameo.Sequence.new(FLOAT32, [tensor([1]), tensor([2, 3])])})["y"]
    assert (sequence.get_kind(), sequence.get_value_type()) == (Cameo.Kind.SEQUENCE, FLOAT32)
    assert [listed(item) for item in sequence] == [[1], [2, 3]] and listed(sequence[-1]) == [2, 3]
    with refused(Cameo.Error.OUT_OF_RANGE):
        sequence.get_item(2)


def test_an_optional_may_be_none_or_left_out() -> None:
    model = identity(field(9, field(1, FLOATS)))
    assert model.get_inputs()[0].is_optional()
    assert listed(model.run({"x": tensor([1])})["y"]) == [1]
    assert dict(model.run({})) == dict(model.run({"x": None})) == {"y": None}


def test_a_classifier_gives_maps() -> None:
    builder = graph({"x": (FLOAT32, [-1, 2])}, [], ["rows"])
    builder.set_opset("ai.onnx.ml", 3)
    builder.add_node("ai.onnx.ml", "ZipMap", ["x"], ["rows"])
    builder.add_attribute_strings("classlabels_strings", ["cat", "dog"])
    model = build(builder)
    rows = model.run({"x": tensor([[1, 2], [3, 4]])})["rows"]
    assert model.get_outputs()[0].get_key_type() == rows.get_key_type() == Cameo.DataType.STRING
    assert (listed(rows[1].get_keys()), listed(rows[1].get_values())) == (["cat", "dog"], [3, 4])


def test_a_model_takes_a_map() -> None:
    made = Cameo.Map.new(tensor([5, 9], np.int64), tensor([1, 2]))
    maps = Cameo.Sequence.new_maps(INT64, FLOAT32, [made, made])
    assert (maps.get_kind(), len(maps), maps[1].get_kind()) == (Cameo.Kind.MAP_SEQUENCE, 2, Cameo.Kind.MAP)
    back = identity(field(5, b"\x08\x07", field(2, FLOATS))).run({"x": maps[1]})["y"]
    assert (listed(back.get_keys()), listed(back.get_values())) == ([5, 9], [1, 2])
    assert back.to_dict() == {5: 1, 9: 2}


@pytest.mark.parametrize("item", [None, tensor([1], np.int8)])
def test_a_wrong_item_is_refused(item: Any) -> None:
    with refused(Cameo.Error.INVALID_ARGUMENT):
        Cameo.Sequence.new(FLOAT32, [item])
