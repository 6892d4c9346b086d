import numpy as np
import pytest

from harness import differential
from versions import Version, maybe, some_axes


def start(draw, op_type, least_rank):
    op = Version(draw, op_type)
    # The reference sums bfloat16 step by step, which is too coarse to judge by.
    dtype = draw.pick(np.float32, np.float32, np.float64, np.float16)
    return op, op.array([draw.pick(2, 3, 4, 7, 33) for _ in range(draw.int(least_rank, 3))] + draw.dims(0, 1), dtype)


def epsilon(draw):
    return draw.pick(None, 1e-3, 0.5)


@pytest.mark.parametrize("op_type", ["Softmax", "LogSoftmax"])
@differential
def test_softmax(draw, op_type):
    op = Version(draw, op_type)
    x = op.array(draw.dims(1, 4, empty=True), draw.pick(np.float32, np.float32, np.float64, np.float16))
    axis = draw.axis(x.ndim) if op.opset >= 11 else draw.int(0, x.ndim - 1)
    return op.node(x * draw.pick(1, 1, 200), axis=maybe(draw, axis) if x.ndim > 1 else axis)


@pytest.mark.parametrize("op_type", ["LayerNormalization", "RMSNormalization"])
@differential
def test_normalizing_the_last_axes(draw, op_type):
    op, x = start(draw, op_type, 1)
    axis, centred = maybe(draw, draw.axis(x.ndim)), op_type == "LayerNormalization"
    dims = x.shape[-1 if axis is None else axis :]
    scale, bias = (op.array(draw.broadcastable(x.shape) if draw.chance(0.2) else dims, x.dtype) for _ in range(2))
    bias, outputs = (maybe(draw, bias), draw.int(1, 3)) if centred else (None, 1)
    return op.node(x, scale, bias, axis=axis, epsilon=draw.pick(1e-2, 0.5), outputs=outputs)


@differential
def test_instance_normalization(draw):
    op, x = start(draw, "InstanceNormalization", 3)
    return op.node(x, *(op.array(x.shape[1:2], x.dtype) for _ in range(2)), epsilon=draw.pick(1e-2, 0.5))


@differential
def test_group_normalization(draw):
    (op, x), groups = start(draw, "GroupNormalization", 3), draw.int(1, 3)
    x = op.array([x.shape[0], x.shape[1] * groups, *x.shape[2:]], x.dtype)
    affine = (op.array([x.shape[1] if op.opset >= 21 else groups], x.dtype) for _ in range(2))
    return op.node(x, *affine, num_groups=groups, epsilon=epsilon(draw))


@differential
def test_batch_normalization(draw):
    op, x = start(draw, "BatchNormalization", 2)
    spatial, training = int(op.opset >= 9 or draw.chance()), int(draw.chance(0.3))
    dims = x.shape[1:2] if spatial else x.shape[1:]
    lists = [*(op.array(dims, x.dtype) for _ in range(3)), op.array(dims, x.dtype, 0.1, 2)]
    modes = {"spatial": spatial, "training_mode": training, "momentum": 0.7 if training else None}
    # Before opset 14 it is the further outputs that make it train. No peer does so for each element.
    further = 2 if op.opset >= 14 else 4 * spatial
    return op.node(x, *lists, epsilon=draw.pick(1e-2, 0.5), outputs=1 + further * training, **modes)


@differential
def test_mean_variance_normalization(draw):
    op = Version(draw, "MeanVarianceNormalization")
    x = op.array(
        [draw.int(5, 8) for _ in range(4)], draw.pick(np.float32, np.float64) if op.opset >= 29 else np.float32
    )
    return op.node(x, axes=maybe(draw, some_axes(draw, 4, 1, op.opset >= 29)), epsilon=epsilon(draw), rtol=1e-3)
