"""Large weights, which are read and packed on several threads, and the largest in pieces."""

import numpy as np
import onnx
import pytest

from binding import RESOURCE_EXHAUSTED, Model
from support import assert_agree, noise, parse, refused


@pytest.mark.parametrize("threads", [1, 2, 3])
@pytest.mark.parametrize(
    ("nodes", "dims"),
    [
        ("y = Gemm <transB = 1> (x, w)", [1100]),
        ("t = Transpose(w) y = MatMul(x, t)", [1100]),
        ("y = Conv(x, w)", [275, 2, 2]),
    ],
)
def test_a_huge_weight_is_never_in_memory_twice(nodes, dims, threads, tmp_path):
    x, w = noise(2, *dims), noise(4003, *dims)
    onnx.save(parse(f"g (float{list(x.shape)} x) => (y) {{ {nodes} }}", w=w), path := tmp_path / "model.onnx")
    for limit in (0, w.nbytes * 5 // 4):
        [y] = Model(path, threads=threads, memory_limit=limit).run({"x": x})
        assert_agree(y.reshape(2, -1), x.reshape(2, -1) @ w.reshape(4003, -1).T)
    with refused(RESOURCE_EXHAUSTED, "memory limit"):
        Model(path, threads=threads, memory_limit=w.nbytes // 2)


@pytest.mark.parametrize(("start", "end"), [(0, 3), (-5, 2**40), (17, 18), (9, 4), (500, 600)])
def test_only_the_rows_that_a_slice_takes_are_read(start, end):
    w, text = noise(400, 64), "g () => (y) { y = Slice(w, start, end, axis) }"
    model = Model(parse(text, w=w, start=[start], end=[end], axis=[-2]), memory_limit=w.nbytes // 2)
    assert_agree(model.run({}), [w[start:end]])


def test_a_weight_has_a_form_for_each_of_its_uses():
    text = """g (float[2, 300] x, int64[2] rows) => (plain, across, picked, w) {
        plain = MatMul(x, w)
        t = Transpose <perm = [1, 0]> (w)
        across = MatMul(x, t)
        picked = Gather(w, rows)
    }"""
    x, w, rows = noise(2, 300), noise(300, 300), np.int64([7, 1])
    assert_agree(Model(parse(text, w=w), threads=2).run({"x": x, "rows": rows}), [x @ w, x @ w.T, w[rows], w])


def test_many_weights_give_the_same_bits_on_any_number_of_threads():
    sizes = [100 + 37 * (layer % 7) for layer in range(81)]
    weights = {f"w{n}": noise(*sizes[n : n + 2], seed=n) / np.float32(sizes[n] ** 0.5) for n in range(80)}
    nodes = " ".join(f"x{n + 1} = MatMul(x{n}, w{n})" for n in range(80))
    model, x = parse(f"g (float[3, 100] x0) => (x80) {{ {nodes} }}", **weights), noise(3, 100)
    [alone], [shared] = (Model(model, threads=threads).run({"x0": x}) for threads in (1, 3))
    assert_agree(alone, np.linalg.multi_dot([x, *weights.values()]))
    np.testing.assert_array_equal(shared, alone)
