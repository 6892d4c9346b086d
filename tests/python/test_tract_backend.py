"""What the backends `tract` and `cuda` have in common."""

import ctypes as c
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from binding import (
    CANCELLED,
    FAILED_PRECONDITION,
    INVALID_ARGUMENT,
    OUT_OF_RANGE,
    ROOT,
    UNIMPLEMENTED,
    CameoError,
    Model,
    cameo_onnx,
)
from c_api import RawModel, call, make
from support import assert_agree, noise, parse, refused, run_peer


def test_it_agrees_with_the_default_backend_for_each_shape(backend):
    models = [Model(ROOT / "examples-c/digits.onnx", backend=name) for name in (backend, "cpu")]
    for batch in (1, 3, 1):
        assert_agree(*(model.run({"pixels": noise(batch, 1, 28, 28)}) for model in models))


def test_arithmetic_on_dims_and_integer_outputs(backend):
    model = parse(
        """g (float[N, 6] x) => (y, dims, whole) {
            dims = Shape(x)
            rows = Gather(dims, first)
            target = Concat<axis=0>(rows, parts)
            y = Reshape(x, target)
            whole = Cast<to=7>(x)
        }""",
        first=[0],
        parts=[2, 3],
    )
    feeds = {"x": 9 * noise(4, 6)}
    assert_agree(Model(model, backend=backend).run(feeds), run_peer(model, feeds))


def test_gathers_indices_are_checked(backend):
    model = Model(parse("g (int64[N] i) => (y) { y = Gather(table, i) }", table=noise(5, 2)), backend=backend)
    with refused(OUT_OF_RANGE, "index 5"):
        model.run({"i": np.int64([0, 5])})
    with refused(FAILED_PRECONDITION, "run"):
        model.session.output("y")
    assert_agree(model.run({"i": np.int64([-1, 0])}), [noise(5, 2)[[-1, 0]]])


@pytest.mark.parametrize("indices", [[[2, 1]], [[2], [0]], [[[0, 1], [2, 0]]]], ids=str)
def test_gather_nd_with_constant_indices(backend, indices):
    source = parse("g (float[N, 2, 3] x) => (y) { y = GatherND(x, i) }", i=indices)
    model, feeds = Model(source, backend=backend), {"x": noise(3, 2, 3)}
    assert_agree(model.run(feeds), run_peer(source, feeds))
    with refused(OUT_OF_RANGE, "index 2"):
        model.run({"x": noise(2, 2, 3)})


@pytest.mark.parametrize(
    "node, words",
    [
        ('y = RNN<hidden_size=2, direction="reverse">(x, w, w)', "RNN"),
        ("y = GlobalLpPool(x)", "GlobalLpPool"),
        ("y = Pad(x, crop)", "negative pads"),
        ('y = Pad<mode="reflect">(x, wide)', "reflection"),
        ("n = Div(zero, zero) s = Add(x, n) y = Relu(s)", "NaN"),
        ("s = Add(x, large) y = Softplus(s)", "inf"),
        ("y = GatherND(x, back)", "indices that are negative"),
        ("i = Cast<to=7>(x) y = GatherND(w, i)", "may vary"),
        ('y = Einsum<equation="ijj->i">(w)', "Einsum"),
        ("y = ConvTranspose<output_shape=[2]>(x, ones)", "ConvTranspose"),
        ("i = Cast<to=7>(x) j = Flatten(i) y = Gemm<alpha=0.5, transB=1>(j, j)", "integers"),
        ("y = ReduceMin(nothing)", "empty"),
        ("v, y = MaxPool<kernel_shape=[2]>(x)", "indices of a maximum"),
        ("y = GatherND<batch_dims=1>(x, firsts)", "GatherND"),
    ],
)
def test_what_tract_gets_wrong_is_refused(backend, node, words):
    constants = {"w": noise(1, 2, 2), "crop": [-1, 0, 0, 0, 0, 0], "back": [[-1]], "firsts": [[0]] * 3}
    constants |= {"ones": np.ones((1, 1, 2), np.float32), "nothing": noise(0, 3)}
    constants |= {"wide": [0, 0, 2, 0, 0, 0], "zero": np.float32(0), "large": np.float32(100)}
    model = parse(f"g (float[3, 1, 2] x) => (y) {{ {node} }}", **constants)
    # On a GPU, it is the check against the CPU backend that finds a wrong value.
    with refused(UNIMPLEMENTED, f"{words}|disagrees"):
        Model(model, backend=backend).run({"x": noise(3, 1, 2)})


@pytest.mark.parametrize(
    "operator, infinity",
    [
        ("MaxPool<kernel_shape=[2]>", -np.inf),
        ("GlobalMaxPool", -np.inf),
        ("ReduceMax", -np.inf),
        ("ReduceMin", np.inf),
        ("ArgMax<axis=2, select_last_index=1>", -np.inf),
        ("ArgMin<axis=2, select_last_index=1>", np.inf),
    ],
)
def test_an_infinite_extreme_is_refused(operator, infinity):
    model = Model(parse(f"g (double[1, 1, 2] x) => (y) {{ y = {operator}(x) }}"), backend="tract")
    with refused(UNIMPLEMENTED, f"not trusted with {infinity}"):
        model.run({"x": np.full((1, 1, 2), infinity)})
    if not operator.startswith("Arg"):
        assert model.run({"x": np.float64([[[infinity, 3]]])})[0].item() == 3


@pytest.mark.parametrize(
    "nodes",
    [
        "s = Softmax <axis = 2> (x) y = Slice(s, zero, end, two, two)",
        'c = Conv <auto_pad = "SAME_UPPER"> (x, wide) y = Conv <strides = [2, 2]> (c, point)',
        'y = Pad <mode = "edge"> (x, pads, value)',
    ],
)
def test_what_tract_rewrites_wrongly_is_right_or_refused(backend, nodes):
    constants = {"zero": [0], "end": [99], "two": [2], "wide": noise(2, 2, 3, 3), "point": noise(2, 2, 1, 1)}
    model = parse(
        f"g (float[1, 2, 6, 6] x) => (y) {{ {nodes} }}", pads=[0, 0, 1, 2] * 2, value=np.float32(5), **constants
    )
    try:
        assert_agree(
            Model(model, backend=backend).run({"x": noise(1, 2, 6, 6)}), run_peer(model, {"x": noise(1, 2, 6, 6)})
        )
    except CameoError as error:
        assert error.code == UNIMPLEMENTED


DENSE = parse("g (float[N, 4] x) => (y) { y = MatMul(x, w) }", w=noise(4, 3))


def test_clones_run_on_threads_of_their_own_and_outlive_the_model(backend):
    def serve(clone, rows):
        for x in (noise(rows + run % 2, 4, seed=run) for run in range(20)):
            assert_agree(clone.run({"x": x}), [x @ noise(4, 3)])

    model = Model(DENSE, backend=backend)
    clones = [model.clone() for _ in range(3)]
    del model
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(serve, clones, [1, 2, 9]))


def test_attached_buffers_are_read_and_written_in_each_run(backend):
    source, x, y = RawModel(parse("g (float[2, 4] x) => (y) { y = Mul(x, x) }")), noise(2, 4), noise(2, 4)
    builder = make("model_builder", "make_model_builder", source.table)
    call("model_builder_set_option", builder, "backend", backend)
    for name, array in (("x", x), ("y", y)):
        call("model_builder_attach_external_buffer", builder, name, array.ctypes, c.c_size_t(array.nbytes))
    model = make("model", "build_model", builder, source.data)
    for _ in range(2):
        x += 1
        call("model_run", model, None)
        assert_agree(y, x * x)


def test_a_cancelled_run_leaves_the_model_usable(backend):
    model, options = Model(DENSE, backend=backend), cameo_onnx.RunOptions()
    expected = model.run({"x": noise(2, 4)})
    options.cancel()
    with refused(CANCELLED, "cancelled"):
        model.run({}, options)
    assert_agree(model.run({}), expected)


def test_a_recurrent_node_starts_anew_in_each_run(backend):
    source = parse("g (float[3, 1, 2] x) => (y) { y = LSTM<hidden_size=2>(x, w, w) }", w=noise(1, 8, 2))
    model, feeds = Model(source, backend=backend), {"x": noise(3, 1, 2)}
    for _ in range(2):
        assert_agree(model.run(feeds), run_peer(source, feeds))


def test_a_device_is_not_ignored():
    with refused(INVALID_ARGUMENT, '"device" needs the backend "cuda"'):
        Model(DENSE, backend="tract", device=1)
