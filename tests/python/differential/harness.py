"""Random nodes, run by Cameo and by ONNX Runtime. Where the two differ, the standard's evaluator decides.
The tract backend must be right too, or refuse.

CAMEO_ROUNDS sets the cases for each test, and CAMEO_SEED the number of the first.
"""

import functools
import inspect
import os
import zlib
from dataclasses import dataclass, field

import numpy as np
import pytest
from onnx import helper, numpy_helper, printer

from binding import UNAVAILABLE, UNIMPLEMENTED, CameoError, Model
from support import assert_agree, run_peer, run_reference

ROUNDS, FIRST_SEED = int(os.environ.get("CAMEO_ROUNDS", "12")), int(os.environ.get("CAMEO_SEED", "0"))


class Draw:
    """Seeded choices."""

    def __init__(self, *seed):
        self.random = np.random.default_rng(seed)

    def int(self, low, high):
        """From `low` to `high`, both included."""
        return int(self.random.integers(low, high + 1))

    def chance(self, probability=0.5):
        return bool(self.random.random() < probability)

    def pick(self, *choices):
        return choices[self.int(0, len(choices) - 1)]

    def size(self, empty=False):
        return 0 if empty and self.chance(0.04) else self.pick(1, 1, 2, 2, 3, 3, 4, 5, 7, 17)

    def dims(self, least=0, most=4, empty=False):
        return [self.size(empty) for _ in range(self.int(least, most))]

    def axis(self, rank):
        return self.int(-rank, rank - 1)

    def broadcastable(self, dims):
        return [1 if self.chance(0.3) else dim for dim in dims[self.int(0, len(dims)) if self.chance() else 0 :]]

    def array(self, dims, dtype=np.float32, low=None, high=None):
        dtype = np.dtype(dtype)
        if dtype.kind in "iu":
            least = 0 if dtype.kind == "u" else -9
            values = self.random.integers(least if low is None else low, (9 if high is None else high) + 1, dims)
        elif dtype.kind == "b":
            values = self.random.random(dims) < 0.5
        else:
            values = self.random.standard_normal(dims) if low is None else self.random.uniform(low, high, dims)
        return np.asarray(values).astype(dtype)


@dataclass
class Node:
    op_type: str
    inputs: list  # arrays; None for one that is left out
    attributes: dict = field(default_factory=dict)  # those that are None are left out
    outputs: int = 1
    opset: int = 21  # of the node's domain
    domain: str = ""
    constants: tuple = ()  # the inputs that must be initializers; any other but the first may be one
    rtol: float | None = None
    any_rank: bool = False  # whether an input may be declared without a shape
    exact: list | None = None  # the outputs by formula, to decide where the evaluator is absent or wrong


def declare(draw, name, array, any_rank=False):
    """An input, some of whose dims may be free."""
    dims = [None if draw.chance(0.3) else dim for dim in array.shape]
    dims = None if any_rank and draw.chance(0.2) else dims
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), dims)


def model_of(draw, node):
    names = ["" if array is None else f"x{index}" for index, array in enumerate(node.inputs)]
    given = [(index, name, np.asarray(node.inputs[index])) for index, name in enumerate(names) if name]
    feeds = {name: x for index, name, x in given if index not in node.constants and (index == 0 or draw.chance())}
    outputs = [f"y{index}" for index in range(node.outputs)]
    graph = helper.make_graph(
        [helper.make_node(node.op_type, names, outputs, domain=node.domain, **node.attributes)],
        "case",
        [declare(draw, name, array, node.any_rank) for name, array in feeds.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(array, name) for _, name, array in given if name not in feeds],
    )
    opsets = [helper.make_opsetid(*pair) for pair in {"": 21, node.domain: node.opset}.items()]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets), feeds


def our_outputs(model, feeds, **options):
    ours = Model(model, **options)
    ours.run(feeds)
    # The second run has the first one's results in its memory.
    outputs = ours.run(feeds)
    for name, output in zip(ours.output_names(), outputs, strict=True):
        if isinstance(output, np.ndarray) and (dims := ours.inferred_dims(name)) is not None:
            assert [found if dim == -1 else dim for dim, found in zip(dims, output.shape, strict=True)] == [
                *output.shape
            ]
    return outputs


def expect_right_or_refused(model, feeds, expected, rtol=None):
    try:
        outputs = Model(model, backend="tract").run(feeds)
    except CameoError as error:
        assert error.code in (UNIMPLEMENTED, UNAVAILABLE), f"backend=tract: {error}"
        return
    try:
        # Its Sigmoid and Tanh are off by up to 1e-6, also where the result is near 0.
        assert_agree(outputs, expected, rtol or 4e-4)
    except AssertionError as difference:
        raise AssertionError(f"backend=tract is wrong: {difference}") from None


def compare(model, feeds, rtol=None, exact=None):
    """Returns whether there was a peer to compare with."""
    results, failure = None, None
    for peer in (run_peer, (lambda *_: exact) if exact else run_reference):
        try:
            expected = peer(model, feeds)
        except Exception:
            continue
        results = results or [our_outputs(model, feeds, threads=2), our_outputs(model, feeds, optimize=False)]
        try:
            assert_agree(results, [expected, expected], rtol)
            expect_right_or_refused(model, feeds, expected, rtol)
            return True
        except AssertionError as difference:
            failure = failure or difference
    if failure:
        raise failure
    return False


def differential(generate):
    """Makes a test of a function from a Draw, and any parameters of pytest's, to a Node or to (model, feeds)."""

    def test(**parameters):
        compared = 0
        for seed in range(FIRST_SEED, FIRST_SEED + ROUNDS):
            draw = Draw(seed, zlib.crc32(f"{generate.__name__}{parameters}".encode()))
            case = generate(draw, **parameters)
            model, feeds = model_of(draw, case) if isinstance(case, Node) else case
            try:
                compared += compare(model, feeds, getattr(case, "rtol", None), getattr(case, "exact", None))
            except Exception as error:
                shapes = {name: array.shape for name, array in feeds.items()}
                pytest.fail(f"CAMEO_SEED={seed}: {error}\n{shapes}\n{printer.to_text(model)[:2000]}", pytrace=False)
        assert compared >= ROUNDS // 2, "the peers refuse most of these cases"

    functools.update_wrapper(test, generate)
    signature = inspect.signature(generate)
    test.__signature__ = signature.replace(parameters=list(signature.parameters.values())[1:])
    return test
