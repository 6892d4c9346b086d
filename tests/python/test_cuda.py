"""Where tract-cuda, left alone, would be wrong or slow. These need a GPU; test_cuda_mock.py runs them on a mock one."""

import json

import numpy as np
import pytest

from binding import OUT_OF_RANGE, UNIMPLEMENTED, Model
from support import assert_agree, noise, parse, refused, run_peer, why_unusable

if problem := why_unusable("cuda"):
    pytest.skip(f"no GPU: {problem}", allow_module_level=True)


def expect_right(model, **feeds):
    ours = Model(model, backend="cuda")
    assert_agree(ours.run(feeds), run_peer(model, feeds))
    return ours


def kinds_of_steps(model):
    return [step["name"] for step in json.loads(model.session.profile({}).chrome_trace) if step["tid"] == 1]


def declared(**feeds):
    return ", ".join(f"{x.dtype.name.replace('float32', 'float')}{list(x.shape)} {name}" for name, x in feeds.items())


@pytest.mark.parametrize("batches", [((), ()), ((3,), ()), ((1,), (3,)), ((2, 3), (1, 3)), ((2, 1), (1, 2))], ids=str)
@pytest.mark.parametrize("m, k, n", [(1, 4, 1), (3, 4, 1), (12, 6, 5), (20, 5, 2)])
@pytest.mark.parametrize("constant", ["a", "b", None])
def test_products_of_any_batches(batches, m, k, n, constant):
    feeds = {"a": noise(*batches[0], m, k), "b": noise(*batches[1], k, n)}
    weights = {constant: feeds.pop(constant)} if constant else {}
    expect_right(parse(f"g ({declared(**feeds)}) => (y) {{ y = MatMul(a, b) }}", **weights), **feeds)


def test_a_weight_is_neither_copied_nor_transposed_in_a_run():
    model = expect_right(parse("g (float[4, 20, 8] x) => (y) { y = MatMul(x, w) }", w=noise(8, 6)), x=noise(4, 20, 8))
    assert [kind for kind in kinds_of_steps(model) if "Sync" not in kind] == ["CPU Source", "GPU CudaGgmlGemm"]


def test_nans_are_replaced_on_the_gpu():
    model = parse("g (float[3] x) => (y) { nan = IsNaN(x) y = Where(nan, zero, x) }", zero=np.float32(0))
    model = expect_right(model, x=np.float32([1, np.nan, np.inf]))
    assert [kind for kind in kinds_of_steps(model) if kind.startswith("CPU")] == ["CPU Source"]


@pytest.mark.parametrize("op_type", ["Min", "Max", "Pow", "Div"])
def test_integers_keep_all_their_bits(op_type):
    model = parse(f"g (int32[2] a, int32[2] b) => (y) {{ y = {op_type}(a, b) }}")
    expect_right(model, a=np.int32([2**24 + 1, -(2**24) - 1]), b=np.int32([1, 1]))


def test_what_the_kernels_of_sign_and_softmax_cannot_do():
    expect_right(parse("g (float[2] x) => (y) { y = Sign(x) }"), x=np.float32([np.nan, -2]))
    expect_right(parse("g (float[2, 3, 4] x) => (y) { y = Softmax(x) }", opset=11), x=noise(2, 3, 4))


def test_an_integer_divisor_of_zero_gives_no_answer():
    model = Model(parse("g (int32[1] a, int32[1] b) => (y) { y = Div(a, b) }"), backend="cuda")
    with refused(UNIMPLEMENTED, "divide by zero"):
        model.run({"a": np.int32([1]), "b": np.int32([0])})


def test_indices_that_the_gpu_computes_are_checked():
    model = parse("g (int64[2] a, int64[2] b) => (y) { i = Mul(a, b) y = Gather(table, i) }", table=noise(5, 2))
    model = expect_right(model, a=np.int64([2, -5]), b=np.int64([2, 1]))
    assert {"GPU CudaMul", "CPU CheckIndices", "GPU CudaGather"} <= set(kinds_of_steps(model))
    with refused(OUT_OF_RANGE, "index -6"):
        model.run({"a": np.int64([2, -6])})


def test_more_indices_than_a_launch_has_blocks():
    model = parse("g (int64[N] i) => (y) { y = Gather(table, i) }", table=noise(5, 2))
    expect_right(model, i=np.arange(65536) % 5)
