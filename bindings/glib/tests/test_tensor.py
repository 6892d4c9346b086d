import gc
from typing import Any

import numpy as np
import pytest
from gi.repository import Cameo, GLib

from support import FLOAT32, adder, listed, refused, tensor

SIX = GLib.Bytes.new(np.arange(6, dtype=np.float32).tobytes())


def test_a_tensor_describes_itself() -> None:
    made = Cameo.Tensor.new(FLOAT32, SIX, [2, 3], None, ["row", ""])
    assert (made.get_kind(), made.get_value_type()) == (Cameo.Kind.TENSOR, FLOAT32)
    assert (made.get_shape(), made.get_strides()) == ([2, 3], [12, 4])
    assert (made.get_n_dimensions(), made.get_size()) == (2, 6)
    assert [made.get_dimension_name(axis) for axis in (0, 1)] == ["row", ""]
    assert not made.is_mutable()
    assert repr(made) == "<Cameo.Tensor float32[2, 3]>"
    with refused(Cameo.Error.OUT_OF_RANGE, "[index_out_of_range]"):
        made.get_dimension_name(2)


def test_its_bytes_are_not_copied() -> None:
    made = Cameo.Tensor.new(FLOAT32, SIX, [6])
    assert made.get_buffer().get_region(1, 0, 1) == made.to_numpy().ctypes.data == SIX.get_region(1, 0, 1)
    assert not made.to_numpy().flags.writeable


@pytest.mark.parametrize(
    ("shape", "strides", "values", "orders"),
    [
        ([2, 3], [], [[0, 1, 2], [3, 4, 5]], (True, False, True)),
        ([2, 3], [4, 8], [[0, 2, 4], [1, 3, 5]], (False, True, True)),
        ([2, 2], [12, 8], [[0, 2], [3, 5]], (False, False, False)),
        ([2, 2], [0, 4], [[0, 1], [0, 1]], (False, False, False)),
    ],
)
def test_any_layout_is_a_value_and_an_input(shape: Any, strides: Any, values: Any, orders: Any) -> None:
    made = Cameo.Tensor.new(FLOAT32, SIX, shape, strides, [])
    assert (made.is_row_major(), made.is_column_major(), made.is_contiguous()) == orders
    assert listed(made) == values
    assert made.equal(tensor(values)) and tensor(values).equal(made)
    assert not made.equal(tensor(np.add(values, 1))) and not made.equal(tensor(values, np.float64))
    assert listed(adder().run({"a": made, "b": made})["sum"]) == np.multiply(values, 2).tolist()


def test_bytes_and_arrays_outlive_the_tensor_and_the_model() -> None:
    model, ones = adder(), tensor(np.ones((512, 512)))
    buffer = model.run({"a": ones, "b": ones})["sum"].get_buffer()
    array = model.run({"a": ones, "b": tensor([[2]])})["sum"].to_numpy()
    model.run({"a": ones, "b": tensor([[7]])})
    del model
    gc.collect()
    assert (np.frombuffer(buffer.get_data(), np.float32) == 2).all() and (array == 3).all()


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (([7],), "size_mismatch"),
        (([5],), "size_mismatch"),
        (([2, 3], [16, 4]), "size_mismatch"),
        (([2, 3], [1 << 62, 4]), "size_mismatch"),
        (([2, 3], [-12, 4]), "negative"),
        (([2, 3], [6, 2]), "misaligned"),
        (([2, 3], [4]), "1 strides were given for 2"),
        (([6], None, ["a", "b"]), "2 names were given for 1"),
        (([6], None, [None]), "null_argument"),
        (([-2, -3],), "-2"),
    ],
)
def test_a_wrong_layout_is_refused(arguments: Any, text: str) -> None:
    with refused(Cameo.Error.INVALID_ARGUMENT, text):
        Cameo.Tensor.new(FLOAT32, SIX, *arguments)


def test_misaligned_bytes_are_refused() -> None:
    with refused(Cameo.Error.INVALID_ARGUMENT, "misaligned"):
        Cameo.Tensor.new(FLOAT32, SIX.new_from_bytes(1, 4), [1])


def test_strings() -> None:
    made = Cameo.Tensor.new_strings(["a", "", "camée", "d"], [2, 2])
    assert (made.get_value_type(), made.get_string(2), made.get_strides()) == (Cameo.DataType.STRING, "camée", [])
    assert made.equal(tensor([["a", ""], ["camée", "d"]], str))
    with refused(Cameo.Error.OUT_OF_RANGE):
        made.get_string(4)
    with refused(Cameo.Error.INVALID_ARGUMENT):
        made.get_buffer()
    with refused(Cameo.Error.INVALID_ARGUMENT):
        Cameo.Tensor.new_strings(["a"], [2])


@pytest.mark.parametrize("string", [b"a\0b", b"\xff"])
def test_a_string_that_is_not_text_comes_only_as_bytes(string: bytes) -> None:
    made = Cameo.Tensor.new_string_bytes([GLib.Bytes.new(string)], [])
    assert made.get_string_bytes(0).get_data() == string
    with refused(Cameo.Error.INVALID_ARGUMENT, "not UTF-8"):
        made.get_string(0)


@pytest.mark.parametrize("dtype", [*"?bBhHiIlLefdFD", ">f4", "U2"])
def test_arrays_go_in_and_come_out(dtype: str) -> None:
    whole = np.arange(12).reshape(3, 4).astype(dtype)
    for array in (whole, whole.T, whole[::-1, ::2], whole[:0], whole[1, 1]):
        back = np.asarray(Cameo.Tensor.from_numpy(array))
        assert (back.shape, back.tolist()) == (array.shape, array.tolist())
        assert dtype == "U2" or back.dtype.name == array.dtype.name


def test_types_that_only_one_side_has_are_refused() -> None:
    for array in (np.zeros(1, "datetime64[s]"), np.array([None])):
        with pytest.raises(TypeError, match="cannot hold"):
            Cameo.Tensor.from_numpy(array)
    with pytest.raises(TypeError, match="no int4"):
        Cameo.Tensor.new(Cameo.DataType.INT4, SIX, [48]).to_numpy()


def test_a_mutable_tensor_can_be_bound_to_an_output() -> None:
    model, inputs = adder(), Cameo.Inputs.new()
    target = Cameo.Tensor.new_mutable(FLOAT32, GLib.Bytes.new(bytes(24)), [2, 3], None, None)
    for name in "ab":
        inputs.set(name, constant := Cameo.Tensor.new(FLOAT32, SIX, [2, 3], None, None))
    inputs.bind_output("sum", target)
    assert target.is_mutable() and model.run(inputs)["sum"].equal(target)
    assert listed(target) == [[0, 2, 4], [6, 8, 10]]
    inputs.bind_output("sum", constant)
    with refused(Cameo.Error.INVALID_ARGUMENT, "[not_writable]"):
        model.run(inputs)
    inputs.bind_output("sum", None)
    assert not model.run(inputs)["sum"].is_mutable()
