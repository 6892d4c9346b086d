import numpy as np
import pytest

from binding import OUT_OF_RANGE, ROOT, UNIMPLEMENTED, Model
from support import assert_agree, noise, parse, refused, run_peer


def test_it_agrees_with_the_default_backend_for_each_shape():
    models = [Model(ROOT / "examples-c/digits.onnx", backend=backend) for backend in ("tract", "cpu")]
    for batch in (1, 3, 1):
        assert_agree(*(model.run({"pixels": noise(batch, 1, 28, 28)}) for model in models))


def test_arithmetic_on_dims_and_integer_outputs():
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
    assert_agree(Model(model, backend="tract").run(feeds), run_peer(model, feeds))


def test_gathers_indices_are_checked():
    model = Model(parse("g (int64[N] i) => (y) { y = Gather(table, i) }", table=noise(5, 2)), backend="tract")
    with refused(OUT_OF_RANGE, "index 5"):
        model.run({"i": np.int64([0, 5])})
    assert_agree(model.run({"i": np.int64([-1, 0])}), [noise(5, 2)[[-1, 0]]])


@pytest.mark.parametrize(
    "node, words",
    [
        ('y = RNN<hidden_size=2, direction="reverse">(x, w, w)', "RNN"),
        ("y = GlobalLpPool(x)", "GlobalLpPool"),
        ("y = Pad(x, crop)", "negative pads"),
    ],
)
def test_what_tract_gets_wrong_is_refused(node, words):
    model = parse(f"g (float[3, 1, 2] x) => (y) {{ {node} }}", w=noise(1, 2, 2), crop=[-1, 0, 0, 0, 0, 0])
    with refused(UNIMPLEMENTED, words):
        Model(model, backend="tract").run({"x": noise(3, 1, 2)})
