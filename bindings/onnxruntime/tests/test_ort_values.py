"""Tensors, strings, sequences, maps and their memory."""

import ctypes as c

import ml_dtypes
import numpy as np
import pytest

from ort_client import FLOAT, INT64, INVALID_ARGUMENT, MAP, SEQUENCE, STRING, array, fails, names, text
from support import assert_agree, parse

TYPES = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16, "bool": bool, "double": float, "uint8": np.uint8}


class Allocator(c.Structure):
    """A program's own, of the first version. It gives `memory` to whoever asks."""

    ALLOC, FREE = c.CFUNCTYPE(c.c_void_p, c.c_void_p, c.c_size_t), c.CFUNCTYPE(None, c.c_void_p, c.c_void_p)
    INFO = c.CFUNCTYPE(c.c_void_p, c.c_void_p)
    _fields_ = ("version", c.c_uint32), ("alloc", ALLOC), ("free", FREE), ("info", INFO)

    def __init__(self, ort):
        self.memory, self.freed = np.zeros(64, np.float32), []
        alloc, free = (lambda *_: self.memory.ctypes.data), (lambda _, address: self.freed.append(address))
        super().__init__(1, self.ALLOC(alloc), self.FREE(free), self.INFO(lambda _: ort.cpu))


def dims(*sizes):
    return array(c.c_int64, sizes), len(sizes)


@pytest.mark.parametrize("name", [*TYPES, "string"])
def test_each_type_goes_in_and_comes_out(ort, name):
    x = np.array([["a", ""], ["ü", "four"]], object) if name == "string" else np.eye(2, k=1).astype(TYPES[name])
    session = ort.session(parse(f"g ({name}[2, 2] x) => ({name}[2, 2] y) {{ y = Identity(x) }}"))
    assert_agree(ort.run(session, x=x), [x])


def test_the_types_that_the_two_apis_number_differently(ours):
    for name, number, size in ("uint2", 24, 2), ("int2", 25, 2), ("float8e8m0", 26, 5):
        session = ours.session(parse(f"g ({name}[5] x) => ({name}[5] y) {{ y = Identity(x) }}", opset=25))
        x = ours.CreateTensorAsOrtValue(ours.allocator, *dims(5), number)
        [y] = ours.run_values(session, {"x": x}, {"y": None})
        assert ours.ports(session, "Input") == {"x": (number, [5])} and ours.GetTensorSizeInBytes(y) == size


def test_a_tensor_lies_in_the_callers_memory(ort):
    x = np.zeros((2, 3), np.int64)
    value = ort.value(x)
    assert ort.GetTensorMutableData(value) == ort.GetTensorData(value) == x.ctypes.data
    assert ort.TensorAt(value, *dims(1, 2)) == x.ctypes.data + 40
    dtype, shape, rank = ort.GetTensorElementTypeAndShapeDataReference(value)
    assert dtype == INT64 and (c.c_int64 * rank).from_address(shape)[:] == [2, 3]
    assert text(ort.MemoryInfoGetName(ort.GetTensorMemoryInfo(value))) == "Cpu"
    for location in (2, 0), (0, -1), (1,):
        with fails(INVALID_ARGUMENT):
            ort.TensorAt(value, *dims(*location))


@pytest.mark.parametrize("shape", [(5,), (-1,), (1 << 62, 1 << 62), (1 << 61,)])
def test_dims_must_fit_the_memory(ort, shape):
    with fails():
        ort.CreateTensorWithDataAsOrtValue(ort.cpu, bytes(16), 16, *dims(*shape), FLOAT)


def test_what_cannot_be_had_is_an_error(ours):
    for dtype in FLOAT, STRING:
        with fails(pattern="no memory|could not give"):
            ours.CreateTensorAsOrtValue(ours.allocator, *dims(1 << 56), dtype)
    with fails(pattern="element type 99"):
        ours.CreateTensorAsOrtValue(ours.allocator, *dims(1), 99)
    with fails(INVALID_ARGUMENT, "Cuda"):
        ours.CreateTensorWithDataAsOrtValue(ours.CreateMemoryInfo("Cuda", 0, 0, 0), bytes(4), 4, *dims(1), FLOAT)


def test_a_programs_allocator_gets_its_memory_back(ort):
    allocator = Allocator(ort)
    address = allocator.memory.ctypes.data
    made = ort.CreateTensorAsOrtValue(c.byref(allocator), *dims(4), FLOAT)
    given = ort.CreateTensorWithDataAndDeleterAsOrtValue(c.byref(allocator), address + 64, 16, *dims(4), FLOAT)
    assert ort.GetTensorMutableData(made) == address and allocator.freed == []
    ort.ReleaseValue(made)
    ort.ReleaseValue(given)
    assert allocator.freed == [address, address + 64]


def test_memory_infos_compare_as_onnx_runtimes(ort):
    others = [ort.AllocatorGetInfo(ort.allocator), ort.CreateMemoryInfo("Cpu", 1, 0, 0)]
    others += [ort.CreateCpuMemoryInfo(1, -1), ort.CreateMemoryInfo("Cuda", 1, 0, 0)]
    assert [ort.CompareMemoryInfo(ort.cpu, other) for other in others] == [-1, 0, -1, -1]
    assert [ort.MemoryInfoGetDeviceType(other) for other in others] == [0, 0, 0, 1]
    with fails(INVALID_ARGUMENT):
        ort.CreateMemoryInfo("Abacus", 0, 0, 0)


def test_strings_are_written_and_read_one_by_one(ort):
    value, buffer = ort.CreateTensorAsOrtValue(ort.allocator, *dims(3), STRING), c.create_string_buffer(3)
    ort.FillStringTensorElement(value, "one", 0)
    c.memmove(ort.GetResizedStringTensorElementBuffer(value, 2, 3), b"a\0b", 3)
    ort.GetStringTensorElement(value, ort.GetStringTensorElementLength(value, 2), 2, buffer)
    assert buffer.raw == b"a\0b" and ort.content(value).tolist() == ["one", "", "a\0b"]
    for wrong in (
        lambda: ort.FillStringTensor(value, names("ab"), 2),
        lambda: ort.FillStringTensorElement(value, "far", 3),
        lambda: ort.GetStringTensorElement(value, 2, 0, buffer),
        lambda: ort.GetStringTensorContent(value, buffer, 3, (c.c_size_t * 3)(), 3),
    ):
        with fails():
            wrong()


def test_a_sequence_goes_in_and_comes_out(ort):
    session = ort.session(parse("g (seq(float[N]) x, float[N] z) => (seq(float[N]) y) { y = SequenceInsert(x, z) }"))
    items = [np.float32([1]), np.float32([2, 3])]
    assert_agree(ort.run(session, x=items[:1], z=items[1]), [items])
    assert ort.describe(ort.GetTypeInfo(ort.value(items))) == (SEQUENCE, (FLOAT, []))


@pytest.mark.parametrize("labels", [["pear", "fig", "lime"], [3, -1, 2]])
def test_a_maps_keys_come_sorted(ort, labels):
    kind, key = ("strings", "string") if labels[0] == "pear" else ("int64s", "int64")
    node = f"ai.onnx.ml.ZipMap<classlabels_{kind} = {labels}>(x)".replace("'", '"')
    session = ort.session(parse(f"g (float[1, 3] x) => (seq(map({key}, float)) y) {{ y = {node} }}"))
    [[found]] = ort.run(session, x=np.float32([[3, 1, 2]]))
    assert list(found.items()) == list(zip(sorted(labels), [1, 2, 3], strict=True))
    assert ort.ports(session, "Output") == {"y": (SEQUENCE, (MAP, STRING if key == "string" else INT64, (FLOAT, [])))}


def test_a_map_is_an_input(ort):
    node = 'ai.onnx.ml.DictVectorizer<string_vocabulary = ["a", "b", "c"]>(x)'
    session = ort.session(parse(f"g (map(string, float) x) => (float[1, 3] y) {{ y = {node} }}"))
    assert ort.run(session, x={"c": 1, "a": 2})[0].tolist() == [[2, 0, 1]]
    assert ort.content(ort.value([{2: 1}, {1: 3}])) == [{2: 1}, {1: 3}]


@pytest.mark.parametrize("content", [[], [[np.ones(1)]], [np.ones(1), {1: 2}], [np.ones(1), np.int64([1])], {1.5: 2}])
def test_other_containers_are_refused(ort, content):
    with fails():
        ort.value(content)
