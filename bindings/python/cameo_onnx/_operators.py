"""Custom operators, written in Python."""

import ctypes as c
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import DTypeLike

from . import _native
from ._arrays import Array, dtype_number, to_array, to_tensor
from ._errors import CameoError, FailedPreconditionError
from ._library import RELEASE_OBJECT, Handle, call, callback_failure, counted, function, get
from ._ports import Port, read_port

Shape = Sequence[int | str | None]


def dims_of(shape: Shape) -> tuple[Any, int]:
    return counted(c.c_int64, (-1 if dim is None or isinstance(dim, str) else dim for dim in shape))


class Node:
    """A node of a custom operator. It is valid only until the function that was given it returns."""

    def __init__(self, address: int) -> None:
        self._address = address

    def _get(self, kind: Any, what: str, *arguments: Any) -> Any:
        if not self._address:
            raise FailedPreconditionError("a Node was used after its operator's function had returned", "no_node")
        return get(kind, f"node_get_{what}", self._address, *arguments)

    @property
    def opset(self) -> int:
        return int(self._get(c.c_int64, "opset"))

    @property
    def inputs(self) -> list[Port | None]:
        """None for an input that is left out."""
        ports = (self._get(c.c_void_p, "input_port", index) for index in range(self._get(c.c_size_t, "input_count")))
        return [read_port(port) if port else None for port in ports]

    @property
    def output_count(self) -> int:
        return int(self._get(c.c_size_t, "output_count"))

    def constant_input(self, index: int) -> Array | None:
        """The value of an input that is a small constant, such as a shape."""
        tensor = self._get(c.c_void_p, "constant_input", index)
        return to_array(tensor) if tensor else None

    def attribute(self, name: str, default: Any = None) -> Any:
        """A number or a string; or an array, for a list or a tensor."""
        tensor = self._get(c.c_void_p, "attribute", name)
        return to_array(tensor)[()] if tensor else default


@dataclass(frozen=True)
class Operator:
    """`run(node, *inputs)` returns an array, or a tuple of them. Threads that share a model may call it at once.

    `infer(node)` returns a (dtype, shape) for each output, where a dim or the shape may be None. Without it, each
    output has the type and shape of the first input.
    """

    domain: str
    op_type: str
    run: Callable[..., Any]
    infer: Callable[[Node], Sequence[tuple[DTypeLike, Shape | None]]] | None = None


def infer_outputs(operator: Operator, node: Node, inference: int) -> None:
    if not operator.infer:
        for output in range(node.output_count):
            call("inference_set_like", inference, output, node._get(c.c_void_p, "input_port", 0))
        return
    for output, (dtype, shape) in enumerate(operator.infer(node)):
        call("inference_set_dtype", inference, output, dtype_number(object if dtype == "string" else dtype))
        if shape is not None:
            call("inference_set_dims", inference, output, *dims_of(shape))


def compute_outputs(operator: Operator, node: Node, run: int) -> None:
    tensors = (get(c.c_void_p, "call_get_input", run, index) for index in range(node._get(c.c_size_t, "input_count")))
    results = operator.run(node, *(to_array(tensor) if tensor else None for tensor in tensors))
    for output, result in enumerate(results if isinstance(results, tuple) else (results,)):
        call("call_set_output", run, output, to_tensor(result))


def callback(body: Callable[[Operator, Node, int], None]) -> Any:
    def guarded(operator: Operator, address: int, other: int) -> Any:
        node = Node(address)
        try:
            return body(operator, node, other)
        except BaseException as error:
            callback_failure.error = error
            ours = error if isinstance(error, CameoError) else CameoError(f"{type(error).__name__}: {error}")
            return function("make_error")(ours.code, str(ours).encode(errors="replace"))
        finally:
            node._address = 0

    return c.CFUNCTYPE(c.c_void_p, c.py_object, c.c_void_p, c.c_void_p)(guarded)


CALLBACKS = callback(infer_outputs), callback(compute_outputs)


def add_operator(builder: Handle, operator: Operator) -> None:
    names = operator.domain, operator.op_type
    call("profile_table_builder_add_operator", builder, *names, *CALLBACKS, RELEASE_OBJECT, id(operator))
    _native.retain(operator)
