"""Random nodes and graphs, run by Cameo and by ONNX Runtime. Where the two differ, the standard's evaluator decides.

Cameo runs each case on the best instruction set, on AVX2 and on scalar code, with 2, 7 and 64 threads, and once without
its optimizer. A quantized case also runs with and without VNNI. The tract backend must be right too, or refuse.

CAMEO_ROUNDS sets the cases for each test, and CAMEO_SEED the number of the first.
"""

import enum
import functools
import inspect
import math
import os
import re
import zlib
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pytest
from onnx import helper, numpy_helper, printer

from binding import UNAVAILABLE, UNIMPLEMENTED, CameoError, Model
from float64 import run_in_float64
from instruction_sets import packages_by_int8_isa, packages_by_isa
from support import assert_agree, run_peer, run_reference

ROUNDS, FIRST_SEED = int(os.environ.get("CAMEO_ROUNDS", "12")), int(os.environ.get("CAMEO_SEED", "0"))
THREADS = (2, 7, 64)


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


def tract_difference(model, feeds, expected, rtol=None):
    """None if the tract backend is right, or refuses."""
    try:
        outputs = Model(model, backend="tract").run(feeds)
    except CameoError as error:
        assert error.code in (UNIMPLEMENTED, UNAVAILABLE), f"backend=tract: {error}"
        return None
    # Its Sigmoid and Tanh are off by up to 1e-6, also where the result is near 0.
    return first_difference({"backend=tract": outputs}, expected, rtol or 4e-4)


class Verdict(enum.Enum):
    AGREED = enum.auto()  # with the first peer that runs it
    OVERRULED = enum.auto()  # ONNX Runtime differs, and the evaluator or the case's formula sides with Cameo
    UNJUDGED = enum.auto()  # no peer runs it, or an output is nothing but rounding error


def all_our_outputs(model, feeds, seed):
    """By the name of each configuration. The counts of threads go round the instruction sets."""
    outputs = {"without the optimizer": our_outputs(model, feeds, optimize=False)}
    has_integers = any(re.search("Quantiz|QLinear|Integer|NBits|QGemm|QAtt", node.op_type) for node in model.graph.node)
    for number, (isa, package) in enumerate((packages_by_int8_isa if has_integers else packages_by_isa)().items()):
        threads = THREADS[(seed + number) % len(THREADS)]
        outputs[f"on {isa} with {threads} threads"] = our_outputs(model, feeds, package=package, threads=threads)
    return outputs


def first_difference(ours, expected, rtol):
    for configuration, outputs in ours.items():
        try:
            assert_agree(outputs, expected, rtol)
        except AssertionError as difference:
            return f"{configuration}: {difference}"
    return None


def without_noise(ours, single, double):
    """Drops the outputs that cancel so far that ONNX Runtime's float32 has no digit of the float64 result."""
    kept = [i for i, (a, b) in enumerate(zip(single, double, strict=True)) if not abs(a - b).max() > abs(b).max()]
    return {name: [outputs[i] for i in kept] for name, outputs in ours.items()}, [double[i] for i in kept]


def compare(model, feeds, rtol, evaluator, seed):
    ours, failure, answers = None, None, []
    for peer in (run_peer, evaluator):
        try:
            expected = peer(model, feeds)
        except Exception:
            continue
        answers.append(expected)
        ours = ours or all_our_outputs(model, feeds, seed)
        difference = first_difference(ours, expected, rtol) or tract_difference(model, feeds, expected, rtol)
        if not difference:
            return Verdict.OVERRULED if failure else Verdict.AGREED
        failure = failure or difference
    if failure and evaluator is run_in_float64 and len(answers) == 2:
        failure = first_difference(*without_noise(ours, *answers), rtol)
    assert not failure, failure
    return Verdict.UNJUDGED


def differential(generate=None, *, evaluator=run_reference, max_unjudged=0.15, max_overruled=0.1, seeds=()):
    """Makes a test of a function from a Draw, and any parameters of pytest's, to a Node or to (model, feeds).

    It fails if more than the given shares of its cases have those verdicts. `seeds` are run besides the usual ones.
    """
    if not generate:
        limits = {"max_unjudged": max_unjudged, "max_overruled": max_overruled}
        return functools.partial(differential, evaluator=evaluator, seeds=seeds, **limits)

    def judge(seed, parameters):
        draw = Draw(seed, zlib.crc32(f"{generate.__name__}{parameters}".encode()))
        case = generate(draw, **parameters)
        model, feeds = model_of(draw, case) if isinstance(case, Node) else case
        rtol, exact = getattr(case, "rtol", None), getattr(case, "exact", None)
        try:
            return compare(model, feeds, rtol, (lambda *_: exact) if exact else evaluator, seed)
        except Exception as error:
            shapes = {name: array.shape for name, array in feeds.items()}
            pytest.fail(f"CAMEO_SEED={seed}: {error}\n{shapes}\n{printer.to_text(model)[:2000]}", pytrace=False)

    def test(**parameters):
        verdicts = Counter(judge(seed, parameters) for seed in [*range(FIRST_SEED, FIRST_SEED + ROUNDS), *seeds])
        for verdict, share in [(Verdict.UNJUDGED, max_unjudged), (Verdict.OVERRULED, max_overruled)]:
            assert verdicts[verdict] <= math.ceil(share * verdicts.total()), f"too many are {verdict.name}: {verdicts}"

    functools.update_wrapper(test, generate)
    signature = inspect.signature(generate)
    test.__signature__ = signature.replace(parameters=list(signature.parameters.values())[1:])
    return test
