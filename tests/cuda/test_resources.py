"""What only the mock GPU can tell. tests/python/test_cuda_mock.py runs these on it."""

import ctypes as c
import gc
import os
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from binding import RESOURCE_EXHAUSTED, UNAVAILABLE, UNIMPLEMENTED, Model
from support import assert_agree, noise, parse, refused, run_peer

driver = c.CDLL("libcuda.so")
capacity, allocated, uploaded, streams, faulty = (
    c.c_long.in_dll(driver, f"mock_{name}") for name in ("capacity", "allocated", "uploaded", "streams", "faulty")
)
gemm_status, group_status = (c.c_long.in_dll(driver, f"mock_{name}_status") for name in ("gemm", "group"))

WEIGHTS = {"w": noise(257, 255), "v": noise(255, 3)}
WEIGHT_BYTES = sum(weight.nbytes for weight in WEIGHTS.values())


def layers(dims="B, N"):
    return parse(f"g (float[{dims}, 257] x) => (y) {{ h = MatMul(x, w) r = Relu(h) y = MatMul(r, v) }}", **WEIGHTS)


def expect_right(model, *dims):
    feeds = {"x": noise(*dims, 257)}
    assert_agree(model.run(feeds), run_peer(layers(), feeds))
    return feeds["x"].nbytes


@pytest.fixture(autouse=True)
def an_empty_gpu():
    room, uploaded.value = capacity.value, 0
    yield
    capacity.value, faulty.value, gemm_status.value, group_status.value = room, 0, 0, 0
    gc.collect()
    assert allocated.value == 0


def test_weights_are_uploaded_once_for_all_shapes_and_clones():
    model = Model(layers(), backend="cuda")
    # More shapes than there are plans kept.
    input_bytes = sum(expect_right(model.clone(), 1 + length % 2, length) for length in range(1, 21))
    assert WEIGHT_BYTES <= uploaded.value - input_bytes < WEIGHT_BYTES + 100
    assert WEIGHT_BYTES <= allocated.value < 1.5 * WEIGHT_BYTES


def test_fixed_shapes_are_uploaded_when_the_model_is_built():
    model = Model(layers("2, 3"), backend="cuda")
    assert uploaded.value >= WEIGHT_BYTES
    uploaded.value = 0
    assert expect_right(model, 2, 3) == uploaded.value


def test_a_constant_of_one_shape_goes_with_its_plan():
    model = parse(
        "g (float[N] x) => (y) { n = Shape(x) p = Slice(all, zero, n) y = Add(x, p) }", all=noise(1100), zero=[0]
    )
    model, held = Model(model, backend="cuda"), []
    for length in range(1040, 1000, -1):
        assert_agree(model.run({"x": noise(length)}), [noise(length) + noise(1100)[:length]])
        held.append(allocated.value)
    assert held[-1] < held[20]


def test_weights_that_do_not_fit():
    capacity.value = WEIGHT_BYTES - 1
    with refused(RESOURCE_EXHAUSTED, "the GPU is out of memory"):
        Model(layers("1, 1"), backend="cuda")


def test_a_run_that_does_not_fit_leaves_the_model_usable(capfd):
    model, capacity.value = Model(layers(), backend="cuda"), 2 * WEIGHT_BYTES
    for rows in (1000, 100):  # the arena does not fit; then the input beside it
        with refused(RESOURCE_EXHAUSTED, "the GPU is out of memory"):
            model.run({"x": np.zeros((1, rows, 257), np.float32)})
        expect_right(model, 1, 2)
    assert capfd.readouterr() == ("", "")


def test_a_fault_of_the_gpu_is_an_error():
    model, faulty.value = Model(layers(), backend="cuda"), 1
    with refused(UNAVAILABLE, "the GPU failed.*CUDA_ERROR_ILLEGAL_ADDRESS"):
        model.run({"x": noise(1, 1, 257)})


@pytest.mark.parametrize(("status", "code"), [(3, RESOURCE_EXHAUSTED), (13, UNAVAILABLE)])
def test_a_failure_of_cublas_is_an_error_in_any_run(status, code):
    model = Model(layers(), backend="cuda")
    expect_right(model, 1, 20)
    gemm_status.value = status
    with refused(code, "CUBLAS_STATUS"):
        model.run({})


def test_a_plan_that_the_cpu_backend_disagrees_with_is_refused_even_after_a_warm_up_on_zeros():
    source = parse("g (float[1, 4, 3, 3] x) => (y) { y = Conv <group = 2> (x, w) }", w=noise(4, 2, 2, 2))
    model, group_status.value = Model(source, backend="cuda"), 2000
    model.run({"x": np.zeros((1, 4, 3, 3), np.float32)})
    for _ in range(2):
        with refused(UNIMPLEMENTED, "the cpu backend disagrees"):
            model.run({"x": noise(1, 4, 3, 3)})


def test_the_hosts_threads_get_no_stream_and_no_context():
    def serve(_):
        expect_right(Model(layers(), backend="cuda"), 1, 2)
        return driver.mock_has_context() & 0xFF

    serve(0)
    before = streams.value
    for _ in range(3):
        with ThreadPoolExecutor(1) as thread:
            assert not thread.submit(serve, 0).result()
    assert streams.value == before


def test_the_child_of_a_fork_is_refused():
    model = Model(layers(), backend="cuda")
    with warnings.catch_warnings(action="ignore"):
        child = os.fork()
    if child == 0:
        status = 1
        try:
            with refused(UNAVAILABLE, "forked"):
                model.run({"x": noise(1, 1, 257)})
            del model
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
