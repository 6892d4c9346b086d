"""With a seed, a model's first run draws what the standard's evaluator draws. ONNX Runtime has other streams."""

import numpy as np
import pytest
from onnx import TensorProto

from binding import Model
from harness import FIRST_SEED, ROUNDS, Draw, Node, differential, model_of
from support import assert_agree, run_reference


def noise(draw, op_type):
    names, dims = ("mean", "scale") if "Normal" in op_type else ("low", "high"), draw.dims(1)
    attributes = dict(zip(names, [draw.pick(None, -3.0), draw.pick(None, 2.5)], strict=True))
    attributes |= {"seed": float(draw.int(0, 9999)), "dtype": draw.pick(None, TensorProto.FLOAT, TensorProto.DOUBLE)}
    if op_type.endswith("Like"):
        return Node(op_type, [draw.array(dims, draw.pick(np.float16, np.float32, np.float64))], attributes)
    return Node(op_type, [], {**attributes, "shape": dims})


def training_dropout(draw, op_type):
    inputs = [draw.array(draw.dims(1)), np.float32(draw.pick(0, 0.25, 0.5, 0.9)), np.bool_(draw.chance(0.8))]
    return Node(op_type, inputs, {"seed": draw.int(0, 9999)}, outputs=draw.int(1, 2))


@pytest.mark.parametrize(
    "op_type", ["RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Dropout"]
)
def test_seeded_draws(op_type):
    for seed in range(FIRST_SEED, FIRST_SEED + ROUNDS):
        draw = Draw(seed)
        model, feeds = model_of(draw, (training_dropout if op_type == "Dropout" else noise)(draw, op_type))
        assert_agree(Model(model).run(feeds), run_reference(model, feeds))


@differential
def test_dropout_at_inference(draw):
    x, opset = (
        draw.array(draw.dims(empty=True), draw.pick(np.float16, np.float32, np.float64)),
        draw.pick(7, 10, 13, 22),
    )
    if opset < 12:
        return Node("Dropout", [x], {"ratio": 0.3}, opset=opset)
    return Node("Dropout", [x, np.float32(0.3), np.False_][: draw.int(1, 3)], outputs=draw.int(1, 2), opset=opset)


# ONNX Runtime gives 1 where the standard gives 0, and the other way round.
@differential(max_overruled=1)
def test_bernoulli_with_certain_outcomes(draw):
    chances = draw.array(draw.dims(1), bool).astype(draw.pick(np.float32, np.float64))
    return Node("Bernoulli", [chances], {"dtype": draw.pick(None, TensorProto.BOOL, TensorProto.INT32)})


@differential
def test_multinomial_with_certain_outcomes(draw):
    batch, classes = draw.dims(2, 2)
    logits = np.where(draw.array([batch, 1], int, 0, classes - 1) == np.arange(classes), 500, -500).astype(np.float32)
    return Node("Multinomial", [logits], {"sample_size": draw.size(), "dtype": draw.pick(None, TensorProto.INT64)})
