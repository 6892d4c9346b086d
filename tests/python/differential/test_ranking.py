import numpy as np
import pytest

from harness import Node, differential

NUMBERS = (np.float32, np.float32, np.float64, np.float16, np.int64, np.int32, np.int8, np.uint8)


def with_ties(draw, dims, dtype):
    return draw.array(dims, np.int32, 0, draw.pick(2, 9, 100)).astype(dtype)


@pytest.mark.parametrize("op_type", ["ArgMax", "ArgMin"])
@differential
def test_extreme(draw, op_type):
    dims, opset = draw.dims(1), draw.pick(11, 13, 21)
    attributes = {"axis": draw.pick(None, draw.axis(len(dims))), "keepdims": draw.pick(None, 0, 1)}
    attributes["select_last_index"] = draw.pick(None, 0, 1) if opset > 11 else None
    return Node(op_type, [with_ties(draw, dims, draw.pick(*NUMBERS))], attributes, opset=opset)


@differential
def test_top_k(draw):
    dims = draw.dims(1, 3)
    axis = draw.axis(len(dims))
    dims[axis] = draw.pick(dims[axis], 300)
    k = draw.int(0, draw.pick(dims[axis], min(dims[axis], 6)))
    if draw.chance(0.2):
        return Node("TopK", [draw.array(dims)], {"axis": axis, "k": max(k, 1)}, outputs=2, opset=9)
    x = with_ties(draw, dims, draw.pick(*NUMBERS))
    return Node("TopK", [x, np.int64([k])], {"axis": axis, "largest": draw.pick(None, 0, 1)}, outputs=2)


@pytest.mark.parametrize("op_type", ["CumSum", "CumProd"])
@differential
def test_running_total(draw, op_type):
    x = draw.array(draw.dims(1, empty=True), draw.pick(np.float32, np.float64, np.int32, np.int64), -2, 2)
    axis = draw.pick(np.int32, np.int64)(draw.axis(x.ndim))
    return Node(op_type, [x, axis], {"exclusive": draw.int(0, 1), "reverse": draw.int(0, 1)}, opset=26)


@differential
def test_log_cum_sum_exp(draw):
    x = draw.array(draw.dims(1, empty=True), draw.pick(np.float16, np.float32, np.float64), -1, draw.pick(1, 1000))
    x[draw.random.random(x.shape) < 0.1] = draw.pick(-np.inf, -np.inf, np.inf, np.nan)
    return Node("LogCumSumExp", [x], {"axis": draw.axis(x.ndim)}, opset=29)


@differential
def test_unique(draw):
    x = with_ties(draw, draw.dims(1, 3), draw.pick(*NUMBERS))
    x = x.astype(str).astype(object) if draw.chance(0.2) else x
    attributes = {"axis": draw.pick(None, draw.axis(x.ndim)), "sorted": draw.pick(None, 0, 1)}
    return Node("Unique", [x], attributes, outputs=draw.int(1, 4))
