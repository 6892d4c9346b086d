"""Drawing a version of a standard operator, and the element types that its schema allows."""

import functools

import numpy as np
from onnx import TensorProto, defs, helper

from harness import Node

OLDEST_OPSET = 7


@functools.cache
def opsets_of(op_type):
    schemas = defs.get_all_schemas_with_history()
    current = [s for s in schemas if (s.domain, s.name) == ("", op_type) and not s.deprecated]
    return sorted({max(schema.since_version, OLDEST_OPSET) for schema in current})


class Version:
    def __init__(self, draw, op_type):
        self.draw, self.op_type, self.opset = draw, op_type, draw.pick(*opsets_of(op_type))
        self.schema = defs.get_schema(op_type, self.opset)

    def dtype(self, input=0):
        """The type that real models use most, or else any."""
        names = sorted(name[7:-1] for name in self.schema.inputs[input].types if name.startswith("tensor("))
        name = "float" if "float" in names and self.draw.chance(0.4) else self.draw.pick(*names)
        return helper.tensor_dtype_to_np_dtype(TensorProto.DataType.Value(name.upper()))

    def array(self, dims, dtype=None, low=None, high=None):
        dtype = np.dtype(self.dtype() if dtype is None else dtype)
        if dtype.kind == "O":
            return np.array(["", "a", "näher", "long " * 9], object)[self.draw.array([*dims, 1], int, 0, 3)].reshape(
                dims
            )
        if dtype.kind == "c":
            return np.asarray(self.draw.array(dims) + 1j * self.draw.array(dims), dtype)
        if dtype.name == "float8_e8m0fnu":
            low, high = 0.1, 9
        if dtype.name[-4:] in ("int2", "int4"):
            low, high = 0 if dtype.name[0] == "u" else -2, 1.99
        return self.draw.array(dims, dtype, low, high)

    def node(self, *inputs, outputs=1, rtol=None, any_rank=True, **named):
        """Each named value becomes an attribute or an input, as this version has it, or else is left out."""
        inputs, names = list(inputs), [port.name for port in self.schema.inputs]
        for name in named.keys() & names:
            if named[name] is not None:
                inputs += [None] * (names.index(name) + 1 - len(inputs))
                inputs[names.index(name)] = np.int64(named[name]) if isinstance(named[name], list) else named[name]
        while inputs and inputs[-1] is None:
            inputs.pop()
        attributes = {name: value for name, value in named.items() if name in self.schema.attributes and value != []}
        return Node(self.op_type, inputs, attributes, outputs, self.opset, rtol=rtol, any_rank=any_rank)


def maybe(draw, value):
    return value if draw.chance(0.7) else None


def some_axes(draw, rank, least=0, negative=True):
    """Distinct axes in any order."""
    axes = draw.random.permutation(rank)[: draw.int(min(least, rank), rank)]
    return [int(axis) - rank * (negative and draw.chance(0.3)) for axis in axes]
