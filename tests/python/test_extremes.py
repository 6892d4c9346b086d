"""What fuzzing has found, each with the others of its kind: nodes that are nearly valid, or valid and odd."""

import numpy as np
import pytest

from binding import INVALID_ARGUMENT, OUT_OF_RANGE, Model
from support import assert_agree, noise, parse, refused


def run_node(node, feeds, opset=21, **initializers):
    """The inputs have their ranks declared, and no sizes, so that only the run can tell what is wrong."""
    declared = (f"float[{', '.join('?' * x.ndim)}] {name}" for name, x in feeds.items())
    return Model(parse(f"g ({', '.join(declared)}) => (y) {{ {node} }}", opset, **initializers)).run(feeds)


@pytest.mark.parametrize(
    "name, node, feeds, initializers",
    [
        (
            "window",
            "y = STFT(x, step, window, length)",
            {"x": noise(1, 16, 1), "window": noise(1)},
            {"step": 4, "length": 8},
        ),
        ("theta", "y = AffineGrid(theta, size)", {"theta": noise(2, 2, 3)}, {"size": [1, 1, 4, 4]}),
        ("theta", "y = AffineGrid(theta, size)", {"theta": noise(1, 3, 2)}, {"size": [1, 1, 4, 4]}),
        (
            "offset",
            "y = DeformConv(x, w, offset)",
            {"x": noise(1, 1, 3, 4), "offset": noise(1, 8, 3, 2)},
            {"w": noise(1, 1, 2, 2)},
        ),
        (
            "mask",
            'y = DeformConv(x, w, offset, "", mask)',
            {"x": noise(1, 1, 3, 4), "offset": noise(1, 8, 2, 3), "mask": noise(1, 4, 3, 2)},
            {"w": noise(1, 1, 2, 2)},
        ),
    ],
)
def test_an_input_of_other_dims_is_not_reshaped_or_broadcast_to_fit(name, node, feeds, initializers):
    with refused(INVALID_ARGUMENT, f"{name} has the dims"):
        run_node(node, feeds, **initializers)


@pytest.mark.parametrize(
    "node, dims, indices",
    [
        ("Gather(x, i)", {"x": (0, 0)}, [0]),
        ("Gather(x, i)", {"x": (2, 0)}, [1, -3]),
        ("Gather <axis = -1> (x, i)", {"x": (0, 2)}, np.int32(2)),
        ("ScatterElements(x, i, updates)", {"x": (0,), "updates": (1,)}, [0]),
        ("ScatterND(x, i, updates)", {"x": (0, 3), "updates": (1, 3)}, [[0]]),
        ("ScatterND(x, i, updates)", {"x": (3, 2, 0), "updates": (2, 0)}, [[2, 1], [1, 2]]),
    ],
)
def test_an_index_is_out_of_range_even_if_the_result_is_empty(node, dims, indices):
    tensors = {name: noise(*sizes) for name, sizes in dims.items()}
    with refused(OUT_OF_RANGE, "out of range for a size"):
        run_node(f"y = {node}", tensors, i=indices)
    with refused(OUT_OF_RANGE, "out of range for a size"):
        run_node(f"y = {node}", {}, i=indices, **tensors)


@pytest.mark.parametrize(
    "node, dims, indices, expected",
    [
        ("Gather(x, i)", {"x": (2, 0)}, [1, -2, 0], (3, 0)),
        ("Gather(x, i)", {"x": (0, 2)}, np.int64([]), (0, 2)),
        ("ScatterElements(x, i, updates)", {"x": (0,), "updates": (0,)}, np.int64([]), (0,)),
        ("ScatterND(x, i, updates)", {"x": (3, 2, 0), "updates": (2, 0)}, [[2, 1], [-3, -2]], (3, 2, 0)),
    ],
)
def test_indices_within_range_may_give_an_empty_result(node, dims, indices, expected):
    tensors = {name: noise(*sizes) for name, sizes in dims.items()}
    assert_agree(run_node(f"y = {node}", tensors, i=indices), [noise(*expected)])


@pytest.mark.parametrize("optimize", ["true", "false"])
def test_a_gather_refuses_the_same_index_before_and_after_a_matmul(optimize):
    model = parse("g (float[N, 4] x) => (y) { rows = MatMul(x, w) y = Gather(rows, i) }", w=noise(4, 0), i=[0])
    with refused(OUT_OF_RANGE, "the index 0 is out of range for a size of 0"):
        Model(model, optimize=optimize).run({"x": noise(0, 4)})


@pytest.mark.parametrize(
    "declared", ["float[] a, float[2, 0] b", "float[N, S] a, float[2, P] b", "float[N, S] a, float[M, P] b"]
)
@pytest.mark.parametrize("order", ["a, b", "b, a"])
def test_a_part_that_turns_out_empty_does_not_decide_the_joined_dims(declared, order):
    model = parse(f"g ({declared}) => (y, dims) {{ y = Concat <axis = 1> ({order}) dims = Shape <end = 1> (y) }}")
    a = noise(5, 3)
    assert_agree(Model(model).run({"a": a, "b": noise(2, 0)}), [a, np.int64([5])])


@pytest.mark.parametrize(
    "node",
    [
        "MaxPool <kernel_shape = [2]> (t)",
        "AveragePool <kernel_shape = [2]> (t)",
        "Conv(t, w)",
        "Transpose <perm = [0, 2, 1]> (t)",
    ],
)
def test_transpositions_that_cancel_still_check_the_rank(node):
    model = Model(
        parse(f"g (float[] x) => (y) {{ t = Transpose <perm = [0, 2, 1]> (x) y = {node} }}", w=noise(1, 1, 2))
    )
    with refused(INVALID_ARGUMENT, "Transpose"):
        model.run({"x": noise(2)})


@pytest.mark.parametrize(
    "name, wrong",
    [
        ("weights", {"codes": np.zeros(254, np.uint8)}),
        ("weights", {"codes": np.zeros(4, np.uint8)}),
        ("scales", {"scales": noise(0)}),
        ("scales", {"scales": noise(1)}),
        ("zero points", {"zeros": np.zeros(1, np.uint8)}),
        ("zero points", {"zeros": noise(1)}),
        ("zero points", {"zeros": np.zeros(2, np.int8)}),
    ],
)
def test_few_bit_weights_are_checked_though_the_inputs_rank_is_unknown(name, wrong):
    weights = {"codes": np.zeros([2, 1, 16], np.uint8), "scales": noise(2), "zeros": np.zeros(2, np.uint8)}
    node = "com.microsoft.MatMulNBits <K = 16, N = 2, block_size = 32> (x, codes, scales, zeros)"
    with refused(INVALID_ARGUMENT, name):
        Model(parse(f"g (float[] x) => (y) {{ y = {node} }}", **weights | wrong))
