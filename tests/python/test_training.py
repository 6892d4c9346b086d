import numpy as np
import pytest

from binding import INVALID_ARGUMENT, OUT_OF_RANGE, Model
from support import noise, parse, refused, run

LOSS = "g (float[N, C] x, int64[M] t, float[K] w) => (y) { y = NegativeLogLikelihoodLoss<ignore_index=-1>(x, t, w) }"


def test_an_ignored_row_counts_for_nothing_even_if_it_is_infinite():
    x = np.float32([[-np.inf, -np.inf], [-1, -2]])
    assert run(parse(LOSS), x=x, t=np.int64([-1, 1]), w=np.float32([3, 5])) == [2]


@pytest.mark.parametrize(
    ("targets", "weights", "code", "message"),
    [
        ([0, 3], 3, OUT_OF_RANGE, "index 3"),
        ([0], 3, INVALID_ARGUMENT, "the target has"),
        ([0, 1], 4, INVALID_ARGUMENT, "the weight has"),
    ],
)
def test_targets_and_weights_must_fit_the_classes(targets, weights, code, message):
    with refused(code, message):
        run(parse(LOSS), x=noise(2, 3), t=np.int64(targets), w=noise(weights))


@pytest.mark.parametrize(("element", "dtype"), [("float", np.float32), ("double", np.float64)])
def test_the_loss_of_a_confident_prediction_is_not_rounded_to_zero(element, dtype):
    model = parse(f"g ({element}[1, 3] x) => (y) {{ y = SoftmaxCrossEntropyLoss(x, t) }}", t=np.int64([1]))
    np.testing.assert_allclose(run(model, x=dtype([[0, 50, 0]])), [2 * np.exp(-50)], rtol=1e-5)


def test_an_optimizer_without_its_accumulators_is_refused():
    text = "g (float r, int64 t, float[2] x) => (y) { y = ai.onnx.preview.training.Adam(r, t, x, x, x) }"
    with refused(INVALID_ARGUMENT, "4 inputs for each tensor"):
        Model(parse(text, opsets={"ai.onnx.preview.training": 1}))
