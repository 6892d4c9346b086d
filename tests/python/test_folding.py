"""Constant folding has a budget. What is over it is left to the run, where a timeout holds."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from binding import DEADLINE_EXCEEDED, Model, cameo_onnx
from support import assert_agree, noise, parse, refused

MEBIBYTE = 1 << 18  # floats


def many_constants(count):
    """y = x + 0 + 1 + ..., where each term is a constant of 1 MiB."""
    nodes = " ".join(f"c{at} = Expand(n{at}, size) s{at + 1} = Add(s{at}, c{at})" for at in range(count))
    numbers = {f"n{at}": np.float32(at) for at in range(count)}
    return parse(f"g (float[1] s0) => (s{count}) {{ {nodes} }}", size=[MEBIBYTE], **numbers)


@pytest.mark.parametrize("optimize", [True, False])
def test_a_small_model_cannot_keep_gigabytes_of_constants(optimize):
    model = Model(many_constants(600), memory_limit="128M", optimize=optimize)
    assert_agree(model.run({"s0": np.float32([1])}), [np.full(MEBIBYTE, 1 + sum(range(600)), np.float32)])


def test_constants_over_the_budget_are_computed_within_subgraphs_and_as_outputs():
    fills = " ".join(f"c{at} = Expand(n{at}, size)" for at in range(100))
    sums = " ".join(f"s{at + 1} = Add(s{at}, c{at})" for at in range(100))
    text = f"""g (float[1] s0, bool flag) => (y, last) {{
        {fills} last = Neg(c99)
        y = If(flag) <then_branch = t () => (s100) {{ {sums} }}, else_branch = e () => (z) {{ z = Identity(c98) }}>
    }}"""
    model = Model(parse(text, size=[MEBIBYTE], **{f"n{at}": np.float32(at) for at in range(100)}), memory_limit="90M")
    for flag, expected in (True, sum(range(100))), (False, 98):
        outputs = model.run({"s0": np.float32([0]), "flag": flag})
        assert_agree(outputs, [np.full(MEBIBYTE, value, np.float32) for value in (expected, -99)])


def test_slices_over_the_budget_do_not_need_the_file(tmp_path):
    nodes = " ".join(f"c{at} = Slice(w, a{at}, b{at}) s{at + 1} = Add(s{at}, c{at})" for at in range(400))
    bounds = {f"{side}{at}": [at + end] for at in range(400) for side, end in (("a", 0), ("b", MEBIBYTE))}
    weight = np.arange(MEBIBYTE + 400, dtype=np.float32) % 7
    onnx.save(parse(f"g (float[1] s0) => (s400) {{ {nodes} }}", w=weight, **bounds), tmp_path / "model.onnx")
    model = Model(tmp_path / "model.onnx", memory_limit="160M")
    (tmp_path / "model.onnx").write_bytes(b"")
    assert_agree(model.run({"s0": np.float32([0])}), [sum(weight[at : at + MEBIBYTE] for at in range(400))])


@pytest.mark.parametrize(
    "nodes",
    [
        "y = MaxPool <kernel_shape = [511, 511], pads = [255, 255, 255, 255]> (image)",
        "y = Conv <pads = [255, 255, 255, 255]> (image, image)",
    ],
)
def test_costly_nodes_on_constants_are_left_to_the_run(nodes):
    model = Model(
        parse(f"g () => (y) {{ image = Expand(one, size) {nodes} }}", one=np.float32(1), size=[1, 1, 512, 512])
    )
    with refused(DEADLINE_EXCEEDED, "timeout"):
        model.run({}, cameo_onnx.RunOptions(0.02))


def test_a_huge_sparse_weight_is_filled_only_in_a_run():
    model = parse("g (int64[2] at) => (y) { y = Gather(table, at) }")
    parts = numpy_helper.from_array(np.float32([7]), "table"), numpy_helper.from_array(np.int64([5]))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [1 << 26]))
    Model(model, memory_limit="1M")
    assert_agree(Model(model).run({"at": np.int64([5, 6])}), [np.float32([7, 0])])


def test_one_weight_is_packed_in_a_bounded_number_of_forms():
    nodes = " ".join(f"y{at} = Conv <strides = [{at + 1}]> (x, w)" for at in range(200))
    x, w = noise(1, 256, 1), noise(256, 256, 1)
    outputs = ", ".join(f"y{at}" for at in range(200))
    model = Model(parse(f"g (float[1, 256, 1] x) => ({outputs}) {{ {nodes} }}", w=w), memory_limit="16M")
    assert_agree(model.run({"x": x}), [w[None, ..., 0] @ x] * 200)
