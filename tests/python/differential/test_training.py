import numpy as np
import pytest

from harness import Node, differential


@pytest.mark.parametrize("op_type", ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"])
@differential
def test_loss(draw, op_type):
    (batch, classes, *rest), dtype = draw.dims(2), draw.pick(np.float32, np.float64)
    targets = draw.array([batch, *rest], draw.pick(np.int32, np.int64), 0, classes - 1)
    ignored = draw.pick(None, 0, -100)
    if ignored is not None:
        targets[draw.random.random(targets.shape) < 0.3] = ignored
    inputs = [draw.array([batch, classes, *rest], dtype), targets, draw.array([classes], dtype, 0.1, 2)]
    attributes = {"ignore_index": ignored, "reduction": draw.pick("mean", "sum", "none")}
    outputs = draw.int(1, 2) if op_type == "SoftmaxCrossEntropyLoss" else 1
    return Node(op_type, inputs[: draw.int(2, 3)], attributes, outputs, opset=draw.pick(13, 22))


@pytest.mark.parametrize(
    ("op_type", "accumulators", "settings"),
    [
        ("Adagrad", 1, "decay_factor epsilon"),
        ("Adam", 2, "alpha beta epsilon norm_coefficient_post"),
        ("Momentum", 1, "alpha beta"),
    ],
)
@differential
def test_optimizer(draw, op_type, accumulators, settings):
    shapes = [draw.dims(1, 3) for _ in range(draw.int(1, 3))]
    # The standard's evaluator gives the wrong type for Adam: float64 for one tensor, and float32 for several.
    dtype = np.float64 if len(shapes) == 1 else np.float32
    inputs = [dtype(draw.pick(0.1, 0.5)), np.int64(draw.pick(0, 1, 7))]
    inputs += [draw.array(dims, dtype, 0 if kind > 1 else -1, 1) for kind in range(2 + accumulators) for dims in shapes]
    attributes = {name: draw.pick(0.01, 0.3, 0.9) for name in ["norm_coefficient", *settings.split()]}
    attributes["mode"] = draw.pick("standard", "nesterov") if op_type == "Momentum" else None
    return Node(op_type, inputs, attributes, len(shapes) * (1 + accumulators), 1, "ai.onnx.preview.training")
