"""Whatever makes a model take memory, `memory_limit` holds it, and a refusal by the system is an error."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from binding import RESOURCE_EXHAUSTED, Model
from support import assert_agree, noise, parse, refused

MIB = 1 << 20
CONSTANTS = {"one": [1], "two": [2], "zero": [0], "first": 0, "step": 1, "word": np.array(["a b c d"], object)}
CONSTANTS |= {"page": np.array(["é" * 500], object), "unit": np.float32([1]), "point": np.ones((1, 1, 1, 1), "f4")}
PRELUDE = "count = Squeeze(n) x = Expand(unit, n) "


def on_n(nodes, **initializers):
    return parse(f"g (int64[1] n) => (y) {{ {PRELUDE} {nodes} }}", **CONSTANTS, **initializers)


def looping(start, body, scanned=False):
    """`body` makes `next` of `last` in each of n turns."""
    outputs = "end, y" if scanned else "y"
    results = "next, next" if scanned else "next"
    return f'{start} {outputs} = Loop(count, "", start) <body = b (i, go, last) => (go, {results}) {{ {body} }}>'


# Nodes, and the n with which they take about 10 MiB.
HUNGRY = {
    "tensors": ("a = Concat <axis = 0> (x, x) b = Concat <axis = 0> (a, a) y = Concat <axis = 0> (b, a)", 200_000),
    "dims from data": ("a = NonZero(x) y, b, c = Unique(a)", 200_000),
    "weights packed in the run": ("d = Concat <axis = 0> (n, rows) w = Expand(unit, d) y = MatMul(x, w)", 20_000),
    "resizing": ('d = Concat <axis = 0> (one, one, one, n) y = Resize <mode = "cubic"> (point, "", "", d)', 150_000),
    "sorting": ('k = Expand(zero, n) y = ScatterElements <reduction = "mean"> (unit, k, x)', 400_000),
    "pieces": ("y = SplitToSequence(x)", 30_000),
    "joined pieces": ("s = SplitToSequence(x) y = ConcatFromSequence <axis = 0> (s)", 15_000),
    "maps": ("c = Unsqueeze(x, one) y = ai.onnx.ml.ZipMap <classlabels_int64s = [1]> (c)", 20_000),
    "a growing sequence": (looping("start = SequenceEmpty()", "next = SequenceInsert(last, unit)"), 20_000),
    "a mapped sequence": ("s = SplitToSequence(x) y = SequenceMap(s) <body = b (a) => (r) { r = Neg(a) }>", 10_000),
    "scanned results": (looping("start = Expand(unit, rows)", "next = Neg(last)", scanned=True), 15_000),
    "numbers as strings": ("y = Cast <to = 8> (x)", 100_000),
    "joined strings": ("t = Expand(page, n) y = StringConcat(t, word)", 10_000),
    "normalized strings": ('t = Expand(page, n) y = StringNormalizer <case_change_action = "UPPER"> (t)', 10_000),
    "split strings": ("t = Expand(word, n) y, c = StringSplit(t)", 20_000),
    "strings of many turns": (
        looping("start = Identity(page)", "t = Cast <to = 8> (i) next = StringConcat(page, t)", scanned=True),
        10_000,
    ),
}


@pytest.fixture(scope="module")
def confined(tmp_path_factory):
    """The children come from a fresh process, which has no freed memory to hide what they take."""
    path, command = tmp_path_factory.mktemp("confined") / "model.onnx", Path(__file__).with_name("confined.py")
    with subprocess.Popen(
        [sys.executable, command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as parent:

        def outcomes(model, n, limit=0):
            onnx.save(model, path)
            print(json.dumps([str(path), n, limit]), file=parent.stdin, flush=True)
            return json.loads(parent.stdout.readline())

        yield outcomes


def assert_refused_until_it_fits(outcomes, last=None):
    *refusals, end = (outcome["reason"] for outcome in outcomes)
    assert (set(refusals), end) == ({"out_of_memory"}, last)


@pytest.mark.parametrize("kind", HUNGRY)
def test_a_run_stays_within_its_limit(kind, confined):
    nodes, n = HUNGRY[kind]
    [outcome] = confined(on_n(nodes, rows=[64]), 6 * n, 24 * MIB)
    assert outcome["reason"] == "memory_limit"
    assert outcome["peak"] < 28 * MIB


def test_outgrown_buffers_do_not_stay_beside_the_limit(confined):
    nodes = " ".join(f"x{at + 1} = Concat <axis = 0> (x{at}, x)" for at in range(23))
    [outcome] = confined(on_n(f"x0 = Neg(x) {nodes} y = ReduceMax(x23)"), 200_000, 48 * MIB)
    assert outcome["reason"] is None
    assert outcome["peak"] < 56 * MIB


@pytest.mark.parametrize("kind", HUNGRY)
def test_a_run_that_the_system_refuses_memory_is_an_error(kind, confined):
    nodes, n = HUNGRY[kind]
    assert_refused_until_it_fits(confined(on_n(nodes, rows=[64]), n))


def test_a_long_list_of_dims_is_not_copied_unasked(confined):
    model = on_n("d = Expand(one, n) y = Reshape(unit, d)")
    assert_refused_until_it_fits(confined(model, 1_000_000), last="limit_exceeded")


def with_tensor(nodes, *tensors):
    model = on_n(nodes)
    model.graph.initializer.extend(tensors)
    return model


def encoder(count):
    model = on_n("y = ai.onnx.ml.LabelEncoder(word)")
    keys, values = [f"key {at}" for at in range(count)], range(count)
    model.graph.node[-1].attribute.extend(map(helper.make_attribute, ["keys_strings", "values_int64s"], [keys, values]))
    return model


def numbered(pattern, count):
    return [pattern.format(at, at + 1) for at in range(count)]


LARGE_GRAPHS = {
    "nodes": lambda: on_n(" ".join(["a0 = Neg(x)", *numbered("a{1} = Softmax(a{0})", 10_000), "y = Neg(a10000)"])),
    "one wide node": lambda: on_n(f"y = Sum({', '.join(['x'] * 20_000)})"),
    "subgraphs": lambda: on_n(
        "c = Greater(n, zero) a0 = Neg(x) y = Neg(a2000) "
        + " ".join(
            numbered(
                "a{1} = If(c) <then_branch = t () => (r) {{ r = Neg(a{0}) }}, else_branch = e () => (x) {{}}>", 2000
            )
        )
    ),
    "a long name": lambda: on_n(f"{'a' * 3 * MIB} = Neg(x) y = Neg({'a' * 3 * MIB})"),
    "a long output": lambda: parse(f"g (int64[1] n) => ({'a' * 6 * MIB}) {{ {'a' * 6 * MIB} = Neg(n) }}"),
    "outputs": lambda: parse(
        f"g (int64[1] n) => ({', '.join(numbered('y{}', 10_000))}) {{ {' '.join(numbered('y{} = Neg(n)', 10_000))} }}"
    ),
    "free dims": lambda: on_n(
        "d = Cast <to = 7> (x) e = Expand(d, rank) "
        + " ".join(numbered("a{} = ConstantOfShape(e)", 1000))
        + f" y = Sum({', '.join(numbered('a{}', 1000))})",
        rank=[64],
    ),
    "attributes": lambda: encoder(50_000),
    "weights": lambda: on_n("t = Transpose(w) v = Expand(x, rows) y = MatMul(v, t)", w=noise(2000, 1000), rows=[1000]),
    "listed weights": lambda: with_tensor(
        "y = Gather(w, n)", helper.make_tensor("w", TensorProto.INT64, [MIB], [0] * MIB)
    ),
    "strings": lambda: on_n("y = Gather(w, n)", w=np.array(numbered("{}", 100_000), object)),
    "a pattern": lambda: on_n(r'y = RegexFullMatch <pattern = "\\pL{20}"> (word)'),
}


@pytest.mark.parametrize("kind", LARGE_GRAPHS)
def test_a_load_or_a_build_that_the_system_refuses_memory_is_an_error(kind, confined):
    assert_refused_until_it_fits(confined(LARGE_GRAPHS[kind](), 1))


def test_weights_count_however_the_file_stores_them():
    w = np.arange(100_000)
    for tensor in (onnx.numpy_helper.from_array(w, "w"), helper.make_tensor("w", TensorProto.INT64, w.shape, w)):
        model = with_tensor("y = Gather(w, n)", tensor)
        assert_agree(Model(model, memory_limit=w.nbytes * 9 // 8).run({"n": [7]}), [np.int64([7])])
        with refused(RESOURCE_EXHAUSTED, "memory limit"):
            Model(model, memory_limit=w.nbytes * 7 // 8)


def test_folding_counts():
    model = parse("g () => (y) { w = ConstantOfShape(dims) y = ReduceSum(w) }", dims=[200_000])
    assert_agree(Model(model, memory_limit="1M").run({}), [np.float32([0])])
    with refused(RESOURCE_EXHAUSTED, "ConstantOfShape.*memory limit"):
        Model(model, memory_limit="500K")


@pytest.mark.parametrize("kind", ["pieces", "maps", "a growing sequence", "split strings", "strings of many turns"])
def test_what_a_run_frees_or_fails_to_finish_counts_no_more(kind):
    nodes, n = HUNGRY[kind]
    model = Model(on_n(nodes), memory_limit="1M")
    for _ in range(12):
        model.run({"n": [n // 50]})
    with refused(RESOURCE_EXHAUSTED, "memory limit"):
        model.run({"n": [n]})
    model.run({"n": [n // 50]})
